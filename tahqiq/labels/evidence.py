"""What was heard in a clip. It is stored, so that judging never needs the model again."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    model: str
    """The listener's identity: model, revision, device and precision."""
    transcript: str | None = None
