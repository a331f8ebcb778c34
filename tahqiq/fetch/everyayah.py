"""Downloads reciters from everyayah or a mirror, into the layout that `reciters` reads."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import quote

from tahqiq.core.clips import Numbering
from tahqiq.core.errors import ConfigError, TransientError
from tahqiq.core.parallel import map_ahead
from tahqiq.core.progress import Progress
from tahqiq.fetch.downloader import Downloader, DownloadError
from tahqiq.quran.riwaya_names import riwaya_of_folder
from tahqiq.quran.text import ayah_count
from tahqiq.sources.checksums import (
    ChecksumReader,
    Checksums,
    holds_checksums,
    parse_line,
    sha256_and_md5,
)
from tahqiq.sources.recitations.reciters import is_selected
from tahqiq.store import Store, join, name_of, resolve
from tahqiq.store.reading import text_of

EVERYAYAH = "https://everyayah.com"
MAX_WORKERS = 16

_LIST = "000_checksum.md5"
_SURAHS = range(1, 115)
_TRIES_TO_MATCH = 2
_WAIVED = b"# unverified, as the site serves other bytes: "
_SNIFFED_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Failure:
    name: str
    cause: str


@dataclass(frozen=True, slots=True, kw_only=True)
class FetchedReciter:
    name: str
    folder: str
    downloaded: int
    present: int
    """This many files were here already."""
    unverified: int
    """This many files are here that no checksum list names."""
    missing: tuple[str, ...]
    """The server lacks these files."""
    failed: tuple[Failure, ...]

    @property
    def is_served(self) -> bool:
        """Tells whether the server gave any sign of this reciter. A misspelt name has none."""
        return bool(self.downloaded or self.present or self.failed)


@dataclass(frozen=True, slots=True)
class Fetched:
    reciters: tuple[FetchedReciter, ...]

    @property
    def is_complete(self) -> bool:
        return not any(reciter.missing or reciter.failed for reciter in self.reciters)


def fetch(
    reciters: Sequence[str],
    surahs: Sequence[int],
    to: str,
    base_url: str = EVERYAYAH,
    workers: int = 4,
    store: Store | None = None,
    progress: Progress | None = None,
    *,
    accept_mismatch: bool = False,
) -> Fetched:
    """Downloads what `to/RECITER/` lacks of these surahs, or of all if none is named.

    `base_url` is a site that serves `/data/RECITER/`, or the folder that holds the reciters.
    `accept_mismatch` takes a file that comes the same twice, but not as the site's list has it.
    Its line in the saved list becomes a comment, so that runs count the file as unverified.
    """
    names = list(dict.fromkeys(map(_folder_name, reciters)))
    if not names:
        raise ConfigError("Name a reciter by its folder on the site, such as Husary_64kbps.")
    if wrong := [sura for sura in surahs if sura not in _SURAHS]:
        raise ConfigError(f"There is no surah {wrong[0]}. They run from 1 to 114.")
    if not 1 <= workers <= MAX_WORKERS:
        raise ConfigError(f"Use from 1 to {MAX_WORKERS} workers, not {workers}.")
    site, progress = _data_url(base_url), progress or Progress()
    # The downloader closes first, so that Ctrl-C does not sit out a worker's wait.
    with ThreadPoolExecutor(workers) as pool, closing(Downloader(workers, progress)) as downloader:
        fetcher = _Fetcher(
            site,
            resolve(to),
            store or Store(),
            downloader,
            pool,
            workers,
            progress,
            accept_mismatch,
        )
        return Fetched(tuple(fetcher.reciter(name, sorted(set(surahs))) for name in names))


@dataclass(frozen=True, slots=True)
class _FileResult:
    is_here: bool = False
    is_new: bool = False
    fault: str | None = None
    is_mismatched: bool = False

    @property
    def exists(self) -> bool:
        return self.is_here or self.fault is not None


@dataclass(frozen=True)
class _Fetcher:
    site: str
    to: str
    store: Store
    downloader: Downloader
    pool: Executor
    workers: int
    progress: Progress
    accept_mismatch: bool

    def reciter(self, name: str, surahs: Sequence[int]) -> FetchedReciter:
        folder = join(self.to, name)
        listed = self._checksums(name)
        in_list = {name_of(location) for location in listed.by_location}
        promised = {file for file in in_list if is_selected(file, surahs)}
        # A folder may have one of several numberings, and only its files can show which.
        numberings = riwaya_of_folder(name).file_numberings
        layouts = [_ayah_files(surahs or _SURAHS, numbering) for numbering in numberings]
        outcomes = self._files(name, promised.union(*layouts), listed)
        if mismatched := {file for file, outcome in outcomes.items() if outcome.is_mismatched}:
            self._waive(join(folder, _LIST), mismatched)
        existing = {file for file, outcome in outcomes.items() if outcome.exists}
        expected = promised | min(layouts, key=lambda files: len(files ^ (existing | promised)))
        here = [file for file, outcome in outcomes.items() if outcome.is_here]
        downloaded = sum(outcome.is_new for outcome in outcomes.values())
        return FetchedReciter(
            name=name,
            folder=folder,
            downloaded=downloaded,
            present=len(here) - downloaded,
            unverified=len(set(here) - (in_list - mismatched)),
            missing=tuple(sorted(expected - existing)),
            failed=tuple(Failure(f, o.fault) for f, o in sorted(outcomes.items()) if o.fault),
        )

    def _checksums(self, name: str) -> Checksums:
        url, location = self._url(name, _LIST), join(self.to, name, _LIST)
        try:
            data = self.downloader.get(url)
        except DownloadError as error:
            raise TransientError(
                f"Cannot fetch {url}: {error}. Check the address, or try again later."
            ) from error
        if holds_checksums(text_of(data, "replace")):
            local = self._local(location)
            lines = set(local.splitlines())
            data = _with_waivers(data, lambda line: _WAIVED + line in lines)
            if data != local:  # Writing the same bytes again would make the partition stale.
                self.store.write(location, data)
        entry = self.store.stat(location)
        return ChecksumReader(self.store).read([entry] if entry else [])

    def _waive(self, location: str, files: Set[str]) -> None:
        def is_waived(line: bytes) -> bool:
            parsed = parse_line(text_of(line, "replace"))
            return bool(parsed and name_of(parsed.name.replace("\\", "/")) in files)

        self.store.write(location, _with_waivers(self.store.read(location), is_waived))

    def _files(self, name: str, files: Set[str], listed: Checksums) -> Mapping[str, _FileResult]:
        """Tries each surah's first ayat first, so that a misspelt name costs few requests."""
        openings = {file for file in files if file[3:6] in ("001", "002")}
        outcomes: dict[str, _FileResult] = {}
        with self.progress.task(name, len(files)) as advance:
            for batch in (sorted(openings), sorted(files - openings)):
                results = map_ahead(
                    self.pool, lambda file: self._file(name, file, listed), batch, 8 * self.workers
                )
                for file, outcome in zip(batch, results, strict=True):
                    outcomes[file] = outcome
                    advance(1)
                if not (listed.by_location or any(o.exists for o in outcomes.values())):
                    break
        return outcomes

    def _file(self, name: str, file: str, listed: Checksums) -> _FileResult:
        location = join(self.to, name, file)
        local = self._local(location)
        if not _is_page(local) and _matches(local, location, listed):
            return _FileResult(is_here=True)
        sent: set[bytes] = set()
        for _ in range(_TRIES_TO_MATCH):
            try:
                data = self.downloader.get(self._url(name, file))
            except DownloadError as error:
                return _FileResult(fault=str(error))
            if _is_page(data):
                return _FileResult()
            is_match = _matches(data, location, listed)
            if is_match or (self.accept_mismatch and data in sent):
                self.store.write(location, data)
                return _FileResult(is_here=True, is_new=True, is_mismatched=not is_match)
            sent.add(data)
        advice = ". To take it unverified, add --accept-mismatch" if len(sent) == 1 else ""
        return _FileResult(fault=f"what the server sends does not match {_LIST}{advice}")

    def _local(self, location: str) -> bytes:
        try:
            return self.store.read(location)
        except FileNotFoundError:
            return b""

    def _url(self, name: str, file: str) -> str:
        return f"{self.site}/{quote(f'{name}/{file}')}"


