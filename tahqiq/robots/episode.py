"""One episode of a release, read from its zips in place."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, BinaryIO, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt

from tahqiq.errors import BadInputError, ItemError
from tahqiq.items import Reason
from tahqiq.robots.archives import Archive, Array
from tahqiq.robots.documents import (
    MAX_JSON_BYTES,
    Document,
    conform,
    damaged,
    parse_json,
    require_at_most,
)
from tahqiq.robots.manifest import CORE, OBSERVATIONS

MAX_STEPS = 1_000_000
MAX_CORE_BYTES = 8 << 30
MAX_PREVIEW_PIXELS = 4096 * 4096

CAMERAS = ("cam_high", "cam_left_wrist", "cam_right_wrist")
_OBSERVED = ("states", "eef_positions", "eef_quaternions_wxyz", "remaining_steps", "instruction")
_INDEX = "observation_index.json"
_UNEXECUTED = "unexecuted_decisions.jsonl"

Images = Literal["none", "preview", "raw"]
OpenFile = Callable[[str], tuple[BinaryIO, str]]
"""Takes `core` or `observations`, and gives that zip's stream and what to call it in messages."""


class _Metadata(Document):
    control_steps: NonNegativeInt


class _DecisionRow(Document):
    decision: int
    start_tick: int
    end_tick: int
    observation_index: int
    response: Any
    proposal_member: str | None = None


class _IndexRow(Document):
    index: int
    step_id: int
    preview_members: dict[str, str]


class _Index(Document):
    rows: list[_IndexRow] = Field(fail_fast=True)


