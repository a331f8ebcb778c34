"""Plants seeded faults in clean recordings."""

import hashlib
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.harness import SHARED
from benchmarks.labels.voices import Case
from tahqiq.audio.decode import decode
from tahqiq.cli.demo.voice import MachineVoice
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.labels.claims import Excerpt
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.quran.formulas import letters_at
from tahqiq.quran.text import Passage, ayah_count, spoken

_ASIDES = ("آمِينْ", "اَللَّهُ أَكْبَرْ", "صَدَقَ اللَّهُ الْعَظِيمْ", "مَعَ تَحِيَّاتِ مَوْقِعِ التِّلَاوَاتْ")
_TRANSLATION = SHARED / "surahs/Alafasy_With_English/001.m4a", (12.8, 16.6)


@cache
def wave_of(path: Path) -> Wave:
    return decode(path.read_bytes(), SAMPLE_RATE).wave


_voice = cache(MachineVoice)


@cache
def _machine(text: str) -> Wave:
    voice = _voice()
    return soxr.resample(voice.speak(text, "ar+m2", 120), voice.sample_rate, SAMPLE_RATE)


def _spoken_part(wave: Wave) -> tuple[int, int]:
    """Finds the first and last sample that is within 20 dB of the loud parts."""
    power = np.convolve(wave[::4] ** 2, np.ones(200), "same")
    loud = np.flatnonzero(power > np.quantile(power, 0.9) / 100)
    return 4 * int(loud[0]), 4 * int(loud[-1])


def are_adjacent(first: Case, second: Case) -> bool:
    is_next = first.truth.positions.stop == second.truth.positions.start
    return is_next and first.claim.sura == second.claim.sura


class Planter:
    """Each fault takes a clip and the clips of its voice, and gives None if it cannot be."""

    def __init__(self, folder: Path, seed: str) -> None:
        self._folder, self.random = folder, random.Random(seed)
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def of_the_sound(self) -> dict[str, Callable[[Case, Sequence[Case]], Case | None]]:
        return {
            "a quarter said again": self._quarter_again,
            "said twice": self._twice,
            "its first 30% missing": lambda case, _: self._without(case, 0, 0.3),
            "a fifth of its middle missing": lambda case, _: self._without(case, 0.4, 0.6),
            "its last word missing": self._without_last_word,
            "a third of the next ayah after it": self._running_on,
            "a formula or announcement after it": self._aside,
            "a second voice repeats it": self._echo,
            "English after it": self._translated,
            "noise in its place": self._noise,
            "an ayah of another surah": self.misfiled,
            "the closing formula alone": self._closing_alone,
        }

    def _case(self, case: Case, *waves: Wave, is_added: bool = False) -> Case:
        wave = np.concatenate(waves).clip(-1, 1)
        path = self._folder / f"{hashlib.sha256(wave.tobytes()).hexdigest()[:16]}.wav"
        if not path.exists():
            soundfile.write(path.with_suffix(".tmp"), wave, SAMPLE_RATE, format="WAV")
            path.with_suffix(".tmp").replace(path)
        if is_added:
            return replace(case, path=path, extent=(0, len(waves[0]) / SAMPLE_RATE))
        return replace(case, path=path, truth=None)

    def _at(self, case: Case, share: float) -> int:
        first, last = _spoken_part(wave_of(case.path))
        return round(first + share * (last - first))

    def _quarter_again(self, case: Case, _: Sequence[Case]) -> Case | None:
        if len(case.truth.positions) < 4:
            return None
        wave, share = wave_of(case.path), self.random.uniform(0.1, 0.6)
        breath = np.zeros(SAMPLE_RATE // 3, np.float32)
        first, second = wave[: self._at(case, share + 0.25)], wave[self._at(case, share) :]
        return self._case(case, first, breath, second)

    def _twice(self, case: Case, _: Sequence[Case]) -> Case:
        return self._case(case, wave_of(case.path), wave_of(case.path), is_added=True)

    def _without(self, case: Case, start: float, stop: float) -> Case | None:
        if len(case.truth.positions) < 4 or any(case.truth.formulas):
            return None
        wave = wave_of(case.path)
        return self._case(case, wave[: self._at(case, start)], wave[self._at(case, stop) :])

    def _without_last_word(self, case: Case, _: Sequence[Case]) -> Case | None:
        """Takes the last word to last its share of the letters, and three more for the stop."""
        letters = [letters_at(position) for position in case.truth.positions]
        return self._without(case, 1 - (letters[-1] + 3) / (sum(letters) + 3), 2)

    def _running_on(self, case: Case, voice: Sequence[Case]) -> Case | None:
        after = next((other for other in voice if are_adjacent(case, other)), None)
        if after is None:
            return None
        more = wave_of(after.path)[: self._at(after, 1 / 3)]
        return self._case(case, wave_of(case.path), more, is_added=True)

    def _followed_by(self, case: Case, more: Wave) -> Case:
        wave = wave_of(case.path)
        return self._case(case, wave, more * (wave.std() / more.std()), is_added=True)

    def _aside(self, case: Case, _: Sequence[Case]) -> Case:
        return self._followed_by(case, _machine(self.random.choice(_ASIDES)))

    def _echo(self, case: Case, _: Sequence[Case]) -> Case:
        higher = soxr.resample(wave_of(case.path), SAMPLE_RATE * 1.35, SAMPLE_RATE)
        return self._followed_by(case, higher)

    def _translated(self, case: Case, _: Sequence[Case]) -> Case:
        path, (start, end) = _TRANSLATION
        english = wave_of(path)[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
        return self._followed_by(case, english)

    def _noise(self, case: Case, _: Sequence[Case]) -> Case:
        generator = np.random.default_rng(self.random.getrandbits(32))
        noise = generator.normal(0, self.random.choice([0.003, 0.1]), len(wave_of(case.path)) + 1)
        hiss_or_white = noise[1:] - self.random.choice([0, 0.9]) * noise[:-1]
        return self._case(case, hiss_or_white.astype(np.float32))

    def _closing_alone(self, case: Case, _: Sequence[Case]) -> Case:
        return self._case(case, _machine(_ASIDES[2]))

    def misfiled(self, case: Case, voice: Sequence[Case]) -> Case | None:
        others = [other for other in voice if _is_unrelated(other.truth, case.truth)]
        return replace(self.random.choice(others), claim=case.claim) if others else None

    def off_by_one(self, case: Case, voice: Sequence[Case]) -> Case | None:
        beside = [o for o in voice if are_adjacent(o, case) or are_adjacent(case, o)]
        return replace(self.random.choice(beside), claim=case.claim) if beside else None

    def under_a_neighbours_label(self, case: Case, step: int) -> Case | None:
        passage = case.truth.passage
        if passage.aya < passage.aya_end or not 0 < passage.aya + step <= _last(passage.sura):
            return None
        return replace(case, claim=replace(case.claim, aya=passage.aya + step))

    def under_an_unrelated_label(self, case: Case) -> Case:
        while True:
            sura = self.random.randint(self.random.choice([1, 78]), 114)
            aya = self.random.randint(1, _last(sura))
            if _is_unrelated(case.truth, Excerpt(Passage(Numbering.HAFS, sura, aya, aya))):
                return replace(case, claim=replace(case.claim, sura=sura, aya=aya, aya_end=None))


def _last(sura: int) -> int:
    return ayah_count(sura, Numbering.HAFS)


def _is_unrelated(one: Excerpt, other: Excerpt) -> bool:
    texts = {spoken(each.words(Riwaya.HAFS)) for each in (one, other)}
    return one.passage.sura != other.passage.sura and len(texts) == 2
