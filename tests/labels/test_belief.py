"""Which of the words that were heard count as recited."""

import pytest

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.evidence import Span
from tahqiq.labels.belief import believed
from tests.labels.builders import positions

LONG, NEXT, FAR = positions(98, 6), positions(98, 7), positions(2, 127)
PAUSE = object()


def kept(heard, expected=LONG, doubtful=()):
    """Each word, None for other speech, and pause lasts a second."""
    spans = [
        Span(position=at, start=n, end=n + 1, score=1, confidence=0.1 if at in doubtful else 0.99)
        for n, at in enumerate(heard)
        if at is not PAUSE
    ]
    found = believed(spans, expected, Numbering.HAFS, Riwaya.HAFS)
    return [span.position for span in found if span.position is not None]


@pytest.mark.parametrize(("words", "others", "is_kept"), [(3, 2, 1), (3, 4, 0), (10, 20, 1)])
def test_a_part_of_the_claim_needs_half_of_the_speech_or_of_its_ayah(words, others, is_kept):
    assert kept([*LONG[:words], PAUSE, *[None] * others]) == [*LONG[:words]] * is_kept


def test_a_part_from_elsewhere_must_be_nearly_all_that_is_said():
    assert kept(FAR[:5]) == [*FAR[:5]]
    assert kept(FAR[:5], doubtful=FAR[3:5]) == []
    assert kept([*FAR[:5], PAUSE, None, None]) == []
    assert kept([*FAR, PAUSE, *[None] * 40]) == [*FAR]


def test_a_word_that_runs_into_longer_other_speech_is_a_part_of_it():
    assert kept([*LONG[:-2], PAUSE, *LONG[-2:], *[None] * 9]) == [*LONG]
    start = [*LONG, PAUSE, NEXT[0]]
    assert kept([*start, PAUSE, None, None, PAUSE, *NEXT]) == [*LONG, NEXT[0], *NEXT]
    assert kept([*start, None, None, PAUSE, *NEXT]) == [*LONG, *NEXT]
    assert kept([*start, FAR[0], PAUSE, FAR[1], PAUSE, *NEXT]) == [*LONG, *NEXT]
