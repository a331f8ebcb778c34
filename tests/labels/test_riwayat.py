"""The riwayat whose text the user supplies, from a folder's name to its rows."""

import json
import shutil

import numpy as np
import pytest

from tahqiq.config.readings import reading_of
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Reason
from tahqiq.labels.compose import label_for
from tahqiq.pipeline.project import Project
from tahqiq.quran.spelling import folded
from tests.builders import encoded, make_config
from tests.end_to_end.harness import rows_of
from tests.labels.builders import HAFS, SCRIPTED, label_reciter, recited, text, whole_sura
from tests.pipeline.builders import publish
from tests.quran.test_riwayat import FILES

QALUN, DURI, BAZZI = Riwaya.QALUN, Riwaya.DURI, Riwaya.BAZZI


@pytest.fixture(scope="module")
def files(shared):
    return {riwaya: str(shared / "texts" / name) for riwaya, name in FILES.items()}


def reading(files, riwaya):
    return reading_of(make_config("/", text_files=files), riwaya)


def published(config):
    publish(Project(config))
    return rows_of(config.output)


@pytest.mark.parametrize(
    ("riwaya", "numbering"), [(QALUN, "hafs"), (DURI, "duri"), (BAZZI, "bazzi")]
)
def test_the_vote_finds_the_numbering_and_the_words_stay_the_riwayas(
    tmp_path, files, riwaya, numbering
):
    own = {"riwaya": reading(files, riwaya), "numbering": Numbering(numbering)}
    waves = whole_sura(1, **own) | whole_sura(101, **own)
    clips = label_reciter(tmp_path, waves, riwaya=riwaya, text_files={riwaya: files[riwaya]})
    assert {key: clip.label.text for key, clip in clips.items()} == {
        key: text(*key, **own) for key in waves
    }
    assert {(clip.label.numbering, clip.flags) for clip in clips.values()} == {(numbering, ())}


@pytest.mark.parametrize(("said_in", "filed_as"), [(QALUN, HAFS), (BAZZI, QALUN), (HAFS, DURI)])
def test_listening_picks_the_riwaya_among_all_that_have_a_text(tmp_path, files, said_in, filed_as):
    places = (1, 4), (2, 9), (2, 29), (2, 61), (2, 85), (98, 6), (98, 7)
    waves = {place: recited(*place, riwaya=reading(files, said_in)) for place in places}
    clips = label_reciter(tmp_path, waves, riwaya=filed_as, studio="openings", text_files=files)
    assert {clip.claim.riwaya for clip in clips.values()} == {said_in}
    assert not any("riwaya_unsure" in clip.flags for clip in clips.values())


def test_ayat_that_differ_stay_out_while_the_riwaya_is_in_doubt(tmp_path):
    waves = {place: recited(*place, riwaya=Riwaya.WARSH) for place in [(1, 4), (1, 2), (112, 2)]}
    clips = label_reciter(tmp_path, waves)
    assert clips.changes == {(1, 4): Reason.NO_LABEL}
    assert (
        "`riwaya: {'part': hafs}` in the source 'src', or `warsh`" in clips[1, 4].rejection.detail
    )
    assert clips[112, 2].flags == ("riwaya_unsure",)
    assert not label_reciter(tmp_path, waves, source={"riwaya": {"part": "hafs"}}).changes


def test_qalun_filed_as_hafs_is_suspected_even_without_its_text(tmp_path, files):
    places = (89, 15), (89, 16), (89, 19), (85, 8), (85, 10), (87, 16), (1, 4), (2, 9)
    waves = {place: recited(*place, riwaya=reading(files, QALUN)) for place in places}
    note = label_reciter(tmp_path, waves, studio="openings").notes["Riwaya"]
    assert (note.is_warning, "a third riwaya" in note.text) == (True, True)


