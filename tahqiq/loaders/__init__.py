"""These are the datasets for training. Each is imported when first named, as some need torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tahqiq.loaders.clips import ClipDataset, collate_clips
    from tahqiq.loaders.cspace import CSpaceDataset, collate_variable_length
    from tahqiq.loaders.duration_batches import DurationBatchSampler
    from tahqiq.loaders.multiview import MultiViewDataset
    from tahqiq.loaders.release import Release
    from tahqiq.loaders.sample_tars import SampleTars

__all__ = [
    "CSpaceDataset",
    "ClipDataset",
    "DurationBatchSampler",
    "MultiViewDataset",
    "Release",
    "SampleTars",
    "collate_clips",
    "collate_variable_length",
]

_MODULES = {
    "clips": ("ClipDataset", "collate_clips"),
    "cspace": ("CSpaceDataset", "collate_variable_length"),
    "duration_batches": ("DurationBatchSampler",),
    "multiview": ("MultiViewDataset",),
    "release": ("Release",),
    "sample_tars": ("SampleTars",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
