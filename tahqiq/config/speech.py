"""Configures the sources of speech in any language."""

from typing import Literal

from tahqiq.config.listen import ModelName
from tahqiq.config.section import Name, Section
from tahqiq.config.source import TableConfig


class TranscriptOptions(Section):
    """These keys say how a source's speech is transcribed, and how its given text is checked."""

    language: str | None = None
    """This is the language of the speech, as a code such as `en`. By default it is detected."""
    check_transcripts: bool | None = None
    """By default a given text is checked against its sound if it is English or an `aligner` is
    named. With `true` every text is checked, and with `false` none is."""
    aligner: ModelName | None = None
    """This CTC model of the language checks and cuts the clips, in place of `listen.aligner`."""


class SpeechConfig(TranscriptOptions, TableConfig):
    kind: Literal["speech"] = "speech"
    dataset: Name | None = None
    """Sources of speech that give the same name here join one dataset, with one split and one
    check for leaks. By default a source makes a dataset of its own name."""

    @property
    def dataset_name(self) -> str:
        return self.dataset or self.name
