"""A corpus needs no config, as each kind of source can tell whether a folder is its own."""

import re

from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.kinds import KINDS
from tahqiq.sources.folders import Folders
from tahqiq.sources.recitations.reciters import Reciters
from tahqiq.store import Store, name_of

_RECITERS = "reciters"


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
    kinds = {
        folder: kind for folder in store.list(path).folders if (kind := _kind_at(store, folder))
    }
    # Any recording might be a recitation, so these come after all that a kind recognizes.
    if not kinds and Reciters.may_be(store, path, needs_surahs=False):
        return [{"name": _RECITERS, "kind": _RECITERS, "path": path}]
    kinds |= {
        folder: _RECITERS
        for folder in Folders(store).subfolders(path)
        if folder not in kinds and Reciters.may_be(store, folder, needs_surahs=bool(kinds))
    }
    if not kinds:
        raise ConfigError(
            f"Found nothing to work on in {path}. Expected reciter folders (FOLDER/001001.mp3 for "
            "an ayah, FOLDER/112.mp3 for a surah, or any recordings with no table beside them), "
            "a label file or Parquet shards, batch_*.tar, a release's manifest.json, "
            "or a wdinfo.json."
        )
    return [
        {"name": re.sub(r"\W+", "_", name_of(folder)), "kind": kind, "path": folder}
        for folder, kind in kinds.items()
    ]


def _kind_at(store: Store, path: str) -> str | None:
    kinds = reversed(KINDS.values())
    return next((kind.name for kind in kinds if kind.source.recognizes(store, path)), None)
