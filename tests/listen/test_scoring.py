import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.core.progress import Progress
from tahqiq.listen.compute import Compute, choose_computes
from tahqiq.listen.interface import SAMPLE_RATE, Query, TextScore
from tahqiq.listen.linear import Int8Linear
from tahqiq.listen.whisper.listener import Whisper
from tahqiq.listen.whisper.vocabulary import Vocabulary
from tests.builders import babble
from tests.listen.builders import (
    TINY,
    ayah,
    files_of,
    linked_copy,
    listener,
    means,
    mel_of,
    neighbours,
    recording,
    speech,
)

CPU = torch.device("cpu")
DIACRITIZED = "لَمْ يَلِدْ وَلَمْ يُولَدْ"


@pytest.fixture(scope="module")
def spoken():
    return neighbours(speech(ayah(112, 3), "ar"), 112, 3)


@pytest.mark.parametrize("bins", [80, 128])
def test_features_match_transformers(bins):
    from transformers import WhisperFeatureExtractor

    wave = babble(1.3)
    extractor = WhisperFeatureExtractor(feature_size=bins)
    expected = extractor(wave, sampling_rate=SAMPLE_RATE, max_length=2 * SAMPLE_RATE)
    np.testing.assert_allclose(mel_of(wave, 2, bins), expected.input_features, atol=1e-4)


def unusual_whisper(folder):
    """Random weights, with large-v3's 128 bins, a shallow decoder and its own output layer."""
    from transformers import WhisperConfig, WhisperForConditionalGeneration

    torch.manual_seed(0)
    sizes = {"num_mel_bins": 128, "d_model": 24, "decoder_layers": 1, "decoder_attention_heads": 2}
    config = WhisperConfig.from_pretrained(
        files_of().folder, **sizes, init_std=0.3, tie_word_embeddings=False
    )
    linked_copy(TINY, folder, ("config.json", "generation_config.json", "model.safetensors"))
    WhisperForConditionalGeneration(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("is_stock", [True, False])
def test_fp32_scores_match_plain_transformers(tmp_path, is_stock):
    from transformers import WhisperForConditionalGeneration, WhisperTokenizer

    wave = np.resize(speech(ayah(112, 3), "ar"), round(3.39 * SAMPLE_RATE))  # a 4 s context
    query = Query(wave, (*neighbours(wave, 112, 3).texts, f"{ayah(112, 1)} hello", DIACRITIZED))
    folder = files_of().folder if is_stock else unusual_whisper(tmp_path)
    (scores,) = listener(TINY if is_stock else str(folder), "fp32").score([query])
    plain = WhisperForConditionalGeneration.from_pretrained(folder)
    encoder = plain.model.encoder
    encoder.config.max_source_positions = 200
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        encoder.embed_positions.weight[:200]
    )
    tokenizer = WhisperTokenizer.from_pretrained(folder, language="ar", task="transcribe")
    quranic = [*Vocabulary(files_of()).quranic(), tokenizer.eos_token_id]
    assert 250 < len(quranic) < 350
    # For a text with diacritics, they compete too, with every other Arabic letter.
    pieces = tokenizer.get_vocab().items()
    arabic = [at for piece, at in pieces if at < quranic[-1] and set(piece) & set("ØÙÚÛ")]
    assert set(tokenizer.encode(DIACRITIZED, add_special_tokens=False)) <= set(arabic)

    with torch.inference_mode():
        heard = encoder(mel_of(wave, 4, plain.config.num_mel_bins))
    for text, score in zip(query.texts, scores, strict=True):
        kept = sorted({*quranic, *arabic}) if text == DIACRITIZED else quranic
        *prompt, end = tokenizer(f" {text}").input_ids
        with torch.inference_mode():
            logits = plain(encoder_outputs=heard, decoder_input_ids=torch.tensor([prompt]))
        logits = logits.logits[0, 3:]
        chances = np.array(
            [
                row[token] - row[sorted({*kept, token})].logsumexp(0)
                for row, token in zip(logits, prompt[4:], strict=False)
            ]
        )
        stops = np.cumsum(score.tokens)
        assert stops[-1] == len(chances)
        words = [word.sum() for word in np.split(chances, stops[:-1])]
        ends = (logits[:, end] - logits[:, kept].logsumexp(1))[stops]
        np.testing.assert_allclose(score.words, words, atol=1e-3)
        np.testing.assert_allclose(score.ends, ends, atol=1e-3)


