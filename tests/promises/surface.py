"""Describes what the installed Tahqiq offers to programs. Run as a script, it records a release.

RELEASE/.venv/bin/python tests/promises/surface.py RELEASE > tests/promises/NAME/surface.json
"""

import ast
import enum
import importlib
import inspect
import json
import os
import pkgutil
import re
import sys
import tempfile
import textwrap
import typing
from pathlib import Path

import typer
from pydantic import BaseModel

import tahqiq
from tahqiq.config import Config, parse_config

KINDS = ("reciters", "crowd", "sentences", "sample_tars", "release", "multiview")

# The docs name these without importing them. `NAME()` stands for the class that NAME returns.
ALSO_NAMED = (
    "tahqiq.audio.decode:decode()",
    "tahqiq.audio.measure:measure()",
    "tahqiq.config.robots:MultiViewLoading",
    "tahqiq.errors:BadInputError",
    "tahqiq.errors:ConfigError",
    "tahqiq.labels.compose:label_for()",
    "tahqiq.listen.interface:Scorer",
    "tahqiq.listen.interface:TextScore",
    "tahqiq.loaders:ClipDataset.__getitem__()",
    "tahqiq.loaders:CSpaceDataset.__getitem__()",
    "tahqiq.loaders:Release.open()",
    "tahqiq.loaders:Release.verify_files()",
    "tahqiq.loaders:collate_clips()",
    "tahqiq.pipeline.project:Project.partitions()",
    "tahqiq.pipeline.project:Project.run_stage()",
)
PROTOCOLS = {"__call__", "__enter__", "__getitem__", "__iter__", "__len__"}


def narrowed(present, released):
    """Gives `present` without the keys that were added since `released`, at any depth."""
    if isinstance(present, dict) and isinstance(released, dict):
        return {key: narrowed(present[key], released[key]) for key in present if key in released}
    if isinstance(present, list) and isinstance(released, list) and len(present) == len(released):
        return list(map(narrowed, present, released))
    return present


def find(name):
    found = pkgutil.resolve_name(name.removesuffix("()"))
    if not name.endswith("()"):
        return found
    returned = typing.get_type_hints(found)["return"]
    return next(iter(typing.get_args(returned)), returned)  # X, of `list[X]` or `X | None`


def parameters(function):
    """Gives the parameters, parted by `; `, as a signature without annotations shows them."""
    plain = bool | int | float | str | tuple | None
    shown = []
    for given in inspect.signature(function).parameters.values():
        is_plain = given.default is given.empty or isinstance(given.default, plain)
        default = given.default.value if isinstance(given.default, enum.Enum) else given.default
        bare = given.replace(annotation=given.empty, default=default if is_plain else ...)
        shown.append(f"*, {bare}" if given.kind is given.KEYWORD_ONLY else str(bare))
    return "; ".join(shown)


def members(class_):
    """Maps each public method to its parameters, and each attribute to None."""
    if issubclass(class_, enum.Enum):
        return dict.fromkeys(class_.__members__)
    own = [base for base in class_.__mro__ if base.__module__.startswith("tahqiq")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    for base in own:
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base)))):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                names.update(re.findall(r"^self\.(\w+)$", ast.unparse(node)))
    public = {name for name in names if not name.startswith(("_", "model_")) or name in PROTOCOLS}
    found = {name: inspect.getattr_static(class_, name, None) for name in sorted(public)}
    return {
        name: parameters(getattr(class_, name))
        if inspect.isfunction(value) or isinstance(value, classmethod | staticmethod)
        else None
        for name, value in found.items()
    }


def describe(name):
    """Maps the members of a class, and `()` for a call of the name itself, to their parameters."""
    found = find(name)
    if not inspect.isclass(found):
        return {"()": parameters(found)} if inspect.isfunction(found) else {}
    is_made_by_users = not name.endswith("()") and not issubclass(found, BaseModel | enum.Enum)
    has_constructor = inspect.isfunction(found.__init__) and typing.Protocol not in found.__bases__
    call = {"()": parameters(found)} if is_made_by_users and has_constructor else {}
    return call | members(found)


