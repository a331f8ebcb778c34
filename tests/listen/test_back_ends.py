import json
import os
import subprocess
import sys
import textwrap
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from rapidfuzz.distance import Levenshtein

from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError
from tahqiq.listen.compute import Compute
from tahqiq.listen.ctc import Ctc
from tahqiq.listen.interface import SAMPLE_RATE, Query, Scorer
from tahqiq.listen.load import model_settings, open_aligner, open_listener
from tahqiq.listen.sherpa import FASTCONFORMER
from tahqiq.quran.spelling import LETTERS
from tahqiq.quran.text import Word
from tests.builders import babble, make_config
from tests.listen.builders import (
    COMMIT,
    TINY,
    files_of,
    hissed,
    linked_copy,
    listener,
    nemo_export,
    serve_hub,
    speech,
)
from tests.proxy import proxy_to

WAV2VEC2 = "facebook/wav2vec2-base-960h"


def test_a_ctc_model_transcribes_english():
    sentence = "WE WILL SEE YOU IN THE MORNING"
    wave, ctc = speech(sentence.lower()), listener(WAV2VEC2)
    heard, silence, scrap = ctc.transcribe([wave, np.zeros(8000, "f"), babble(0.03)], None)
    assert Levenshtein.distance(heard, sentence) <= 3
    assert "WILL" in heard or "SEE" in heard  # a blank keeps a double letter double
    assert (silence, len(scrap) < 3) == ("", True)
    assert not isinstance(ctc, Scorer)
    with pytest.raises(ConfigError, match="int8 is only for the aligner and Whisper"):
        listener(WAV2VEC2, "int8")

    batched = Ctc(files_of(WAV2VEC2), Compute(torch.device("cpu"), "fp32", 1, batch_size=2))
    assert batched.transcribe([wave], None) == [heard]


@pytest.mark.parametrize("vocab_size", [1025, 1024], ids=["with the blank", "as sherpa counts"])
def test_sherpa_runs_a_nemo_export(tmp_path, vocab_size):
    sherpa = listener(str(nemo_export(tmp_path, vocab_size=vocab_size)))
    texts = ["بسمل", "لمسسب", "مبللسب", "سلبم" * 30]
    waves = [hissed(text, seed=100) for text in texts]
    assert len(waves[-1]) > 35 * SAMPLE_RATE
    assert [text.replace(" ", "") for text in sherpa.transcribe(waves, "ar")] == texts
    assert sherpa.transcribe([np.zeros(0, "f"), np.zeros(8000, "f")], "ar") == ["", ""]
    assert len(sherpa.transcribe([babble(0.021)], "ar")[0]) < 2
    assert sherpa.identity.endswith(" cpu int8")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.int8.onnx", b"<html>", "is not ONNX"),
        ("tokens.txt", b"a 0\n<blk> 1\n", "must have the model's 1025 tokens"),
        ("tokens.txt", b"no numbers here\n" * 1025, "lines of `TOKEN ID`"),
    ],
)
def test_a_broken_export_is_an_error_and_not_the_end_of_the_process(
    tmp_path, name, content, message
):
    (nemo_export(tmp_path) / name).write_bytes(content)
    with pytest.raises(ConfigError, match=message):
        listener(str(tmp_path)).transcribe([hissed("بسمل")], "ar")


def test_metadata_is_not_guessed_for_other_exports(tmp_path):
    folder = str(nemo_export(tmp_path, has_metadata=False))
    with pytest.raises(ConfigError, match="lacks the ONNX metadata vocab_size, subsampling"):
        listener(folder).transcribe([hissed("بسمل")], "ar")
    with pytest.raises(ConfigError, match="runs on the CPU in int8"):
        listener(folder, device="cuda")


