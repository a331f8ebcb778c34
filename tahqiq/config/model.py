"""Joins all sections into one config."""

from collections import Counter
from importlib import import_module
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, model_validator

from tahqiq.config.cspace import CSpaceConfig
from tahqiq.config.export import ExportConfig
from tahqiq.config.filter import FilterRule, check_rules
from tahqiq.config.labels import ClipsConfig, LabelsConfig, TextConfig
from tahqiq.config.listen import ListenConfig
from tahqiq.config.operating import AutomationConfig, ClusterConfig
from tahqiq.config.quality import QualityConfig
from tahqiq.config.recognizer import RecognizerConfig
from tahqiq.config.riwayat import UnpackagedRiwaya
from tahqiq.config.section import Location, Name, Section
from tahqiq.config.source import SourceConfig, read_source
from tahqiq.config.split import SplitConfig
from tahqiq.core.rows import ROW_TYPES, RecitationRow, Row


def _imported(module: str) -> str:
    try:
        import_module(module)
    except Exception as error:  # importing runs the user's own code
        raise ValueError(
            f"{module!r} cannot be imported ({type(error).__name__}: {error}). "
            "Check that Python can import it, and put its folder on PYTHONPATH if not"
        ) from error
    return module


class Config(Section):
    version: Literal[1] = 1
    """This is the version of the config's format. You can leave it out."""
    name: Name = "default"
    """All sources of recitation join one dataset, which has this name."""
    output: Location = Field(default="out", validate_default=True)
    """A run writes everything under this folder or URL."""
    plugins: tuple[Annotated[str, AfterValidator(_imported)], ...] = ()
    """These Python modules are imported first, so that they can add kinds of source."""
    sources: tuple[Annotated[SerializeAsAny[SourceConfig], BeforeValidator(read_source)], ...]
    """This lists the corpora, each with a `kind`. Tahqiq only reads them."""
    listen: ListenConfig = ListenConfig()
    clips: ClipsConfig = ClipsConfig()
    quality: QualityConfig = QualityConfig()
    text: TextConfig = TextConfig()
    text_files: dict[UnpackagedRiwaya, Location] = Field(default_factory=dict)
    """This gives the King Fahd Complex's JSON file for each [riwaya](riwayat.md) other than Hafs
    and Warsh."""
    labels: LabelsConfig = LabelsConfig()
    review: Location | None = None
    """This file of decisions is read, as well as those in `OUTPUT/review`."""
    filter: dict[str, FilterRule] = Field(default_factory=dict)
    """This gives a rule to any field of the rows, as in `filter: {fit: {min: 0.6}}`. A rule takes
    these keys:"""
    split: SplitConfig = SplitConfig()
    cspace: CSpaceConfig = CSpaceConfig()
    export: ExportConfig = ExportConfig()
    model: RecognizerConfig | None = None
    allow_incomplete: bool = False
    """If true, a dataset is published without its failed partitions."""
    allow_missing: bool = False
    """If true, a dataset is published even if one of its folders was emptied or cannot be read."""
    cache_gb: float = Field(default=20, ge=0)
    """This machine's cache of remote files may take this many gigabytes, and 0 turns it off."""
    automation: AutomationConfig = AutomationConfig()
    cluster: ClusterConfig | None = None

    def dataset_of(self, source: SourceConfig) -> str:
        return self.name if source.is_recitation else source.dataset_name

    @property
    def datasets(self) -> dict[str, list[SourceConfig]]:
        """Maps each dataset's name to the sources that join it."""
        joined: dict[str, list[SourceConfig]] = {}
        for source in self.sources:
            joined.setdefault(self.dataset_of(source), []).append(source)
        return joined

    def row_type_of(self, dataset: str) -> type[Row]:
        source = self.datasets[dataset][0]
        return RecitationRow if source.is_recitation else ROW_TYPES.get(source.kind, Row)

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if not self.sources:
            raise ValueError("sources is empty: list at least one")
        for name, count in Counter(source.name for source in self.sources).items():
            if count > 1:
                raise ValueError(f"{count} sources are named {name!r}: give each its own name")
        for name, joined in self.datasets.items():
            if len({source.is_recitation or source.kind for source in joined}) > 1:
                raise ValueError(f"{name!r} would name two datasets: rename it or that source")
        return self

    @model_validator(mode="after")
    def _model_has_recitation(self) -> Self:
        if self.model and not any(source.is_recitation for source in self.sources):
            raise ValueError("model needs a source of recitation. For other speech, export it")
        return self

    @model_validator(mode="after")
    def _filter_fits_the_rows(self) -> Self:
        if self.filter:
            check_rules(self.filter, map(self.row_type_of, self.datasets))
        return self
