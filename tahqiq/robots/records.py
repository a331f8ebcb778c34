"""The rows of the robot stages' tables."""

from dataclasses import dataclass

from tahqiq.core.items import Blob, Item


@dataclass(frozen=True, slots=True, kw_only=True)
class Rollout(Item):
    """An episode of a release. Its blob is the core zip."""

    episode_id: str
    method: str | None = None
    task: str | None = None
    core: str | None = None
    """The core zip's path inside the release."""
    observations: Blob | None = None
    """Set where that zip is there and verified."""
    observations_sha256: str | None = None
    steps: int | None = None
    decisions: int | None = None


@dataclass(frozen=True, slots=True)
class SamplePart:
    """A sample's member in one of its shard's tars."""

    data_key: str
    """The tar's folder under the root, such as `videos/wrist`."""
    blob: Blob
    sha256: str | None = None


@dataclass(frozen=True, slots=True)
class Moments:
    """Sums over some actions, by column, from which their mean and spread follow."""

    count: int
    total: tuple[float, ...]
    squares: tuple[float, ...]
    least: tuple[float, ...]
    most: tuple[float, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class MultiViewSample(Item):
    """A key of a multi-view shard. Its blob and SHA-256 are those of its first part."""

    key: str
    shard: str
    """As the wdinfo lists it."""
    parts: tuple[SamplePart, ...]
    wdinfo: str = ""
    """Its wdinfo's name in the source. The main one has none."""
    total_key_count: int | None = None
    """What that wdinfo claims."""
    episode: str | None = None
    frames: int | None = None
    frame_ids: tuple[int, ...] | None = None
    """Its one window, where the data names the frames."""
    windows: int | None = None
    actions: Moments | None = None
