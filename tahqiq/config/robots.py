"""The sources of robot data."""

from typing import Annotated, Literal

from pydantic import Field

from tahqiq.config.section import AnyCase, Location, Name, Section, SourceSection

MAX_ACTIONS_PER_WINDOW = 1024


class ReleaseConfig(SourceSection):
    kind: Literal["release"] = "release"
    split_by: Annotated[Literal["episode", "task"], AnyCase] = "episode"
    other_files: Annotated[Literal["optional", "required", "ignored"], AnyCase] = "optional"
    """What to do about an episode's files besides its core, such as the observations zip."""


class MultiViewOptions(Section):
    """How shards become windows. The source and `MultiViewDataset` take the same options."""

    data_keys: tuple[str, ...] = ()
    """In place of the wdinfo's, as is `camera_ids`."""
    camera_ids: tuple[str, ...] = ()
    load_action: bool = True
    state_key: str = "state"
    gripper_key: str = "gripper_chunk"
    fps_downsample_ratio: int = Field(default=1, ge=1, le=10_000)
    num_action_per_chunk: int = Field(default=12, ge=1, le=MAX_ACTIONS_PER_WINDOW)
    stride: int = Field(default=1, ge=1)
    """Frames from the start of one window to the start of the next."""
    accumulate_action: bool = False
    gripper_rescale_factor: float = Field(default=1.0, ge=-1e6, le=1e6)


class MultiViewConfig(MultiViewOptions, SourceSection):
    kind: Literal["multiview"] = "multiview"
    more_wdinfos: dict[Name, Location] = Field(default_factory=dict)
    """Further wdinfo files, each under a name that its shards' ids start with."""
