import io
import os
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.audio import limits
from tahqiq.audio.decode import decode
from tahqiq.audio.measure import measure
from tahqiq.audio.mono import mix_down
from tahqiq.audio.quiet import QUIET
from tahqiq.config.quality import QualityConfig
from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason
from tests.audio.builders import ID3V1, ape, bare_mp3, compressed, id3v2, refusal
from tests.builders import babble, encoded

WAVE = babble(3)
FILES = {
    "wav": encoded(WAVE),
    "rf64": encoded(WAVE, format="RF64"),
    "aiff": encoded(WAVE, format="AIFF"),
    "flac": encoded(WAVE, format="FLAC"),
    "vorbis": encoded(WAVE, format="OGG"),
    "mp3": compressed(WAVE),
    "opus": compressed(WAVE, format="ogg", codec="libopus"),
    "webm": compressed(WAVE, format="webm", codec="libopus"),
    "m4a": compressed(WAVE, format="mp4", codec="aac"),
    "adts": compressed(WAVE, format="adts", codec="aac"),
    "mp2": compressed(WAVE, format="mp2", codec="mp2"),
    "mp3 in wav": compressed(WAVE, format="wav"),
}
CLOSING_TAGS = b"ID3\4\0\x10\0\0\0\5title3DI\4\0\x10\0\0\0\5" + ape(b"title") + ID3V1
LEVEL_DB = 10 * np.log10(np.square(WAVE).mean())


@pytest.mark.parametrize("format", FILES)
def test_each_format_is_read_by_its_content(format):
    sound = measure(FILES[format]).sound
    assert sound.seconds == pytest.approx(3, abs=0.12)
    assert sound.level_db == pytest.approx(LEVEL_DB, abs=1)
    assert len(decode(FILES[format]).wave) == sound.samples


@pytest.mark.parametrize("format", sorted(FILES.keys() - {"adts"}))
def test_a_file_is_misleading_if_libsndfile_would_not_read_it_whole(format):
    measured = measure(FILES[format])
    try:
        plain = len(soundfile.read(io.BytesIO(FILES[format]))[0])
    except soundfile.LibsndfileError:
        plain = 0
    assert measured.flags == (() if plain == measured.sound.samples else ("misleading_file",))


def test_raw_aac_has_no_length_to_mislead_with():
    assert measure(FILES["adts"]).flags == measure(id3v2(b"title") + FILES["adts"]).flags == ()


@pytest.mark.parametrize("format", FILES)
def test_tags_around_any_format_change_nothing(format):
    tagged = id3v2(b"title") + FILES[format] + CLOSING_TAGS
    assert measure(tagged).sound == measure(FILES[format]).sound


def test_a_tag_that_is_not_utf_8_changes_nothing():
    data = compressed(babble(1), format="mp4", codec="aac")
    assert b"Lavf" in data
    assert measure(data.replace(b"Lavf", "سورة".encode("cp1256"))).sound == measure(data).sound


