"""Gives a valid split to speech that has too few speakers for the draw to give it one."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from tahqiq.config.split import SplitConfig
from tahqiq.core.digests import seeded_fraction
from tahqiq.core.items import Split
from tahqiq.core.names import counted
from tahqiq.datasets.placing import Placement
from tahqiq.datasets.splits.speakers import Speakers

_LARGEST_SHARE, _FEW_CLIPS = 0.1, 5
"""A group may leave train if it is at most that share of it, or has only so many clips."""


def fill_valid(placed: Sequence[Placement], config: SplitConfig, speakers: Speakers) -> list[str]:
    """Moves a speaker from train to an empty valid, and returns what the user should know of it.

    If every speaker is too much of train, a recording is moved, or else a clip. A corpus that
    holds data out by itself keeps the splits that it gives.
    """
    kept = [entry for entry in placed if not entry.rejection]
    if not config.valid_fraction or any(entry.split == Split.VALID for entry in kept):
        return []
    divided = {e.source for e in placed if e.given_split in (Split.VALID, Split.TEST)}
    train = [e for e in kept if e.split == Split.TRAIN]
    free = [e for e in train if not (e.given_split and e.source in divided)]

    def recording(entry: Placement) -> str:
        return (entry.origin or entry).id

    def speaker(entry: Placement) -> str:
        return speakers.voice(entry.speaker) if entry.speaker else recording(entry)

    most = min(len(train) // 2, max(_FEW_CLIPS, int(_LARGEST_SHARE * len(train))))
    for group_of in (speaker, recording, lambda entry: entry.id):
        if moved := _drawn(free, group_of, most, config):
            break
    for entry in moved:
        entry.split = Split.VALID
    left = {speaker(entry) for entry in train if entry.split == Split.TRAIN}
    is_shared = any(speaker(entry) in left for entry in moved)
    if not (is_shared or any(entry.given_split for entry in moved)):
        return []
    voice = ", in a voice that is in train too" if is_shared else ""
    return [
        f"Valid would be empty, so it has {counted(len(moved), 'clip')} from train{voice}. "
        "Set split.valid_fraction to 0 to have no valid split."
    ]


def _drawn(
    entries: Sequence[Placement],
    group_of: Callable[[Placement], str],
    most: int,
    config: SplitConfig,
) -> list[Placement]:
    """Takes the groups of at most `most` clips that the draw would, or else the nearest one."""
    groups: defaultdict[float, list[Placement]] = defaultdict(list)
    for entry in entries:
        groups[seeded_fraction(config.seed, "split", group_of(entry))].append(entry)
    small = [position for position, group in groups.items() if len(group) <= most]
    last = max(min(small, default=0), config.valid_fraction)
    return [entry for position in small if position <= last for entry in groups[position]]
