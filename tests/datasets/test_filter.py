from dataclasses import replace

import pytest
import yaml

from tahqiq.config import load_config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Label, Repair
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Blob, Split
from tahqiq.datasets.draft import BuildInput
from tahqiq.datasets.publish import publish
from tahqiq.datasets.robots import RELEASE
from tahqiq.datasets.settings import dataset_settings
from tahqiq.robots.records import Rollout
from tahqiq.store import Store
from tests.splits.builders import fates, make_clip, publish_clips

SOURCES = [
    {"name": "studio", "kind": "reciters", "path": "audio"},
    {"name": "dojo", "kind": "release", "path": "dojo"},
]


def config_with(folder, rules):
    """Goes through a file, as YAML's numbers and booleans reach the config as they were typed."""
    settings = {"sources": SOURCES, "split": {"valid_fraction": 0, "test_reciters": ["T"]}}
    (folder / "tahqiq.yaml").write_text(f"{yaml.safe_dump(settings)}filter: {rules}\n")
    return load_config(folder / "tahqiq.yaml")


def at_level(clip, level_db):
    return replace(clip, sound=replace(clip.sound, level_db=level_db))


CLIPS = [
    make_clip("studio/A/plain", label=Label(text="a", sura=2, fit=0.9)),
    make_clip("studio/A/long", seconds=12.5, flags=("noisy", "repeats")),
    at_level(make_clip("studio/010/quiet", sura=112), -50),
    make_clip("studio/A/basmala", label=Label(text="a", sura=1, fit=0.4, has_basmala=True)),
    make_clip(
        "studio/T/repaired",
        seconds=11,
        label=Label(text="a", sura=2, repair=Repair(sura=7, aya=1, aya_end=1, evidence="So.")),
    ),
]


@pytest.mark.parametrize(
    ("rules", "dropped"),
    [
        ("{duration: {max: 11}}", "long"),
        ("{duration: {max: 10}}", "long"),
        ("{duration: {max: 10, splits: [test]}}", "repaired"),
        ("{duration: {max: 10}, level_db: {min: -40}}", "long quiet"),
        ("{fit: {min: 0.5}}", "basmala"),
        ("{fit: {min: 0.5, drop: [null]}}", "basmala long quiet"),
        ("{flags: {drop: noisy}}", "long"),
        ("{flags: {keep: [null]}}", "long"),
        ("{sura: {keep: [1, 2]}}", "quiet"),
        ("{reciter: {drop: [010]}}", "quiet"),
        ("{has_basmala: {drop: true}}", "basmala"),
        ("{repair: {keep: [null], splits: [train, test]}}", "repaired"),
        ("{repair.sura: {drop: 7, splits: [test]}}", "repaired"),
        ("{steps: {min: 5}}", ""),
    ],
)
def test_rows_are_dropped_by_any_field(tmp_path, rules, dropped):
    found = fates(config_with(tmp_path, rules), CLIPS)
    assert sorted(i.split("/")[2] for i in found if found[i] == "filtered") == dropped.split()


def test_the_detail_names_the_rule_and_a_copy_that_passes_is_kept(tmp_path):
    copies = [make_clip(f"studio/{name}/x", content="same") for name in "AB"]
    config = config_with(tmp_path, "{reciter: {drop: A}, duration: {min: 1}}")
    dataset = publish_clips(
        config, [*copies, CLIPS[-1], make_clip("studio/C/y", seconds=0.75)]
    ).dataset
    assert [row["id"] for row in dataset.rows("train")] == ["studio/B/x"]
    assert [row["detail"] for row in dataset.rows("rejected")] == [
        "Its reciter is A. Change filter.reciter to keep it.",
        "Its duration is 0.75, under 1. Change filter.duration to keep it.",
    ]
    assert dataset.card.audio_hours.lost.keys() == {"filtered"}


def test_a_rule_changes_neither_valid_nor_test_unless_it_names_them(tmp_path):
    clips = [*CLIPS, make_clip("studio/A/dev", split=Split.VALID)]
    found = fates(config_with(tmp_path, "{duration: {max: 1}}"), clips)
    kept = {id_: fate for id_, fate in found.items() if fate != "filtered"}
    assert kept == {"studio/A/dev": "valid", "studio/T/repaired": "test"}


def test_a_misspelt_value_is_warned_of(tmp_path):
    config = config_with(tmp_path, "{flags: {drop: [noisey, clipped]}, reciter: {drop: [a, T]}}")
    assert publish_clips(config, CLIPS).dataset.card.warnings == [
        "filter.flags: no row has 'noisey'. Did you mean 'noisy'?",
        "filter.reciter: no row has 'a'. Did you mean 'A'?",
    ]


def test_a_rule_bears_only_on_the_datasets_that_have_its_field(tmp_path):
    config = config_with(tmp_path, "{steps: {min: 5}}")
    assert dataset_settings(config, "default") == dataset_settings(
        config_with(tmp_path, "{}"), "default"
    )
    episodes = [
        Rollout(
            id=f"dojo/{n}", source="dojo", blob=Blob("/x"), sha256=n, episode_id=n, steps=int(n)
        )
        for n in "49"
    ]
    partitions = [Partition.from_key(config, "dojo/all")]
    gathered = BuildInput(
        name="dojo", config=config, store=Store(), partitions=partitions, read=lambda _: episodes
    )
    dataset = publish(RELEASE, gathered, 2).dataset
    assert [(r["id"], r["reason"]) for r in dataset.rows("rejected")] == [("dojo/4", "filtered")]
    assert dataset.card.settings["filter"] == {"steps": {"min": 5}}


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("{snr: {min: 10}}", "did you mean 'snr_db'"),
        ("{fit: {minimum: 1}}", "did you mean 'min'"),
        ("{fit: {}}", "needs min, max, keep or drop"),
        ("{fit: {min: 1, max: 0}}", "min is above max"),
        ("{text: {min: 3}}", "holds no number"),
        ("{sura: {keep: [one]}}", "take whole numbers"),
        ("{repair: {drop: true}}", r"take only \[null\]"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(tmp_path, rules, message):
    with pytest.raises(ConfigError, match=message):
        config_with(tmp_path, rules)
