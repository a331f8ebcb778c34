"""DataFrames of a dataset, and what takes them back."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import tahqiq
from tahqiq.core.errors import BadInputError
from tahqiq.core.rows import Row
from tahqiq.cspace import CSpace
from tahqiq.datasets.selection import select
from tahqiq.loaders import ClipDataset, CSpaceDataset
from tests.builders import babble, encoded
from tests.pipeline.builders import publish, scripted, write_recitals
from tests.splits.builders import heard_clip, lay_out, make_clip, publish_clips, speech_config

SAVERS = {
    "rows.jsonl": lambda frame, to: frame.to_json(to, orient="records", lines=True),
    "array.json": lambda frame, to: frame.to_json(to, orient="records", force_ascii=False),
    "columns.json": lambda frame, to: frame.to_json(to),
    "rows.csv": lambda frame, to: frame.to_csv(to),
    "excel.csv": lambda frame, to: frame.to_csv(to, sep=";", index=False, encoding="utf-8-sig"),
    "rows.parquet": lambda frame, to: frame.to_parquet(to),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Has clips in files, a tar and Parquet, so that pandas meets absent fields and nulls."""
    folder = tmp_path_factory.mktemp("selection")
    blobs = lay_out(folder / "corpus", [("wav", encoded(babble(1 + n / 4, n))) for n in range(6)])
    clips = [
        heard_clip(f"studio/{7 if n else 9}/{n}", sound, blob, text="قل هو", sura=n or None)
        for n, (blob, sound) in enumerate(blobs)
    ]
    clips[1] = clips[1].flagged("noisy", "quiet")
    seconds = clips[2].seconds
    clips[2] = replace(clips[2], origin=replace(clips[2].stretch(0, seconds), whole=seconds))
    clips.append(make_clip("studio/7/silent", label=None))
    publish_clips(speech_config(folder, valid_fraction=0, test_reciters=["9"]), clips)
    return tahqiq.open_dataset(folder / "out")


def records(source, **options):
    return [row for _, row in select(source, **options).kept(Row)]


def test_rows_words_and_rejections_are_frames(data, tmp_path):
    assert data.rows.groupby("split").size().to_dict() == {"train": 5, "test": 1}
    assert (data.rows.sura.dtype, data.rows.duration.dtype) == ("Int64", "float64")
    assert data.rejections[["id", "reason"]].to_numpy().tolist() == [
        ["studio/7/silent", "no_label"]
    ]
    assert (len(data.words), list(data.words)[:2]) == (0, ["id", "text"])

    write_recitals(tmp_path / "audio/A")
    published = publish(scripted(tmp_path))
    for path in (tmp_path, tmp_path / "tahqiq.yaml", published.folder):
        timed = tahqiq.open_dataset(path, version=published.card.version[:6])
        said = timed.words.groupby("id").text.agg(" ".join)
        assert said.to_dict() == timed.rows.set_index("id").text.to_dict()
    with pytest.raises(BadInputError, match=r"Name one of the datasets in .*: default"):
        tahqiq.open_dataset(tmp_path, "talks")
    with pytest.raises(BadInputError, match="holds no dataset"):
        tahqiq.open_dataset(tmp_path / "audio")


@pytest.mark.parametrize("name", SAVERS)
def test_a_table_saved_by_pandas_gives_the_published_rows(data, tmp_path, name):
    published = [row for row in data.dataset.records("train") if row.duration < 2.2]
    from_manifest = pd.read_json(f"{data.dataset.folder}/train.jsonl", lines=True)
    for frame in (data.rows.query("split == 'train'"), from_manifest):
        SAVERS[name](frame.query("duration < 2.2"), tmp_path / name)
        for source in (frame.query("duration < 2.2"), tmp_path / name):
            found = [row.to_dict() for row in records(source)]
            assert json.loads(json.dumps(found), parse_float=rounded) == json.loads(
                json.dumps([row.to_dict() for row in published]), parse_float=rounded
            )


def rounded(number):
    return round(float(number), 9)


