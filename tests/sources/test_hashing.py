import errno
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tahqiq.core.clips import Clip
from tahqiq.core.progress import Progress
from tahqiq.sources.checksums import Checksums
from tahqiq.sources.hashing import Hasher
from tahqiq.store import Store
from tahqiq.store.tables import to_table
from tests.builders import make_config, make_context
from tests.sources.builders import Run, md5, put, put_parquet, reasons, sha256


class Watched(Store):
    """Records what is read in full, and can fail at one file."""

    def __init__(self, failing=None):
        super().__init__()
        self.opened, self.failing = [], failing

    def open_whole(self, location):
        if Path(location).name == self.failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        self.opened.append(Path(location).name)
        return super().open_whole(location)


def opened(folder):
    run = Run(folder, store=Watched())
    run.clips()
    return sorted(run.store.opened)


def test_only_a_replaced_file_is_hashed_again(tmp_path):
    put(tmp_path / "corpus/A", "001001.mp3", "001002.mp3")
    assert opened(tmp_path) == ["001001.mp3", "001002.mp3"]
    assert opened(tmp_path) == []
    put(tmp_path / "corpus/A", "001002.mp3", data="new")
    assert opened(tmp_path) == ["001002.mp3"]
    assert Run(tmp_path).clips()[1].sha256 == sha256("new")


def test_a_list_that_arrives_later_is_checked(tmp_path):
    put(tmp_path / "corpus/A", "001001.mp3", "001002.mp3")
    Run(tmp_path).clips()
    lines = f"{md5('001001.mp3')}  001001.mp3\n{md5('x')}  001002.mp3"
    put(tmp_path / "corpus/A", "000_checksum.md5", data=lines)
    assert reasons(Run(tmp_path).clips()) == {"001001.mp3": None, "001002.mp3": "checksum"}


def test_a_full_disk_blames_no_file_and_loses_no_work(tmp_path):
    put(tmp_path / "corpus/A", "001001.mp3", "001002.mp3", "001003.mp3")
    with pytest.raises(OSError, match="No space"):
        Run(tmp_path, store=Watched(failing="001003.mp3")).clips()
    assert opened(tmp_path) == ["001003.mp3"]


def test_an_emptied_memo_is_made_again(tmp_path):
    put(tmp_path / "corpus/A", "001001.mp3")
    opened(tmp_path)
    (memo,) = (tmp_path / "out").rglob("hashes-v2.parquet")
    memo.write_bytes(b"")
    assert opened(tmp_path) == ["001001.mp3"]


def put_shard(folder, *sounds):
    rows = [{"audio": {"bytes": data, "path": "112_1_7.wav"}, "label": ""} for data in sounds]
    put_parquet(folder / "corpus/a.parquet", rows)


def clips_and_hashing(folder):
    """Returns a crowd's clips, and the names of the tasks that hashed something for them."""
    tasks = []

    class Noted(Progress):
        def task(self, description, total):
            tasks.append(description)
            return super().task(description, total)

    return Run(folder, "crowd").verify("a.parquet", progress=Noted()).rows, tasks


def test_the_rows_of_a_parquet_shard_are_hashed_once(tmp_path):
    put_shard(tmp_path, b"one", None, b"three")
    clips, tasks = clips_and_hashing(tmp_path)
    assert [clip.sha256 for clip in clips] == [sha256("one"), None, sha256("three")]
    assert tasks == ["Hashing", "Reading rows"]
    assert clips_and_hashing(tmp_path) == (clips, [])
    put_shard(tmp_path, b"one", b"two", b"three")
    assert Run(tmp_path, "crowd").clips()[1].sha256 == sha256("two")


def test_format_1_gives_the_hash_of_a_shard_but_never_those_of_other_rows(tmp_path):
    """A run was killed after it hashed a replaced shard, and the output has since been copied."""
    put_shard(tmp_path, b"uno", None, b"tres")
    replaced = Run(tmp_path, "crowd").clips()
    put_shard(tmp_path, b"one", None, b"three")
    clips = Run(tmp_path, "crowd").clips()
    (memo,) = (tmp_path / "out").rglob("hashes-v2.parquet")
    old = pq.read_table(memo).drop_columns("rows").replace_schema_metadata()
    old = old.set_column(0, "path", pa.array([clips[0].blob.path]))
    memo.unlink()
    pq.write_table(old, memo.with_name("hashes-v1.parquet"))
    receipt = {"tahqiq": json.dumps({"format_version": 1})}
    verified = to_table(Clip, replaced).replace_schema_metadata(receipt)
    pq.write_table(verified, memo.with_name("verified.parquet"))

    assert clips_and_hashing(tmp_path) == (clips, ["Reading rows"])
    assert clips_and_hashing(tmp_path) == (clips, [])
    assert [file.name for file in memo.parent.glob("hashes*")] == [memo.name]


def test_bit_rot_stays_rejected_until_the_file_is_replaced(tmp_path):
    config, path = make_config(tmp_path), str(tmp_path / "a.mp3")

    def rejection(entry, rehash=False):
        hasher = Hasher(make_context(config, rehash=rehash))
        return hasher.hash_files([entry], Checksums({}))[path].rejection

    put(tmp_path, "a.mp3", data="good")
    unchanged = Store().stat(path)
    assert rejection(unchanged) is None
    put(tmp_path, "a.mp3", data="g00d")
    assert rejection(unchanged) is None
    assert rejection(unchanged, rehash=True).reason == "checksum"
    assert sha256("good") in rejection(unchanged).detail
    assert rejection(unchanged, rehash=True).reason == "checksum"
    put(tmp_path, "a.mp3", data="a new take")
    assert rejection(Store().stat(path)) is None


def test_a_digest_taken_by_the_caller_shows_rot_too(tmp_path):
    put(tmp_path, "a.tar")
    context, entry = make_context(make_config(tmp_path)), Store().stat(str(tmp_path / "a.tar"))
    assert Hasher(context).observe(entry, sha256("a")) is None
    assert Hasher(context).observe(entry, sha256("b")).reason == "checksum"


def test_the_digest_of_every_edited_table_is_saved_though_no_audio_is_new(tmp_path):
    put(tmp_path / "corpus", "a.wav")
    put(tmp_path / "corpus", "wav.scp", data="a a.wav")
    for text, speaker in (("a Hello", "a Ann"), ("a Goodbye", "a Barbara")):
        put(tmp_path / "corpus", "text", data=text)
        put(tmp_path / "corpus", "utt2spk", data=speaker)
        Run(tmp_path, "speech").clips()
        (memo,) = (tmp_path / "out").rglob("hashes-v2.parquet")
        assert {sha256(text), sha256(speaker)} <= set(pq.read_table(memo)["sha256"].to_pylist())
