"""Looking into the folders of a corpus, which hold more than the corpus."""

import errno
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import webencodings

from tahqiq.errors import BadInputError
from tahqiq.sources.source import is_litter
from tahqiq.stage import Note
from tahqiq.store import Entry, Listing, Store, parent_of

AUDIO_EXTENSIONS = (
    *("mp3", "wav", "flac", "ogg", "opus", "m4a", "aac", "oga", "webm", "mp4", "m4b", "mka"),
    *("mp2", "wma", "aif", "aiff", "aifc", "caf", "amr", "3gp", "au", "wv", "ape", "spx", "wave"),
)

_LIST_NAME = re.compile(
    r"((.*[._-])?(md5|sha256)sums?|.*\.(md5|sha256)|checksums?)(\.txt)?", re.IGNORECASE
)
# Faults of the file itself. Others, such as a full disk under the cache, say nothing about it.
_UNREADABLE = {errno.EACCES, errno.EPERM, errno.ENOENT, errno.EIO, errno.ELOOP, errno.ENAMETOOLONG}


class Folders:
    """Lists each folder once, and takes one that cannot be listed as empty until it is needed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._listings: dict[str, Listing] = {}
        self._lists: dict[str, Sequence[Entry]] = {}
        self._faults: dict[str, str] = {}

    def list(self, folder: str) -> Listing:
        if folder not in self._listings:
            try:
                self._listings[folder] = self._store.list(folder)
            except OSError as error:
                if not is_unreadable(error):
                    raise
                self._faults[folder] = printable(why_unreadable(folder, error))
                self._listings[folder] = Listing()
        return self._listings[folder]

    def fault(self, folder: str) -> str | None:
        """Why the folder cannot be listed."""
        self.list(folder)
        return self._faults.get(folder)

    def lists_over(self, folders: Iterable[str], top: str) -> Sequence[Entry]:
        """The checksum lists in these folders, and in those above them as far as `top`."""
        holders = set()
        for folder in folders:
            holders.add(folder)
            while folder.startswith(f"{top}/"):
                holders.add(folder := parent_of(folder))
        for folder in holders - self._lists.keys():
            self._lists[folder] = [e for e in self.list(folder).files if is_checksum_list(e.name)]
        return [entry for folder in sorted(holders) for entry in self._lists[folder]]


def is_checksum_list(name: str) -> bool:
    return bool(_LIST_NAME.fullmatch(name)) and not is_litter(name)


def is_audio(name: str) -> bool:
    stem, _, extension = name.rpartition(".")
    return bool(stem) and extension.lower() in AUDIO_EXTENSIONS and not is_litter(name)


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def printable(name: str) -> str:
    """Bytes that are not UTF-8 become `\\xNN`, as no table or manifest could hold them."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def with_printable_path(entry: Entry) -> Entry:
    return entry if entry.path.isascii() else replace(entry, path=printable(entry.path))


def is_unreadable(error: OSError) -> bool:
    return error.errno in _UNREADABLE or isinstance(error, FileNotFoundError)


def why_unreadable(location: str, error: OSError) -> str:
    if isinstance(error, FileNotFoundError) and re.search(r"\\x[89a-f][0-9a-f]", location):
        return f"The name {location} is not UTF-8. Rename it."
    cause = error.strerror or "No such file"
    return f"Cannot read {location}: {cause}. Check its permissions, or copy it again."


def text_of(data: bytes, errors: str) -> str:
    return str(webencodings.decode(data, "utf-8", errors)[0])


def read_text(store: Store, entry: Entry, limit: int, errors: str = "strict") -> str:
    """The text of a label file or a list, or else `BadInputError`."""
    if entry.size > limit:
        raise BadInputError(f"{entry.path} is past the limit of {limit >> 20} MiB. Split it.")
    try:
        return text_of(store.read(entry.path), errors)
    except UnicodeDecodeError as error:
        raise BadInputError(f"{entry.path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        if not is_unreadable(error):
            raise
        raise BadInputError(why_unreadable(entry.path, error)) from error


def some_of(names: Sequence[str], limit: int = 5) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return printable(", ".join(names[:limit])) + more


def ignored_notes(names: Sequence[str]) -> Iterator[Note]:
    """Counts the files that are neither items nor lists."""
    if litter := [name for name in names if is_litter(name)]:
        text = f"Ignored {len(litter)} files left by an operating system: {some_of(litter)}."
        yield Note("Litter", text)
    if others := [name for name in names if not is_litter(name)]:
        yield Note(
            "Other files", f"Ignored {len(others)} files that are not audio: {some_of(others)}."
        )
