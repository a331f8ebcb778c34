"""Reads the retired values of a stored config as the valid ones that mean the same.

The two never overlap, so a config needs no `version` to be told apart, and is never rewritten.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _suspects_are_all(studio: Any) -> Any:
    """Hearing every clip includes the suspect ones."""
    return "all" if str(studio).strip().lower() == "suspects" else studio


def _from_tenfold_scale(fit: Any) -> Any:
    """A fit runs to 1, so one up to 10 is on the tenfold scale."""
    with suppress(TypeError, ValueError, OverflowError):  # The key's own check names the fault.
        if 1 < float(fit) <= 10:
            return float(fit) / 10
    return fit


_STEPS: dict[str, dict[str, Callable[[Any], Any]]] = {
    "ListenConfig": {"studio": _suspects_are_all},
    "LabelsConfig": {"min_fit": _from_tenfold_scale, "min_studio_fit": _from_tenfold_scale},
}
_RETIRED_KEYS = {"LabelsConfig": ("claim_margin", "min_formula_score", "sequence_margin")}
"""They tuned rules whose work `labels.min_confidence` does."""


def migrated(section: str, given: dict[str, Any]) -> dict[str, Any]:
    """Returns the keys that were given to a section's class, with nothing retired."""
    steps, retired = _STEPS.get(section, {}), _RETIRED_KEYS.get(section, ())
    kept = ((key, value) for key, value in given.items() if key not in retired)
    return {key: steps[key](value) if key in steps else value for key, value in kept}
