"""A row with `offset` and `duration` is read as that stretch of its file."""

import hashlib
import io
import json

import numpy as np
import pytest
import soundfile

from tahqiq.config import load_config
from tahqiq.core.items import Split
from tahqiq.datasets.published import LISTS
from tahqiq.pipeline.project import Project
from tahqiq.sources.tables.label_files import row_of
from tests.builders import babble, encoded
from tests.end_to_end.harness import write_config
from tests.labels.builders import SCRIPTED, chatter, recited, text
from tests.pipeline.builders import publish
from tests.sources.builders import jsonl, put, put_parquet

TALK = babble(12)


def published(folder, kind, source=None, **settings):
    sources = [{"name": "src", "kind": kind, "path": "corpus", **(source or {})}]
    settings = {"listen": {"aligner": SCRIPTED}, "split": {"valid_fraction": 0}, **settings}
    return publish(Project(load_config(write_config(folder, sources=sources, **settings))))


def rows_of(dataset):
    rows = (row | {"fate": row.get("reason", n)} for n in LISTS for row in dataset.rows(n))
    return sorted(rows, key=lambda row: row["id"])


def talk(start, seconds, words, **cells):
    return {"file": "talk.wav", "offset": start, "duration": seconds, "text": words, **cells}


ROWS = [talk(0, 2.5, "one"), talk(4, 3.25, "two"), talk(7, 2, "overlaps"), talk(10, None, "end")]
TABLES = {
    "manifest.jsonl": jsonl(*ROWS),
    "labels.csv": "file;start;end;text\ntalk.wav;0;2,5;one\ntalk.wav;0:04;0:07.25;two\n"
    "talk.wav;7;9;overlaps\ntalk.wav;10;;end\n",
}


@pytest.mark.parametrize("table", [*TABLES, "shard.parquet"])
def test_each_row_has_the_sound_of_its_stretch_and_the_seconds_add_up(tmp_path, table):
    if table in TABLES:
        put(tmp_path / "corpus", "talk.wav", data=encoded(TALK))
        put(tmp_path / "corpus", table, data=TABLES[table])
    else:
        audio = {"bytes": encoded(TALK), "path": "talk.wav"}
        put_parquet(tmp_path / "corpus" / table, [row | {"audio": audio} for row in ROWS])
    dataset = published(tmp_path, "speech")
    rows = rows_of(dataset)
    spans = {"one": (0, 2.5), "two": (4, 7.25), "overlaps": (7, 9), "end": (10, 12)}
    assert {r["text"]: (r["origin"]["start"], r["origin"]["end"]) for r in rows} == spans
    for row, (start, end) in zip(rows, spans.values(), strict=True):
        wave, rate = soundfile.read(io.BytesIO(dataset.store.read(row["path"])))
        np.testing.assert_allclose(wave, TALK[round(start * rate) : round(end * rate)], atol=1e-3)
    hours = dataset.card.audio_hours
    assert (hours.found * 3600, hours.kept * 3600) == pytest.approx((12, 9.75), abs=0.01)


def test_a_row_that_stands_for_its_whole_file_stays_that_file(tmp_path):
    times = {"plain": {"duration": 1}, "nemo": {"offset": 0, "duration": 2.96}}
    times |= {"precut": {"offset": 100, "duration": 3}}
    for seed, name in enumerate(times):
        put(tmp_path / "corpus", f"{name}.wav", data=encoded(babble(3, seed)))
    rows = ({"file": f"{name}.wav", "text": name, **times[name]} for name in times)
    put(tmp_path / "corpus", "manifest.jsonl", data=jsonl(*rows))
    for row in rows_of(published(tmp_path, "speech")):
        assert (row["duration"], row["origin"]) == (3, None)
        assert row["id"] == f"src/{row['text']}-{row['sha256'][:12]}"


def test_a_stretch_that_its_file_does_not_hold_is_rejected_alone(tmp_path):
    put(tmp_path / "corpus", "talk.wav", data=encoded(TALK))
    put(tmp_path / "corpus", "bad.wav", data=b"not sound")
    rows = [talk(1, 2, "good"), talk(11, 3, "runs over"), talk(4000, 2000, "milliseconds")]
    rows.append(talk(None, 1, "no offset"))
    rows += [talk(1, 2, "words", file=name) for name in ("bad.wav", "gone.wav")]
    put(tmp_path / "corpus", "manifest.jsonl", data=jsonl(*rows))
    fates = [row["fate"] for row in rows_of(published(tmp_path, "speech"))]
    assert fates == ["damaged", "incomplete", "train", "incomplete", "incomplete", "no_label"]


