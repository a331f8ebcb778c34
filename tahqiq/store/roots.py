"""A root is a place that a config names. Paths under one follow it when it moves."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from tahqiq.core.names import printable
from tahqiq.store.locations import is_url, join, name_of, parent_of

Roots = Mapping[str, str]
"""They go by name. A source's own `path` has the source's name."""

CUTS_ROOT = "output/cuts"

_FILE = re.compile(r".*\.(jsonl?|[ct]sv|txt|parquet|t?gz|tar|bz2|xz|zst)", re.IGNORECASE)
# In prose a location starts after a space or a quote, and may end a clause.
_NOT_A_START = r"""[^\s"'(]"""
_AN_END = r"""(?=[/"']|[.,:;)]?(?:[\s"]|$))"""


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


class Relocation:
    """Rewrites the locations under some roots to lie under others of the same names."""

    def __init__(self, old: Roots, new: Roots) -> None:
        # A root that stays is listed too, as it may lie inside one that moves.
        pairs = [(printable(at), printable(new.get(name, at))) for name, at in old.items()]
        moves = {before: after for before, after in reversed(pairs) if before != "/"}
        self.is_needed = any(before != after for before, after in moves.items())
        longest_first = sorted(moves, key=len, reverse=True)
        self._moves = moves
        self._json_moves = {_escaped(before): _escaped(after) for before, after in moves.items()}
        # Looking behind comes after the root, so that the search can skip to its first letters.
        self._in_text = re.compile(_anywhere([re.escape(root) for root in longest_first]))
        escaped = [re.escape(_escaped(root).decode()) for root in longest_first]
        self._in_json = re.compile(_anywhere(escaped).encode())
        self._in_paths = re.compile(f'"path":"({"|".join(escaped)})(?=[/"])'.encode())

    @classmethod
    def to_names(cls, roots: Roots) -> "Relocation":
        """Puts each root's name in its place, which gives the same bytes wherever the roots lie."""
        return cls(roots, {name: f"<{name}>" for name in roots})

    def text(self, text: str) -> str:
        return self._in_text.sub(lambda at: self._moves[at[0]], text) if self.is_needed else text

    def json(self, data: bytes) -> bytes:
        """Rewrites all strings of compact JSON, sentences included."""
        return self._sub(self._in_json, lambda at: self._json_moves[at[0]], data)

    def paths(self, data: bytes) -> bytes:
        """Rewrites only the values of `path`, so that a label stays as it is."""
        return self._sub(self._in_paths, lambda at: b'"path":"' + self._json_moves[at[1]], data)

    def _sub(
        self, pattern: re.Pattern[bytes], new: Callable[[re.Match[bytes]], bytes], data: bytes
    ) -> bytes:
        return pattern.sub(new, data) if self.is_needed else data


def _anywhere(roots: list[str]) -> str:
    return f"(?:{'|'.join(f'{root}(?<!{_NOT_A_START}{root})' for root in roots)}){_AN_END}"


def _escaped(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False)[1:-1].encode()
