"""A row's bytes, its reading and its columns all follow from one declaration."""

import json
from pathlib import Path
from typing import Annotated

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_json

from tahqiq.core.errors import BadInputError
from tahqiq.core.rows import ROW_TYPES, RecitationRow, RejectedRow
from tahqiq.datasets.speech_rows import recitation_row
from tahqiq.loaders import Release, SampleTars
from tahqiq_dagster.assets.metadata import row_schema
from tests.splits.builders import make_clip, publish_clips, speech_config

ROW = recitation_row(str, make_clip("studio/A/1"), "studio/A")
DOCS = Path(__file__).resolve().parents[2] / "docs"


@given(
    st.text() | st.text('\x00\x1f\x7f\x85\u2028\u2029\\"/'),
    st.integers(1, 10**9),
    st.integers(1, 768_000),
)
def test_a_row_is_one_line_in_the_bytes_that_pydantic_wrote_for_older_versions(text, samples, rate):
    row = msgspec.structs.replace(ROW, text=text, duration=samples / rate)
    line = row.to_line()
    assert len(line.decode().splitlines()) == 1
    assert msgspec.json.decode(line, type=RecitationRow) == row
    for mark in "\x85\u2028\u2029":
        line = line.replace(b"\\u%04x" % ord(mark), mark.encode())
    assert line == to_json(row.to_dict()) + b"\n"


def test_a_field_is_added_in_one_line_and_older_and_newer_rows_open():
    class Later(RecitationRow, frozen=True, kw_only=True):
        pace: Annotated[float | None, "Words a second."] = None

    later = msgspec.json.decode(ROW.to_line(), type=Later)
    assert json.loads(later.to_line()) == json.loads(ROW.to_line()) | {"pace": None}
    assert Later.columns()[-1] == ("pace", float | None, "Words a second.")
    assert msgspec.json.decode(later.to_line(), type=RecitationRow) == ROW


def test_dagster_shows_each_field_with_its_type_and_description():
    columns = {column.name: column for column in row_schema(RecitationRow).columns}
    assert columns.keys() >= ROW.to_dict().keys()
    assert (columns["repair"].type, columns["flags"].type) == ("Repair | None", "tuple[str, ...]")
    assert columns["text"].description == "This is the label to train on."


def test_the_docs_name_every_field():
    text = "".join(
        (DOCS / f"{page}.md").read_text() for page in ("reference", "releases", "multiview")
    )
    names = {column.name for row in (*ROW_TYPES.values(), RejectedRow) for column in row.columns()}
    assert {name for name in names if f"`{name}`" not in text} == set()


@pytest.mark.parametrize(("loader", "kind"), [(Release, "release"), (SampleTars, "sample_tars")])
def test_a_loader_refuses_a_dataset_of_another_kind(tmp_path, loader, kind):
    dataset = publish_clips(speech_config(tmp_path), [make_clip("studio/A/1")]).dataset
    with pytest.raises(BadInputError, match=f"is a recitation dataset. Give a {kind} dataset"):
        loader(dataset.folder, "train")
