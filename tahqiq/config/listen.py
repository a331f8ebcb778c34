"""Which model listens, and to what."""

from typing import Annotated, Literal

from tahqiq.config.section import AnyCase, Section


class ListenConfig(Section):
    model: str = "openai/whisper-base"
    revision: str | None = None
    device: Annotated[str, AnyCase] = "auto"
    studio: Annotated[Literal["none", "openings", "suspects", "all"], AnyCase] = "suspects"
    transcribe_all: bool = False
    """Whether to store what was heard in every clip, and not only where a label needs it."""
