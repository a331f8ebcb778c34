"""Puts a set of cases through the real stages."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from benchmarks.labels.voices import Case, numbering_of
from tahqiq.audio.measure import measure
from tahqiq.config import Config, parse_config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Clip
from tahqiq.core.items import Blob
from tahqiq.core.results import Note
from tahqiq.labels.compose import label_of
from tahqiq.listen.load import open_listener
from tahqiq.quran.text import place_of
from tahqiq.stages.recitations import FOR_CLAIMS, FOR_RECITERS
from tahqiq.stages.stage import StageContext
from tahqiq.store import Store

_WARNINGS = {"label_unsure", "part_of_ayah", "repeats"}
_SPARE_SECONDS = 0.6


@dataclass(frozen=True)
class Outcome:
    case: Case
    rows: list[Clip]
    true_text: str | None

    @property
    def kept(self) -> list[Clip]:
        return [row for row in self.rows if not row.rejection]

    @property
    def is_flagged(self) -> bool:
        return any(_WARNINGS & {*row.flags} for row in self.kept)

    @property
    def is_right(self) -> bool:
        """Tells whether what is kept has just the true words, under their true numbers.

        The sources' labels say nothing of repeats, nor of the formulas in a phone clip. Words
        that occur twice in the Quran may have the other number, if they are flagged.
        """
        passage, riwaya = self.case.truth.passage, self.case.claim.riwaya
        places = {place_of(at, passage.numbering, riwaya) for at in passage.positions}
        said = {(r.label.sura, w.aya, w.word) for r in self.kept for w in r.label.words if w.aya}
        is_unlabelled = "crowd" in self.case.path.parts or any(
            "repeats" in r.flags for r in self.kept
        )
        is_exact = " ".join(row.label.text for row in self.kept) == self.true_text
        is_a_twin = is_exact and all("label_unsure" in row.flags for row in self.kept)
        return is_a_twin or (said == places and (is_exact or is_unlabelled))

    @property
    def is_noticed(self) -> bool:
        """Tells whether every row that is kept is right or flagged."""
        return all(_WARNINGS & {*row.flags} or self._holds_the_truth(row) for row in self.kept)

    def _holds_the_truth(self, row: Clip) -> bool:
        start, end = (row.origin.start, row.origin.end) if row.origin else (0, row.seconds)
        if self.case.extent and start >= self.case.extent[1] - _SPARE_SECONDS:
            return row.label.text == self.true_text
        is_within = not self.case.extent or end <= self.case.extent[1] + _SPARE_SECONDS
        return is_within and row.label.text == self.true_text

    def __str__(self) -> str:
        claim = self.case.claim
        rows = (
            row.rejection.reason
            if row.rejection
            else f"{row.label.sura}:{row.label.aya}-{row.label.aya_end} "
            f"fit {row.label.fit} {' '.join(row.flags)}"
            for row in self.rows
        )
        name = "/".join(self.case.path.parts[-2:])
        return f"{name} as {claim.sura}:{claim.aya} ({self.case.fault}): {' | '.join(rows)}"


@dataclass
class Trial:
    folder: Path
    aligner: str | None
    notes: Sequence[Note] = ()
    """They are those of the last run."""

    def reciter(
        self, folder: Path, cases: Sequence[Case], *, is_told: bool = True
    ) -> list[Outcome]:
        """A folder of planted faults is no fair test of the votes, so it is told their results."""
        told = {
            "numbering": {folder.name: numbering_of(folder)},
            "riwaya": {folder.name: cases[0].claim.riwaya},
        }
        config = self._config({"kind": "reciters", **(told if is_told else {})})
        return self._run(config, folder.name, cases, FOR_RECITERS)

    def crowd(self, cases: Sequence[Case]) -> list[Outcome]:
        return self._run(self._config({"kind": "crowd"}), "phones", cases, FOR_CLAIMS)

    def _config(self, source: dict[str, object]) -> Config:
        sources = [{"name": "shared", "path": ".", **source}]
        settings = {"sources": sources, "listen": {"aligner": self.aligner}}
        return parse_config(settings, str(self.folder))

    def rows(self, kind: str, clips: Sequence[Clip], **source: object) -> list[Clip]:
        """Labels clips that are measured already, as those of one reciter or of a crowd."""
        stages = FOR_RECITERS if kind == "reciters" else FOR_CLAIMS
        return self._labelled(self._config({"kind": kind, **source}), "part", clips, stages)

    def _labelled(
        self, config: Config, name: str, clips: Sequence[Clip], stages: Sequence
    ) -> list[Clip]:
        context = StageContext(
            config=config,
            store=Store(),
            partition=Partition(config.sources[0], name),
            listener=lambda: open_listener(config.listen),
        )
        self.notes = []
        for stage in stages:
            result = stage.run(context, clips)
            clips, self.notes = result.rows, [*self.notes, *result.notes]
        return list(clips)

    def _run(
        self, config: Config, name: str, cases: Sequence[Case], stages: Sequence
    ) -> list[Outcome]:
        clips = [
            replace(measured(case.path), id=f"{index:05}", claim=case.claim)
            for index, case in enumerate(cases)
        ]
        clips = self._labelled(config, name, clips, stages)
        rows = defaultdict(list)
        for clip in clips:
            rows[int(clip.id[:5])].append(clip)
        return [
            Outcome(case, rows[index], case.truth and self._text(config, case))
            for index, case in enumerate(cases)
        ]

    @staticmethod
    def _text(config: Config, case: Case) -> str:
        return label_of(config, case.claim.riwaya, case.truth).text


@cache
def measured(path: Path) -> Clip:
    data = path.read_bytes()
    sound = measure(data).sound
    sha256 = hashlib.sha256(data).hexdigest()
    return Clip(id="", source="shared", blob=Blob(str(path)), sha256=sha256, sound=sound)
