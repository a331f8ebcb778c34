"""Whatever FFmpeg plays is heard as a player would play it, and with a player's times."""

import hashlib
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from tahqiq.audio import demux, ffmpeg, workers
from tahqiq.audio.decode import decode
from tahqiq.audio.measure import measure
from tahqiq.core.items import Reason
from tahqiq.stages import durations
from tahqiq.store import Store
from tests.audio.builders import bare_mp3, compressed, movie, refusal
from tests.audio.test_stage import clip_of, run
from tests.builders import babble, encoded, make_config
from tests.end_to_end.harness import rows_of
from tests.labels.builders import whole_sura
from tests.pipeline.builders import publish, scripted
from tests.report.builders import write_decisions

RATE = 16_000
ONE, TWO = babble(2), babble(2, 1)
KINDS = {
    "mp4": {"format": "mp4", "codec": "aac"},
    "fragmented mp4": {"format": "mp4", "codec": "aac", "movflags": "frag_keyframe+delay_moov"},
    "mov": {"format": "mov", "codec": "aac", "movflags": "frag_keyframe+empty_moov+delay_moov"},
    "3ga": {"format": "3gp", "codec": "aac"},
    "mkv": {"format": "matroska", "codec": "flac"},
    "webm": {"format": "webm", "codec": "libopus", "video": "libvpx"},
    "mpeg": {"format": "mpeg", "codec": "libmp3lame", "video": "mpeg1video"},
    "ts": {"format": "mpegts", "codec": "aac", "video": "mpeg2video"},
    "flv": {"format": "flv", "codec": "aac", "video": "flv"},
}
OPUS = {"format": "ogg", "codec": "libopus"}
MKV = KINDS["mkv"]


