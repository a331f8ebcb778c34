"""These builders make manifests of robot data, in which an episode lies in one split."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from tahqiq.config import Config
from tahqiq.config.robots import MultiViewOptions, ReleaseConfig
from tahqiq.core.digests import digest_of
from tahqiq.core.items import Blob, Reason, Split
from tahqiq.core.rows import MultiViewRow, PartLocation, ReleaseRow, Row, item_fields, rejected_row
from tahqiq.datasets.checks import DatasetCheck, StagedVersion, check
from tahqiq.datasets.draft import Builder, BuildInput, DatasetDraft, EncodedRow, Found
from tahqiq.datasets.filtering import FieldFilter
from tahqiq.datasets.splits.fractions import split_of
from tahqiq.robots.actions import COLUMNS, pooled, statistics
from tahqiq.robots.records import Moments, MultiViewSample, Rollout, SamplePart
from tahqiq.robots.shards import miscount
from tahqiq.robots.wdinfo import camera_of
from tahqiq.store import join

ACTION_STATISTICS = "action_stats.json"
STATISTICS_VERSION = 1


def _split(gathered: BuildInput[Any], group: str | None) -> Split:
    split = gathered.config.split
    return split_of(
        f"{gathered.name}/{group}",
        seed=split.seed,
        valid_fraction=split.valid_fraction,
        test_fraction=split.test_fraction,
    )


def _line(
    item: Found, row_of: Callable[[Found], Row], split: Split, row_filter: FieldFilter
) -> EncodedRow:
    """Puts the item in its split, unless it is rejected already or the filter rejects it."""
    if not item.rejection:
        row = row_of(item)
        if not (rejection := row_filter.rejection(row, split)):
            return EncodedRow.of(row, split)
        item = replace(item, rejection=rejection)
    return EncodedRow.of(rejected_row(item))


def _release_group(config: Config, name: str) -> str:
    (source,) = config.datasets[name]
    return "task" if cast(ReleaseConfig, source).split_by == "task" else "episode_id"


def _build_release(gathered: BuildInput[Rollout]) -> DatasetDraft:
    lines, row_filter = [], FieldFilter(gathered.config, gathered.name)
    group = _release_group(gathered.config, gathered.name)
    originals: dict[str | None, str] = {}
    for rollout in sorted(gathered.items(), key=lambda rollout: rollout.id):
        if not rollout.rejection and originals.setdefault(rollout.sha256, rollout.id) != rollout.id:
            detail = f"Its core is a copy of that of {originals[rollout.sha256]}, which is kept."
            rollout = rollout.rejected(Reason.DUPLICATE, detail)
        split = _split(gathered, getattr(rollout, group))
        lines.append(_line(rollout, _release_row, split, row_filter))
    return DatasetDraft(lines=lines, warnings=row_filter.warnings)


def _release_row(rollout: Rollout) -> ReleaseRow:
    return ReleaseRow(
        **item_fields(rollout),
        episode_id=rollout.episode_id,
        method=rollout.method,
        task=rollout.task,
        steps=rollout.steps,
        decisions=rollout.decisions,
        core=rollout.core,
        flags=rollout.flags,
    )


def _build_multiview(gathered: BuildInput[MultiViewSample]) -> DatasetDraft:
    lines, trained = [], []
    row_filter = FieldFilter(gathered.config, gathered.name)
    found: Counter[tuple[str, int]] = Counter()
    held_out = _held_out(gathered)
    for sample in gathered.items():
        found[sample.wdinfo, sample.total_key_count or 0] += 1
        split = _split(gathered, sample.episode)
        holders = (held_out[key] for key in _keys(sample) if key in held_out)
        other, copy = min(holders, default=(split, ""))
        if other != split:
            detail = f"It has a video of {copy}, which is in {other}. One copy is enough."
            sample = sample.rejected(Reason.DUPLICATE, detail)
        lines.append(line := _line(sample, _multiview_row, split, row_filter))
        if line.split == Split.TRAIN and sample.actions:
            trained.append(sample.actions)
    warnings = [
        miscount(f"The wdinfo of {name or gathered.name}", claimed, count)
        for (name, claimed), count in sorted(found.items())
        if count != claimed
    ]
    files = {ACTION_STATISTICS: _action_statistics(gathered, trained)} if trained else {}
    return DatasetDraft(lines=lines, files=files, warnings=warnings + row_filter.warnings)


def _held_out(gathered: BuildInput[MultiViewSample]) -> dict[str | None, tuple[Split, str]]:
    """Gives, for what is held out, the split and id of a sample: one in test, or else in valid."""
    holders: dict[str | None, tuple[Split, str]] = {}
    for sample in (sample for sample in gathered.items() if not sample.rejection):
        own = _split(gathered, sample.episode), sample.id
        for key in _keys(sample) if own[0] != Split.TRAIN else ():
            holders[key] = min(holders.get(key, own), own)
    return holders


def _keys(sample: MultiViewSample) -> list[str | None]:
    """Identifies all its videos with its actions, and then each video in which something moves."""
    videos = [part for part in sample.parts if camera_of(part.data_key)]
    whole = digest_of([video.sha256 for video in videos], sample.actions)
    return [whole, *(video.sha256 for video in videos if not video.is_still)]


def _multiview_row(sample: MultiViewSample) -> MultiViewRow:
    return MultiViewRow(
        **item_fields(sample),
        key=sample.key,
        frames=sample.frames,
        cameras=tuple(camera for part in sample.parts if (camera := camera_of(part.data_key))),
        episode=sample.episode,
        windows=sample.windows,
        frame_ids=sample.frame_ids,
        shard=sample.shard,
        parts={
            p.data_key: PartLocation(p.blob.member, p.blob.offset, p.blob.size, p.sha256)
            for p in sample.parts
        },
    )


def sample_of(row: MultiViewRow) -> MultiViewSample:
    """Returns the sample that a row stands for. The row's `path` is the tar of its first part."""
    root = row.path.removesuffix(f"/{next(iter(row.parts))}/{row.shard}")
    parts = tuple(
        SamplePart(key, Blob(join(root, key, row.shard), at.member, at.offset, at.size))
        for key, at in row.parts.items()
    )
    return MultiViewSample(
        id=row.id,
        source=row.source,
        blob=row.blob,
        key=row.key,
        shard=row.shard,
        parts=parts,
        frames=row.frames,
        frame_ids=row.frame_ids,
    )


