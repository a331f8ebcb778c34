"""A corpus needs no config, as each kind of source can tell whether a folder is its own."""

import re

from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.kinds import KINDS
from tahqiq.store import Store, name_of


def require_path(store: Store, path: str) -> None:
    listing = store.list(path)
    if not (listing.files or listing.folders or store.stat(path)):
        raise ConfigError(f"{path} does not exist, or is empty. Check the path.")


def detect_sources(store: Store, path: str) -> list[dict[str, str]]:
    """Returns the `sources` of a config for a corpus, or for a folder of corpora.

    A lone source is named for its kind and not its folder, so that ids, and with them splits,
    are the same wherever the corpus lies.
    """
    require_path(store, path)
    if kind := _kind_at(store, path):
        return [{"name": kind, "kind": kind, "path": path}]
    sources = [
        {"name": re.sub(r"\W+", "_", name_of(folder)), "kind": kind, "path": folder}
        for folder in store.list(path).folders
        if (kind := _kind_at(store, folder))
    ]
    if not sources:
        raise ConfigError(
            f"Found nothing to work on in {path}. Expected reciter folders (FOLDER/001001.mp3), "
            "a label file or Parquet shards, batch_*.tar, a release's manifest.json, "
            "or a wdinfo.json."
        )
    return sources


def _kind_at(store: Store, path: str) -> str | None:
    kinds = reversed(KINDS.values())
    return next((kind.name for kind in kinds if kind.source.recognizes(store, path)), None)
