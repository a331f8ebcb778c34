"""Settles which words each recording holds, from its spans and the files beside it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import median

from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.evidence import Evidence, Span
from tahqiq.labels.claims import ayah_words, expected_words
from tahqiq.labels.spans import joined, runs
from tahqiq.labels.twins import Sighting, placements
from tahqiq.quran.formulas import text_among
from tahqiq.quran.mushaf import Reading
from tahqiq.quran.text import ayah_at

_MOST_IF_UNEXPECTED = 0.8
"""Words that only a search found must fill this share of the speech, and expected ones half."""


@dataclass(frozen=True, slots=True)
class Contents:
    spans: tuple[Span, ...]
    doubt: str | None = None
    """It says why their place in the Quran is not certain."""

    @property
    def positions(self) -> list[int]:
        return [span.position for span in self.spans if span.position is not None]


def contents_of(
    clips: Sequence[Clip],
    numbering: Numbering,
    reading_for: Callable[[Clip], Reading],
    *,
    is_studio: bool,
) -> dict[str, Contents]:
    """Takes aligned clips. A studio's files are taken to follow the order of the text."""
    clips = sorted(clips, key=lambda clip: (clip.claim.sura or 0, clip.claim.aya or 0, clip.id))
    found = []
    for clip in clips:
        spans, expected = (clip.evidence or Evidence()).spans, expected_words(clip.claim, numbering)
        found.append(Contents(believed(spans, expected or range(0), numbering, reading_for(clip))))
    placed = _with_twins_placed(clips, found, numbering, is_studio=is_studio)
    return {clip.id: contents for clip, contents in zip(clips, placed, strict=True)}


def believed(
    spans: Sequence[Span], expected: range, numbering: Numbering, riwaya: Reading
) -> tuple[Span, ...]:
    """Takes for other speech the words that were heard, but are not thought to be recited."""
    likely = [*_without_chance_words(spans, riwaya)]
    return (*joined(_without_scraps(likely, expected, numbering, riwaya)),)


def _without_chance_words(spans: Sequence[Span], riwaya: Reading) -> Iterator[Span]:
    """Takes a run for other speech if most of its words are likelier to be wrong than right."""
    for run in runs(spans, riwaya):
        is_chance = median(span.confidence or 0 for span in run) < 1 / 2
        yield from map(Span.as_other_speech, run) if is_chance else run


def _likely(spans: Iterable[Span]) -> list[int]:
    return [s.position for s in spans if s.position is not None and (s.confidence or 0) >= 1 / 2]


def _without_scraps(
    spans: Sequence[Span], expected: range, numbering: Numbering, riwaya: Reading
) -> Iterator[Span]:
    """Takes for other speech the words that a prayer borrows, or that unclear speech happens on.

    Less than an ayah is believed if it fills most of the recording's speech, or if it lies in or
    beside an ayah that is recited and is not far from the words on both sides. An ayah is recited
    if it is said whole, or if it is expected and half of it is said.
    """
    groups, said = [*runs(spans, riwaya)], {*_likely(spans)}
    texts = [text_among([s.position for s in g if s.position is not None], None) for g in groups]
    ayat = [{a.positions for at in own if (a := ayah_at(at, numbering))} for own in texts]
    whole = [{a for a in own if {a[0], a[-1]} <= {*t}} for own, t in zip(ayat, texts, strict=True)]
    begun = (a for a in chain(*ayat) if a[0] < expected.stop and expected.start <= a[-1])
    recited = {a for a in begun if 2 * len(said.intersection(a)) >= len(a)}.union(*whole)
    total, seconds_in = 0.0, defaultdict[range, float](float)
    for group, own in zip(groups, ayat, strict=True):
        if own or group[0].position is None:
            total += sum(span.end - span.start for span in group)
        for ayah in own:
            seconds_in[ayah] += sum(span.end - span.start for span in group if _likely([span]))

    def touch(some: set[range], more: set[range]) -> bool:
        return any(a.start <= b.stop and b.start <= a.stop for a in some for b in more)

    with_words = [at for at, own in enumerate(ayat) if own]
    for turn, at in enumerate(with_words):
        most = 1 / 2 if touch(ayat[at], {expected}) else _MOST_IF_UNEXPECTED
        if not whole[at] and max(seconds_in[ayah] for ayah in ayat[at]) < most * total:
            beside = [ayat[o] for o in with_words[max(turn - 1, 0) : turn + 2] if o != at]
            is_alone = len(beside) == 2 and not touch(ayat[at], set().union(*beside))
            if is_alone or not touch(ayat[at], recited):
                groups[at] = [span.as_other_speech() for span in groups[at]]
    return chain(*groups)


def _with_twins_placed(
    clips: Sequence[Clip], found: Sequence[Contents], numbering: Numbering, *, is_studio: bool
) -> list[Contents]:
    """Lets a clip's words move unless they are its claim, and even then amid a shifted run."""
    claims = [ayah_words(clip.claim, numbering) for clip in clips]
    texts = [
        text_among(_likely(own.spans), claim) for own, claim in zip(found, claims, strict=True)
    ]
    are_shifted = [
        bool(claim and text) and not all(at in (claim or ()) for at in (text[0], text[-1]))
        for text, claim in zip(texts, claims, strict=True)
    ]
    beside, files = [False, *are_shifted, False], []
    for index, (clip, text, claim) in enumerate(zip(clips, texts, claims, strict=True)):
        is_amid_a_shift = is_studio and beside[index] and beside[index + 2]
        may_move = (are_shifted[index] or is_amid_a_shift) if claim else not clip.claim.sura
        words = range(min(text), max(text) + 1) if text else range(0)
        files.append(Sighting(words, claim, may_move))
    placed = list(found)
    for index, shift, places in placements(files, numbering, is_in_order=is_studio):
        spans = (
            replace(span, position=span.position + shift)
            if span.position is not None and span.position in files[index].words
            else span
            for span in found[index].spans
        )
        doubt = f"These words occur {places} times, and no file beside it tells which is meant."
        placed[index] = Contents(tuple(spans), doubt if places > 1 else None)
    return placed