def in_new_process(tmp_path, hub, model):
    """Transcribes a toy clip with that hub, and a cache of the test's own."""
    np.save(tmp_path / "wave.npy", hissed("لمسب"))
    script = """
        import json, sys, numpy
        from tahqiq.config.listen import ListenConfig
        from tahqiq.core.errors import ConfigError
        from tahqiq.listen.load import open_listener
        from tahqiq.core.progress import Progress

        class Noting(Progress):
            said = []
            say = said.append

        try:
            listener = open_listener(ListenConfig(model=sys.argv[1]), Noting())
            heard = listener.transcribe([numpy.load(sys.argv[2])], "ar")
            result = {"heard": heard, "identity": listener.identity}
        except ConfigError as error:
            result = {"error": str(error)}
        print(json.dumps(result | {"said": Noting.said, "has_torch": "torch" in sys.modules}))
    """
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {"HF_HOME": str(tmp_path / "hf"), "HF_ENDPOINT": hub, "no_proxy": "127.0.0.1"}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), model, tmp_path / "wave.npy"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_the_preset_is_downloaded_once_and_repaired_on_a_copy(tmp_path):
    published = nemo_export(tmp_path / "published", has_metadata=False)
    with serve_hub(FASTCONFORMER, published) as (hub, asked):
        first = in_new_process(tmp_path, hub, "fastconformer")
        asked.clear()
        second = in_new_process(tmp_path, hub, "FastConformer")
        assert asked == []
    assert first["heard"] == second["heard"] == ["لمسب"]
    assert first["identity"] == f"{FASTCONFORMER}@{COMMIT} cpu int8"
    assert f"Downloading {FASTCONFORMER}" in first["said"][0]
    assert (second["said"], second["has_torch"]) == ([], False)
    (cached,) = (tmp_path / "hf").rglob("model.int8.onnx")
    assert cached.read_bytes() == (published / "model.int8.onnx").read_bytes()


def test_a_rate_limit_is_waited_out_before_a_model_is_given_up(tmp_path, monkeypatch):
    with serve_hub("some/model", tmp_path) as (hub, _), proxy_to(urlsplit(hub).port) as proxy:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_TOKEN", "not-a-token")
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", proxy.url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        clock = SimpleNamespace(sleep=proxy.waits.append)
        monkeypatch.setattr("huggingface_hub.utils._http.time", clock)
        proxy.fail(status=429, headers=[("Retry-After", "200")])
        with pytest.raises(ConfigError, match="on the hub lacks weights"):
            listener("some/model")
    assert proxy.waits == [pytest.approx(200, abs=1)]


def test_a_model_that_cannot_be_had_is_one_clear_error(tmp_path):
    with serve_hub("some/other", tmp_path) as (hub, _):
        unknown = in_new_process(tmp_path, hub, "openai/wisper-base")
    offline = in_new_process(tmp_path, hub, "openai/whisper-base")
    assert "openai/wisper-base is not on this machine" in unknown["error"]
    assert "404" in unknown["error"]
    assert "could not be downloaded" in offline["error"]
    assert "\n" not in unknown["error"] + offline["error"]


@pytest.mark.parametrize(
    ("without", "added", "message"),
    [
        (["model.safetensors"], {}, "lacks weights"),
        (["model.safetensors"], {"model.safetensors": "cut"}, "cannot be loaded as Whisper"),
        (["tokenizer.json", "vocab.json"], {}, "lacks tokenizer.json"),
        (["config.json"], {"config.json": "{"}, "config.json cannot be read"),
        (["config.json"], {"config.json": '{"model_type": "whisper"}'}, "lacks num_mel_bins"),
        (["config.json"], {"config.json": '{"architectures": ["BertModel"]}'}, "is a BertModel"),
    ],
)
def test_a_broken_folder_names_its_fault(tmp_path, without, added, message):
    linked_copy(TINY, tmp_path, without)
    for name, text in added.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ConfigError, match=message):
        listener(str(tmp_path)).score([Query(babble(1), ("",))])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("./no/such/folder", "is not a folder"),
        ("models/whisper/base", "is not a folder, a hub id"),
        ("no_such_package.models:make", "cannot be imported"),
        ("json:no_such_factory", "cannot be imported"),
        ("math:pi", "is not a function"),
        ("os:getcwd", r"failed \(TypeError: .* takes no arguments"),
        ("builtins:repr", "returned a str, which is no listener"),
    ],
)
def test_a_wrong_name_says_what_is_wrong(model, message):
    with pytest.raises(ConfigError, match=message):
        listener(model)


