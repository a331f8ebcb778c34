import io

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.audio.decode import decode
from tahqiq.audio.measure import measure
from tahqiq.audio.mp3_frames import MAX_SKIPPED_BYTES, parse_header
from tests.audio.builders import ID3V1, ape, bare_mp3, compressed, id3v2, refusal
from tests.builders import babble, encoded

WAVE = babble(3)
BARE = bare_mp3(WAVE)
COUNTED = compressed(WAVE, id3v2_version="0")
FRAME = 144
"""Bytes, at 32 kbps and 16 kHz."""


def without_xing(data):
    return data[parse_header(data[:4]).frame_size :]


@pytest.mark.parametrize("is_loud_first", [True, False])
def test_variable_bitrate_with_no_xing_header_has_its_decoded_length(is_loud_first):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 16_000).astype(np.float32)
    parts = [noise, np.zeros(5 * 16_000, np.float32)]
    wave = np.concatenate(parts if is_loud_first else parts[::-1])
    data = without_xing(encoded(wave, format="MP3", bitrate_mode="VARIABLE", compression_level=0.1))
    assert abs(soundfile.info(io.BytesIO(data)).duration - 6) > 1
    measured = measure(data)
    assert measured.sound.seconds == pytest.approx(6.1, abs=0.05)
    assert measured.flags == ("header_mismatch", "misleading_file")


@pytest.mark.parametrize("data", [BARE, COUNTED], ids=["bare", "xing"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (id3v2(BARE[: 9 * FRAME] + b"a picture that holds what looks like frames"), b""),
        (id3v2(b"one", padding=900) + id3v2(b"two") + bytes(77), ID3V1),
        (b"", ape(BARE[: 5 * FRAME]) + ID3V1),
        (b"", b"LYRICSBEGINwords000016LYRICS200" + ID3V1),
        (b"", b"TAG+".ljust(227) + ID3V1),
        (ape(b"x"), id3v2(b"appended")),
    ],
    ids=["picture", "stacked", "ape", "lyrics", "extended", "swapped"],
)
def test_tags_never_matter(data, before, after):
    tagged = measure(before + data + after)
    assert tagged.sound == measure(data).sound
    assert set(tagged.flags) <= {"misleading_file"}


def test_a_tag_that_overstates_its_size_hides_no_sound():
    assert measure(b"ID3\x03\0\0\x7f\x7f\x7f\x7fjunk" + BARE).sound == measure(BARE).sound


@given(
    st.sampled_from([BARE, COUNTED]),
    st.integers(0, len(BARE) // FRAME),
    st.integers(1, 5000),
    st.integers(0, 2**32),
)
def test_junk_between_frames_is_skipped_and_flagged(data, frame, size, seed):
    at = len(data) - len(BARE) + frame * FRAME
    junk = b"j" + np.random.default_rng(seed).bytes(size)
    measured = measure(data[:at] + junk + data[at:])
    assert measured.sound == measure(data).sound
    assert measured.flags == ("misleading_file", "skipped_data")


def test_junk_past_the_limit_is_refused():
    assert "4 MiB" in refusal(BARE + b"j" * 2 * MAX_SKIPPED_BYTES + BARE)


@given(st.integers(3 * FRAME, len(COUNTED) - 3 * FRAME))
def test_a_xing_header_shows_a_cut_at_any_byte(size):
    assert "cut short" in refusal(COUNTED[:size])


@pytest.mark.parametrize("into_frame", [1, 3, 4, 70, FRAME - 1])
def test_without_a_header_a_cut_shows_by_stopping_inside_a_frame_while_the_sound_goes_on(
    into_frame,
):
    assert "cut short" in refusal(BARE[: 34 * FRAME + into_frame])


def test_a_download_that_filled_only_the_start_of_its_file_is_cut():
    assert "cut short" in refusal(BARE[: 34 * FRAME + 70] + bytes(20_000))


def test_a_cut_is_seen_in_inverted_stereo_too():
    assert "cut short" in refusal(bare_mp3(np.column_stack([WAVE, -WAVE]))[: 34 * FRAME + 9])


def test_a_ragged_last_frame_after_the_sound_has_ended_is_only_flagged():
    measured = measure(bare_mp3(np.pad(WAVE, (0, 8000)))[:-50])
    assert measured.flags == ("ragged_end",)
    assert measured.sound.seconds == pytest.approx(3.55, abs=0.05)


@pytest.mark.parametrize("data", [BARE[:-50] + ID3V1, COUNTED[:-50]], ids=["tag", "xing"])
def test_a_ragged_last_frame_is_harmless_in_a_file_that_shows_it_is_whole(data):
    assert measure(data).sound.seconds == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_files_joined_end_to_end_are_both_heard(rate):
    second = soxr.resample(babble(2, 1), 16_000, rate)
    measured = measure(compressed(WAVE) + ID3V1 + compressed(second, rate))
    assert measured.sound.seconds == pytest.approx(5.15, abs=0.1)
    assert measured.flags == ("header_mismatch", "misleading_file")


def test_decoding_in_blocks_gives_what_one_read_does():
    data = compressed(babble(30))
    whole = soundfile.read(io.BytesIO(data), dtype="float32")[0]
    np.testing.assert_allclose(decode(data).wave, whole, atol=1e-6)
