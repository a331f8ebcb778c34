"""Reading a config, and saying plainly what is wrong with one."""

import os
from collections.abc import Hashable
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tahqiq.config.model import Config
from tahqiq.errors import ConfigError
from tahqiq.store import Store, parent_of, resolve

MAX_CONFIG_BYTES = 1 << 20
MAX_CONFIG_DEPTH = 20
MAX_CONFIG_ALIASES = 100


class _StrictLoader(yaml.SafeLoader):
    """Refuses a repeated key, whose first value YAML would drop without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# `001` and `010` are folder names or surahs here, never octal numbers.
_StrictLoader.add_constructor(
    "tag:yaml.org,2002:int",
    lambda loader, node: (
        node.value
        if node.value[0] == "0" and len(node.value) > 1
        else loader.construct_yaml_int(node)
    ),
)


def load_config(path: str | os.PathLike[str]) -> Config:
    location = resolve(path)
    try:
        data = Store().read(location, size=MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(
            f"Cannot read the config {location}: {error.strerror}. "
            "`tahqiq init FOLDER` writes one for a corpus."
        ) from error
    try:
        _check_size(data)
        settings = yaml.load(data, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{location}{line}: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise ConfigError(f"{location} is not YAML text. Save it as UTF-8.") from error
    return parse_config(settings, parent_of(location), origin=location)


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
    depth = aliases = 0
    for event in yaml.parse(data, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if depth > MAX_CONFIG_DEPTH or aliases > MAX_CONFIG_ALIASES:
            raise yaml.MarkedYAMLError(
                problem=f"past the limit of {MAX_CONFIG_DEPTH} levels "
                f"and {MAX_CONFIG_ALIASES} aliases"
            )


def _describe(problem: ErrorDetails) -> str:
    where = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("tuple_type", "list_type"):
        message = "must be a list, such as [a, b]"
    elif problem["type"] in ("model_type", "model_attributes_type"):
        message = "must hold keys and values"
    elif problem["type"] == "union_tag_not_found":
        message = "needs a kind, such as `kind: reciters`"
    elif problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message += f", not {problem['input']!r:.80}"
    return f"{where}: {message}" if where else message