class Episode:
    """T actions and T + 1 observations: step t comes before action t. Its arrays are read-only.

    Close it, or use it in a `with` block. In another process it opens its zips anew.
    """

    def __init__(self, open_file: OpenFile) -> None:
        self._open_file = open_file
        self._streams = ExitStack()
        self._archives: dict[tuple[int, str], Archive] = {}
        self._is_closed = False
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            core = self._archive(CORE)
            require_at_most(core.unpacked_bytes, MAX_CORE_BYTES, core.name)
            self.metadata: dict[str, Any] = self._json("episode.json")
            self.steps = conform(_Metadata, self.metadata, core.place("episode.json")).control_steps
            require_at_most(self.steps, MAX_STEPS, core.name, "steps")
            self.trajectory: Mapping[str, Array] = MappingProxyType(self._read_trajectory())
            on_failure.pop_all()

    @cached_property
    def decisions(self) -> tuple["Decision", ...]:
        decisions = []
        for place, record in self._lines("decisions.jsonl"):
            row = conform(_DecisionRow, record, place)
            if not 0 <= row.start_tick <= row.end_tick <= self.steps:
                raise damaged(
                    f"{place} runs from tick {row.start_tick} to {row.end_tick}, which is no part "
                    f"of an episode of {self.steps} steps. Correct it."
                )
            ticks = row.start_tick, row.end_tick
            decisions.append(
                Decision(
                    row.decision, *ticks, row.observation_index, row.proposal_member, record, self
                )
            )
        return tuple(decisions)

    @cached_property
    def unexecuted_decisions(self) -> tuple[dict[str, Any], ...]:
        """The records, as written, of decisions that moved nothing."""
        lines = self._lines(_UNEXECUTED) if _UNEXECUTED in self._archive(CORE) else ()
        return tuple(record for _, record in lines)

    def observation(
        self, step: int, images: Images = "none", observation_index: int | None = None
    ) -> dict[str, Any]:
        """The trajectory's rows at `step`, and under `images` an RGB array for each camera.

        Where a step was observed several times, `observation_index` chooses among its previews.
        """
        if not 0 <= step <= self.steps:
            raise IndexError(f"There is no step {step}: they run from 0 to {self.steps}.")
        seen = {name: self.trajectory[name][step] for name in _OBSERVED if name in self.trajectory}
        if images == "preview":
            members = self._preview_members(step, observation_index)
            seen["images"] = {camera: self._preview(name) for camera, name in members.items()}
        elif images == "raw":
            stored = self._archive(OBSERVATIONS).arrays(_raw_member(step))
            seen["images"] = {camera: stored.pop(camera) for camera in CAMERAS if camera in stored}
            seen = stored | seen
        elif images != "none":
            raise ValueError(f"images must be 'none', 'preview' or 'raw', not {images!r}.")
        return {**seen, "step": step}

    def arrays(self, member: str) -> dict[str, Array]:
        """The arrays of an NPZ member of the core."""
        return self._archive(CORE).arrays(member)

    def check(self, include_observations: bool = False) -> None:
        """Reads all that the core names, each member once, and raises at the first fault."""
        actions = self.trajectory["actions"]
        if actions.dtype.kind not in "fiu" or not np.isfinite(actions).all():
            raise damaged("Its actions are not all finite numbers. Record it again.")
        _ = self.unexecuted_decisions
        for decision in self.decisions:
            self._preview_members(decision.start_tick, decision.observation_index)
        for decision in {d.proposal_member: d for d in self.decisions}.values():
            _ = decision.pi05_proposal
        named = {name for members in self._previews.values() for name in members.values()}
        for member in sorted(named):
            self._preview(member)
        if include_observations:
            raw = self._archive(OBSERVATIONS)
            for member in map(_raw_member, range(self.steps + 1)):
                if member not in raw:
                    raise ItemError(
                        Reason.INCOMPLETE, f"{raw.name} has no {member}. Make it again."
                    )

    def close(self) -> None:
        self._is_closed = True
        self._streams.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Self], tuple[OpenFile]]:
        return type(self), (self._open_file,)

    def _archive(self, name: str) -> Archive:
        if self._is_closed:
            raise ValueError("The episode is closed. Read it inside its `with` block.")
        key = os.getpid(), name  # A forked worker would share its parent's place in the file.
        if key not in self._archives:
            stream, called = self._open_file(name)
            self._archives[key] = Archive(self._streams.enter_context(stream), called)
        return self._archives[key]

    def _json(self, member: str) -> Any:
        core = self._archive(CORE)
        return parse_json(core.read(member, MAX_JSON_BYTES), core.place(member))

    def _lines(self, member: str) -> Iterator[tuple[str, Any]]:
        core = self._archive(CORE)
        for number, line in enumerate(io.BytesIO(core.read(member, MAX_JSON_BYTES)), 1):
            if line.strip():
                place = f"Line {number} of {core.place(member)}"
                yield place, parse_json(line, place)

    def _read_trajectory(self) -> dict[str, Array]:
        arrays = self.arrays("trajectory.npz")
        place = self._archive(CORE).place("trajectory.npz")
        if "actions" not in arrays:
            raise ItemError(Reason.INCOMPLETE, f"{place} has no actions. Make it again.")
        for name in ("actions", *_OBSERVED):
            rows = self.steps + (name != "actions")
            if name in arrays and arrays[name].shape[:1] != (rows,):
                raise damaged(
                    f"{place} has {name} of shape {arrays[name].shape}, but {self.steps} "
                    f"control steps need {rows} rows. Make it again."
                )
        return arrays

    @cached_property
    def _previews(self) -> dict[tuple[int, int | None], dict[str, str]]:
        """By step and observation index. With None for the index, the step's first row."""
        index = conform(_Index, {"rows": self._json(_INDEX)}, self._archive(CORE).place(_INDEX))
        return {
            (row.step_id, number): row.preview_members
            for row in reversed(index.rows)
            for number in (row.index, None)
        }

    def _preview_members(self, step: int, observation_index: int | None) -> dict[str, str]:
        if (step, observation_index) in self._previews:
            return self._previews[step, observation_index]
        if observation_index is None:
            raise BadInputError(
                f"Step {step} has no previews: only decision steps do. Ask for images='raw'."
            )
        raise ItemError(
            Reason.INCOMPLETE,
            f"{self._archive(CORE).place(_INDEX)} has no row with index {observation_index} "
            f"at step {step}. Correct it.",
        )

    def _preview(self, member: str) -> Array:
        from PIL import JpegImagePlugin, PngImagePlugin

        core = self._archive(CORE)
        data, place = core.read(member), core.place(member)
        # `Image.open` would warn of a huge picture, or refuse it, before the limit here is named.
        is_jpeg = data.startswith(b"\xff\xd8")
        kind = JpegImagePlugin.JpegImageFile if is_jpeg else PngImagePlugin.PngImageFile
        try:
            with kind(io.BytesIO(data)) as image:
                require_at_most(image.width * image.height, MAX_PREVIEW_PIXELS, place, "pixels")
                return np.asarray(image.convert("RGB"))
        except (OSError, SyntaxError, ValueError) as error:
            raise damaged(f"{place} is not a whole PNG or JPEG. Make it again.") from error


@dataclass(frozen=True)
class Decision:
    index: int
    start_tick: int
    end_tick: int
    observation_index: int
    proposal_member: str | None
    record: dict[str, Any] = field(repr=False)
    """Its line of `decisions.jsonl`, with every field."""
    episode: Episode = field(repr=False)

    @property
    def executed_actions(self) -> Array:
        return self.episode.trajectory["actions"][self.start_tick : self.end_tick]

    @property
    def pi05_proposal(self) -> dict[str, Array] | None:
        """`raw_actions`, and `actions` with the grippers in [0, 1]. None under direct control."""
        if not self.proposal_member:
            return None
        proposal = self.episode.arrays(self.proposal_member)
        if absent := {"raw_actions", "actions"} - proposal.keys():
            raise ItemError(
                Reason.INCOMPLETE, f"{self.proposal_member} has no {min(absent)}. Make it again."
            )
        return proposal

    @property
    def eef_targets(self) -> Any:
        return self.record.get("correction_trace") or []

    @property
    def requested_response(self) -> Any:
        return self.record["response"]

    def observation(self, images: Images = "preview") -> dict[str, Any]:
        """What was seen when the decision was asked for."""
        return self.episode.observation(self.start_tick, images, self.observation_index)


def _raw_member(step: int) -> str:
    return f"observations/{step:06d}.npz"
