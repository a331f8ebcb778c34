"""Holds the manual to the product: its tutorial, examples, links and reference."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest
import yaml

from tahqiq import version
from tahqiq.config import parse_config
from tests.end_to_end import run_examples
from tests.end_to_end.harness import rows_of
from tests.promises.examples import blocks_of, pages_of, released_blocks, still_to_run

ROOT = Path(__file__).resolve().parents[2]
PAGES = pages_of(ROOT)
TUTORIAL = ROOT / "docs/tutorial.md"
NOT_RUN = re.compile(r"needs: (internet|gpu)|run by: (\S+)")


def examples(page, language):
    return [b.code for b in blocks_of(page) if b.language == language and not b.mark]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def test_an_example_that_is_not_run_here_says_why():
    for page in PAGES:
        for _, mark, language, _ in blocks_of(page):
            assert language in ("sh", "python", "yaml", "json", "text"), page
            if mark:
                reason = NOT_RUN.fullmatch(mark)
                assert reason, f"{page}: {mark}"
                assert not reason[2] or (ROOT / reason[2]).exists(), f"{page}: {mark}"


def test_every_config_example_is_valid():
    fragments = [code for page in PAGES for code in examples(page, "yaml")]
    assert fragments
    for fragment in fragments:
        source = {"name": "studio", "kind": "reciters", "path": "audio"}
        parse_config({"sources": [source], **yaml.safe_load(fragment)}, origin=fragment)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page}: {name}"
            assert not anchor or anchor in anchors(target), f"{page}: {name}#{anchor}"


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]()
    assert (ROOT / "docs/reference.md").read_text() == made, "Run `make reference`."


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


@pytest.fixture
def installed(tmp_path):
    """Gives the `bin` of a venv that had a wheel of an earlier commit, and upgraded from git.

    That commit differs by one module and has the same release, so this needs no real history.
    """
    clone, folder = tmp_path / "clone", tmp_path / "env/bin"
    for name in ("tahqiq", "assets", "resources"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("definitions.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        subprocess.run([*git, "-c", "core.compression=0", *step], check=True)
    (clone / "tahqiq/retired.py").touch()

    venv.create(tmp_path / "env")
    # A folder named in a .pth file brings its packages, but not the checkout's editable install.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    shared = (place for place in sys.path if place.endswith("site-packages"))
    (packages / "dependencies.pth").write_text("\n".join(shared))
    (folder / "dagster").write_text('#!/bin/sh\nexec python -m dagster "$@"\n')
    (folder / "dagster").chmod(0o755)

    def pip(*arguments):
        options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
        subprocess.run([folder / "python", "-m", "pip", *arguments, *options], check=True)

    def files():
        paths = filter(Path.is_file, packages.glob("tahqiq*/**/*"))
        return {p: p.read_bytes() for p in paths if not re.search("dist-info|pycache", str(p))}

    pip("wheel", "--wheel-dir", tmp_path, clone)
    pip("install", "--no-compile", *tmp_path.glob("*.whl"))
    from_the_wheel = files()
    pip("install", "--no-compile", "--upgrade", f"git+{clone.as_uri()}")
    shutil.rmtree(clone)

    # So what runs is both what a wheel installs and what a git URL does.
    del from_the_wheel[packages / "tahqiq/retired.py"]
    assert files().keys() == from_the_wheel.keys()
    assert files() == from_the_wheel
    said = subprocess.check_output([folder / "tahqiq", "--version"], text=True)
    assert said == f"tahqiq {version.VERSION}\n"
    return folder


def shape(line):
    """Leaves the words before a line's colon, as its counts vary with the processor."""
    return " ".join(re.findall(r"\b[A-Za-z_]{2,}\b", line.partition(": ")[0]))


def test_the_tutorial_and_then_every_example_run_once_installed_and_upgraded(installed, tmp_path):
    """The last release's examples follow, where the docs no longer hold them."""
    present = [block for page in PAGES for block in blocks_of(page) if block.is_run]
    blocks = present + still_to_run(released_blocks(), present)
    (tmp_path / "blocks.json").write_text(json.dumps(blocks))
    (work := tmp_path / "work").mkdir()
    done = subprocess.run(
        [installed / "python", run_examples.__file__, tmp_path / "blocks.json"],
        cwd=work,
        env={**os.environ, "PATH": f"{installed}{os.pathsep}{os.environ['PATH']}"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1800,
    )
    outputs = done.stdout.split(run_examples.MARK)
    assert done.returncode == 0, outputs[-1]
    assert not re.search(r"site-packages/(?!tahqiq/).*Warning", done.stdout), done.stdout

    said = "".join(output for output in outputs if output.startswith(TUTORIAL.name))
    printed = [shape(line) for line in said.split("\n")]
    for line in "".join(examples(TUTORIAL, "text")).splitlines():
        assert any(one.startswith(shape(line)) for one in printed), f"{line}\n{said}"
    assert float(re.search(r"WER [\d.]+%, CER ([\d.]+)%", said)[1]) < 75, said
    assert float(re.search(r"Evaluation: WER [\d.]+%, CER ([\d.]+)%", said)[1]) < 60, said
    assert re.search("sherpa-onnx hears .*[\u0621-\u064a]{3}", said), said

    assert "machine voice" in said
    assert (work / "demo/out/report/index.html").exists()
    rows = rows_of(work / "demo/out", "demo")
    assert rows["studio/Machine_Low/001005"]["reason"] == "checksum"
    assert rows["studio/Machine_Low/114004"]["reason"] == "damaged"
    assert rows["studio/Machine_Plain/112001"]["has_basmala"]
    assert "phase_inverted" in rows["studio/Machine_High/108002"]["flags"]
    assert any(row.get("reason") == "filtered" for row in rows.values())
    cuts = [row for id_, row in rows.items() if id_.startswith("studio/Machine_Plain/113/")]
    assert sorted(row["aya"] for row in cuts if row["list"] != "rejected") == [1, 2, 3, 4, 5]
    for name in ("talks", "dojo", "arms"):
        lists = [row["list"] for row in rows_of(work / "demo/out", name).values()]
        assert lists.count("rejected") == 1 < len(lists)
