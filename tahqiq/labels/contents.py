"""Settles which words each recording holds, from its spans and the files beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.evidence import Evidence, Span
from tahqiq.labels.belief import believed, likely
from tahqiq.labels.claims import ayah_words, expected_words
from tahqiq.labels.twins import Sighting, placements
from tahqiq.quran.formulas import text_among
from tahqiq.quran.mushaf import Reading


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


def _with_twins_placed(
    clips: Sequence[Clip], found: Sequence[Contents], numbering: Numbering, *, is_studio: bool
) -> list[Contents]:
    """Lets a clip's words move unless they are its claim, and even then amid a shifted run."""
    claims = [ayah_words(clip.claim, numbering) for clip in clips]
    texts = [text_among(likely(own.spans), claim) for own, claim in zip(found, claims, strict=True)]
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
