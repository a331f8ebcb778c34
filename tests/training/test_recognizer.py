"""A run trains a recognizer, which stock sherpa-onnx loads, and shows its error rates."""

import json
import shutil

import dagster as dg
import numpy as np
import pytest
import sherpa_onnx
import torch
from typer.testing import CliRunner

from tahqiq.cli.app import app
from tahqiq.config.recognizer import RecognizerConfig
from tahqiq.core.errors import ConfigError
from tahqiq.core.progress import Progress
from tahqiq.datasets.tokens import Tokens
from tahqiq.datasets.versions import Versions
from tahqiq.listen.acoustic import network
from tahqiq.listen.compute import choose_computes
from tahqiq.listen.load import ALIGNER_WEIGHTS
from tahqiq.listen.sessions import open_file
from tahqiq.listen.whisper.features import mel_power
from tahqiq.pipeline.models import ModelTarget
from tahqiq.pipeline.planner import Phase, Planner, RunHistory
from tahqiq.quran.phonemes import PHONEMES
from tahqiq.store import Store
from tahqiq.training import batches
from tahqiq.training import train as training
from tahqiq.training.onnx_model import FLOOR, emphasis
from tahqiq.training.recognizer import make_model, train_recognizer, write_recognizer
from tahqiq_dagster import definitions
from tests.builders import babble, make_config
from tests.labels.builders import real
from tests.pipeline.builders import publish, scripted, write_recitals

TENSORS = network.unpack(ALIGNER_WEIGHTS.read_bytes())


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The aligner's own network, written as a recognizer of phonemes."""
    folder = tmp_path_factory.mktemp("recognizer")
    write_recognizer(Store(), str(folder), TENSORS, Tokens(["<blk>", *PHONEMES]))
    return folder


def by_torch(wave):
    compute = choose_computes("cpu", "fp32", Progress())[0]
    power = mel_power(torch.from_numpy(wave), network.BINS)[None]
    with torch.inference_mode():
        tokens, _ = network.PhonemeNetwork(TENSORS, compute)(power)
    return power.numpy(), tokens.numpy()


def test_the_onnx_model_gives_what_torch_gives(exported):
    power, expected = by_torch(babble(2))
    signal = np.log(power * emphasis() + FLOOR).transpose(0, 2, 1).repeat(2, 0)
    given = {"audio_signal": signal, "length": np.array([signal.shape[2]] * 2)}
    (full,), (int8,) = (
        open_file(exported / name).run(None, given) for name in ("model.onnx", "model.int8.onnx")
    )
    np.testing.assert_allclose(full, expected.repeat(2, 0), atol=0.005)
    assert abs(np.exp(int8) - np.exp(full)).sum(2).mean() < 0.1


