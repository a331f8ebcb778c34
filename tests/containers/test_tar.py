import gzip
import hashlib
import math
import random
import tarfile
import tracemalloc
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.core.errors import BadInputError, TransientError
from tahqiq.core.items import Blob
from tahqiq.store import Store
from tahqiq.store.containers import compression, tar_headers
from tahqiq.store.containers.tar import index_tar
from tahqiq.store.containers.tar_headers import read_headers
from tahqiq.store.containers.tar_reader import TarReader
from tests.containers.tars import COMPRESSORS, tar_bytes, write_tar

FILES = {"BZh-a.bin": random.Random(0).randbytes(3000), "./d/empty": b"", "سورة.txt": b"x" * 512}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def headers_of(data):
    return list(read_headers(lambda offset, size: data[offset : offset + size], "t.tar"))


def index_bytes(folder, data):
    (folder / "t.tar").write_bytes(data)
    return index_tar(Store(), str(folder / "t.tar"), algorithms=["sha256"])


def blobs_of(path):
    return [Blob(path, m.name, m.offset, m.size) for m in index_tar(Store(), path).members]


@pytest.mark.parametrize("chunk", [700, 2**22])
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_tar_is_hashed_indexed_and_read_in_any_order(tmp_path, monkeypatch, suffix, chunk):
    monkeypatch.setattr(compression, "CHUNK_BYTES", chunk)
    monkeypatch.setattr("tahqiq.store.containers.tar.CHUNK_BYTES", chunk)
    data = COMPRESSORS[suffix](tar_bytes(FILES))
    path = tmp_path / "named-plain.tar"
    path.write_bytes(data)
    amounts = []

    index = index_tar(Store(), str(path), amounts.append, algorithms=["sha256"])

    assert (index.digests, sum(amounts)) == ({"sha256": sha256(data)}, len(data))
    assert {m.name: m.sha256 for m in index.members} == {n: sha256(d) for n, d in FILES.items()}
    with closing(TarReader(Store(), str(path))) as tar:
        for blob in reversed(blobs_of(str(path))):
            assert tar.read(blob) == FILES[blob.member]
        assert tar.headers() == [member[:3] for member in index.members]


def test_many_batches_keep_their_order_and_damage_in_any_of_them_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("tahqiq.store.containers.tar.CHUNK_BYTES", 6000)
    files = [(str(number), bytes([number]) * 4096) for number in range(40)]
    data = tar_bytes(files)
    members = index_bytes(tmp_path, data).members
    assert [(m.name, m.sha256) for m in members] == [(n, sha256(d)) for n, d in files]
    for member in members:
        with pytest.raises(BadInputError, match=f"cut short after the header of '{member.name}'"):
            index_bytes(tmp_path, data[: member.offset + 1])


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_long_names_are_whole_and_folders_are_passed_over(tmp_path, format):
    folder = tarfile.TarInfo("d")
    folder.type = tarfile.DIRTYPE
    name = "d" * 120 + "/" + "n" * 90
    index = index_bytes(tmp_path, tar_bytes([(folder, b""), (name, b"1"), ("b", b"2")], format))
    assert [member.name for member in index.members] == [name, "b"]
    with closing(TarReader(Store(), str(tmp_path / "t.tar"))) as tar:
        assert tar.read_many(blobs_of(str(tmp_path / "t.tar"))) == [b"1", b"2"]


def test_a_tar_cut_anywhere_before_its_end_marker_is_whole_fails(tmp_path):
    data = tar_bytes(FILES)
    last = headers_of(data)[-1]
    for length in range(0, last.offset + last.size + 1024, 256):
        with pytest.raises(BadInputError, match=r"t\.tar is cut short"):
            index_bytes(tmp_path, data[:length])


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
@pytest.mark.parametrize("lost", [1, 1000])
def test_a_compressed_tar_cut_short_fails(tmp_path, suffix, lost):
    with pytest.raises(BadInputError, match="cut short"):
        index_bytes(tmp_path, COMPRESSORS[suffix](tar_bytes(FILES))[:-lost])


def test_a_flipped_bit_under_compression_fails(tmp_path):
    data = bytearray(gzip.compress(tar_bytes(FILES), compresslevel=0))
    data[2000] ^= 1
    with pytest.raises(BadInputError, match="damaged"):
        index_bytes(tmp_path, data)


