"""Decisions lie in the output's `review` folder, and in the file that the config may name.

Each sitting has a file of its own, so no writer can erase another's. Reading merges them.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from pydantic import Field, ValidationError
from pydantic_core import from_json

from tahqiq.config import Config
from tahqiq.config.section import Section
from tahqiq.core.errors import ConfigError
from tahqiq.core.names import is_litter
from tahqiq.labels.decisions import Decisions, ReviewDecision
from tahqiq.store import Entry, Store, join
from tahqiq.store.reading import text_of

FORMAT_VERSION = 1
MAX_REVIEW_BYTES = 64 << 20

_parsed: dict[str, tuple[Entry, Decisions]] = {}
"""Each partition asks for the same files, so one is read again only when its stamp changes."""


class _File(Section):
    format_version: Literal[1]
    decisions: list[ReviewDecision] = Field(fail_fast=True)


def review_folder(output: str) -> str:
    return join(output, "review")


def read_decisions(config: Config, store: Store) -> Decisions:
    """Returns the last decision on each subject. Among undated ones, the config's file has it."""
    files = [
        _listed(store, entry)
        for entry in store.list(review_folder(config.output)).files
        if entry.name.lower().endswith(".json") and not is_litter(entry.name)
    ]
    if config.review:
        files.append(_named(store, config.review))
    return files[0] if len(files) == 1 else latest(d for file in files for d in file.values())


def latest(decisions: Iterable[ReviewDecision]) -> dict[str, ReviewDecision]:
    return {decision.key: decision for decision in sorted(decisions, key=lambda d: d.time)}


def to_file(decisions: Iterable[ReviewDecision]) -> bytes:
    content = _File(format_version=1, decisions=list(decisions))
    return f"{content.model_dump_json(indent=1, exclude_defaults=True)}\n".encode()


def _listed(store: Store, entry: Entry) -> Decisions:
    known = _parsed.get(entry.path)
    if known is None or known[0] != entry:
        data = store.read(entry.path, size=MAX_REVIEW_BYTES + 1)
        known = _parsed[entry.path] = entry, _by_subject(entry.path, data)
    return known[1]


def _named(store: Store, location: str) -> Decisions:
    """Reads the config's file. A missing one is an error, lest a typing error undo a review."""
    try:
        return _last_named(location, store.read(location, size=MAX_REVIEW_BYTES + 1))
    except (FileNotFoundError, IsADirectoryError) as error:
        raise ConfigError(
            f"There is no file {location}, which `review:` names. "
            "Put it there, or remove that line."
        ) from error


def _by_subject(location: str, data: bytes) -> Decisions:
    decisions: dict[str, ReviewDecision] = {}
    for decision in sorted(_parse(location, data), key=lambda d: d.time):
        earlier = decisions.get(decision.key, decision)
        if earlier.time == decision.time and earlier != decision:
            raise ConfigError(
                f"{location} has two decisions on {decision.id or decision.sha256}. Remove one."
            )
        decisions[decision.key] = decision
    return decisions


_last_named = lru_cache(maxsize=1)(_by_subject)


def _parse(location: str, data: bytes) -> list[ReviewDecision]:
    if len(data) > MAX_REVIEW_BYTES:
        raise ConfigError(f"{location} is over the limit of {MAX_REVIEW_BYTES >> 20} MiB.")
    try:
        content = from_json(text_of(data))
    except ValueError as error:
        raise ConfigError(
            f"{location} is not JSON in UTF-8 ({error}). Mend it, or save it again from the report."
        ) from error
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ConfigError(f"{location} was saved by a newer Tahqiq. Upgrade to read it.")
    try:
        return _File.model_validate(content).decisions
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(
            f", decision {part + 1}" if isinstance(part, int) else f", {part}"
            for part in problem["loc"]
            if part != "decisions"
        )
        cause = problem["msg"].removeprefix("Value error, ")
        raise ConfigError(f"{location}{where}: {cause}.") from error
