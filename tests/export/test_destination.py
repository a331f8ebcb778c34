"""An export appears whole, replaces its own files, and touches no others."""

import errno
import gzip
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tahqiq.config.export import ExportOptions
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.evidence import Evidence
from tahqiq.export.formats import FORMATS, export_dataset
from tahqiq.sources.folders import EXPORT_RECORD
from tahqiq.store import Store, relative_to


def contents(folder):
    store = Store()
    files = {relative_to(e.path, str(folder)): store.read(e.path) for e in store.walk(str(folder))}
    return {name: data for name, data in files.items() if name != ".tahqiq-lock"}


@pytest.mark.parametrize("format", FORMATS)
def test_a_smaller_export_leaves_what_a_fresh_one_does(publish_made, tmp_path, format):
    to, options = tmp_path / "to", ExportOptions(shard_clips=2)
    export_dataset(publish_made(9), format, to, options)
    smaller = publish_made(3)
    exported = export_dataset(smaller, format, to, options)
    again, paths = contents(to), set(to.rglob("*"))
    shutil.rmtree(to)
    export_dataset(smaller, format, to, options)
    assert (contents(to), set(to.rglob("*"))) == (again, paths)
    assert exported.clips == {"train": 3, "valid": 0, "test": 0}
    assert all(Path(index).is_file() for index in exported.indexes)
    assert any("train" in relative_to(index, str(to)) for index in exported.indexes)
    assert exported.seconds == pytest.approx(0.6 + 0.7 + 0.8, abs=0.01)


def test_other_files_are_never_deleted(publish_made, tmp_path):
    to = tmp_path / "to"
    export_dataset(publish_made(), "nemo", to)
    mine = [to / "notes.txt", next(to.glob("audio/*")) / "mine.flac", to / "valid.json"]
    for path in mine:
        path.write_text("mine")
    export_dataset(publish_made(), "nemo", to, ExportOptions(tarred=True))
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert list(to.rglob("*.flac")) == [mine[1]]
    assert not (to / "train.json").exists()


@pytest.mark.parametrize("name", ["train.json", "tokens.txt", "audio", "train.json/inner"])
def test_a_file_in_the_way_is_never_replaced(publish_made, tmp_path, name):
    to = tmp_path / "to"
    Store().write(str(to / name), b"mine")
    with pytest.raises(ConfigError, match="is in the way"):
        export_dataset(publish_made(), "nemo", to)
    assert contents(to) == {name: b"mine"}


def test_an_export_of_another_format_is_not_replaced(publish_made, tmp_path):
    export_dataset(publish_made(), "nemo", tmp_path / "to")
    with pytest.raises(ConfigError, match="holds the nemo export of default"):
        export_dataset(publish_made(), "lhotse", tmp_path / "to")


def test_a_ledger_cannot_claim_files_outside_its_folder(publish_made, tmp_path):
    to, mine = tmp_path / "to", tmp_path / "mine.txt"
    mine.write_text("mine")
    export_dataset(publish_made(), "nemo", to)
    ledger = json.loads((to / EXPORT_RECORD).read_text())
    (to / EXPORT_RECORD).write_text(json.dumps(ledger | {"files": ["../mine.txt"]}))
    with pytest.raises(ConfigError, match="is damaged"):
        export_dataset(publish_made(), "nemo", to)
    assert mine.exists()


def test_what_a_killed_export_left_is_cleared_and_a_spoilt_file_mended(publish_made, tmp_path):
    dataset, to = publish_made(), tmp_path / "to"
    export_dataset(dataset, "nemo", to)
    whole = contents(to)
    next(to.rglob("*.flac")).write_bytes(b"spoilt")
    Store().write(str(to / ".tahqiq-staging/audio/00/half.flac"), b"half")
    export_dataset(dataset, "nemo", to)
    assert contents(to) == whole


