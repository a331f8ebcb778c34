"""The stages that each kind of partition goes through, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tahqiq.config import SourceConfig
from tahqiq.labels.stages import FORMULAS, LABELS, TRANSCRIPTS
from tahqiq.robots.stages import EPISODES, WINDOWS
from tahqiq.sources.kinds import open_source
from tahqiq.sources.source import Source
from tahqiq.stages.durations import DURATIONS
from tahqiq.stages.stage import Result, Stage, Work
from tahqiq.store import Entry

FILES = "files"
VERIFIED = "verified"

SourceOf = Callable[[Work], Source[Any, Any]]


def _fresh_source(work: Work) -> Source[Any, Any]:
    return open_source(work.partition.source, work.store)


@dataclass(frozen=True)
class Chain:
    name: str
    kinds: tuple[str, ...]
    after_verifying: Sequence[Stage[Any, Any]]

    @property
    def is_audio(self) -> bool:
        return DURATIONS in self.after_verifying

    def stages(self, source_of: SourceOf = _fresh_source) -> list[Stage[Any, Any]]:
        def files(work: Work) -> list[Entry]:
            return source_of(work).files(work.partition.name)

        listed: Stage[None, Entry] = Stage(
            name=FILES,
            description="The partition's files, with the sizes and stamps that show a change.",
            record=Entry,
            run=lambda work, _: Result(files(work)),
            settings=lambda work: [(file.path, file.size, file.stamp) for file in files(work)],
        )
        verified: Stage[Entry, Any] = Stage(
            name=VERIFIED,
            description="Every item found, hashed and compared with its listed checksum.",
            record=self.after_verifying[0].record,
            run=lambda work, entries: source_of(work).verify(work, entries),
            settings=lambda work: work.partition.source,
        )
        return [listed, verified, *self.after_verifying]


CHAINS = (
    Chain("reciters", ("reciters",), (DURATIONS, FORMULAS, TRANSCRIPTS, LABELS)),
    Chain("shards", ("crowd", "sentences", "sample_tars"), (DURATIONS, TRANSCRIPTS, LABELS)),
    Chain("releases", ("release",), (EPISODES,)),
    Chain("robot_shards", ("multiview",), (WINDOWS,)),
)


def chain_of(source: SourceConfig) -> Chain:
    return next(chain for chain in CHAINS if source.kind in chain.kinds)
