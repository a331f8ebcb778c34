"""Tahqiq installed outside its checkout. Its dependencies are those of the running tests."""

import shutil
import site
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

from tests.end_to_end.harness import rows_of, tahqiq, write_config, write_reciter

ROOT = Path(__file__).resolve().parents[2]
SHIPPED = (
    "tahqiq",
    "assets",
    "resources",
    "definitions.py",
    "pyproject.toml",
    "README.md",
    "LICENSE",
)


def test_the_package_list_is_complete():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {"tahqiq_dagster"}
    for top, prefix in (
        ("tahqiq", ""),
        ("assets", "tahqiq_dagster."),
        ("resources", "tahqiq_dagster."),
    ):
        folders = {path.parent.relative_to(ROOT) for path in (ROOT / top).rglob("*.py")}
        found |= {prefix + ".".join(folder.parts) for folder in folders}
    assert set(listed) == found
    assert [path.name for path in ROOT.glob("*.py")] == ["definitions.py"]


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_run_works_when_installed(tmp_path, way):
    clone, pip = tmp_path / "clone", [sys.executable, "-m", "pip", "--quiet"]
    clone.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, clone / name)
    if way == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, clone], check=True)
        (wanted,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
            subprocess.run([*git, *step], check=True)
        wanted = f"git+{clone.as_uri()}"
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    subprocess.run([*pip, "--python", python, "install", "--no-deps", wanted], check=True)
    shutil.rmtree(clone)
    # A folder named in a .pth file brings its packages, but not the checkout's editable install.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])

    write_reciter(tmp_path / "work/audio/A")
    write_config(tmp_path / "work")
    tahqiq("run", cwd=tmp_path / "work", command=[tmp_path / "env/bin/tahqiq"])
    assert len(rows_of(tmp_path / "work/out")) == 4
    assert (tmp_path / "work/out/report/index.html").exists()