def test_a_changed_source_stops_the_export_and_leaves_the_last_one(publish_made, tmp_path):
    dataset, to = publish_made(), tmp_path / "to"
    export_dataset(dataset, "nemo", to)
    before = contents(to)
    shutil.copy(tmp_path / "corpus/0.wav", tmp_path / "corpus/3.wav")
    for folder in (to, tmp_path / "new"):
        with pytest.raises(BadInputError, match=r"3\.wav has changed"):
            export_dataset(dataset, "nemo", folder, ExportOptions(copy_audio=True))
    assert contents(to) == before
    assert not (tmp_path / "new").exists()


def test_a_stop_while_moving_in_leaves_no_manifest_and_is_mended(
    publish_made, tmp_path, monkeypatch
):
    to, move, moved = tmp_path / "to", shutil.move, []
    export_dataset(publish_made(3), "nemo", to)
    first = contents(to)

    def failing(source, target):
        if len(moved) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")
        moved.append(move(source, target))

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "move", failing)
        with pytest.raises(OSError, match="No space"):
            export_dataset(publish_made(12), "nemo", to)
    assert not (to / "train.json").exists()
    export_dataset(publish_made(3), "nemo", to)
    assert contents(to) == first


def test_options_choose_splits_and_copy_the_audio(publish_made, tmp_path):
    dataset = publish_made()
    assert export_dataset(dataset, "nemo", tmp_path / "a").converted == 4
    copied = export_dataset(dataset, "nemo", tmp_path / "b", ExportOptions(copy_audio=True))
    assert copied.converted == 6
    export_dataset(dataset, "nemo", tmp_path / "c", ExportOptions(splits=["Test"]))
    assert list(contents(tmp_path / "c")) == [EXPORT_RECORD, "tokens.txt"]


def test_nemo_gets_what_was_heard_in_the_alphabet_of_the_labels(publish_made, tmp_path):
    dataset = publish_made(evidence=Evidence(model="m", transcript="أَحَدٌ."))
    export_dataset(dataset, "nemo", tmp_path / "to")
    lines = (tmp_path / "to/train.json").read_bytes().splitlines()
    assert {json.loads(line)["pred_text"] for line in lines} == {"احد"}


def test_wrong_usage_is_named(publish_made, tmp_path):
    dataset = publish_made()
    robots = replace(dataset, card=dataset.card.model_copy(update={"kind": "release"}))
    for given, format, to, cause in [
        (dataset, "espnet", "to", "no export format"),
        (robots, "nemo", "to", "Only speech"),
        (dataset, "nemo", "corpus/0.wav", "is a file"),
        (dataset, "kaldi", "a|b", "Kaldi cannot read"),
    ]:
        with pytest.raises(ConfigError, match=cause):
            export_dataset(given, format, tmp_path / to)


@pytest.mark.parametrize("format", ["hf", "webdataset", "nemo"])
def test_an_export_from_s3_to_s3_equals_one_to_disk(publish_made, tmp_path, s3, format):
    options = ExportOptions(tarred=True, shard_clips=2)
    export_dataset(publish_made(6, f"{s3}/corpus"), format, f"{s3}/to", options)
    smaller = publish_made(3, f"{s3}/corpus")
    export_dataset(smaller, format, f"{s3}/to", options)
    assert export_dataset(smaller, format, tmp_path / "to", options).converted == 3
    assert contents(f"{s3}/to") == contents(tmp_path / "to")


def test_manifests_on_s3_name_no_file_of_this_machine(publish_made, s3):
    dataset = publish_made(3)
    for format in ("nemo", "lhotse"):
        export_dataset(dataset, format, f"{s3}/{format}")
    files = contents(f"{s3}/nemo")
    named = {json.loads(line)["audio_filepath"] for line in files["train.json"].splitlines()}
    assert named == files.keys() - {EXPORT_RECORD, "train.json", "tokens.txt"}
    cuts = gzip.decompress(contents(f"{s3}/lhotse")["cuts_train.jsonl.gz"]).splitlines()
    sources = [json.loads(cut)["recording"]["sources"][0] for cut in cuts]
    assert {(s["type"], s["source"]) for s in sources} == {
        ("url", f"{s3}/lhotse/{n}") for n in named
    }
    with pytest.raises(ConfigError, match="Kaldi cannot read"):
        export_dataset(dataset, "kaldi", f"{s3}/kaldi")