def test_stock_sherpa_hears_what_torch_does_in_a_sound_of_any_length(exported, shared):
    from rapidfuzz.distance import Levenshtein

    wave = real(shared, "Ibrahim_Akhdar_32kbps", "112003")
    wave = wave[: len(wave) // 1280 * 1280]
    tokens = torch.from_numpy(by_torch(wave)[1][0]).argmax(1).unique_consecutive()
    expected = "".join(PHONEMES[token - 1] for token in tokens if token)
    assert len(expected) > 15
    model = [str(exported / name) for name in ("model.int8.onnx", "tokens.txt")]
    recognizer, times = sherpa_onnx.OfflineRecognizer.from_nemo_ctc(*model), 640_000 // len(wave)
    for samples, text in (
        (wave, expected),
        (np.tile(wave, times), expected * times),
        (wave[:400], ""),
    ):
        stream = recognizer.create_stream()
        stream.accept_waveform(16_000, samples)
        recognizer.decode_stream(stream)
        assert Levenshtein.distance(stream.result.text, text) <= len(text) / 10


@pytest.fixture
def project_with(tmp_path, monkeypatch):
    monkeypatch.setitem(batches.SECONDS_PER_BATCH, "cpu", 2)
    monkeypatch.setattr(training, "SECONDS_PER_CHECKPOINT", 0)
    write_recitals(tmp_path / "audio/A")
    write_recitals(tmp_path / "audio/T", slowness=4)
    split = {"test_reciters": ["T"], "valid_fraction": 0}
    return lambda **settings: scripted(tmp_path, split=split, **settings)


def training_due(project):
    return [task for task in Planner(project).due(RunHistory()) if task.phase is Phase.TRAIN]


def test_a_run_trains_and_scores_once_and_transcribe_uses_that_model(project_with, tmp_path):
    dataset = publish(project_with())
    assert training_due(project_with()) == []
    (task,) = training_due(project := project_with(model={"steps": 1}))
    job = definitions.build_definitions(project.config, project).resolve_job_def(task.job)
    result = job.execute_in_process(instance=dg.DagsterInstance.ephemeral())
    assert training_due(project) == []

    folder = tmp_path / "out/models/default" / dataset.card.version
    assert {path.name for path in folder.iterdir()} == {
        "model.onnx",
        "model.int8.onnx",
        "tokens.txt",
    }
    assert (folder / "tokens.txt").read_bytes() == dataset.read("tokens.txt")
    assert Versions(Store(), dataset.folder).pinned() == {dataset.card.version}
    shown = result.asset_materializations_for_node("evaluation")[0].metadata
    (reciter,) = shown["by reciter"].records
    assert (reciter.data["reciter"], reciter.data["clips"]) == ("T", 5)
    assert shown["CER %"].value == reciter.data["CER %"] > 0
    assert shown["across versions"].value.startswith("![picture]")
    worst = {record.data["id"]: record.data["heard"] for record in shown["worst clips"].records}

    file = str(tmp_path / "audio/T/112002.wav")
    (link := tmp_path / "link.mp3").symlink_to(tmp_path / "unmounted.mp3")
    done = CliRunner().invoke(app, ["transcribe", "gone.mp3", str(link), file, "-c", str(tmp_path)])
    assert (done.exit_code, done.stdout) == (1, f"{file}\t{worst['studio/T/112002']}\n")
    assert "gone.mp3: There is no such file" in done.stderr
    assert f"Cannot read {link}" in done.stderr
    done = CliRunner().invoke(app, ["transcribe", file, "--model", str(folder), "--json"])
    assert json.loads(done.stdout) == {"path": file, "text": worst["studio/T/112002"]}

    # Only what is stale is due, and a named version keeps its model when a newer one comes.
    shutil.rmtree(tmp_path / "out/evaluations")
    assert [task.stages_done for task in training_due(project)] == [1]
    assert [task.stages_done for task in training_due(project_with(model={"steps": 2}))] == [0]
    newer = {"filter": {"duration": {"max": 2}}}
    publish(project_with(**newer))
    assert not ModelTarget.of(project_with(model={"steps": 1}, **newer)).model.is_current()
    named = {"steps": 1, "version": dataset.card.version}
    assert ModelTarget.of(project_with(model=named, **newer)).model.is_current()


class Killing(Progress):
    def say(self, message):
        raise KeyboardInterrupt


def test_a_killed_training_goes_on_to_the_same_model(project_with, tmp_path):
    dataset = publish(project := project_with(model={"steps": 2}))
    told, project.progress = project.progress, Killing()
    with pytest.raises(KeyboardInterrupt):
        make_model(ModelTarget.of(project))
    project.progress = told
    make_model(target := ModelTarget.of(project))
    assert any(line.startswith("Going on from step 1") for line in told.lines)

    settings, checkpoint = RecognizerConfig(steps=2), str(tmp_path / "checkpoint")
    tensors = train_recognizer(dataset, settings, checkpoint, "cpu", Progress())
    write_recognizer(Store(), str(tmp_path / "whole"), tensors, Tokens.of(dataset))
    assert (
        Store().read(f"{target.folder}/model.onnx") == (tmp_path / "whole/model.onnx").read_bytes()
    )


def test_what_cannot_be_trained_or_transcribed_says_what_to_do(tmp_path, monkeypatch):
    with pytest.raises(ConfigError, match="model needs a source of recitation"):
        make_config(tmp_path, "speech", model={})
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAHQIQ_CONFIG", raising=False)
    with pytest.raises(ConfigError, match="Name a project with -c, or a model with --model"):
        CliRunner().invoke(app, ["transcribe", "a.mp3"], catch_exceptions=False)
