"""The budget decides which clips have their windows stored."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass

from tahqiq.core.digests import seeded_fraction
from tahqiq.core.items import Split
from tahqiq.export.tensors.recordings import WindowedClip
from tahqiq.export.tensors.stored import TensorSettings

# Above what a file's header and a clip's entry in the index take, so that they too are in budget.
_BYTES_PER_CLIP = 4096
_BYTES_PER_OFFSET = 32
_PLACES = {split: place for place, split in enumerate(Split)}


@dataclass(frozen=True, kw_only=True)
class ClipSelection:
    recordings: tuple[WindowedClip, ...]
    """They are sorted by id."""
    all_clips: int
    all_windows: int
    """There would be so many with no budget."""
    warnings: tuple[str, ...] = ()


def select_clips(
    recordings: Iterable[WindowedClip],
    settings: TensorSettings,
    budget: int,
    seed: int,
    *,
    at_least_one: bool = False,
) -> ClipSelection:
    """Selects the longest start of one ranking that fits, in any order of the clips.

    Train ranks before valid, and valid before test. Within a split a clip's rank rests on its id
    alone, so new data displaces only as much as it adds to the chosen. Only the chosen are held
    in memory. With `at_least_one`, the first split's smallest clip is taken if no other is.
    """
    window_cost = settings.window_bytes + _BYTES_PER_OFFSET
    worst_first: list[tuple[float, str, int, WindowedClip]] = []
    smallest: list[tuple[int, int, float, str, WindowedClip]] = []
    cutoff, spent, all_clips, all_windows = math.inf, 0, 0, 0
    for recording in recordings:
        windows = len(settings.windowing.offsets(recording.samples))
        all_clips += 1
        all_windows += windows
        if not windows:
            continue
        cost, place = windows * window_cost + _BYTES_PER_CLIP, _PLACES[recording.split]
        rank = place + seeded_fraction(seed, "cspace", recording.id)
        smallest = [min([*smallest, (place, cost, rank, recording.id, recording)])]
        if cost > budget:  # It shuts out the later splits, but not the smaller clips of its own.
            cutoff = min(cutoff, place + 1)
        if cost > budget or rank >= cutoff:
            continue
        heapq.heappush(worst_first, (-rank, recording.id, cost, recording))
        spent += cost
        while spent > budget:
            negated_rank, _, freed, _ = heapq.heappop(worst_first)
            cutoff, spent = min(cutoff, -negated_rank), spent - freed
    chosen = [entry[-1] for entry in worst_first if -entry[0] < cutoff]
    if at_least_one and not chosen:
        chosen = [entry[-1] for entry in smallest]
    chosen.sort(key=lambda recording: recording.id)
    return ClipSelection(recordings=tuple(chosen), all_clips=all_clips, all_windows=all_windows)
