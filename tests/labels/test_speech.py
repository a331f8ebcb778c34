"""The samples of tars are checked, timed and cut, from the tar to the published dataset."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.audio.decode import decode
from tahqiq.audio.measure import measure
from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Claim, Clip, TimedWord
from tahqiq.core.errors import ConfigError
from tahqiq.core.evidence import Evidence
from tahqiq.core.items import Blob, Split
from tahqiq.core.sound import AudioInfo
from tahqiq.datasets.speech import SAMPLE_TARS
from tahqiq.labels.speech import label_speech
from tahqiq.labels.word_times import aligned, as_given, words_in
from tahqiq.listen.frames import Frames
from tahqiq.loaders.sample_tars import SampleTars
from tahqiq.pipeline.project import Project
from tests.builders import babble, encoded, make_config, publish_items
from tests.containers.tars import write_tar
from tests.listen.builders import TINY, speech

WAV2VEC2 = "facebook/wav2vec2-base-960h"
RATE = 16_000


class Scripted:
    """A listener that hears the same in every clip."""

    identity = "scripted"

    def __init__(self, config):
        self.text = config.revision or pytest.fail("the listener was asked for")

    def transcribe(self, waves, language):
        return [self.text for _ in waves]


class Run(dict):
    """Runs every stage on a tar of these waves and transcripts, and holds the rows by sample."""

    def __init__(self, folder, samples, hears=None, listen=None, **sections):
        members = {}
        for name, (wave, text) in samples.items():
            members[f"ch-{name}-raw_audio.wav"] = encoded(wave)
            members[f"ch-{name}-transcribe_assembly.txt"] = text
        write_tar(folder / "corpus/batch_0.tar", members)
        listen = {"model": f"{__name__}:Scripted", "revision": hears, **(listen or {})}
        self.config = make_config(folder, "sample_tars", listen=listen, **sections)
        project, rows, self.notes = Project(self.config), [], {}
        (partition,) = project.partitions()
        for stage in project.stages(partition):
            result = stage.run(project.context(partition), rows)
            rows = result.rows
            self.notes |= {note.title: note.text for note in result.notes}
        for row in rows:
            self.setdefault(row.sample_id, []).append(row)

    def fates(self, name):
        return [row.rejection.reason if row.rejection else row.label.text for row in self[name]]


def noise(seconds, level=0.05):
    return np.random.default_rng(0).normal(0, level, round(seconds * RATE)).astype("f")


def test_trusted_text_is_kept_as_written_and_checked_with_no_model(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tahqiq.listen.compute", None)
    quick, spoken = "Nineteen and a half signs a second.", speech("Warm the oil in a wide pan.")
    hum = 0.2 * np.sin(2 * np.pi * np.outer(np.arange(3 * RATE) / RATE, [50, 150, 250])).sum(1)
    samples = {
        "marks": (babble(4), " Héllo,\n<b>مَدرسة</b> 42! "),
        "quick": (babble(len(quick) / 22), quick),
        "fast": (babble(len(quick) / 26), quick),
        "hiss": (noise(3), quick),
        "hum": (hum, quick),
        "noisy": (spoken + noise(len(spoken) / RATE, spoken.std()), quick),
        "few": (babble(32), "Good morning."),
        "long": (babble(41), quick * 9),
    }
    run = Run(tmp_path, samples)
    assert [fate for name in samples for fate in run.fates(name)] == [
        *("Héllo, <b>مَدرسة</b> 42!", quick, "too_fast", "silent", "silent", quick),
        *("wrong_label", "duration"),
    ]
    kept = {name: row.flags for name, (row,) in run.items() if row.flags and not row.rejection}
    assert kept == {"noisy": ("noisy",)}
    assert run["few"][0].flags == ("few_words",)
    assert "8 were trusted unheard" in run.notes["Trusted text"]
    assert "src/ch/long cannot be cut" in run.notes["Long samples"]


def test_with_no_aligner_the_listener_checks_a_transcript_or_makes_one(tmp_path):
    texts = {"right": "The café opens at 9!", "wrong": "Rain is due tomorrow.", "none": " "}
    samples = {name: (babble(2), text) for name, text in texts.items()}
    source = {"check_transcripts": True, "language": "cy"}
    run = Run(tmp_path, samples, "the cafe opens at nine", source=source)
    assert [run.fates(name)[0] for name in texts] == [
        *("The café opens at 9!", "wrong_label", "the cafe opens at nine")
    ]
    assert run["right"][0].label.is_listened
    assert run["none"][0].flags == ("machine_transcript",)
    assert Run(tmp_path / "2", {"none": samples["none"]}, "...").fates("none") == ["no_label"]


def test_an_aligner_checks_word_by_word_and_cuts_a_long_sample(tmp_path):
    bread, night = speech("I am going to take some bread"), speech("The night will be cold")
    texts = {
        "right": "I am going — to TAKE some bread!",
        "wrong": "I am not going to sell any bread",
        "lacking": "I am going to take bread",
        "unspelled": "I am going to § хлеб bread",
    }
    samples = {name: (bread, text) for name, text in texts.items()}
    talk = np.concatenate([night, bread, night])
    samples["long"] = talk, "The night will be cold. “The night will be cold!”"
    samples["music"] = babble(2), "The night will be cold"
    source = {"check_transcripts": True, "aligner": WAV2VEC2}
    run = Run(tmp_path, samples, listen={"aligner": TINY}, source=source, clips={"max_duration": 4})

    (right,), (wrong,), (lacking,), (unspelled,) = (run[name] for name in texts)
    assert (right.label.text, right.flags, right.label.fit > 0.9) == (texts["right"], (), True)
    assert " ".join(word.text for word in right.label.words) == texts["right"]
    assert 0.1 < right.label.words[0].start < 0.35 < 1.5 < right.label.words[-1].end < 2.3
    assert '"not", "sell", "any".' in wrong.rejection.detail
    assert (lacking.rejection, lacking.flags) == (None, ("label_unsure",))
    assert (unspelled.rejection, unspelled.flags) == (None, ())
    assert run.fates("music") in (["silent"], ["wrong_label"])
    assert run.fates("long") == [
        "The night will be cold.",
        "other_speech",
        "“The night will be cold!”",
    ]
    assert run["long"][2].origin.start == pytest.approx((len(talk) - len(night)) / RATE, abs=0.25)


BY_DEFAULT = {"check_transcripts": None}


def test_english_is_checked_unasked_and_a_learner_or_a_child_is_kept(tmp_path, shared):
    folder = shared / "speech/kaldi"
    texts = dict(line.split(None, 1) for line in (folder / "train/text").read_text().splitlines())
    names = "000750015", "007390013", "014190006", "030210005", "096130001"
    waves = [decode(next(folder.rglob(f"{n}.WAV")).read_bytes(), RATE).wave for n in names]
    samples = {f"right{at}": (waves[at], texts[name]) for at, name in enumerate(names)}
    samples |= {f"swapped{at}": (waves[at - 1], texts[name]) for at, name in enumerate(names)}
    run = Run(tmp_path, samples, source=BY_DEFAULT)
    assert [run.fates(name)[0] for name in samples] == [
        *(texts[name] for name in names),
        *["wrong_label"] * len(names),
    ]
    dataset = publish_items(run.config, SAMPLE_TARS, run["right0"]).dataset
    assert not any("unchecked" in warning for warning in dataset.card.warnings)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("Es ist kalt, und wir bleiben zu Hause.", BY_DEFAULT),
        ("The night will be cold.", BY_DEFAULT | {"language": "de"}),
        ("The night will be cold.", {"check_transcripts": False}),
    ],
)
def test_a_dataset_says_that_its_text_is_unchecked(tmp_path, monkeypatch, text, source):
    monkeypatch.setitem(sys.modules, "tahqiq.listen.compute", None)
    run = Run(tmp_path, {"a": (babble(3), text)}, source=source)
    card = publish_items(run.config, SAMPLE_TARS, run["a"]).dataset.card
    assert any("The text of 1 of 1 clips is unchecked" in warning for warning in card.warnings)


def test_a_run_without_the_english_model_says_how_to_get_it_or_do_without(tmp_path, monkeypatch):
    monkeypatch.setattr("tahqiq.stages.speech.ENGLISH_ALIGNER", str(tmp_path / "absent"))
    with pytest.raises(ConfigError, match=r"hf download .*absent.*`check_transcripts: false`"):
        Run(tmp_path, {"a": (babble(1), "It is cold.")}, source=BY_DEFAULT)


def test_a_long_sample_with_no_text_is_cut_at_pauses_and_transcribed(tmp_path):
    wave = np.concatenate([np.pad(babble(9.5, seed), (0, RATE // 2)) for seed in range(7)])
    run = Run(tmp_path, {"talk": (wave, " ")}, said := "so much was said in each of these pieces")
    assert {(row.label.text, row.flags) for row in run["talk"]} == {(said, ("machine_transcript",))}
    edges = [(row.origin.start, row.origin.end) for row in run["talk"]]
    cuts = [start for start, _ in edges[1:]]
    assert edges == list(zip([0, *cuts], [*cuts, 70], strict=True))
    assert len(cuts) >= 2
    assert all(cut % 10 > 9.5 for cut in cuts)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"listen": {"aligner": TINY}}, "^listen.aligner: .* is not a CTC model"),
        ({"aligner": "./gone"}, "^aligner of the source 'src': .* is not a folder"),
    ],
)
def test_a_wrong_aligner_is_named_by_its_own_key(tmp_path, sections, message):
    source = {"check_transcripts": True, "aligner": sections.get("aligner")}
    with pytest.raises(ConfigError, match=message):
        Run(tmp_path, {"a": (babble(1), "Hi")}, listen=sections.get("listen"), source=source)


def test_a_long_sample_is_cut_by_its_own_word_times_and_loaded(tmp_path):
    sentences = ["Well, we met in 1990.", "Then — nothing!", "Until today…"]
    words = [
        {"text": word, "start": 3000 * number + 400 * at, "end": 3000 * number + 400 * at + 400}
        for number, sentence in enumerate(sentences)
        for at, word in enumerate(sentence.split())
    ]
    record = json.dumps({"text": " ".join(sentences), "words": words})
    samples = {"talk": (wave := babble(8), record), "short": (babble(2, seed=1), "Hello.")}
    run = Run(tmp_path, samples, clips={"max_duration": 3})
    assert run.fates("talk") == sentences

    dataset = publish_items(run.config, SAMPLE_TARS, [*run["talk"], *run["short"]]).dataset
    (split,) = (split for split in Split if dataset.card.counts[split])
    loaded = list(SampleTars(dataset.folder, split))
    assert [sample["text"] for sample in loaded] == ["Hello.", *sentences]
    assert loaded[2] == SampleTars(dataset.folder, split)[2]
    (audio,) = loaded[2]["features"].values()
    assert decode(audio).wave == pytest.approx(wave[round(2.75 * RATE) :][:30_400], abs=1e-4)
    assert dict(dataset.words())[loaded[2]["id"]][-1].start == pytest.approx(1.05)

    decision = {"sha256": run["talk"][0].origin.sha256, "action": "reject"}
    (tmp_path / "review.json").write_text(
        json.dumps({"format_version": 1, "decisions": [decision]})
    )
    decided = Run(tmp_path, samples, clips={"max_duration": 3}, review="review.json")
    assert decided.fates("talk") == ["review"]


@given(
    st.lists(st.tuples(st.text("aé1—«.好 ", min_size=1), st.floats(0, 2), st.floats(-0.2, 2))),
    st.integers(0, 20),
)
def test_pieces_hold_each_word_once_and_in_order(parts, untimed):
    text, timed, clock = " ".join(" ".join(part[0] for part in parts).split()), [], 1.0
    assert "".join(words_in(text)) == text
    for word, length, pause in parts:
        timed.append(TimedWord(text=word.strip(), start=clock, end=clock + length, score=1))
        clock = max(clock + length + pause, 0)
    del timed[untimed : untimed + 1]
    sound = AudioInfo(samples=round((clock + 1) * RATE), sample_rate=RATE, channels=1, level_db=-20)
    clip = Clip(id="a", source="s", blob=Blob("/a"), claim=Claim(text=text), sound=sound)
    spans = tuple(as_given(timed, words_in(text), clip.seconds))
    pieces = label_speech(replace(clip, evidence=Evidence(spans=spans)), LabelsConfig(), 3)
    kept = [piece for piece in pieces if piece.label]
    assert "".join(piece.label.text for piece in kept).replace(" ", "") == text.replace(" ", "")
    assert all(0 <= w.start <= w.end <= p.seconds + 0.002 for p in kept for w in p.label.words)


def test_no_real_recording_is_taken_for_steady_noise(shared):
    paths = sorted((shared / "crowd").glob("*.wav"))[::8]
    rises = [measure(path.read_bytes()).sound.rise_db for path in paths]
    assert min(filter(None, rises)) > 4


def test_after_a_false_start_the_text_is_timed_by_its_later_saying():
    def spell(word):
        return tuple(ord(letter) - 96 for letter in word.strip())

    pause = [0] * 30
    tokens = np.repeat([*pause, *spell("windyday"), *pause, *spell("windydaysgone"), *pause], 2)
    chances = np.where(np.eye(27)[tokens], 0, -20).astype("f")
    frames = Frames.of(chances, (tokens > 0).astype("f"), np.zeros(len(tokens), "f"), 50)
    spans = aligned(frames, "windy days gone", spell, len(tokens) / 50).spans
    assert [span.position for span in spans] == [None, 0, 1, 2]
