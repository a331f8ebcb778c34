"""Records what the user docs of a release show, as `surface.json` beside this script.

    RELEASE/.venv/bin/python -m tests.promises.e6a911d.make_surface RELEASE

The release says what it offers, and its docs decide which of that is promised: a name is recorded
only if a page shows it as code. Run this in a folder that holds `tests/` and no `tahqiq/`.
"""

import ast
import inspect
import json
import os
import pkgutil
import re
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

from tahqiq import loaders
from tahqiq.config import Config
from tahqiq.core.items import Reason
from tests.promises import surface
from tests.promises.examples import blocks_of, pages_of

# The docs speak of these without an import, each on the page given. A plain name is one that a
# user's class follows, and `NAME()` is what NAME returns.
SPOKEN_OF = {
    "tahqiq:open_dataset()": "loaders.md",
    "tahqiq:score()": "loaders.md",
    "tahqiq.audio.decode:decode()": "audio.md",
    "tahqiq.audio.measure:measure()": "audio.md",
    "tahqiq.config.robots:MultiViewLoading": "multiview.md",
    "tahqiq.fetch:fetch()": "sources.md",
    "tahqiq.labels.compose:label_for()": "labels.md",
    "tahqiq.listen.interface:AcousticModel": "listening.md",
    "tahqiq.listen.interface:Scorer": "listening.md",
    "tahqiq.loaders:ClipDataset.__getitem__()": "loaders.md",
    "tahqiq.loaders:CSpaceDataset.__getitem__()": "cspace.md",
    "tahqiq.loaders:Release.open()": "releases.md",
    "tahqiq.loaders:collate_clips()": "loaders.md",
    "tahqiq.pipeline.project:Project.run_stage()": "architecture.md",
}
# A page has these words in another sense.
NOT_MEANT = {
    "job export",
    "Clip.split",
    "CSpaceDataset.split",
    "Project.rows",
    "Project.run_stage().format_version",
    "Project.store",
    "Source.recognizes",
    "SourceKind.name",
    "SourceKind.stages",
    "Store.cache_gb",
    "decode().sample_rate",
    "open_dataset().dataset",
}
CHAINS = "robot_shards|shards|releases"


def code_of(page):
    """Returns a page's fenced code, and what it has between backticks."""
    return "\n".join(re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.DOTALL))


def words_of(code):
    return set(re.findall(r"--?[a-z][a-z-]*", code) + re.findall(r"\w+", code))


def python_names(code):
    for module, names in re.findall(r"^from (tahqiq\S*) import (.+)", code, re.MULTILINE):
        yield from (f"{module}:{name}" for name in names.split(", "))
    for module, name in re.findall(r"(?<!from )\b(tahqiq(?:\.\w+)*)\.(\w+)", code):
        if callable(getattr(pkgutil.resolve_name(module), name, None)):
            yield f"{module}:{name}"
    yield from (f"tahqiq.loaders:{name}" for name in words_of(code) & set(loaders.__all__))


def uses_in(page):
    """Maps each word that a page uses in Python to the most arguments that it passes by position.

    An example's own variables do not count, but in prose any word between backticks does.
    """
    spans = re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", page.read_text()))
    uses = dict.fromkeys(words_of(" ".join(spans)), 0)
    for code in spans + [block.code for block in blocks_of(page) if block.language == "python"]:
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse(code)):
                match node:
                    case ast.Call(ast.Name(word) | ast.Attribute(attr=word), arguments):
                        uses[word] = max(uses.get(word, 0), len(arguments))
                        uses[f"{word}()"] = 0
                    case ast.Attribute(attr=word) | ast.keyword(word) | ast.FunctionDef(word):
                        uses.setdefault(word, 0)
                    case ast.Subscript(slice=ast.Constant(str(word))):
                        uses.setdefault(word, 0)
    return uses


def shown_parameters(parameters, words, passed):
    """Keeps the parameters that the docs name. One that they only pass by position becomes `_`."""
    shown, has_gap = [], False
    for place, parameter in enumerate(filter(None, parameters.split("; "))):
        bare = parameter.removeprefix("*, ")
        name, _, default = bare.partition("=")
        if name.startswith("*"):
            continue
        if name in words:
            shown.append(f"*, {bare}" if has_gap else parameter)
        elif bare == parameter and (not default or place < passed):
            shown.append("_")
        else:
            has_gap = True
    return "; ".join(shown)


