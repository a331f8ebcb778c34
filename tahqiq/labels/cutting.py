"""Divides what a recording holds into the pieces that become rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from tahqiq.core.clips import Numbering
from tahqiq.core.evidence import Span
from tahqiq.labels.pieces import SHORTEST_BREATH, Piece, within
from tahqiq.labels.spans import confidence_of
from tahqiq.quran.formulas import OPENING
from tahqiq.quran.mushaf import BASMALA, Reading
from tahqiq.quran.text import Passage, ayah_at, follows

LONG_SILENCE = 10.0
"""A pause of more seconds is cut out, even from the middle of an ayah."""

_WORTH_A_CUT = 1.0
"""So many seconds of sure words are worth a cut where there is no pause."""
_UNTOUCHED = 0.999
"""A word with this confidence holds none of the sound of a doubtful one beside it."""


@dataclass(frozen=True, kw_only=True)
class Cutter:
    riwaya: Reading
    numbering: Numbering
    max_seconds: float
    is_by_ayah: bool
    """Each ayah is to be a clip, as in a whole surah. Otherwise a file stays whole if it can."""

    def pieces(self, spans: Sequence[Span], seconds: float) -> list[Piece]:
        edges = [at for at, pair in enumerate(pairwise(spans), 1) if self._is_a_cut(*pair)]
        pieces = [spans[a:b] for a, b in pairwise([0, *edges, len(spans)])]
        if len(pieces) == 1 and seconds <= self.max_seconds:
            return pieces
        return [part for piece in pieces for part in self._short_enough(piece)]

    def _short_enough(self, piece: Piece) -> list[Piece]:
        """Cuts between ayat before it cuts inside one."""
        parts = [piece] if piece[0].position is None else within(piece, self.max_seconds)
        if len(parts) == 1:
            return [piece]
        if self.is_by_ayah:
            return parts
        return replace(self, is_by_ayah=True).pieces(piece, float("inf"))

    def _is_a_cut(self, before: Span, after: Span) -> bool:
        first, second = before.position, after.position
        pause = after.start - before.end
        if first is None or second is None or pause > LONG_SILENCE:
            return True
        if min(first, second) < OPENING.start:
            return second != first + 1
        is_next = follows(first, second, self.riwaya)
        if second < BASMALA.stop:
            return not is_next or (self.is_by_ayah and second == 0 and pause >= SHORTEST_BREATH)
        own, other = ayah_at(first, self.numbering), ayah_at(second, self.numbering)
        if (
            own
            and other
            and first >= BASMALA.stop
            and self._is_a_leap(own, other, is_next, second > first)
        ):
            return True
        is_between_ayat = own != other if is_next else self._starts_anew(first, second, own, other)
        return self.is_by_ayah and is_between_ayat and (pause >= SHORTEST_BREATH or second <= first)

    @staticmethod
    def _is_a_leap(own: Passage, other: Passage, is_next: bool, is_forward: bool) -> bool:
        """Tells whether one row's `sura`, `aya` and `aya_end` could not cover both sides."""
        if own.sura != other.sura or abs(other.aya - own.aya) > 1:
            return True
        return is_forward and not is_next and own != other

    @staticmethod
    def _starts_anew(first: int, second: int, own: Passage | None, other: Passage | None) -> bool:
        """Tells whether a jump leaves an ayah that is finished, or a formula."""
        if first < BASMALA.stop or own is None or other is None:
            return True
        return own != other or first == own.positions[-1]


def cut_back(piece: Piece, least: float) -> list[Piece]:
    """Cuts out the word that is most in doubt, and goes on until all else has that confidence."""
    if is_sure(piece, least):
        return [piece]
    worst = min(range(len(piece)), key=lambda at: piece[at].confidence or 0)
    start = worst - _words_lost(piece[worst::-1])
    stop = worst + _words_lost(piece[worst:]) + 1
    before, after = (cut_back(own, least) if own else [] for own in (piece[:start], piece[stop:]))
    parts = [*before, piece[start:stop], *after]
    return parts if any(is_sure(part, least) for part in parts) else [piece]


def _words_lost(onward: Piece) -> int:
    """Counts the words that go with a doubtful one, which is the first of these.

    They reach to the next pause. If that is far, at most one is enough to keep the doubt out.
    """
    gaps = (max(b.start - a.end, a.start - b.end) for a, b in pairwise(onward))
    words = next((at for at, gap in enumerate(gaps) if gap >= SHORTEST_BREATH), len(onward) - 1)
    fewest = 1 if words and (onward[1].confidence or 0) < _UNTOUCHED else 0
    spared = sum(word.end - word.start for word in onward[fewest + 1 : words + 1])
    return fewest if spared >= _WORTH_A_CUT else words


def is_sure(piece: Piece, least: float) -> bool:
    confidence = confidence_of(piece)
    return confidence is None or confidence >= least
