"""What every backend promises."""

import io
import multiprocessing
import pickle
import random
import zipfile

import pytest

from tahqiq.core.errors import ConfigError
from tahqiq.core.parallel import map_threads
from tahqiq.store import Listing, Store, relative_to, s3
from tests.store.places import everywhere, where_writable

DATA = random.Random(0).randbytes(1_500_000)


@everywhere
def test_listings_are_sorted_and_agree_with_stat(place):
    names = ["a/b c+%20#?.txt", "a/d/e", "a/z", "a/سورة", "ab", "b"]
    for name in reversed(names):
        place.put(name, name.encode())
    store = Store()

    top, inner = store.list(place.root), store.list(f"{place.root}/a")

    assert [entry.name for entry in top.files] == ["ab", "b"]
    assert (top.folders, inner.folders) == ((f"{place.root}/a",), (f"{place.root}/a/d",))
    assert [relative_to(entry.path, place.root) for entry in store.walk(place.root)] == names
    for entry in inner.files:
        assert store.stat(entry.path) == entry
        assert store.read(entry.path) == relative_to(entry.path, place.root).encode()


@everywhere
def test_what_is_not_there(place):
    file, store, absent = place.put("a/b", b"1"), Store(), f"{place.root}/absent"
    assert store.list(absent) == store.list(file) == Listing()
    assert store.walk(absent) == ()
    assert [store.stat(where) for where in (absent, place.root, f"{place.root}/a")] == [None] * 3
    for use in (store.read, store.open, store.open_whole):
        with pytest.raises(FileNotFoundError, match="absent"):
            use(absent)


@everywhere
@pytest.mark.parametrize("data", [b"", b"0123456789"])
def test_ranges_end_where_the_file_does(place, data):
    location, store = place.put("f", data), Store()
    for offset, size in [(0, None), (3, None), (0, 4), (3, 4), (3, 0), (8, 9), (10, 1), (99, None)]:
        assert store.read(location, offset, size) == data[offset:][:size]
    with store.open(location) as stream, store.open_whole(location) as whole:
        assert stream.read() == whole.read() == data


@everywhere
def test_a_stream_behaves_as_a_file_under_any_seeks(place):
    chance, model = random.Random(1), io.BytesIO(DATA)
    with Store().open(place.put("f", DATA)) as stream:
        for _ in range(25):
            move = chance.choice(
                [(chance.randrange(len(DATA)), 0), (chance.randrange(99_999), 1), (-70_000, 2)]
            )
            size = chance.choice([1, 512, 70_000, 400_000])
            assert stream.seek(*move) == model.seek(*move)
            assert stream.read(size) == model.read(size)
            assert stream.readline() == model.readline()


@everywhere
def test_a_file_too_short_to_be_a_zip_is_told_as_such(place):
    with Store().open(place.put("f", b"PK")) as stream, pytest.raises(zipfile.BadZipFile):
        zipfile.ZipFile(stream)


@everywhere
def test_a_replaced_file_has_a_new_stamp_and_new_bytes(place):
    location, store = place.put("f", b"old"), Store()
    before = store.stat(location)
    store.open_whole(location).close()
    place.put("f", b"new")
    assert store.read(location) == b"new"
    assert store.stat(location).stamp != before.stamp
    with store.open_whole(location) as stream:
        assert stream.read() == b"new"


@everywhere
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_used_store_serves_threads_forks_and_pickles(place):
    store = Store()
    locations = [place.put(str(number), b"%d" % number) for number in range(8)]
    expected = [b"%d" % number for number in range(8)]
    assert list(map_threads(store.read, locations, 8)) == expected
    assert pickle.loads(pickle.dumps(store)).read(locations[1]) == b"1"

    fork = multiprocessing.get_context("fork")
    results = fork.Queue()
    child = fork.Process(target=lambda: results.put([store.read(where) for where in locations]))
    child.start()
    assert [store.read(where) for where in locations] == results.get(timeout=120) == expected
    child.join()


@where_writable
def test_a_file_appears_whole_or_not_at_all(place):
    location, store = place.put("d/f", b"old"), Store()

    def write(is_interrupted):
        with store.create(location) as stream:
            stream.write(b"new")
            stream.flush()
            assert [store.read(entry.path) for entry in store.walk(place.root)] == [b"old"]
            if is_interrupted:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(is_interrupted=True)
    store.open_whole(location).close()
    write(is_interrupted=False)
    with store.open_whole(location) as stream:
        assert stream.read() == b"new"
    store.delete(location)
    store.delete(location)
    assert store.walk(place.root) == ()


@where_writable
def test_a_large_file_may_be_sought_in_and_closed_by_its_writer(place, monkeypatch):
    monkeypatch.setattr(s3, "PART_BYTES", 5 * 2**20)
    store, location = Store(), f"{place.root}/f"
    with store.create(location) as stream, stream:
        stream.write(DATA * 4)
        stream.seek(0)
        stream.write(b"head")
    store.list(place.root)
    with store.open_whole(location) as stream:
        assert stream.read() == b"head" + (DATA * 4)[4:]


def test_an_unknown_scheme_is_named():
    with pytest.raises(ConfigError, match="gs://b/k is not a path"):
        Store().read("gs://b/k")
