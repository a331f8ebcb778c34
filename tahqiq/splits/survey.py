"""What is known of a dataset's clips before any is placed: which are copies, which benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tahqiq.clips import Claim, Clip, Riwaya
from tahqiq.datasets.draft import Gathered
from tahqiq.labels.review import load_review
from tahqiq.splits.benchmarks import Benchmarks, load_benchmarks
from tahqiq.splits.groups import leaders

_BARE_CLAIMS = {riwaya: Claim(riwaya=riwaya) for riwaya in (*Riwaya, None)}


@dataclass(frozen=True, kw_only=True)
class Survey:
    clips: dict[str, list[Clip]]
    """By partition key, without the evidence and claims that no row holds."""
    models: set[str]
    transcripts: dict[tuple[str, str | None], str]
    """What was heard, by id and hash, since two shards may give one id to different audio."""
    benchmarks: Benchmarks
    """With the hashes of the clips that sound like a benchmark recording."""
    copies: dict[str, str]
    """For the hash of each file that has a copy in other bytes, one hash for all those copies."""

    def recording(self, sha256: str) -> str:
        """The same for all copies of one recording."""
        return self.copies.get(sha256, sha256)

    def all_clips(self) -> Iterator[Clip]:
        return (clip for clips in self.clips.values() for clip in clips)


def survey(gathered: Gathered[Clip]) -> Survey:
    from tahqiq.splits.duplicates import find_copies

    review = load_review(gathered.config, gathered.store)
    benchmarks = load_benchmarks(gathered.config, gathered.store, gathered.progress)
    clips: dict[str, list[Clip]] = {}
    models: set[str] = set()
    transcripts: dict[tuple[str, str | None], str] = {}
    fingerprints = dict(benchmarks.fingerprints)
    with gathered.progress.task("Reading partitions", len(gathered.partitions)) as advance:
        for partition in gathered.partitions:
            found = clips[partition.key] = []
            for clip in map(review.apply, gathered.read(partition)):
                found.append(replace(clip, evidence=None, claim=_BARE_CLAIMS[clip.claim.riwaya]))
                if clip.evidence:
                    models.add(clip.evidence.model)
                    if clip.evidence.transcript is not None and not clip.rejection:
                        transcripts[clip.id, clip.sha256] = clip.evidence.transcript
                # A benchmark clip that was rejected still rules out its copies.
                is_compared = not clip.rejection or benchmarks.origin(clip)
                if is_compared and clip.sha256 and clip.sound:
                    fingerprints[clip.sha256] = clip.sound.fingerprint
            advance(1)

    hashes = sorted(fingerprints)
    pairs = [(hashes[i], hashes[j]) for i, j in find_copies([fingerprints[h] for h in hashes])]
    return Survey(
        clips=clips,
        models=models,
        transcripts=transcripts,
        benchmarks=benchmarks.with_copies(pairs),
        copies=leaders(pairs),
    )
