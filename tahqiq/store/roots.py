"""A root is a place that a config names. Paths under one follow it when it moves."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import msgspec

from tahqiq.core.names import printable
from tahqiq.store.locations import is_url, join, name_of, parent_of

Roots = Mapping[str, str]
"""They go by name. A source's own `path` has the source's name."""

CUTS_ROOT = "output/cuts"

# JSON escapes the quotes inside a string, so a label cannot pass for one of these keys.
_JSON_FIELD = re.compile(rb'"(path|detail)":("[^"\\]*(?:\\.[^"\\]*)*")')
# In a message a root starts a word, and is followed by the rest of a path or the end of a clause.
_IN_MESSAGE = r"""(?<![^\s"'(])(?:{})(?=[/"']|[.,:;)]*(?:\s|$))"""
_FILE = re.compile(r".*\.(jsonl?|[ct]sv|txt|parquet|t?gz|tar|bz2|xz|zst)", re.IGNORECASE)


def cuts_folder(output: str) -> str:
    return join(output, "cuts")


def root_of(location: str) -> str:
    """Returns the folder of a source, which may be given by a file that has its data beside it."""
    return parent_of(location) if _FILE.fullmatch(location) else location


def roots_in(source: Mapping[str, Any]) -> dict[str, str]:
    """Returns the roots among a source's settings."""
    own, others = source["name"], {key: source[key] for key in source if key != "path"}
    roots = {name: root_of(at) for name, at in [(own, source["path"]), *locations_in(others, own)]}
    if name_of(roots[own]).lower() == "labels":  # As in tlog, whose clips lie in `../audio`.
        roots[f"{own}.audio"] = join(parent_of(roots[own]), "audio")
    return roots


def locations_in(settings: object, name: str) -> Iterator[tuple[str, str]]:
    """Yields each absolute path or URL at any depth, under the keys that lead to it."""
    if isinstance(settings, str) and (PurePath(settings).is_absolute() or is_url(settings)):
        yield name, settings
    elif isinstance(settings, dict | list | tuple):
        for key, value in settings.items() if isinstance(settings, dict) else enumerate(settings):
            yield from locations_in(value, f"{name}.{key}")


def moved_along(root: str, old_output: str, new_output: str) -> str | None:
    """Returns where a root is if it moved with the output. That is never in another bucket."""
    while not f"{root}/".startswith(f"{old_output.rstrip('/')}/"):
        if _is_top(old_output) or _is_top(new_output):
            return None
        old_output, new_output = parent_of(old_output), parent_of(new_output)
    return join(new_output, root.removeprefix(old_output).lstrip("/"))


def _is_top(location: str) -> bool:
    return location.count("/") == 2 if is_url(location) else parent_of(location) == location


def placeholders(roots: Roots) -> dict[str, str]:
    """Returns what a table holds in each root's place, as in `${studio}/Husary/001001.mp3`."""
    return {name: f"${{{name}}}" for name in roots}


class Relocation:
    """A relocation puts the locations under some roots under others of the same names."""

    def __init__(self, old: Roots, new: Roots) -> None:
        # A root that stays is listed too, as it may lie inside one that moves.
        pairs = [(printable(at), printable(new.get(name, at))) for name, at in old.items()]
        moves = {before: after for before, after in reversed(pairs) if before != "/"}
        self.is_needed = any(before != after for before, after in moves.items())
        self._moves = dict(sorted(moves.items(), key=lambda move: len(move[0]), reverse=True))
        self._in_message = re.compile(_IN_MESSAGE.format("|".join(map(re.escape, self._moves))))

    @classmethod
    def to_names(cls, roots: Roots) -> "Relocation":
        """Puts each root's name in its place, which gives the same bytes wherever the roots lie."""
        return cls(roots, {name: f"<{name}>" for name in roots})

    def path(self, path: str) -> str:
        for before, after in self._moves.items():
            if path == before or path.startswith(f"{before}/"):
                return after + path[len(before) :]
        return path

    def message(self, text: str) -> str:
        """Moves each root that a message for people names."""
        if not self.is_needed:
            return text
        return self._in_message.sub(lambda root: self._moves[root[0]], text)

    def field(self, name: str, values: Sequence[Any]) -> Sequence[Any]:
        """Moves the values of a field named `path`, or of a rejection's `detail`, and no others."""
        move = {"path": self.path, "detail": self.message}.get(name)
        if not (move and self.is_needed):
            return values
        return [move(value) if isinstance(value, str) else value for value in values]

    def json(self, line: bytes) -> bytes:
        """Moves the same two fields in a manifest's line, and parses no others."""
        return _JSON_FIELD.sub(self._json_field, line)

    def settings(self, value: Any) -> Any:
        """Moves each setting that is a location, at any depth."""
        if isinstance(value, dict):
            return {key: self.settings(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.settings(inner) for inner in value]
        return self.path(value) if isinstance(value, str) else value

    def _json_field(self, found: re.Match[bytes]) -> bytes:
        move = self.path if found[1] == b"path" else self.message
        with suppress(ValueError):  # A damaged line is left for the file's hash to tell of.
            return b'"%b":%b' % (found[1], msgspec.json.encode(move(msgspec.json.decode(found[2]))))
        return found[0]


UNMOVED = Relocation({}, {})
