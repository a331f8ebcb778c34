"""Recordings are cut where these tests say, so that no model is needed."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

from tahqiq.audio.cut import cut
from tahqiq.audio.decode import decode
from tahqiq.audio.measure import measure
from tahqiq.config import load_config
from tahqiq.core.clips import Label, Numbering, TimedWord
from tahqiq.core.errors import TransientError
from tahqiq.core.evidence import Evidence, Span
from tahqiq.core.items import Reason
from tahqiq.labels.pieces import cut_up
from tahqiq.pipeline.project import Project
from tahqiq.splits.duplicates import find_copies
from tahqiq.stages.stage import Result
from tahqiq.store import Store
from tests.builders import babble, encoded
from tests.end_to_end.harness import rows_of, write_clip, write_config
from tests.pipeline.builders import only_dataset, prepare

WHOLE = "studio/A/002282"
FIRST, OTHER, LAST = (f"{WHOLE}/{name}" for name in ("w1", "other", "w3"))
SPANS = [
    [Span(position=0, start=start, end=end, score=1)] for start, end in ((1, 4), (5, 7), (9, 11))
]


def in_three(clip):
    heard = replace(clip, label=None, rejection=None, evidence=Evidence(aligner="none"))
    first, other, last = cut_up(heard, SPANS)

    def labelled(piece, word, text):
        words = tuple(
            TimedWord(text=said, aya=282, word=word + n, start=n + 0.25, end=n + 1, score=0.5)
            for n, said in enumerate(text.split())
        )
        numbers = {"sura": 2, "aya": 282, "aya_end": 282, "word": word, "word_end": word + 1}
        label = Label(text=text, numbering=Numbering.HAFS, fit=0.5, words=words, **numbers)
        return replace(piece, id=f"{clip.id}/w{word}", label=label)

    other = replace(other, id=f"{clip.id}/other").rejected(Reason.OTHER_SPEECH, "It is an advert.")
    return [labelled(last, 3, "c d"), other, labelled(first, 1, "a b")]


def cutting(folder, **settings):
    """Opens a project whose `labels` stage cuts each clip of over 10 s in three."""
    project = Project(load_config(write_config(folder, **settings)))
    stages = project.stages

    def with_cuts(stage):
        def run(work, clips):
            labelled = stage.run(work, clips).rows
            return Result([p for c in labelled for p in (in_three(c) if c.seconds > 10 else [c])])

        return replace(stage, run=run) if stage.name == "labels" else stage

    project.stages = lambda partition: [*map(with_cuts, stages(partition))]
    return project


def run(folder, **settings):
    project = cutting(folder, **settings)
    prepare(project)
    assert not any(outcome.problems for outcome in only_dataset(project).publish())
    return rows_of(project.config.output)


def stamps(folder):
    return {file: file.stat().st_mtime_ns for file in folder.glob("out/cuts/**/*.flac")}


@pytest.fixture
def folder(tmp_path):
    """The long recording's channels cancel, and it has a rate that cuts do not keep."""
    write_clip(tmp_path / "audio/A/112001.wav")
    wave = babble(13, seed=1, rate=44_100)
    (tmp_path / "audio/A/002282.wav").write_bytes(encoded(np.stack([wave, -wave], 1), 44_100))
    return tmp_path


@pytest.mark.parametrize(("rate", "own_rate"), [(11_025, 11_025), (48_000, 24_000)])
def test_a_cut_holds_just_its_samples_and_is_measured_as_if_decoded(rate, own_rate):
    data = encoded(babble(20, rate=rate), rate)
    sound, whole = measure(data).sound, decode(data, own_rate).wave
    stretches = [(0, 0.501), (0.501, 13.337), (17.2, 20.001)]
    files = list(cut(data, sound, stretches))
    for (start, end), (flac, own) in zip(stretches, files, strict=True):
        expected = whole[round(start * own_rate) : round(end * own_rate)]
        np.testing.assert_allclose(decode(flac).wave, expected, atol=2**-15)
        decoded = measure(flac).sound
        assert replace(own, fingerprint=decoded.fingerprint) == decoded
        assert find_copies([own.fingerprint, decoded.fingerprint]) == [(0, 1)]
    assert list(cut(data, sound, stretches[2:])) == files[2:]