def time_of(part, data):
    """Finds the second at which the middle of a wave lies in a file, less its place in the wave."""
    wave, middle = decode(data, RATE).wave, part[RATE // 2 : -RATE // 2]
    size = len(wave) + len(middle)
    spectrum = np.fft.rfft(wave, size) * np.fft.rfft(middle, size).conj()
    return np.fft.irfft(spectrum, size).argmax() / RATE - 0.5


@pytest.mark.parametrize("kind", KINDS)
def test_sound_that_starts_after_the_picture_has_the_times_of_a_player(kind):
    data = movie({4: ONE}, picture=8, **KINDS[kind])
    assert time_of(ONE, data) == pytest.approx(4, abs=0.08)
    assert "as_played" in measure(data).flags


@pytest.mark.parametrize("options", [*KINDS.values(), OPUS], ids=[*KINDS, "opus"])
def test_a_gap_in_the_timestamps_is_silence(options):
    data = movie({0: ONE, 5: TWO}, **options)
    assert time_of(TWO, data) - time_of(ONE, data) == pytest.approx(5, abs=0.08)
    assert not decode(data, RATE).wave[3 * RATE : 4 * RATE].any()


def test_silence_that_fills_a_gap_is_no_part_of_the_level_or_the_fingerprint():
    late, plain = (measure(movie({at: ONE}, picture=7, **MKV)).sound for at in (4, 0))
    assert (late.seconds, plain.seconds, plain.is_as_played) == (6, 2, False)
    assert replace(late, samples=plain.samples, is_as_played=False) == plain


def test_a_wild_timestamp_makes_no_hours_of_silence():
    assert "30 minutes" in refusal(movie({0: ONE, 9000: TWO}, **MKV), Reason.TOO_LARGE)
    many = movie({1000 * n: ONE for n in range(3)}, **MKV)
    assert "30 minutes" in refusal(many, Reason.TOO_LARGE)
    assert measure(movie({0: ONE, 9000: TWO}, **KINDS["ts"])).sound.seconds < 4.2


def test_streams_that_are_joined_end_to_end_play_on():
    data = movie({0: ONE}, **KINDS["ts"]) + movie({0: TWO}, **KINDS["ts"])
    assert time_of(TWO, data) == pytest.approx(2.1, abs=0.1)


@pytest.mark.parametrize("default", [0, 1])
@pytest.mark.parametrize("kind", ["mp4", "mkv"])
def test_the_default_track_is_heard(kind, default):
    data = movie({0: ONE}, {0: TWO}, default=default, **KINDS[kind])
    assert np.corrcoef(decode(data).wave[: len(ONE)], (ONE, TWO)[default])[0, 1] > 0.9


@pytest.mark.parametrize(("format", "codec"), [("tta", "tta"), ("eac3", "eac3"), ("nut", "mp2")])
def test_rare_formats_are_read_by_their_content(format, codec):
    data = compressed(babble(1, rate=48_000), 48_000, format, codec, kbps=96)
    assert measure(data).sound.seconds == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("options", [KINDS["mp4"], MKV, KINDS["webm"], {"format": "avi"}])
@pytest.mark.parametrize("picture", [0, 7])
def test_the_first_part_of_a_video_or_of_a_paused_recording_is_refused(options, picture):
    data = movie({0: ONE, 5: TWO}, picture=picture, **options)
    assert "cut short" in refusal(data[: len(data) * 7 // 10])


@pytest.mark.parametrize("options", [{**MKV, "cluster_time_limit": "500"}, OPUS])
def test_sound_that_was_lost_midway_is_not_taken_for_a_pause(options):
    data = movie({0: babble(8)}, **options)
    start, end = len(data) * 3 // 10, len(data) * 6 // 10
    assert "corrupt" in refusal(data[:start] + bytes(end - start) + data[end:])


def test_a_video_with_no_sound_says_so():
    assert "no sound track" in refusal(movie(picture=1))


def as_format_1(output):
    """Leaves the measurements as format 1 stored them, and no stage done."""
    for entry in output.glob("cache/v1/sounds/*/*.json"):
        stored = json.loads(entry.read_bytes())[0]
        del stored["format_version"]
        entry.write_text(json.dumps([stored]))
    for table in output.glob("stages/**/durations.parquet"):
        table.unlink()


def test_of_stored_measurements_only_those_that_may_have_changed_are_made_again(
    tmp_path, monkeypatch
):
    mp3 = bare_mp3(ONE)
    files = {
        "wav": encoded(ONE),
        "flac": encoded(ONE, format="FLAC"),
        "mp3 with junk": mp3 + bytes(range(1, 200)) + mp3,
        "half an mp3": compressed(ONE)[:4000],
        "m4a": compressed(ONE, format="mp4", codec="aac"),
        "adts": compressed(ONE, format="adts", codec="aac"),
        "late.mp3": movie({4: ONE}, picture=6),
        "paused": movie({0: ONE, 5: TWO}),
        "paused opus": movie({0: ONE, 5: TWO}, **OPUS),
    }
    clips = [clip_of(tmp_path / name, data) for name, data in files.items()]
    now, output = run(tmp_path, clips), make_config(tmp_path).output
    cache = durations._cache(Store(), output)

    def store(name, **result):
        key = durations._key(hashlib.sha256(files[name]).hexdigest())
        cache.put(key, workers.MeasureResult(**result))

    as_format_1(tmp_path / output)
    store("adts", measured=replace(measure(files["adts"]), flags=("misleading_file",)))
    store("late.mp3", measured=measure(files["m4a"]))
    for name in "paused", "paused opus":
        store(name, rejection=demux.cut_short(4, 7).rejection)
    decoded, ask = [], workers._Worker.ask

    def ask_noted(worker, requests, scratch):
        decoded.extend(name for r in requests for name in files if files[name] == r.data)
        return ask(worker, requests, scratch)

    monkeypatch.setattr(workers._Worker, "ask", ask_noted)
    assert run(tmp_path, clips) == run(tmp_path, clips) == now
    assert sorted(decoded) == ["late.mp3", "paused", "paused opus"]


def test_a_decision_from_before_a_videos_times_changed_keeps_its_sound_out(tmp_path, monkeypatch):
    surah = np.concatenate([*whole_sura(108, frames_each=3).values()])
    (tmp_path / "audio/A").mkdir(parents=True)
    (tmp_path / "audio/A/108.mp4").write_bytes(movie({4: surah}, picture=5, **MKV))

    def rows():
        publish(scripted(tmp_path, split={"valid_fraction": 0}, allow_missing=True))
        found = rows_of(tmp_path / "out").values()
        return sorted(found, key=lambda row: row["origin"]["start"])

    def decide(row, action, version):
        cut = "{start:.3f}-{end:.3f}".format(**row["origin"])
        decision = {"sha256": row["origin"]["sha256"], "cut": cut, "action": action}
        write_decisions(tmp_path / f"out/review/{version}.json", decision, version=version)

    def measure_here(pool, requests, scratch):
        return [workers.MeasureResult(measure(request.data)) for request in requests]

    with monkeypatch.context() as end_to_end:
        end_to_end.setattr(ffmpeg, "_HAVE_CLOCKS", ())
        end_to_end.setattr(demux.Demuxer, "check_whole", lambda *_: None)
        end_to_end.setattr(workers.DecoderPool, "measure_each", measure_here)
        before = rows()
    assert [(row["aya"], row["list"]) for row in before] == [(n, "train") for n in (1, 2, 3)]
    as_format_1(tmp_path / "out")

    after = rows()
    assert [row["text"] for row in after] == [row["text"] for row in before]
    for old, new in zip(before, after, strict=True):
        assert new["origin"]["end"] - old["origin"]["end"] == pytest.approx(4, abs=0.05)

    decide(before[1], "reject", version=1)
    assert all(re.search("no longer quite the sound", row["detail"]) for row in rows())
    decide(after[2], "accept", version=2)
    assert [row["list"] for row in rows()] == ["rejected", "rejected", "train"]
