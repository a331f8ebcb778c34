"""Faults and request counts of buckets and repositories."""

import io
import math
import os
import random
import zipfile
from functools import partial
from pathlib import Path

import pytest

from tahqiq.core.errors import ConfigError, TransientError
from tahqiq.core.parallel import map_threads
from tahqiq.store import Store, download, s3
from tests.s3 import client
from tests.store.places import on, on_buckets, where_remote

DATA = random.Random(0).randbytes(2_000_000)


def read_stream(stream):
    with stream:
        return b"".join(iter(lambda: stream.read(100_000), b""))


def served(place):
    """The requests that brought a file's bytes. The hub first redirects, with no body."""
    return [asked for asked in place.proxy.gets() if asked.sent and "/api/" not in asked.path]


def file_on(place, data=DATA):
    """A file's location, and what the path of a request for its bytes holds."""
    location = place.put("the-file", data)
    place.proxy.reset()
    return location, "cdn/the-file" if location.startswith("hf") else "the-file"


@where_remote
@pytest.mark.parametrize("how", ["read", "open", "open_whole"])
def test_a_dropped_read_resumes_where_it_broke(place, how):
    location, path = file_on(place)
    place.proxy.drop(path, after_bytes=download.CHUNK_BYTES, times=math.inf)
    got = getattr(Store(), how)(location)
    assert (got if how == "read" else read_stream(got)) == DATA
    assert len(served(place)) > download.MAX_ATTEMPTS
    assert sum(asked.sent for asked in served(place)) == len(DATA)


@where_remote
def test_a_read_that_makes_no_headway_gives_up_and_leaves_no_copy(place):
    (location, path), store = file_on(place), Store()
    place.proxy.drop(path, after_bytes=0, times=math.inf)
    with pytest.raises(TransientError, match="the-file"):
        store.open_whole(location)
    assert len(place.proxy.gets(path)) == download.MAX_ATTEMPTS
    place.proxy.reset()
    assert read_stream(store.open_whole(location)) == DATA


@where_remote
def test_a_file_replaced_mid_read_is_never_spliced(place):
    location, path = file_on(place)
    place.proxy.drop(path, after_bytes=1_000_000, then=lambda: place.put("the-file", DATA[::-1]))
    with pytest.raises(TransientError, match="the-file changed while"):
        Store().read(location)


@where_remote
def test_a_file_replaced_since_its_listing_is_read_as_it_now_is(place):
    (location, _), store = file_on(place), Store()
    store.list(place.root)
    place.put("the-file", b"new")
    assert read_stream(store.open_whole(location)) == b"new"


@where_remote
def test_server_errors_are_tried_again_but_not_for_ever(place):
    (location, path), store = file_on(place), Store()
    place.proxy.fail(path, status=503, times=2)
    assert store.read(location) == DATA
    place.proxy.fail(path, times=math.inf)
    with pytest.raises(TransientError, match=r"server failed on .*the-file"):
        store.read(location)


@where_remote
def test_a_listed_file_crosses_the_network_once_with_no_other_request(place):
    (location, _), store = file_on(place), Store()
    store.walk(place.root)
    copies = map_threads(lambda _: read_stream(store.open_whole(location)), range(4), 4)
    assert list(copies) == [DATA] * 4
    assert [asked.sent for asked in served(place)] == [len(DATA)]
    place.proxy.reset()
    assert read_stream(store.open_whole(location)) == DATA
    assert place.proxy.requests == []
    assert read_stream(Store().open_whole(location)) == DATA
    assert len(place.proxy.requests) == 1  # a store that listed nothing asks for the stamp
    assert served(place) == []


@on("s3")
def test_a_file_too_large_for_the_cache_is_still_read_and_not_kept(place):
    (location, _), store = file_on(place), Store(cache_gb=0.001)
    assert read_stream(store.open_whole(location)) == DATA
    assert list(Path(os.environ["TAHQIQ_CACHE"]).glob("*/files/*")) == []