@pytest.mark.parametrize("format", sorted(FILES.keys() - {"mp2"}))
def test_the_first_part_of_any_format_is_refused_as_cut(format):
    data = FILES[format]
    assert "cut short" in refusal(data[: len(data) * 7 // 10])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n<!DOCTYPE html><html>" + b"404 Not Found " * 9000, "HTML"),
        (b"<?xml version='1.0'?><Error><Code>AccessDenied</Code></Error>", "XML"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 1\n", "Git LFS"),
        (encoded(WAVE[:0]), "no samples"),
        (id3v2(b"title"), "tags but no sound"),
        (np.random.default_rng(0).bytes(200_000), "not audio in any known format"),
        (bytes(200_000), "not audio in any known format"),
        (encoded(WAVE[:320]), "only 0.020 s"),
        (encoded(WAVE, rate=10), "impossible rate"),
        (encoded(np.append(WAVE, np.nan), subtype="FLOAT"), "not numbers"),
        (encoded(np.tile([[np.inf, -np.inf]], (4000, 1)), subtype="FLOAT"), "not numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_bad_file_is_refused_with_its_own_cause(data, cause):
    assert cause in refusal(data)


@pytest.mark.parametrize(
    "playlist",
    [
        b"ffconcat version 1.0\nfile other.wav\n",
        b"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nother.wav\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_does_not_lead_to_the_file_that_it_names(tmp_path, monkeypatch, playlist):
    (tmp_path / "other.wav").write_bytes(FILES["wav"])
    monkeypatch.chdir(tmp_path)
    assert "not audio" in refusal(playlist)


@pytest.mark.parametrize("size", [b"\xff\xff\xff\xff", b"\0\0\0\0"])
def test_a_wav_written_to_a_pipe_is_read_to_its_end_and_no_further(size):
    data = FILES["wav"]
    measured = measure(data[:4] + size + data[8:40] + size + data[44:] + CLOSING_TAGS)
    assert measured.sound.samples == len(WAVE)
    assert measured.flags == ("header_mismatch", "misleading_file")


def test_ogg_files_joined_end_to_end_are_both_heard():
    measured = measure(FILES["opus"] + compressed(babble(2, 1), format="ogg", codec="libopus"))
    assert measured.sound.seconds == pytest.approx(5, abs=0.1)
    assert "misleading_file" in measured.flags


@pytest.mark.parametrize(
    ("rate", "subtype"), [(8000, "PCM_16"), (48_000, "PCM_24"), (44_100, "FLOAT")]
)
def test_rate_and_depth_change_neither_length_nor_level(rate, subtype):
    data = encoded(soxr.resample(WAVE, 16_000, rate), rate, subtype=subtype)
    sound = measure(data).sound
    assert (sound.seconds, sound.sample_rate) == (3, rate)
    assert sound.level_db == pytest.approx(LEVEL_DB, abs=0.05)
    np.testing.assert_allclose(decode(data, 16_000).wave[200:-200], WAVE[200:-200], atol=0.01)


@pytest.mark.parametrize("write", [encoded, compressed])
def test_inverted_stereo_is_heard_from_its_left_channel(write):
    data = write(np.column_stack([WAVE, -WAVE]))
    measured = measure(data)
    assert measured.flags == ("phase_inverted",)
    assert measured.sound.is_phase_inverted
    assert measured.sound.channels == 2
    assert measured.sound.level_db == pytest.approx(LEVEL_DB, abs=1)
    assert np.corrcoef(decode(data).wave, WAVE)[0, 1] > 0.98


@pytest.mark.parametrize("others", [[WAVE], [0 * WAVE], [babble(3, 1)], [WAVE, babble(3, 1)]])
def test_other_channels_are_averaged(others):
    frames = np.column_stack([WAVE, *others])
    data = encoded(frames, subtype="FLOAT")
    assert measure(data).flags == ()
    np.testing.assert_allclose(decode(data).wave, frames.mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("right", [-WAVE, babble(3, 1)])
def test_arrays_are_mixed_as_files_are(right):
    frames = np.column_stack([WAVE, right])
    np.testing.assert_array_equal(mix_down(frames), decode(encoded(frames, subtype="FLOAT")).wave)


@pytest.mark.parametrize(
    "data",
    [
        encoded(0 * WAVE),
        encoded(0 * WAVE, 8000, subtype="ALAW"),
        encoded(np.random.default_rng(0).integers(-1, 2, (16_000, 2), dtype=np.int16)),
        compressed(0 * WAVE),
    ],
    ids=["zeros", "offset", "dither", "mp3"],
)
def test_digital_silence_is_silent(data):
    assert "silence" in refusal(data, Reason.SILENT)


def test_a_faint_sound_after_long_silence_is_not_silent():
    wave = np.concatenate([np.zeros(400_000, np.float32), WAVE / 300])
    assert measure(encoded(wave)).sound.level_db < -80


def test_the_opening_seconds_are_those_of_the_whole():
    data = bare_mp3(babble(20))
    whole = decode(data, 8000).wave
    np.testing.assert_array_equal(decode(data, 8000, seconds=9).wave, whole[:72_000])
    np.testing.assert_array_equal(decode(data, 8000, seconds=99).wave, whole)


def test_a_file_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**15)
    assert "GiB" in refusal(FILES["wav"], Reason.TOO_LARGE)


@pytest.mark.parametrize("format", FILES)
def test_a_sound_past_the_length_limit_is_refused(format, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", 2)
    assert "hours" in refusal(FILES[format], Reason.TOO_LARGE)


def test_a_small_file_that_promises_days_of_sound_is_refused_from_its_header():
    data = bytearray(FILES["flac"])
    data[22:26] = b"\xff\xff\xff\xff"  # the count of samples
    assert "6 hours" in refusal(bytes(data), Reason.TOO_LARGE)


def test_a_long_talk_is_measured_without_holding_its_sound():
    data = bare_mp3(babble(10)) * 120
    tracemalloc.start()
    sound = measure(data).sound
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sound.seconds == pytest.approx(1200, rel=0.02)
    assert sound.fingerprint
    assert peak < sound.samples * WAVE.itemsize / 2


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("format", FILES)
def test_a_corrupt_file_is_measured_or_refused_and_prints_nothing(format, capfd):
    @given(st.lists(st.tuples(st.integers(0, 2**13), st.binary(max_size=40)), max_size=4))
    def check(changes):
        data = bytearray(FILES[format])
        for at, new in changes:
            data[at : at + 16] = new
        try:
            assert np.isfinite(measure(bytes(data)).sound.level_db)
        except ItemError as error:
            rejections.add(error.rejection.reason)

    rejections = set()
    check()
    assert rejections <= {Reason.DAMAGED, Reason.TOO_LARGE, Reason.SILENT}
    assert capfd.readouterr() == ("", "")


def test_only_the_decoders_complaints_are_hidden(capfd):
    with QUIET:
        soundfile.read(io.BytesIO(FILES["mp3"][:5000]))
        os.write(2, b"a warning of ours")
    assert capfd.readouterr().err == "a warning of ours"
    soundfile.read(io.BytesIO(FILES["mp3"][:5000]))
    assert "Xing" in capfd.readouterr().err


def test_every_shared_recording_is_sound(shared, capfd):
    paths = [path for path in shared.rglob("*") if path.suffix in (".mp3", ".wav", ".m4a")]
    paths = [path for path in paths if path.stat().st_size < 1_000_000]  # the rest take a minute
    measured = {path: measure(path.read_bytes()) for path in paths}
    flags = {path: own.flags for path, own in measured.items()}
    studio = [own.sound for path, own in measured.items() if "reciters" in path.parts]
    assert len(studio) > 600
    assert not any(map(QualityConfig().flags_of, studio))
    with_junk = {path.parent.name for path, own in flags.items() if "skipped_data" in own}
    assert with_junk == {"Ghamdi"}
    assert set(flags.values()) == {(), ("misleading_file",), ("misleading_file", "skipped_data")}
    assert flags[shared / "odd/aac_named_as.mp3"] == ("misleading_file",)
    assert capfd.readouterr().err == ""
