"""The acoustic model that ships."""

from dataclasses import astuple

import numpy as np
import pytest
import torch

from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError
from tahqiq.listen.acoustic.network import pack, unpack
from tahqiq.listen.load import ALIGNER_WEIGHTS, aligner_settings, open_aligner
from tests.builders import babble
from tests.labels.builders import label_reciter
from tests.listen.builders import ayah, speech

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def waves():
    first, second = (speech(ayah(114, aya), "ar") for aya in (1, 5))
    return [first, second, first[::-1].copy(), first[:320], np.tile(second, 8)]


def frames(waves, **options):
    return open_aligner(ListenConfig(**{"device": "cpu", **options})).frames(waves)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_a_gpu)])
def test_frames_are_bit_identical_whatever_the_batch_mates(waves, device):
    together = frames(waves, device=device)
    assert [len(each) for each in together] == [-(-len(wave) // 640) for wave in waves]
    alone = (frames([wave], device=device)[0] for wave in waves)
    np.testing.assert_equal([*map(astuple, together)], [*map(astuple, alone)])


@pytest.mark.parametrize(
    "options",
    [{}, {"precision": "bf16"}, pytest.param({"device": "cuda"}, marks=needs_a_gpu, id="cuda")],
)
def test_the_quick_paths_hear_what_fp32_does(waves, options):
    for quick, exact in zip(
        frames(waves[:2], **options), frames(waves[:2], precision="fp32"), strict=True
    ):
        assert len(exact.spikes()) > 5
        assert np.mean(quick.costs.argmin(1) == exact.costs.argmin(1)) > 0.85


def test_loudness_changes_little_and_noise_has_no_voice(waves):
    noise = np.random.default_rng(0).normal(0, 0.05, 48_000).astype(np.float32)
    loud, soft, hiss, silence = frames([waves[0], waves[0] / 16, noise, 0 * noise])
    assert np.mean(loud.costs.argmin(1) == soft.costs.argmin(1)) > 0.95
    assert loud.is_voiced.mean() > 0.4
    assert not hiss.is_voiced.any()
    assert not silence.is_voiced.any()


def test_wordless_singing_is_given_no_ayah(tmp_path):
    waves = {(112, aya): babble(3, aya - 2) for aya in (2, 3, 4)}
    assert all(clip.rejection for clip in label_reciter(tmp_path, waves, aligner=None).values())


def test_the_weights_are_small_and_survive_packing():
    data = ALIGNER_WEIGHTS.read_bytes()
    assert len(data) < 10_000_000
    tensors = unpack(data)
    torch.testing.assert_close(unpack(pack(tensors)), tensors)


def test_a_file_of_weights_is_known_by_its_content_and_a_bad_one_is_named(tmp_path, waves):
    path = tmp_path / "own.safetensors"
    path.write_bytes(ALIGNER_WEIGHTS.read_bytes())
    assert aligner_settings(ListenConfig(aligner=str(path))) == aligner_settings(ListenConfig())
    path.write_bytes(b"no weights")
    with pytest.raises(ConfigError, match=r"listen\.aligner: .*own\.safetensors cannot be loaded"):
        frames(waves, aligner=str(path))
