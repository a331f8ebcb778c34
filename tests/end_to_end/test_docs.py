"""Runs the demo, and then every example of the README and the docs beside it."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import yaml

from tahqiq.config import parse_config
from tests.end_to_end.harness import rows_of, tahqiq

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^(?:<!-- (.*?) -->\n)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NOT_RUN = re.compile(r"needs: (internet|gpu)|run by: (\S+)")


def examples(page, *languages):
    return [
        code
        for mark, kind, code in FENCE.findall(page.read_text())
        if kind in languages and not mark
    ]


def test_an_example_that_is_not_run_here_says_why():
    for page in PAGES:
        for mark, language, _ in FENCE.findall(page.read_text()):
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
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page}: {target}"


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]()
    assert (ROOT / "docs/reference.md").read_text() == made, "Run `make reference`."


def test_the_demo_and_every_example(tmp_path):
    said = tahqiq("demo", cwd=tmp_path).stdout
    assert "machine voice" in said
    rows = rows_of(tmp_path / "demo/out", "demo")
    assert rows["studio/Machine_Low/001005"]["reason"] == "checksum"
    assert rows["studio/Machine_Low/114004"]["reason"] == "damaged"
    assert rows["studio/Machine_Plain/112001"]["has_basmala"]
    assert "phase_inverted" in rows["studio/Machine_High/108002"]["flags"]
    cuts = [row for id_, row in rows.items() if id_.startswith("studio/Machine_Plain/113/")]
    assert sorted(row["aya"] for row in cuts if row["list"] != "rejected") == [1, 2, 3, 4, 5]
    for name in ("talks", "dojo", "arms"):
        lists = [row["list"] for row in rows_of(tmp_path / "demo/out", name).values()]
        assert lists.count("rejected") == 1 < len(lists)

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for page in PAGES:
        for language, command in (("sh", ["bash", "-ec"]), ("python", [sys.executable, "-c"])):
            if code := "\n".join(examples(page, language)):
                done = subprocess.run(
                    [*command, code],
                    cwd=tmp_path,
                    env={**os.environ, "PATH": path},
                    capture_output=True,
                    text=True,
                    timeout=900,
                )
                assert done.returncode == 0, f"{page}\n{done.stdout}{done.stderr}"
                assert not re.search(r"site-packages/.*Warning", done.stderr), done.stderr
