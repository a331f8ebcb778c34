"""Turns a recording's timeline into ayat as apps want them: in milliseconds, with their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

from tahqiq.core.clips import Riwaya
from tahqiq.export.timelines import Letter, Segment, SpokenWord, Timeline
from tahqiq.quran.app_words import LETTERS_BEFORE_THE_SPACE, Joins, app_numbers
from tahqiq.quran.forms import letters_of_print


@dataclass(frozen=True, slots=True)
class AppWord:
    number: int
    text: str
    start: int
    end: int
    letters: Sequence[Letter]


@dataclass(frozen=True, slots=True, kw_only=True)
class AppAyah:
    sura: int
    aya: int
    start: int
    """It lies in the middle of the pause before the ayah, as `end` does in the one after it."""
    end: int
    words: Sequence[AppWord]
    breaths: Sequence[tuple[int, int]]

    @property
    def key(self) -> str:
        return f"{self.sura}:{self.aya}"

    @property
    def distinct_words(self) -> int:
        return len({word.number for word in self.words})

    def extras(self) -> dict[str, Any]:
        """Gives the keys that are added to each shape. Those of words follow its `segments`."""
        extras: dict[str, Any] = {"words": [w.text for w in self.words], "breaths": self.breaths}
        if any(word.letters for word in self.words):
            extras["letters"] = [
                [(letter.text, ms(letter.start), ms(letter.end)) for letter in word.letters]
                for word in self.words
            ]
        return extras


def ms(seconds: float) -> int:
    return round(1000 * seconds)


def app_ayat(timeline: Timeline, joins: Joins) -> list[AppAyah]:
    """Gives each ayah once. Of several sayings with other ayat between, it takes the fullest."""
    segments = timeline.segments
    middles = ((a.end + b.start) / 2 for a, b in pairwise(segments))
    edges = [0, *map(ms, middles), ms(timeline.duration)]
    placed = [(s.sura, s.aya, at) for at, s in enumerate(segments) if s.sura and s.aya]
    ayat: dict[str, AppAyah] = {}
    for (sura, aya), group in groupby(placed, lambda place: place[:2]):
        places = [at for *_, at in group]
        own = [segments[at] for at in places]
        counted = joins if timeline.riwaya == Riwaya.HAFS else None
        ayah = AppAyah(
            sura=sura,
            aya=aya,
            start=edges[places[0]],
            end=edges[places[-1] + 1],
            words=[word for segment in own for word in _words(segment, counted)],
            breaths=[(ms(b.start), ms(b.end)) for segment in own for b in segment.breaths],
        )
        if ayah.key not in ayat or ayah.distinct_words > ayat[ayah.key].distinct_words:
            ayat[ayah.key] = ayah
    return sorted(ayat.values(), key=lambda ayah: ayah.start)


def _words(segment: Segment, joins: Joins | None) -> list[AppWord]:
    """Gives the app's words. With no `joins`, they keep the numbers of their riwaya's print."""
    words: list[AppWord] = []
    last = 0
    for printed in _printed(segment.words):
        numbers = range(printed.number, printed.number + 1)
        if joins is not None:
            numbers = app_numbers(segment.sura or 0, segment.aya or 0, printed.number, joins)
        if len(numbers) > 1:
            words += _parted(printed)
        elif words and words[-1].number == numbers[0] and printed.number == last + 1:
            words[-1] = _joined(words[-1], printed)
        else:
            words.append(replace(printed, number=numbers[0]))
        last = printed.number
    return words


def _printed(spoken: Sequence[SpokenWord]) -> list[AppWord]:
    """Makes one word of the two that are written under one number."""
    words: list[AppWord] = []
    first_half: SpokenWord | None = None
    for word in spoken:
        own = AppWord(word.word or 0, word.shown, ms(word.start), ms(word.end), word.letters)
        if first_half and first_half.word == word.word and first_half.text != word.text:
            words[-1], first_half = _joined(words[-1], own), None
        else:
            words.append(own)
            first_half = word
    return words


def _joined(first: AppWord, second: AppWord) -> AppWord:
    text, letters = f"{first.text} {second.text}".strip(), [*first.letters, *second.letters]
    return replace(first, text=text, end=second.end, letters=letters)


def _parted(word: AppWord) -> list[AppWord]:
    at, letters = LETTERS_BEFORE_THE_SPACE, letters_of_print(word.text)
    middle = ms(word.letters[at].start) if word.letters else (word.start + word.end) // 2
    return [
        AppWord(word.number, "".join(letters[:at]), word.start, middle, word.letters[:at]),
        AppWord(word.number + 1, "".join(letters[at:]), middle, word.end, word.letters[at:]),
    ]
