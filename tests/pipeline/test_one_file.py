"""`align_audio` and `tahqiq align` give what a run gives, with no project."""

import base64
import json
import re
import shutil

import numpy as np
import pytest
import webvtt
from praatio import textgrid
from typer.testing import CliRunner

import tahqiq
from tahqiq.audio.decode import decode
from tahqiq.cli.app import app
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.pipeline.project import Project
from tests.builders import encoded, make_config
from tests.labels.builders import (
    SCRIPTED,
    WARSH,
    chatter,
    formula,
    positions,
    recited,
    said,
    text,
    whole_sura,
)
from tests.pipeline.builders import publish, scripted

SETTINGS = {"listen": {"aligner": SCRIPTED}}


def written(path, *waves):
    path.write_bytes(encoded(np.concatenate(waves)))
    return path


@pytest.fixture
def surah(tmp_path):
    first, *rest = whole_sura(108).values()
    return written(tmp_path / "<b>.wav", formula("the basmala"), first, chatter(3), *rest)


def test_a_real_surah_has_the_words_and_times_of_a_run(shared, tmp_path):
    (folder := tmp_path / "corpus/A").mkdir(parents=True)
    path = shutil.copyfile(shared / "surahs/Ghamdi/110.mp3", folder / "110.mp3")
    settings = {"listen": {"large_aligner": "none"}, "labels": {"min_confidence": 0}}
    run = tahqiq.open_dataset(publish(Project(make_config(tmp_path, **settings))).folder)
    starts = {row.id: row.origin["start"] for row in run.rows.itertuples()}
    expected = [
        (w.sura, w.aya, w.word, w.text, *(round(starts[w.id] + t, 3) for t in (w.start, w.end)))
        for w in run.words.dropna(subset="aya").itertuples()
    ]
    words = tahqiq.align_audio(path, settings=settings).words.dropna(subset="aya")
    assert len(words) == 19
    assert [*words.iloc[:, :6].itertuples(index=False, name=None)] == expected
    assert words.confidence.median() > 0.9


def test_a_file_with_no_telling_name_is_located_and_nothing_is_left_behind(surah, monkeypatch):
    monkeypatch.chdir(surah.parent)
    heard = tahqiq.align_audio(surah.name, settings=SETTINGS)
    columns = ["sura", "aya", "word", "text", "start", "end", "confidence"]
    assert [*heard.words.columns[:7]] == [*heard.segments.columns[:7]] == columns
    assert heard.segments.type.tolist() == ["formula", "ayah", "rejected", "ayah", "ayah"]
    assert heard.segments.dropna(subset="aya").text.tolist() == [text(108, n) for n in (1, 2, 3)]
    assert (repr(heard), heard.notes) == ("<<b>.wav: 108:1 to 108:3 in Hafs, 10 words>", [])
    assert [*surah.parent.iterdir()] == [surah]

    page = heard._repr_html_()
    assert "<b>" not in page
    assert all(f">{word}<" in page for word in heard.words.text_diacritized)
    sound = decode(base64.b64decode(re.search(r'base64,(.*?)"', page)[1]), 16_000).wave
    assert len(sound) / 16_000 == pytest.approx(heard.timeline.duration, abs=0.1)


def test_the_text_settles_which_of_two_like_ayat_it_is_and_never_overrules_the_sound(tmp_path):
    path = written(tmp_path / "clip.wav", recited(109, 5))
    for place in 3, 5:
        heard = tahqiq.align_audio(path, f"109:{place}", settings=SETTINGS)
        assert heard.segments.aya.tolist() == [place]
    assert tahqiq.align_audio(path, text(109, 5), settings=SETTINGS).notes == []
    heard = tahqiq.align_audio(path, "قل هو الله أحد", settings=SETTINGS)
    assert heard.segments.sura.tolist() == [109]
    assert "not just what was expected" in heard.notes[0]


def test_a_riwaya_gives_its_own_text_and_numbers(tmp_path):
    path = written(tmp_path / "001004.wav", said(positions(1, 4), WARSH))
    heard = tahqiq.align_audio(path, riwaya="Warsh", settings=SETTINGS)
    assert heard.segments[["aya", "text"]].values.tolist() == [[3, "ملك يوم الدين"]]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("none.wav",), ConfigError, "There is no file"),
        ((".",), ConfigError, "For a folder, use `tahqiq run`"),
        (("junk.mp3",), BadInputError, "junk.mp3: "),
        (("talk.wav",), BadInputError, "No ayah could be made out"),
        (("talk.wav", "hello"), ConfigError, "not a passage of one surah"),
        (("talk.wav", "112:9"), ConfigError, "that surah has 4 ayat"),
        (("talk.wav", None, "wash"), ConfigError, "is no riwaya. Use hafs, warsh"),
        (("talk.wav", None, "qalun"), ConfigError, "text_files"),
    ],
)
def test_bad_input_says_what_to_do(tmp_path, monkeypatch, arguments, error, message):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "talk.wav", chatter(3))
    (tmp_path / "junk.mp3").write_text("<html>")
    with pytest.raises(error, match=message):
        tahqiq.align_audio(*arguments, settings=SETTINGS)


def test_the_command_writes_each_format(surah, tmp_path):
    def align(*options):
        arguments = ["align", str(surah), "-c", str(tmp_path), *map(str, options)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    scripted(tmp_path)
    ayat = [s for s in json.loads(align("--format", "json"))["segments"] if s["aya"]]
    shown = [segment["text_diacritized"] for segment in ayat]
    for name in "a.srt", "a.vtt", "a.TextGrid":
        align("--to", tmp_path / name)
    assert [cue.text for cue in webvtt.from_srt(tmp_path / "a.srt")] == shown
    assert [cue.text for cue in webvtt.read(tmp_path / "a.vtt") if "[" not in cue.text] == shown
    assert len(textgrid.openTextgrid(tmp_path / "a.TextGrid", False).getTier("words").entries) == 10
    assert "108:3" in align()
    with pytest.raises(ConfigError, match=r"End it in \.json"):
        align("--to", tmp_path / "a.docx")
