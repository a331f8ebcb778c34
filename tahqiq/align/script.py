"""Holds a text for the aligner: each word in a model's tokens, and where speakers stop."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, cached_property
from itertools import chain, pairwise

import numpy as np

from tahqiq.align.route import JUMP, Node
from tahqiq.align.search import likeliest_places
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.listen.frames import NEVER, Frames, Indices, Tokens
from tahqiq.quran.formulas import FORMULAS, said_at
from tahqiq.quran.mushaf import Reading, riwaya_of, starts_of, words_of
from tahqiq.quran.phonemes import leans_back
from tahqiq.quran.text import Word

# The nats that it costs to enter or leave the text at each kind of place.
_AT_A_BREAK = 2.0
_IN_A_SENTENCE = 4.0
_FAR_AWAY = 8.0
"""Besides, for words that only a search found: of so many, some fit anything a little."""
_ASIDE_ENTRY, _ASIDE_EXIT = 5.0, -3.0

JUMP_IN_A_SENTENCE = JUMP + 2 * _IN_A_SENTENCE

_WORDS_AROUND_A_HIT = 10


class Script:
    """Words lie at the positions from 0 to `size`. One with no tokens is passed over."""

    def __init__(
        self,
        spell: Callable[[int], Tokens],
        size: int,
        breaks: Collection[int] = (),
        asides: Sequence[range] = (),
        starts_doubled: Callable[[int], bool] = lambda position: False,
    ) -> None:
        """`breaks` are where sentences start. `asides` may be said anywhere, each as a whole."""
        self.spell = cache(spell)
        self.size = size
        self.starts_doubled = starts_doubled
        self._breaks = breaks
        self._asides = asides

    def words(self, positions: Iterable[int]) -> list[tuple[int, Tokens]]:
        return [(at, tokens) for at in positions if (tokens := self.spell(at))]

    def follows(self, before: int, position: int) -> bool:
        """Tells whether no word lies between the two."""
        if position == before + 1:
            return True
        return 0 <= before < position and not any(map(self.spell, range(before + 1, position)))

    def recurs(self, positions: Sequence[int], shift: int) -> bool:
        """Tells whether the same words stand that much further on."""
        return all(
            at >= 0 and 0 <= at + shift < self.size and self.spell(at) == self.spell(at + shift)
            for at in positions
        )

    def reach(self, position: int, tokens: int) -> range:
        """Gives the words on either side of a position that hold this many tokens each."""
        ends = []
        for way in range(position - 1, -1, -1), range(position, self.size):
            end, left = way.start, tokens
            for end in way:
                if (left := left - len(self.spell(end))) <= 0:
                    break
            ends.append(end)
        return range(max(ends[0], 0), min(ends[1] + 1, self.size))

    def nodes(
        self, expected: Sequence[range], near: Iterable[range], far: Iterable[range] = ()
    ) -> list[Node]:
        """Offers the words of these stretches, with free ways in and out of the expected ones."""
        tolls = dict.fromkeys(chain(*far), _FAR_AWAY) | dict.fromkeys(chain(*near), 0.0)
        entries = {at: toll + self._toll(at) for at, toll in tolls.items()}
        exits = {at: self._toll(at + 1) for at in tolls}
        for aside in self._asides:
            if aside not in expected:
                entries |= dict.fromkeys(aside[1:], NEVER)
            entries[aside[0]] = min(entries.get(aside[0], NEVER), _ASIDE_ENTRY)
            exits[aside[-1]] = _ASIDE_EXIT
        for stretch in expected:
            entries[stretch.start] = 0.0
            exits[stretch.stop - 1] = min(exits.get(stretch.stop - 1, 0.0), 0.0)
        words = self.words(sorted({*tolls, *chain(*self._asides)}))
        return [
            Node(at, tokens, self.follows(last, at), entries.get(at, NEVER), exits.get(at, NEVER))
            for (last, _), (at, tokens) in pairwise([(self.size, ()), *words])
        ]

    def toll_of(self, sentences: range, expected: range | None) -> float:
        """Gives what `nodes` charges for saying these whole sentences in place of the expected."""
        is_near = expected and sentences.start <= expected.stop and expected.start <= sentences.stop
        return 2 * _AT_A_BREAK + (0 if is_near else _FAR_AWAY)

    def is_break(self, position: int) -> bool:
        return position in self._breaks

    def _toll(self, position: int) -> float:
        return _AT_A_BREAK if self.is_break(position) else _IN_A_SENTENCE

    def search(self, frames: Frames) -> list[range]:
        """Finds the stretches of the whole text that are most like some part of what was heard."""
        text, starts = self._joined
        return [
            range(max(first - _WORDS_AROUND_A_HIT, 0), min(last + _WORDS_AROUND_A_HIT, self.size))
            for hit in likeliest_places(frames, text)
            for first, last in [starts.searchsorted([hit.start, hit.stop]).tolist()]
        ]

    @cached_property
    def _joined(self) -> tuple[Indices, Indices]:
        """Holds all tokens in one array, and where each word starts in it."""
        words = list(map(self.spell, range(self.size)))
        lengths = np.fromiter(map(len, words), np.int32)
        return np.fromiter(chain(*words), np.int32), np.cumsum(lengths, dtype=np.int32) - lengths


@cache
def quran_script(riwaya: Reading, spell: Callable[[Word], Tokens]) -> Script:
    """Makes the script of a riwaya. An ayah of its own, or of Hafs or Warsh, is a sentence."""
    spell, numberings = cache(spell), (Numbering.HAFS, Numbering.WARSH, riwaya_of(riwaya).numbering)
    return Script(
        lambda at: tuple(chain(*map(spell, said_at((at,), riwaya)))),
        size=len(words_of(riwaya)),
        breaks={start for each in numberings for sura in starts_of(each) for start in sura},
        asides=list(FORMULAS.values()),
        starts_doubled=lambda at: leans_back(said_at((at,), Riwaya.HAFS)[0].diacritized),
    )
