import hashlib
from dataclasses import replace

import pytest
import torch
from typer.testing import CliRunner

from tahqiq.cli.app import app
from tahqiq.config.listen import ListenConfig
from tahqiq.core.clips import Label, Numbering, Riwaya, TimedWord
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Blob, Split
from tahqiq.core.progress import Progress
from tahqiq.listen.acoustic import network
from tahqiq.listen.load import ALIGNER_WEIGHTS, LARGE_WEIGHTS, open_aligner
from tahqiq.quran.forms import phonemes_in
from tahqiq.quran.mushaf import PACKAGED, words_of
from tahqiq.quran.phonemes import PHONEMES, phonemes_of
from tahqiq.quran.text import Passage, words_at
from tahqiq.training import batches
from tahqiq.training import train as training
from tahqiq.training.batches import Example
from tahqiq.training.examples import examples_of
from tahqiq.training.weights import weights_in
from tests.builders import babble, encoded
from tests.splits.builders import make_clip, publish_clips, speech_config

WORD = Label(text="قل", text_diacritized="قُلْ")


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setitem(batches.SECONDS_PER_BATCH, "cpu", 3)
    monkeypatch.setattr(training, "SECONDS_PER_CHECKPOINT", 0)


def clip_in(folder, id_, seconds, label):
    (path := folder / f"{seconds}.wav").write_bytes(data := encoded(babble(seconds)))
    clip = make_clip(id_, label=label, seconds=seconds)
    return replace(clip, blob=Blob(str(path)), sha256=hashlib.sha256(data).hexdigest())


class Killing(Progress):
    def say(self, message):
        raise KeyboardInterrupt


def test_training_lowers_the_loss_and_a_killed_run_ends_with_the_same_weights(tmp_path):
    examples = [Example(lambda: babble(0.6), "قuل", "voice")]
    whole, resumed = tmp_path / "whole.safetensors", tmp_path / "resumed.safetensors"
    options = {"steps": 8, "learning_rate": 5e-4, "device": "cpu"}
    losses = training.train(examples, whole, **options)
    assert sum(losses[-3:]) < sum(losses[:3])

    with pytest.raises(KeyboardInterrupt):
        training.train(examples, resumed, progress=Killing(), **options)
    with pytest.raises(ConfigError, match="other clips or options"):
        training.train(examples, resumed, seed=1, **options)
    assert training.train(examples, resumed, **options) == losses
    assert resumed.read_bytes() == whole.read_bytes()
    assert sorted(tmp_path.iterdir()) == [resumed, whole]


@pytest.mark.parametrize("riwaya", PACKAGED)
def test_a_rows_text_is_spelled_as_the_aligner_spells_its_words(riwaya):
    for word in set(words_at(range(len(words_of(riwaya))), riwaya)):
        assert phonemes_in(word.diacritized) == phonemes_of(word)


def test_the_command_trains_afresh_from_a_dataset(tmp_path):
    clip = clip_in(tmp_path, "studio/a/112001", 1, WORD)
    dataset = publish_clips(speech_config(tmp_path, valid_fraction=0), [clip]).dataset
    target = tmp_path / "own.safetensors"
    options = ["--to", str(target), "--from", "openai/whisper-tiny", "--steps", "1"]
    done = CliRunner().invoke(app, ["train", dataset.folder, *options], catch_exceptions=False)
    assert "Nothing shows that it hears better" in done.stdout
    assert "listen:" not in done.stdout
    assert training.phoneme_error(target, [Example(lambda: babble(1), "قuل", "voice")]) == 1


@pytest.mark.parametrize(
    ("own", "start", "new", "is_recommended"),
    [
        ((0.2, 0.2), (0.2, 0.2), (0.1, 0.2), True),
        ((0.2, 0.2), (0.2, 0.2), (0.1, 0.3), False),
        ((0.2, 0.2), (0.2, 0.2), (0.2, 0.2), False),
        ((0.2, 0.2), (0.9, 0.9), (0.5, 0.5), False),
        ((0.9, 0.9), (0.2, 0.2), (0.5, 0.5), False),
    ],
)
def test_weights_are_recommended_only_if_they_beat_what_they_would_replace(
    tmp_path, monkeypatch, own, start, new, is_recommended
):
    errors = iter([*own, *start, *new])
    monkeypatch.setattr(training, "phoneme_error", lambda *_: next(errors))
    monkeypatch.setattr(training, "train", lambda *_, **options: [])
    clips = [make_clip(f"studio/{name}/1", label=WORD, split=name) for name in Split]
    dataset = publish_clips(speech_config(tmp_path), clips).dataset
    (tmp_path / "start").symlink_to(ALIGNER_WEIGHTS)
    options = ["--to", str(tmp_path / "new"), "--from", str(tmp_path / "start")]
    done = CliRunner().invoke(app, ["train", dataset.folder, *options], catch_exceptions=False)
    assert (f'listen: {{aligner: "{tmp_path}/new"}}' in done.stdout) == is_recommended


