import shutil
from collections import Counter

import pytest

from tahqiq.core.clips import Claim, Riwaya
from tahqiq.core.errors import BadInputError
from tahqiq.store import Store
from tahqiq.store.containers.blobs import BlobReader
from tests.s3 import upload
from tests.sources.builders import Run, jsonl, notes, put, put_parquet, reasons, sha256


def label(file, aya=1, **more):
    return {"file": file, "sura": 1, "aya": aya, **more}


def crowd(folder, *rows, audio=()):
    put(folder / "corpus", *audio)
    put(folder / "corpus", "labels.jsonl", data=jsonl(*rows))
    return Run(folder, "crowd")


def tlog_row(path, data, text="words"):
    return {"audio": {"bytes": data, "path": path}, "label": text}


def test_a_row_becomes_a_clip(tmp_path):
    row = label("a.wav", 2, aya_end=3, text="words", speaker=17)
    (clip,) = crowd(tmp_path, row, audio=["a.wav"]).clips()
    assert (clip.id, clip.speaker) == (f"src/a-{sha256('a.wav')[:12]}", "17")
    assert clip.claim == Claim(riwaya=Riwaya.HAFS, sura=1, aya=2, aya_end=3, text="words")
    assert (clip.rejection, clip.split) == (None, None)


def test_no_row_and_no_file_vanishes(tmp_path):
    rows = [label("ok.wav"), label("gone.wav"), label("bad.wav", "two"), {"file": "bare.wav"}, "{"]
    audio = ["ok.wav", "bad.wav", "bare.wav", "spare.wav", "more/extra.m4a", "._ok.wav"]
    result = crowd(tmp_path, *rows, audio=audio).verify("labels.jsonl")
    assert len(result.rows) == 7
    assert reasons(result.rows) == {
        "ok.wav": None,
        "gone.wav": "incomplete",
        "bad.wav": "no_label",
        "bare.wav": None,
        "labels.jsonl": "unrecognized",
        "spare.wav": None,
        "extra.m4a": None,
    }
    assert "labels.jsonl, line 3: `aya`" in result.rows[2].rejection.detail
    assert "._ok.wav" in notes(result)["Litter"].text


