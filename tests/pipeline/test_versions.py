"""`diff`, `pin`, `gc` and an old version's export. test_faults.py has them on S3, and killed."""

import gzip
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tahqiq import export_dataset, open_dataset
from tahqiq.cli.app import app
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.datasets.diff import diff
from tahqiq.datasets.published import Dataset
from tahqiq.loaders import ClipDataset
from tahqiq.pipeline.derived import DerivedOutputs
from tahqiq.pipeline.garbage import collect, find_garbage
from tahqiq.pipeline.planner import Phase, Planner, RunHistory
from tahqiq.store import Store
from tests.builders import encoded
from tests.labels.builders import ScriptedModel, recited
from tests.pipeline.builders import prepare, publish, read_every_clip, scripted, write_recitals


class Kept:
    """A project whose first version has the reciters A and B, and whose second has A alone."""

    def __init__(self, folder):
        self.folder = folder
        write_recitals(folder / "audio/A")
        write_recitals(folder / "audio/B", slowness=4)
        self.first = publish(self.project())
        shutil.move(folder / "audio/B", folder / "B")
        self.second = publish(self.project())
        self.project()

    def project(self, **settings):
        return scripted(self.folder, **settings)

    def command(self, *arguments):
        arguments = [*map(str, arguments), "-c", str(self.folder)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    def files(self, folder=""):
        return {file.path for file in Store().walk(f"{self.folder}/out/{folder}")}


@pytest.fixture
def kept(tmp_path):
    return Kept(tmp_path)


def test_diff_then_gc_frees_just_what_the_last_version_does_not_need(kept):
    old, new = kept.first.card.version, kept.second.card.version
    assert kept.command("diff").startswith(f"default: {old} → {new}: 5 removed (5 of studio/B).")
    assert "5 added" in kept.command("diff", new[:8], old[:8])

    before = kept.files()
    shown = kept.command("gc")
    assert f"version {old} of default" in shown
    assert {file for file in kept.files() if "/dagster/" not in file} == before
    assert "Freed" in kept.command("gc", "--yes")
    assert not any(old in file or "/studio/B/" in file for file in kept.files())
    assert len(read_every_clip(Dataset.open(kept.second.folder))) == 5
    assert {task.phase for task in Planner(kept.project()).due(RunHistory())} <= {Phase.DERIVE}

    publish(scripted(kept.folder, output="afresh"))
    needed = {file.name for file in (kept.folder / "afresh/cache").rglob("*.*")}
    assert {file.rpartition("/")[2] for file in kept.files("cache")} == needed


def test_diff_says_why_each_row_changed(kept):
    audio = kept.folder / "audio/A"
    (audio / "112002.wav").write_bytes(encoded(recited(112, 4)))
    (audio / "112003.wav").write_bytes(b"<html>")
    third = publish(kept.project(split={"valid_fraction": 0.99}))
    found = diff(kept.second, third)
    changes = {change.id.removeprefix("studio/A/"): change for change in found.changes}
    assert found.settings == {"split.valid_fraction": (0.005, 0.99)}
    assert (changes["108/108001"].kind, changes["108/108001"].after) == ("moved", "valid")
    assert changes["112003"].why.startswith("Its content was replaced. damaged: ")
    assert diff(third, kept.second).of_kind("restored")[0].why.endswith("rejected as damaged.")
    (relabelled,) = diff(kept.second, publish(kept.project())).of_kind("relabelled")
    assert "'الله الصمد' is now 'ولم يكن" in relabelled.why
    assert json.loads(kept.command("diff", "--json"))["old"] == third.card.version
    with pytest.raises(ConfigError, match=f"No versions .* {third.card.version}"):
        kept.command("diff", "xyz")


def test_a_version_that_is_pinned_or_that_a_loader_names_stays_with_its_cuts(kept):
    old = kept.first.card.version
    shutil.copytree(kept.folder / "B", kept.folder / "as it was/B")
    shutil.copytree(kept.folder / "audio/A", kept.folder / "as it was/A")
    assert not find_garbage(kept.project(), keep=2).versions
    kept.command("pin", old[:6])
    assert f"Version {old} of default is pinned" in kept.command("gc", "--yes")
    pinned = Dataset.open(kept.first.location(""), roots={"studio": kept.folder / "as it was"})
    assert len(read_every_clip(pinned)) == 10
    kept.command("pin", old, "--remove")
    garbage = find_garbage(kept.project())
    assert len(garbage.cuts) == 3
    manifest = kept.first.location("train.jsonl")
    for opener, source in (
        (ClipDataset, pinned),
        (open_dataset, manifest),
        (ClipDataset, manifest),
    ):
        kept.command("pin", old, "--remove")
        opener(source)
        assert not find_garbage(kept.project()).versions
    collect(kept.project(), garbage)
    assert len(read_every_clip(pinned)) == 10


def test_export_takes_a_version(kept):
    shutil.move(kept.folder / "B", kept.folder / "audio/B")
    to = kept.folder / "nemo"
    kept.command("export", "nemo", "--to", to, "--version", kept.first.card.version[:6])
    assert len((to / "train.json").read_bytes().splitlines()) == 10


def test_a_failed_export_pins_nothing(kept):
    version = kept.first.card.version
    with pytest.raises(BadInputError, match="audio/B"):
        kept.command("export", "nemo", "--to", kept.folder / "nemo", "--version", version)
    assert [old.version for old in find_garbage(kept.project()).versions] == [version]


def audio_of(export):
    """The files that a NeMo or Lhotse export points at."""
    lines = (
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for path in export.glob("*train.json*")
    )
    return set(re.findall(r'"(/[^"]*\.flac)"', b"".join(lines).decode()))


def test_gc_breaks_no_export_wherever_and_however_it_was_written(tmp_path, tmp_path_factory):
    write_recitals(tmp_path / "audio/A")
    project = scripted(tmp_path, export={"formats": ["lhotse"]})
    dataset, far = publish(project), tmp_path_factory.mktemp("far") / "a/b/c"
    (configured,) = DerivedOutputs.of(project).exports
    configured.write()
    arguments = ["export", "nemo", "--to", str(far / "command"), "-c", str(tmp_path)]
    CliRunner().invoke(app, arguments, catch_exceptions=False)
    frame = open_dataset(dataset.folder).rows
    frame.attrs.clear()
    export_dataset(frame, "nemo", far / "frame")
    # One that points at the cuts, as the output's own do, lies beside the output.
    beside = shutil.copytree(configured.folder, tmp_path / "exports/lhotse")
    exports = [Path(configured.folder), beside, far / "command", far / "frame"]
    needed = [audio_of(export) for export in exports]
    assert [len(files) for files in needed] == [3] * 4

    write_recitals(tmp_path / "audio/A", slowness=4)
    publish(project := scripted(tmp_path))
    for export in exports[:2]:
        garbage = find_garbage(project)
        assert "needs 3 old cuts. To free them, delete it" in garbage.spared[0]
        collect(project, garbage)
        assert all(Path(file).is_file() for files in needed for file in files)
        shutil.rmtree(export)
    collect(project, find_garbage(project))
    assert [all(map(os.path.isfile, files)) for files in needed] == [False, False, True, True]


def test_gc_takes_nothing_from_a_run_that_is_under_way(kept):
    write_recitals(kept.folder / "audio/C", slowness=5)
    prepare(kept.project())
    garbage = find_garbage(kept.project())
    assert (garbage.files, "not up to date" in garbage.spared[0]) == ([], True)


@pytest.mark.parametrize("is_published", [False, True])
def test_a_run_that_takes_up_garbage_after_the_search_ends_whole(kept, is_published):
    garbage = find_garbage(kept.project())
    shutil.move(kept.folder / "B", kept.folder / "audio/B")
    (publish if is_published else prepare)(kept.project())
    collect(kept.project(), garbage)
    last = Dataset.open(kept.first.folder) if is_published else publish(kept.project())
    assert (last.card.version, len(read_every_clip(last))) == (kept.first.card.version, 10)


def test_gc_leaves_what_another_config_and_the_user_put_there(kept):
    sources = [{"name": "home", "kind": "reciters", "path": "B"}]
    other = publish(kept.project(name="other", sources=sources))
    (note := kept.folder / "out/cuts/studio/B/notes.txt").touch()
    collect(kept.project(), find_garbage(kept.project()))
    heard = ScriptedModel.seconds_heard
    shutil.rmtree(kept.folder / "out/stages")
    publish(kept.project(name="other", sources=sources))
    assert (ScriptedModel.seconds_heard, note.exists()) == (heard, True)
    assert len(read_every_clip(other)) == 5
