"""Writes `reference.md` from the code's own descriptions. `make reference` runs it."""

import ast
import inspect
import json
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from tahqiq.cli.app import CONFIG_HELP, app
from tahqiq.config import Config
from tahqiq.config.section import Section
from tahqiq.config.source import SECTIONS, SourceConfig
from tahqiq.core.items import Reason
from tahqiq.core.rows import ROW_TYPES, RejectedRow, Row, SpeechRow

PAGE = Path(__file__).with_name("reference.md")

_OPENING = """\
# Reference

This page lists every command, config key, row field and reason for rejection. `make reference`
writes it from the code, so edit the descriptions there.

## Commands

Most commands take `-c` (or `--config`), which names the project: give a config, its folder, or the
output folder of a run. Without it, a command uses the variable `TAHQIQ_CONFIG`, then `tahqiq.yaml`,
then the last run into `./out`. `tahqiq --version` prints the installed version.

Square brackets mark what may be left out, and a default follows its option in parentheses.
"""

_CONFIG = """\
## Config

`tahqiq init FOLDER` writes a `tahqiq.yaml` to start from. Only `sources` is required. A relative
path starts at the config file, and any path may be [on S3](storage.md). An unknown or repeated key
is an error, and a key with no value gets its default. Below, the default follows each key in
parentheses, with the other choices after it.

```yaml
sources:
  - {name: studio, kind: reciters, path: audio}
  - {name: talks, kind: sample_tars, path: "s3://bucket/tars"}
split: {test_reciters: [Husary_64kbps]}
```
"""


def reference() -> str:
    parts = _OPENING, *_commands(), _CONFIG, *_config(), "\n## Rows\n", *_rows(), *_reasons()
    return "\n".join(parts) + "\n"


def _commands() -> Iterator[str]:
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        usage = " ".join(["tahqiq", name, *map(_usage, command.params)])
        yield f"### `{usage}`\n\n{_first_paragraph(command.help)}\n"
        if options := [*map(_option, (p for p in command.params if p.help != CONFIG_HELP))]:
            yield from (*options, "")


def _option(parameter: Any) -> str:
    is_argument = parameter.param_type_name == "argument"
    name = _usage(parameter).strip("[].") if is_argument else "`, `".join(parameter.opts)
    if not parameter.help:
        raise ValueError(f"{name} needs a help text, to say what it means.")
    if isinstance(parameter.show_default, str):
        return f"- `{name}` ({parameter.show_default}): {parameter.help}"
    if parameter.default is None or parameter.default is False:
        return f"- `{name}`: {parameter.help}"
    return f"- `{name}` ({_yaml(parameter.default)}): {parameter.help}"


def _usage(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        shown = (parameter.metavar or parameter.name.upper()).strip("[]")
        if parameter.nargs < 0:
            shown += "..."
    else:
        shown = min(parameter.opts, key=len)
    return shown if parameter.required else f"[{shown}]"


def _config() -> Iterator[str]:
    sections = {name: _section_in(field) for name, field in Config.model_fields.items()}
    yield from _keys(Config, without={name for name, section in sections.items() if section})
    yield "\n### sources\n\nEvery source has a `kind` and these keys:\n"
    yield from _keys(SourceConfig)
    for kind, section in SECTIONS.items():
        if not section.__module__.startswith("tahqiq."):
            continue
        if keys := [*_keys(section, without={"kind", *SourceConfig.model_fields})]:
            yield from (f"\nA source of `kind: {kind}` also takes these:\n", *keys)
    for name, section in sections.items():
        if section:
            yield f"\n### {name}\n"
            if get_origin(Config.model_fields[name].annotation) is dict:
                yield _meaning(Config, name) + "\n"
            yield from _keys(section)


def _section_in(field: FieldInfo) -> type[Section] | None:
    types = field.annotation, *get_args(field.annotation)
    found = (one for one in types if inspect.isclass(one) and issubclass(one, Section))
    return next(found, None)


def _keys(section: type[Section], without: set[str] | None = None) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if name not in (without or ()):
            meaning = field.description or _meaning(section, name)
            yield f"- `{name}`{_default(field)}: {meaning}"


def _default(field: FieldInfo) -> str:
    """Shows the default, and after it the other choices, if they are fixed."""
    if field.is_required():
        return ""
    default = to_jsonable_python(field.get_default(call_default_factory=True))
    if default in (None, [], {}):
        return ""
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    others = ", ".join(_yaml(choice) for choice in choices if choice != default)
    return f" ({_yaml(default)}; or {others})" if others else f" ({_yaml(default)})"


def _yaml(value: object) -> str:
    return "`" + json.dumps(value).replace('"', "") + "`"


def _rows() -> Iterator[str]:
    titles = {
        Row: "Every row has these fields:",
        SpeechRow: "A row of any kind of speech also has these:",
        **{row: f"A row of a `{kind}` dataset also has these:" for kind, row in ROW_TYPES.items()},
        RejectedRow: "A row of `rejected.jsonl` has the fields of every row, and these:",
    }
    for record, title in titles.items():
        inherited = getattr(record.__base__, "__struct_fields__", ())
        yield f"{title}\n"
        yield from (
            f"- `{column.name}`: {column.description}"
            for column in record.columns()
            if column.name not in inherited
        )
        yield ""


def _reasons() -> Iterator[str]:
    yield "## Reasons\n"
    yield "A rejected item has one of these reasons. If several apply, it has the first found.\n"
    yield from (f"- `{reason}`: {_meaning(Reason, reason.name)}" for reason in Reason)


def _meaning(owner: type, name: str) -> str:
    """Returns the docstring under an attribute, in the class or in one that it inherits from."""
    own = (base for base in owner.__mro__ if base.__module__.startswith("tahqiq."))
    for docstrings in map(_docstrings, own):
        if name in docstrings:
            return _first_paragraph(docstrings[name])
    raise ValueError(f"{owner.__name__}.{name} needs a docstring under it, to say what it means.")


@cache
def _docstrings(owner: type) -> dict[str, str]:
    found = {}
    (definition,) = ast.parse(inspect.getsource(owner)).body
    for pair in pairwise(definition.body):
        match pair:
            case (
                ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]),
                ast.Expr(ast.Constant(str(docstring))),
            ):
                found[name] = docstring
    return found


def _first_paragraph(docstring: str) -> str:
    return " ".join(inspect.cleandoc(docstring).partition("\n\n")[0].split())


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
