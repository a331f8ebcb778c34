"""Times the words of a text in any language, by aligning it or from the times given with it."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from tahqiq.align.follow import follow
from tahqiq.align.route import Match
from tahqiq.align.script import Script
from tahqiq.align.timing import timed
from tahqiq.core.clips import TimedWord
from tahqiq.core.evidence import Span
from tahqiq.core.names import letters_of
from tahqiq.listen.frames import Frames, Tokens
from tahqiq.listen.interface import AcousticModel
from tahqiq.quran.text import Word

Spell = Callable[[str], Tokens]

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?:[{_UNSPACED}][^\w\s]*|[^\s{_UNSPACED}]+)(?: [^\w\s«“(¿¡]+(?= |$))* ?")
_SYMBOLS = frozenset("%&@#/§[]")
_STRAY = -1
_FEWEST_STRAY_LETTERS = 3
"""Fewer are taken for a slip of the model, or for an "uh" that no transcript holds."""
_PAUSE_BETWEEN_STRAYS = 0.4
_SECONDS_PAST_THE_END = 1.0
_LEAST_SHARE_TIMED = 0.8


def words_in(text: str) -> list[str]:
    """Divides a text into words that add up to it. A Chinese or Japanese character is a word."""
    return _WORD.findall(text)


def speller(model: AcousticModel) -> Spell:
    """Gives no tokens for a word with a digit, a symbol or a letter that the model lacks.

    Its spelling does not say how it sounds, so nothing that is heard can speak against it.
    """
    tokens = cache(lambda text: model.spell(Word(text, text, text)))

    def is_spelled(character: str) -> bool:
        if unicodedata.category(character)[0] in "NS" or character in _SYMBOLS:
            return False
        return not letters_of(character) or bool(tokens(character))

    return cache(lambda word: tokens(word.strip()) if all(map(is_spelled, word)) else ())


def aligned(frames: Frames, words: Sequence[str], spell: Spell, seconds: float) -> list[Span]:
    """Gives a span for each word that is heard in its turn, and for all other speech."""
    script = Script(lambda at: spell(words[at]), len(words))
    matches = _without_false_starts(follow(frames, script, [range(len(words))]).matches)
    matches = sorted([*matches, *_strays(frames, matches)], key=lambda match: match.first)
    heard = [
        (span, "" if span.position in (None, _STRAY) else words[span.position or 0])
        for span in timed(frames, matches, seconds, script)
    ]
    return _in_turn(heard, [word if spell(word) else "" for word in words])


def as_given(given: Sequence[TimedWord], words: Sequence[str], seconds: float) -> list[Span]:
    """Gives no spans if the times run past the sound, or belong to another text."""
    if not given or given[-1].end > seconds + _SECONDS_PAST_THE_END:
        return []
    heard, end = [], 0.0
    for word in given:
        start = min(max(word.start, end), seconds)  # Two speakers may overlap.
        end = min(max(word.end, start), seconds)
        parts = words_in(word.text)
        edges = pairwise(np.linspace(start, end, len(parts) + 1).round(3).tolist())
        for part, (first, last) in zip(parts, edges, strict=True):
            heard.append((Span(position=None, start=first, end=last, score=word.score), part))
    spans = _in_turn(heard, words)
    is_own = sum(span.position is not None for span in spans) >= _LEAST_SHARE_TIMED * len(words)
    return spans if is_own else []


def _without_false_starts(matches: Sequence[Match]) -> list[Match]:
    """Where a speaker goes back and then on, keeps the later saying, which joins what follows."""
    jumps = [at for at, (a, b) in enumerate(pairwise(matches), 1) if b.position <= a.position]
    kept: list[Match] = []
    for start, stop in pairwise([0, *jumps, len(matches)]):
        run = matches[start:stop]
        while kept and run[0].position <= kept[-1].position <= run[-1].position:
            kept.pop()
        kept += run
    return kept


def _strays(frames: Frames, matches: Sequence[Match]) -> Iterator[Match]:
    """Finds the letters between words. They are timed as a word is, since a short one matters."""
    spikes = frames.spikes()
    edges = spikes.searchsorted([*chain(*((m.first, m.last + 1) for m in matches))])
    for gap in np.split(spikes, edges)[::2]:
        pauses = np.flatnonzero(np.diff(gap) > _PAUSE_BETWEEN_STRAYS * frames.rate)
        for run in np.split(gap, pauses + 1):
            if len(run) >= _FEWEST_STRAY_LETTERS:
                yield Match(_STRAY, int(run[0]), int(run[-1]), 0.0, len(run))


def _in_turn(heard: Sequence[tuple[Span, str]], words: Sequence[str]) -> list[Span]:
    """Gives a word's place to each span that keeps the text's order, and no place to the rest."""
    said = {at: key for at, (_, word) in enumerate(heard) if (key := letters_of(word))}
    written = {at: key for at, word in enumerate(words) if (key := letters_of(word))}
    indices, positions, places = [*said], [*written], dict[int, int]()
    for a, b, size in Levenshtein.editops(
        [*said.values()], [*written.values()]
    ).as_matching_blocks():
        places.update(zip(indices[a : a + size], positions[b : b + size], strict=True))
    return [
        replace(span, position=places.get(at), score=span.score if at in places else 0.0)
        for at, (span, _) in enumerate(heard)
    ]
