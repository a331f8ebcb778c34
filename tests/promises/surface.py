"""Describes all that the installed Tahqiq offers, of which a release's docs promise a part."""

import ast
import enum
import inspect
import pkgutil
import re
import textwrap
import typing

import typer
from pydantic import BaseModel

from tahqiq.config import parse_config
from tahqiq.core.rows import ROW_TYPES, RejectedRow

KINDS = ("reciters", "crowd", "sentences", "sample_tars", "speech", "release", "multiview")

PROTOCOLS = {"__getitem__", "__iter__", "__len__"}


def narrowed(present, released):
    """Gives `present` without the keys that were added since `released`, at any depth."""
    if isinstance(present, dict) and isinstance(released, dict):
        return {key: narrowed(present[key], released[key]) for key in present if key in released}
    if isinstance(present, list) and isinstance(released, list) and len(present) == len(released):
        return list(map(narrowed, present, released))
    return present


def find(name):
    """Returns what `module:name` stands for. `module:name()` stands for the class it returns."""
    found = pkgutil.resolve_name(name.removesuffix("()"))
    if not name.endswith("()"):
        return found
    returned = inspect.signature(found).return_annotation
    return next(iter(typing.get_args(returned)), returned)  # X, of `list[X]` or `X | None`


def parameters(function):
    """Gives the parameters, parted by `; `, as a signature without annotations shows them."""
    plain = bool | int | float | str | tuple | None
    shown = []
    for given in inspect.signature(function).parameters.values():
        if given.name == "self":
            continue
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
        "check": [key.name for key in graph.asset_check_keys],
        "job": [name for name in repository.job_names if not name.startswith("__")],
        "sensor": [sensor.name for sensor in repository.sensor_defs],
        "schedule": [schedule.name for schedule in repository.schedule_defs],
    }
    return sorted({f"{kind} {name}" for kind, listed in names.items() for name in listed})


def whole_config():
    """Gives a config with a source of each kind, in which every key has its default if it can."""
    given = {
        "output": "/out",
        "sources": [{"name": kind, "kind": kind, "path": f"/{kind}"} for kind in KINDS],
        "filter": {"fit": {"min": 0.5}},
        "automation": {"cron": "@daily", "rehash_cron": "@monthly"},
        "cluster": {"broker": "$BROKER", "database": "$DATABASE"},
    }
    return parse_config(given).model_dump(mode="json")


def row_fields():
    records = ROW_TYPES | {"rejected": RejectedRow}
    return {kind: [column.name for column in row.columns()] for kind, row in records.items()}
