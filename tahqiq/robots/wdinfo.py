"""Reads `wdinfo.json`, which says what shards there are and where each one's tars lie."""

from collections import Counter
from dataclasses import dataclass, replace

from pydantic import Field, NonNegativeInt

from tahqiq.config.robots import MultiViewOptions
from tahqiq.core.errors import BadInputError
from tahqiq.robots.documents import MAX_JSON_BYTES, InnerPath, JsonObject, parse_json, validated
from tahqiq.store import Store, is_url, join, parent_of
from tahqiq.store.reading import read_text

MAX_DATA_KEYS = 64

WDINFO = "wdinfo.json"
VIDEOS, ANNOTATIONS = "videos", "annotations"


class _WdInfoJson(JsonObject):
    root: str = Field(max_length=1024, pattern=r"^[^\x00]*$")
    data_list: list[InnerPath] = Field(min_length=1, fail_fast=True)
    total_key_count: NonNegativeInt = Field(lt=2**63)
    chunk_size: NonNegativeInt
    data_keys: list[InnerPath] | None = Field(default=None, max_length=MAX_DATA_KEYS)
    multi_view: bool | None = None
    camera_ids: list[InnerPath] | None = Field(default=None, max_length=MAX_DATA_KEYS)


@dataclass(frozen=True)
class WdInfo:
    location: str
    root: str
    root_as_key: str | None
    """In a bucket, a relative root may instead be meant to start at the bucket's top."""
    shards: dict[str, str]
    """It maps each shard's name to its tar's listed name."""
    data_keys: tuple[str, ...]
    """They include `videos/CAMERA` for each camera."""
    total_key_count: int
    chunk_size: int

    def tar(self, data_key: str, shard: str) -> str:
        return join(self.root, data_key, self.shards[shard])


def camera_of(data_key: str) -> str | None:
    """Returns the key's camera, if it holds videos. A single-view set's is called `videos`."""
    folder, _, camera = data_key.partition("/")
    return (camera or VIDEOS) if folder == VIDEOS else None


def locate_wdinfo(path: str) -> str:
    """Returns the file's location, given that file or the folder that holds it."""
    return path if path.lower().endswith(".json") else join(path, WDINFO)


def read_wdinfo(
    store: Store, location: str, options: MultiViewOptions, root: str | None = None
) -> WdInfo:
    """Reads the file, whose own root gives way to `root`."""
    if (entry := store.stat(location)) is None:
        raise BadInputError(f"{location} does not exist. Check the path.")
    wdinfo = parse_wdinfo(read_text(store, entry, MAX_JSON_BYTES), location, options, root)

    def holds_tars(folder: str) -> bool:
        return any(store.list(join(folder, key)).files for key in wdinfo.data_keys)

    if wdinfo.root_as_key and not holds_tars(wdinfo.root) and holds_tars(wdinfo.root_as_key):
        return replace(wdinfo, root=wdinfo.root_as_key)
    return wdinfo


def parse_wdinfo(
    text: str, location: str, options: MultiViewOptions, root: str | None = None
) -> WdInfo:
    fields = parse_json(text, location)
    if isinstance(fields, dict) and root:
        fields |= {"root": root}
    if isinstance(fields, dict) and options.data_keys:
        fields |= {"data_keys": options.data_keys}
    if isinstance(fields, dict) and options.camera_ids:
        fields |= {"camera_ids": options.camera_ids, "multi_view": True}
    written = validated(_WdInfoJson, fields, location)
    names = [listed.removesuffix(".tar") for listed in written.data_list]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise BadInputError(f"{location} lists the shard {repeated[0]!r} twice. List it once.")
    return WdInfo(
        location=location,
        root=root or _root(written.root, location),
        root_as_key=None if root else _root_as_key(written.root, location),
        shards=dict(zip(names, written.data_list, strict=True)),
        data_keys=_data_keys(written, location),
        total_key_count=written.total_key_count,
        chunk_size=written.chunk_size,
    )


def _root(written: str, location: str) -> str:
    if is_url(written):
        if not written.startswith(("s3://", "hf://")):
            raise BadInputError(f"{location} has the root {written!r}. Use a folder or s3://.")
        return written.rstrip("/")
    if is_url(location) and written.startswith("/"):  # a prefix in the wdinfo's own bucket
        return join("/".join(location.split("/")[:3]), written.lstrip("/"))
    return join(parent_of(location), written)


def _root_as_key(written: str, location: str) -> str | None:
    is_key = location.startswith("s3://") and not (is_url(written) or ".." in written.split("/"))
    return _root(f"/{written}", location) if is_key else None


def _data_keys(written: _WdInfoJson, location: str) -> tuple[str, ...]:
    keys = []
    for key in written.data_keys or (VIDEOS, ANNOTATIONS):
        if key == VIDEOS and written.multi_view and not written.camera_ids:
            raise BadInputError(f"{location} has multi_view but no camera_ids. List the cameras.")
        if key == VIDEOS and written.camera_ids and written.multi_view is not False:
            keys += [f"{VIDEOS}/{camera}" for camera in written.camera_ids]
        else:
            keys.append(key)
    if not any(map(camera_of, keys)):
        raise BadInputError(f"The data_keys of {location} have no {VIDEOS!r}. Add that key.")
    return tuple(dict.fromkeys(keys))
