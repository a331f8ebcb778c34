"""Times the words of a text in any language, by aligning it or from the times given with it."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, groupby, pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from tahqiq.align.decode import STRETCH_SECONDS, decode
from tahqiq.align.graph import AlignedWord, forced_path
from tahqiq.align.timing import score_of, timed
from tahqiq.align.transcript import Transcript
from tahqiq.core.clips import TimedWord
from tahqiq.core.evidence import Check, Evidence, Span
from tahqiq.core.names import letters_of
from tahqiq.labels.spoken import sentence_starts
from tahqiq.listen.frames import NEVER, Frames, Tokens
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

_SECONDS_OF_ONE_PASSAGE = 15
_LONGEST_PASSAGE_SECONDS = 120
_ANCHOR_WORDS, _ANCHOR_SCORE = 4, 0.7
"""So many words in a row that fit so well are surely in their place."""
_NEIGHBOURS, _MOST_WORDS_AROUND = 2, 30
_COST_IF_CLEAR, _COST_OF_DOUBT, _MOST_COST = 0.6, 7.0, 3.8
"""A right text may cost the first of these in nats for each letter, and the second more for each
nat of the model's entropy, which an accent, a child's voice or noise raises. Another sentence
seldom costs less than the third."""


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


def aligned(
    frames: Frames,
    text: str,
    spell: Spell,
    seconds: float,
    readings: Callable[[str], Sequence[str]] | None = None,
) -> Evidence:
    """Gives a span for each word that is heard in its turn, and for all other speech.

    `readings` lists the ways in which a word may be said, the likeliest first.
    """
    words = words_in(" ".join(text.split()))
    ways, breaks = (
        [*map(cache(readings or (lambda word: [word])), words)],
        sentence_starts(text, words),
    )

    def align(spoken: Sequence[str]) -> tuple[Transcript, list[AlignedWord], list[int]]:
        transcript = Transcript(lambda at: spell(spoken[at]), len(words), breaks)
        return transcript, *_matches(frames, transcript)

    transcript, matches, unclear = align(likeliest := [own[0] for own in ways])
    if (spoken := _as_said(frames, matches, ways, spell)) != likeliest:
        transcript, matches, unclear = align(spoken)
    matches = sorted([*matches, *_strays(frames, matches)], key=lambda match: match.first)
    spans = timed(frames, matches, seconds, transcript)
    return Evidence(
        check=Check.ALIGNMENT,
        spans=tuple(
            replace(s, position=None, score=0) if s.position == _STRAY else s for s in spans
        ),
        unspelled=tuple(at for at in range(len(words)) if not transcript.spell(at)),
        unclear=tuple(unclear),
        spoken=() if spoken == words else tuple(spoken),
    )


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


def _matches(frames: Frames, transcript: Transcript) -> tuple[list[AlignedWord], list[int]]:
    """Returns the words that are said, in order, and those that only their passage bears out.

    Following the speaker drops whatever the model mishears. So each passage between two anchors
    is aligned again as it is written, and is taken so if it fits.
    """
    is_short = len(frames) <= _SECONDS_OF_ONE_PASSAGE * frames.rate
    if is_short and (whole := _if_it_fits(frames, transcript, range(transcript.size))):
        return whole, [match.position for match in whole]
    found = _in_order(decode(frames, transcript, [range(0)]))
    start, end = (
        AlignedWord(-1, -1, -1, 0, 0),
        AlignedWord(transcript.size, len(frames), len(frames), 0, 0),
    )
    found, matches, unclear = [start, *found, end], list[AlignedWord](), list[int]()
    for low, high in pairwise([0, *_anchors(found, transcript), len(found) - 1]):
        before, after, passage = found[low], found[high], found[low + 1 : high]
        words = range(before.position + 1, after.position)
        if words and (own := _if_it_fits(frames[before.last + 1 : after.first], transcript, words)):
            passage = [match.later(before.last + 1) for match in own]
            unclear += words
        matches += [*passage, after]
    return matches[:-1], unclear


def _in_order(matches: Sequence[AlignedWord]) -> list[AlignedWord]:
    """Keeps the most words that follow the text's order, and of a repeat the later saying.

    So a stray sound that is taken for an earlier word costs no word that lies between the two.
    """
    ends: list[int] = []  # the last match of the best chain of each length
    previous: list[int | None] = []
    for at, match in enumerate(matches):
        length = bisect_left(ends, match.position, key=lambda end: matches[end].position)
        previous.append(ends[length - 1] if length else None)
        ends[length : length + 1] = [at]
    kept, link = [], ends[-1] if ends else None
    while link is not None:
        kept.append(matches[link])
        link = previous[link]
    return kept[::-1]


def _anchors(matches: Sequence[AlignedWord], transcript: Transcript) -> Iterator[int]:
    """Finds the matches inside each run of words that fit well. Its ends go with what is beside."""

    def is_sure(at: int) -> bool:
        before, match = matches[at - 1], matches[at]
        fits = score_of(match.cost, match.tokens) >= _ANCHOR_SCORE
        return fits and (at == 1 or transcript.follows(before.position, match.position))

    for are_sure, group in groupby(range(1, len(matches) - 1), is_sure):
        if len(run := list(group)) >= _ANCHOR_WORDS and are_sure:
            yield from run[1:-1]


def _if_it_fits(frames: Frames, transcript: Transcript, words: range) -> list[AlignedWord]:
    """Aligns just these words, unless they cost more than the model's doubt accounts for."""
    if len(frames) > _LONGEST_PASSAGE_SECONDS * frames.rate or len(words) > len(frames):
        return []
    spikes, spelt = frames.spikes(), transcript.words(words)
    letters = sum(len(tokens) for _, tokens in spelt)
    if not (len(spikes) and letters <= len(frames) and (path := forced_path(frames, spelt))):
        return []
    chances = np.exp(-frames.nats()[spikes])
    chances /= chances.sum(axis=1, keepdims=True)
    entropy = -(chances * np.log(chances)).sum(axis=1).mean()
    allowed = min(_COST_IF_CLEAR + _COST_OF_DOUBT * entropy, _MOST_COST)
    return path.words if path.cost <= allowed * letters else []


