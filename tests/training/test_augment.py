import numpy as np
import pytest
import torch

from tahqiq.listen.acoustic.network import BINS
from tahqiq.listen.acoustic.pace import STEPS
from tahqiq.training import augment
from tahqiq.training.courses import PACE
from tests.builders import babble


@pytest.mark.parametrize("mp3", augment._POOR_MP3S)
def test_a_poor_mp3_spoils_the_sound_but_does_not_move_it(mp3, monkeypatch):
    monkeypatch.setattr(augment, "_POOR_MP3S", [mp3])
    clean = torch.from_numpy(babble(2.0))
    coded = augment._through_a_poor_mp3(clean, np.random.default_rng(0))
    assert coded.shape == clean.shape
    likeness = np.correlate(coded.numpy(), clean[2000:-2000].numpy())
    likeness /= (coded.norm() * clean.norm()).item()
    assert abs(likeness.argmax() - 2000) <= 1
    assert 0.3 < likeness.max() < 0.99


def test_pacing_leaves_a_frame_for_every_phoneme():
    clip = augment.Augmented(torch.ones(90 * STEPS, BINS), torch.ones(90 * STEPS))
    assert clip.paced(PACE, phonemes=10).frames == 30
    assert clip.paced(PACE, phonemes=40).frames == 90
