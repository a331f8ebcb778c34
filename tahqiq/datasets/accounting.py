"""This check holds that no second vanishes from a recording that was cut up."""

from collections import defaultdict
from collections.abc import Sequence

from tahqiq.core.items import Origin
from tahqiq.datasets.checks import StagedVersion, check

_ROUNDING_SECONDS = 0.003
"""Times are in milliseconds, and files in samples, of which a second has a thousand or more."""


@check("The kept pieces, rejected pieces and pauses of each cut recording add up to its length.")
def seconds_add_up(staged: StagedVersion) -> list[str]:
    recordings: defaultdict[tuple[str, str], list[tuple[Origin, float]]] = defaultdict(list)
    for row in staged.rows:
        if row.origin:
            recordings[row.origin.id, row.partition].append((row.origin, row.seconds))
    return [
        f"The pieces and pauses of {id_} leave a gap or overlap at {at:.2f} s. "
        "This is a fault in whatever cut it: please report it."
        for (id_, _), pieces in recordings.items()
        if (at := _first_break(pieces)) is not None
    ]


def _first_break(pieces: Sequence[tuple[Origin, float]]) -> float | None:
    """Lays the files end to end, so that a gap and an overlap cannot cancel."""
    reached = 0.0
    for origin, seconds in sorted(pieces, key=lambda p: (p[0].start, p[0].end, -p[0].pause_before)):
        if abs(reached + origin.pause_before - origin.start) > _ROUNDING_SECONDS:
            return reached
        reached = origin.start + seconds - origin.taken + origin.pause_after
    return reached if abs(reached - pieces[0][0].whole) > _ROUNDING_SECONDS else None
