import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein

from tahqiq.listen.interface import SAMPLE_RATE
from tests.listen.builders import TINY, ayah, listener, means, neighbours, speech

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def queries():
    """Of lengths that the CPU and a GPU pad alike, so that only the arithmetic differs."""
    return [
        neighbours(np.resize(speech(ayah(114, aya), "ar"), round(seconds * SAMPLE_RATE)), 114, aya)
        for aya, seconds in [(2, 3.39), (3, 3.39), (4, 3.39), (5, 5.39)]
    ]


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.01), ("bf16", 0.25)])
def test_scores_match_the_cpu(queries, precision, tolerance):
    expected = listener(precision="fp32").score(queries)
    scores = listener(precision=precision, device="cuda").score(queries)
    np.testing.assert_allclose(list(map(means, scores)), list(map(means, expected)), atol=tolerance)


def test_scores_are_bit_identical_whatever_the_batch_mates(queries):
    gpu = listener(device="cuda")
    assert gpu.score(queries) == [gpu.score([query])[0] for query in queries]


@pytest.mark.parametrize("model", [TINY, "facebook/wav2vec2-base-960h"])
def test_transcripts_match_the_cpu(model):
    sentences = "we will see you in the morning", "the little children are happy"
    waves = [np.pad(wave, (0, 4 * SAMPLE_RATE - len(wave))) for wave in map(speech, sentences)]
    gpu = listener(model, device="cuda")
    heard = gpu.transcribe(waves, None)
    assert heard == [gpu.transcribe([wave], None)[0] for wave in waves]
    expected = listener(model, "fp32").transcribe(waves, None)
    assert Levenshtein.normalized_distance(" ".join(heard), " ".join(expected)) < 0.1
