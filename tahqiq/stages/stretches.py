"""Handles rows that give `offset` and `duration`, and so stand for a stretch of their file.

Such a row is a piece from the start: its origin names the file, and the `cuts` stage writes it.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from tahqiq.core.clips import Clip
from tahqiq.core.items import Origin, Reason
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
    """Lets a stage label each stretch, and cut it further, as if it were a file of its own."""

    def run(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
        stretches = {clip.id: clip for clip in clips if clip.origin}
        if not stretches:
            return label(context, clips)
        result = label(context, [_as_a_file(clip) if clip.origin else clip for clip in clips])
        rows = [
            _as_a_piece(row, stretch) if (stretch := stretches.get((row.origin or row).id)) else row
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


def _as_a_file(stretch: Clip) -> Clip:
    sound = cast(AudioInfo, stretch.origin_sound)
    samples = round(stretch.seconds * sound.sample_rate)
    return replace(stretch.whole, sound=replace(sound, samples=samples))


def _as_a_piece(row: Clip, stretch: Clip) -> Clip:
    origin = _origin(stretch)
    if row.origin:
        start, end = (round(origin.start + time, 3) for time in (row.origin.start, row.origin.end))
        origin = replace(origin, start=start, end=min(end, origin.end))
    evidence = row.evidence and replace(row.evidence, spans=(), rivals=())
    piece = replace(row, sha256=None, sound=None, evidence=evidence)
    return replace(piece, origin=origin, origin_sound=stretch.origin_sound)


def _origin(piece: Clip) -> Origin:
    return cast(Origin, piece.origin)
