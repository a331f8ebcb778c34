"""Reads a multi-view sample's parts, checks that they agree, and finds its windows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tahqiq.config.robots import MAX_ACTIONS_PER_WINDOW, MultiViewOptions
from tahqiq.core.errors import BadInputError, ItemError
from tahqiq.core.items import Reason
from tahqiq.robots.actions import moments_of, pooled
from tahqiq.robots.annotation import parse_motion
from tahqiq.robots.archives import parse_array
from tahqiq.robots.documents import MAX_JSON_BYTES, damaged, parse_json, require_at_most
from tahqiq.robots.records import MultiViewSample, SamplePart
from tahqiq.robots.wdinfo import ANNOTATIONS, MAX_DATA_KEYS, camera_of
from tahqiq.store import Store
from tahqiq.store.containers.blobs import BlobReader

MAX_VIDEO_BYTES = 1 << 30

SKIP, FRAME_IDS = "keys_to_skip", "frame_ids"
"""Each may be a field of the annotation, or a data key with tars of its own."""

_ROWS_AT_ONCE = 1 << 15


def part_reader(store: Store, *, whole: bool = False) -> BlobReader:
    """Returns a reader that keeps all the tars of a shard open: its cameras and its other keys."""
    return BlobReader(store, whole=whole, keep_open=2 * MAX_DATA_KEYS)


def read_part(reader: BlobReader, part: SamplePart) -> bytes:
    limit = MAX_VIDEO_BYTES if camera_of(part.data_key) else MAX_JSON_BYTES
    require_at_most(part.blob.size or 0, limit, part_name(part))
    return reader.read(part.blob)


@dataclass(frozen=True, slots=True)
class Windows:
    """Indexes every full window of a sample."""

    starts: range
    offsets: range | tuple[int, ...]

    @classmethod
    def of(cls, sample: MultiViewSample, options: MultiViewOptions) -> Self:
        if sample.frame_ids:
            return cls(range(1), sample.frame_ids)
        span = options.num_action_per_chunk * options.fps_downsample_ratio + 1
        if (frames := sample.frames or 0) < span:
            raise ItemError(
                Reason.DURATION,
                f"It has {frames} frames, and a window spans {span}. "
                "Lower num_action_per_chunk or fps_downsample_ratio to use it.",
            )
        offsets = range(0, span, options.fps_downsample_ratio)
        return cls(range(0, frames - span + 1, options.stride), offsets)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: int | slice) -> NDArray[np.int64]:
        """Returns the frames of one window [T], or of several [N, T]."""
        return np.add.outer(self.starts[which], self.offsets, dtype=np.int64)


def part_name(part: SamplePart) -> str:
    return f"{part.blob.member} in {part.data_key}"


def is_embedding(data_key: str) -> bool:
    return any(word in data_key.lower() for word in ("t5", "embed")) and not camera_of(data_key)


def parse_annotation(data: bytes, part: SamplePart) -> dict[str, Any]:
    annotation = parse_json(data, part_name(part))
    if not isinstance(annotation, dict):
        raise damaged(f"{part_name(part)} is not a JSON object. Correct it.")
    return annotation


def parse_embedding(data: bytes, part: SamplePart) -> NDArray[Any]:
    embedding = parse_array(data, part_name(part))
    if embedding.dtype.kind != "f":
        raise damaged(f"{part_name(part)} holds {embedding.dtype}, not floats. Save it again.")
    return embedding


def require_annotations(sample: MultiViewSample, options: MultiViewOptions) -> None:
    if options.load_action and all(part.data_key != ANNOTATIONS for part in sample.parts):
        raise BadInputError(
            f"Actions come from the data key {ANNOTATIONS!r}, which {sample.shard} does not have. "
            "Add it to data_keys, or turn load_action off."
        )


def check_sample(
    sample: MultiViewSample,
    options: MultiViewOptions,
    reader: BlobReader,
    count_frames: Callable[[SamplePart], int],
) -> MultiViewSample:
    """Returns the sample with its frames, windows and actions counted, or else rejected."""
    if sample.rejection:
        return sample
    require_annotations(sample, options)
    try:
        return _checked_sample(sample, options, reader, count_frames)
    except ItemError as error:
        return replace(sample, rejection=error.rejection)


def _checked_sample(
    sample: MultiViewSample,
    options: MultiViewOptions,
    reader: BlobReader,
    count_frames: Callable[[SamplePart], int],
) -> MultiViewSample:
    fields = _fields(sample, reader)
    if fields.get(SKIP) in (1, "1"):
        raise ItemError(Reason.EXCLUDED, f"Its {SKIP} is 1. Set that to 0 to use it.")
    motion = parse_motion(fields, options) if options.load_action else None
    counts = {f"{p.data_key} has": count_frames(p) for p in sample.parts if camera_of(p.data_key)}
    if motion:
        counts[f"{options.state_key!r} has"] = len(motion.poses)
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{holder} {count}" for holder, count in counts.items())
        raise damaged(f"Its frames do not line up: {listed}. Export the episode again.")
    frames = min(counts.values())
    episode = fields.get("episode_id")
    sample = replace(
        sample,
        episode=str(episode) if isinstance(episode, str | int) and episode != "" else sample.key,
        frames=frames,
        frame_ids=_frame_ids(fields.get(FRAME_IDS), frames),
    )
    windows = Windows.of(sample, options)
    if motion:
        step = _ROWS_AT_ONCE // len(windows.offsets)
        batches = (windows[start : start + step] for start in range(0, len(windows), step))
        actions = pooled([moments_of(motion.actions(batch, options)) for batch in batches])
        sample = replace(sample, actions=actions)
    return replace(sample, windows=len(windows))


def _fields(sample: MultiViewSample, reader: BlobReader) -> dict[str, Any]:
    """Returns the annotation, and over it the fields that have tars of their own."""
    fields: dict[str, Any] = {}
    for part in sample.parts:
        if part.data_key == ANNOTATIONS:
            fields = parse_annotation(read_part(reader, part), part) | fields
        elif part.data_key in (SKIP, FRAME_IDS):
            fields[part.data_key] = parse_json(read_part(reader, part), part_name(part))
        elif is_embedding(part.data_key) and (part.blob.member or "").lower().endswith(".npy"):
            parse_embedding(read_part(reader, part), part)
    return fields


def _frame_ids(given: object, frames: int) -> tuple[int, ...] | None:
    if given is None:
        return None
    if (
        isinstance(given, list)
        and 2 <= len(given) <= MAX_ACTIONS_PER_WINDOW + 1
        and all(type(index) is int and 0 <= index < frames for index in given)
    ):
        return tuple(given)
    raise damaged(
        f"Its {FRAME_IDS} are not 2 to {MAX_ACTIONS_PER_WINDOW + 1} whole numbers "
        f"from 0 to {frames - 1}. Correct them."
    )
