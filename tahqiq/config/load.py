"""Reads a config, and says plainly what is wrong with one."""

import math
import os
import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tahqiq.config.model import Config
from tahqiq.core.errors import ConfigError, TahqiqError
from tahqiq.store import Listing, Store, name_of, parent_of, resolve
from tahqiq.store.roots import Relocation, locations_in, moved_along

LAST_RUN_NAME = "last-run.yaml"
"""This file in an output folder holds the settings that its last run used."""

MAX_CONFIG_BYTES = 1 << 20
MAX_CONFIG_DEPTH = 20
MAX_CONFIG_VALUES = 50_000

_SYNTAX_HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "Replace the no-break space on this line or the one above with a plain one.",
    "```": "Remove the code fence.",
    "\\": "Write paths with `/`.",
    "pattern: {": "Put the pattern in quotes.",
    ": *": "Put a value that starts with `*` in quotes.",
}


class _StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, whose first value YAML would drop without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _as_typed(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> str | int:
    text = loader.construct_scalar(node)
    return int(text) if re.fullmatch("0|-?[1-9][0-9]{0,17}", text) else text


# Each key's type decides what its value means. YAML's own guesses would turn the folders `010`
# and `1.10` into 8 and 1.1, the language `no` into false, and the name `2024-05-01` into a date.
for _tag in ("bool", "float", "int", "timestamp"):
    _StrictLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_typed)


def load_config(path: str | os.PathLike[str]) -> Config:
    location = resolve(path)
    try:
        data = Store().read(location, size=MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(
            f"Cannot read the config {location}: {error.strerror or 'No such file'}. "
            "`tahqiq init FOLDER` writes one for a corpus."
        ) from error
    try:
        _check_size(data)
        settings = yaml.load(data, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        raise ConfigError(_describe_syntax(location, data, error)) from error
    except yaml.YAMLError as error:
        raise ConfigError(f"{location} is not YAML text. Save it as UTF-8.") from error
    config = parse_config(settings, parent_of(location), origin=location)
    return _as_moved(config, parent_of(location)) if name_of(location) == LAST_RUN_NAME else config


def _as_moved(config: Config, output: str) -> Config:
    """Fits a run's saved settings to the output that they lie in, which may have moved since."""
    store, settings = Store(), config.model_dump(mode="json")

    def exists(location: str) -> bool:
        with suppress(OSError, TahqiqError):
            return bool(store.list(location) != Listing() or store.stat(location))
        return False

    if output == config.output:
        return config
    old = dict(locations_in(settings, ""))
    new = {name: moved_along(at, config.output, output) for name, at in old.items()}
    found = {name: at for name, at in new.items() if at and exists(at) and not exists(old[name])}
    return parse_config({**Relocation(old, found).settings(settings), "output": output})


def parse_config(settings: object, folder: str | None = None, origin: str = "The config") -> Config:
    """Validates settings given as plain values. Relative paths start at `folder`."""
    if not isinstance(settings, dict):
        raise ConfigError(f"{origin} must hold keys and values, such as `sources:`.")
    try:
        return Config.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        problems = "".join(f"\n  {_describe(problem)}" for problem in error.errors())
        raise ConfigError(f"{origin} has wrong settings:{problems}") from error


def _check_size(data: bytes) -> None:
    if len(data) > MAX_CONFIG_BYTES:
        raise yaml.MarkedYAMLError(problem=f"larger than the limit of {MAX_CONFIG_BYTES} bytes")
    values = 0.0
    sizes: dict[str | None, float] = {}
    opened: list[tuple[str | None, float]] = []
    for event in yaml.parse(data, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):  # It counts as all that it stands for.
            values += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = math.inf  # while it is open, an alias to it would never end
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        else:
            values += 1
        if len(opened) > MAX_CONFIG_DEPTH or values > MAX_CONFIG_VALUES:
            raise yaml.MarkedYAMLError(
                problem=f"past the limit of {MAX_CONFIG_DEPTH} levels "
                f"or of {MAX_CONFIG_VALUES} values"
            )


def _describe_syntax(location: str, data: bytes, error: yaml.MarkedYAMLError) -> str:
    if error.problem_mark is None:
        return f"{location}: {error.problem}."
    number = error.problem_mark.line + 1
    # YAML often notices a fault on the line after it.
    near = b"\n".join(data.splitlines()[max(0, number - 2) : number])
    advice = "".join(f" {hint}" for sign, hint in _SYNTAX_HINTS.items() if sign.encode() in near)
    return f"{location}, line {number}: {error.problem}.{advice}"


def _describe(problem: ErrorDetails) -> str:
    where = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("tuple_type", "list_type"):
        message = "must be a list, such as [a, b]"
    elif problem["type"] in ("model_type", "model_attributes_type"):
        message = "must hold keys and values"
    elif problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message += f", not {problem['input']!r:.80}"
    return f"{where}: {message}" if where else message
