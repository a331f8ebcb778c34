"""Handles rows that give `offset` and `duration`, and so stand for a stretch of their file.

Such a row is a piece from the start: its origin names the file, and the `cuts` stage writes it.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from tahqiq.core.clips import Clip
from tahqiq.core.items import Origin, Reason, Stretch
from tahqiq.core.results import Result
from tahqiq.core.sound import AudioInfo
from tahqiq.labels.pieces import with_pauses
from tahqiq.stages.stage import StageContext

_SAME_LENGTH = 0.1
"""A header or a codec's padding may misstate a file's length by so many seconds."""
_MOST_OVERHANG = 0.5
"""A stretch may end so far past its file, as times are often rounded to whole seconds."""

Run = Callable[[StageContext, Sequence[Clip]], Result[Clip]]


def fitted_to_their_files(clips: Sequence[Clip]) -> list[Clip]:
    """Takes clips that each have the sound of their whole file, and gives the stretches theirs."""
    rows = Counter(clip.origin.id for clip in clips if clip.origin)
    return with_pauses([_fitted(c, rows[c.origin.id]) if c.origin else c for c in clips])


def labelling_stretches(label: Run) -> Run:
    """Lets a stage label each stretch, and cut it further, as if it were a file of its own.

    The same goes for a file whose seams were mended, with what it takes from those beside it.
    """

    def run(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
        laid_out = {clip.id: clip for clip in clips if _stretches_of(clip)}
        if not laid_out:
            return label(context, clips)
        result = label(context, [_as_a_file(c) if c.id in laid_out else c for c in clips])
        rows = [
            _as_a_piece(row, given) if (given := laid_out.get((row.origin or row).id)) else row
            for row in result.rows
        ]
        return replace(result, rows=with_pauses(rows))

    return run


def _fitted(clip: Clip, rows_on_its_file: int) -> Clip:
    if clip.sound is None:
        return replace(clip, origin=None)
    origin, whole = _origin(clip), round(clip.sound.seconds, 3)
    start, end = origin.start, origin.end if origin.end > origin.start else whole
    fits = start < whole and end <= whole + _MOST_OVERHANG
    # Some corpora cut their files, and still say where each one lay in a longer recording.
    is_as_long = abs(end - start - whole) <= _SAME_LENGTH
    if rows_on_its_file == 1 and (is_as_long or (fits and start == 0 and end >= whole)):
        return replace(clip, id=origin.id, origin=None)
    if not fits:
        return replace(clip, origin=None, sound=None).rejected(
            Reason.INCOMPLETE,
            f"Its row reaches to {max(start, end):g} s, but the file lasts {whole:g} s. "
            "Give the times in seconds, or remove their columns if the file is cut already.",
        )
    origin = replace(origin, end=min(end, whole), whole=whole)
    return replace(clip, origin=origin, origin_sound=clip.sound, sha256=None, sound=None)


def _stretches_of(clip: Clip) -> Sequence[Stretch]:
    return (clip.origin,) if clip.origin else clip.evidence.stretches if clip.evidence else ()


def _as_a_file(given: Clip) -> Clip:
    sound, seconds = _sound(given), sum(s.end - s.start for s in _stretches_of(given))
    return replace(given.whole, sound=replace(sound, samples=round(seconds * sound.sample_rate)))


def _as_a_piece(row: Clip, given: Clip) -> Clip:
    """Takes a row that is timed on the stretches laid end to end, and times it on their files."""
    origin = given.origin or replace(given.stretch(0, 0), whole=round(given.seconds, 3))
    start, end = (row.origin.start, row.origin.end) if row.origin else (0, math.inf)
    stretches, parts, zero = _stretches_of(given), [], 0.0
    for stretch in stretches:
        first, last = (
            round(min(max(stretch.start + time - zero, stretch.start), stretch.end), 3)
            for time in (start, end)
        )
        parts.append(replace(stretch, start=first, end=last))
        zero += stretch.end - stretch.start
    at = [stretch.id for stretch in stretches].index(origin.id)
    before, after = (
        next((part for part in side if part.end > part.start), None)
        for side in (parts[:at], parts[at + 1 :])
    )
    own = parts[at]
    origin = replace(origin, start=own.start, end=own.end, taken_before=before, taken_after=after)
    shift = stretches[at].start - sum(s.end - s.start for s in stretches[:at])
    mistakes = (
        replace(m, start=round(max(m.start + shift, 0), 3), end=round(max(m.end + shift, 0), 3))
        for m in row.mistakes
    )
    evidence = row.evidence and replace(row.evidence, spans=(), stretches=())
    piece = replace(row, sha256=None, sound=None, evidence=evidence, mistakes=(*mistakes,))
    return replace(piece, origin=origin, origin_sound=_sound(given))


def _sound(clip: Clip) -> AudioInfo:
    return cast(AudioInfo, clip.whole.sound)


def _origin(piece: Clip) -> Origin:
    return cast(Origin, piece.origin)