def test_real_qalun_gets_its_own_words_and_numbers_or_a_message(tmp_path, shared, files):
    (tmp_path / "corpus/qalun/Trabulsi").mkdir(parents=True)
    for name in "106.mp3", "112.mp3":
        shutil.copy(shared / "surahs/qalun/Trabulsi" / name, tmp_path / "corpus/qalun/Trabulsi")
    rows = published(make_config(tmp_path))
    assert {row["reason"] for row in rows.values()} == {"unrecognized"}
    assert all("qurancomplex.gov.sa" in row["detail"] for row in rows.values())

    split = {"test_surahs": {"Qaloon": ["110-114"]}, "warsh_test_surahs": ["93-114"]}
    rows = published(make_config(tmp_path, text_files={"Qaloon": files[QALUN]}, split=split))
    kept = sorted((row for row in rows.values() if "text" in row), key=lambda row: row["id"])
    assert {(row["riwaya"], row["numbering"]) for row in kept} == {("qalun", "qalun")}
    printed = json.loads((shared / "texts" / FILES[QALUN]).read_bytes())
    for sura in 106, 112:
        ayat = [folded(row["aya_text"]) for row in printed if row["sura_no"] == sura]
        own = [row for row in kept if row["sura"] == sura]
        assert own[-1]["aya_end"] == len(ayat) == {106: 5, 112: 4}[sura]
        assert all(
            row["text"].endswith(" ".join(ayat[row["aya"] - 1 : row["aya_end"]])) for row in own
        )
    assert {(row["sura"], row["list"]) for row in kept} == {(106, "train"), (112, "test")}


def test_a_surname_that_is_a_riwayas_too_loses_no_clip(tmp_path):
    for folder, sura in ("Mohamed_Soussi", 108), ("susi/A", 112):
        (tmp_path / "corpus" / folder).mkdir(parents=True)
        (tmp_path / "corpus" / folder / f"{sura}001.wav").write_bytes(encoded(recited(sura, 1)))
    rows = published(make_config(tmp_path, listen={"aligner": SCRIPTED}))
    kept = rows["src/Mohamed_Soussi/108001"]
    assert (kept["riwaya"], kept["text"]) == ("hafs", text(108, 1))
    assert "riwaya_unsure" in kept["flags"]
    assert rows["src/susi/A/112001"]["reason"] == "unrecognized"


def test_a_changed_text_outdates_only_the_folders_that_use_it(tmp_path, files):
    for folder, sura, riwaya in ("A", 108, HAFS), ("B_Qaloon", 112, reading(files, QALUN)):
        (tmp_path / "corpus" / folder).mkdir(parents=True)
        wave = np.concatenate([*whole_sura(sura, riwaya=riwaya).values()])
        (tmp_path / "corpus" / folder / f"{sura}.wav").write_bytes(encoded(wave))
    own = tmp_path / "qalun.json"
    shutil.copy(files[QALUN], own)
    config = make_config(tmp_path, listen={"aligner": SCRIPTED}, text_files={QALUN: own.name})
    before = published(config)

    rows = json.loads(own.read_bytes())
    first = next(row for row in rows if row["sura_no"] == 112)
    first["aya_text"] = first["aya_text"].replace(" ", "\u06d6 ", 1)
    own.unlink()
    own.write_text(json.dumps(rows))
    project = Project(config)
    for partition in project.partitions():
        project.run_stage(partition, "formulas")
    assert [state.next_stage for state in project.survey()] == [None, "alignments"]
    after = published(config)
    assert [id_ for id_ in after if after[id_] != before[id_]] == ["src/B_Qaloon/112/112001"]


def test_a_text_file_that_cannot_serve_is_a_config_error(tmp_path, files):
    def label(**text_files):
        return label_for(make_config(tmp_path, text_files=text_files), QALUN, QALUN, 1, 1)

    for text_files, cause in (
        ({}, "text_files: {qalun: FILE}"),
        ({"qalun": "nowhere.json"}, "no such file"),
        ({"qalun": files[DURI]}, "it is the text of Duri"),
        ({"warsh": files[QALUN]}, "comes with Tahqiq"),
        ({"khalaf": files[QALUN]}, "'qunbul'"),
    ):
        with pytest.raises(ConfigError, match=cause):
            label(**text_files)


def test_test_surahs_take_ranges_for_one_riwaya_or_for_all(tmp_path):
    split = make_config(tmp_path, split={"warsh_test_surahs": ["93-95"], "test_surahs": [1]}).split
    assert split.test_surahs_of(Riwaya.WARSH) == (1, 93, 94, 95)
    assert split.test_surahs_of(Riwaya.SUSI) == (1,)
