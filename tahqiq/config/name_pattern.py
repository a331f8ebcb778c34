"""A pattern, such as `{reciter}/{sura}-{aya}.mp3`, says where a file's path gives its numbers."""

import re
from functools import cache

from tahqiq.core.names import is_audio

_FIELDS = ("reciter", "sura", "aya", "aya_end")
_PIECE = re.compile(r"(\{[^{}]*\}|\*\*/|\*+)")
_FIELD = re.compile(r"\{\s*(\w+)\s*(?::0?([1-9])d?)?\}")


@cache
def name_pattern(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern to match the end of a path, or raises `ValueError`."""
    text = pattern.replace("\\", "/").removeprefix("./")
    pieces = _PIECE.split(text)
    literals, marks = pieces[::2], pieces[1::2]
    if re.search("[{}]", "".join(literals)):
        raise ValueError(f"{pattern!r} has a brace with no partner")
    expression, seen = re.escape(literals[0]), set[str]()
    for at, mark in enumerate(marks):
        following = literals[at + 1] or "".join(marks[at + 1 : at + 2])
        expression += _expression(mark, following, seen) + re.escape(literals[at + 1])
    if "aya" in seen and "sura" not in seen:
        raise ValueError(f"{pattern!r} has {{aya}}, and so needs {{sura}} too")
    has_extension = is_audio(text) or text.endswith(".*")
    ending = "" if has_extension else r"\.[^./]+"
    return re.compile(rf"(?<![^/]){expression}{ending}$", re.IGNORECASE)


def _expression(mark: str, following: str, seen: set[str]) -> str:
    if mark.startswith("*"):
        return "(?:[^/]+/)*" if mark.endswith("/") else "[^/]*?"
    match = _FIELD.fullmatch(mark)
    field = re.sub("(?<=sura)h|(?<=aya)h", "", match[1].lower()) if match else None
    if not match or field not in _FIELDS:
        raise ValueError(f"{mark} is unknown: use {', '.join(f'{{{name}}}' for name in _FIELDS)}")
    if field in seen:
        return f"(?P={field})" if field == "reciter" else r"\d+"
    seen.add(field)
    if field == "reciter":
        return "(?P<reciter>[^/]+?)"
    # Only a width tells where a number ends that another follows at once.
    if width := match[2] or ("3" if following.startswith("{") else None):
        return rf"(?P<{field}>\d{{{width}}})"
    return rf"(?P<{field}>\d{{1,4}})(?!\d)"
