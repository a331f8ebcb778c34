"""A version records the settings that bear on its rows."""

from collections.abc import Mapping
from typing import Any

from tahqiq.config import Config
from tahqiq.config.source import SECTIONS

SHARED_SECTIONS = {"listen", "clips", "text", "labels", "split", "quality", "text_files"}


def with_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Adds each key that a version does not list, as it was written before there was one."""
    defaults = Config.model_construct().model_dump(mode="json", include=SHARED_SECTIONS)
    shared = {name: section | settings.get(name, {}) for name, section in defaults.items()}
    sources = [_defaults_of(source["kind"]) | source for source in settings["sources"]]
    return {**settings, **shared, "sources": sources}


def _defaults_of(kind: str) -> dict[str, Any]:
    """A plug-in's kind has none that are known, unless the plug-in has been imported."""
    return SECTIONS[kind].model_construct().model_dump(mode="json") if kind in SECTIONS else {}