def test_weights_that_training_ruined_are_not_recommended(tmp_path):
    label = Label(text="قل هو الله احد", text_diacritized="قُلْ هُوَ اللَّهُ أَحَدٌ")
    clips = [clip_in(tmp_path, f"studio/{'ab'[n]}/112001", 1 + n, label) for n in range(2)]
    dataset = publish_clips(speech_config(tmp_path, test_reciters=["b"]), clips).dataset
    options = ["--to", str(tmp_path / "new"), "--steps", "2", "--learning-rate", "1"]
    done = CliRunner().invoke(app, ["train", dataset.folder, *options], catch_exceptions=False)
    assert "Keep the aligner that you have" in done.stdout
    assert "listen:" not in done.stdout


def test_what_one_dataset_holds_out_is_not_trained_on_from_another(tmp_path):
    def published(name, contents, **split):
        clips = [make_clip(f"studio/{r}/1", label=WORD, content=c) for r, c in contents.items()]
        config = speech_config(tmp_path / name, valid_fraction=0, **split)
        return publish_clips(config, clips).dataset

    one = published("one", {"Husary": "x", "A": "a"}, test_reciters=["Husary"])
    other = published("other", {"Husary_Murattal": "y", "Copier": "x", "B": "b"})
    assert [example.voice for example in examples_of([one, other], Split.TRAIN).usable] == [*"AB"]


def test_a_long_row_is_divided_between_its_timed_words_or_else_counted(tmp_path):
    times = [("يا", 1, 1, 5), ("أيها", 1, 5, 14), ("الناس", 2, 15, 29)]
    words = tuple(
        TimedWord(text=t, aya=21, word=n, start=a, end=b, score=1) for t, n, a, b in times
    )
    printed = [
        w.diacritized
        for w in words_at(Passage(Numbering.HAFS, 2, 21, 21).positions[:2], Riwaya.HAFS)
    ]
    label = Label(text="يا أيها الناس", text_diacritized=" ".join(printed))
    timed = clip_in(tmp_path, "studio/a/002021", 30, replace(label, words=words))
    untimed = clip_in(tmp_path, "studio/b/002021", 31, label)
    dataset = publish_clips(speech_config(tmp_path, valid_fraction=0), [timed, untimed]).dataset
    found = examples_of([dataset], Split.TRAIN)
    parts = [(example.phonemes, len(example.read()) / 16_000) for example in found.usable]
    assert parts == [(phonemes_in(printed[0]), 14.5), (phonemes_in(printed[1]), 15.5)]
    assert found.too_long == 1
    assert found.usable[1].joints == [(0, 0), (15.5, len(parts[1][0]))]


def test_whisper_base_starts_a_large_model_which_gives_frames_at_the_usual_rate(tmp_path):
    examples, target = [Example(lambda: babble(0.6), "قuل", "voice")], tmp_path / "large"
    training.train(examples, target, start="openai/whisper-base", steps=1, device="cpu")
    assert network.unpack(target.read_bytes()).keys() == weights_in(LARGE_WEIGHTS, "").keys()
    (frames,) = open_aligner(ListenConfig(aligner=str(target))).frames([babble(2)])
    assert (len(frames), frames.prints) == (50, None)


def test_a_pupil_comes_to_hear_what_its_teacher_does_and_keeps_its_voice_prints(tmp_path):
    def trained(name, **options):
        examples = [Example(lambda: babble(0.6), "قuل", "voice")]
        training.train(examples, tmp_path / name, steps=6, learning_rate=2e-3, **options)
        (frames,) = open_aligner(ListenConfig(aligner=str(tmp_path / name))).frames([babble(2)])
        return frames.nats()[:, favourite].mean(), weights_in(tmp_path / name, "")

    teacher, favourite = weights_in(LARGE_WEIGHTS, ""), 1 + PHONEMES.index("ش")
    teacher["output.bias"][favourite] += 50
    (tmp_path / "teacher").write_bytes(network.pack(teacher))
    (alone, _), (taught, pupil) = trained("alone"), trained("pupil", teacher=tmp_path / "teacher")
    assert taught < alone - 2
    for name, tensor in weights_in(ALIGNER_WEIGHTS, "").items():
        assert torch.allclose(pupil[name], tensor) or not name.startswith("encoder.conv")


def test_a_teacher_that_is_no_aligner_is_refused(tmp_path):
    examples = [Example(lambda: babble(0.6), "قuل", "voice")]
    with pytest.raises(ConfigError, match=r"--teacher: .*gone is no aligner"):
        training.train(examples, tmp_path / "new", teacher=tmp_path / "gone")
