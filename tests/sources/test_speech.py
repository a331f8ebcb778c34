"""Speech in a folder, as Common Voice and Hugging Face lay it out."""

import io

import pytest
import soundfile

from tahqiq.cli.demo.voice import MachineVoice
from tahqiq.config import parse_config
from tahqiq.datasets.published import Dataset
from tahqiq.export.formats import FORMATS, export_dataset
from tahqiq.pipeline.detect import detect_sources
from tahqiq.pipeline.project import Project
from tahqiq.store import Store
from tests.builders import babble, encoded
from tests.end_to_end.harness import rows_of, tahqiq
from tests.pipeline.builders import only_dataset, prepare
from tests.sources.builders import Run, detected, jsonl, md5, put, put_parquet, reasons

HEADER = "client_id\tpath\tsentence_id\tsentence\tup_votes\tdown_votes\tlocale\n"
SAID = {
    "train": [("m1", '"Good morning," she said.'), ("m1", '"The kettle is never on time.')],
    "dev": [("f2", "None")],
    "test": [("m3", 'We call it "the long way round"')],
    "validated": [("m3", "This one was checked, and left out.")],
    "invalidated": [("m4", "Nobody agreed with this reading.")],
    "other": [],
}


def write_common_voice(folder, sound=lambda speaker, text: text):
    tables = {}
    for name, rows in SAID.items():
        tables[name] = ""
        for number, (speaker, text) in enumerate(rows):
            put(folder / "clips", file := f"{name}_{number}.mp3", data=sound(speaker, text))
            tables[name] += f"{speaker}\t{file}\tid\t{text}\t2\t0\ten\n"
    tables["validated"] += tables["train"] + tables["dev"] + tables["test"]
    for name, rows in tables.items():
        put(folder, f"{name}.tsv", data=HEADER + rows)
    put(folder, "clip_durations.tsv", data="clip\tduration[ms]\ntrain_0.mp3\t2000\n")
    put(folder, "reported.tsv", data="sentence\tsentence_id\tlocale\treason\nHullo.\tid\ten\tx\n")


def test_common_voice_goes_from_a_folder_to_an_export_that_datasets_loads(tmp_path, monkeypatch):
    import datasets

    voice = MachineVoice()

    def sound(speaker, text):
        return encoded(voice.speak(text, f"en+{speaker}", 130), voice.sample_rate, "MP3")

    write_common_voice(tmp_path / "en", sound)
    told = tahqiq("run", "en", cwd=tmp_path).stdout
    assert "speech: 2 train, 1 valid, 1 test, 2 rejected" in told
    assert "clip_durations.tsv, other.tsv, reported.tsv" in told
    left_out = [row for row in rows_of(tmp_path / "out", "speech").values() if "reason" in row]
    assert [row["reason"] for row in left_out] == ["excluded"] * 2

    dataset = Dataset.open(f"{tmp_path}/out/manifests/speech")
    for name in FORMATS.keys() - {"timings"}:
        export_dataset(dataset, name, tmp_path / name)
    assert (tmp_path / "kaldi/test/utt2spk").read_text().split()[1] == "m3"
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    places = {"data_dir": str(tmp_path / "hf"), "cache_dir": str(tmp_path / "cache")}
    for name, part in datasets.load_dataset("audiofolder", streaming=True, **places).items():
        rows = [row for table in part.with_format("arrow") for row in table.to_pylist()]
        expected = SAID.get(name) or SAID["dev"]
        assert sorted((row["speaker"], row["text"]) for row in rows) == sorted(expected)
        for row in rows:
            audio = row["audio"]
            wave, rate = soundfile.read(
                io.BytesIO(audio["bytes"]) if audio["bytes"] else audio["path"]
            )
            assert len(wave) / rate == pytest.approx(row["duration"])
    # Our own export is such a folder too.
    again = {(c.speaker, c.claim.text, c.split) for c in detected(tmp_path, "hf").clips()}
    assert again == {
        (c.speaker, c.claim.text, c.split) for c in detected(tmp_path, "en").clips() if c.sha256
    }


def test_validated_is_used_where_there_are_no_splits_or_it_is_named(tmp_path):
    write_common_voice(tmp_path / "corpus")
    named = Run(tmp_path, "speech", "corpus/validated.tsv").clips()
    for name in ("train", "dev", "test"):
        (tmp_path / f"corpus/{name}.tsv").unlink()
    clips = detected(tmp_path).clips()
    assert reasons(clips)["invalidated_0.mp3"] == "excluded"
    for found in (named, clips):
        assert [clip.split for clip in found if not clip.rejection] == [None] * 5


