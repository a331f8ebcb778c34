"""The budget decides which clips have their windows stored."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

from tahqiq.core.digests import seeded_fraction
from tahqiq.tensors.recordings import WindowedClip
from tahqiq.tensors.stored import TensorSettings

# Above what a file's header and a clip's entry in the index take, so that they too are in budget.
_BYTES_PER_CLIP = 4096
_BYTES_PER_OFFSET = 32


@dataclass(frozen=True, kw_only=True)
class ClipSelection:
    recordings: tuple[WindowedClip, ...]
    """They are sorted by id."""
    all_clips: int
    all_windows: int
    """There would be so many with no budget."""


def select_clips(
    recordings: Iterable[WindowedClip], settings: TensorSettings, budget: int, seed: int
) -> ClipSelection:
    """Selects the longest start of one seeded ranking that fits, in any order of the clips.

    A clip's rank rests on its id alone, so new data displaces only as much as it adds to the
    chosen. Only the chosen are held in memory.
    """
    window_cost = settings.window_bytes + _BYTES_PER_OFFSET
    worst_first: list[tuple[float, str, int, WindowedClip]] = []
    cutoff, spent, all_clips, all_windows = 1.0, 0, 0, 0
    for recording in recordings:
        windows = len(settings.windowing.offsets(recording.samples))
        all_clips += 1
        all_windows += windows
        cost = windows * window_cost + _BYTES_PER_CLIP
        rank = seeded_fraction(seed, "cspace", recording.id)
        # A clip that is over the budget by itself would shut out all that rank below it.
        if not windows or cost > budget or rank >= cutoff:
            continue
        heapq.heappush(worst_first, (-rank, recording.id, cost, recording))
        spent += cost
        while spent > budget:
            negated_rank, _, freed, _ = heapq.heappop(worst_first)
            cutoff, spent = -negated_rank, spent - freed
    chosen = sorted((entry[-1] for entry in worst_first), key=lambda recording: recording.id)
    return ClipSelection(recordings=tuple(chosen), all_clips=all_clips, all_windows=all_windows)