def test_each_piece_is_a_file_with_a_row_and_timed_words(folder):
    rows = run(folder)
    source = folder / "audio/A/002282.wav"
    for id_, start, end in (FIRST, 0.75, 4.45), (OTHER, 4.75, 7.45), (LAST, 8.75, 11.45):
        row, origin = rows[id_], rows[id_]["origin"]
        assert (origin["path"], origin["start"], origin["end"]) == (str(source), start, end)
        assert row["sha256"] == hashlib.sha256(Path(row["path"]).read_bytes()).hexdigest()
        wave, rate = soundfile.read(row["path"])
        assert (len(wave) / rate, rate) == (row["duration"], 24_000)
        assert wave.std() > 0.01
    assert [rows[LAST][key] for key in ("word", "word_end", "fit", "flags")] == [3, 4, 0.5, []]
    assert [rows[OTHER][key] for key in ("reciter", "sura", "aya")] == ["A", 2, 282]
    assert rows["studio/A/112001"]["origin"] is None

    table = pq.read_table(folder / "out/manifests/default/words.parquet")
    assert table.column_names == ["id", "text", "aya", "word", "start", "end", "score"]
    assert [*table.to_pylist()[-1].values()] == [LAST, "d", 282, 4, 1.25, 2, 0.5]
    words = only_dataset(cutting(folder)).published().words()
    assert [(id_, [w.word for w in own]) for id_, own in words] == [(FIRST, [1, 2]), (LAST, [3, 4])]


def test_no_cut_is_written_twice(folder):
    run(folder)
    before = stamps(folder)
    (folder / "audio/A/002282.wav").rename(folder / "audio/A/002283.wav")
    assert "studio/A/002283/w1" in run(folder, clips={"max_duration": 30})
    assert stamps(folder) == before
    assert len(before) == 3


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(b"fLaC")])
def test_a_deleted_or_damaged_cut_is_alone_made_again(folder, harm):
    rows = run(folder)
    file, before = Path(rows[OTHER]["path"]), stamps(folder)
    data = file.read_bytes()
    harm(file)
    assert cutting(folder).survey()[0].next_stage == "cuts"
    assert (run(folder), file.read_bytes()) == (rows, data)
    assert {path for path, stamp in stamps(folder).items() if stamp != before[path]} == {file}


def test_a_run_resumes_inside_a_recording(folder, monkeypatch):
    rows, write = run(folder), Store.write
    shutil.rmtree(folder / "out")

    def fail(store, location, data):
        if location == rows[LAST]["path"]:
            raise TransientError("The store is down.")
        write(store, location, data)

    with monkeypatch.context() as patch, pytest.raises(TransientError):  # noqa: PT012
        patch.setattr(Store, "write", fail)
        run(folder)
    before = stamps(folder)
    assert (len(before), cutting(folder).survey()[0].status) == (2, "failed")
    assert run(folder) == rows
    assert before.items() < stamps(folder).items()


def test_the_first_releases_stages_are_enough_to_ask_for(folder):
    project = cutting(folder)
    for stage in ("files", "verified", "durations", "formulas", "transcripts", "labels"):
        project.run_stage(project.partitions()[0], stage)
    assert [state.status for state in project.survey_to_publish()] == ["done"]


def test_a_relabelled_cut_has_no_timed_words(folder):
    decision = {"sha256": run(folder)[FIRST]["sha256"], "action": "relabel", "sura": 112, "aya": 2}
    (folder / "review.json").write_text(json.dumps({"format_version": 1, "decisions": [decision]}))
    row = run(folder, review="review.json")[FIRST]
    assert [row[key] for key in ("sura", "aya", "word", "fit")] == [112, 2, None, None]
    assert list(dict(only_dataset(cutting(folder)).published().words())) == [LAST]
