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
    """This model transcribes. Give a hub id, a folder, a preset, or `package.module:factory`."""
    revision: str | None = None
    """The model is taken at this branch, tag or commit on the hub."""
    base_model: ModelName | None = None
    """A checkpoint that has no tokenizer borrows this model's."""
    allow_pickle: bool = False
    """If true, a model may be read from `pytorch_model.bin`. Only its tensors are read."""
    device: Annotated[str, AnyCase] = "auto"
    """The models run on `cpu`, on `cuda` (all GPUs) or on `cuda:N`. `auto` takes the GPUs if there
    are any."""
    precision: Annotated[Precision, AnyCase] = "auto"
    """The models compute in this precision. `auto` chooses one for the device."""
    studio: Annotated[Literal["none", "openings", "all"], AnyCase] = "all"
    """This says which clips of a `reciters` source are heard. With `openings`, only each surah's
    first ayah and a sample are. A clip that is not heard keeps the label that its name gives."""
    aligner: ModelName | None = None
    """This model takes the place of Tahqiq's own aligner. Give a file from `tahqiq train`, a CTC
    model of transformers or in ONNX, or a plug-in."""
    large_aligner: ModelName = "auto"
    """This model hears again what Tahqiq's own aligner is unsure of. With `auto` it is Tahqiq's
    large model. Give `none` to do without, or a file from `tahqiq train`."""
    transcribe_all: bool = False
    """If true, every clip is transcribed into the field `heard`, even if it has a label."""

    @property
    def hears_every_clip(self) -> bool:
        return self.studio == "all"

    @field_validator("device")
    @classmethod
    def _known_device(cls, device: str) -> str:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise ValueError(f"{device!r} is not a device: use auto, cpu, cuda or cuda:N")
        return device
