import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tahqiq.robots.actions import relative_actions
from tahqiq.robots.order import EpochOrder


def test_actions_match_the_reference_vectors(shared):
    vectors = json.loads((shared / "vectors/actions.json").read_text())
    assert len(vectors["cases"]) == 12
    for case in vectors["cases"]:
        actions = relative_actions(
            np.array(case["states"]),
            np.array(case["gripper"]),
            accumulate=case["accumulate_action"],
            gripper_scale=case["gripper_rescale_factor"],
        )
        tolerance = vectors["suggested_tolerance"]
        np.testing.assert_allclose(actions, case["actions"], err_msg=case["name"], **tolerance)


def rotation(roll, pitch, yaw):
    def about(first, second, angle):
        matrix = np.eye(3)
        matrix[first, first] = matrix[second, second] = np.cos(angle)
        matrix[second, first], matrix[first, second] = np.sin(angle), -np.sin(angle)
        return matrix

    return about(0, 1, yaw) @ about(2, 0, pitch) @ about(1, 2, roll)


ANGLES = st.floats(-4, 4) | st.sampled_from([0, np.pi / 2, -np.pi / 2, np.pi])


@given(arrays(np.float64, (2, 7, 6), elements=ANGLES), st.booleans())
def test_an_action_takes_its_base_pose_to_the_next(windows, accumulate):
    batch = relative_actions(windows, np.zeros((2, 7)), accumulate=accumulate)
    for poses, actions in zip(windows, batch.astype(np.float64) / 20, strict=True):
        for k, action in enumerate(actions, 1):
            base = poses[4 * ((k - 1) // 4) if accumulate else k - 1]
            turn = rotation(*base[3:])
            np.testing.assert_allclose(base[:3] + turn @ action[:3], poses[k, :3], atol=1e-5)
            reached = turn @ rotation(*action[3:6])
            np.testing.assert_allclose(reached, rotation(*poses[k, 3:]), atol=1e-5)


@given(st.lists(st.integers(1, 20), max_size=8), st.integers(1, 9), st.integers(1, 5))
def test_an_epoch_has_each_window_once_in_pools_of_bounded_size(windows, stretch, mix):
    order = EpochOrder(windows, stretch, mix, seed=(0, 1))
    places = [order[position] for position in range(sum(windows))]
    assert sorted((place.sample, place.window) for place in places) == [
        (sample, window) for sample, count in enumerate(windows) for window in range(count)
    ]
    assert [order[position] for position in reversed(range(sum(windows)))] == places[::-1]
    for pool in {place.pool for place in places}:
        stretches = {(place.sample, place.stretch) for place in places if place.pool == pool}
        assert len(stretches) <= mix
        assert all(len(own) <= stretch for _, own in stretches)
