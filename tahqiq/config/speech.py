"""Configures the source of speech in a folder, with tables of `file` and `text`."""

from typing import Literal

from tahqiq.config.listen import ModelName
from tahqiq.config.section import Encoding
from tahqiq.config.source import SourceConfig


class SpeechConfig(SourceConfig):
    kind: Literal["speech"] = "speech"
    encoding: Encoding | None = None
    """Gives that of CSV, TSV and text files, if not Unicode."""
    language: str | None = None
    """Gives the language to transcribe, such as `en`."""
    check_transcripts: bool = False
    """Has each clip heard, so that a wrong text is rejected."""
    aligner: ModelName | None = None
    """Names a CTC model of the language, to check and cut with."""

    @property
    def table_encoding(self) -> str | None:
        return self.encoding