@pytest.mark.parametrize(
    "cells",
    [{"offset": "soon"}, {"offset": -2}, {"offset": 1, "duration": 0}, {"start": 2, "end": 1}],
)
def test_times_that_are_no_stretch_are_a_fault(cells):
    assert row_of("line 1", {"file": "a.wav", **cells}).fault


def test_no_stretch_gives_away_one_that_is_in_test(tmp_path):
    put(tmp_path / "corpus", "talk.wav", data=encoded(TALK))
    rows = [
        talk(0, 2, "held out", speaker="host", split="test"),
        talk(1.5, 2, "talks over the host", speaker="guest"),
        talk(4, 2, "the guest alone", speaker="guest"),
        talk(7, 2, "the host again", speaker="host"),
        talk(10, 2, "one of them"),
    ]
    put(tmp_path / "corpus", "manifest.jsonl", data=jsonl(*rows))
    fates = [row["fate"] for row in rows_of(published(tmp_path, "speech"))]
    assert fates == ["test", "test_voice", "train", "test_voice", "test_voice"]


def test_a_decision_on_one_stretch_leaves_the_others_as_they_were(tmp_path):
    put(tmp_path / "corpus", "talk.wav", data=(data := encoded(TALK)))
    rows = [talk(0, 2, "bad"), talk(3, 2, "misheard"), talk(6, 2, "same", speaker="b")]
    put(tmp_path / "corpus", "manifest.jsonl", data=jsonl(*rows, talk(50, 2, "past the end")))
    decisions = [
        {"cut": "0.000-2.000", "action": "reject"},
        {"cut": "3.000-5.000", "action": "relabel", "text": "mended"},
    ]
    decisions = [decision | {"sha256": hashlib.sha256(data).hexdigest()} for decision in decisions]
    put(tmp_path, "review.json", data=json.dumps({"format_version": 1, "decisions": decisions}))
    rows = rows_of(published(tmp_path, "speech", review="review.json"))
    assert [(row["fate"], row.get("text"), row.get("speaker")) for row in rows] == [
        ("review", None, None),
        ("train", "mended", None),
        ("train", "same", "b"),
        ("incomplete", None, None),
    ]


def test_a_recited_stretch_is_heard_alone_and_may_be_cut_further(tmp_path):
    parts = [recited(112, 2), chatter(2), recited(113, 1), recited(113, 2), recited(114, 4)]
    edges = (np.cumsum([0, *map(len, parts)]) / 16_000).tolist()
    put(tmp_path / "corpus", "lesson.wav", data=encoded(np.concatenate(parts)))
    claims = {"112:2": (0, 1), "113:1-2": (2, 4), "114:5": (4, 5)}
    lines = (f"lesson.wav,{aya},{edges[a]},{edges[b]}\n" for aya, (a, b) in claims.items())
    put(tmp_path / "corpus", "labels.csv", data="file,aya,start,end\n" + "".join(lines))
    dataset = published(tmp_path, "crowd", {"max_duration": edges[4] - edges[2] - 0.5})
    rows = list(dataset.rows(Split.TRAIN))
    assert [row["text"] for row in rows] == [
        *(text(112, 2), text(113, 1), text(113, 2), text(114, 4))
    ]
    assert [row["origin"]["start"] for row in rows] == pytest.approx([0, *edges[2:5]], abs=0.1)
    assert rows[-1]["repair"]["aya"] == 5
    lengths = {row["id"]: row["duration"] for row in rows}
    for id_, words in dataset.words():
        assert words[0].start < 0.4
        assert lengths[id_] - 0.5 < words[-1].end <= lengths[id_]


def test_a_transcript_is_of_the_stretch_alone(tmp_path):
    put(tmp_path / "corpus", "talk.wav", data=encoded(TALK))
    put(tmp_path / "corpus", "manifest.jsonl", data=jsonl(*ROWS))
    listen = {"model": f"{__name__}:Stopwatch", "transcribe_all": True}
    rows = rows_of(published(tmp_path, "speech", {"check_transcripts": False}, listen=listen))
    assert [row["heard"] for row in rows] == ["40000", "52000", "32000", "32000"]


class Stopwatch:
    """Is a listener that hears only how many samples it is given."""

    identity, window_seconds = "stopwatch", 30

    def __init__(self, config):
        pass

    def transcribe(self, waves, language):
        return [str(len(wave)) for wave in waves]
