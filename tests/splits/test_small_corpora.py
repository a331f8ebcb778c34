"""Speech always gets a valid split, and its sources can join one dataset."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest

from tahqiq.config import parse_config
from tahqiq.config.split import SplitConfig
from tahqiq.core.errors import ConfigError
from tahqiq.datasets.small_corpora import fill_valid
from tahqiq.datasets.splits.speakers import Speakers
from tahqiq.pipeline.project import Project
from tests.builders import babble, encoded
from tests.end_to_end.harness import rows_of
from tests.pipeline.builders import only_dataset, prepare
from tests.sources.builders import jsonl, put


def clip(number, speaker=None, split="train", given=None, origin=None):
    place = {"split": split, "given_split": given, "origin": origin and SimpleNamespace(id=origin)}
    return SimpleNamespace(id=f"c{number}", source="s", speaker=speaker, rejection=None, **place)


def filled(clips, **settings):
    config = SplitConfig(**settings)
    warnings = fill_valid(clips, config, Speakers(config))
    return {each.id: each.split for each in clips}, warnings


@pytest.mark.parametrize("seed", range(30))
def test_valid_and_train_are_never_empty_whatever_the_order_and_test_is_untouched(seed):
    def corpus():
        rng = random.Random(seed)
        speakers = rng.choice([[None], ["a"], ["a", "b"], [f"s{n}" for n in range(20)]])
        origin = rng.choice([None, "chapter"])
        train = [clip(n, rng.choice(speakers), origin=origin) for n in range(rng.randint(2, 60))]
        return [*train, clip("t", "tester", "test")]

    clips = corpus()
    splits, warnings = filled(clips)
    counts = Counter(splits.values())
    assert 0 < counts["valid"] <= counts["train"]
    assert (counts["test"], splits["ct"]) == (1, "test")
    assert filled(corpus()[::-1])[0] == splits
    voices = [{c.speaker or (c.origin or c).id for c in clips if c.split == s} for s in counts]
    assert bool(warnings) == (len(set.union(*voices)) < sum(map(len, voices)))


def test_what_was_asked_for_or_given_stays():
    def corpus():
        return [clip(n, f"s{n}", given="train") for n in range(8)]

    splits, (warning,) = filled(corpus())
    assert Counter(splits.values()) == {"train": 7, "valid": 1}
    assert "1 clip from train." in warning
    assert "valid" not in filled(corpus(), valid_fraction=0)[0].values()
    assert "valid" not in filled([*corpus(), clip(9, "t", "test", "test")])[0].values()
    assert filled([clip(0)]) == ({"c0": "train"}, [])


def test_two_sources_join_one_dataset_and_neither_leaks_the_others_test(tmp_path):
    tables = {
        "a/test.jsonl": [(0, "Ann"), (1, "Bob")],
        "b/all.jsonl": [(0, "Cyd"), (2, "Bob"), *((n, f"Voice_{n}") for n in range(3, 8))],
    }
    for name, rows in tables.items():
        cells = ({"file": f"{n}.wav", "text": "Some words.", "speaker": who} for n, who in rows)
        put(tmp_path, name, data=jsonl(*cells))
        for n, _ in rows:
            put(tmp_path / name[0], f"{n}.wav", data=encoded(babble(1, n)))
    joined = {"kind": "speech", "dataset": "all", "check_transcripts": False}
    sources = [{"name": name, "path": name, **joined} for name in "ab"]
    prepare(project := Project(config := parse_config({"sources": sources}, str(tmp_path))))
    assert not any(outcome.problems for outcome in only_dataset(project).publish())
    rows = rows_of(config.output, "all")
    ends = {id_.partition("-")[0]: row.get("reason", row["list"]) for id_, row in rows.items()}
    assert [ends.pop(id_) for id_ in ("a/0", "a/1", "b/0", "b/2")] == [
        *("test", "test", "duplicate", "test_voice")
    ]
    assert Counter(ends.values()) == {"train": 4, "valid": 1}

    other = {"name": "all", "kind": "sample_tars", "path": "c"}
    with pytest.raises(ConfigError, match="'all' would name two datasets"):
        parse_config({"sources": [*sources, other]}, str(tmp_path))
