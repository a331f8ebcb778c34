"""Decisions lie in the output's `review` folder, and in the file that the config may name.

Each sitting has a file of its own, so no writer can erase another's. Reading merges them.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Literal

from pydantic import Field, ValidationError
from pydantic_core import from_json

from tahqiq.config import Config
from tahqiq.config.section import Section
from tahqiq.core.errors import ConfigError
from tahqiq.core.names import is_litter
from tahqiq.labels.decisions import Action, ReviewDecision
from tahqiq.store import Entry, Store, join
from tahqiq.store.reading import text_of

FORMAT_VERSION = 2
MAX_REVIEW_BYTES = 64 << 20

_parsed: dict[str, tuple[Entry, list[ReviewDecision]]] = {}
"""Each partition asks for the same files, so one is read again only when its stamp changes."""


class _File(Section):
    format_version: Literal[1, 2]
    decisions: list[ReviewDecision] = Field(fail_fast=True)


def review_folder(output: str) -> str:
    return join(output, "review")


def read_decisions(config: Config, store: Store) -> list[ReviewDecision]:
    """Returns all decisions from the oldest. Among undated ones, the config's file comes last."""
    files = [
        _listed(store, entry)
        for entry in store.list(review_folder(config.output)).files
        if entry.name.lower().endswith(".json") and not is_litter(entry.name)
    ]
    if config.review:
        files.append(_named(store, config.review))
    # A report saves all that it knows, so one decision may lie in several files.
    places = {decision: place for place, decision in enumerate(chain(*files))}
    return sorted(places, key=lambda decision: (decision.time, places[decision]))


def to_file(decisions: Iterable[ReviewDecision]) -> bytes:
    content = _File(format_version=2, decisions=list(decisions))
    return f"{content.model_dump_json(indent=1, exclude_defaults=True)}\n".encode()


def _listed(store: Store, entry: Entry) -> list[ReviewDecision]:
    known = _parsed.get(entry.path)
    if known is None or known[0] != entry:
        data = store.read(entry.path, size=MAX_REVIEW_BYTES + 1)
        known = _parsed[entry.path] = entry, _parse(entry.path, data)
    return known[1]


def _named(store: Store, location: str) -> list[ReviewDecision]:
    """Reads the config's file. A missing one is an error, lest a typing error undo a review."""
    try:
        return _last_named(location, store.read(location, size=MAX_REVIEW_BYTES + 1))
    except (FileNotFoundError, IsADirectoryError) as error:
        raise ConfigError(
            f"There is no file {location}, which `review:` names. "
            "Put it there, or remove that line."
        ) from error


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
        file = _File.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(
            f", decision {part + 1}" if isinstance(part, int) else f", {part}"
            for part in problem["loc"]
            if part != "decisions"
        )
        cause = problem["msg"].removeprefix("Value error, ")
        raise ConfigError(f"{location}{where}: {cause}.") from error
    _require_an_order(location, file.decisions)
    return file.decisions if version == FORMAT_VERSION else [*_from_version_1(file.decisions)]


_last_named = lru_cache(maxsize=1)(_parse)


def _require_an_order(location: str, decisions: Iterable[ReviewDecision]) -> None:
    """Refuses two verdicts on one subject of which neither is the later."""
    seen: dict[object, ReviewDecision] = {}
    for decision in decisions:
        key = decision.key, decision.time, decision.action == Action.MOVE
        if decision.action != Action.CLEAR and seen.setdefault(key, decision) != decision:
            raise ConfigError(
                f"{location} has two decisions on {decision.id or decision.sha256}. Remove one."
            )


def _from_version_1(decisions: Iterable[ReviewDecision]) -> Iterator[ReviewDecision]:
    """In version 1, an `accept` with new edges names the label that the old edges had.

    Its times count samples, which for most files is what a player does too.
    """
    for decision in (each.model_copy(update={"clock": "samples"}) for each in decisions):
        if decision.action == Action.ACCEPT and decision.is_moved:
            yield decision.model_copy(update={"start": None, "end": None})
            kept = {"sha256", "cut", "only", "id", "start", "end", "clock", "is_audit", "at"}
            yield ReviewDecision(**decision.model_dump(include=kept), action=Action.MOVE)
        else:
            yield decision
