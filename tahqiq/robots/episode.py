"""Reads one episode of a release from its zips, in place."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, BinaryIO, Literal, Self

import numpy as np
from pydantic import NonNegativeInt

from tahqiq.robots.archives import Archive, Array
from tahqiq.robots.documents import JsonObject, damaged, incomplete, require_at_most, validated
from tahqiq.robots.manifest import CORE, OBSERVATIONS
from tahqiq.robots.previews import PreviewIndex, read_preview

MAX_STEPS = 1_000_000
MAX_CORE_BYTES = 8 << 30

CAMERAS = ("cam_high", "cam_left_wrist", "cam_right_wrist")
_OBSERVED = ("states", "eef_positions", "eef_quaternions_wxyz", "remaining_steps", "instruction")
_UNEXECUTED = "unexecuted_decisions.jsonl"

Images = Literal["none", "preview", "raw"]
OpenFile = Callable[[str], tuple[BinaryIO, str]]
"""Takes `core` or `observations`, and gives that zip's stream and what to call it in messages."""


class _Metadata(JsonObject):
    control_steps: NonNegativeInt


class _DecisionRow(JsonObject):
    decision: int
    start_tick: int
    end_tick: int
    observation_index: int
    response: Any
    proposal_member: str | None = None


class Episode(AbstractContextManager["Episode"]):
    """An episode has T actions and T + 1 observations, read-only. Step t precedes action t.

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
            self.metadata: dict[str, Any] = core.json("episode.json")
            declared = validated(_Metadata, self.metadata, core.place("episode.json"))
            self.steps = declared.control_steps
            require_at_most(self.steps, MAX_STEPS, core.name, "steps")
            self.trajectory: Mapping[str, Array] = self._read_trajectory()
            on_failure.pop_all()

    @cached_property
    def decisions(self) -> tuple["Decision", ...]:
        decisions = []
        for place, record in self._archive(CORE).json_lines("decisions.jsonl"):
            row = validated(_DecisionRow, record, place)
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
        """Returns the records, as written, of decisions that moved nothing."""
        core = self._archive(CORE)
        lines = core.json_lines(_UNEXECUTED) if _UNEXECUTED in core else ()
        return tuple(record for _, record in lines)

    def observation(
        self, step: int, images: Images = "none", observation_index: int | None = None
    ) -> dict[str, Any]:
        """Returns the trajectory's rows at `step`, and under `images` each camera's RGB array.

        Where a step was observed several times, `observation_index` chooses among its previews.
        """
        if not 0 <= step <= self.steps:
            raise IndexError(f"There is no step {step}: they run from 0 to {self.steps}.")
        seen = {name: self.trajectory[name][step] for name in _OBSERVED if name in self.trajectory}
        if images == "preview":
            core, members = self._archive(CORE), self._previews.members(step, observation_index)
            seen["images"] = {camera: read_preview(core, name) for camera, name in members.items()}
        elif images == "raw":
            stored = self._archive(OBSERVATIONS).arrays(_raw_member(step))
            seen["images"] = {camera: stored.pop(camera) for camera in CAMERAS if camera in stored}
            seen = stored | seen
        elif images != "none":
            raise ValueError(f"images must be 'none', 'preview' or 'raw', not {images!r}.")
        return {**seen, "step": step}

    def arrays(self, member: str) -> dict[str, Array]:
        """Returns the arrays of an NPZ member of the core."""
        return self._archive(CORE).arrays(member)

    def check(self, include_observations: bool = False) -> None:
        """Reads all that the core names, each member once, and raises at the first fault."""
        actions = self.trajectory["actions"]
        if actions.dtype.kind not in "fiu" or not np.isfinite(actions).all():
            raise damaged("Its actions are not all finite numbers. Record it again.")
        _ = self.unexecuted_decisions
        for decision in self.decisions:
            self._previews.members(decision.start_tick, decision.observation_index)
        for decision in {d.proposal_member: d for d in self.decisions}.values():
            _ = decision.pi05_proposal
        for member in self._previews.every_member:
            read_preview(self._archive(CORE), member)
        if include_observations:
            raw = self._archive(OBSERVATIONS)
            for member in map(_raw_member, range(self.steps + 1)):
                if member not in raw:
                    raise incomplete(f"{raw.name} has no {member}. Make it again.")

    def close(self) -> None:
        self._is_closed = True
        self._streams.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Self], tuple[OpenFile]]:
        return type(self), (self._open_file,)

    def _archive(self, name: str) -> Archive:
        if self._is_closed:
            raise ValueError("The episode is closed. Read it inside its `with` block.")
        key = os.getpid(), name  # A forked worker would share its parent's place in the file.
        if key not in self._archives:
            stream, subject = self._open_file(name)
            self._archives[key] = Archive(self._streams.enter_context(stream), subject)
        return self._archives[key]

    def _read_trajectory(self) -> dict[str, Array]:
        arrays = self.arrays("trajectory.npz")
        place = self._archive(CORE).place("trajectory.npz")
        if "actions" not in arrays:
            raise incomplete(f"{place} has no actions. Make it again.")
        for name in ("actions", *_OBSERVED):
            rows = self.steps if name == "actions" else self.steps + 1
            if name in arrays and arrays[name].shape[:1] != (rows,):
                raise damaged(
                    f"{place} has {name} of shape {arrays[name].shape}, but {self.steps} "
                    f"control steps need {rows} rows. Make it again."
                )
        return arrays

    @cached_property
    def _previews(self) -> PreviewIndex:
        return PreviewIndex(self._archive(CORE))


@dataclass(frozen=True, eq=False)
class Decision:
    index: int
    start_tick: int
    end_tick: int
    observation_index: int
    proposal_member: str | None
    record: dict[str, Any] = field(repr=False)
    """This is its line of `decisions.jsonl`, with every field."""
    episode: Episode = field(repr=False)

    @property
    def executed_actions(self) -> Array:
        return self.episode.trajectory["actions"][self.start_tick : self.end_tick]

    @property
    def pi05_proposal(self) -> dict[str, Array] | None:
        """Returns `raw_actions`, and `actions` with grippers in [0, 1], or None if direct."""
        if not self.proposal_member:
            return None
        proposal = self.episode.arrays(self.proposal_member)
        if absent := {"raw_actions", "actions"} - proposal.keys():
            raise incomplete(f"{self.proposal_member} has no {min(absent)}. Make it again.")
        return proposal

    @property
    def eef_targets(self) -> Any:
        return self.record.get("correction_trace") or []

    @property
    def requested_response(self) -> Any:
        return self.record["response"]

    def observation(self, images: Images = "preview") -> dict[str, Any]:
        """Returns what was seen when the decision was asked for."""
        return self.episode.observation(self.start_tick, images, self.observation_index)


def _raw_member(step: int) -> str:
    return f"observations/{step:06d}.npz"
