"""These are the datasets for training. Each is imported when first named, as some need torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tahqiq.loaders.clips import ClipDataset as ClipDataset
    from tahqiq.loaders.clips import collate_clips as collate_clips
    from tahqiq.loaders.cspace import CSpaceDataset as CSpaceDataset
    from tahqiq.loaders.cspace import collate_variable_length as collate_variable_length
    from tahqiq.loaders.duration_batches import DurationBatchSampler as DurationBatchSampler
    from tahqiq.loaders.multiview import MultiViewDataset as MultiViewDataset
    from tahqiq.loaders.release import Release as Release
    from tahqiq.loaders.sample_tars import SampleTars as SampleTars

_MODULES = {
    "CSpaceDataset": "cspace",
    "ClipDataset": "clips",
    "DurationBatchSampler": "duration_batches",
    "MultiViewDataset": "multiview",
    "Release": "release",
    "SampleTars": "sample_tars",
    "collate_clips": "clips",
    "collate_variable_length": "cspace",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
