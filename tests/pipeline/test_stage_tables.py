"""A stage stores only what it changed, and readers still get whole rows."""

import json
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Claim, Clip, Label, TimedWord
from tahqiq.core.errors import StaleError
from tahqiq.core.items import Blob, Reason
from tahqiq.core.sound import AudioInfo
from tahqiq.pipeline.changes import StoredTable, combine, narrowed
from tahqiq.pipeline.data_frames import read_frame
from tahqiq.pipeline.receipts import Receipt
from tahqiq.pipeline.stage_tables import StageTables
from tahqiq.pipeline.summary import summarize
from tahqiq.store import Entry, Store
from tahqiq.store.tables import field_names, to_records
from tests.builders import make_config
from tests.pipeline.builders import prepare, scripted, write_recitals

SOUND = AudioInfo(samples=8, sample_rate=8000, channels=1, level_db=-20.0, fingerprint=b"\xff\x00")
LABEL = Label(text="a", words=(TimedWord(text="a", start=0.0, end=1.0, score=0.5),))

CHANGES = {
    "none": lambda clip: [clip],
    "flag": lambda clip: [clip.flagged("quiet")],
    "reject": lambda clip: [clip.rejected(Reason.SILENT, f"{clip.blob.path} is silent.")],
    "claim": lambda clip: [replace(clip, claim=Claim(sura=1))],
    "measure": lambda clip: [replace(clip, sound=SOUND)],
    "label": lambda clip: [replace(clip, label=LABEL)],
    "clear": lambda clip: [replace(clip, sound=None, label=None, flags=())],
    "cut": lambda clip: [
        replace(clip, id=f"{clip.id}/{half}", origin=clip.stretch(half, half + 1.0))
        for half in (1.0, 0.0)
    ],
}


def tables_in(folder, corpus="corpus"):
    config = make_config(folder, "reciters", corpus)
    return StageTables(config, Store(), Partition(config.sources[0], "A"))


def clips_in(folder):
    return [Clip(id=name, source="s", blob=Blob(f"{folder}/corpus/{name}.wav")) for name in "abc"]


def save(tables, stage, rows, given=None):
    return tables.save(
        Receipt(stage=stage, signature="", summary=summarize(rows)), Clip, rows, given
    )


