"""A long reading is cut so that each clip has its own words. The frames are made up, and exact."""

import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Claim, Clip
from tahqiq.core.items import Blob
from tahqiq.core.sound import AudioInfo
from tahqiq.labels.speech import label_speech
from tahqiq.labels.spoken import english_readings, is_english
from tahqiq.labels.word_times import aligned
from tahqiq.listen.frames import Frames

LINES = [
    "Warm the oil in a wide pan.",
    "Seven boats came home before the storm.",
    "Nobody knew why the bridge was closed.",
    "Cut the dead wood in the winter.",
    "Her brother keeps bees behind the mill.",
    "Rain will reach the coast by noon.",
]


def spell(word):
    return tuple(ord(letter) - 96 for letter in re.sub("[^a-z]", "", word.lower()))


def frames_of(said):
    """Each string is said and followed by a pause of 0.4 s. A number is so many silent seconds."""
    tokens, voice = [], []
    for part in said:
        own = [t for letter in spell(part) for t in (letter, 0, 0)] if isinstance(part, str) else []
        pause = 20 if own else round(50 * part)
        tokens += own + [0] * pause
        voice += [1] * len(own) + [0] * pause
    chances = np.where(np.eye(27)[tokens], 0, -20).astype("f")
    return Frames.of(chances, np.array(voice, "f"), np.zeros(len(voice), "f"), 50)


def rows_of(said, text, most=6):
    frames = frames_of(said)
    sound = AudioInfo(samples=len(frames), sample_rate=50, channels=1, level_db=-20)
    evidence = aligned(frames, text, spell, sound.seconds, english_readings)
    claim = Claim(text=text)
    clip = Clip(id="a", source="s", blob=Blob("/a"), claim=claim, sound=sound, evidence=evidence)
    return label_speech(clip, LabelsConfig(), most)


def kept(rows):
    return " ".join(row.label.text for row in rows if not row.rejection)


@pytest.mark.parametrize("silence", [1, 42.5, 44, 45.5, 47])
def test_a_stray_that_sounds_like_an_earlier_word_costs_no_line(silence):
    """The longer silences put the line where two of the aligner's stretches meet."""
    said = [silence, *LINES[:2], "seven", *LINES[2:], 30]
    rows = rows_of(said, " ".join(LINES))
    assert kept(rows) == " ".join(LINES)
    assert [row.rejection.reason for row in rows if row.rejection] == ["other_speech"]
    assert all(word.score == 1 for row in rows if row.label for word in row.label.words)


@pytest.mark.parametrize("heading", ["THE FIRST PART", "I", "Chapter 12", "Часть вторая"])
def test_what_only_the_text_or_the_sound_has_is_left_out(heading):
    said = ["this is a recording for the public domain", *LINES[:4], *LINES[5:]]
    text = f"{' '.join(LINES[:2])}\r\n\r\n{heading}\r\n\r\n{' '.join(LINES[2:])}"
    rows = rows_of(said, text)
    assert kept(rows) == " ".join([*LINES[:4], *LINES[5:]])
    assert [row.rejection.reason for row in rows if row.rejection] == ["other_speech"]


@pytest.mark.parametrize("heading", ["THE FIRST PART", "Chapter 12"])
def test_a_chapter_that_is_not_cut_loses_its_unread_heading_too(heading):
    (row,) = rows_of(LINES[:3], f"{heading}\n\n{' '.join(LINES[:3])}", 40)
    assert (row.label.text, row.flags, row.origin) == (" ".join(LINES[:3]), (), None)


def test_one_wrong_line_is_not_hidden_by_the_right_ones_around_it():
    said = [*LINES[:3], "my uncle sold his grey mule for a song", *LINES[4:]]
    assert kept(rows_of([*said, 40], " ".join(LINES), 40)) == " ".join([*LINES[:3], *LINES[4:]])
    (uncut,) = rows_of(said, " ".join(LINES), 40)
    assert uncut.rejection.reason == "wrong_label"


def test_a_sentence_end_is_cut_rather_than_a_longer_pause():
    said = ["warm the oil", 0.5, "in a wide pan", "mister gray", 0.5, "keeps many bees"]
    rows = rows_of(said, "Warm the oil in a wide pan. Mr. Gray keeps many bees.", 4.5)
    assert [row.label.text for row in rows] == [LINES[0], "Mr. Gray keeps many bees."]


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("1990,", "nineteen ninety,"),
        ("1990,", "one thousand nine hundred and ninety,"),
        ("$2.50", "two dollars fifty"),
        ("(21st)", "(twenty-first)"),
        ("3.5%", "three point five percent"),
        ("XIV", "the fourteenth"),
        ("St.", "street"),
        ("St.", "saint"),
    ],
)
def test_a_number_or_abbreviation_is_kept_both_as_written_and_as_said(written, spoken):
    (row,) = rows_of([f"we saw {spoken} again"], f"We saw {written} again.")
    assert (row.label.text, row.flags) == (f"We saw {written} again.", ())
    assert row.label.text_spoken == f"We saw {spoken} again."


@given(st.text("0123456789,.:$%&-'sthXIVDr ٣²", max_size=50))
def test_any_word_has_a_reading(word):
    assert 1 <= len(english_readings(word)) <= 5


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(LINES), st.floats(0, 20)), min_size=4, max_size=14))
def test_each_line_is_in_the_clip_that_holds_its_sound_wherever_the_stretches_meet(parts):
    rows = rows_of([each for part in parts for each in part], " ".join(line for line, _ in parts))
    edges = np.cumsum([0, *(len(frames_of(part)) / 50 for part in parts)])
    for row in rows:
        starts = (start for start, _ in pairwise(edges))
        inside = [row.origin.start <= start + 0.1 < row.origin.end for start in starts]
        assert row.label.text == " ".join(
            line for (line, _), own in zip(parts, inside, strict=True) if own
        )
    assert kept(rows) == " ".join(line for line, _ in parts)


def test_english_is_told_from_its_neighbours():
    assert is_english(" ".join(LINES))
    assert not is_english("Het is koud vandaag, maar we gaan toch naar de markt of naar het bos.")
    assert not is_english("Was ist das? Ich will morgen mit meiner Schwester in die Stadt fahren.")
    assert not is_english("ذهبت إلى السوق صباحا")


def test_a_stray_where_two_stretches_meet_does_not_lead_the_reader_to_another_refrain():
    """The stray is the last thing heard in its stretch, and matches only a word far back."""
    opening, verse = "Xylophones.", " ".join(LINES)
    said = [opening, *LINES * 12, 1]
    late = len(frames_of(said)) / 50 % 48
    said = [*said, 96 - late - 8, "xylophones", 20, *LINES * 2]
    text = f"{opening} {' '.join([verse] * 14)}"
    assert kept(rows_of(said, text, 40)) == text
