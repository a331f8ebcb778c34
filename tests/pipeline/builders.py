"""A run without Dagster."""

import numpy as np

from tahqiq.config import load_config
from tahqiq.core.errors import BadInputError
from tahqiq.core.progress import Progress
from tahqiq.core.rows import Row
from tahqiq.datasets.contents import read_row
from tahqiq.pipeline.manifests import DatasetState
from tahqiq.pipeline.project import Project
from tahqiq.store.containers.blobs import BlobReader
from tests.builders import encoded
from tests.end_to_end.harness import write_config
from tests.labels.builders import SCRIPTED, recited, whole_sura


def prepare(project):
    for partition in project.partitions():
        for stage in project.stages(partition):
            project.run_stage(partition, stage.name)


def only_dataset(project):
    (dataset,) = DatasetState.of(project, project.survey())
    return dataset


class Told(Progress):
    def __init__(self):
        self.lines = []

    def say(self, message):
        self.lines.append(message)


def write_recitals(folder, slowness=3):
    """Two ayat and a whole surah, which gets cut, in sound that the scripted aligner hears."""
    folder.mkdir(parents=True, exist_ok=True)
    surah = np.concatenate([*whole_sura(108, frames_each=slowness).values()])
    waves = {f"11200{aya}": recited(112, aya, frames_each=slowness) for aya in (2, 3)}
    for name, wave in {**waves, "108": surah}.items():
        (folder / f"{name}.wav").write_bytes(encoded(wave))


def scripted(folder, audio="audio", **settings):
    """Opens the project of the reciters in `audio`, and writes its config."""
    sources = [{"name": "studio", "kind": "reciters", "path": str(audio)}]
    settings = {"sources": sources, "listen": {"aligner": SCRIPTED}, **settings}
    return Project(load_config(write_config(folder, **settings)), progress=Told())


def publish(project):
    """Returns the published version, or raises what held it back."""
    prepare(project)
    dataset = only_dataset(project)
    if problems := [problem for outcome in dataset.publish() for problem in outcome.problems]:
        raise BadInputError("\n".join(problems))
    return dataset.published()


def read_every_clip(dataset):
    """Returns the kept rows, once each one's audio has been read and matched with its hash."""
    rows = [row for _, row in dataset.kept(Row)]
    with BlobReader(dataset.store) as reader:
        assert all(read_row(reader, row) for row in rows)
    return rows
