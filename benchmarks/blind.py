"""Measures the models and the labels on voices that no model was trained on and no fit has seen.

Everything runs with the default settings. What the models hear is cached.
"""

import argparse
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from benchmarks.harness import SHARED, show
from benchmarks.labels import voices
from benchmarks.labels.faults import wave_of
from benchmarks.labels.trial import Trial, measured
from benchmarks.planting import Spoken, WordFaults, spoken
from tahqiq.core.clips import Claim, Clip, Numbering, Riwaya
from tahqiq.core.items import Reason
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.listen.load import ALIGNER_WEIGHTS, LARGE_WEIGHTS
from tahqiq.quran.formulas import said_at
from tahqiq.quran.phonemes import phonemes_of
from tahqiq.quran.text import ayah_count, place_of
from tahqiq.training.batches import Example
from tahqiq.training.examples import phonemes_in
from tahqiq.training.train import phoneme_error

STUDIO = "words/Alafasy", "words/Shuraim", "reciters/Hudhaify_64kbps"
WARSH, ROUGH, LIVE = "reciters/warsh/Aboul_Barakat_64kbps", "rough/Rahmoun", SHARED / "live"
_ROUGH_IN_HAFS = "rough/Abba_Zaria"
_FAULTY_SHARE = 1 / 6


def _kept(rows: Sequence[Clip]) -> list[Clip]:
    return [row for row in rows if not row.rejection]


def _edges(row: Clip) -> tuple[float, float]:
    return (row.origin.start, row.origin.end) if row.origin else (0, row.seconds)


def _cut(path: Path, start: float, end: float) -> np.ndarray:
    return wave_of(path)[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]


def _places(clip: Spoken, positions: Sequence[int | None]) -> list[object]:
    """Numbers the words as a row does, which gives a formula's no numbers."""
    first = 0 if (clip.claim.sura, clip.claim.aya) == (1, 1) else 4
    return [
        "?" if at is None else place_of(at, Numbering.HAFS, Riwaya.HAFS) if at >= first else None
        for at in positions
    ]


def _said_in(row: Clip) -> list[object]:
    return [(w.sura, w.aya, w.word) if w.word else None for w in row.label.words]


def _is_exact(clip: Spoken, row: Clip) -> bool:
    said = clip.between(*_edges(row))
    printed = None if None in said else [word.diacritized for word in said_at(said, Riwaya.HAFS)]
    return printed is not None and phonemes_in(" ".join(printed)) == phonemes_in(
        row.label.text_diacritized
    )


def _are_claimed(
    clean: Sequence[Spoken], outcomes: Sequence[tuple[Spoken, list[Clip]]]
) -> Iterator[bool]:
    """Tells for each clip that was given a fault whether a kept row claims the word it lost."""
    able = [clip for clip in clean if len(clip.said) >= 3]
    for before, (clip, rows) in zip(able, outcomes, strict=True):
        was, now = (Counter(_places(c, [s.position for s in c.said])) for c in (before, clip))
        said = Counter(place for row in _kept(rows) for place in _said_in(row))
        yield any(said[place] > now[place] for place in was - now)


def _share(name: str, flags: Sequence[bool], **target: float) -> None:
    show(f"{name}: {sum(flags)} of {len(flags)}", 100 * np.mean(flags), "%", **target)


