"""Finds the ayat that a reciter lacks."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from tahqiq.core.clips import Clip, Numbering
from tahqiq.core.results import Note
from tahqiq.quran.text import SURAS, Passage, ayah_count


def coverage_notes(clips: Sequence[Clip], numbering: Numbering, suras: Sequence[int]) -> list[Note]:
    """Notes the ayat that have no kept clip, in `suras` or, if it is empty, in all surahs."""
    wanted = sorted({*suras}) or range(1, SURAS + 1)
    labels = (clip.label for clip in clips if not clip.rejection)
    held = {
        (label.sura, aya)
        for label in labels
        if label and label.aya and label.aya_end
        for aya in range(label.aya, label.aya_end + 1)
    }
    gaps = [gap for sura in wanted for gap in _gaps(sura, numbering, held)]
    if not gaps:
        return []
    lacking = sum(gap.aya_end - gap.aya + 1 for gap in gaps)
    total = sum(ayah_count(sura, numbering) for sura in wanted)
    absent = [
        gap.sura for gap in gaps if gap.aya_end - gap.aya + 1 == ayah_count(gap.sura, numbering)
    ]
    names = [str(gap) for gap in gaps if gap.sura not in absent]
    parts = [", ".join(names)] if names else []
    if absent:
        spans = (
            f"{first}-{last}" if last > first else f"{first}" for first, last in _spans(absent)
        )
        parts.append(f"all of {'surahs' if len(absent) > 1 else 'surah'} {', '.join(spans)}")
    return [
        Note(
            "Missing ayat",
            f"No clip is kept for {lacking:,} of {total:,} ayat: {'; '.join(parts)}.",
        )
    ]


def _gaps(sura: int, numbering: Numbering, held: set[tuple[int | None, int]]) -> list[Passage]:
    lacking = (aya for aya in range(1, ayah_count(sura, numbering) + 1) if (sura, aya) not in held)
    return [Passage(numbering, sura, first, last) for first, last in _spans(lacking)]


def _spans(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Yields the first and last of each stretch of consecutive numbers."""
    for _, stretch in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0]):
        members = [number for _, number in stretch]
        yield members[0], members[-1]
