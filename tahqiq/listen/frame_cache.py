"""Caches frames as arrays, each entry a safetensors file in gzip, whose CRC-32 covers it all."""

import gzip
import zlib
from dataclasses import dataclass

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from tahqiq.listen.frames import Frames
from tahqiq.store import Store
from tahqiq.store.cache import BaseCache, Cache

_NAME = "frames"


class FrameCache(BaseCache[Frames]):
    suffix = ".v2.safetensors.gz"

    def __init__(self, store: Store, output: str) -> None:
        super().__init__(store, output, _NAME)
        self._version_1 = Cache(store, output, _NAME, _Version1)

    def get(self, key: str) -> Frames | None:
        frames = super().get(key)
        return self._migrated(key) if frames is None else frames

    def _encode(self, frames: Frames) -> bytes:
        # With a row for each token, the costs compress better.
        arrays = {"costs": frames.costs.T, "voice": frames.voice, "level": frames.level}
        if frames.prints is not None:
            arrays["prints"] = frames.prints.view(np.uint8)
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return gzip.compress(save({**arrays, "rate": np.array([frames.rate])}), 1, mtime=0)

    def _decode(self, data: bytes) -> Frames:
        try:
            arrays = load(gzip.decompress(data))
        except (OSError, EOFError, zlib.error, SafetensorError) as error:
            raise ValueError(error) from error
        costs = np.ascontiguousarray(arrays["costs"].T)
        prints = arrays["prints"].view(np.int8) if "prints" in arrays else None
        return Frames(costs, arrays["voice"], arrays["level"], arrays["rate"].item(), prints)

    def _migrated(self, key: str) -> Frames | None:
        """Converts the entry of format version 1, if there is one."""
        if (old := self._version_1.get(key)) is None:
            return None
        try:
            rows = np.frombuffer(zlib.decompress(old.data), np.uint8).reshape(old.tokens + 2, -1)
        except (zlib.error, ValueError):
            return None
        frames = Frames(np.ascontiguousarray(rows[:-2].T), rows[-2], rows[-1], old.rate)
        self.put(key, frames)
        self._version_1.delete(key)
        return frames


@dataclass(frozen=True, slots=True)
class _Version1:
    data: bytes
    tokens: int
    rate: float