def test_a_path_too_narrow_to_see_the_test_split_is_a_warning(tmp_path):
    write_common_voice(tmp_path / "corpus")
    assert "by dev.tsv, test.tsv" in Run(tmp_path, "speech", "corpus/validated.tsv").notes()
    assert "!Splits" not in Run(tmp_path, "speech", "corpus/train.tsv").notes()
    put(tmp_path / "test", "labels.csv", data="file,text\na.wav,Hello")
    assert "!Splits" in Run(tmp_path, "speech", "test").notes()


@pytest.mark.parametrize(
    ("held_out", "rest"),
    [
        ("testset.csv", "trainset.csv"),
        ("hold-out.csv", "training.csv"),
        ("test_not_in_train.csv", "train_without_test.csv"),
        ("test-clean/labels.csv", "train-100/labels.csv"),
        ("training/test.csv", "training/train.csv"),
        ("train_test_split/test.csv", "train_test_split/train.csv"),
        ("test/train_station.csv", "train/airport.csv"),
    ],
)
def test_a_table_is_held_out_however_its_name_says_so(tmp_path, held_out, rest):
    for name, text in ((held_out, "test"), (rest, "train")):
        put(tmp_path / "corpus", name, data=f"file,text,subset\n{text}.wav,{text},clean")
        put((tmp_path / "corpus" / name).parent, f"{text}.wav")
    assert {c.claim.text: c.split for c in detected(tmp_path).clips()} == {
        "test": "test",
        "train": "train",
    }


def test_speech_is_verified_as_any_other_source(tmp_path):
    write_common_voice(tmp_path / "corpus")
    put(tmp_path / "corpus", "md5.txt", data=f"{md5('other')}  clips/dev_0.mp3")
    put(tmp_path / "corpus", "clips/stray.mp3")
    (tmp_path / "corpus/clips/train_1.mp3").unlink()
    found = reasons(detected(tmp_path).clips())
    names = ("train_0.mp3", "dev_0.mp3", "stray.mp3", "train_1.mp3")
    assert [found[name] for name in names] == [None, "checksum", "no_label", "incomplete"]


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_an_audiofolder_keeps_its_splits(tmp_path, form):
    for split in ("train", "validation", "test"):
        folder, row = (
            tmp_path / "corpus/data" / split,
            {"file_name": "a.wav", "transcription": split},
        )
        put(folder, "a.wav", data=split)
        if form == "parquet":
            put_parquet(folder / "metadata.parquet", [row])
        else:
            text = jsonl(row) if form == "jsonl" else f"file_name,transcription\na.wav,{split}"
            put(folder, f"metadata.{form}", data=text)
    found = {
        clip.claim.text: (clip.split, clip.claim.riwaya) for clip in detected(tmp_path).clips()
    }
    assert found == {
        "train": ("train", None),
        "validation": ("valid", None),
        "test": ("test", None),
    }


def test_parquet_that_holds_its_audio_is_read_too(tmp_path):
    row = {"audio": {"bytes": b"x", "path": "a.wav"}, "text": "Hello", "speaker_id": 7}
    put_parquet(tmp_path / "corpus/test-0.parquet", [row])
    (clip,) = Run(tmp_path, "speech").clips()
    assert (clip.claim.text, clip.speaker, clip.split) == ("Hello", "7", "test")


def test_drawn_splits_keep_a_speaker_together_and_given_ones_that_do_not_are_a_warning(tmp_path):
    rows = [{"file": f"{n}.wav", "text": "Some words.", "speaker": f"s{n % 5}"} for n in range(10)]
    rows += [
        {**rows[0], "file": f"{s}.wav", "speaker": "both", "split": s} for s in ("train", "test")
    ]
    for seed, row in enumerate(rows):
        put(tmp_path / "corpus", row["file"], data=encoded(babble(1, seed)))
    put(tmp_path / "corpus", "metadata.jsonl", data=jsonl(*rows))
    sources = detect_sources(Store(), str(tmp_path / "corpus"))
    config = parse_config({"sources": sources, "split": {"test_fraction": 0.5}}, str(tmp_path))
    prepare(project := Project(config))
    assert not any(outcome.problems for outcome in only_dataset(project).publish())
    placed = {(row["speaker"], row["list"]) for row in rows_of(config.output, "speech").values()}
    assert len(placed) == 5 + 2
    assert {split for speaker, split in placed if speaker != "both"} == {"train", "valid", "test"}
    (warning, *_) = only_dataset(project).published().card.warnings
    assert warning.endswith("1 speaker both in train and in valid or test: both.")
