"""Timings in the shapes and with the word numbers of quran.com, QUL and quran-align."""

import json
import shutil
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
import pytest

import tahqiq
from tahqiq.config.export import ExportOptions
from tahqiq.core.clips import Numbering, TimedWord
from tahqiq.core.errors import ConfigError
from tahqiq.datasets.speech import SAMPLE_TARS
from tahqiq.export.letter_times import with_letters
from tahqiq.export.timelines import TimedClip
from tahqiq.pipeline.project import Project
from tahqiq.quran.app_words import JOINED_IN_TANZIL, JOINED_ON_QURAN_COM, app_numbers
from tahqiq.quran.forms import phonemes_in, sounded_letters
from tahqiq.quran.mushaf import PACKAGED, words_of
from tahqiq.quran.phonemes import PHONEMES
from tahqiq.quran.text import ayah_count, words_at
from tests.builders import encoded, make_config
from tests.labels.builders import (
    HAFS,
    SCRIPTED,
    ScriptedModel,
    pause,
    positions,
    recited,
    said,
    sounded,
    whole_sura,
)
from tests.pipeline.builders import publish
from tests.splits.builders import make_clip, publish_clips, speech_config

ODD_AYAT = {(2, 181): 13, (8, 6): 11, (13, 37): 19, (15, 7): 8, (37, 130): 3, (109, 1): 3}


def exported(dataset, format, to, **options):
    tahqiq.export_dataset(dataset, format, to, ExportOptions(**options))
    paths = to.rglob("[!.]*.json")
    return {path.relative_to(to).as_posix(): json.loads(path.read_bytes()) for path in paths}


def printed(*place):
    return [word.diacritized for word in words_at(positions(*place), HAFS)]


def test_every_ayah_has_the_word_count_of_the_published_timings():
    lines = Path(__file__).with_name("published_word_counts.txt").read_text().splitlines()[2:]
    published = {
        (sura, aya): int(count)
        for sura, line in enumerate(lines, 1)
        for aya, count in enumerate(line.split(), 1)
    }
    assert len(published) == sum(ayah_count(sura, Numbering.HAFS) for sura in range(115)) == 6236
    # quran.com's text has 37:130 in three words, though its timings have a fourth.
    for joins, own in (JOINED_IN_TANZIL, {}), (JOINED_ON_QURAN_COM, {(37, 130): 3}):
        for place, count in (published | own).items():
            words = range(1, len(positions(*place)) + 1)
            numbers = {number for word in words for number in app_numbers(*place, word, joins)}
            assert numbers == {*range(1, count + 1)}, place


@pytest.fixture(scope="module", params=["uthmani", "imlai"])
def dataset(request, tmp_path_factory):
    """A has ayat, and a surah with a pause and a repeat in its last. B has a copy of that."""
    folder = tmp_path_factory.mktemp("apps")
    first, second, _ = whole_sura(108).values()
    last = positions(108, 3)
    surah = np.concatenate([first, second, said(last[:3]), pause(0.5), said(last[1:])])
    waves = {f"A/{sura:03}{aya:03}": recited(sura, aya) for sura, aya in ODD_AYAT}
    for name, wave in (waves | {"A/108": surah, "B/108": surah}).items():
        (path := folder / f"corpus/{name}.wav").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(wave))
    sections = {"listen": {"aligner": SCRIPTED}, "text": {"script": request.param}}
    return publish(Project(make_config(folder, **sections)))


def test_quran_com_gets_its_numbers_and_a_duplicate_its_timings(dataset, tmp_path):
    files = exported(dataset, "quran-com", tmp_path)
    for (sura, aya), count in ODD_AYAT.items():
        (timing,) = files[f"src/A/{sura:03}.json"]["audio_files"][0]["verse_timings"]
        assert [number for number, *_ in timing["segments"]] == [*range(1, count + 1)]
        assert "".join(timing["words"]).replace(" ", "") == "".join(printed(sura, aya))
        assert all(a[1] < a[2] <= b[1] for a, b in pairwise(timing["segments"]))

    assert dataset.card.rejections == {"duplicate": 3}
    assert files["src/B/108.json"] == files["src/A/108.json"]
    (audio,) = files["src/B/108.json"]["audio_files"]
    assert (audio["chapter_id"], audio["format"], audio["audio_url"]) == (108, "wav", "108.wav")
    timings = audio["verse_timings"]
    assert [timing["verse_key"] for timing in timings] == ["108:1", "108:2", "108:3"]
    edges = [timing[key] for timing in timings for key in ("timestamp_from", "timestamp_to")]
    assert [0, *edges[1::2]] == [*edges[::2], audio["duration"]]
    segments = timings[2]["segments"]
    assert [number for number, *_ in segments] == [1, 2, 3, 2, 3, 4]
    assert timings[2]["breaths"] == [[segments[n][1], segments[n + 2][2]] for n in (0, 3)]


