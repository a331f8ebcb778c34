from collections.abc import Callable
from dataclasses import dataclass

import pytest

from tahqiq.store import Store
from tests.hub import REPOSITORY, serving_hub
from tests.proxy import Proxy


@dataclass
class Place:
    root: str
    put: Callable[[str, bytes], str]
    """Writes a file behind the back of the store under test, and returns its location."""
    proxy: Proxy | None = None


@pytest.fixture
def place(request, tmp_path, monkeypatch):
    """Parametrized, indirectly, by `local`, `hub`, `s3` or `seaweed`."""
    kind, other = request.param, Store()
    is_bucket = kind in ("s3", "seaweed")
    folder = request.getfixturevalue(kind) if is_bucket else str(tmp_path / "files")
    root = REPOSITORY if kind == "hub" else folder

    def put(name, data):
        other.write(f"{folder}/{name}", data)
        return f"{root}/{name}"

    if kind == "hub":
        with serving_hub(tmp_path / "files", monkeypatch) as proxy:
            yield Place(root, put, proxy)
    else:
        yield Place(root, put, request.getfixturevalue("s3_proxy") if is_bucket else None)
