"""A stand-in on loopback for the Hugging Face Hub, serving a folder as a dataset repository."""

import hashlib
import json
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import parse_qs, quote, unquote, urlsplit

from huggingface_hub import constants  # It reads HF_ENDPOINT once, which must not be ours.

from tahqiq.store import download
from tests.proxy import LOOPBACK, QuietHandler, proxy_to, serving

REPOSITORY = "hf://datasets/owner/name"
REVISIONS = ("main", "v1", "refs/convert/parquet")
_PAGE = 3
_LARGE_BYTES = 1000


class _Hub(QuietHandler):
    def respond(self):
        url = urlsplit(self.path)
        parts = [unquote(part) for part in url.path.removeprefix("/api").split("/")[1:]]
        if parts[0] == "cdn":
            return self.send_file(self.server.state.joinpath(*parts[1:]), '"another-hash"')
        if parts[:3] != ["datasets", "owner", "name"]:
            return self.refuse(401, "RepoNotFound")
        if parts[4] not in REVISIONS:
            return self.refuse(404, "RevisionNotFound")
        path = self.server.state.joinpath(*parts[5:])
        if parts[3] == "tree" and path.is_dir():
            return self.send_tree(path, url)
        if parts[3] == "resolve" and path.is_file():
            found = self.describe(path)
            if "lfs" not in found:
                return self.send_file(path, f'"{found["oid"]}"')
            link = {"Location": f"/cdn/{quote(found['path'])}"}
            linked = {"X-Linked-ETag": found["lfs"]["oid"], "X-Linked-Size": found["size"]}
            return self.answer(302, (link | linked).items(), b"")
        return self.refuse(404, "EntryNotFound")

    do_GET = do_HEAD = respond  # noqa: N815

    def describe(self, path):
        name = path.relative_to(self.server.state).as_posix()
        if path.is_dir():
            return {"type": "directory", "path": name, "oid": "0"}
        data = path.read_bytes()
        found = {"type": "file", "path": name, "size": len(data)}
        if len(data) > _LARGE_BYTES:
            oid = hashlib.sha256(data).hexdigest()
            found["lfs"] = {"oid": oid, "size": len(data), "pointerSize": 130}
        return {**found, "oid": hashlib.sha1(data).hexdigest()}

    def send_tree(self, folder, url):
        query = parse_qs(url.query)
        children = sorted(folder.glob("**/*" if query["recursive"] == ["true"] else "*"))
        end = int(query.get("cursor", [0])[0]) + _PAGE
        following = f"{url.path}?recursive={query['recursive'][0]}&cursor={end}"
        link = [("Link", f'<http://{self.headers["Host"]}{following}>; rel="next"')]
        page = [self.describe(child) for child in children[end - _PAGE : end]]
        self.send_json(page, link if end < len(children) else [])

    def send_file(self, path, etag):
        data = path.read_bytes()
        if "Range" not in self.headers:
            return self.answer(200, [("ETag", etag)], data)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        if not (part := data[int(first) : int(last or len(data)) + 1]):
            return self.answer(416, [], b"")
        span = f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}"
        return self.answer(206, [("ETag", etag), ("Content-Range", span)], part)

    def send_json(self, value, headers=()):
        self.answer(200, headers, json.dumps(value).encode())

    def refuse(self, status, code):
        self.answer(status, [("X-Error-Code", code)], b"")


@contextmanager
def serving_hub(folder, monkeypatch):
    """Serves `folder` as `REPOSITORY`, and yields the proxy in front of it."""
    folder.mkdir(exist_ok=True)
    with serving(_Hub, folder) as port, proxy_to(port) as proxy:
        monkeypatch.setenv("HF_ENDPOINT", proxy.url)
        monkeypatch.setenv("HF_TOKEN", "not-a-token")
        monkeypatch.setenv("no_proxy", LOOPBACK)
        monkeypatch.setenv("TAHQIQ_CACHE", str(folder.with_name("cache")))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(download, "FIRST_PAUSE_SECONDS", 0)
        clock = SimpleNamespace(sleep=proxy.waits.append)
        monkeypatch.setattr("huggingface_hub.utils._http.time", clock)
        yield proxy
