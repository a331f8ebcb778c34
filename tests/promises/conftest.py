import re
import tarfile
from pathlib import Path

import pytest

from tests.promises.stored import BUCKETS, StoredProject


@pytest.fixture(scope="session", params=BUCKETS)
def stored(request, tmp_path_factory):
    """Unpacks the project of each release in turn.

    Its config takes the changelog's upgrade step that leaves English text unchecked.
    """
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).parent / request.param / "project.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    config = folder / "tahqiq.yaml"
    kinds = "kind: (sample_tars|speech),"
    config.write_text(re.sub(kinds, r"\g<0> check_transcripts: false,", config.read_text()))
    return StoredProject(request.param, folder)


@pytest.fixture
def in_place(stored, s3, moto_port, tmp_path, monkeypatch):
    """Gives the config of the project, which is back in its bucket as the release left it."""
    stored.put_back(moto_port)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return str(stored.folder / "tahqiq.yaml")
