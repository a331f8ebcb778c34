"""Tells which names are one voice."""

import difflib
import re
from collections.abc import Collection

from tahqiq.config.split import SplitConfig
from tahqiq.core.names import caseless, consonants_of, without_edition
from tahqiq.datasets.splits.groups import leaders
from tahqiq.store import name_of

_BITRATE = re.compile(r"(?<!\d)(\d{1,4})[ _-]?kb(?:ps|it|s)?(?![a-z])", re.IGNORECASE)
_SITE = re.compile(r"(?<=[\s_(\[-])(www\.)?[a-z0-9]+\.(com|net|org|info)\b[)\]]?")
_WORD_BREAK = re.compile(r"[\s_-]")


def bitrate_of(name: str) -> int:
    """Returns the kbps that a folder's name gives, or 0."""
    match = _BITRATE.search(name)
    return int(match[1]) if match else 0


def _plain(name: str) -> str:
    """Folds a name, as everyayah has both `MaherAlMuaiqly128kbps` and `Maher_AlMuaiqly_64kbps`."""
    folded = caseless(name).replace("\\", "/").strip("/")
    return _WORD_BREAK.sub("", _BITRATE.sub("", _SITE.sub("", folded))).rstrip("/") or folded


def _sounds_of(name: str) -> set[str]:
    """Returns how a whole name and its last word sound, however they are spelled."""
    folders = without_edition(_SITE.sub("", _BITRATE.sub(" ", name.casefold()))).split("/")
    words = next((own for f in reversed(folders) if (own := re.findall(r"[^\W_]+", f))), [])
    whole, last = consonants_of(" ".join(words)), consonants_of("".join(words[-1:]))
    return {
        whole if len(whole) > 1 else "".join(words),
        *[last] * (len(last) > 2 and last.isalpha()),
    }


class Speakers:
    """It knows only the config, so that no new data can change who a speaker is."""

    def __init__(self, config: SplitConfig) -> None:
        self._config = config
        self._aliases = leaders(
            (_plain(name), _plain(alias))
            for name, aliases in config.speaker_aliases.items()
            for alias in aliases
        )
        self._voices: dict[str, str] = {}
        self._test_voices = {self.voice(name) for name in config.test_reciters}

    def voice(self, name: str) -> str:
        """Returns one key for all names of one speaker."""
        if name not in self._voices:
            plain = _plain(name)
            self._voices[name] = self._aliases.get(plain, plain)
        return self._voices[name]

    def is_test(self, name: str | None) -> bool:
        return name is not None and self.voice(name) in self._test_voices

    def unknown_test_reciters(self, names: Collection[str]) -> list[str]:
        """Returns a sentence for each, as one that is misspelt would stay in training."""
        return self.unknown("split.test_reciters", self._config.test_reciters, names)

    def unknown(self, key: str, wanted: Collection[str], names: Collection[str]) -> list[str]:
        """Returns a sentence for each speaker that a key of the config names, and no clip has."""
        voices = {self.voice(name) for name in names}
        return [
            f"{key}: no reciter is named {name!r}. {_hint(name, names)}"
            for name in wanted
            if self.voice(name) not in voices
        ]

    def doubts(self, names: Collection[str]) -> list[str]:
        """Warns of aliases that match nothing, and of namesakes of a test reciter."""
        known = {_plain(name) for name in names}
        held_out = [name for name in sorted(names) if self.is_test(name)]
        tested = {sound: name for name in held_out for sound in _sounds_of(name)}
        others = (name for name in sorted(names) if tested and not self.is_test(name))
        alike = {
            name: tested[s] for name in others for s in sorted(_sounds_of(name)) if s in tested
        }
        return [
            f"split.speaker_aliases: no speaker is named {alias!r}. {_hint(alias, names)}"
            for aliases in self._config.speaker_aliases.values()
            for alias in aliases
            if _plain(alias) not in known
        ] + [
            f"{name} is not held out, but is named like the test reciter {namesake}. "
            "If they are one voice, say so in split.speaker_aliases."
            for name, namesake in alike.items()
        ]


def _hint(wanted: str, names: Collection[str]) -> str:
    by_plain = {_plain(name): name for name in sorted(names, reverse=True)}
    plain = _plain(wanted)
    close = difflib.get_close_matches(plain, by_plain, n=1) or [
        known for known in by_plain if name_of(plain) in known
    ]
    if close:
        return f"Did you mean {by_plain[close[0]]!r}?"
    if names:
        return f"Use a name such as {min(names)!r}."
    return "These sources name no speakers."