def _as_said(
    frames: Frames, matches: Sequence[AlignedWord], ways: Sequence[Sequence[str]], spell: Spell
) -> list[str]:
    """Chooses each word's reading by aligning it with a few heard words on either side."""
    spoken = [own[0] for own in ways]
    start, end = (
        AlignedWord(0, 0, 0, 0, 0),
        AlignedWord(len(ways) - 1, len(frames), len(frames), 0, 0),
    )

    def cost(at: int, reading: str) -> float:
        place = bisect_left(matches, at, key=lambda match: match.position)
        before = matches[place - _NEIGHBOURS] if place >= _NEIGHBOURS else start
        after = matches[place + _NEIGHBOURS] if place + _NEIGHBOURS < len(matches) else end
        around, words = (
            frames[before.first : after.last + 1],
            range(before.position, after.position + 1),
        )
        if len(words) > _MOST_WORDS_AROUND or len(around) > STRETCH_SECONDS * frames.rate:
            return NEVER
        spelt = ((word, spell(reading if word == at else spoken[word])) for word in words)
        path = forced_path(around, [word for word in spelt if word[1]])
        return path.cost if path else NEVER

    for at, own in enumerate(ways):
        if own[1:]:
            spoken[at] = min(own, key=partial(cost, at))
    return spoken


def _strays(frames: Frames, matches: Sequence[AlignedWord]) -> Iterator[AlignedWord]:
    """Finds the letters between words. They are timed as a word is, since a short one matters."""
    spikes = frames.spikes()
    edges = spikes.searchsorted([*chain(*((m.first, m.last + 1) for m in matches))])
    for gap in np.split(spikes, edges)[::2]:
        pauses = np.flatnonzero(np.diff(gap) > _PAUSE_BETWEEN_STRAYS * frames.rate)
        for run in np.split(gap, pauses + 1):
            if len(run) >= _FEWEST_STRAY_LETTERS:
                yield AlignedWord(_STRAY, int(run[0]), int(run[-1]), 0.0, len(run))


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
