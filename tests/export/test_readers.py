"""Each format, read by its own library or as its documentation says, against the manifest."""

import hashlib
import io
import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tahqiq.audio.decode import decode
from tahqiq.config.export import ExportOptions
from tahqiq.core.items import Split
from tahqiq.core.rows import SpeechRow
from tahqiq.export.formats import export_dataset
from tests.export.load_with_datasets import loaded_by_datasets


def assert_same(varied, loaded):
    """`loaded` holds (split, id, text, stated seconds, wave, rate) for each clip."""
    dataset, sounds = varied
    rows = {row.id: (split, row) for split, row in dataset.kept(SpeechRow)}
    assert sorted(clip[1] for clip in loaded) == sorted(rows)
    for split, id_, text, seconds, wave, rate in loaded:
        assert (split, text) == (rows[id_][0], rows[id_][1].text)
        assert seconds == pytest.approx(len(wave) / rate, abs=1e-6)
        assert seconds == pytest.approx(rows[id_][1].duration, abs=1 / rate)
        heard = np.clip(decode(sounds[id_], rate).wave, -1, 1)
        assert wave.shape == heard.shape
        assert np.abs(np.clip(wave, -1, 1) - heard).max() < 1e-3 < wave.std()


def read(audio):
    return soundfile.read(io.BytesIO(audio) if isinstance(audio, bytes) else audio)


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_lhotse_validates_its_export(varied, tmp_path):
    import lhotse

    export_dataset(varied[0], "lhotse", tmp_path)
    loaded, cuts = [], {}
    for split in Split:
        for cut in lhotse.CutSet.from_file(tmp_path / f"cuts_{split}.jsonl.gz"):
            lhotse.validate(cut, read_data=True)
            (said,), (wave,) = cut.supervisions, cut.load_audio()
            loaded.append((split, cut.id, said.text, cut.duration, wave, cut.sampling_rate))
            cuts[cut.id] = cut
    assert_same(varied, loaded)
    assert cuts["iqra/x-0"].custom["repair"]["aya"] == 2
    assert (cuts["studio/a/0"].supervisions[0].speaker, cuts["studio/a/0"].sura) == ("a", 2)


@pytest.mark.parametrize("varied", ["made-up"], indirect=True)
def test_datasets_decodes_both_exports_by_their_cards_and_without(varied, tmp_path):
    folder = export_dataset(varied[0], "hf", tmp_path / "hf").location
    shards = export_dataset(varied[0], "webdataset", tmp_path / "shards").location
    calls = [
        {"path": shards},
        {"path": "webdataset", "data_files": {s: f"{shards}/{s}/*.tar" for s in Split}},
        {"path": folder},
        {"path": "audiofolder", "data_dir": folder},
    ]
    loads = loaded_by_datasets(calls, tmp_path)
    for rows in loads:
        assert_same(varied, [(s, r["id"], r["text"], r["duration"], *a) for s, r, *a in rows])
    by_card = {fields["id"]: fields for _, fields, *_ in loads[0]}
    assert (by_card["iqra/x-0"]["repair"]["aya"], by_card["studio/a/0"]["repair"]) == (2, None)
    assert any("phase_inverted" in fields["flags"] for fields in by_card.values())


def test_the_card_tells_counts_settings_and_credit_and_no_path(publish_made, tmp_path):
    from huggingface_hub import DatasetCard

    dataset = publish_made(3)
    export_dataset(dataset, "hf", tmp_path / "hf")
    card = DatasetCard.load(tmp_path / "hf/README.md")
    assert card.data.configs[0]["data_files"] == [{"split": "train", "path": "train/**"}]
    for told in ("| train | 3 | 2 s | 1 |", dataset.card.version, "CC BY 4.0", "valid_fraction: 0"):
        assert told in card.text
    assert str(tmp_path) not in card.content

    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/README.md").write_text("My own card.")
    export_dataset(dataset, "hf", tmp_path / "mine")
    assert (tmp_path / "mine/README.md").read_text() == "My own card."