def test_a_flipped_bit_anywhere_in_a_header_fails():
    data = tar_bytes(FILES)
    start = headers_of(data)[1].offset - 512
    for position in range(start, start + 512):
        damaged = bytearray(data)
        damaged[position] ^= 1
        with pytest.raises(BadInputError, match=r"damaged header at byte 3,584.*BZh-a\.bin"):
            headers_of(bytes(damaged))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:3584] + bytes(1024) + data[4608:], "past an end marker"),
        (lambda data: data + data, "joined with `cat`"),
        (lambda data: data[:2000] + bytes(2**21), "unfinished download"),
        (lambda data: b"<html>" * 200, "not a tar"),
    ],
)
def test_other_damage_is_named(tmp_path, damage, cause):
    with pytest.raises(BadInputError, match=cause):
        index_bytes(tmp_path, damage(tar_bytes(FILES)))


@pytest.mark.parametrize(
    "name", ["../a", "/tmp/a", "a/../../b", "..\\a", "C:\\a", "d" * 200 + "/.."]
)
def test_escaping_paths_are_refused(name):
    with pytest.raises(BadInputError, match="outside the tar"):
        headers_of(tar_bytes({name: b"x"}))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_are_refused(kind):
    link = tarfile.TarInfo("link")
    link.type, link.linkname = kind, "elsewhere" * 20
    with pytest.raises(BadInputError, match="'link', which is a link"):
        headers_of(tar_bytes([(link, b"")]))


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_size_past_the_limit_is_refused_from_the_header_alone(format, kind):
    huge = tarfile.TarInfo("huge")
    huge.type, huge.size = kind, 2**40 if kind == tarfile.REGTYPE else 2**30
    with pytest.raises(BadInputError, match="past the limit"):
        headers_of(huge.tobuf(format))


def test_too_long_a_name_and_too_many_members_are_refused(monkeypatch):
    with pytest.raises(BadInputError, match="limit of 4,096 characters"):
        headers_of(tar_bytes({"n" * 5000: b""}))
    monkeypatch.setattr(tar_headers, "MAX_MEMBERS", 3)
    assert len(headers_of(tar_bytes([("س", b"")] * 3))) == 3
    with pytest.raises(BadInputError, match="limit of 3 entries"):
        headers_of(tar_bytes([("a", b"")] * 4))


def test_a_tar_that_unpacks_without_end_is_refused_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "_FREE_BYTES", 2**26)
    huge = tarfile.TarInfo("zeros")
    huge.size = 2**31
    data = gzip.compress(huge.tobuf()) + gzip.compress(bytes(2**22)) * 512
    tracemalloc.start()
    with pytest.raises(BadInputError, match="limit of 200 times"):
        index_bytes(tmp_path, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25 + 2**23


def test_a_replaced_tar_gives_an_error_and_no_other_members_bytes(tmp_path):
    path = write_tar(tmp_path / "t.tar", {"a": b"1", "b": b"2"})
    blob = blobs_of(path)[0]
    write_tar(tmp_path / "t.tar", {"b": b"2", "a": b"1"})
    with closing(TarReader(Store(), path)) as tar, pytest.raises(BadInputError, match="changed"):
        tar.read(blob)


def test_junk_after_a_compressed_stream_counts_in_the_digest(tmp_path):
    data = COMPRESSORS[".bz2"](tar_bytes(FILES)) + b"junk" * 100_000
    assert index_bytes(tmp_path, data).digests["sha256"] == sha256(data)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_on_s3_a_broken_read_is_not_taken_for_damage(s3, s3_proxy, suffix):
    store, path, large = Store(cache_gb=0), f"{s3}/t.tar", random.Random(0).randbytes(300_000)
    store.write(path, COMPRESSORS[suffix](tar_bytes({"a": large, "b": b"2"})))
    with closing(TarReader(store, path)) as tar:
        assert tar.read_many(blobs_of(path)) == [large, b"2"]

    # The first request is answered in full, so that the fault comes through the decompressor.
    s3_proxy.drop("t.tar", after_bytes=2**20, then=lambda: s3_proxy.fail("t.tar", times=math.inf))
    with pytest.raises(TransientError):
        index_tar(store, path, rehash=True)


NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0/\\."), min_size=1, max_size=150)


@given(
    st.lists(st.tuples(NAMES, st.binary(max_size=1100)), max_size=4),
    st.sampled_from([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]),
)
def test_whatever_tarfile_writes_is_read_back(members, format):
    data = tar_bytes(members, format)
    assert [(h.name, data[h.offset : h.offset + h.size]) for h in headers_of(data)] == members


@given(
    st.binary(max_size=40)
    | st.from_regex(rb"(-?\d{1,2} (size|path|)=-?\w{0,4}\n)+", fullmatch=True)
)
def test_any_extended_header_gives_members_inside_the_tar_or_a_clear_error(records):
    extended = tarfile.TarInfo("x")
    extended.type = tarfile.XHDTYPE
    data = tar_bytes([(extended, records), ("a", b"1")])
    with suppress(BadInputError):
        assert all(0 < h.offset <= h.offset + h.size < len(data) for h in headers_of(data))
