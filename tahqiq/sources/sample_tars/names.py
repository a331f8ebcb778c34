"""Parses the names of sample tars, and of their members: `CHANNEL-SAMPLE_ID-FEATURE.EXT`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from tahqiq.core.errors import ConfigError
from tahqiq.core.names import is_litter, natural_order, printable
from tahqiq.sources.folders import Folders, with_printable_path
from tahqiq.store import Entry, Store, name_of, relative_to

AUDIO = "raw_audio"
TRANSCRIPT = "transcribe_assembly"

_TAR_SUFFIX = re.compile(r"\.(tar(\.(gz|bz2|xz|zstd?))?|tgz|tbz2?|txz|tzst)$", re.IGNORECASE)


class MemberName(NamedTuple):
    key: str
    """This is `CHANNEL-SAMPLE_ID`, which the members of one sample share."""
    feature: str


def parse_member(name: str) -> MemberName | None:
    key, _, rest = name_of(name.replace("\\", "/") if "\\x" not in name else name).rpartition("-")
    feature, _, extension = rest.partition(".")
    if not (feature and extension and "-" in key[1:-1]):
        return None
    return MemberName(key, feature.lower() if feature.lower() in (AUDIO, TRANSCRIPT) else feature)


def is_text(member: str) -> bool:
    return member[-5:].lower().endswith((".txt", ".json"))


class KeyFormat:
    """Parts a key into channel and sample id, either of which may hold hyphens."""

    def __init__(self, channels: Iterable[str] = (), id_length: int | None = None) -> None:
        self._channels = frozenset(channels)
        self._id_length = id_length

    def split(self, key: str) -> tuple[str, str] | None:
        """Returns the channel and id, or None if the key fits no listed channel or length."""
        if not (self._channels or self._id_length):
            cut = key.index("-", 1)
            return key[:cut], key[cut + 1 :]
        cuts = [hyphen.start() + 1 for hyphen in re.finditer("-", key[1:-1])]
        if self._id_length:
            cuts = [cut for cut in cuts if len(key) - cut - 1 == self._id_length]
        if self._channels:  # the longest, as both `bbc` and `bbc-news` may be listed
            cuts = [cut for cut in reversed(cuts) if key[:cut] in self._channels]
        return (key[: cuts[0]], key[cuts[0] + 1 :]) if cuts else None


def is_tar(name: str) -> bool:
    return bool(_TAR_SUFFIX.search(name))


def fits(name: str, pattern: str) -> bool:
    """Tells whether a name fits, in any letter case and with or without a compression."""
    forms = (name, _TAR_SUFFIX.sub(".tar", name))
    if is_litter(name) or name.startswith("."):
        return False
    # `batch_*` means the tars, and not the `batch_1.tar.sha256` or `batch_2.tar.part` beside them.
    is_meant = is_tar(name) or not pattern.endswith("*")
    return is_meant and any(fnmatchcase(form.lower(), pattern.lower()) for form in forms)


def find_tars(store: Store, folders: Folders, path: str, pattern: str) -> dict[str, Entry]:
    """Returns the tars by their names under `path`, in natural order. It may be one tar."""
    if entry := store.stat(path):
        return {printable(entry.name): with_printable_path(entry)}
    *ways, last = pattern.replace("\\", "/").removeprefix("./").split("/")
    homes = [path]
    for way in ways:
        children = (child for home in homes for child in folders.subfolders(home))
        homes = [child for child in children if fnmatchcase(name_of(child).lower(), way.lower())]
    found = {
        printable(relative_to(entry.path, path)): with_printable_path(entry)
        for home in homes
        for entry in folders.list(home).files
        if fits(entry.name, last)
    }
    if not found:
        raise ConfigError(
            folders.fault(path)
            or f"No file in {path} fits {pattern!r}, plain or compressed. Check the path, "
            "or set `pattern`, such as `*.tar` or `data/batch_*.tar`."
        )
    return {name: found[name] for name in sorted(found, key=natural_order)}
