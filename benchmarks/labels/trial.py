"""Putting a set of cases through the real stages."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from benchmarks.labels.recordings import Case
from tahqiq.audio.measure import measure
from tahqiq.config import Config, parse_config
from tahqiq.core.clips import Clip
from tahqiq.core.items import Blob
from tahqiq.labels.compose import label_of
from tahqiq.labels.stages import FOR_CLAIMS, FOR_RECITERS
from tahqiq.listen.interface import Listener, Wave
from tahqiq.stages.partitions import Partition
from tahqiq.stages.stage import Work
from tahqiq.store import Store


@dataclass(frozen=True)
class Outcome:
    name: str
    case: Case
    clip: Clip
    is_right: bool
    """Kept, with exactly the words that it holds."""

    @property
    def is_kept(self) -> bool:
        return self.clip.rejection is None

    @property
    def is_unsure(self) -> bool:
        return "label_unsure" in self.clip.flags

    @property
    def is_relabelled_or_rejected(self) -> bool:
        return not (self.is_kept and self.clip.label and self.clip.label.repair is None)


@dataclass(frozen=True)
class TranscriptsOnly:
    """The same model with its scores hidden, so that the stages use the transcript rule."""

    listener: Listener

    @property
    def identity(self) -> str:
        return self.listener.identity

    def transcribe(self, waves: Sequence[Wave], language: str | None) -> list[str]:
        return self.listener.transcribe(waves, language)


@dataclass(frozen=True)
class Trial:
    folder: Path
    listener: Listener

    def reciter(
        self, name: str, cases: Sequence[Case], studio: str, **source: object
    ) -> list[Outcome]:
        config = self._config({"kind": "reciters", **source}, studio)
        return self._run(config, name, cases, FOR_RECITERS)

    def crowd(self, name: str, cases: Sequence[Case]) -> list[Outcome]:
        config = self._config({"kind": "crowd", "max_duration": 600}, "all")
        return self._run(config, name, cases, FOR_CLAIMS)

    def _config(self, source: dict[str, object], studio: str) -> Config:
        # With no limit on length, the long ayat are judged too, in windows.
        sections = {"listen": {"studio": studio}, "clips": {"min_duration": 0, "max_duration": 600}}
        sources = [{"name": "shared", "path": ".", **source}]
        return parse_config({"sources": sources, **sections}, str(self.folder))

    def _run(
        self, config: Config, name: str, cases: Sequence[Case], stages: Sequence
    ) -> list[Outcome]:
        partition = Partition(config.sources[0], name)
        work = Work(
            config=config, store=Store(), partition=partition, listener=lambda: self.listener
        )
        clips = [
            replace(_measured(case.path), id=f"{name}/{index}", claim=case.claim)
            for index, case in enumerate(cases)
        ]
        for stage in stages:
            clips = stage.run(work, clips).rows
        outcomes = []
        for case, clip in zip(cases, clips, strict=True):
            truth = case.truth and label_of(config, case.claim.riwaya, case.truth)
            is_right = bool(truth and not clip.rejection and clip.label.text == truth.text)
            outcomes.append(Outcome(name, case, clip, is_right))
        return outcomes


@cache
def _measured(path: Path) -> Clip:
    data = path.read_bytes()
    sha256 = hashlib.sha256(data).hexdigest()
    return Clip(
        id="", source="shared", blob=Blob(str(path)), sha256=sha256, sound=measure(data).sound
    )
