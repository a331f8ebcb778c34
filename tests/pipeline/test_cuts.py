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

from tahqiq.audio.cut import encode_cut
from tahqiq.audio.decode import decode
from tahqiq.audio.measure import measure
from tahqiq.audio.mono import mono_blocks
from tahqiq.audio.renditions import Rendition, converted, stretches_of
from tahqiq.cli.status import status
from tahqiq.cli.why import why
from tahqiq.config import load_config
from tahqiq.core.clips import Label, Numbering, TimedWord
from tahqiq.core.errors import TransientError
from tahqiq.core.evidence import Evidence, Span
from tahqiq.core.items import Reason
from tahqiq.core.results import Result
from tahqiq.datasets.splits.duplicates import find_copies
from tahqiq.export.formats import FORMATS, export_dataset
from tahqiq.export.tensors.materialize import materialize
from tahqiq.labels.pieces import cut_up
from tahqiq.loaders import ClipDataset
from tahqiq.pipeline.derived import DerivedOutputs, tensor_plan
from tahqiq.pipeline.project import Project
from tahqiq.review.report.page import refresh_report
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
        def run(context, clips):
            labelled = stage.run(context, clips).rows
            return Result([p for c in labelled for p in (in_three(c) if c.seconds > 10 else [c])])

        return replace(stage, run=run) if stage.name == "labels" else stage

    project.stages = lambda partition: [*map(with_cuts, stages(partition))]
    return project


def run(folder, **settings):
    project = cutting(folder, **settings)
    prepare(project)
    assert not any(outcome.problems for outcome in only_dataset(project).publish())
    return rows_of(project.config.output)


def decide(folder, *decisions):
    (folder / "review.json").write_text(json.dumps({"format_version": 1, "decisions": decisions}))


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

    def cut(stretches):
        blocks = converted(mono_blocks(data, sound), Rendition.FOR_CUTTING.converter(rate))
        samples = [range(round(a * own_rate), round(b * own_rate)) for a, b in stretches]
        return [encode_cut(own, own_rate) for own in stretches_of(blocks, samples)]

    stretches = [(0, 0.501), (0.501, 13.337), (1.5, 2.5), (17.2, 20.001)]
    files = cut(stretches)
    for (start, end), (flac, own) in zip(stretches, files, strict=True):
        expected = whole[round(start * own_rate) : round(end * own_rate)]
        np.testing.assert_allclose(decode(flac).wave, expected, atol=2**-15)
        decoded = measure(flac).sound
        assert replace(own, fingerprint=decoded.fingerprint) == decoded
        assert find_copies([own.fingerprint, decoded.fingerprint]) == [(0, 1)]
    assert cut(stretches[2:]) == files[2:]


def test_cuts_keep_the_rate_of_their_recording_if_asked_and_the_usual_ones_stay_valid(folder):
    usual, written = run(folder)[FIRST], stamps(folder)
    kept = run(folder, clips={"keep_sample_rate": True})[FIRST]
    assert (usual["sample_rate"], kept["sample_rate"]) == (24_000, 44_100)
    whole = decode((folder / "audio/A/002282.wav").read_bytes()).wave
    start, end = (round(kept["origin"][edge] * 44_100) for edge in ("start", "end"))
    np.testing.assert_array_equal(decode(Path(kept["path"]).read_bytes()).wave, whole[start:end])
    assert run(folder)[FIRST] == usual
    assert written.items() <= stamps(folder).items()


def test_a_cut_is_flagged_for_its_own_sound_by_the_configured_thresholds(folder):
    wave = babble(13, seed=1)
    wave[8 * 16_000 :] *= 100
    (folder / "audio/A/002282.wav").write_bytes(encoded(wave.clip(-1, 1)))
    rows = run(folder)
    assert (rows[FIRST]["clipped_share"], rows[FIRST]["flags"]) == (0, [])
    assert (rows[LAST]["clipped_share"] > 0.5, "clipped" in rows[LAST]["flags"]) == (True, True)
    assert run(folder, quality={"min_snr_db": 50})[FIRST]["flags"] == ["noisy"]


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
    assert table.column_names == [
        "id",
        "text",
        "aya",
        "word",
        "start",
        "end",
        "score",
        "sura",
        "confidence",
    ]
    assert [*table.to_pylist()[-1].values()] == [LAST, "d", 282, 4, 1.25, 2, 0.5, None, None]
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


