"""A version records the settings that bear on its rows."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from tahqiq.config import Config
from tahqiq.config.migration import migrated
from tahqiq.config.source import SECTIONS
from tahqiq.datasets.filtering import FieldFilter

_SHARED_SECTIONS = {"listen", "clips", "text", "labels", "split", "quality", "text_files"}


def dataset_settings(config: Config, name: str) -> dict[str, Any]:
    """Returns the settings that bear on a dataset's rows."""
    settings = {"sources": config.datasets[name], **config.model_dump(include=_SHARED_SECTIONS)}
    if rules := FieldFilter(config, name).rules:
        settings["filter"] = {
            field: rule.model_dump(exclude_defaults=True) for field, rule in rules.items()
        }
    return dict(to_jsonable_python(settings))


def with_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Reads a version's settings as a config's are read, so that a missing key has its default."""
    defaults = Config.model_construct()
    shared = defaults.model_dump(mode="json", include=_SHARED_SECTIONS)
    for name, section in shared.items():
        section |= migrated(type(getattr(defaults, name)).__name__, settings.get(name, {}))
    sources = [_defaults_of(source["kind"]) | source for source in settings["sources"]]
    return {**settings, **shared, "sources": sources}


def _defaults_of(kind: str) -> dict[str, Any]:
    """A plug-in's kind has none that are known, unless the plug-in has been imported."""
    return SECTIONS[kind].model_construct().model_dump(mode="json") if kind in SECTIONS else {}
