"""Computes actions as moves in the gripper's own frame, and statistics of them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tahqiq.robots.records import Moments

COLUMNS = ("dx", "dy", "dz", "droll", "dpitch", "dyaw", "gripper")
_MOVE_SCALE = 20.0
_ACCUMULATED_FRAMES = 4
_GIMBAL_LOCK = 1e-6

Floats = NDArray[np.float64]


def relative_actions(
    poses: Floats, gripper: Floats, *, accumulate: bool = False, gripper_scale: float = 1.0
) -> NDArray[np.float32]:
    """Turns poses [..., T, 6] and gripper values [..., T] into actions [..., T - 1, 7]."""
    bases = np.arange(poses.shape[-2] - 1)
    if accumulate:
        bases -= bases % _ACCUMULATED_FRAMES
    positions, rotations = poses[..., :3], _rotations(poses[..., 3:6])
    to_base = rotations[..., bases, :, :].swapaxes(-1, -2)
    moves = to_base @ (positions[..., 1:, :] - positions[..., bases, :])[..., None]
    turns = _euler_angles(to_base @ rotations[..., 1:, :, :])
    columns = (
        moves[..., 0] * _MOVE_SCALE,
        turns * _MOVE_SCALE,
        gripper[..., 1:, None] * gripper_scale,
    )
    return np.concatenate(columns, axis=-1).astype(np.float32)


def _rotations(angles: Floats) -> Floats:
    """Returns the matrices Rz(yaw) Ry(pitch) Rx(roll)."""
    by_axis = np.moveaxis(angles, -1, 0)
    (cr, cp, cy), (sr, sp, sy) = np.cos(by_axis), np.sin(by_axis)
    rows = [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
        [-sp, cp * sr, cp * cr],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def _euler_angles(rotations: Floats) -> Floats:
    m = np.moveaxis(rotations, (-2, -1), (0, 1))
    level = np.hypot(m[0, 0], m[1, 0])
    is_locked = level < _GIMBAL_LOCK
    roll = np.where(is_locked, np.arctan2(-m[1, 2], m[1, 1]), np.arctan2(m[2, 1], m[2, 2]))
    yaw = np.where(is_locked, 0.0, np.arctan2(m[1, 0], m[0, 0]))
    return np.stack([roll, np.arctan2(-m[2, 0], level), yaw], axis=-1)


def moments_of(actions: NDArray[np.float32]) -> Moments:
    rows = actions.reshape(-1, len(COLUMNS)).astype(np.float64)
    sums = rows.sum(0), np.square(rows).sum(0), rows.min(0), rows.max(0)
    return Moments(len(rows), *(tuple(values.tolist()) for values in sums))


def pooled(parts: Sequence[Moments]) -> Moments:
    """Adds up the parts exactly, so that their order makes no difference."""
    return Moments(
        count=sum(part.count for part in parts),
        total=tuple(map(math.fsum, zip(*(part.total for part in parts), strict=True))),
        squares=tuple(map(math.fsum, zip(*(part.squares for part in parts), strict=True))),
        least=tuple(map(min, zip(*(part.least for part in parts), strict=True))),
        most=tuple(map(max, zip(*(part.most for part in parts), strict=True))),
    )


def statistics(moments: Moments) -> dict[str, list[float]]:
    mean = np.divide(moments.total, moments.count)
    variance = np.maximum(np.divide(moments.squares, moments.count) - mean**2, 0)
    return {
        "mean": mean.tolist(),
        "std": np.sqrt(variance).tolist(),
        "min": list(moments.least),
        "max": list(moments.most),
    }
