"""Places words that occur more than once in the Quran, by the files on either side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tahqiq.core.clips import Numbering
from tahqiq.labels.spans import is_whole
from tahqiq.quran.search import same_words


@dataclass(frozen=True, slots=True)
class Sighting:
    """Says where in the text a file's words were found, and where they were claimed to be."""

    words: range
    claim: range | None
    may_move: bool


def placements(
    files: Sequence[Sighting], numbering: Numbering, *, is_in_order: bool
) -> Iterator[tuple[int, int, int]]:
    """Yields a file's index, how far its words move, and how many places remain possible."""
    held = [file.words for file in files]
    choices = {
        index: _places(file.words, numbering)
        for index, file in enumerate(files)
        if file.may_move and file.words
    }

    def ties(index: int, place: range) -> int:
        before, after = (
            held[at] if is_in_order and 0 <= at < len(files) and at not in choices else range(0)
            for at in (index - 1, index + 1)
        )
        return bool(before and before.stop == place.start) + bool(
            after and after.start == place.stop
        )

    def settle(index: int, places: Sequence[range], doubts: int = 1) -> tuple[int, int, int]:
        del choices[index]
        start = held[index].start
        held[index] = max(places, key=lambda place: (ties(index, place), -abs(place.start - start)))
        return index, held[index].start - start, doubts

    yield from [settle(index, places) for index, places in [*choices.items()] if len(places) == 1]
    for index in [*choices, *reversed(choices)]:
        if index in choices and any(ties(index, place) for place in choices[index]):
            yield settle(index, choices[index])
    for index, places in [*choices.items()]:
        claim = files[index].claim
        beside = [p for p in places if claim and p.start <= claim.stop and claim.start <= p.stop]
        is_settled = len(beside) == 1 or claim in beside
        yield settle(index, beside or places, 1 if is_settled else len(places))


def _places(words: range, numbering: Numbering) -> list[range]:
    """Finds the same words, and only as whole ayat if they are that anywhere."""
    places = [range(start, start + len(words)) for start in same_words(words)]
    return [place for place in places if is_whole(place[0], place[-1], numbering)] or places
