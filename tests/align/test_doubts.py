"""The large model hears again what can change a row, and nothing else."""

from tahqiq.align.transcript import Transcript
from tahqiq.core.evidence import Span
from tahqiq.stages.doubts import doubts

TEXT = Transcript(lambda at: (1, 2), 12, breaks={0, 4, 8, 12})


def reheard(said, chances=(), score=1.0, expected=(range(12),)):
    """Gives the indices of the spans in doubt. None is other speech."""
    spans = [
        Span(
            position=word,
            start=at,
            end=at + 1,
            score=score,
            confidence=None if word is None else dict(chances).get(word, 1.0),
        )
        for at, word in enumerate(said)
    ]
    return sorted({span.start for span in doubts(spans, TEXT, expected)})


def test_only_as_many_words_are_heard_again_as_make_their_ayah_sure():
    assert reheard(range(12), {1: 0.9, 5: 0.9}) == []
    assert reheard(range(12), {1: 0.9, 2: 0.91, 5: 0.9}) == [1]
    assert reheard(range(12), {1: 0.5, 2: 0.6, 3: 0.95}) == [1, 2]


def test_a_translation_between_ayat_is_heard_again_only_in_a_poor_recording():
    said = [None, 0, 1, 2, 3, None, None, *range(4, 12), None]
    assert reheard(said) == []
    assert reheard(said, score=0.7) == [0, 5, 6, 15]


def test_other_speech_is_heard_again_wherever_words_may_be_missing():
    assert reheard([0, 1, None, *range(2, 12)]) == [2]
    assert reheard([0, 1, 2, 3, None, *range(8, 12)]) == [4, 5]
    assert reheard([*range(8), None]) == [8]
    assert reheard([None]) == [0]


def test_the_first_word_outside_the_claim_is_heard_again():
    assert reheard(range(8), expected=[range(4)]) == [4]
