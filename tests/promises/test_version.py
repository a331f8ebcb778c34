"""The version names the release that the changelog describes, and changes with the source."""

import json
import re
import runpy
import shutil
import tomllib
from pathlib import Path

from tahqiq import version
from tests.promises.examples import SURFACE

ROOT = Path(__file__).resolve().parents[2]


def numbers(release):
    return tuple(map(int, release.partition("+")[0].split(".")))


def test_the_release_heads_the_changelog_and_follows_the_recorded_one():
    assert re.search(r"^## (.+)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == version.RELEASE
    assert numbers(version.RELEASE) > numbers(json.loads(SURFACE.read_bytes())["version"])


def test_every_kind_of_file_that_ships_counts_towards_the_version(tmp_path):
    (tmp_path / "tahqiq").mkdir()
    script = shutil.copy(version.__file__, tmp_path / "tahqiq")
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    shipped = ["pyproject.toml", "definitions.py", "assets/a.py", "resources/a.py", "tahqiq/a/b.py"]
    shipped += [
        f"{package.replace('.', '/')}/{pattern.replace('*', 'a')}"
        for package, patterns in settings["package-data"].items()
        for pattern in patterns
        if pattern != "py.typed"
    ]

    def after_writing(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return runpy.run_path(script)["VERSION"]

    versions = [after_writing(name, text) for name in shipped for text in ("one", "two")]
    assert len(set(versions)) == len(versions)
    assert after_writing("tahqiq/__pycache__/a.pyc", "compiled") == versions[-1]
