"""Parity of a real GPU with the CPU. `make gpu` runs these, with nothing downloaded."""

from pathlib import Path

import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein

from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.listen.load import ALIGNER_WEIGHTS, LARGE_WEIGHTS, open_aligner
from tests.listen.builders import (
    TINY,
    ayah,
    files_of,
    listener,
    means,
    neighbours,
    random_ctc,
    random_whisper,
    speech,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
WHISPERS = [random_whisper, TINY]


@pytest.fixture(scope="module")
def model(request, tmp_path_factory):
    if callable(request.param):
        return str(request.param(tmp_path_factory.mktemp("model")))
    try:
        files_of(request.param)
    except ConfigError:
        pytest.skip(f"needs {request.param} in the hub's cache")
    return request.param


@pytest.fixture(scope="module")
def queries():
    """Of lengths that the CPU and a GPU pad alike, so that only the arithmetic differs."""
    return [
        neighbours(np.resize(speech(ayah(114, aya), "ar"), round(seconds * SAMPLE_RATE)), 114, aya)
        for aya, seconds in [(2, 3.39), (3, 3.39), (4, 3.39), (5, 5.39)]
    ]


@pytest.mark.parametrize("model", WHISPERS, indirect=True)
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.01), ("bf16", 0.25)])
def test_scores_match_the_cpu(model, queries, precision, tolerance):
    expected = listener(model, "fp32").score(queries)
    scores = listener(model, precision, device="cuda").score(queries)
    np.testing.assert_allclose(list(map(means, scores)), list(map(means, expected)), atol=tolerance)


@pytest.mark.parametrize("model", WHISPERS, indirect=True)
def test_scores_are_bit_identical_whatever_the_batch_mates_and_the_card(model, queries):
    last = listener(model, device=f"cuda:{torch.cuda.device_count() - 1}")
    assert listener(model, device="cuda").score(queries) == [last.score([q])[0] for q in queries]


def _talkative_whisper(folder):
    """With smaller weights, it writes nothing that can be printed."""
    return random_whisper(folder, init_std=0.4)


@pytest.mark.parametrize(
    "model", [_talkative_whisper, TINY, random_ctc, "facebook/wav2vec2-base-960h"], indirect=True
)
def test_transcripts_match_the_cpu(model):
    sentences = "we will see you in the morning", "the little children are happy"
    # Both devices give a clip of this length the whole context.
    waves = [np.pad(wave, (0, 13 * SAMPLE_RATE - len(wave))) for wave in map(speech, sentences)]
    # Random weights leave every token a close call, which bf16 would decide.
    gpu = listener(model, "fp32" if Path(model).is_absolute() else "auto", device="cuda")
    heard = gpu.transcribe(waves, None)
    assert heard == [gpu.transcribe([wave], None)[0] for wave in waves]
    expected = listener(model, "fp32").transcribe(waves, None)
    assert all(expected)
    assert Levenshtein.normalized_distance(" ".join(heard), " ".join(expected)) < 0.1


@pytest.mark.parametrize("weights", [ALIGNER_WEIGHTS, LARGE_WEIGHTS], ids=["fast", "large"])
def test_the_aligners_match_the_cpu(weights):
    wave = np.resize(speech(ayah(114, 2), "ar"), round(3.75 * SAMPLE_RATE))
    configs = (
        ListenConfig(aligner=str(weights), device=d, precision="fp32") for d in ("cpu", "cuda")
    )
    on_cpu, on_card = (open_aligner(config).frames([wave])[0].nats() for config in configs)
    assert abs(on_cpu - on_card).mean() < 0.25
