import gzip
import hashlib
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.errors import ConfigError, TransientError
from tahqiq.fetch import downloader, fetch
from tahqiq.pipeline.project import Project
from tahqiq.quran.text import ayah_count
from tahqiq.store import web
from tests.builders import make_config
from tests.proxy import QuietHandler
from tests.sources.builders import Run

IKHLAS = [f"11200{aya}.mp3" for aya in range(1, 5)]


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    is_cut: bool = False
    serves_ranges: bool = True


class Handler(QuietHandler):
    def do_GET(self):  # noqa: N802
        site, path = self.server, unquote(self.path)
        site.asked.append(path.rpartition("/")[2])
        site.times.append(time.monotonic())
        site.connections.add(self.client_address)
        first = site.first[path.rpartition("/")[2]]
        reply = first.pop(0) if first else site.files.get(path, site.otherwise)
        status, body, headers = reply.status, reply.body, reply.headers
        site.ranges.append(span := self.headers.get("Range"))
        if span and reply.serves_ranges:
            start = int(span.removeprefix("bytes=").removesuffix("-"))
            headers = {**headers, "Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}
            status, body = 206, body[start:]
        self.send_response(status)
        if "Transfer-Encoding" in headers:
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        else:
            self.send_header("Content-Length", len(body))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:6] if reply.is_cut else body)
        self.close_connection = reply.is_cut


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.otherwise = {}, Reply(404, b"<html>Not found</html>")
        self.first = defaultdict(list)
        """By file name: replies that come before the true one."""
        self.asked, self.ranges, self.times, self.connections = [], [], [], set()

    def serve(self, reciter, names, has_list=True, top="/data"):
        for name in names:
            self.files[f"{top}/{reciter}/{name}"] = Reply(body=audio(name), headers={"ETag": name})
        if has_list:
            lines = [f"{hashlib.md5(audio(n)).hexdigest()} *{reciter}/{n}\r\n" for n in names]
            self.files[f"{top}/{reciter}/000_checksum.md5"] = Reply(body="".join(lines).encode())


def audio(name):
    return b"\xff\xfb\x90\x00" + name.encode()


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloader, "FIRST_BACKOFF_SECONDS", 0)
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def get(site, tmp_path):
    def get(reciter="A", surahs=(112,), path="", **options):
        to = str(tmp_path / "corpus")
        return fetch([reciter], surahs, to, site.url + path, **options).reciters[0]

    return get


def saved(folder):
    return {path.name: path.read_bytes() for path in (folder / "corpus").rglob("*.mp3")}


def test_what_is_fetched_is_a_verified_reciter(site, get, tmp_path):
    site.serve("A b#1", [*IKHLAS, "112000.mp3", "113001.mp3"])
    got = get("A b#1/", workers=2)
    assert (got.downloaded, got.unverified, got.missing, got.failed) == (5, 0, (), ())
    assert saved(tmp_path) == {name: audio(name) for name in [*IKHLAS, "112000.mp3"]}
    assert not Run(tmp_path, surahs=[112]).verify("A b#1").notes
    assert len(site.connections) <= 3


def test_a_second_fetch_asks_only_for_what_is_absent_or_wrong(site, get, tmp_path):
    site.serve("A", IKHLAS)
    get()
    folder = tmp_path / "corpus/A"
    written = (folder / "000_checksum.md5").stat().st_ino
    (folder / IKHLAS[0]).unlink()
    (folder / IKHLAS[1]).write_bytes(audio("other"))
    site.asked.clear()
    got = get()
    assert sorted(site.asked) == ["000_checksum.md5", *IKHLAS[:2]]
    assert (got.downloaded, got.present) == (2, 2)
    assert saved(tmp_path) == {name: audio(name) for name in IKHLAS}
    assert (folder / "000_checksum.md5").stat().st_ino == written


def test_an_error_page_is_saved_neither_as_audio_nor_as_the_list(site, get, tmp_path):
    site.otherwise = Reply(200, b"<!DOCTYPE html><p>Oops", {"Content-Type": "audio/mpeg"})
    site.serve("A", IKHLAS[1:], has_list=False, top="/mirror")
    got = get(path="/mirror/")
    assert (got.missing, got.unverified) == ((IKHLAS[0],), 3)
    assert sorted(path.name for path in (tmp_path / "corpus/A").iterdir()) == IKHLAS[1:]


