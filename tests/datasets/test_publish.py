"""A reader sees the old dataset or the new one, whole."""

import errno
import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest

from tahqiq.core.errors import BadInputError
from tahqiq.core.rows import Row
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.selection import select
from tahqiq.datasets.speech import RECITATION
from tahqiq.datasets.tokens import Tokens
from tahqiq.store import Store
from tahqiq.store.backend import Backend
from tests.splits.builders import make_clip, publish_clips, speech_config

CLIPS = [make_clip(f"studio/A/{n}", text="سطر\u2028ثان") for n in (3, 1, 2)]
FILES = {
    "mistakes.parquet",
    "train.jsonl",
    "valid.jsonl",
    "test.jsonl",
    "rejected.jsonl",
    "tokens.txt",
    "words.parquet",
}


@pytest.fixture
def config(tmp_path):
    return speech_config(tmp_path, valid_fraction=0)


def test_the_card_describes_the_files_and_the_top_holds_copies(config):
    dataset = publish_clips(config, CLIPS).dataset
    assert set(dataset.card.files) == FILES
    for name, digest in dataset.card.files.items():
        data = Path(dataset.location(name)).read_bytes()
        assert hashlib.sha256(data).hexdigest() == digest
        assert Path(dataset.folder, name).read_bytes() == data
    lines = Path(dataset.folder, "train.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines] == [f"studio/A/{n}" for n in (1, 2, 3)]
    assert "سطر" in lines[0]
    ran = [(check.name, check.problems) for check in Dataset.open(dataset.folder).card.checks]
    assert ran == [("nothing_vanishes", 0), *((check.name, 0) for check in RECITATION.checks)]


def test_the_copy_of_a_file_that_the_new_version_lacks_goes(config):
    def build(gathered):
        draft = RECITATION.build(gathered)
        return replace(draft, files={**draft.files, "stats.json": b"{}"})

    old = publish_clips(config, CLIPS, replace(RECITATION, build=build)).dataset
    Path(old.folder, "mine.txt").touch()
    publish_clips(config, CLIPS)
    at_top = {path.name for path in Path(old.folder).iterdir()}
    assert at_top == {*FILES, "dataset.json", "versions", "mine.txt"}
    assert Path(old.location("stats.json")).exists()


def test_an_old_version_stays_readable(config):
    old = publish_clips(config, CLIPS[:1]).dataset
    new = publish_clips(config, CLIPS).dataset
    assert Dataset.open(Path(new.folder, "train.jsonl")).card == new.card != old.card
    reopened = select(old.location("train.jsonl"))
    assert [row.id for _, row in reopened.kept(reopened.dataset.row_type)] == ["studio/A/3"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda lines: lines[1:], "3 items were found, but 2"),
        (lambda lines: lines[:1] * 3, "3 times"),
    ],
)
def test_a_lost_or_repeated_item_stops_the_dataset(config, spoil, cause):
    def build(gathered):
        draft = RECITATION.build(gathered)
        return replace(draft, lines=spoil(list(draft.lines)))

    publication = publish_clips(config, CLIPS, replace(RECITATION, build=build))
    assert cause in publication.verdicts[0].problems[0]
    assert not Path(publication.dataset.folder, "dataset.json").exists()


@pytest.mark.parametrize("writes_allowed", range(12))
def test_a_full_disk_at_any_write_leaves_a_whole_dataset(config, monkeypatch, writes_allowed):
    old = publish_clips(config, CLIPS[:1]).dataset
    create, allowed = Store.create, iter(range(writes_allowed))

    def failing(store, location):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return create(store, location)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "create", failing)
        patch.setattr(Store, "write", Backend.write)
        with pytest.raises(OSError, match="No space"):
            publish_clips(config, CLIPS)
    seen = Dataset.open(old.folder)
    assert len(list(seen.kept(Row))) == seen.card.counts["found"]
    publish_clips(config, CLIPS)
    assert len(Path(old.folder, "train.jsonl").read_bytes().splitlines()) == 3


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        (None, "has no dataset.json"),
        ("{", "is damaged"),
        ('{"format_version": 2, "layout": "new"}', "newer Tahqiq"),
    ],
)
def test_what_is_no_dataset_is_named(tmp_path, card, cause):
    if card:
        (tmp_path / "dataset.json").write_text(card)
    with pytest.raises(BadInputError, match=cause):
        Dataset.open(tmp_path)


def test_an_edited_or_missing_vocabulary_is_noticed(config):
    dataset = publish_clips(config, CLIPS).dataset
    path = Path(dataset.location("tokens.txt"))
    path.write_bytes(path.read_bytes().partition(b"\n")[2])
    with pytest.raises(BadInputError, match=r"tokens\.txt has changed"):
        Tokens.of(dataset)
    path.unlink()
    with pytest.raises(BadInputError, match=r"tokens\.txt is missing"):
        Tokens.of(dataset)


def test_a_split_that_contradicts_the_file_is_refused(config):
    path = Path(publish_clips(config, CLIPS).dataset.folder, "valid.jsonl")
    assert select(path, "valid").splits == ["valid"]
    with pytest.raises(BadInputError, match=r"valid\.jsonl is not the train split"):
        select(path, "train")


def test_a_list_that_was_edited_or_cut_is_noticed(config):
    dataset = publish_clips(config, CLIPS).dataset
    path = Path(dataset.location("train.jsonl"))
    whole = path.read_bytes()
    for spoilt in (whole[:-9], whole.partition(b"\n")[2], whole.replace(b"A/1", b"A/7")):
        path.write_bytes(spoilt)
        with pytest.raises(BadInputError, match="has changed since it was published"):
            list(dataset.rows("train"))
