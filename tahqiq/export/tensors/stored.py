"""`OUTPUT/cspace/KEY/` holds an index, and one `.npy` file of windows for each clip."""

import io
import math
import re
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from tahqiq.config.cspace import CSpaceConfig, Precision
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Split
from tahqiq.core.windowing import Windowing
from tahqiq.cspace.transform import CSpace
from tahqiq.store import Store, is_url, join

FORMAT_VERSION = 1
INDEX = "index.json"
TENSOR_NAME = re.compile(r"[0-9a-f]{32}\.npy")


def cspace_folder(output: str, key: str = "") -> str:
    return join(output, "cspace", key)


@dataclass(frozen=True, kw_only=True)
class TensorSettings:
    """These are all that bears on a clip's stored tensor, besides its sound."""

    transform: CSpace
    windowing: Windowing
    bidirectional: bool
    precision: Precision = "float32"

    @classmethod
    def from_config(cls, config: CSpaceConfig) -> Self:
        return cls(
            transform=CSpace.of(config.resonators),
            windowing=config.windowing,
            bidirectional=config.bidirectional,
            precision=config.precision,
        )

    @property
    def options(self) -> dict[str, Any]:
        """Gives what decides a window's values, but for rounding, by the names that users know."""
        return {
            **asdict(self.transform),
            **asdict(self.windowing),
            "bidirectional": self.bidirectional,
        }

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype("<f2" if self.precision == "float16" else "<c8")

    @property
    def window_shape(self) -> tuple[int, ...]:
        """Gives the shape, which ends in (re, im) at half precision: NumPy has no such complex."""
        shape = self.windowing.length, self.transform.nodes * (2 if self.bidirectional else 1)
        return (*shape, 2) if self.precision == "float16" else shape

    @property
    def window_bytes(self) -> int:
        return math.prod(self.window_shape) * self.dtype.itemsize

    def header(self, windows: int) -> bytes:
        stream = io.BytesIO()
        shape = (windows, *self.window_shape)
        fields = {"descr": self.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, fields)
        return stream.getvalue()

    def file_bytes(self, windows: int) -> int:
        return len(self.header(windows)) + windows * self.window_bytes

    def file_name(self, sound_key: str) -> str:
        """Names a file for its content, so that a new id or split keeps it."""
        return f"{digest_of(FORMAT_VERSION, self.options, self.precision, sound_key)[:32]}.npy"

    def pack(self, states: NDArray[np.complex64]) -> memoryview:
        values = states.view(np.float32)
        return (values.astype(np.float16) if self.precision == "float16" else values).data


class StoredClip(BaseModel):
    id: str
    split: Split
    audio_sha256: str
    offsets: list[int]
    """The windows start there in the clip, in samples at the transform's rate."""
    file: str
    sha256: str


class TensorIndex(BaseModel):
    """The index is written last, so that it names only files that are whole."""

    format_version: int = FORMAT_VERSION
    settings: TensorSettings
    clips: list[StoredClip]


def read_index(store: Store, folder: str) -> TensorIndex | None:
    location = join(folder, INDEX)
    try:
        index = TensorIndex.model_validate_json(store.read(location))
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise BadInputError(f"{location} is damaged. Run Tahqiq again to mend it.") from error
    if index.format_version > FORMAT_VERSION:
        raise BadInputError(f"{location} was written by a newer Tahqiq. Upgrade to read it.")
    return index


def read_window(
    store: Store, location: str, settings: TensorSettings, window: int, windows: int
) -> NDArray[np.complex64]:
    """Reads one of a file's `windows`, as [time, nodes]. In a bucket that is one request."""
    start = len(settings.header(windows)) + window * settings.window_bytes
    try:
        if is_url(location):
            data = store.read(location, start, settings.window_bytes)
            values = np.frombuffer(data, settings.dtype).reshape(settings.window_shape)
        else:
            values = np.memmap(location, settings.dtype, "r", start, settings.window_shape)
    except ValueError as error:
        raise BadInputError(f"{location} is cut short. Run Tahqiq again to mend it.") from error
    if settings.precision == "float16":
        return np.array(values, np.float32).view(np.complex64)[..., 0]
    return np.array(values)
