"""Says where a dataset's recognizer and its evaluation lie, and whether they are up to date."""

from dataclasses import dataclass
from typing import Self

from tahqiq.config.listen import ListenConfig
from tahqiq.config.recognizer import RecognizerConfig
from tahqiq.core.digests import digest_of
from tahqiq.datasets.published import Dataset
from tahqiq.listen.load import aligner_settings
from tahqiq.pipeline.artifacts import Artifact
from tahqiq.pipeline.manifests import dataset_named
from tahqiq.pipeline.project import Project
from tahqiq.store import join

MODEL_VERSION = 1
EVALUATION_VERSION = 1
INT8 = "model.int8.onnx"


@dataclass(frozen=True)
class ModelTarget:
    """Is the recognizer that the config asks for. Each version of the dataset has its own."""

    project: Project
    settings: RecognizerConfig
    dataset: Dataset

    @classmethod
    def of(cls, project: Project) -> Self | None:
        """Gives None if it asks for none. Raises `ConfigError` if there is no such version."""
        if (settings := project.config.model) is None:
            return None
        dataset = dataset_named(project, project.config.name).version(settings.version)
        return cls(project, settings, dataset)

    @property
    def model(self) -> Artifact:
        options = self.settings.model_dump(exclude={"version"})
        signature = digest_of(MODEL_VERSION, options, aligner_settings(ListenConfig()))
        return Artifact(self.project, f"models/{self._name}", signature)

    @property
    def evaluation(self) -> Artifact:
        signature = digest_of(EVALUATION_VERSION, self.model.signature)
        return Artifact(self.project, f"evaluations/{self._name}", signature)

    @property
    def folder(self) -> str:
        return join(self.project.config.output, self.model.name)

    @property
    def scores_location(self) -> str:
        """Lies outside the model's folder, since any change there is taken for a new model."""
        return join(self.project.config.output, f"{self.evaluation.name}.json")

    @property
    def _name(self) -> str:
        return f"{self.dataset.card.name}/{self.dataset.card.version}"


def trained_model(project: Project) -> str | None:
    """Returns the folder of the model that the config asks for, or else of the newest there is."""
    config = project.config
    files = project.store.walk(join(config.output, "models", config.name))
    if not (trained := sorted((f.modified, f.path) for f in files if f.name == INT8)):
        return None
    target = ModelTarget.of(project)
    if target and target.model.is_current():
        return target.folder
    return trained[-1][1].removesuffix(f"/{INT8}")
