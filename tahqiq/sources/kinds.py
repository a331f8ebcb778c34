"""Every kind of source, and telling which kind a folder holds."""

import re
from typing import Any

from tahqiq.config import SourceConfig
from tahqiq.core.errors import ConfigError
from tahqiq.sources.recitations.crowd import Crowd
from tahqiq.sources.recitations.reciters import Reciters
from tahqiq.sources.recitations.sentences import Sentences
from tahqiq.sources.robots.multiview import MultiViewSource
from tahqiq.sources.robots.release import ReleaseSource
from tahqiq.sources.sample_tars.source import SampleTarSource
from tahqiq.sources.source import Source
from tahqiq.store import Store, name_of

KINDS: dict[str, type[Source[Any, Any]]] = {
    "release": ReleaseSource,
    "multiview": MultiViewSource,
    "sample_tars": SampleTarSource,
    "sentences": Sentences,
    "crowd": Crowd,
    "reciters": Reciters,
}
"""The more particular layouts come first, as the first that recognizes a folder has it."""


def open_source(settings: SourceConfig, store: Store) -> Source[Any, Any]:
    return KINDS[settings.kind](settings, store)


def require_path(store: Store, path: str) -> None:
    listing = store.list(path)
    if not (listing.files or listing.folders or store.stat(path)):
        raise ConfigError(f"{path} does not exist, or is empty. Check the path.")


def detect_sources(store: Store, path: str) -> list[dict[str, str]]:
    """The `sources` of a config for a corpus, or for a folder of corpora.

    A lone source is named for its kind and not its folder, so that ids, and with them splits,
    are the same wherever the corpus lies.
    """
    require_path(store, path)
    if kind := _kind_of(store, path):
        return [{"name": kind, "kind": kind, "path": path}]
    sources = [
        {"name": re.sub(r"\W+", "_", name_of(folder)), "kind": kind, "path": folder}
        for folder in store.list(path).folders
        if (kind := _kind_of(store, folder))
    ]
    if not sources:
        raise ConfigError(
            f"Found nothing to work on in {path}. Expected reciter folders (FOLDER/001001.mp3), "
            "a label file or Parquet shards, batch_*.tar, a release's manifest.json, "
            "or a wdinfo.json."
        )
    return sources


def _kind_of(store: Store, path: str) -> str | None:
    return next((kind for kind, source in KINDS.items() if source.recognizes(store, path)), None)
