import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.needs import skip_or_fail

pytest_plugins = ["tests.browser", "tests.s3"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A test that lacks credentials must fail at once, and not ask a cloud's metadata service for them.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# xdist gives each core a worker. More threads than that would only spin, waiting for each other.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of real recordings, which is not part of the repository."""
    if not SHARED.is_dir():
        skip_or_fail(f"needs the recordings in {SHARED}")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps copies of remote files out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAHQIQ_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _own_config_variable():
    """A command that runs in this process names its config in the environment."""
    before = os.environ.get("TAHQIQ_CONFIG")
    yield
    os.environ.pop("TAHQIQ_CONFIG", None)
    if before is not None:
        os.environ["TAHQIQ_CONFIG"] = before


def pytest_collection_modifyitems(items):
    """Starts the longest tests first, so that none of them is left to run alone at the end."""
    items.sort(key=lambda item: item.path.parent.name != "end_to_end")