def _folder_name(reciter: str) -> str:
    name = reciter.strip().replace("\\", "/").strip("/")
    if not name.isprintable() or any(part in ("", ".", "..") for part in name.split("/")):
        raise ConfigError(
            f"{reciter!r} is not a reciter's folder, such as Husary_64kbps or warsh/NAME."
        )
    return name


def _data_url(base_url: str) -> str:
    url = base_url.strip().rstrip("/")
    if not re.fullmatch(r"https?://[^/?#\s]+(/[^?#]*)?", url, re.IGNORECASE):
        raise ConfigError(f"{base_url!r} is not the address of a site, such as {EVERYAYAH}.")
    return url if url.count("/") > 2 else f"{url}/data"


def _ayah_files(surahs: Iterable[int], numbering: Numbering) -> set[str]:
    return {
        f"{sura:03}{aya:03}.mp3"
        for sura in surahs
        for aya in range(1, ayah_count(sura, numbering) + 1)
    }


def _with_waivers(checksum_list: bytes, is_waived: Callable[[bytes], bool]) -> bytes:
    """Turns the waived lines into comments."""
    lines = checksum_list.splitlines(keepends=True)
    return b"".join(_WAIVED + line if is_waived(line.rstrip(b"\r\n")) else line for line in lines)


def _is_page(data: bytes) -> bool:
    """Tells HTML, JSON, plain words or nothing from audio, whose header has control bytes."""
    return not re.search(rb"[\x00-\x08]", data[:_SNIFFED_BYTES])


def _matches(data: bytes, location: str, listed: Checksums) -> bool:
    return not listed.mismatch(location, *sha256_and_md5(data))