def test_a_relabelled_cut_has_no_timed_words(folder):
    rows = run(folder)
    relabel = {"sha256": rows[FIRST]["sha256"], "action": "relabel", "sura": 112, "aya": 2}
    decide(folder, relabel, {"sha256": rows[OTHER]["sha256"], "action": "accept"})
    rows = run(folder, review="review.json")
    assert [rows[FIRST][key] for key in ("sura", "aya", "word", "fit")] == [112, 2, None, None]
    assert rows[OTHER]["reason"] == "no_label"  # It never takes the whole recording's claim.
    assert list(dict(only_dataset(cutting(folder)).published().words())) == [LAST]


def test_hours_are_heard_kept_lost_or_pauses(folder, capsys):
    run(folder)
    status(cutting(folder), as_json=True)
    told = json.loads(capsys.readouterr().out)
    hours = told["datasets"][0]["audio_hours"]
    assert hours == told["partitions"][0]["audio_hours"]
    seconds = {key: round(n * 3600, 1) for key, n in (hours.pop("lost") | hours).items()}
    assert seconds == {"found": 16, "heard": 13, "kept": 9.4, "other_speech": 2.7, "pauses": 3.9}


def test_why_leads_from_a_recording_to_its_pieces_and_back(folder, capsys):
    rows, source = run(folder), str(folder / "audio/A/002282.wav")

    def told(wanted, as_json=True):
        why(cutting(folder), wanted, as_json=as_json)
        return capsys.readouterr().out

    assert told(WHOLE) == told(source)
    assert sorted(json.loads(told(WHOLE))["pieces"]) == [OTHER, FIRST, LAST]
    assert f"{OTHER}, 4.75 to 7.45 s, rejected as other_speech" in told(WHOLE, as_json=False)
    piece = json.loads(told(rows[LAST]["path"]))
    assert (piece["id"], piece["origin"]["path"]) == (LAST, source)
    assert [word["text"] for word in piece["words"]] == ["c", "d"]
    assert (piece["stages"][0], piece["stages"][-1]) == ("verified", "reviewed")
    assert "d 282 4 1.25 2.00 0.50" in " ".join(told(LAST, as_json=False).split())


@pytest.mark.parametrize("is_remote", [False, True])
def test_cuts_are_loaded_exported_encoded_and_played(folder, request, is_remote):
    output = f"{request.getfixturevalue('s3')}/out" if is_remote else str(folder / "out")
    settings = {"output": output, "cspace": {"max_gb": 1, "nodes": 4, "sample_rate": 1000}}
    rows = run(folder, **settings)
    project, store = cutting(folder, **settings), Store()
    assert project.survey()[0].status == "done"

    clip = ClipDataset(f"{output}/manifests/default")[0]
    assert (clip["id"], len(clip["audio"])) == (FIRST, 3.7 * 16_000)
    assert materialize(tensor_plan(project), "studio/A", project.progress).clips == 3
    derived = DerivedOutputs.of(project)
    for name in FORMATS:
        export_dataset(derived.datasets[0], name, folder / name)
    line = json.loads((folder / "nemo/train.json").read_bytes().splitlines()[0])
    assert Path(line["audio_filepath"]).is_relative_to(folder / "nemo")
    assert (line["text"], line["duration"]) == ("a b", 3.7)

    refresh_report(derived)
    page, name = store.read(derived.report_page).decode(), rows[OTHER]["sha256"][:32]
    assert all(part in page for part in (f"audio/{name}.flac", "4.8 to 7.5 s", "a translation"))
    assert len(decode(store.read(f"{output}/report/audio/{name}.flac")).wave) == 2.7 * 16_000
    store.delete(rows[OTHER]["path"])
    assert project.survey()[0].next_stage == "cuts"


def test_a_surah_is_cut_unless_a_person_has_decided_on_the_whole_file(tmp_path, shared):
    (tmp_path / "audio/A").mkdir(parents=True)
    data = (shared / "surahs/Ghamdi/113.mp3").read_bytes()
    (tmp_path / "audio/A/113001.mp3").write_bytes(data)

    def rows(**settings):
        config = write_config(tmp_path, listen={}, clips={"max_duration": 12}, **settings)
        prepare(project := Project(load_config(config)))
        only_dataset(project).publish()
        return list(rows_of(tmp_path / "out").values())

    ayat = [range(row["aya"], row["aya_end"] + 1) for row in rows() if "text" in row]
    assert [aya for some in ayat for aya in some] == [1, 2, 3, 4, 5]
    assert len(ayat) > 1
    numbers = {"sura": 113, "aya": 1, "aya_end": 5, "numbering": "hafs"}
    decide(tmp_path, {"sha256": hashlib.sha256(data).hexdigest(), "action": "accept", **numbers})
    (row,) = rows(review="review.json")
    assert (row["origin"], row["aya_end"], "reviewed" in row["flags"]) == (None, 5, True)
