"""The whole config."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tahqiq.config.cspace import CSpaceConfig
from tahqiq.config.export import ExportConfig
from tahqiq.config.labels import ClipsConfig, LabelsConfig, TextConfig
from tahqiq.config.listen import ListenConfig
from tahqiq.config.operating import AutomationConfig, ClusterConfig
from tahqiq.config.recitations import CrowdConfig, RecitersConfig, SentencesConfig
from tahqiq.config.robots import MultiViewConfig, ReleaseConfig
from tahqiq.config.sample_tars import SampleTarsConfig
from tahqiq.config.section import Location, Name, Section
from tahqiq.config.split import SplitConfig

RecitationConfig = RecitersConfig | CrowdConfig | SentencesConfig
SourceConfig = RecitationConfig | SampleTarsConfig | ReleaseConfig | MultiViewConfig


def _kind_in_any_case(source: Any) -> Any:
    if isinstance(source, dict) and isinstance(source.get("kind"), str):
        return {**source, "kind": source["kind"].strip().lower()}
    return source


class Config(Section):
    version: Literal[1] = 1
    """Of this file's format."""
    name: Name = "default"
    """The dataset that all recitation sources join."""
    output: Location = Field(default="out", validate_default=True)
    sources: tuple[
        Annotated[SourceConfig, Field(discriminator="kind"), BeforeValidator(_kind_in_any_case)],
        ...,
    ]
    listen: ListenConfig = ListenConfig()
    clips: ClipsConfig = ClipsConfig()
    text: TextConfig = TextConfig()
    labels: LabelsConfig = LabelsConfig()
    review: Location | None = None
    """The file of decisions that people saved from the report."""
    split: SplitConfig = SplitConfig()
    cspace: CSpaceConfig = CSpaceConfig()
    export: ExportConfig = ExportConfig()
    allow_incomplete: bool = False
    """Whether to publish a dataset without its failed partitions."""
    cache_gb: float = Field(default=20, ge=0)
    """The bound of this machine's cache of remote files."""
    automation: AutomationConfig = AutomationConfig()
    cluster: ClusterConfig | None = None

    def dataset_of(self, source: SourceConfig) -> str:
        return self.name if isinstance(source, RecitationConfig) else source.name

    @property
    def datasets(self) -> dict[str, list[SourceConfig]]:
        """Each dataset's name, and the sources that join it."""
        joined: dict[str, list[SourceConfig]] = {}
        for source in self.sources:
            joined.setdefault(self.dataset_of(source), []).append(source)
        return joined

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if not self.sources:
            raise ValueError("sources is empty: list at least one")
        for name, count in Counter(source.name for source in self.sources).items():
            if count > 1:
                raise ValueError(f"{count} sources are named {name!r}: give each its own name")
        joined = self.datasets.get(self.name, [])
        if len(joined) > 1 and not all(isinstance(s, RecitationConfig) for s in joined):
            raise ValueError(f"{self.name!r} would name two datasets: rename it or that source")
        return self
