"""A chain is one row of the asset graph: the stages that a partition goes through, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tahqiq.core.results import Result
from tahqiq.sources.source import Source
from tahqiq.stages.durations import DURATIONS
from tahqiq.stages.recitations import FOR_CLAIMS, FOR_RECITERS
from tahqiq.stages.review import DECIDED_CUTS, REVIEW
from tahqiq.stages.robots import EPISODES, WINDOWS
from tahqiq.stages.stage import Stage, StageContext
from tahqiq.store import Entry

FILES = "files"
VERIFIED = "verified"
CHECKING_STAGES = 3
"""The first stages of each chain check its files, their checksums, and their contents."""


def _no_source() -> Source[Any, Any]:
    raise TypeError("These stages only describe their chain. `Project.stages` gives ones that run.")


@dataclass(frozen=True)
class Chain:
    name: str
    after_verifying: Sequence[Stage[Any, Any]]

    @property
    def is_audio(self) -> bool:
        return DURATIONS in self.after_verifying

    def stages(self, source: Callable[[], Source[Any, Any]] = _no_source) -> list[Stage[Any, Any]]:
        def files(context: StageContext) -> list[Entry]:
            return source().files(context.partition.name)

        listed: Stage[None, Entry] = Stage(
            name=FILES,
            description="The partition's files, with the sizes and stamps that show a change.",
            record=Entry,
            run=lambda context, _: Result(files(context)),
            settings=lambda context: [
                (file.path, file.size, file.stamp) for file in files(context)
            ],
        )
        verified: Stage[Entry, Any] = Stage(
            name=VERIFIED,
            description="Every item found, hashed and compared with its listed checksum.",
            record=self.after_verifying[0].record,
            run=lambda context, entries: source().verify(context, entries),
            settings=lambda context: context.partition.source,
            version=3,
        )
        return [listed, verified, *self.after_verifying]


RECITERS = Chain("reciters", (DURATIONS, *FOR_RECITERS, DECIDED_CUTS, REVIEW))
SHARDS = Chain("shards", (DURATIONS, *FOR_CLAIMS, DECIDED_CUTS, REVIEW))
RELEASES = Chain("releases", (EPISODES,))
ROBOT_SHARDS = Chain("robot_shards", (WINDOWS,))
CHAINS = (RECITERS, SHARDS, RELEASES, ROBOT_SHARDS)