def test_a_plug_in_is_given_the_config_and_made_once(tmp_path, monkeypatch):
    (tmp_path / "own_ear.py").write_text(
        "class Ear:\n"
        "    def __init__(self, config): self.identity = f'ear@{config.revision}'\n"
        "    def transcribe(self, waves, language): return [language for _ in waves]\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    ear = open_listener(ListenConfig(model="own_ear:Ear", revision="v2"))
    assert (ear.identity, ear.transcribe([babble(1)], "sw")) == ("ear@v2", ["sw"])
    assert open_listener(ListenConfig(model="own_ear:Ear", revision="v2", studio="all")) is ear


def test_a_plug_in_that_cannot_be_parsed_is_one_message(tmp_path, monkeypatch):
    (tmp_path / "torn_ear.py").write_text("def make(config)\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ConfigError, match=r"SyntaxError: .*torn_ear.py, line 1"):
        listener("torn_ear:make")


def test_a_plug_in_can_build_on_another_listener(tmp_path, monkeypatch):
    (tmp_path / "second_ear.py").write_text(
        "from tahqiq.listen.load import open_listener\n"
        "def make(config):\n"
        "    return open_listener(config.model_copy(update={'model': config.revision}))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ConfigError, match=r"^listen.model: \S+ lacks weights"):
        open_listener(ListenConfig(model="second_ear:make", revision=str(tmp_path)))
    ear = open_listener(ListenConfig(model="second_ear:make", revision=str(nemo_export(tmp_path))))
    assert ear.transcribe([hissed("بسمل")], "ar") == ["بسمل"]


def test_a_folder_starts_at_the_config_and_is_known_by_its_content(tmp_path):
    folders = [nemo_export(tmp_path / name) for name in ("mine", "copy")]
    config = make_config(tmp_path, listen={"model": "mine"}).listen
    assert config.model == str(folders[0])
    settings, identity = model_settings(config), open_listener(config).identity
    assert listener(str(folders[1])).identity == identity.replace("mine@", "copy@")

    nemo_export(folders[0], has_metadata=False)
    assert model_settings(config) != settings
    assert open_listener(config).identity != identity


def test_settings_follow_the_model_and_not_what_it_is_asked():
    changes = {"model": TINY}, {"revision": "v2"}, {"device": "CPU"}, {"precision": "FP32"}, {}
    assert len({model_settings(ListenConfig(**change)) for change in changes}) == len(changes)
    assert model_settings(ListenConfig(studio="all")) == model_settings(ListenConfig())
    with pytest.raises(ValidationError, match="use auto, cpu, cuda or cuda:N"):
        ListenConfig(device="gpu")


def test_a_ctc_model_gives_frames_that_are_each_waves_own():
    model, wave = open_aligner(ListenConfig(aligner=WAV2VEC2)), speech("cold")
    together, scrap, empty = model.frames([wave, babble(0.03), np.zeros(0, "f")])
    assert np.array_equal(together.costs, model.frames([wave])[0].costs)
    assert (len(together), len(scrap), len(empty)) == (-(-len(wave) // 320), 2, 1)
    assert tuple(together.greedy()) == model.spell(Word("", "", "Cöld's"))[:-1]
    assert together.is_voiced[together.spikes()].all()
    assert not together.is_voiced[:5].any()


@pytest.mark.parametrize("marks", ["", "أإىة\u064e\u064f\u0651"])
def test_an_arabic_vocabulary_spells_alike_with_or_without_its_marks(tmp_path, marks):
    linked_copy(WAV2VEC2, tmp_path, without=["vocab.json"])
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *LETTERS, *marks]
    (tmp_path / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(tokens)}))
    spell = open_aligner(ListenConfig(aligner=str(tmp_path))).spell
    assert [len(spell(Word("", "", text))) for text in ("إلى", "يا أَيُّهَا", "رحمة", "a")] == [
        3,
        6,
        4,
        0,
    ]
