"""Gives each riwaya's text: from a package, or from the file that the config names."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

from tahqiq.config.model import Config
from tahqiq.core.clips import Clip, Riwaya
from tahqiq.core.errors import ConfigError
from tahqiq.quran.mushaf import PACKAGED, Edition, Reading
from tahqiq.quran.text_file import read_edition
from tahqiq.store import Store

MAX_TEXT_BYTES = 32 * 2**20
"""The Complex's files have about 3 MB."""

_WHERE = (
    "from the King Fahd Complex (https://qurancomplex.gov.sa/en/techquran/dev/; "
    "github.com/thetruetruth/quran-data-kfgqpc has copies)"
)


@dataclass(frozen=True)
class _TextFile:
    riwaya: Riwaya
    location: str
    stamp: str
    data: bytes = field(repr=False)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @cached_property
    def edition(self) -> Edition:
        try:
            return read_edition(self.data, self.riwaya)
        except ValueError as error:
            raise _unusable(self.riwaya, self.location, str(error)) from error


_LAST_READ: dict[tuple[Riwaya, str], _TextFile] = {}


def text_hashes(config: Config, store: Store) -> dict[Riwaya, str]:
    """Returns the SHA-256 of each text file, which is read again if it has changed.

    A stage is signed with these just before it runs, and so gets the text that it was signed with.
    """
    files = sorted(config.text_files.items())
    return {riwaya: _refreshed(store, riwaya, location).sha256 for riwaya, location in files}


def available(config: Config) -> list[Riwaya]:
    return [riwaya for riwaya in Riwaya if riwaya in PACKAGED or riwaya in config.text_files]


def reading_of(config: Config, riwaya: Riwaya | None) -> Reading:
    """Returns the riwaya's text, by default that of Hafs, or raises `ConfigError`."""
    if riwaya is None or riwaya in PACKAGED:
        return riwaya or Riwaya.HAFS
    if (location := config.text_files.get(riwaya)) is None:
        raise ConfigError(how_to_supply(riwaya))
    return (_LAST_READ.get((riwaya, location)) or _refreshed(Store(), riwaya, location)).edition


def reading_for(config: Config, clip: Clip) -> Reading:
    return reading_of(config, clip.claim.riwaya)


def how_to_supply(riwaya: Riwaya) -> str:
    return (
        f"The text of {riwaya.title()} does not come with Tahqiq. Get its JSON file {_WHERE}, and "
        f"add `text_files: {{{riwaya}: FILE}}` to the config, which `tahqiq init` writes."
    )


def _refreshed(store: Store, riwaya: Riwaya, location: str) -> _TextFile:
    if (entry := store.stat(location)) is None:
        raise _unusable(riwaya, location, "there is no such file")
    if entry.size > MAX_TEXT_BYTES:
        raise _unusable(riwaya, location, f"it is past the limit of {MAX_TEXT_BYTES >> 20} MiB")
    known = _LAST_READ.get((riwaya, location))
    if known is None or known.stamp != entry.stamp:
        known = _TextFile(riwaya, location, entry.stamp, store.read(location))
        _LAST_READ[riwaya, location] = known
    return known


def _unusable(riwaya: Riwaya, location: str, cause: str) -> ConfigError:
    return ConfigError(
        f"text_files.{riwaya}: {location} cannot be used, as {cause}. "
        f"Get the JSON file of {riwaya.title()} {_WHERE}."
    )
