"""Models as people really save them."""

import json
import os
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer

from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError
from tahqiq.listen.interface import Query
from tahqiq.listen.load import aligner_settings, model_settings, open_aligner, open_listener
from tests.builders import babble, make_config
from tests.listen.builders import (
    COMMIT,
    TINY,
    ayah,
    listener,
    random_ctc,
    random_whisper,
    serve_hub,
)

QUERY = Query(babble(1), (ayah(112, 1), ayah(2, 255)))
PROCESSOR = "tokenizer.json", "vocab.json", "tokenizer_config.json", "preprocessor_config.json"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    makers = {"whisper": random_whisper, "ctc": random_ctc}
    return {kind: make(tmp_path_factory.mktemp(kind)) for kind, make in makers.items()}


def copy_of(original, tmp_path, without=()):
    return shutil.copytree(original, tmp_path / "model", ignore=shutil.ignore_patterns(*without))


def heard_by(model, **options):
    ear = open_listener(ListenConfig(model=str(model), precision="fp32", **options))
    return ear.score([QUERY]) if hasattr(ear, "score") else ear.transcribe([babble(1)], None)


def pickled(original, tmp_path, shards=1):
    folder = copy_of(original, tmp_path, ["model.safetensors"])
    tensors = list(load_file(original / "model.safetensors").items())
    for shard in range(shards):
        part = f"-{shard + 1:05}-of-{shards:05}" * (shards > 1)
        torch.save(dict(tensors[shard::shards]), folder / f"pytorch_model{part}.bin")
    if shards > 1:
        names = sorted(path.name for path in folder.glob("*.bin"))
        places = {key: names[at % shards] for at, (key, _) in enumerate(tensors)}
        index = {"metadata": {}, "weight_map": places}
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    return folder


@pytest.mark.parametrize(
    "leave",
    [lambda saved: saved.enable_truncation(3), lambda saved: saved.enable_padding(length=448)],
    ids=["truncation", "padding"],
)
def test_what_training_left_in_the_tokenizer_changes_no_score(tmp_path, originals, leave):
    path = str(copy_of(originals["whisper"], tmp_path) / "tokenizer.json")
    leave(tokenizer := Tokenizer.from_file(path))
    tokenizer.save(path)
    assert heard_by(tmp_path / "model") == heard_by(originals["whisper"])


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("kind", ["whisper", "ctc"])
def test_a_pickle_is_read_only_when_the_named_key_allows_it(tmp_path, originals, kind, shards):
    folder = pickled(originals[kind], tmp_path, shards)
    assert heard_by(folder, allow_pickle=True) == heard_by(originals[kind])
    with pytest.raises(ConfigError, match=r"is a pickle.*`listen\.allow_pickle: true`"):
        heard_by(folder)


def test_a_pickle_on_the_hub_is_not_downloaded_until_it_is_allowed(
    tmp_path, originals, monkeypatch
):
    folder = pickled(originals["ctc"], tmp_path)
    (folder / "training_args.bin").write_text("of no use")
    with serve_hub("some/pickle", folder) as (hub, asked):
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        settings = {
            "ENDPOINT": hub,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        with pytest.raises(ConfigError, match=r"listen\.aligner: .* `listen\.allow_pickle: true`"):
            open_aligner(ListenConfig(aligner="some/pickle"))
        assert not [path for path in asked if path.endswith(".bin")]
        model = open_aligner(ListenConfig(aligner="some/pickle", allow_pickle=True))
    assert model.identity.startswith(f"some/pickle@{COMMIT}")
    assert len(model.frames([babble(1)])[0]) == 50
    assert not [path for path in asked if "training_args" in path]


@pytest.mark.parametrize("kind", ["whisper", "ctc"])
def test_an_allowed_pickle_still_runs_no_code(tmp_path, originals, kind):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    folder = copy_of(originals[kind], tmp_path, ["model.safetensors"])
    torch.save({"weight": MakesAFolder()}, folder / "pytorch_model.bin")
    with pytest.raises(ConfigError, match="hold more than tensors"):
        heard_by(folder, allow_pickle=True)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("kind", ["whisper", "ctc"])
def test_a_trainers_checkpoint_borrows_from_its_base_model(tmp_path, originals, kind):
    folder = copy_of(originals[kind], tmp_path, PROCESSOR)
    (folder / "training_args.bin").write_text("never opened")
    with pytest.raises(ConfigError, match=r"tokenizer\.json, as .* listen\.base_model"):
        heard_by(folder)
    assert heard_by(folder, base_model=str(originals[kind])) == heard_by(originals[kind])
    with pytest.raises(ConfigError, match=r"listen\.base_model: .* has 51865 tokens"):
        heard_by(folder, base_model=TINY)


def test_the_base_model_bears_on_transcripts_and_not_on_frames(tmp_path, originals):
    copy_of(originals["ctc"], tmp_path, PROCESSOR)
    base = shutil.copytree(originals["ctc"], tmp_path / "base")
    config = make_config(tmp_path, listen={"model": "model", "base_model": "base"}).listen
    settings, identity = model_settings(config), open_listener(config).identity
    (base / "vocab.json").write_text((base / "vocab.json").read_text().replace('"a"', '"aa"'))
    assert model_settings(config) != settings
    assert open_listener(config).identity != identity
    assert aligner_settings(config) == aligner_settings(ListenConfig())
    assert model_settings(ListenConfig(allow_pickle=True)) == model_settings(ListenConfig())


def test_an_adapter_is_told_how_to_be_merged(tmp_path):
    for name in ("adapter_config.json", "adapter_model.safetensors"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(ConfigError, match=r"LoRA adapter.*merge_and_unload"):
        listener(str(tmp_path))


def test_a_ctc_model_hears_each_wave_unpadded_and_no_older_transcript_is_served(
    originals, monkeypatch
):
    from transformers import Wav2Vec2ForCTC

    forward, given = Wav2Vec2ForCTC.forward, []
    monkeypatch.setattr(
        Wav2Vec2ForCTC, "forward", lambda model, waves: given.append(waves) or forward(model, waves)
    )
    ear = listener(str(originals["ctc"]))
    ear.transcribe([babble(0.13)], None)
    assert given[0].shape == (1, 2080)
    assert np.isclose(given[0].std(), 1, atol=0.01)
    assert not ear.identity.endswith(" cpu fp32")  # That name is of padded waves.
