"""Tahqiq turns raw recordings, tar shards and releases into training data that can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tahqiq.datasets.frames import open_dataset
    from tahqiq.export.formats import export_dataset
    from tahqiq.pipeline.one_file import align_audio
    from tahqiq.training.scoring.results import score

__all__ = ["align_audio", "export_dataset", "open_dataset", "score"]

# Each is imported when first named, so that `tahqiq --help` stays quick.
_MODULES = {
    "align_audio": "pipeline.one_file",
    "export_dataset": "export.formats",
    "open_dataset": "datasets.frames",
    "score": "training.scoring.results",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
