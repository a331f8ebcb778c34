"""A program written against a release keeps working: names may be added, and none taken away."""

import copy
import json
from pathlib import Path

import pytest

from tahqiq.config import parse_config
from tests.promises import surface

RELEASED = json.loads((Path(__file__).parent / "53f6559/surface.json").read_bytes())


def breaks(released, present):
    """Lists the parameters that a call which fitted `released` would now trip on."""
    old, new = (text.split("; ") if text else [] for text in (released, present))

    def bare(parameter):
        return parameter.removeprefix("*, ").partition("=")[0]

    def still_takes(place, parameter):
        forms = new if parameter.startswith("*") else new[place : place + 1]
        return any(
            parameter.removeprefix("*, ") in (form.removeprefix("*, "), bare(form))
            and (parameter.startswith("*") or not form.startswith("*"))
            for form in forms
        )

    lost = [parameter for place, parameter in enumerate(old) if not still_takes(place, parameter)]
    added = [parameter for parameter in new if bare(parameter) not in map(bare, old)]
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
    assert surface.narrowed(present, RELEASED["config"]) == RELEASED["config"]


def test_every_choice_of_a_config_key_is_taken():
    for choice in RELEASED["choices"]:
        key, _, word = choice.partition(": ")
        *sections, last = (int(part) if part.isdigit() else part for part in key.split("."))
        section = settings = copy.deepcopy(RELEASED["config"])
        for name in sections:
            section = section[name]
        section[last] = json.loads(word)
        present = parse_config(settings).model_dump(mode="json")
        assert surface.narrowed(present, settings) == settings
