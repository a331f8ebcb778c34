"""One text that is scored against a clip, and the readings of the candidates along it.

Candidates that start at the same word are prefixes of one track. In a clip longer than the
model's window, a track goes on from the word where the last window left it.
"""

from collections.abc import Sequence
from itertools import accumulate

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.evidence import Reading
from tahqiq.labels.candidates import Candidate
from tahqiq.labels.limits import FRAMES_PER_RECITED_CHARACTER, FRAMES_PER_SECOND
from tahqiq.listen.interface import TextScore
from tahqiq.quran.formulas import CLOSING
from tahqiq.quran.mushaf import starts_of
from tahqiq.quran.text import Word, spoken, words_at

_USUAL_PRIOR = -4.0
"""The log-probability of a token with nothing to hear, where that was not measured."""

_TOLL = 1.0
"""By how much the sound must make a token likelier, for it to count as said.

This makes texts of any length comparable. A plain sum favours the shortest, and a mean the
longest, whose later words the model can guess.
"""

_SEQUEL_WORDS = 2

_NO_WORD_IN_WINDOW = -8.0
_END_BEFORE_LAST_WINDOW = -2.5
"""At best. The rest of the clip may be a long pause or more speech, and scores cannot tell."""

_MOST_IDLE_WINDOWS = 3
"""No pause in an ayah is this long, and a misnamed file may go on for hours."""

_CONJUNCTIONS = "وف"


class Track:
    def __init__(self, candidates: Sequence[Candidate], riwaya: Riwaya) -> None:
        self.candidates, self._riwaya = candidates, riwaya
        longest = max(candidates, key=lambda candidate: candidate.positions.stop)
        self._words = spoken(longest.words(riwaya) + _sequel(longest, riwaya)).split()
        self._scores: list[float] = []
        self._tokens: list[int] = []
        self._ends: list[float] = []
        self._idle_windows = 0
        self.priors: Sequence[float] = ()
        """Of each word that was scored, with nothing to hear."""

    @property
    def scored(self) -> str:
        return " ".join(self._words[: len(self._scores)])

    @property
    def is_over(self) -> bool:
        return len(self._scores) == len(self._words) or self._idle_windows >= _MOST_IDLE_WINDOWS

    @property
    def gain(self) -> float:
        return self._gains()[-1]

    def rest(self, seconds: float) -> str:
        """The words not yet scored, as far as anyone could get in that time."""
        words = self._words[len(self._scores) :]
        room = seconds * FRAMES_PER_SECOND / FRAMES_PER_RECITED_CHARACTER
        starts = accumulate((len(word) + 1 for word in words), initial=0)
        return " ".join(word for word, start in zip(words, starts, strict=False) if start <= room)

    def extend(self, score: TextScore, *, is_last_window: bool) -> None:
        """Takes the scores of `rest`, up to the word at which the window seems to end."""
        start = len(self._scores)
        self._scores += score.words
        self._tokens += score.tokens
        self._ends += score.ends
        if not is_last_window:
            gains, ends = self._gains()[start:], [_NO_WORD_IN_WINDOW, *score.ends]
            # The end counts double, as the gain goes on rising over words that can be guessed.
            count = max(range(len(gains)), key=lambda at: gains[at] + 2 * ends[at])
            del self._scores[start + count :], self._tokens[start + count :]
            self._ends[start:] = [min(end, _END_BEFORE_LAST_WINDOW) for end in score.ends[:count]]
            self._idle_windows = 0 if count else self._idle_windows + 1

    def reading(self, candidate: Candidate) -> Reading | None:
        """None if the clip is far too short for the candidate, or went another way."""
        start = len(candidate.formulas.words(self._riwaya))
        stop = len(spoken(candidate.words(self._riwaya)).split())
        if stop > len(self._scores):
            return None
        gains, ends = self._gains(), self._ends
        whole = gains[stop] + ends[stop - 1]
        inner, passage = range(start + 1, stop), candidate.passage
        sequel = gains[stop + 1 : stop + 1 + len(CLOSING)]
        return Reading(
            sura=passage.sura if passage else None,
            aya=passage.aya if passage else None,
            aya_end=passage.aya_end if passage else None,
            has_istiadha=candidate.formulas.has_istiadha,
            has_basmala=candidate.formulas.has_basmala,
            formula_gain=gains[start],
            gain=gains[stop] - gains[start],
            tokens=sum(self._tokens[start:stop]),
            end=ends[stop - 1],
            head_gain=max((gains[start] - gains[at] for at in inner), default=0.0),
            tail_gain=max((gains[at] + ends[at - 1] - whole for at in inner), default=0.0),
            sequel_gain=max(sequel, default=gains[stop]) - gains[stop],
        )

    def _gains(self) -> list[float]:
        """Of the first 0, 1, 2... words.

        A word gains nothing the second time, with or without "and" or "so" in front. The model
        gladly hears one sound twice, and would take either of 94:5 and 94:6 for both.
        """
        gains, seen = [0.0], set()
        for at, (score, tokens) in enumerate(zip(self._scores, self._tokens, strict=True)):
            prior = self.priors[at] if at < len(self.priors) else _USUAL_PRIOR * tokens
            gain = score - prior - _TOLL * tokens
            word = self._words[at].lstrip(_CONJUNCTIONS)
            gains.append(gains[-1] + (min(gain, 0) if word in seen else gain))
            seen.add(word)
        return gains


def _sequel(candidate: Candidate, riwaya: Riwaya) -> list[Word]:
    """The first words of what a reciter would say next."""
    if not candidate.passage:
        return []
    sura_end = starts_of(Numbering.HAFS)[candidate.passage.sura - 1][-1]
    return words_at(range(candidate.positions.stop, sura_end)[:_SEQUEL_WORDS], riwaya) or CLOSING
