import errno
from pathlib import Path

import pytest

from tahqiq.sources.checksums import Checksums
from tahqiq.sources.hashing import Hasher
from tahqiq.store import Store
from tests.builders import make_config, make_context
from tests.sources.builders import Run, md5, put, reasons, sha256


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
