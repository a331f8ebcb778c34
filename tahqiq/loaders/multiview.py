"""`MultiViewDataset` serves windows of multi-view robot episodes, with their actions."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from tahqiq.core.digests import seeded_fraction
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Reason, Rejection
from tahqiq.datasets.selection import Rows
from tahqiq.loaders.catalogue import open_catalogue
from tahqiq.robots.annotation import Motion, parse_motion
from tahqiq.robots.documents import damaged
from tahqiq.robots.order import EpochOrder, EpochPosition
from tahqiq.robots.records import MultiViewSample, SamplePart
from tahqiq.robots.samples import (
    Windows,
    is_embedding,
    parse_annotation,
    parse_embedding,
    part_reader,
    read_part,
)
from tahqiq.robots.video import Video
from tahqiq.robots.views import Frames, decode, kept_size, side_by_side
from tahqiq.robots.wdinfo import ANNOTATIONS, camera_of
from tahqiq.store import Store

_STRETCH_FRAMES = 64

Location = str | os.PathLike[str]
Window = dict[str, Any]


class _PoolCache:
    """Holds what has been read for the windows that are being served now."""

    def __init__(self, identity: tuple[int, int] | None = None) -> None:
        self.identity = identity
        self.free_bytes = 0
        self.frames: dict[tuple[int, range, str], Frames] = {}
        self.annotations: dict[int, tuple[str, Motion | None]] = {}


class MultiViewDataset(Dataset[Window]):
    """Serves every full window once an epoch. Item i is the i-th of this rank's share.

    `path` is a published dataset or some of its rows, or else one or several wdinfo files.
    `options` are those of `tahqiq.config.robots.MultiViewLoading`; a dataset brings its source's
    as defaults. The dataset shuffles itself, so give its `DataLoader` no sampler and no `shuffle`.
    """

    def __init__(
        self,
        path: "Rows | Sequence[Location]",
        split: str | None = None,
        *,
        transforms: Sequence[Callable[[Window], Window]] = (),
        store: Store | None = None,
        **options: object,
    ) -> None:
        self._store = store or Store()
        catalogue = open_catalogue(self._store, path, split, _with_defaults(options))
        self.options = catalogue.options
        self.rejected: dict[str, Rejection] = {
            sample.id: sample.rejection for sample in catalogue.samples if sample.rejection
        }
        """These samples give no window. They are listed by id."""
        self._samples = [sample for sample in catalogue.samples if not sample.rejection]
        self._transforms = tuple(transforms)
        self._share = self._share_of(sum(sample.windows or 0 for sample in self._samples))
        # Shared, so that `set_epoch` reaches persistent workers.
        self._epoch_and_start = torch.zeros(2, dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call]
        self._order: tuple[int, EpochOrder] | None = None
        self._pool = _PoolCache()
        for message in (*catalogue.warnings, *self._losses()):
            warnings.warn(message, stacklevel=2)

    def set_epoch(self, epoch: int, start: int = 0) -> None:
        """Chooses the order and the cameras. To resume, `start` is how many this rank has had."""
        if epoch < 0 or not 0 <= start <= len(self._share):
            raise ValueError(f"epoch must be at least 0, and start from 0 to {len(self._share)}.")
        self._epoch_and_start.copy_(torch.tensor([epoch, start]))

    def __len__(self) -> int:
        return len(self._share) - int(self._epoch_and_start[1])

    def __iter__(self) -> Iterator[Window]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Window:
        epoch, start = self._epoch_and_start.tolist()
        place = self._order_of(epoch)[self._share[start:][index]]
        # Frames are kept from a pool's second window on: under random access none would be used.
        if is_new := self._pool.identity != (epoch, place.pool):
            self._pool = _PoolCache((epoch, place.pool))
        window = self._window(epoch, place)
        if is_new:
            self._pool.free_bytes = self.options.cache_mb << 20
        for transform in self._transforms:
            window = transform(window)
        return window

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": _PoolCache()}

    def _share_of(self, total: int) -> range:
        rank, ranks = self.options.rank, self.options.world_size
        total -= total % ranks if self.options.drop_last else 0
        return range(total * rank // ranks, total * (rank + 1) // ranks)

    def _losses(self) -> Iterator[str]:
        faults = {id_: why for id_, why in self.rejected.items() if why.reason != Reason.EXCLUDED}
        if faults:
            first = f"The first is {min(faults)}: {faults[min(faults)].detail}"
            if not self._samples:
                raise BadInputError(
                    f"None of the {len(self.rejected)} samples can be used. {first}"
                )
            yield f"{len(faults)} samples are left out, and listed in `.rejected`. {first}"

    def _order_of(self, epoch: int) -> EpochOrder:
        if self._order is None or self._order[0] != epoch:
            options = self.options
            order = EpochOrder(
                [sample.windows or 0 for sample in self._samples],
                stretch=max(1, _STRETCH_FRAMES // options.stride),
                mix=options.mix if options.shuffle else 1,
                seed=(options.seed, epoch) if options.shuffle else None,
            )
            self._order = epoch, order
        return self._order[1]

    def _window(self, epoch: int, place: EpochPosition) -> Window:
        options, sample = self.options, self._samples[place.sample]
        frames = Windows.of(sample, options)[place.window]
        identity = f"{epoch}/{sample.id}/{place.window}"
        cameras = [
            slot[int(len(slot) * seeded_fraction(options.seed, f"slot {number}", identity))]
            for number, slot in enumerate(options.cam_ids)
        ]
        videos = {camera_of(part.data_key): part for part in sample.parts}
        views = [self._view(place, videos[camera], frames.tolist()) for camera in cameras]
        video = side_by_side(views, options.video_size)
        caption, motion = self._annotation(place.sample)
        window = {
            "__key__": sample.key,
            "__url__": videos[cameras[0]].blob.path,
            "video": video.float().div_(127.5).sub_(1) if options.normalize else video,
            "num_frames": len(frames),
            "frame_ids": torch.from_numpy(frames),
            "cameras": cameras,
            "ai_caption": caption,
        }
        if motion:
            window["action"] = torch.from_numpy(motion.actions(frames, options))
        stored = next((part for part in sample.parts if is_embedding(part.data_key)), None)
        if options.load_t5_embeddings and stored:
            embedding = parse_embedding(self._read(stored), stored)
            window["t5_text_embeddings"] = torch.from_numpy(embedding.copy())
        return _cosmos_fields(sample) | window if options.cosmos_fields else window

    def _view(
        self, place: EpochPosition, part: SamplePart, indices: list[int]
    ) -> list[torch.Tensor]:
        pool, key = self._pool, (place.sample, place.stretch, part.data_key)
        if (frames := pool.frames.get(key)) is None:
            sample, stretch = self._samples[place.sample], place.stretch
            shared = np.unique(Windows.of(sample, self.options)[stretch.start : stretch.stop])
            with Video(self._read(part), f"{part.blob.member} in {part.blob.path}") as video:
                if len(video) != sample.frames:
                    raise BadInputError(
                        f"{part.blob.path} has changed since it was indexed. Run Tahqiq again."
                    )
                size = kept_size(video, self.options.video_size)
                if (cost := len(shared) * size[0] * size[1] * 3) <= pool.free_bytes:
                    pool.free_bytes -= cost
                    frames = pool.frames[key] = decode(video, shared.tolist(), size)
                else:
                    frames = decode(video, indices, size)
        return [frames[index] for index in indices]

    def _annotation(self, number: int) -> tuple[str, Motion | None]:
        pool, sample = self._pool, self._samples[number]
        part = next((part for part in sample.parts if part.data_key == ANNOTATIONS), None)
        if part and number not in pool.annotations:
            fields = parse_annotation(self._read(part), part)
            motion = parse_motion(fields, self.options) if self.options.load_action else None
            if motion and len(motion.poses) != sample.frames:
                raise damaged(
                    f"{sample.id} has {sample.frames} frames and {len(motion.poses)} entries in "
                    f"{self.options.state_key!r}. Check state_key, and run Tahqiq again."
                )
            pool.annotations[number] = str(fields.get("caption") or ""), motion
        return pool.annotations.get(number, ("", None))

    def _read(self, part: SamplePart) -> bytes:
        with part_reader(self._store) as reader:
            return read_part(reader, part)


def _with_defaults(given: dict[str, object]) -> dict[str, object]:
    defaults = {"load_t5_embeddings": given.get("cosmos_fields")}
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        defaults["rank"] = torch.distributed.get_rank()
        defaults["world_size"] = torch.distributed.get_world_size()
    return defaults | {name: value for name, value in given.items() if value is not None}


def _cosmos_fields(sample: MultiViewSample) -> Window:
    return {
        "t5_text_embeddings": torch.zeros(512, 1024, dtype=torch.bfloat16),
        "t5_text_mask": torch.ones(512, dtype=torch.int64),
        "fps": 4,
        "image_size": torch.full((4,), 256.0),
        "padding_mask": torch.zeros(1, 256, 256),
        "annotation_file": f"tar:{sample.key}",
    }
