"""Tells which names are one voice."""

import difflib
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product

from tahqiq.config.split import SplitConfig
from tahqiq.core.names import caseless
from tahqiq.datasets.splits.groups import leaders
from tahqiq.store import name_of

_BITRATE = re.compile(r"(?<!\d)(\d{1,4})[ _-]?kb(?:ps|it|s)?(?![a-z])", re.IGNORECASE)
_SITE = re.compile(r"(?<=[\s_(\[-])(www\.)?[a-z0-9]+\.(com|net|org|info)\b[)\]]?", re.IGNORECASE)
_WORD_BREAK = re.compile(r"[\s_-]")


def bitrate_of(name: str) -> int:
    """Returns the kbps that a folder's name gives, or 0."""
    match = _BITRATE.search(name)
    return int(match[1]) if match else 0


def without_bitrate_and_site(name: str) -> str:
    return _BITRATE.sub("", _SITE.sub("", name))


def _plain(name: str) -> str:
    """Folds a name, as everyayah has both `MaherAlMuaiqly128kbps` and `Maher_AlMuaiqly_64kbps`."""
    folded = caseless(name).replace("\\", "/").strip("/")
    return _WORD_BREAK.sub("", without_bitrate_and_site(folded)).rstrip("/") or folded


class Speakers:
    """It knows only the config, so that no new data can move a speaker to another split."""

    def __init__(self, config: SplitConfig) -> None:
        aliases, different = _pairs(config.speaker_aliases), _pairs(config.different_speakers)
        self._leaders = leaders((_plain(one), _plain(other)) for one, other in aliases)
        self._voices: dict[str, str] = {}
        self._aliases: defaultdict[str, list[str]] = defaultdict(list)
        for name in sorted({name for pair in aliases for name in pair}):
            self._aliases[self.voice(name)].append(name)
        self._different = {frozenset(map(self.voice, pair)) for pair in different}
        self._alias_names = [alias for _, alias in aliases]
        self.test_names = config.test_reciters
        self._test_voices = set(map(self.voice, self.test_names))

    def voice(self, name: str) -> str:
        """Returns one key for all names of one speaker."""
        if name not in self._voices:
            plain = _plain(name)
            self._voices[name] = self._leaders.get(plain, plain)
        return self._voices[name]

    def aliases_of(self, name: str) -> Sequence[str]:
        """Returns all names that `speaker_aliases` has for this speaker."""
        return self._aliases.get(self.voice(name), ())

    def is_test(self, name: str | None) -> bool:
        return name is not None and self.voice(name) in self._test_voices

    def are_different(self, one: Collection[str], other: Collection[str]) -> bool:
        """Tells whether `different_speakers` parts two people, each given by source and name."""
        pairs = (frozenset(map(self.voice, pair)) for pair in product(one, other))
        return bool(self._different) and not self._different.isdisjoint(pairs)

    def unknown_names(self, names: Collection[str]) -> tuple[list[str], list[str]]:
        """Describes the config's names that match nobody: those that may leak, then the rest."""
        grave, harmless = self.unknown("split.test_reciters", self.test_names, names), list[str]()
        known = set(map(_plain, names))
        for alias in (alias for alias in self._alias_names if _plain(alias) not in known):
            meant = _closest(alias, names)
            is_grave = self.is_test(alias) and meant and not self.is_test(meant)
            text = f"split.speaker_aliases: no speaker is named {alias!r}. {_hint(alias, names)}"
            (grave if is_grave else harmless).append(text)
        return grave, harmless

    def unknown(self, key: str, wanted: Collection[str], names: Collection[str]) -> list[str]:
        """Returns a sentence for each speaker that a key of the config names, and no clip has."""
        voices = {self.voice(name) for name in names}
        return [
            f"{key}: no reciter is named {name!r}. {_hint(name, names)}"
            for name in wanted
            if self.voice(name) not in voices
        ]


def _pairs(lists: Mapping[str, Sequence[str]]) -> list[tuple[str, str]]:
    return [(name, other) for name, others in lists.items() for other in others]


def _closest(wanted: str, names: Collection[str]) -> str | None:
    by_plain = {_plain(name): name for name in sorted(names, reverse=True)}
    plain = _plain(wanted)
    close = difflib.get_close_matches(plain, by_plain, n=1) or [
        known for known in by_plain if name_of(plain) in known
    ]
    return by_plain[close[0]] if close else None


def _hint(wanted: str, names: Collection[str]) -> str:
    if close := _closest(wanted, names):
        return f"Did you mean {close!r}?"
    if names:
        return f"Use a name such as {min(names)!r}."
    return "These sources name no speakers."
