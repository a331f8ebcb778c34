"""Configures the sources of robot data."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from tahqiq.config.section import AnyCase, Location, Name, Section
from tahqiq.config.source import SourceConfig

MAX_ACTIONS_PER_WINDOW = 1024
MAX_VIDEO_SIDE = 8192


class ReleaseConfig(SourceConfig):
    kind: Literal["release"] = "release"
    split_by: Annotated[Literal["episode", "task"], AnyCase] = "episode"
    """With `task`, all episodes of a task stay in one split."""
    other_files: Annotated[Literal["optional", "required", "ignored"], AnyCase] = "optional"
    """This is about an episode's files besides its core, such as the observations zip. A missing
    one flags the episode if they are `optional`, and rejects it if they are `required`. With
    `ignored` they are not read."""


class MultiViewOptions(Section):
    """Says how shards become windows, both for the source and for `MultiViewDataset`."""

    data_keys: tuple[str, ...] = ()
    """These data keys are read in place of those that the wdinfo lists."""
    camera_ids: tuple[str, ...] = ()
    """These cameras are read in place of those that the wdinfo lists."""
    load_action: bool = True
    """Set this to false for videos that have no states, and so no actions."""
    state_key: str = "state"
    """An annotation holds its states under this key."""
    gripper_key: str = "gripper_chunk"
    """An annotation holds its gripper values under this key."""
    fps_downsample_ratio: int = Field(default=1, ge=1, le=10_000)
    """A window takes one frame in this many."""
    num_action_per_chunk: int = Field(default=12, ge=1, le=MAX_ACTIONS_PER_WINDOW)
    """A window has this many actions, and one frame more."""
    stride: int = Field(default=1, ge=1)
    """Each window starts this many frames after the one before."""
    accumulate_action: bool = False
    """If true, an action is measured from the first frame of its group of four. Otherwise it is
    measured from the frame before."""
    gripper_rescale_factor: float = Field(default=1.0, ge=-1e6, le=1e6)
    """The gripper values are multiplied by this."""


class MultiViewConfig(MultiViewOptions, SourceConfig):
    kind: Literal["multiview"] = "multiview"
    root: Location | None = None
    """The tars lie under this folder or URL, whatever the wdinfo at `path` says."""
    more_wdinfos: dict[Name, Location] = Field(default_factory=dict)
    """This adds further wdinfo files, as `{NAME: PATH}`. The name goes into their samples' ids."""

    @field_validator("path", mode="before")
    @classmethod
    def _one_path(cls, path: object) -> object:
        if isinstance(path, list):
            raise ValueError("give one wdinfo here, and the rest as `more_wdinfos: {NAME: PATH}`")
        return path


_Side = Annotated[int, Field(ge=1, le=MAX_VIDEO_SIDE)]
_Slot = Annotated[
    tuple[str, ...],
    Field(min_length=1),
    BeforeValidator(lambda slot: (slot,) if isinstance(slot, str | int) else slot),
]


class MultiViewLoading(MultiViewOptions):
    """Holds the options of `MultiViewDataset`."""

    root: Location | None = None
    """Holds the tars, whatever a wdinfo says."""
    cam_ids: tuple[_Slot, ...] = ()
    """Lists slots from left to right: a camera, or a list to draw one from. Empty means all."""
    video_size: tuple[_Side, _Side] | None = None
    """Sets the height and width of each view. By default they stay as stored."""
    normalize: bool = False
    load_t5_embeddings: bool = False
    """Adds the stored array as `t5_text_embeddings`."""
    cosmos_fields: bool = False
    """Adds that, or zeros, and `t5_text_mask`, `fps`, `image_size`, `padding_mask` and
    `annotation_file`."""
    shuffle: bool = True
    seed: int = Field(default=0, ge=0)
    mix: int = Field(default=16, ge=1)
    """Says how many stretches of episodes are shuffled together."""
    cache_mb: int = Field(default=1024, ge=0)
    """Bounds the decoded frames that each worker keeps."""
    rank: int = Field(default=0, ge=0)
    world_size: int = Field(default=1, ge=1)
    drop_last: bool = False
    """Leaves out up to `world_size - 1` windows, so that all ranks get as many."""

    @model_validator(mode="after")
    def _rank_in_world(self) -> Self:
        if self.rank >= self.world_size:
            raise ValueError(f"rank {self.rank} needs a world_size above {self.world_size}")
        return self