@pytest.mark.parametrize(("precision", "batch_size"), [("int8", 4), ("fp32", 1), ("fp32", 3)])
def test_scores_are_bit_identical_whatever_the_batch_mates_and_threads(precision, batch_size):
    queries = [
        Query(gain * babble(seconds, seed), (ayah(112, seed + 1), ayah(112, 1, 2)))
        for seed, (seconds, gain) in enumerate([(1, 1), (1, 0.01), (0.99, 4), (2, 1)])
    ]
    alone = Whisper(files_of(), Compute(CPU, precision, workers=1, batch_size=batch_size))
    expected = [alone.score([query])[0] for query in queries]
    assert len(set(expected)) == len(queries)

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        together = Whisper(files_of(), Compute(CPU, precision, workers=3, batch_size=batch_size))
        assert together.score(queries[::-1]) == expected[::-1]
    finally:
        torch.set_num_threads(before)


def test_a_text_has_the_same_score_whichever_others_are_asked_about(spoken):
    alone = listener().score([Query(spoken.wave, (text,)) for text in spoken.texts])
    assert listener().score([spoken]) == [tuple(score for (score,) in alone)]


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_low_precisions_stay_close_to_fp32(precision):
    query = neighbours(speech(ayah(114, 2), "ar"), 114, 2)
    exact = means(listener(precision="fp32").score([query])[0])
    rough = means(listener(precision=precision).score([query])[0])
    assert 0 < np.abs(rough - exact).max() < 0.25


def test_the_recited_ayah_scores_best(shared):
    queries = [neighbours(recording(shared, *at), *at) for at in [(93, 3), (96, 5), (107, 2)]]
    for scores in listener("openai/whisper-base").score(queries):
        own, *others = means(scores)
        assert own > -1.5
        assert own > max(others) + 0.5


def test_odd_queries():
    long = ayah(2, 282, 284)
    nothing = np.zeros(0, np.float32)
    (empty, cut), (), (unheard,) = listener().score(
        [Query(babble(1), ("", long)), Query(babble(1), ()), Query(nothing, (ayah(112, 1),))]
    )
    assert empty == TextScore((), (), ())
    assert len(cut.words) < len(long.split())
    assert 435 < sum(cut.tokens) <= 444
    assert np.isfinite([*cut.words, *unheard.words]).all()
    with pytest.raises(ValueError, match="longer than 30 s"):
        listener().score([Query(np.zeros(31 * SAMPLE_RATE, np.float32), ("",))])


def test_a_sharded_model_without_tokenizer_json_scores_the_same(tmp_path, spoken):
    from safetensors.torch import load_file, save_file

    folder = linked_copy(TINY, tmp_path, without=("tokenizer.json", "model.safetensors"))
    tensors = list(load_file(files_of().weights[0]).items())
    for shard in (1, 2):
        save_file(dict(tensors[shard - 1 :: 2]), folder / f"model-0000{shard}-of-00002.safetensors")
    (folder / "model.safetensors.index.json").write_text("{}")
    assert listener(str(folder)).score([spoken]) == listener().score([spoken])


@given(st.integers(0, 2**16), st.integers(1, 40), st.floats(-6, 4))
def test_an_int8_row_is_accurate_and_owes_nothing_to_other_rows(seed, rows, decades):
    torch.manual_seed(seed)
    weight, bias, inputs = torch.randn(64, 128), torch.randn(64), torch.randn(rows, 128)
    inputs[0] *= 10**decades
    layer = Int8Linear(weight, bias)
    outputs = layer(inputs)
    assert torch.equal(outputs, torch.cat([layer(row[None]) for row in inputs]))
    errors = (outputs - bias - inputs @ weight.T).abs().amax(1)
    assert (errors < 0.1 * inputs.norm(dim=1) + 1e-6).all()


def test_onnx_runtime_reports_nothing_to_its_makers(tmp_path):
    """It would store an identifier for this machine in the user's cache folder."""
    script = (
        "import os, torch; from tahqiq.listen.linear import Int8Linear;"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1';"
        "Int8Linear(torch.ones(2, 2), None)(torch.ones(1, 2))"
    )
    settings = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=settings | home, check=True)
    assert not any(tmp_path.rglob("*onnxruntime*"))


def test_arm_runs_fp32_unless_int8_is_asked_for(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    chosen = [choose_computes("cpu", asked, Progress()) for asked in ("auto", "int8")]
    assert [compute.precision for (compute,) in chosen] == ["fp32", "int8"]


def test_int8_sums_do_not_saturate():
    extremes = torch.tensor([[1.0], [-1.0], [0.0]]).expand(3, 2048)
    outputs = Int8Linear(extremes, None)(extremes)
    torch.testing.assert_close(outputs, extremes @ extremes.T)
