"""Configures the small recognizer that a run trains on the recitation dataset."""

from pydantic import Field

from tahqiq.config.section import Section


class RecognizerConfig(Section):
    steps: int = Field(default=3000, ge=1)
    """With a section `model`, a run trains [a recognizer](recognizer.md) for this many steps, each
    on about 45 s of sound."""
    version: str | None = None
    """It learns from this version of the dataset. By default each new version gets a new model."""
    seed: int = 0
    """This seeds the random choices of training."""
    learning_rate: float = Field(default=3e-4, gt=0, le=1)
    """It learns at this rate at most."""
