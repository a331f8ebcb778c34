"""This one file adds a kind of source, as a user's plug-in would."""

import hashlib
import os
from pathlib import Path
from typing import Literal

import pytest

from tahqiq.cli.demo.speech import write_crowd
from tahqiq.cli.demo.voice import MachineVoice
from tahqiq.config import load_config
from tahqiq.config.recitations import CrowdConfig, RecitationConfig
from tahqiq.core.clips import Claim, Clip, Riwaya
from tahqiq.core.items import Blob
from tahqiq.core.results import Result
from tahqiq.datasets.speech import SAMPLE_TARS
from tahqiq.pipeline.detect import detect_sources
from tahqiq.pipeline.kinds import KINDS, SourceKind, register
from tahqiq.pipeline.project import Project
from tahqiq.sources.source import Source
from tahqiq.stages.recitations import FOR_RECITERS
from tahqiq.store import Store, join, name_of
from tests.end_to_end.harness import rows_of, tahqiq, write_clip, write_config
from tests.pipeline.builders import only_dataset, prepare


class LessonsConfig(RecitationConfig):
    kind: Literal["lessons"] = "lessons"
    sura: int


class Lessons(Source[LessonsConfig, Clip]):
    """Each pupil has a folder of files named `AYA.lesson`."""

    @classmethod
    def recognizes(cls, store, path):
        return name_of(path) == "lessons"

    def names(self):
        return [name_of(folder) for folder in self.store.list(self.settings.path).folders]

    def files(self, name):
        return list(self.store.list(join(self.settings.path, name)).files)

    def verify(self, context, files):
        return Result([self._clip(context.partition, file) for file in files])

    def _clip(self, partition, file):
        aya = int(file.name.removesuffix(".lesson"))
        return Clip(
            id=f"{partition.key}/{aya}",
            source=self.settings.name,
            blob=Blob(file.path),
            sha256=hashlib.sha256(self.store.read(file.path)).hexdigest(),
            speaker=partition.name,
            claim=Claim(riwaya=Riwaya.HAFS, sura=self.settings.sura, aya=aya),
        )


@pytest.fixture
def registered():
    register(SourceKind(LessonsConfig, Lessons))
    yield
    del KINDS["lessons"]


def test_a_new_kind_is_heard_and_published(tmp_path, registered):
    write_crowd(tmp_path / "said", MachineVoice())
    folder = tmp_path / "lessons/Maryam"
    folder.mkdir(parents=True)
    (tmp_path / "said/phone_0.wav").rename(folder / "3.lesson")  # It holds 1:2.
    (tmp_path / "said/phone_3.wav").rename(folder / "6.lesson")
    source = {"name": "school", "kind": "lessons", "path": "lessons", "sura": 1}
    project = Project(load_config(write_config(tmp_path, sources=[source], listen={})))

    prepare(project)
    only_dataset(project).publish()

    rows = rows_of(tmp_path / "out")
    right, wrong = rows["school/Maryam/6"], rows["school/Maryam/3"]
    assert (right["is_listened"], right["aya"], right["repair"]) == (True, 6, None)
    assert wrong.get("reason") == "wrong_label" or (wrong["aya"], wrong["repair"]["aya"]) == (2, 3)
    assert only_dataset(project).published().card.settings["sources"][0]["sura"] == 1
    assert detect_sources(Store(), str(folder.parent))[0]["kind"] == "lessons"


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        (SourceKind(CrowdConfig, Lessons), "already a kind named 'crowd'"),
        (SourceKind(LessonsConfig, Lessons, own_stages=FOR_RECITERS), "no stage named 'formulas'"),
        (SourceKind(LessonsConfig, Lessons, dataset=SAMPLE_TARS), "goes with the dataset"),
    ],
)
def test_a_kind_that_could_not_work_is_refused(kind, said):
    with pytest.raises(ValueError, match=said):
        register(kind)


def test_the_documented_plug_in_is_read_by_the_command(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    code = page.partition("## Adding a source")[2].split("```")[1].removeprefix("python")
    (tmp_path / "my_lessons.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    write_clip(tmp_path / "class/112-1.wav")
    source = {"name": "school", "kind": "lessons", "path": "class", "pupil": "Maryam"}
    config = write_config(tmp_path, plugins=["my_lessons"], sources=[source])
    assert "school/Maryam" in tahqiq("status", "-c", config, "--json", cwd=tmp_path).stdout
    (tmp_path / "class/112-2.wav").write_bytes(b"no sound")
    assert "school/112-2: damaged" in tahqiq("verify", config, cwd=tmp_path, status=1).stdout
