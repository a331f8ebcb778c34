"""Reads a release's `manifest.json`, and holds the files to what it says."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StringConstraints, field_validator

from tahqiq.core.errors import BadInputError, ItemError
from tahqiq.core.items import Reason
from tahqiq.robots.documents import MAX_JSON_BYTES, InnerPath, JsonObject, parse_json, validated
from tahqiq.store import Entry, Store, is_url, join, name_of, parent_of
from tahqiq.store.reading import read_text

MANIFEST = "manifest.json"
SCHEMA = "astra.robodojo.dataset.v1"
CORE, OBSERVATIONS = "core", "observations"


class ListedFile(JsonObject):
    path: InnerPath
    bytes: int = Field(ge=0)
    sha256: Annotated[str, StringConstraints(to_lower=True, pattern="^[0-9a-fA-F]{64}$")]

    def locate(self, root: str) -> str:
        location = join(root, self.path)
        if not is_url(root) and not _stays_inside(Path(location), Path(root)):
            raise ItemError(
                Reason.DAMAGED,
                f"{self.path} is a link that leads out of the release. Put the file in its place.",
            )
        return location

    def require_size(self, entry: Entry | None) -> Entry:
        if entry is None:
            raise ItemError(Reason.INCOMPLETE, f"{self.path} is missing. Download it.")
        if entry.size != self.bytes:
            raise self._mismatch(f"{entry.size:,} bytes", f"{self.bytes:,}")
        return entry

    def require_hash(self, sha256: str) -> None:
        if sha256 != self.sha256:
            raise self._mismatch(f"the SHA-256 {sha256}", self.sha256)

    def unreadable(self) -> ItemError:
        return ItemError(Reason.DAMAGED, f"{self.path} cannot be read. Check its permissions.")

    def _mismatch(self, found: str, listed: str) -> ItemError:
        return ItemError(
            Reason.CHECKSUM,
            f"{self.path} has {found}, but {MANIFEST} says {listed}. Download it again.",
        )


class ListedEpisode(JsonObject):
    method: str
    task: str
    files: dict[str, ListedFile]

    @field_validator("files", mode="before")
    @classmethod
    def _with_a_core(cls, files: object) -> object:
        """Drops null entries too, since `"observations": null` says that there are none."""
        if not isinstance(files, dict):
            return files
        if files.get(CORE) is None:
            raise ValueError(f"there is no {CORE!r}")
        return {name: file for name, file in files.items() if file is not None}


class _EpisodeId(JsonObject):
    episode_id: str = Field(min_length=1)


class _ManifestJson(JsonObject):
    schema_name: str = Field(alias="schema")
    episodes: list[_EpisodeId] = Field(fail_fast=True)


@dataclass(frozen=True)
class ReleaseManifest:
    root: str
    entries: dict[str, dict[str, Any]]
    """They are as written, by episode id."""

    def episode(self, episode_id: str) -> ListedEpisode:
        """Raises `ItemError`, so that a malformed entry costs only its own episode."""
        return validated(ListedEpisode, self.entries[episode_id], f"Its entry in {MANIFEST}")


def release_root(path: str) -> str:
    """Returns the release's folder, given that folder or its manifest."""
    return parent_of(path) if name_of(path) == MANIFEST else path


def read_manifest(store: Store, root: str) -> ReleaseManifest:
    location = join(root, MANIFEST)
    if (entry := store.stat(location)) is None:
        raise BadInputError(f"{root} has no {MANIFEST}. Give the folder of a release.")
    return parse_manifest(read_text(store, entry, MAX_JSON_BYTES), root)


def parse_manifest(text: str, root: str) -> ReleaseManifest:
    location = join(root, MANIFEST)
    fields = parse_json(text, location)
    outline = validated(_ManifestJson, fields, location)
    if outline.schema_name != SCHEMA:
        raise BadInputError(
            f"{location} has the schema {outline.schema_name!r:.100}. Only {SCHEMA} can be read."
        )
    entries: dict[str, dict[str, Any]] = {}
    for named, entry in zip(outline.episodes, fields["episodes"], strict=True):
        if entries.setdefault(named.episode_id, entry) is not entry:
            raise BadInputError(
                f"{location} lists {named.episode_id!r:.100} twice. Give each episode its own id."
            )
    return ReleaseManifest(root, entries)


def _stays_inside(file: Path, root: Path) -> bool:
    try:
        target, root = file.resolve(), root.resolve()
    except RuntimeError:  # a loop of links
        return False
    # The files of a Hugging Face snapshot, CACHE/REPO/snapshots/REVISION, are links into
    # REPO/blobs, and those may be links into CACHE/blobs.
    snapshots = [folder for folder in root.parents if folder.name == "snapshots"]
    blobs = [above / "blobs" for folder in snapshots for above in folder.parents[:2]]
    return any(target.is_relative_to(home) for home in (root, *blobs))
