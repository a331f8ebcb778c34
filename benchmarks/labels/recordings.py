"""The shared recordings with what they truly hold, and the faults that are planted in them."""

import hashlib
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import SHARED
from tahqiq.audio.decode import decode
from tahqiq.core.clips import Claim, Numbering, Riwaya
from tahqiq.labels.candidates import Candidate, Formulas
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.quran.text import Passage, ayah_count, spoken

NUMBERINGS = {
    "warsh/Aboul_Barakat_64kbps": Numbering.WARSH,
    "warsh/Abdul_Basit_128kbps": Numbering.HAFS,
}
SPLIT_AYAH = "warsh/Aboul_Barakat_64kbps", 110, (3, 4)


@dataclass(frozen=True)
class Case:
    path: Path
    claim: Claim
    truth: Candidate | None
    """What the file holds, or None if that is no whole passage."""
    fault: str = "none"


def reciters() -> dict[str, list[Case]]:
    root = SHARED / "reciters"
    found: dict[str, list[Case]] = {}
    for path in sorted(root.rglob("*.mp3")):
        name, sura, aya = str(path.parent.relative_to(root)), int(path.stem[:3]), int(path.stem[3:])
        claim = Claim(
            riwaya=Riwaya.WARSH if name in NUMBERINGS else Riwaya.HAFS, sura=sura, aya=aya
        )
        opens = "Abdul_Basit" in name and aya == 1
        passage = Passage(NUMBERINGS.get(name, Numbering.HAFS), sura, aya, aya)
        if (name, sura) == SPLIT_AYAH[:2] and aya in SPLIT_AYAH[2]:
            found[name].append(Case(path, claim, None, "split"))
        elif aya:
            truth = Candidate(passage).after(Formulas(opens and sura == 1, opens))
            found.setdefault(name, []).append(Case(path, claim, truth))
    return found


def crowd() -> dict[str, list[Case]]:
    """By the collection that a clip comes from."""
    found: dict[str, list[Case]] = {}
    for row in map(json.loads, (SHARED / "crowd/labels.jsonl").read_text().splitlines()):
        sura, aya, aya_end = row["sura"], row["aya"], row.get("aya_end")
        passage = Passage(Numbering.HAFS, sura, aya, aya_end or aya)
        truth = Candidate(passage, Formulas(has_basmala=row["file"] == "tlog_000.wav"))
        claim = Claim(riwaya=Riwaya.HAFS, sura=sura, aya=aya, aya_end=aya_end)
        name = "tlog" if row["file"].startswith("tlog") else "retasy"
        found.setdefault(name, []).append(Case(SHARED / "crowd" / row["file"], claim, truth))
    return found


