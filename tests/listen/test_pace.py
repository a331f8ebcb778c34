"""Shortening what is steady before the fast model hears it."""

import numpy as np
import pytest
import torch

from tahqiq.listen.acoustic.network import BINS
from tahqiq.listen.acoustic.pace import STEPS, paced
from tahqiq.training.weights import PACE


def sounds(lengths, seed=0):
    """Mel power in which each of some random spectra is held for so many steps."""
    spectra = np.random.default_rng(seed).lognormal(0, 3, (len(lengths), BINS))
    return torch.from_numpy(spectra.repeat(lengths, 0)).float()


@pytest.mark.parametrize("seed", range(20))
def test_every_sound_is_heard_in_order_and_near_the_frame_that_stands_for_it(seed):
    lengths = STEPS * np.random.default_rng(seed).choice([1, 2, 3, 10, 50], 30)
    power = sounds(lengths, seed)
    heard, heard_in = paced(power, PACE)
    assert heard.unique_consecutive(dim=0).equal(power.unique_consecutive(dim=0))
    assert len(heard_in) == len(power) // STEPS
    assert set(np.diff(heard_in)) <= {0, 1}
    for frame, own in enumerate(heard_in):
        near = heard[max(STEPS * own - 1, 0) : STEPS * (own + 1) + 1]
        assert (near == power[STEPS * frame + 1]).all(1).any()


def test_a_held_sound_is_shortened_far_more_than_quick_ones_at_any_loudness():
    held, quick = sounds([400]), sounds([STEPS] * 100)
    assert len(paced(held, PACE)[0]) < 140 < 320 < len(paced(quick, PACE)[0])
    both = torch.cat([held, quick])
    np.testing.assert_array_equal(paced(both, PACE)[1], paced(both / 1024, PACE)[1])


def test_weights_with_no_pace_hear_every_step_and_silence_does_no_harm():
    power = sounds([40, 8])
    heard, heard_in = paced(power, 0)
    assert heard.equal(power)
    assert heard_in.tolist() == [*range(12)]
    assert paced(torch.zeros(48, BINS), PACE)[0].shape == (16, BINS)