def commands():
    from tahqiq.cli.app import app

    top = typer.main.get_command(app)
    found = set()
    for name, command in {"": top, **top.commands}.items():
        prefix = f"tahqiq {name}".strip()
        found.add(prefix)
        arguments = [given for given in command.params if given.param_type_name == "argument"]
        for given in command.params:
            forms = [f"<{arguments.index(given) + 1}>"] if given in arguments else given.opts
            for form in forms:
                found.add(f"{prefix} {form}")
                found.update(f"{prefix} {form} {c}" for c in given.type_descriptor.choices or ())
                if not given.required:
                    found.add(f"{prefix} [{form}]")
    return sorted(found)


def dagster_names():
    """Gives the names in the definitions, for the config that `TAHQIQ_CONFIG` names."""
    from tahqiq_dagster.definitions import defs

    repository = defs().get_repository_def()
    graph = repository.asset_graph
    names = {
        "asset": [key.to_user_string() for key in graph.get_all_asset_keys()],
        "group": graph.all_group_names,
        "check": [key.to_user_string() for key in graph.asset_check_keys],
        "job": [name for name in repository.job_names if not name.startswith("__")],
        "sensor": [sensor.name for sensor in repository.sensor_defs],
        "schedule": [schedule.name for schedule in repository.schedule_defs],
    }
    return sorted(f"{kind} {name}" for kind, listed in names.items() for name in listed)


def whole_config():
    """Gives a config with a source of each kind, in which every key is written out."""
    given = {
        "output": "/out",
        "sources": [{"name": kind, "kind": kind, "path": f"/{kind}"} for kind in KINDS],
        "automation": {"cron": "@daily", "rehash_cron": "@monthly"},
        "cluster": {"broker": "$BROKER", "database": "$DATABASE"},
    }
    return parse_config(given).model_dump(mode="json")


def _choices(model, at=""):
    """Yields each key that takes one of a few words, with each of those words."""
    schema = model.model_json_schema()
    for name, value in model:
        if isinstance(value, BaseModel):
            yield from _choices(value, f"{at}{name}.")
        elif name == "sources":
            for number, source in enumerate(value):
                yield from _choices(source, f"sources.{number}.")
        else:
            for word in _words(schema["properties"][name], schema.get("$defs")):
                yield f"{at}{name}: {json.dumps(word)}"


def _words(schema, definitions):
    if "$ref" in schema:
        return _words(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "items" in schema:
        return [[word] for word in _words(schema["items"], definitions)]
    options = schema.get("anyOf", ())
    return schema.get("enum") or [word for one in options for word in _words(one, definitions)]


def _offered(release):
    for page in (release / "README.md", *release.glob("docs/*.md")):
        for module, names in re.findall(r"^from (tahqiq\S*) import (.+)", page.read_text(), re.M):
            yield from (f"{module}:{name}" for name in names.split(", "))
    for package in pkgutil.iter_modules(tahqiq.__path__, "tahqiq."):
        if package.ispkg:
            exported = getattr(importlib.import_module(package.name), "__all__", ())
            yield from (f"{package.name}:{name}" for name in exported)
    yield from ALSO_NAMED


def _record(release):
    config = whole_config()
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        print(json.dumps(config | {"cluster": None}), file=file, flush=True)
        os.environ["TAHQIQ_CONFIG"] = file.name
        names = dagster_names()
    return {
        "python": {name: describe(name) for name in sorted(set(_offered(release)))},
        "commands": commands(),
        "dagster": names,
        "config": config,
        "choices": list(_choices(Config.model_validate(config))),
    }


if __name__ == "__main__":
    print(json.dumps(_record(Path(sys.argv[1])), indent=1))
