"""`tahqiq why` answers from the published version while the stage tables cannot."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from tahqiq.cli.app import app
from tahqiq.core.errors import ConfigError
from tests.pipeline.builders import publish, scripted, write_recitals

ASKED = ("studio/A/112002", "A/108/108002", "audio/A/108.wav", "A/112004")
"""They are a whole file, a cut, the recording that it was cut from, and a damaged file."""


@pytest.fixture
def version(tmp_path):
    write_recitals(tmp_path / "audio/A")
    write_recitals(tmp_path / "audio/B", slowness=4)
    (tmp_path / "audio/A/112004.wav").write_bytes(b"No sound.")
    return publish(scripted(tmp_path)).card.version


def why(folder, *arguments):
    command = ["why", *arguments, "-c", str(folder)]
    return CliRunner().invoke(app, command, catch_exceptions=False).stdout


def told(folder, wanted):
    return json.loads(why(folder, wanted, "--json"))


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: shutil.rmtree(folder / "out/stages"),
        lambda folder: scripted(folder, labels={"sure_fit": 0.6}),
        lambda folder: (folder / "audio/A/112003.wav").unlink(),
        lambda folder: shutil.rmtree(folder / "audio/A"),
    ],
    ids=["tables deleted", "setting changed", "neighbour deleted", "reciter deleted"],
)
def test_a_published_item_is_told_from_its_version_and_called_stale(tmp_path, version, change):
    before = [told(tmp_path, wanted) for wanted in ASKED]
    assert [answer["stale_version"] for answer in before] == [None] * 4
    assert "stale" not in why(tmp_path, ASKED[0])
    change(tmp_path)

    same = ("id", "path", "sha256", "origin", "pieces", "flags", "words", "list", "row")
    for wanted, then in zip(ASKED, before, strict=True):
        now = told(tmp_path, wanted)
        assert (now["stale_version"], now["is_current"]) == (version, False)
        assert {key: now[key] for key in same} == {key: then[key] for key in same}
        assert f"version {version}, which is stale" in " ".join(why(tmp_path, wanted).split())
    assert len(before[2]["pieces"]) == 3
    assert "الله الصمد" in why(tmp_path, ASKED[0])
    assert "damaged" in why(tmp_path, ASKED[3])


def test_a_name_that_fits_a_stale_item_and_a_current_one_is_not_guessed(tmp_path, version):
    shutil.rmtree(tmp_path / "out/stages/studio/A")
    assert told(tmp_path, "B/112002")["stale_version"] is None
    with pytest.raises(ConfigError, match="2 items fit"):
        why(tmp_path, "112002")
    with pytest.raises(ConfigError, match="No item has the id"):
        why(tmp_path, "A/001001")