def test_a_loader_serves_a_frame_in_its_order_with_the_datasets_vocabulary(data, tmp_path):
    whole_split = ClipDataset(data)
    frame = data.rows.query("split == 'train'").sort_values("duration", ascending=False).head(3)
    frame.to_json(tmp_path / "long.jsonl", orient="records", lines=True)
    for source in (frame, frame[["id"]], frame.set_index("id"), tmp_path / "long.jsonl"):
        clips = ClipDataset(source)
        assert [clip["id"] for clip in clips] == list(frame.id)
        assert clips.tokens.symbols == whole_split.tokens.symbols
    heard = {clip["id"]: clip["audio"] for clip in whole_split}
    assert all(np.array_equal(clip["audio"], heard[clip["id"]]) for clip in clips)
    assert ClipDataset(frame).version.startswith(f"{whole_split.version}+")
    windows = CSpaceDataset(frame, CSpace(nodes=4, sample_rate=1000), augment=False)
    assert {window["id"] for window in windows} == set(frame.id)

    edited = ClipDataset(frame.assign(text="قل x"))
    assert edited.tokens.symbols == (*whole_split.tokens.symbols, "x")
    assert edited.tokens.decode(edited[0]["tokens"].tolist()) == "قل x"


@pytest.mark.parametrize("loader", [ClipDataset, partial(CSpaceDataset, encode=False)])
def test_a_loader_serves_only_train_from_rows_of_several_splits(data, tmp_path, loader):
    def served(rows, **options):
        return {item["id"] for item in loader(rows, **options)}

    rows = data.rows.copy()
    rows.loc[0, "split"] = "valid"
    rows.to_csv(tmp_path / "all.csv")
    ids = {split: set(own.id) for split, own in rows.groupby("split")}
    for source in (rows, tmp_path / "all.csv"):
        with pytest.warns(UserWarning, match="only the 4 in train"):
            assert served(source) == ids["train"]
    with pytest.warns(UserWarning, match="only the 5 in train"):
        assert served(rows[["id"]]) == ids["train"] | ids["valid"]
    assert served(rows, split="test") == served(rows.query("split == 'test'")) == ids["test"]


def test_rows_that_name_no_split_are_in_the_one_that_is_asked_for_or_in_their_files(data, tmp_path):
    frame = pd.read_json(f"{data.dataset.folder}/test.jsonl", lines=True)
    assert len(ClipDataset(frame, "test")) == 1
    with pytest.raises(BadInputError, match="name no split"):
        tahqiq.export_dataset(frame, "nemo", tmp_path / "nemo")
    for name, split in (
        ("short_test.csv", "test"),
        ("dev.csv", "valid"),
        ("shortest.csv", "train"),
    ):
        frame.to_csv(tmp_path / name)
        assert [own for own, _ in select(tmp_path / name).kept(Row)] == [split]


def test_an_export_takes_a_frame_and_keeps_its_splits(data, tmp_path):
    frame = data.rows[data.rows["flags"].map(len) == 0].iloc[::-1]
    done = tahqiq.export_dataset(frame, "nemo", tmp_path)
    assert done.clips == {"train": 4, "valid": 0, "test": 1}
    assert done.seconds == pytest.approx(frame.duration.sum())
    train = pd.read_json(tmp_path / "train.json", lines=True)
    assert list(train.id) == sorted(frame.query("split == 'train'").id)
    with pytest.raises(BadInputError, match="more than once"):
        tahqiq.export_dataset(pd.concat([frame, frame]), "nemo", tmp_path)


def test_a_table_that_cannot_be_used_says_why(data, tmp_path):
    data.rows[["id", "duration"]].to_csv(tmp_path / "few.csv")
    shutil.copy(f"{data.dataset.folder}/rejected.jsonl", tmp_path / "left_out.jsonl")
    (tmp_path / "cut.jsonl").write_text('{"id": "a"}\n{"id": "b')
    for source, message in (
        (data.rows.head(0), "has no rows"),
        (data.rows.drop(columns="id"), "no `id` in row 1"),
        (data.rows.assign(split="dev"), "'dev'"),
        (data.rows.assign(duration="long"), r"studio/7/1: Expected `float`.*duration"),
        (data.rejections, "Only a kept row"),
        (tmp_path / "left_out.jsonl", "Only a kept row"),
        (tmp_path / "few.csv", "all of its columns"),
        (tmp_path / "cut.jsonl", "line 2: it is not one whole JSON object"),
        (shutil.copy(tmp_path / "cut.jsonl", tmp_path / "x.parquet"), "is not Parquet"),
        (tmp_path / "absent.jsonl", "There is no file"),
    ):
        with pytest.raises(BadInputError, match=message):
            select(source)
    assert len(records(tmp_path / "few.csv", dataset=data.dataset)) == 6
