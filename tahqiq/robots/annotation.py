"""Reads what a multi-view sample's annotation says of the arm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tahqiq.config.robots import MultiViewOptions
from tahqiq.core.names import shortened
from tahqiq.robots.actions import Floats, relative_actions
from tahqiq.robots.documents import damaged, incomplete

MAX_MAGNITUDE = 1e9

_POSITION_NAMES = ("position", "xyz", "pos")
_ROTATION_NAMES = ("rotation", "euler", "rot")
_USE_EULER = "Convert it to roll, pitch and yaw in radians."


@dataclass(frozen=True, slots=True)
class Motion:
    poses: Floats
    """Each frame has a row of x, y, z, roll, pitch and yaw."""
    gripper: Floats

    def actions(self, frames: NDArray[np.int64], options: MultiViewOptions) -> NDArray[np.float32]:
        """Returns the actions of one window of frames [T], or of several [N, T]."""
        return relative_actions(
            self.poses[frames],
            self.gripper[frames],
            accumulate=options.accumulate_action,
            gripper_scale=options.gripper_rescale_factor,
        )


def parse_motion(annotation: dict[str, Any], options: MultiViewOptions) -> Motion:
    states = _field(annotation, options.state_key, "state_key")
    subject = f"Its {options.state_key!r}"
    if not isinstance(states, list) or not states:
        raise damaged(f"{subject} is not a list of states, one for each frame. Correct it.")
    rows = _numbers([_state_row(state, subject) for state in states], subject)
    if rows.ndim != 2:
        raise damaged(f"{subject} has states that are not plain lists of numbers. Correct it.")
    gripper = _gripper(annotation, options.gripper_key, len(rows))
    if _holds_quaternions(rows, gripper):
        raise damaged(f"{subject} has a unit quaternion after x, y and z. {_USE_EULER}")
    return Motion(rows[:, :6], gripper)


def _field(annotation: dict[str, Any], key: str, option: str) -> Any:
    if annotation.get(key) is None:
        fields = shortened(", ".join(name[:60] for name in annotation), "the annotation")
        raise incomplete(
            f"Its annotation has no {key!r}. Set {option} to one of its fields: {fields}."
        )
    return annotation[key]


def _state_row(state: object, subject: str) -> list[Any]:
    if isinstance(state, list) and len(state) >= 6:
        return state[:7]
    if isinstance(state, dict):
        position = _first_list(state, _POSITION_NAMES)
        rotation = _first_list(state, _ROTATION_NAMES)
        if len(rotation) == 4:
            raise damaged(f"{subject} has a rotation of four numbers, a quaternion. {_USE_EULER}")
        if len(position) == len(rotation) == 3:
            return [*position, *rotation]
    raise damaged(
        f"{subject} has a state that is neither [x, y, z, roll, pitch, yaw, ...] nor an object "
        "with a position and a rotation of three numbers each. Correct it."
    )


def _first_list(state: dict[str, Any], names: tuple[str, ...]) -> list[Any]:
    return next((state[name] for name in names if isinstance(state.get(name), list)), [])


def _gripper(annotation: dict[str, Any], key: str, frames: int) -> Floats:
    values = _numbers(_field(annotation, key, "gripper_key"), f"Its {key!r}")
    if values.size == 1:
        return np.full(frames, values.item())
    if values.shape not in ((frames,), (frames, 1)):
        raise damaged(
            f"Its {key!r} has the shape {values.shape}, but there are {frames} states. "
            "Give a number for each frame, or one for all."
        )
    return values.reshape(frames)


def _numbers(value: object, subject: str) -> Floats:
    try:
        numbers = np.array(value, dtype=np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise damaged(f"{subject} is not numbers in rows of one length. Correct it.") from error
    if not (np.abs(numbers) <= MAX_MAGNITUDE).all():
        raise damaged(f"{subject} holds null, NaN or a number past {MAX_MAGNITUDE:g}. Correct it.")
    return numbers


def _holds_quaternions(rows: Floats, gripper: Floats) -> bool:
    """Looks for unit quaternions, which no turn followed by a closed gripper only resembles."""
    if rows.shape[1] < 7 or not rows[:, 3:6].any() or np.array_equal(rows[:, 6], gripper):
        return False
    return bool(np.allclose(np.linalg.norm(rows[:, 3:7], axis=1), 1, atol=2e-3))