class Blind:
    def __init__(self, options: argparse.Namespace) -> None:
        self._folder, self._revision = options.folder, options.revision
        self._trial = Trial(options.folder, None)
        self._per_ayah, self._surahs = options.studio, options.surahs
        self._readers = options.readers

    @cached_property
    def _studio(self) -> list[Spoken]:
        cases = (case for folder in self._per_ayah for case in voices.reciter(folder))
        return [spoken(c.path.parent.name, wave_of(c.path), c.claim, Numbering.HAFS) for c in cases]

    @cached_property
    def _phones(self) -> dict[str, list[Spoken]]:
        claim = Claim(riwaya=Riwaya.HAFS, sura=83, aya=1, aya_end=3)
        readers = [(path, claim) for path in sorted(self._readers.glob("*-?.*"))]
        crowd = [(case.path, case.claim) for case in voices.phones("held-out")]
        return {
            name: [spoken(path.stem, wave_of(path), claim, Numbering.HAFS) for path, claim in own]
            for name, own in (("readers of 83:1-3", readers), ("other phone clips", crowd))
        }

    def _outcomes(self, kind: str, clips: Sequence[Spoken]) -> list[tuple[Spoken, list[Clip]]]:
        rows = defaultdict(list)
        for voice in {clip.voice for clip in clips} if kind == "reciters" else [None]:
            own = [(at, clip) for at, clip in enumerate(clips) if voice in (None, clip.voice)]
            written = [clip.as_clip(self._folder / "sounds", f"{at:05}") for at, clip in own]
            for row in self._trial.rows(kind, written):
                rows[int(row.id[:5])].append(row)
        return [(clip, rows[at]) for at, clip in enumerate(clips)]

    def _recordings(self, folder: Path) -> Iterator[tuple[Path, list[Clip]]]:
        """Labels whole recordings. A file's name gives its surah, or nothing."""
        paths = sorted(folder.glob("*.mp3"))
        suras = [int(path.stem) if path.stem.isdecimal() else None for path in paths]
        clips = [
            replace(measured(path), id=path.stem, claim=Claim(riwaya=Riwaya.HAFS, sura=sura))
            for path, sura in zip(paths, suras, strict=True)
        ]
        groups = [clips] if all(suras) else [[clip] for clip in clips]
        rows = [row for group in groups for row in self._trial.rows("reciters", group)]
        return ((path, [r for r in rows if (r.origin or r).id == path.stem]) for path in paths)

    def phonemes(self) -> None:
        """Takes the references for mosques and rough recordings from the default run's labels."""

        def example(clip: Spoken) -> Example:
            words = said_at([each.position for each in clip.said], clip.claim.riwaya)
            return Example(lambda: clip.wave, "".join(map(phonemes_of, words)), "")

        def cuts(folder: Path) -> list[Example]:
            return [
                Example(
                    partial(_cut, path, *_edges(row)), phonemes_in(row.label.text_diacritized), ""
                )
                for path, rows in self._recordings(folder)
                for row in rows
                if row.label
            ]

        warsh = [
            spoken("", wave_of(c.path), c.claim, Numbering.WARSH)
            for c in voices.reciter(SHARED / WARSH)
        ]
        sets = {"studio": self._studio, "Warsh": warsh, **self._phones}
        sets = {name: [*map(example, clips)] for name, clips in sets.items()}
        sets |= {"mosques": cuts(LIVE), **{folder.name: cuts(folder) for folder in self._surahs}}
        old = self._folder / f"{self._revision}.safetensors"
        stored = f"{self._revision}:tahqiq/listen/acoustic/phonemes.safetensors"
        old.write_bytes(subprocess.check_output(["git", "show", stored]))
        for name, examples in sets.items():
            errors = [
                100 * phoneme_error(w, examples) for w in (old, ALIGNER_WEIGHTS, LARGE_WEIGHTS)
            ]
            print(f"{name}: {sum(len(e.phonemes) for e in examples):,} phonemes")
            show(f"  phoneme error of {self._revision}", errors[0], "%")
            show("  of the fast model", errors[1], "%", at_most=round(errors[0], 2))
            most = round((0.7 if name in ("studio", "Warsh") else 0.6) * errors[0], 2)
            show("  of the large model", errors[2], "%", at_most=most)

    def words(self) -> None:
        def is_whole(clip: Spoken, rows: Sequence[Clip]) -> bool:
            others = [row for row in rows if row.rejection and row.label]
            is_doubted = any("label_unsure" in row.flags for row in rows)
            wanted = {*_places(clip, [each.position for each in clip.said])} - {None}
            said = {place for row in _kept(rows) for place in _said_in(row)} - {None}
            return said == wanted and not (others or is_doubted)

        clean = self._outcomes("reciters", self._studio)
        _share(
            "Clean studio clips doubted or cut back", [not is_whole(*o) for o in clean], at_most=2
        )
        readers = []
        for name, clips in self._phones.items():
            readers += (own := self._outcomes("crowd", clips))
            _share(f"Kept whole with no doubt, {name}", [is_whole(*o) for o in own], at_least=97)
        faults, planted, claims = WordFaults(1), [], []
        for kinds in ("dropped", "replaced"), ("replaced", "dropped"):
            outcomes = self._outcomes("reciters", [*faults.planted(self._studio, *kinds)])
            planted += outcomes
            claims += _are_claimed(self._studio, outcomes)
        _share("Dropped or replaced words that a kept row still claims", claims, at_most=5)
        planted += (added := self._outcomes("reciters", [*faults.planted(self._studio, "added")]))
        inexact = [any(not _is_exact(clip, row) for row in _kept(rows)) for clip, rows in added]
        _share("Added words that a kept row holds without their text", inexact)
        slips = self._outcomes("reciters", [*faults.planted(self._studio, "confused")])
        claims = [*_are_claimed(self._studio, slips)]
        _share("Words replaced by a like one that a kept row still claims", claims)
        self._calibration([*clean, *readers], planted)

    def poor_words(self) -> None:
        """Plants words in phone clips, and in the ayat that a default run cuts from rough ones."""

        def ayat(folder: Path) -> Iterator[Spoken | None]:
            for path, rows in self._recordings(folder):
                for row in (row for row in _kept(rows) if not row.label.word):
                    own = {name: getattr(row.label, name) for name in ("sura", "aya", "aya_end")}
                    wave, claim = _cut(path, *_edges(row)), Claim(riwaya=Riwaya.HAFS, **own)
                    yield spoken(folder.name, wave, claim, Numbering.HAFS)

        sets = {"phones": [clip for own in self._phones.values() for clip in own]}
        sets["rough"] = [*filter(None, ayat(SHARED / _ROUGH_IN_HAFS))]
        for name, clean in sets.items():
            planted = [*WordFaults(1).planted(clean, "dropped", "replaced")]
            claims = [*_are_claimed(clean, self._outcomes("crowd", planted))]
            _share(f"Dropped or replaced words that a kept row still claims, {name}", claims)

    @staticmethod
    def _calibration(*outcomes: Sequence[tuple[Spoken, list[Clip]]]) -> None:
        shares = (1 - _FAULTY_SHARE) / len(outcomes[0]), _FAULTY_SHARE / len(outcomes[1])
        rows = np.array(
            [
                (row.label.confidence, _is_exact(clip, row), share)
                for own, share in zip(outcomes, shares, strict=True)
                for clip, pieces in own
                for row in pieces
                if row.label
            ]
        )
        for low, high in pairwise([0, 0.5, 0.8, 0.95, 0.99, 1.001]):
            if len(own := rows[(low <= rows[:, 0]) & (rows[:, 0] < high)]):
                said, found = (np.average(own[:, at], weights=own[:, 2]) for at in (0, 1))
                name = f"{len(own)} rows from {low} to {high:.2f}, with a mean of {said:.3f}: exact"
                show(name, 100 * found, "%")

    def surahs(self) -> None:
        for folder in self._surahs:
            flags, reasons = [], Counter()
            for path, rows in self._recordings(folder):
                labels = [row.label for row in _kept(rows) if "part_of_ayah" not in row.flags]
                whole = {aya for label in labels for aya in range(label.aya, label.aya_end + 1)}
                numbering = labels[0].numbering if labels else Numbering.HAFS
                flags += (aya + 1 in whole for aya in range(ayah_count(int(path.stem), numbering)))
                reasons.update(row.rejection.reason for row in rows if row.rejection)
            _share(f"Ayat kept whole of {folder.name}", flags, at_least=97)
            print("  " + ", ".join(f"{count} rows {reason}" for reason, count in reasons.items()))

    def imams(self) -> None:
        seconds = Counter()
        for row in (row for _, rows in self._recordings(LIVE) for row in rows):
            seconds[row.rejection.reason if row.rejection else "kept"] += row.seconds
        del seconds[Reason.FORMULA_ONLY]
        lost = 100 * (1 - seconds["kept"] / seconds.total())
        show("Seconds rejected from imams at prayer, formulas aside", lost, "%", at_most=4)
        print("  " + ", ".join(f"{reason} {own:.0f} s" for reason, own in seconds.items()))


def main() -> None:
    parts = "phonemes", "words", "poor_words", "surahs", "imams"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument("--revision", default="e6a911d", help="the model to compare with")
    parser.add_argument("--folder", type=Path, default=user_cache_path("tahqiq") / "labels")
    studio = [SHARED / name for name in STUDIO]
    parser.add_argument("--studio", nargs="+", type=Path, default=studio, help="per-ayah folders")
    parser.add_argument("--surahs", nargs="+", type=Path, default=[SHARED / ROUGH])
    parser.add_argument("--readers", type=Path, default=SHARED / "readers", help="of 83:1-3")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    blind = Blind(options)
    for part in options.parts or parts:
        getattr(blind, part)()


if __name__ == "__main__":
    main()