class Planter:
    """Makes faulty sets from clean ones. New sounds are written to `folder`."""

    def __init__(self, folder: Path, seed: str) -> None:
        self._folder, self._random = folder, random.Random(seed)
        folder.mkdir(parents=True, exist_ok=True)

    def with_basmalas(self, cases: Sequence[Case]) -> list[Case]:
        basmala = cases[0]
        return [
            Case(self._sound(basmala, case), case.claim, truth, "basmala")
            for case in cases[1:]
            if case.claim.aya == 1 and case.truth
            for truth in [case.truth.after(Formulas(has_basmala=True))]
        ]

    def with_single_faults(self, cases: Sequence[Case], phase: int) -> list[Case]:
        """Every third file is replaced, so each fault lies between files that are right."""
        planted = list(cases)
        for index in range(phase % 3, len(cases), 3):
            case = cases[index]
            nearby = cases[max(0, index - 1) : index + 2]
            pairs = [pair for pair in pairwise(nearby) if _are_adjacent(*pair)]
            fault = self._random.choice(["off by one", "two ayat", "unrelated"] * 2 + ["half"])
            if not case.truth:
                continue
            if fault == "unrelated":
                other = self._random.choice(
                    [o for o in cases if _is_unrelated(o, case.truth)] or [case]
                )
                planted[index] = (
                    case if other is case else Case(other.path, case.claim, None, fault)
                )
            elif fault == "half":
                if len(case.truth.positions) >= 4 and not any(case.truth.formulas):
                    half = self._sound(case, half=self._random.randrange(2))
                    planted[index] = Case(half, case.claim, None, fault)
            elif pairs and fault == "two ayat":
                planted[index] = self._joined(*self._random.choice(pairs), case.claim)
            elif pairs:
                (other,) = (each for each in self._random.choice(pairs) if each is not case)
                planted[index] = Case(other.path, case.claim, other.truth, fault)
        return planted

    def with_shifted_runs(self, cases: Sequence[Case]) -> list[Case]:
        """In about half of the surahs, 3 to 6 files each hold the ayah before, or the one after."""
        planted = []
        for _, group in groupby(cases, key=lambda case: case.claim.sura):
            own = list(group)
            is_whole = all(_are_adjacent(*pair) for pair in pairwise(own))
            if is_whole and len(own) > 3 and self._random.random() < 0.5:
                length = self._random.randint(3, min(6, len(own) - 1))
                step = self._random.choice([-1, 1])
                start = self._random.randrange(len(own) - length) + (step < 0)
                own[start : start + length] = [
                    Case(own[at + step].path, own[at].claim, own[at + step].truth, "shifted")
                    for at in range(start, start + length)
                ]
            planted += own
        return planted

    def with_wrong_claims(self, cases: Sequence[Case]) -> Iterator[Case]:
        """Each crowd clip under a neighbour's label and unrelated ones, and joined to the next."""
        for case in cases:
            if not (case.truth and (passage := case.truth.passage)):
                continue
            if passage.aya < passage.aya_end:
                yield Case(case.path, replace(case.claim, aya_end=None), case.truth, "two ayat")
                continue
            last = ayah_count(passage.sura, Numbering.HAFS)
            aya = self._random.choice(
                [a for a in (passage.aya - 1, passage.aya + 1) if 0 < a <= last]
            )
            yield Case(case.path, replace(case.claim, aya=aya), case.truth, "off by one")
            for suras in range(1, 115), range(78, 115):
                yield Case(case.path, self._unrelated_claim(case, suras), None, "unrelated")
            if following := [other for other in cases if _are_adjacent(case, other)]:
                second = self._random.choice(following)
                yield self._joined(case, second, self._random.choice([case, second]).claim)

    def with_wrong_edges(self, cases: Sequence[Case]) -> Iterator[Case]:
        """Half of each crowd clip, and each clip with an unrelated one after it."""
        for case in cases:
            if case.truth and not any(case.truth.formulas):
                if len(case.truth.positions) >= 4:
                    half = self._sound(case, half=self._random.randrange(2))
                    yield Case(half, case.claim, None, "half")
                other = self._random.choice([o for o in cases if _is_unrelated(o, case.truth)])
                yield Case(self._sound(case, other), case.claim, None, "more")

    def _unrelated_claim(self, case: Case, suras: Sequence[int]) -> Claim:
        while True:
            sura = self._random.choice(suras)
            aya = self._random.randint(1, ayah_count(sura, Numbering.HAFS))
            if _is_unrelated(case, Candidate(Passage(Numbering.HAFS, sura, aya, aya))):
                return Claim(riwaya=Riwaya.HAFS, sura=sura, aya=aya)

    def _joined(self, first: Case, second: Case, claim: Claim) -> Case:
        both = replace(first.truth.passage, aya_end=second.truth.passage.aya_end)
        truth = Candidate(both, first.truth.formulas)
        return Case(self._sound(first, second), claim, truth, "two ayat")

    def _sound(self, *cases: Case, half: int | None = None) -> Path:
        name = hashlib.sha256(repr(([case.path for case in cases], half)).encode()).hexdigest()
        path = self._folder / f"{name[:16]}.wav"
        if not path.exists():
            wave = np.concatenate([decode(c.path.read_bytes(), SAMPLE_RATE).wave for c in cases])
            part = wave if half is None else np.array_split(wave, 2)[half]
            soundfile.write(path.with_suffix(".tmp"), part.clip(-1, 1), SAMPLE_RATE, format="WAV")
            path.with_suffix(".tmp").replace(path)
        return path


def _are_adjacent(first: Case, second: Case) -> bool:
    if not (first.truth and second.truth and first.claim.sura == second.claim.sura):
        return False
    return first.truth.positions.stop == second.truth.positions.start


def _is_unrelated(case: Case, claim: Candidate) -> bool:
    """From another surah, not the ayah beside the claim, and not the same words."""
    truth = case.truth
    if not (truth and truth.passage and claim.passage) or truth.passage.sura == claim.passage.sura:
        return False
    edges = (
        truth.positions.stop == claim.positions.start
        or truth.positions.start == claim.positions.stop
    )
    return not edges and spoken(truth.words(Riwaya.HAFS)) != spoken(claim.words(Riwaya.HAFS))
