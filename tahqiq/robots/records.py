"""Declares the rows of the robot stages' tables."""

from dataclasses import dataclass

from tahqiq.core.items import Blob, Item


@dataclass(frozen=True, slots=True, kw_only=True)
class Rollout(Item):
    """A rollout is an episode of a release. Its blob is the core zip."""

    episode_id: str
    method: str | None = None
    task: str | None = None
    core: str | None = None
    """This is the core zip's path inside the release."""
    observations: Blob | None = None
    """It is set where that zip is there and verified."""
    observations_sha256: str | None = None
    steps: int | None = None
    decisions: int | None = None


@dataclass(frozen=True, slots=True)
class SamplePart:
    """A part is a sample's member in one of its shard's tars."""

    data_key: str
    """This is the tar's folder under the root, such as `videos/wrist`."""
    blob: Blob
    sha256: str | None = None
    is_still: bool = False
    """It is a video in which nothing changes, such as the stand-in for a missing camera."""


@dataclass(frozen=True, slots=True)
class Moments:
    """Moments are sums over some actions, by column, from which their mean and spread follow."""

    count: int
    total: tuple[float, ...]
    squares: tuple[float, ...]
    least: tuple[float, ...]
    most: tuple[float, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class MultiViewSample(Item):
    """A sample is one key of a multi-view shard. It has its first part's blob and SHA-256."""

    key: str
    shard: str
    """It is named as the wdinfo lists it."""
    parts: tuple[SamplePart, ...]
    wdinfo: str = ""
    """This is its wdinfo's name in the source. The main one has none."""
    total_key_count: int | None = None
    """This is what that wdinfo claims."""
    episode: str | None = None
    frames: int | None = None
    frame_ids: tuple[int, ...] | None = None
    """They are its one window, where the data names the frames."""
    windows: int | None = None
    actions: Moments | None = None