def test_webdataset_loads_its_shards(varied, tmp_path):
    import webdataset

    export_dataset(varied[0], "webdataset", tmp_path, ExportOptions(shard_clips=5))
    loaded = []
    for split in Split:
        shards = sorted((tmp_path / split).glob("*.tar"))
        sums = [f"{hashlib.sha256(s.read_bytes()).hexdigest()}  {s.name}" for s in shards]
        assert (tmp_path / split / "SHA256SUMS").read_text().splitlines() == sums
        for sample in webdataset.WebDataset(list(map(str, shards)), shardshuffle=False):
            assert {key for key in sample if key[0] != "_"} == {"flac", "json", "txt"}
            row, text = json.loads(sample["json"]), sample["txt"].decode()
            loaded.append((split, row["id"], text, row["duration"], *read(sample["flac"])))
    assert_same(varied, loaded)
    assert len(list(tmp_path.glob("train/*.tar"))) == 3
    assert not list(tmp_path.rglob("*.flac"))


def test_nemo_points_at_the_originals_that_it_can_read(varied, tmp_path):
    exported = export_dataset(varied[0], "nemo", tmp_path)
    rows = [(split, row) for split in Split for row in json_lines(tmp_path / f"{split}.json")]
    assert_same(
        varied,
        [(s, r["id"], r["text"], r["duration"], *read(r["audio_filepath"])) for s, r in rows],
    )
    assert not any({"offset", "pred_text"} & row.keys() for _, row in rows)
    paths = [Path(row["audio_filepath"]) for _, row in rows]
    originals = {path.name for path in paths if not path.is_relative_to(tmp_path)}
    assert {"0.mp3", "6.mp3", "9.wav"} <= originals
    assert originals.isdisjoint({"3.mp3", "inverted.wav", "aac_named_as.mp3"})  # 3 is stereo
    assert exported.converted == len(list(tmp_path.rglob("*.flac"))) == 15 - len(originals)


def test_tarred_nemo_drops_no_row(varied, tmp_path):
    export_dataset(varied[0], "nemo", tmp_path, ExportOptions(tarred=True, shard_clips=5))
    loaded = []
    for split in Split:
        for row in json_lines(tmp_path / split / "tarred_audio_manifest.json"):
            assert re.fullmatch(r"\w+\.flac", row["audio_filepath"])
            with tarfile.open(tmp_path / split / f"audio_{row['shard_id']}.tar") as tar:
                audio = read(tar.extractfile(row["audio_filepath"]).read())
            loaded.append((split, row["id"], row["text"], row["duration"], *audio))
    assert_same(varied, loaded)


def test_kaldi_tables_agree_and_sort_by_bytes(varied, tmp_path):
    export_dataset(varied[0], "kaldi", tmp_path)
    loaded = []
    for split in Split:
        tables = {}
        for name in ("wav.scp", "text", "utt2spk", "utt2dur", "spk2utt"):
            lines = (tmp_path / split / name).read_bytes().splitlines()
            tables[name] = dict(line.decode().split(maxsplit=1) for line in lines)
            assert lines == sorted(lines)
            assert len(tables[name]) == len(lines)
        pairs = [(name, who) for who, names in tables["spk2utt"].items() for name in names.split()]
        assert pairs == list(tables["utt2spk"].items())
        for name, speaker in pairs:
            escaped = name.removeprefix(f"{speaker}-")
            id_ = re.sub("=(..)", lambda match: chr(int(match[1], 16)), escaped)
            path = tables["wav.scp"][name]
            header = soundfile.info(path)
            assert (header.format, header.subtype, header.samplerate) == ("WAV", "PCM_16", 16_000)
            seconds = float(tables["utt2dur"][name])
            loaded.append((split, id_, tables["text"][name], seconds, *read(path)))
    assert_same(varied, loaded)
