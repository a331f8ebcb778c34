"""Clips are changed past recognition, but each row still says just its tokens."""

from itertools import groupby

import numpy as np
import pytest
import torch

from tahqiq.core.errors import BadInputError
from tahqiq.listen.acoustic.network import BINS, MAX_FRAMES
from tahqiq.listen.acoustic.pace import STEPS
from tahqiq.listen.devices import CPU
from tahqiq.listen.whisper.features import mel_power
from tahqiq.training import channel
from tahqiq.training.augment import Augmented
from tahqiq.training.batches import Draw, Example
from tahqiq.training.chance import Chance
from tahqiq.training.channel import Surroundings
from tests.builders import babble

TONES = dict(zip("abcd", (300, 700, 1600, 3600), strict=True))


def tones(said):
    """Gives an example whose words are tones of 0.5 s, each spelt as one token."""
    wave = np.concatenate([np.sin(2 * np.pi * TONES[t] / 16_000 * np.arange(8000)) for t in said])
    joints = [(at / 2, at) for at in range(len(said) + 1)]
    return Example(lambda: wave.astype(np.float32), said, "voice", joints)


@pytest.mark.parametrize("hop", sorted({*channel._HOPS_OF_CODECS}))
def test_a_poor_codec_spoils_the_sound_but_does_not_move_it(hop, monkeypatch):
    monkeypatch.setattr(channel, "_HOPS_OF_CODECS", [hop])
    clean = torch.from_numpy(babble(2.0))
    (coded,) = channel.through_a_poor_codec(clean[None], Chance(0, CPU))
    assert coded.shape == clean.shape
    likeness = np.correlate(coded.numpy(), clean[2000:-2000].numpy())
    assert likeness.argmax() == 2000
    assert 0.5 < torch.cosine_similarity(coded, clean, 0) < 0.999


def test_pacing_leaves_a_frame_for_every_phoneme():
    steps = torch.full((2, 1), 90 * STEPS)
    clips = Augmented(torch.ones(2, 90 * STEPS, BINS), torch.ones(2, 90 * STEPS), steps)
    paced = clips.paced(torch.tensor(0.1), fewest=torch.tensor([[10], [60]]) * STEPS)
    assert paced.lengths.flatten().tolist() == pytest.approx([30 * STEPS, 60 * STEPS], abs=1)
    assert paced.power.any(2).sum(1).tolist() == paced.lengths.flatten().tolist()


def test_words_are_taken_out_of_order_together_with_their_tokens(monkeypatch):
    monkeypatch.setattr("tahqiq.training.augment._SHARE_UNTOUCHED", 1)
    draw, pairs = Draw([tones("abcd" * 9)], Surroundings(), CPU), set()
    usual = [tones(t).read() for t in TONES]
    peaks = torch.stack([mel_power(torch.from_numpy(w), BINS).mean(0).argmax() for w in usual])
    for batch in (draw.batch(0, number) for number in range(3)):
        for power, said in zip(batch.power, batch.phonemes, strict=True):
            loud = power[power.amax(1) > power.max() / 30].argmax(1)
            nearest = (loud[:, None] - peaks).abs().argmin(1).tolist()
            held = [at for at, own in groupby(nearest) if len([*own]) > 10]
            assert not said or ["abcd"[at] for at, _ in groupby(held)] == [
                t for t, _ in groupby(said)
            ]
            pairs |= {said[at : at + 2] for at in range(len(said) - 1)}
    assert pairs > {"ab", "bc", "cd", "da"}


@pytest.mark.parametrize("seed", range(3))
def test_a_batch_is_finite_fits_the_network_and_depends_only_on_its_seed_and_number(seed):
    random = np.random.default_rng(seed)
    room, noise = (random.standard_normal(size, np.float32) for size in (3000, 50_000))
    silent = Example(lambda: np.zeros(8000, np.float32), "a", "mute")
    examples = [Example(lambda: babble(22), "ab" * 150, "long"), tones("abc"), silent]
    draw = Draw(examples, Surroundings([room], [noise]), CPU, paces=(0, 0.1))
    for number, batch in zip(range(5, 8), draw.batches(seed, first=5), strict=False):
        assert batch.power.isfinite().all()
        assert max(map(len, batch.phonemes)) < batch.is_voiced.shape[1] <= MAX_FRAMES
        assert batch.power.equal(draw.batch(seed, number).power)


def test_clips_that_are_all_too_long_are_refused():
    with pytest.raises(BadInputError, match="Cut them under 22 s"):
        Draw([Example(lambda: babble(23), "a", "voice")], Surroundings(), CPU)
