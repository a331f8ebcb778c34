import pytest

from tahqiq.core.clips import Claim, Riwaya
from tests.sources.builders import Run, jsonl, put, put_parquet, reasons, sha256


def sentence(file, split, text="words"):
    return {"file": file, "split": split, "sura": 2, "aya": 3, "text": text}


def test_each_sentence_has_the_split_that_it_is_given(tmp_path):
    put(tmp_path / "corpus/audio/iqraeval", "dev/a.wav", "Test/a.wav", "train/c.wav")
    put(tmp_path / "corpus/labels", "b.wav")
    rows = [("a.wav", "dev"), ("a.wav", "Test"), ("b.wav", "DEV"), ("c.wav", "train", "")]
    put(tmp_path / "corpus/labels", "iqra.jsonl", data=jsonl(*(sentence(*row) for row in rows)))
    run = Run(tmp_path, "sentences", "corpus/labels")
    assert run.source.names() == ["iqra.jsonl/dev", "iqra.jsonl/test", "iqra.jsonl/train"]
    clips = run.clips()
    assert [(clip.split, clip.rejection and clip.rejection.reason) for clip in clips] == [
        ("valid", None),
        ("valid", None),
        ("test", None),
        ("train", "no_label"),
    ]
    assert clips[0].claim == Claim(riwaya=Riwaya.HAFS, sura=2, aya=3, text="words")


def test_one_folder_may_hold_the_labels_of_both_kinds(tmp_path):
    corpus = tmp_path / "corpus"
    put(corpus / "audio", "iqraeval/dev/read.wav", "tlog/00001/phone.wav")
    put(corpus, "labels/iqra.jsonl", data=jsonl(sentence("read.wav", "dev")))
    put(corpus, "labels/tlog.csv", data="file,sura,aya,shard\nphone.wav,1,1,1\n")
    assert reasons(Run(tmp_path, "sentences").clips()) == {"read.wav": None}
    assert reasons(Run(tmp_path, "crowd").clips()) == {"phone.wav": None}


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("data/dev-00000-of-00001.parquet", "valid"),
        ("default/dev/0000.parquet", "valid"),
        ("data/train-00000-of-00009.parquet", "train"),
        ("devices.parquet", None),
    ],
)
def test_a_parquet_shard_takes_its_split_from_its_name(tmp_path, name, split):
    row = {"id": "00.12", "audio": {"bytes": b"x", "path": None}, "sentence": "words"}
    put_parquet(tmp_path / "corpus" / name, [row])
    (clip,) = Run(tmp_path, "sentences").clips()
    assert (clip.id, clip.split) == (f"src/00.12-{sha256('x')[:12]}", split)
    assert (clip.claim, clip.rejection) == (Claim(riwaya=Riwaya.HAFS, text="words"), None)
