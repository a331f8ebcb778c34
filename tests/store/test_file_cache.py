"""The local cache of remote files, and what a killed writer leaves on disk."""

import multiprocessing
import os
import signal

import pytest

from tahqiq.store import Entry, Store
from tahqiq.store.file_cache import FileCache
from tahqiq.store.local import PARTIAL_SUFFIX

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TAHQIQ_CACHE", str(tmp_path))
    return FileCache(max_bytes=350)


def entry(name):
    return Entry(f"s3://bucket/{name}", 100, "stamp", 0)


def use(cache, name):
    return cache.open(entry(name), lambda sink: sink.write(name.encode() * 100))


def held(cache):
    return "".join(name for name in "abcdefgh" if cache.path_of(entry(name)).exists())


def bytes_held(cache):
    return sum(path.stat().st_size for path in cache.path_of(entry("a")).parent.iterdir())


def in_processes(*targets):
    children = [multiprocessing.get_context("fork").Process(target=target) for target in targets]
    for child in children:
        child.start()
    for child in children:
        child.join()
    return [child.exitcode for child in children]


def die_writing(sink):
    sink.write(b"half")
    sink.flush()
    os.kill(os.getpid(), signal.SIGKILL)


def test_the_least_recently_used_copy_goes_first(cache):
    for name in "abcad":
        use(cache, name).close()
    assert held(cache) == "acd"


def test_a_copy_in_use_stays_and_the_bound_holds(cache):
    with use(cache, "a"), use(cache, "b"):
        for name in "cde":
            use(cache, name).close()
        assert held(cache) == "abe"
        with use(cache, "e"):
            assert use(cache, "f") is None


def test_a_killed_download_is_never_served_and_is_cleared_away(cache):
    killed = in_processes(
        *(lambda name=name: cache.open(entry(name), die_writing) for name in "ab")
    )
    assert killed == [-signal.SIGKILL] * 2
    for name in "acd":
        with use(cache, name) as stream:
            assert stream.read() == name.encode() * 100
    assert (held(cache), bytes_held(cache)) == ("acd", 300)


def test_a_copy_that_a_power_cut_emptied_is_fetched_again(cache):
    use(cache, "a").close()
    cache.path_of(entry("a")).write_bytes(b"")
    with use(cache, "a") as stream:
        assert stream.read() == b"a" * 100


def test_processes_that_crowd_one_cache_read_the_right_bytes_within_its_bound(cache):
    def churn(names):
        for name in names * 10:
            with use(cache, name) as stream:
                assert stream.read() == name.encode() * 100

    assert in_processes(lambda: churn("abcdef"), lambda: churn("hgfeda")) == [0, 0]
    assert bytes_held(cache) <= 350


def test_a_killed_writers_partial_file_is_removed_and_a_live_ones_is_not(tmp_path):
    def killed():
        with Store().create(str(tmp_path / "dead")) as stream:
            die_writing(stream)

    assert in_processes(killed) == [-signal.SIGKILL]
    with Store().create(str(tmp_path / "slow")) as stream:
        for partial in tmp_path.glob(f"*{PARTIAL_SUFFIX}"):
            os.utime(partial, (0, 0))
        Store().write(str(tmp_path / "next"), b"")
        stream.write(b"done")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["next", "slow"]


def test_links_that_lead_in_circles_do_not_trap_a_walk(tmp_path):
    for folder, other in ("ab", "ba"):
        Store().write(str(tmp_path / folder / "file"), b"")
        (tmp_path / folder / "link").symlink_to(tmp_path / other)
    (tmp_path / "a/self").symlink_to("self")
    found = [entry.path for entry in Store().walk(str(tmp_path / "a"))]
    assert found == [str(tmp_path / "a" / name) for name in ("file", "link/file", "self")]
