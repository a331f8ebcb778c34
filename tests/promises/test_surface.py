"""A program that follows the last release's docs keeps working: names may only be added.

`tests/end_to_end/test_docs.py` runs that release's examples.
"""

import copy
import json

import pytest
import yaml

from tahqiq.config import parse_config
from tahqiq.core.items import Reason
from tests.promises import surface
from tests.promises.examples import SURFACE, Block, released_blocks, still_to_run

RELEASED = json.loads(SURFACE.read_bytes())

NEW_DEFAULTS = {
    "filter.fit.splits": ["train"],
    "sources.3.check_transcripts": None,
    "sources.4.check_transcripts": None,
}
"""Gives each default that was changed on purpose. CHANGELOG.md has the upgrade step."""

RETIRED = "claim_margin", "min_formula_score", "sequence_margin"
"""These keys of `labels` are still taken, and have no effect. CHANGELOG.md says so."""

MIGRATED = {'listen.studio: "suspects"': '"all"'}
"""Gives what an old choice is now read as."""


def breaks(released, present):
    """Lists the parameters that a call which fitted `released` would now trip on.

    `_` is a parameter that the docs pass by position, and never name.
    """
    old, new = (text.split("; ") if text else [] for text in (released, present))

    def bare(parameter):
        return parameter.removeprefix("*, ").partition("=")[0]

    def still_takes(place, parameter):
        forms = new if parameter.startswith("*") else new[place : place + 1]
        if parameter == "_":
            return any(not form.startswith("*") for form in forms)
        return any(
            parameter.removeprefix("*, ") in (form.removeprefix("*, "), bare(form))
            and (parameter.startswith("*") or not form.startswith("*"))
            for form in forms
        )

    lost = [parameter for place, parameter in enumerate(old) if not still_takes(place, parameter)]
    added = [
        parameter
        for place, parameter in enumerate(new)
        if bare(parameter) not in map(bare, old) and old[place : place + 1] != ["_"]
    ]
    return lost + [p for p in added if "=" not in p and not bare(p).startswith("*")]


@pytest.mark.parametrize(
    ("present", "broken"),
    [
        ("a; b=1; *, c=2", []),
        ("a=0; b=1; d=3; c=2; *rest; *, e=4; **options", []),
        ("z; b=1; *, c=2", ["a", "z"]),
        ("a; d=3; b=1; *, c=2", ["b=1"]),
        ("a; *, b=1; *, c=2", ["b=1"]),
        ("a; b; *, c=3", ["b=1", "*, c=2"]),
        ("a; b=1; *, c=2; *, d", ["*, d"]),
    ],
)
def test_the_rule_tells_additions_from_breaks(present, broken):
    assert breaks("a; b=1; *, c=2", present) == broken


def test_a_parameter_that_no_doc_names_may_be_renamed_but_not_dropped():
    assert breaks("_; b=1", "z; b=1") == []
    assert breaks("_; _", "a; *, b=1") == ["_"]
    assert breaks("_", "a; b") == ["b"]


def test_a_released_example_runs_unless_the_docs_still_hold_it():
    first, second, third = (Block("a.md", "", "python", f"x = {n}\n") for n in range(3))
    shell, marked = Block("a.md", "", "sh", "ls\n"), Block("a.md", "needs: gpu", "sh", "pwd\n")
    released = [first, shell, second, third, marked]
    commented = [block._replace(code=f"# A comment.\n{block.code}") for block in released]
    assert still_to_run(released, commented) == []
    left = still_to_run(released, [first, third, shell._replace(mark="needs: gpu")])
    assert [block.code for block in left] == [first.code, shell.code, second.code]


@pytest.mark.parametrize("name", RELEASED["python"])
def test_an_offered_name_takes_the_same_calls(name):
    released, present = RELEASED["python"][name], surface.describe(name)
    assert released.keys() - present.keys() == set()
    for member, parameters in released.items():
        if parameters is not None:
            assert breaks(parameters, present[member]) == [], member


def test_every_command_and_flag_is_there():
    assert set(RELEASED["commands"]) - set(surface.commands()) == set()


def test_every_asset_check_job_sensor_and_schedule_is_there(tmp_path, monkeypatch):
    config = tmp_path / "tahqiq.yaml"
    config.write_text(json.dumps(RELEASED["config"] | {"cluster": None, "output": "out"}))
    monkeypatch.setenv("TAHQIQ_CONFIG", str(config))
    assert set(RELEASED["dagster"]) - set(surface.dagster_names()) == set()


def test_every_config_key_is_taken_and_keeps_its_value():
    present = parse_config(RELEASED["config"]).model_dump(mode="json")
    assert surface.narrowed(present, kept := with_values(RELEASED["config"], {})) == kept


def with_values(settings, values):
    """Returns a copy of the settings, with each dotted key's new value and no retired key."""
    settings = copy.deepcopy(settings)
    for key, value in values.items():
        *sections, last = (int(part) if part.isdigit() else part for part in key.split("."))
        section = settings
        for name in sections:
            section = section[name]
        section[last] = value
    settings["labels"] = {k: v for k, v in settings["labels"].items() if k not in RETIRED}
    return settings


def test_every_config_key_keeps_its_default():
    expected = with_values(RELEASED["config"], NEW_DEFAULTS)
    assert surface.narrowed(surface.whole_config(), expected) == expected


def test_every_choice_of_a_config_key_is_taken():
    for choice in RELEASED["choices"]:
        key, _, word = choice.partition(": ")
        given = with_values(RELEASED["config"], {key: json.loads(word)})
        expected = with_values(given, {key: json.loads(MIGRATED.get(choice, word))})
        assert surface.narrowed(parse_config(given).model_dump(mode="json"), expected) == expected


def test_every_config_example_is_valid():
    fragments = [block.code for block in released_blocks() if block.language == "yaml"]
    assert fragments
    for fragment in fragments:
        source = {"name": "studio", "kind": "reciters", "path": "audio"}
        parse_config({"sources": [source], **yaml.safe_load(fragment)}, origin=fragment)


def test_every_row_field_and_reason_is_there():
    present = surface.row_fields()
    for kind, fields in RELEASED["rows"].items():
        assert set(fields) - set(present[kind]) == set(), kind
    assert set(RELEASED["reasons"]) - set(Reason) == set()