@settings(max_examples=25)
@given(st.data())
def test_any_changes_give_back_whole_rows(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("changes")
    tables, rows = tables_in(folder), clips_in(folder)
    receipt = save(tables, "0", rows)
    for stage in "123":
        change = st.sampled_from(sorted(CHANGES))
        made = [new for row in rows for new in CHANGES[data.draw(change)](row)]
        if data.draw(st.booleans()):
            made.reverse()
        new = save(tables, stage, made, (receipt, rows))
        assert (new.digest == receipt.digest) == (made == rows)
        receipt, rows = new, made
        assert repr(tables.rows(Clip, tables.chain(stage))) == repr(rows)

    tables = tables_in(folder)
    chain = tables.chain("3")
    assert repr(tables.rows(Clip, chain)) == repr(rows)
    assert tables.columns(Clip, chain, ["label"]) == {"label": [row.label for row in rows]}
    places = data.draw(st.lists(st.integers(0, len(rows) - 1), max_size=3))
    names = field_names(Clip)
    few = combine(Clip, narrowed(tables.undecoded(chain, names), places), names)
    assert to_records(Clip, few) == [rows[place] for place in places]


def test_every_change_gives_a_digest_of_its_own(tmp_path):
    tables, rows = tables_in(tmp_path), [clip.flagged("loud") for clip in clips_in(tmp_path)]
    given = save(tables, "0", rows), rows
    made = [rows[::-1], *([*change(rows[0]), *rows[1:]] for change in CHANGES.values())]
    made.append([rows[0], rows[1].flagged("quiet"), rows[2]])
    assert len({save(tables, "1", some, given).digest for some in made}) == len(made)
    assert len({save(tables, "0", some).digest for some in made}) == len(made)


def test_paths_and_messages_follow_their_root_with_no_table_rewritten(tmp_path):
    rows = [CHANGES["reject"](clip)[0] for clip in clips_in(tmp_path)]
    save(tables_in(tmp_path), "0", rows)
    moved = tables_in(tmp_path, "elsewhere")
    row = moved.rows(Clip, moved.chain("0"))[0]
    assert row.blob.path == f"{tmp_path}/elsewhere/a.wav"
    assert row.rejection.detail == f"{tmp_path}/elsewhere/a.wav is silent."


def test_changes_are_never_applied_to_other_rows_than_they_were_made_from(tmp_path):
    tables, rows = tables_in(tmp_path), clips_in(tmp_path)
    save(tables, "1", [rows[0].flagged("quiet"), *rows[1:]], (save(tables, "0", rows), rows))
    save(tables, "0", rows[::-1])
    with pytest.raises(StaleError, match="run it from 1 on"):
        tables.chain("1")


def test_a_run_stores_each_value_once_with_no_place_and_decodes_it_once(tmp_path, monkeypatch):
    write_recitals(tmp_path / "audio/A")
    decoded, apply = [], StoredTable.apply

    def counted(self, *arguments):
        decoded.append(tuple(self.table.column_names))
        return apply(self, *arguments)

    monkeypatch.setattr(StoredTable, "apply", counted)
    prepare(project := scripted(tmp_path))
    assert decoded.count(tuple(field_names(Clip))) == 1

    columns = {}
    for file in tmp_path.glob("out/stages/studio/A/*.parquet"):
        table = pq.read_table(file)
        assert str(tmp_path) not in f"{table.to_pylist()} {pq.read_metadata(file).metadata}"
        columns[file.stem] = table.column_names
    assert "sound" in columns["durations"]
    assert (columns["alignments"], columns["transcripts"]) == (["evidence"], [])
    receipt = json.loads(pq.read_metadata(file.with_name("labels.parquet")).metadata[b"tahqiq"])
    assert receipt["format_version"] == 2

    frame = read_frame(project, "transcripts", ["studio/A"])
    assert list(frame["blob.path"]) == sorted(map(str, tmp_path.glob("audio/A/*")))
    assert frame["sound.samples"].notna().all()
    assert frame["evidence.aligner"].notna().all()


def test_the_same_rows_keep_their_digest_however_they_were_stored(tmp_path):
    """Or `gc`, which runs `cuts` again, would leave an upgraded project stale."""
    tables, rows = tables_in(tmp_path), clips_in(tmp_path)
    given, made = (save(tables, "0", rows), rows), [clip.flagged("quiet") for clip in rows]
    whole = save(tables, "1", made)
    assert [save(tables, "1", made, given).digest for _ in range(2)] == [whole.digest] * 2


def test_a_table_of_another_record_is_replaced(tmp_path):
    tables, rows = tables_in(tmp_path), clips_in(tmp_path)
    files = [Entry(row.blob.path, 1, "", 0.0) for row in rows]
    tables.save(Receipt(stage="0", signature="", summary=summarize(files)), Entry, files)
    assert tables.rows(Clip, [save(tables, "0", rows)]) == rows


@pytest.mark.parametrize(
    "detail", ["${src}.wav is silent.", "HOME/corpus-old/a.wav is silent.", "It says ${src}x."]
)
def test_a_message_that_only_looks_like_a_root_stays_as_it_is(tmp_path, detail):
    detail, blob = detail.replace("HOME", str(tmp_path)), f"{tmp_path}/corpus/${{src}}/a.wav"
    label = Label(text=f"${{src}}/a {tmp_path}/corpus/a")
    clip = Clip(id="a", source="s", blob=Blob(blob), label=label).rejected(Reason.SILENT, detail)
    save(tables_in(tmp_path), "0", [clip])
    moved = tables_in(tmp_path, "elsewhere")
    blob = Blob(blob.replace("/corpus/", "/elsewhere/"))
    assert moved.rows(Clip, moved.chain("0")) == [replace(clip, blob=blob)]
