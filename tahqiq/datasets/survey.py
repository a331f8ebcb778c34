"""Reading a dataset's clips one partition at a time, and keeping little of each."""

from collections.abc import Callable
from dataclasses import dataclass

from tahqiq.core.clips import Clip
from tahqiq.core.items import Reason, Split
from tahqiq.core.rows import Row
from tahqiq.datasets.draft import BuildInput
from tahqiq.datasets.placing import Placement
from tahqiq.splits.benchmarks import load_benchmarks
from tahqiq.splits.recordings import Recordings, match_recordings


@dataclass(frozen=True, kw_only=True)
class PlacedClips:
    placed: list[Placement]
    models: set[str]
    recordings: Recordings


def place_clips(
    gathered: BuildInput[Clip],
    split_of: Callable[[Clip], Split],
    row_of: Callable[[Clip, str], Row],
) -> PlacedClips:
    """Gives each clip its split, and a kept one the row that `row_of` makes with its partition."""
    benchmarks = load_benchmarks(gathered.config, gathered.store, gathered.progress)
    placed: list[Placement] = []
    models: set[str] = set()
    fingerprints = dict(benchmarks.fingerprints)
    with gathered.progress.task("Reading partitions", len(gathered.partitions)) as advance:
        for partition in gathered.partitions:
            key = partition.key
            for clip in map(_labelled, gathered.read(partition)):
                encoded = b"" if clip.rejection else row_of(clip, key).to_line()
                placed.append(Placement(clip, key, split_of(clip), encoded))
                if clip.evidence:
                    models.add(clip.evidence.model)
                # A benchmark clip that was rejected still rules out its copies.
                if clip.sha256 and clip.sound and (not clip.rejection or benchmarks.origin(clip)):
                    fingerprints[clip.sha256] = clip.sound.fingerprint
            advance(1)
    recordings = match_recordings(fingerprints, benchmarks)
    return PlacedClips(placed=placed, models=models, recordings=recordings)


def _labelled(clip: Clip) -> Clip:
    if clip.label and clip.sound:
        return clip
    return clip.rejected(Reason.NO_LABEL, "It was given no label. Run its partition again.")
