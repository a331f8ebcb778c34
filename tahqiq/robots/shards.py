"""Joins a shard's tars by key, so that a missing member costs one sample and no more."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Reason
from tahqiq.core.names import is_litter
from tahqiq.robots.records import MultiViewSample, SamplePart
from tahqiq.robots.wdinfo import WdInfo


def join_by_key(
    parts: Iterable[SamplePart], wdinfo: WdInfo, shard: str, *, source: str, name: str = ""
) -> Iterator[MultiViewSample]:
    """Joins the members of a shard's tars into samples. `name` is the wdinfo's in its source."""
    by_key: defaultdict[str, list[SamplePart]] = defaultdict(list)
    for part in parts:
        member = posixpath.normpath(part.blob.member or "")
        if not is_litter(member):
            by_key[posixpath.splitext(member)[0]].append(part)
    for key, found in sorted(by_key.items()):
        sample = MultiViewSample(
            id="/".join(filter(None, (source, name, shard, key))),
            source=source,
            blob=found[0].blob,
            sha256=found[0].sha256,
            key=key,
            shard=wdinfo.shards[shard],
            parts=tuple(found),
            wdinfo=name,
            total_key_count=wdinfo.total_key_count,
        )
        yield _checked_members(sample, wdinfo.data_keys)


def missing_tar(location: str, wdinfo: WdInfo) -> BadInputError:
    return BadInputError(
        f"{location} is missing. Copy it there, or correct root, data_keys or camera_ids "
        f"in {wdinfo.location}."
    )


def miscount(wdinfo: str, claimed: int, found: int) -> str:
    return (
        f"{wdinfo} gives total_key_count as {claimed:,}, but {found:,} keys were found. "
        "Look for lost shards or samples, or correct the count."
    )


def _checked_members(sample: MultiViewSample, data_keys: Sequence[str]) -> MultiViewSample:
    for data_key in data_keys:
        members = [part.blob.member for part in sample.parts if part.data_key == data_key]
        tar = f"{data_key}/{sample.shard}"
        if not members:
            return sample.rejected(
                Reason.INCOMPLETE, f"{tar} has no member with the key {sample.key!r}. Add it."
            )
        if len(members) > 1:
            return sample.rejected(
                Reason.DUPLICATE,
                f"{tar} holds both {members[0]!r} and {members[1]!r}. Keep one for each key.",
            )
    return sample
