"""Settles which words each recording holds, from its spans and the files beside it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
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
        spans = [*without_chance_words((clip.evidence or Evidence()).spans, reading_for(clip))]
        expected = expected_words(clip.claim, numbering) or range(0)
        found.append(
            Contents(
                (*joined([*_without_quotations(spans, expected, numbering, reading_for(clip))]),)
            )
        )
    placed = _with_twins_placed(clips, found, numbering, is_studio=is_studio)
    return {clip.id: contents for clip, contents in zip(clips, placed, strict=True)}


def without_chance_words(spans: Sequence[Span], riwaya: Reading) -> Iterator[Span]:
    """Takes a run for other speech if most of its words are likelier to be wrong than right."""
    for run in runs(spans, riwaya):
        is_chance = median(span.confidence or 0 for span in run) < 1 / 2
        yield from map(Span.as_other_speech, run) if is_chance else run


def _without_quotations(
    spans: Sequence[Span], expected: range, numbering: Numbering, riwaya: Reading
) -> Iterator[Span]:
    """Takes for other speech the words that a prayer or a talk borrows from the Quran.

    Those are less than an ayah, amid more of other speech or other ayat, and far either from every
    ayah that is expected or recited whole, or from the words on both sides.
    """
    groups = [*runs(spans, riwaya)]
    said = [text_among([s.position for s in own if s.position is not None], None) for own in groups]
    ayat = [{a.positions for at in own if (a := ayah_at(at, numbering))} for own in said]
    whole = [{a for a in own if {a[0], a[-1]} <= {*at}} for own, at in zip(ayat, said, strict=True)]
    recited, with_words = {expected}.union(*whole), [at for at, own in enumerate(ayat) if own]
    total, seconds_in = 0.0, defaultdict[range, float](float)
    for group, own in zip(groups, ayat, strict=True):
        seconds = sum(span.end - span.start for span in group)
        if own or group[0].position is None:
            total += seconds
        for ayah in own:
            seconds_in[ayah] += seconds

    def touch(some: set[range], more: set[range]) -> bool:
        return any(a.start <= b.stop and b.start <= a.stop for a in some for b in more)

    for turn, at in enumerate(with_words):
        if not whole[at] and max(seconds_in[ayah] for ayah in ayat[at]) < total / 2:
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
    texts = [text_among(own.positions, claim) for own, claim in zip(found, claims, strict=True)]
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