def shown_members(name, uses):
    own = name.partition(":")[2]
    words = {word for word in uses if f"{own}.{word}" not in NOT_MEANT}
    is_called = f"{own}()" in uses or not inspect.isclass(surface.find(name))
    shown = {}
    for member, parameters in surface.describe(name).items():
        if member in (*words, *surface.PROTOCOLS) or (member == "()" and is_called):
            passed = uses.get(own if member == "()" else member, 0)
            named = set() if member in surface.PROTOCOLS else words
            shown[member] = parameters and shown_parameters(parameters, named, passed)
    return shown


def python(pages):
    """Maps each name to those of its members and parameters that a page which shows it shows."""
    found = [(name, page) for page in pages for name in python_names(code_of(page))]
    found += [(name, page) for name, on in SPOKEN_OF.items() for page in pages if page.name == on]
    uses = {}
    for name, page in found:
        known = uses.setdefault(name, {})
        for word, passed in uses_in(page).items():
            known[word] = max(known.get(word, 0), passed)
    return {name: shown_members(name, uses[name]) for name in sorted(uses)}


def commands(words):
    """Keeps each form whose last word is shown. `<1>` stands for the first argument."""
    last = {form: form.split()[-1].strip("[]") for form in surface.commands()}
    return [form for form, word in last.items() if word in words or word.startswith("<")]


def dagster_names(config, words, code):
    """The docs name the reciters' jobs and schedules, and say that other chains have their like."""

    def is_shown(kind, name):
        if kind == "group":
            return f"group:{name}" in code
        if kind == "asset":
            return set(name.split("/")) <= words
        return re.sub(CHAINS, "reciters", name) in words

    with tempfile.TemporaryDirectory() as folder:
        os.environ["TAHQIQ_CONFIG"] = f"{folder}/tahqiq.yaml"
        settings = config | {"cluster": None, "output": folder}
        Path(folder, "tahqiq.yaml").write_text(json.dumps(settings))
        names = surface.dagster_names()
    return [name for name in names if name not in NOT_MEANT and is_shown(*name.split())]


def choices(model, at=""):
    """Yields each key that takes one of a few words, with each of those words."""
    schema = model.model_json_schema()
    for name, value in model:
        if isinstance(value, BaseModel):
            yield from choices(value, f"{at}{name}.")
        elif name == "sources":
            for number, source in enumerate(value):
                yield from choices(source, f"sources.{number}.")
        else:
            for word in allowed_words(schema["properties"][name], schema.get("$defs")):
                yield f"{at}{name}: {json.dumps(word)}"


def allowed_words(schema, definitions):
    if "$ref" in schema:
        return allowed_words(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "items" in schema:
        return [[word] for word in allowed_words(schema["items"], definitions)]
    options = schema.get("anyOf", ())
    return schema.get("enum") or [
        word for one in options for word in allowed_words(one, definitions)
    ]


def keys_of(settings):
    if isinstance(settings, list):
        return {key for entry in settings for key in keys_of(entry)}
    return {*settings, *keys_of([*settings.values()])} if isinstance(settings, dict) else set()


def record(release):
    pages = pages_of(release)
    reference = (release / "docs/reference.md").read_text()
    code = "\n".join(map(code_of, pages))
    words = words_of(code) | set(re.findall(r"^### (\w+)", reference, re.MULTILINE))
    config, rows = surface.whole_config(), surface.row_fields()
    assert keys_of(config) | {name for row in rows.values() for name in row} | {*Reason} <= words
    return {
        "version": version("tahqiq"),
        "python": python(pages),
        "commands": commands(words),
        "dagster": dagster_names(config, words, code),
        "config": config,
        "choices": [
            choice
            for choice in choices(Config.model_validate(config))
            if words_of(choice) <= words | set("0123456789")
        ],
        "rows": rows,
        "reasons": list(Reason),
        "examples": [block._asdict() for page in pages for block in blocks_of(page)],
    }


if __name__ == "__main__":
    text = json.dumps(record(Path(sys.argv[1])), indent=1, ensure_ascii=False)
    Path(__file__).with_name("surface.json").write_text(text + "\n")
