"""These numbers define a C-Space. The config checks them, and the transform runs on them."""

from dataclasses import dataclass

MAX_NODES = 4096
MAX_SAMPLE_RATE = 768_000


@dataclass(frozen=True, kw_only=True)
class Resonators:
    nodes: int = 64
    sample_rate: int = 24_000
    f_min: float = 10.0
    f_max: float | None = None
    """It is half the sample rate by default."""
    r_first: float = 0.999
    r_last: float = 0.6

    def __post_init__(self) -> None:
        for name, limit in (("nodes", MAX_NODES), ("sample_rate", MAX_SAMPLE_RATE)):
            value = getattr(self, name)
            if not hasattr(value, "__index__") or not 1 <= value <= limit:
                raise ValueError(f"{name} must be a whole number from 1 to {limit}, not {value!r}")
        nyquist = self.sample_rate / 2
        f_max = nyquist if self.f_max is None else self.f_max
        if not 0 < self.f_min <= f_max <= nyquist:
            raise ValueError(
                f"f_min ({self.f_min:g}) and f_max ({f_max:g}) must rise from above 0 "
                f"to at most half the sample rate ({nyquist:g})"
            )
        if not (0 < self.r_first < 1 and 0 < self.r_last < 1):
            raise ValueError("r_first and r_last must lie between 0 and 1, or a node never settles")
        object.__setattr__(self, "f_max", f_max)