def test_passing_faults_are_tried_again(site, get, tmp_path):
    site.serve("A", IKHLAS)
    site.first[IKHLAS[0]] = [Reply(503), Reply(500)]
    site.first[IKHLAS[1]] = [Reply(body=audio("garbled"))]
    assert get().failed == ()
    assert saved(tmp_path) == {name: audio(name) for name in IKHLAS}


def test_a_dropped_connection_leaves_no_half_file_even_with_no_list(site, get, tmp_path):
    site.serve("A", IKHLAS, has_list=False)
    site.first[IKHLAS[2]] = [Reply(body=audio(IKHLAS[2]), is_cut=True)]
    assert get().downloaded == 4
    assert saved(tmp_path)[IKHLAS[2]] == audio(IKHLAS[2])


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_a_dropped_download_goes_on_where_it_broke(site, get, tmp_path, serves_ranges):
    site.serve("A", IKHLAS, has_list=False)
    body, headers = audio(IKHLAS[2]), {"ETag": '"1"'}
    site.first[IKHLAS[2]] = [
        Reply(200, body, headers, is_cut=True),
        Reply(503, serves_ranges=False),
        Reply(200, body, headers, serves_ranges=serves_ranges),
    ]
    assert get().downloaded == 4
    assert saved(tmp_path)[IKHLAS[2]] == body
    assert list(filter(None, site.ranges)) == ["bytes=6-"] * 2


@pytest.mark.parametrize("has_etag", [True, False])
def test_a_file_replaced_in_mid_download_is_never_spliced(site, get, tmp_path, has_etag):
    site.serve("A", IKHLAS, has_list=False)
    old, new = ({"ETag": tag} if has_etag else {} for tag in "12")
    site.first[IKHLAS[2]] = [Reply(200, audio("old"), old, is_cut=True)]
    site.files[f"/data/A/{IKHLAS[2]}"] = Reply(200, audio("new"), new)
    assert ["changed while" in failure.cause for failure in get().failed] == [True] * has_etag
    assert not get().failed
    assert saved(tmp_path)[IKHLAS[2]] == audio("new")


def test_bodies_may_be_chunked_compressed_or_elsewhere(site, get, tmp_path, monkeypatch):
    monkeypatch.setattr(web, "MAX_HELD_BYTES", 1000)
    site.serve("A", IKHLAS)
    site.files["/moved"] = Reply(body=audio(IKHLAS[2]))
    packed = {"ETag": "1", "Content-Encoding": "gzip"}
    replies = [
        Reply(200, audio(IKHLAS[0]), {"ETag": "1", "Transfer-Encoding": "chunked"}),
        Reply(200, gzip.compress(audio(IKHLAS[1])), packed),
        Reply(302, headers={"Location": "/moved"}),
        Reply(200, gzip.compress(bytes(2000)), packed),
    ]
    site.files |= {f"/data/A/{name}": reply for name, reply in zip(IKHLAS, replies, strict=True)}
    (failure,) = get().failed
    assert (failure.name, "past the limit" in failure.cause) == (IKHLAS[3], True)
    assert saved(tmp_path) == {name: audio(name) for name in IKHLAS[:3]}


def test_a_file_that_the_sites_list_contradicts_is_fetched_on_request(site, get, tmp_path):
    site.serve("A", IKHLAS)
    site.files[f"/data/A/{IKHLAS[1]}"] = Reply(body=audio("remastered"))
    assert "--accept-mismatch" in get().failed[0].cause
    site.first[IKHLAS[1]] = [Reply(body=audio("garbled on its way"))]
    assert get(accept_mismatch=True).failed
    taken = get(accept_mismatch=True)
    assert (taken.downloaded, taken.unverified, taken.failed) == (1, 1, ())
    assert saved(tmp_path)[IKHLAS[1]] == audio("remastered")
    later = get()
    assert (later.present, later.unverified, later.failed) == (4, 1, ())

    project = Project(make_config(tmp_path))
    (partition,) = project.partitions()
    project.run_stage(partition, "files")
    verified = project.run_stage(partition, "verified")
    assert verified.summary.kept == 4
    assert any(note.title == "Unverified" and IKHLAS[1] in note.text for note in verified.notes)


