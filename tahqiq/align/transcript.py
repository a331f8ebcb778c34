"""Holds a text for the aligner: each word in a model's tokens, and where speakers stop."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, cached_property
from itertools import chain, pairwise

import numpy as np

from tahqiq.align.graph import AlignedWord, Node
from tahqiq.align.search import likeliest_places
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.listen.frames import NEVER, Frames, Indices, Tokens
from tahqiq.quran.formulas import FORMULAS, said_at
from tahqiq.quran.mushaf import Reading, riwaya_of, starts_of, words_of
from tahqiq.quran.phonemes import has_tanwin, leans_back
from tahqiq.quran.text import Word

_IN_A_SENTENCE = 9.0
"""It costs this to start, end or jump anywhere but between two sentences."""
_ELSEWHERE = 4.0
"""Starting at another sentence than the expected costs this. Ending costs half as much, so that an
expected end draws no speaker to a refrain."""
FAR_AWAY = 14.0
"""Starting at words that only a search found costs this: of so many, some fit anything a little."""
_ASIDE = 6.0
"""Starting a formula costs this, or the short ones would be found in any unclear speech."""
_WORDS_AROUND_A_HIT = 10
_CASES, _TANWIN = Word("مَنِمُنْ", "منمن", "منمن"), Word("نْمْ", "نم", "نم")
"""These made-up words have the three short vowels, and the two sounds that tanwin adds."""


class Transcript:
    """Words lie at the positions from 0 to `size`. One with no tokens is passed over."""

    def __init__(
        self,
        spell: Callable[[int], Tokens],
        size: int,
        breaks: Collection[int] = (),
        asides: Sequence[range] = (),
        starts_doubled: Callable[[int], bool] = lambda position: False,
        held_vowels: Callable[[int], int] = lambda position: 0,
        endings: Callable[[int], Sequence[Tokens]] = lambda position: (),
    ) -> None:
        """`breaks` are where sentences start. `asides` come first, and may be said anywhere.

        A word may be followed by a token of each of its `endings`, which its spelling leaves off.
        """
        self.spell = cache(spell)
        self.size = size
        self.starts_doubled = starts_doubled
        self.held_vowels = held_vowels
        self.endings = endings
        self._breaks = breaks
        self._asides = asides
        self._asides_end = max((aside.stop for aside in asides), default=0)

    def words(self, positions: Iterable[int]) -> list[tuple[int, Tokens]]:
        return [(at, tokens) for at in positions if (tokens := self.spell(at))]

    def follows(self, before: int, position: int) -> bool:
        """Tells whether no word lies between the two."""
        if position == before + 1:
            return True
        return 0 <= before < position and not any(map(self.spell, range(before + 1, position)))

    def reach(self, position: int, back: int, onward: int) -> range:
        """Gives the words before and after a position that hold so many tokens."""
        ends = []
        for way, left in (range(position - 1, -1, -1), back), (range(position, self.size), onward):
            end = way.start
            for end in way:
                if (left := left - len(self.spell(end))) <= 0:
                    break
            ends.append(end)
        return range(max(ends[0], 0), min(ends[1] + 1, self.size))

    def nodes(
        self, expected: Sequence[range], near: Iterable[range], far: Iterable[range] = ()
    ) -> list[Node]:
        """Offers the words of these stretches, and the asides, with what their boundaries cost."""
        nearby = {*chain(*near)}
        offered = nearby.union(*far)
        starts, stops = {each.start for each in expected}, {each.stop for each in expected}
        nodes, last = [], self.size
        for at, tokens in self.words(sorted(offered.union(*self._asides))):
            entry, exit_ = (0.0 if self.is_break(edge) else _IN_A_SENTENCE for edge in (at, at + 1))
            start = 0.0 if at in starts else max(entry, _ELSEWHERE)
            start = start if at in nearby else entry + FAR_AWAY
            end = 0.0 if at + 1 in stops else max(exit_, _ELSEWHERE / 2)
            for aside in self._asides if self.is_aside(at) else ():
                if at in aside and not any(at in each for each in expected):
                    start, entry = (_ASIDE, _ASIDE) if at == aside[0] else (NEVER, NEVER)
                    end = exit_ = 0.0 if at == aside[-1] else NEVER
            nodes.append(Node(at, tokens, self.follows(last, at), start, end, entry, exit_))
            last = at
        return nodes

    def is_aside(self, position: int) -> bool:
        return position < self._asides_end

    def runs(self, words: Sequence[AlignedWord]) -> list[Sequence[AlignedWord]]:
        """Divides the words at each jump."""
        pairs = enumerate(pairwise(words), 1)
        jumps = [at for at, (a, b) in pairs if not self.follows(a.position, b.position)]
        return [words[a:b] for a, b in pairwise([0, *jumps, len(words)]) if a < b]

    def is_break(self, position: int) -> bool:
        return position in self._breaks

    def search(self, parts: Sequence[Frames]) -> list[range]:
        """Finds the stretches of the whole text that are most like some of what was heard."""
        if not parts:
            return []
        text, starts = self._joined
        return [
            range(max(first - _WORDS_AROUND_A_HIT, 0), min(last + _WORDS_AROUND_A_HIT, self.size))
            for hit in likeliest_places(parts, text)
            for first, last in [starts.searchsorted([hit.start, hit.stop]).tolist()]
        ]

    @cached_property
    def vocabulary(self) -> set[Tokens]:
        return {*filter(None, map(self.spell, range(self.size)))}

    @cached_property
    def _joined(self) -> tuple[Indices, Indices]:
        """Holds all tokens in one array, and where each word starts in it."""
        words = list(map(self.spell, range(self.size)))
        lengths = np.fromiter(map(len, words), np.int32)
        return np.fromiter(chain(*words), np.int32), np.cumsum(lengths, dtype=np.int32) - lengths


@cache
def quran_transcript(riwaya: Reading, spell: Callable[[Word], Tokens]) -> Transcript:
    """Makes the transcript of a riwaya. An ayah of its own, or of Hafs or Warsh, is a sentence."""
    spell, numberings = cache(spell), (Numbering.HAFS, Numbering.WARSH, riwaya_of(riwaya).numbering)
    nasals = spell(_TANWIN)
    vowels = tuple({*spell(_CASES)} - {*nasals})

    hafs = words_of(Riwaya.HAFS)

    def printed(at: int) -> str:
        return hafs[at] if at >= 0 else said_at((at,), Riwaya.HAFS)[0].diacritized

    return Transcript(
        lambda at: tuple(chain(*map(spell, said_at((at,), riwaya)))),
        size=len(words_of(riwaya)),
        breaks={start for each in numberings for sura in starts_of(each) for start in sura},
        asides=list(FORMULAS.values()),
        starts_doubled=lambda at: leans_back(printed(at)),
        held_vowels=lambda at: printed(at).count("\u0653"),
        endings=lambda at: (vowels, nasals) if has_tanwin(printed(at)) else (vowels,),
    )