def test_a_file_that_unread_labels_may_name_is_not_taken(tmp_path):
    for name in ("train", "test"):
        put(tmp_path / "corpus", f"{name}.wav")
        put(tmp_path / "corpus", f"{name}.jsonl", data=jsonl(label(f"{name}.wav")))
    clips = Run(tmp_path, "crowd", "corpus/train.jsonl").clips()
    assert reasons(clips) == {"train.wav": None, "test.wav": "no_label"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_is_found_as_windows_names_it(tmp_path, encoding):
    text = "file;sura;aya\r\n.\\clips\\A.WAV;1;1\r\n"
    put(tmp_path / "corpus", "labels.csv", data=text.encode(encoding))
    put(tmp_path / "corpus", "clips/a.wav", "~$labels.csv")
    (clip,) = Run(tmp_path, "crowd").clips()
    assert (clip.id, clip.rejection) == (f"src/a-{sha256('clips/a.wav')[:12]}", None)


@pytest.mark.parametrize("file", ["../corpus2/x.wav", "..\\corpus2\\x.wav", "ABSOLUTE", "s3://b/x"])
def test_a_path_cannot_leave_the_corpus(tmp_path, file):
    put(tmp_path, "corpus2/x.wav")
    file = file.replace("ABSOLUTE", str(tmp_path / "corpus2/x.wav"))
    (clip,) = crowd(tmp_path, label(file)).clips()
    assert "outside the corpus" in clip.rejection.detail
    assert (clip.sha256, clip.blob.path) == (None, str(tmp_path / "corpus/labels.jsonl"))


def test_audio_beside_the_corpus_is_not_its_own(tmp_path):
    put(tmp_path, "audio/a.wav", "holiday/song.mp3")
    assert reasons(crowd(tmp_path, label("../audio/a.wav")).clips()) == {"a.wav": None}


def test_repeats_get_distinct_ids_whatever_the_order(tmp_path):
    rows = [label("a.wav", 1), label("a.wav", 2), label("a.wav", 1)]
    found = [
        sorted(
            (clip.id.partition("~")[2], clip.claim.aya, clip.rejection and clip.rejection.reason)
            for clip in crowd(tmp_path, *order, audio=["a.wav"]).clips()
        )
        for order in (rows, rows[1:] + rows[:1])
    ]
    assert found[0] == found[1] == [("", 1, None), ("2", 1, "duplicate"), ("3", 2, None)]


@pytest.mark.parametrize("path", ["corpus", "corpus/labels", "corpus/labels/tlog.jsonl"])
def test_shards_have_their_audio_in_the_tlog_layout(tmp_path, path):
    audio = ["00002/a.wav", "00002/spare.wav", "00010/b.wav", "00011/unlisted.wav"]
    put(tmp_path / "corpus/audio/tlog", *audio)
    put(tmp_path / "corpus/audio/iqraeval", "dev/other.wav")
    rows = jsonl(label("b.wav", shard=10), label("a.wav", shard="2"), label("c.wav", shard=2))
    put(tmp_path / "corpus/labels", "tlog.jsonl", data=rows)
    run = Run(tmp_path, "crowd", path)
    assert {n.removeprefix("labels/"): reasons(run.verify(n).rows) for n in run.source.names()} == {
        "tlog.jsonl": {"unlisted.wav": None},
        "tlog.jsonl/00002": {"a.wav": None, "c.wav": "incomplete", "spare.wav": None},
        "tlog.jsonl/00010": {"b.wav": None},
    }


def test_a_changed_row_leaves_the_other_shards_rows_as_they_were(tmp_path):
    def shards(*first):
        run = crowd(tmp_path, *first, label("b.wav", shard=2), label("gone.wav", shard=2))
        return [run.verify(name).rows for name in run.source.names()]

    put(tmp_path / "corpus", "a.wav", "b.wav")
    before = shards(label("a.wav", 1, shard=1))
    after = shards(label("new.wav", shard=1), label("a.wav", 2, shard=1))
    assert before[0] != after[0]
    assert before[1] == after[1]


def test_reads_and_listings_do_not_grow_with_the_shards(tmp_path):
    calls = Counter()

    class Counting(Store):
        def list(self, folder):
            calls[folder] += 1
            return super().list(folder)

        def read(self, location, *more, **options):
            calls[location] += 1
            return super().read(location, *more, **options)

    names = [f"{n}.wav" for n in range(20)]
    crowd(tmp_path, *(label(name, shard=n) for n, name in enumerate(names)), audio=names)
    put(tmp_path / "corpus", "SHA256SUMS", data="".join(f"{sha256(n)}  {n}\n" for n in names))
    assert reasons(Run(tmp_path, "crowd", store=Counting()).clips()) == dict.fromkeys(names)
    assert calls.pop(str(tmp_path / "corpus/labels.jsonl")) == 3  # to tell, parse and hash it
    assert set(calls.values()) == {1}


@pytest.mark.parametrize(
    ("name", "data"), [("ages.csv", "speaker,age\ns1,30\n"), ("log.jsonl", jsonl({"step": 1}))]
)
def test_an_unrelated_table_is_named_and_fails_nothing_unless_it_is_alone(tmp_path, name, data):
    put(tmp_path / "corpus", name, data=data)
    with pytest.raises(BadInputError, match=name):
        Run(tmp_path, "crowd").clips()
    run = crowd(tmp_path, label("a.wav"), audio=["a.wav"])
    assert reasons(run.clips()) == {"a.wav": None}
    assert name in run.notes()
    put(tmp_path / "corpus", name, data=data * 2)
    assert Run(tmp_path, "crowd").source.files("labels.jsonl") == run.source.files("labels.jsonl")


@pytest.mark.parametrize(
    "data",
    [b"\xff\xd8\xff", "<html>", "", jsonl({"file": "a.wav", "verse": 1}), jsonl({"path": "b.wav"})],
)
def test_a_bad_label_file_fails_only_its_partition(tmp_path, data):
    put(tmp_path / "corpus", "more.jsonl", data=data)
    run = crowd(tmp_path, label("a.wav"), audio=["a.wav"])
    assert run.source.names() == ["labels.jsonl", "more.jsonl"]
    assert reasons(run.verify("labels.jsonl").rows) == {"a.wav": None}
    with pytest.raises(BadInputError, match=r"more\.jsonl"):
        run.verify("more.jsonl")


def test_a_label_file_that_is_not_as_listed_fails(tmp_path):
    put(tmp_path / "corpus", "SHA256SUMS", data=f"{sha256('whole')}  labels.jsonl")
    with pytest.raises(BadInputError, match="SHA256SUMS says"):
        crowd(tmp_path, label("a.wav"), audio=["a.wav"]).clips()


def test_a_bucket_gives_the_same_clips_as_a_folder(tmp_path, s3):
    corpus = tmp_path / "corpus"
    put(corpus, "audio/tlog/00001/a.wav", "audio/tlog/00001/b.wav", "audio/tlog/00001/spare.wav")
    put(corpus, "audio/tlog/00001/SHA256SUMS", data=f"{sha256('other')}  b.wav")
    rows = [label(name, shard=1) for name in ("a.wav", "b.wav", "gone.wav")]
    put(corpus, "labels/tlog.jsonl", data=jsonl(*rows))
    put_parquet(corpus / "data/0.parquet", [tlog_row("1_1_1.wav", b"x")])
    upload(corpus, s3)
    remote = Run(tmp_path, "crowd", s3).clips()
    assert len(remote) == 5
    assert repr(remote).replace(s3, str(corpus)) == repr(Run(tmp_path, "crowd").clips())
    with BlobReader(Store()) as reader:
        assert reader.read(remote[0].blob) == b"x"


def test_ids_are_the_same_wherever_the_corpus_lies(tmp_path):
    here = crowd(tmp_path / "a", label("a.wav"), label("gone.wav"), "{", audio=["a.wav"]).clips()
    shutil.copytree(tmp_path / "a/corpus", tmp_path / "b/moved")
    assert [c.id for c in Run(tmp_path / "b", "crowd", "moved").clips()] == [c.id for c in here]


def test_tlog_parquet_is_read_in_place(tmp_path):
    rows = [
        tlog_row("2_255_7.wav", b"one"),
        tlog_row("2_255_7.wav", b"two"),
        tlog_row("2_255_7.wav", b"one"),
        tlog_row("-1_-1_8.m4a", b"three"),
        tlog_row("-1_-1_9.wav", b"four", None),
        tlog_row("1_1_5.wav", None),
        tlog_row("1_1_5.wav", b""),
        {"audio": None, "label": "words"},
        tlog_row(None, b"five"),
    ]
    put_parquet(tmp_path / "corpus/data/train-0.parquet", rows, row_group_size=4)
    clips = Run(tmp_path, "crowd").clips()
    assert [clip.rejection and clip.rejection.reason for clip in clips] == [
        *(None, None, "duplicate", None, None, "incomplete", "incomplete", "incomplete", None)
    ]
    assert clips[1].id == f"src/2_255_7-{sha256('two')[:12]}"
    assert clips[1].claim == Claim(riwaya=Riwaya.HAFS, sura=2, aya=255, text="words")
    assert clips[3].claim == Claim(riwaya=Riwaya.HAFS, text="words")
    with BlobReader(Store()) as reader:
        kept = [reader.read(clip.blob) for clip in clips if not clip.rejection]
    assert kept == [b"one", b"two", b"three", b"four", b"five"]


def test_a_parquet_shard_may_use_any_heading_that_a_label_file_may(tmp_path):
    cells = {"Speaker ID": "s1", "subset": "test", "riwayah": "Warsh"}
    put_parquet(tmp_path / "corpus/0.parquet", [tlog_row("1_1_1.wav", b"x") | cells])
    (clip,) = Run(tmp_path, "crowd").clips()
    assert (clip.speaker, clip.split, clip.claim.riwaya) == ("s1", "test", "warsh")


def test_a_bad_parquet_shard_fails_only_its_partition(tmp_path):
    corpus = tmp_path / "corpus"
    for name in ("good", "listed"):
        put_parquet(corpus / f"{name}.parquet", [tlog_row("1_1_1.wav", b"x")])
    put_parquet(corpus / "other.parquet", [{"audio": b"x", "words": "y"}])
    put_parquet(corpus / "renamed.parquet", [{"sound": {"bytes": b"x"}, "label": "y"}])
    put(corpus, "cut.parquet", data=(corpus / "good.parquet").read_bytes()[:-20])
    put(corpus, "listed.parquet.sha256", data=sha256("something else"))
    run = Run(tmp_path, "crowd")
    assert reasons(run.verify("good.parquet").rows) == {"good.parquet": None}
    causes = {"cut": "not a whole", "listed": "SHA256 is", "other": "`label`", "renamed": "`audio`"}
    for name, said in causes.items():
        with pytest.raises(BadInputError, match=f"{name}.parquet.*{said}"):
            run.verify(f"{name}.parquet")


@pytest.mark.parametrize("row", [{"speaker": "s1", "age": 30}, {"audio": b"x", "sentence": "y"}])
def test_an_unrelated_parquet_file_is_named_and_fails_nothing_unless_it_is_alone(tmp_path, row):
    put_parquet(tmp_path / "corpus/extra.parquet", [row])
    with pytest.raises(BadInputError, match=r"extra\.parquet"):
        Run(tmp_path, "crowd").clips()
    run = crowd(tmp_path, label("a.wav"), audio=["a.wav"])
    assert reasons(run.clips()) == {"a.wav": None}
    assert "extra.parquet" in notes(run.verify("extra.parquet"))["Other tables"].text


def test_the_real_recordings(tmp_path, shared):
    clips = Run(tmp_path, "crowd", shared / "crowd").clips()
    assert [clip.rejection for clip in clips] == [None] * 52
    assert clips[-1].claim == Claim(riwaya=Riwaya.HAFS, sura=112, aya=2, aya_end=3)