def _action_statistics(gathered: BuildInput[MultiViewSample], trained: list[Moments]) -> bytes:
    (source,) = gathered.config.datasets[gathered.name]
    moments = pooled(trained)
    settings = {*MultiViewOptions.model_fields} - {"data_keys", "camera_ids", "load_action"}
    content = {
        "format_version": STATISTICS_VERSION,
        "settings": source.model_dump(include=settings),
        "columns": COLUMNS,
        "count": moments.count,
        **statistics(moments),
    }
    return (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()


def _no_leak(field_of: Callable[[Config, str], str]) -> DatasetCheck:
    @check("No episode lies in two splits, nor any task under `split_by: task`.")
    def no_episode_in_two_splits(staged: StagedVersion) -> list[str]:
        field = field_of(staged.config, staged.dataset.card.name)
        homes: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for split, row in staged.dataset.kept(Row):
            homes[getattr(row, field)].setdefault(split, row.id)
        return [
            f"The {field} {group!r} is in {' and '.join(ids)}: see {' and '.join(ids.values())}. "
            "Do not train on this version."
            for group, ids in homes.items()
            if len(ids) > 1
        ]

    return no_episode_in_two_splits


RELEASE: Builder[Rollout] = Builder(
    kind="release", build=_build_release, checks=(_no_leak(_release_group),), version=2
)
MULTIVIEW: Builder[MultiViewSample] = Builder(
    kind="multiview",
    build=_build_multiview,
    checks=(_no_leak(lambda config, name: "episode"),),
    version=4,
)
