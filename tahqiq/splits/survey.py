"""Reading a dataset's clips one partition at a time, and keeping little of each."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from tahqiq.clips import Clip
from tahqiq.datasets.draft import Gathered
from tahqiq.items import Item, Reason, Split
from tahqiq.labels.review import load_review
from tahqiq.splits.benchmarks import load_benchmarks
from tahqiq.splits.placing import Placed
from tahqiq.splits.recordings import Recordings, match_recordings


@dataclass(frozen=True, kw_only=True)
class Survey:
    placed: list[Placed]
    models: set[str]
    recordings: Recordings


def survey(
    gathered: Gathered[Clip],
    split_of: Callable[[Clip], Split],
    encode: Callable[[Clip, str], bytes],
) -> Survey:
    """`encode` gives the row of a clip that is kept, from the clip and its partition's key."""
    review = load_review(gathered.config, gathered.store)
    benchmarks = load_benchmarks(gathered.config, gathered.store, gathered.progress)
    placed: list[Placed] = []
    models: set[str] = set()
    fingerprints = dict(benchmarks.fingerprints)
    with gathered.progress.task("Reading partitions", len(gathered.partitions)) as advance:
        for partition in gathered.partitions:
            key = partition.key
            for clip in map(review.apply, gathered.read(partition)):
                placed.append(_placed(clip, key, split_of(clip), encode))
                if clip.evidence:
                    models.add(clip.evidence.model)
                # A benchmark clip that was rejected still rules out its copies.
                if clip.sha256 and clip.sound and (not clip.rejection or benchmarks.origin(clip)):
                    fingerprints[clip.sha256] = clip.sound.fingerprint
            advance(1)
    recordings = match_recordings(fingerprints, benchmarks)
    return Survey(placed=placed, models=models, recordings=recordings)


def _placed(
    clip: Clip, partition: str, split: Split, encode: Callable[[Clip, str], bytes]
) -> Placed:
    """Equal strings are shared: every reciter says the same texts."""
    label, sound = clip.label, clip.sound
    if not (label and sound):
        clip = clip.rejected(Reason.NO_LABEL, "It was given no label. Run its partition again.")
    return Placed(
        item=Item(
            id=clip.id,
            source=sys.intern(clip.source),
            blob=clip.blob,
            sha256=clip.sha256,
            rejection=clip.rejection,
        ),
        partition=partition,
        split=split,
        speaker=clip.speaker and sys.intern(clip.speaker),
        seconds=clip.seconds,
        sample_rate=sound.sample_rate if sound else 0,
        text=sys.intern(label.text) if label else "",
        is_repaired=bool(label and label.repair),
        encoded=b"" if clip.rejection else encode(clip, partition),
    )
