"""Which trainer formats each run writes."""

from typing import Annotated, Literal

from tahqiq.config.section import AnyCase, Section

ExportFormat = Literal["nemo", "lhotse", "kaldi", "hf", "webdataset"]


class ExportConfig(Section):
    formats: tuple[Annotated[ExportFormat, AnyCase], ...] = ()