def test_qul_and_quran_align_have_the_same_times_in_their_own_shapes(dataset, tmp_path):
    qul, aligned = (exported(dataset, name, tmp_path / name) for name in ("qul", "quran-align"))
    assert qul["src/A/surah.json"]["108"].keys() == {"surah_number", "audio_url", "duration"}
    assert [*qul["src/A/ayah.json"]] == [f"{sura}:{aya}" for sura, aya in ODD_AYAT]
    by_key = qul["src/A/ayah.json"] | qul["src/A/segments.json"]
    assert by_key["108:1"]["duration_ms"] == by_key["108:1"]["timestamp_to"]
    assert len(aligned["src/A.json"]) == len(by_key)
    for entry in aligned["src/A.json"]:
        key = f"{entry['surah']}:{entry['ayah']}"
        if key == "37:130":
            assert [segment[:2] for segment in entry["segments"]] == [[n, n + 1] for n in range(4)]
        else:
            assert entry["segments"] == [[s[0] - 1, *s] for s in by_key[key]["segments"]]
        assert entry["stats"]["insertions"] == (2 if key == "108:3" else 0)


def test_chosen_rows_bring_no_duplicate_and_plain_timings_show_none_as_rejected(dataset, tmp_path):
    files = exported(dataset, "timings", tmp_path / "all")
    assert [segment["type"] for segment in files["src/B/108.json"]["segments"]] == ["ayah"] * 3
    assert files["src/A/109001.json"]["segments"][0]["text_diacritized"].split() == printed(109, 1)
    rows = tahqiq.open_dataset(dataset.folder).rows.query("sura == 108")
    assert [*exported(rows, "quran-com", tmp_path / "some")] == ["src/A/108.json"]


def test_other_speech_has_no_ayat_for_an_app(tmp_path):
    talks = publish_clips(speech_config(tmp_path), [make_clip("talks/a/1")], SAMPLE_TARS).dataset
    with pytest.raises(ConfigError, match="holds no recitation"):
        tahqiq.export_dataset(talks, "qul", tmp_path / "qul")


def test_the_letters_of_every_word_share_out_its_sounds():
    for word in {part for r in PACKAGED for each in words_of(r)[::7] for part in each.split()}:
        letters, sounds = zip(*sounded_letters(word), strict=True)
        assert ("".join(letters), "".join(sounds)) == (word, phonemes_in(word))
    assert [s for _, s in sounded_letters(printed(1, 3)[0])] == ["", "", "رa", "ح", "مA", "ن"]
    assert [s for _, s in sounded_letters(printed(2, 1)[0])] == ["ءaلiف", "لAم", "مIم"]


def test_a_drawn_out_letter_gets_its_time_and_a_silent_one_none():
    word, frames_each = printed(1, 3)[0], [0, 0, 3, 5, 20, 4]
    sounds = zip(sounded_letters(word), frames_each, strict=True)
    waves = [sounded([1 + PHONEMES.index(p) for p in own], n) for (_, own), n in sounds if own]
    (frames,) = ScriptedModel().frames([np.concatenate([pause(1), *waves, pause(1)])])
    timed = TimedWord(text="", start=0.92, end=3.2, score=1)
    (letters,) = with_letters(TimedClip("", None, 1, "", word, [timed]), frames).letters
    lengths = [letter.end - letter.start for letter in letters]
    assert lengths == pytest.approx([0, 0, 0.24, 0.2, 1.6, 0.24])


def test_real_recordings_get_the_published_words_at_about_the_published_times(shared, tmp_path):
    files = ["surahs/Alafasy/112.opus", *(f"words/Shuraim/10900{n}.mp3" for n in (2, 4, 6))]
    for file in files:
        (path := tmp_path / "corpus" / file.partition("/")[2]).parent.mkdir(0o777, True, True)
        shutil.copyfile(shared / file, path)
    sections = {"listen": {"large_aligner": "none"}, "labels": {"min_confidence": 0}}
    dataset = publish(Project(make_config(tmp_path, **sections)))
    (audio,) = exported(dataset, "quran-com", tmp_path / "a")["src/Alafasy/112.json"]["audio_files"]
    qul = exported(dataset, "qul", tmp_path / "b", letters=True)["src/Shuraim/ayah.json"]
    aligned = exported(dataset, "quran-align", tmp_path / "c")["src/Shuraim.json"]
    ours = {
        "qdc": [s for timing in audio["verse_timings"] for s in timing["segments"]],
        "qul-ayah": [s for entry in qul.values() for s in entry["segments"]],
        "quran-align": [s[1:] for entry in aligned for s in entry["segments"]],
    }
    rows = [*map(json.loads, (shared / "timings/words.jsonl").read_bytes().splitlines())]
    for source, segments in ours.items():
        theirs = [r for r in rows if r["file"] in files and r["source"].startswith(source)]
        assert [number for number, *_ in segments] == [row["word"] for row in theirs]
        pairs = zip(segments, theirs, strict=True)
        assert median(abs(own[1] - 1000 * row["start"]) for own, row in pairs) < 200, source

    for entry in qul.values():
        for (_, start, end), text, letters in zip(
            entry["segments"], entry["words"], entry["letters"], strict=True
        ):
            texts, starts, ends = zip(*letters, strict=True)
            assert ("".join(texts), [start, *ends]) == (text, [*starts, end])