def test_lasting_faults_are_reported_and_the_rest_is_kept(site, tmp_path, monkeypatch):
    monkeypatch.setattr(downloader, "MAX_DOWNLOAD_BYTES", 1000)
    site.serve("A", IKHLAS)
    replies = [Reply(500), Reply(body=audio("other")), Reply(body=bytes(2000))]
    site.files |= {f"/data/A/{name}": r for name, r in zip(IKHLAS, replies, strict=False)}
    fetched = fetch(["A"], [112], str(tmp_path / "corpus"), site.url)
    assert not fetched.is_complete
    for failure, said in zip(fetched.reciters[0].failed, ["500", "match", "limit"], strict=True):
        assert said in failure.cause
    assert list(saved(tmp_path)) == IKHLAS[3:]


def test_retry_after_is_waited_out(site, get):
    site.serve("A", IKHLAS)
    site.first[IKHLAS[0]] = [Reply(429, headers={"Retry-After": "1"})]
    assert get(workers=1).downloaded == 4
    assert site.times[2] - site.times[1] >= 1


def test_too_long_a_wait_ends_the_fetch_without_another_request(site, get, tmp_path):
    site.serve("A", IKHLAS)
    site.first[IKHLAS[1]] = [Reply(503, headers={"Retry-After": "86400"})]
    with pytest.raises(TransientError, match="86400 s, past the limit"):
        get(workers=1)
    assert site.asked[1:] == IKHLAS[:2]
    assert list(saved(tmp_path)) == IKHLAS[:1]


def test_retry_after_may_be_a_date(site, get):
    site.otherwise = Reply(429, headers={"Retry-After": formatdate(time.time() + 999, usegmt=True)})
    with pytest.raises(TransientError, match=r"wait of 9\d\d s, past the limit"):
        get()


@pytest.mark.parametrize("header", ["Thu, 01 Jan 1970 00:02:00 GMT", "-5", "soon", ""])
def test_a_retry_after_that_is_past_or_senseless_asks_for_no_wait(site, get, header):
    site.serve("A", IKHLAS)
    site.first[IKHLAS[0]] = [Reply(429, headers={"Retry-After": header})]
    assert get().downloaded == 4


def test_a_failing_server_is_left_alone(site, get):
    site.otherwise = Reply(502)
    with pytest.raises(TransientError, match=r"000_checksum\.md5: the server answered 502"):
        get()
    site.serve("A", IKHLAS)
    with pytest.raises(TransientError, match="in a row failed"):
        get(surahs=[2])
    assert len(site.asked) < 80


def test_a_misspelt_reciter_costs_few_requests(site, get, tmp_path):
    got = get("Hussary", surahs=[2])
    assert (got.is_served, len(got.missing), len(site.asked)) == (False, 286, 3)
    assert not (tmp_path / "corpus").exists()


@pytest.mark.parametrize("has_list", [True, False])
@pytest.mark.parametrize("numbering", Riwaya.WARSH.file_numberings)
def test_a_warsh_folder_in_either_numbering(site, get, tmp_path, numbering, has_list):
    surahs = [99, 101, 106, 107]
    assert all(ayah_count(s, Numbering.HAFS) != ayah_count(s, Numbering.WARSH) for s in surahs)
    names = [f"{s:03}{a + 1:03}.mp3" for s in surahs for a in range(ayah_count(s, numbering))]
    site.serve("warsh/W", names[:-1], has_list)
    assert get("warsh/W", surahs).missing == (names[-1],)
    assert sorted(saved(tmp_path)) == names[:-1]


def test_a_list_cannot_send_files_elsewhere(site, get, tmp_path):
    site.serve("A", [*IKHLAS, "../112009.mp3", "run.sh"])
    get()
    assert sorted(p.name for p in tmp_path.rglob("*.*")) == ["000_checksum.md5", *IKHLAS]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"reciters": []}, "Name a reciter"),
        ({"reciters": ["../up"]}, "not a reciter's folder"),
        ({"surahs": [115]}, "no surah 115"),
        ({"workers": 0}, "workers"),
        ({"base_url": "127.0.0.1"}, "not the address"),
    ],
)
def test_wrong_usage_sends_no_request(site, tmp_path, wrong, said):
    given = {"reciters": ["A"], "surahs": [1], "to": str(tmp_path), "base_url": site.url}
    with pytest.raises(ConfigError, match=said):
        fetch(**given | wrong)
    assert not site.asked