@where_remote
def test_lines_take_few_requests_and_a_zip_member_few_bytes(place):
    lines = [b"%099d\n" % number for number in range(50_000)]
    with Store().open(file_on(place, b"".join(lines))[0]) as stream:
        assert list(stream) == lines
    assert len(served(place)) <= 4

    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, data in {"a": DATA, "b": b"wanted", "c": DATA}.items():
            writer.writestr(name, data)
    with Store().open(file_on(place, archive.getvalue())[0]) as stream:
        assert zipfile.ZipFile(stream).read("b") == b"wanted"
    assert sum(asked.sent for asked in served(place)) < 300_000


@on_buckets
def test_listings_go_on_past_a_page_and_skip_folder_markers(place):
    def in_small_pages():
        made = client()
        made.meta.events.register(
            "provide-client-params.s3.ListObjectsV2", lambda params, **_: params.update(MaxKeys=2)
        )
        return made

    files = [place.put(name, b"") for name in ("a", "b", "c/d", "e", "f/g", "h")]
    client().put_object(Bucket=place.root.removeprefix("s3://"), Key="c/")
    store = Store(s3_client=in_small_pages)
    assert [entry.path for entry in store.walk(place.root)] == files
    assert store.list(place.root).folders == (f"{place.root}/c", f"{place.root}/f")
    assert len([asked for asked in place.proxy.requests if "continuation" in asked.path]) >= 4


@on_buckets
def test_a_failed_multipart_write_is_aborted_and_the_old_file_stays(place, monkeypatch):
    monkeypatch.setattr(s3, "PART_BYTES", 5 * 2**20)
    (location, _), store = file_on(place, b"old"), Store()
    place.proxy.fail("partNumber=2", method="PUT", times=math.inf)
    with pytest.raises(TransientError, match="the-file"):
        store.write(location, DATA * 3)
    assert store.read(location) == b"old"
    assert not client().list_multipart_uploads(Bucket=place.root[5:]).get("Uploads")


@on_buckets
def test_a_missing_bucket_or_right_is_not_worth_trying_again(place, monkeypatch):
    for use in (Store().list, Store().read):
        with pytest.raises(ConfigError, match="bucket of s3://no-such-bucket/a does not exist"):
            use("s3://no-such-bucket/a")
    location, path = file_on(place)
    place.proxy.fail(path, status=403)
    with pytest.raises(ConfigError, match="the-file was refused"):
        Store().read(location)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("BOTO_CONFIG", os.devnull)
    with pytest.raises(ConfigError, match="Unable to locate credentials"):
        Store().read(location)


@on("hub")
@pytest.mark.parametrize(("how", "method"), [("read", "GET"), ("stat", "HEAD"), ("list", "GET")])
@pytest.mark.parametrize("header", [("Retry-After", "200"), ("RateLimit", '"api";r=0;t=200')])
def test_a_rate_limit_is_waited_out_as_the_hub_asks(place, how, method, header):
    location = file_on(place)[0]
    ask = partial(getattr(Store(), how), place.root if how == "list" else location)
    expected = ask()
    place.proxy.fail(status=429, method=method, headers=[header])
    assert expected
    assert ask() == expected
    assert place.proxy.waits == [pytest.approx(200, abs=1)]


@on("hub")
def test_a_repository_has_revisions_and_is_only_read(place):
    place.put("d/f", b"1")
    store = Store()
    for revision in ("v1", "refs/convert/parquet", "refs%2Fconvert%2Fparquet"):
        (entry,) = store.walk(f"{place.root}@{revision}")
        assert (entry.path, store.read(entry.path)) == (f"{place.root}@{revision}/d/f", b"1")
    for location, cause in [
        (f"{place.root}@v2", "revision that does not exist"),
        ("hf://datasets/owner/other", "HF_TOKEN"),
        ("hf://owner/name", "as hf://datasets/OWNER/NAME"),
    ]:
        with pytest.raises(ConfigError, match=cause):
            store.list(location)
    with pytest.raises(ConfigError, match="can only be read"):
        store.write(f"{place.root}/f", b"")
