"""Configures which model listens, and to what."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from tahqiq.config.section import AnyCase, Section
from tahqiq.store.locations import resolve

Precision = Literal["auto", "int8", "fp32", "bf16"]


def _folder_from_config(model: str, info: ValidationInfo) -> str:
    model = model.strip()
    folder = resolve(model, (info.context or {}).get("folder"))
    return folder if model.startswith((".", "~")) or Path(folder).exists() else model


ModelName = Annotated[str, Field(min_length=1), AfterValidator(_folder_from_config)]


class ListenConfig(Section):
    model: ModelName = "openai/whisper-base"
    """Names a hub id, a folder (made absolute), a preset or `package.module:factory`."""
    revision: str | None = None
    """Pins a branch, tag or commit on the hub."""
    base_model: ModelName | None = None
    """Lends its tokenizer to a checkpoint that has none."""
    allow_pickle: bool = False
    """Reads tensors, and nothing else, from `pytorch_model.bin`."""
    device: Annotated[str, AnyCase] = "auto"
    """Takes `cpu`, `cuda` (all GPUs) or `cuda:N`."""
    precision: Annotated[Precision, AnyCase] = "auto"
    """Sets the models' arithmetic."""
    studio: Annotated[Literal["none", "openings", "all"], AnyCase] = "all"
    """Says which studio clips are heard."""
    aligner: ModelName | None = None
    """It stands in for Tahqiq's own: a file from `tahqiq train`, a CTC model, or a plug-in."""
    transcribe_all: bool = False
    """Stores what was heard in every clip, and not only where a label needs it."""

    @property
    def hears_every_clip(self) -> bool:
        return self.studio == "all"

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise ValueError(f"{device!r} is not a device: use auto, cpu, cuda or cuda:N")
        return device
