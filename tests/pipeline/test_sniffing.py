"""Listening tells recitation from other speech, and does so only once."""

import numpy as np
import pytest
import soundfile

from tahqiq.audio import limits
from tahqiq.pipeline import sniffing
from tahqiq.pipeline.detect import detect_sources
from tahqiq.pipeline.sniffing import sounds_like_recitation
from tahqiq.store import Store
from tests.builders import babble, encoded


def sniffed(paths):
    store = Store()
    return sounds_like_recitation(store, [store.stat(str(path)) for path in paths])


@pytest.mark.parametrize(
    ("pattern", "is_recitation"),
    [
        ("speech/common_voice/clips/*", False),
        ("speech/kaldi/WAVE/*/*", False),
        ("crowd/retasy_*.wav", True),
        ("reciters/Unknown_8kHz_8kbps/*.mp3", True),
        ("rough/Rahmoun/088.mp3", True),
    ],
)
def test_real_speech_is_told_from_poor_recitation(shared, pattern, is_recitation, monkeypatch):
    paths = sorted(shared.glob(pattern))
    assert sniffed(paths) is is_recitation
    monkeypatch.setattr(sniffing, "read_wave", None)
    assert sniffed(paths[::-1]) is is_recitation


def test_a_long_reading_of_english_is_no_recitation(shared, tmp_path):
    clips = shared / "speech/common_voice/clips"
    read = [soundfile.read(clips / f"common_voice_en_{n}.mp3") for n in range(1, 66, 8)]
    parts = [part for wave, rate in read for part in (wave, np.zeros(rate // 2))]
    soundfile.write(tmp_path / "chapter1.flac", np.concatenate(parts), read[0][1])
    assert sniffed([tmp_path / "chapter1.flac"]) is False


def test_sound_without_speech_gives_no_answer(tmp_path):
    (tmp_path / "hum.wav").write_bytes(encoded(babble(30)))
    (tmp_path / "page.mp3").write_text("<html>")
    assert sniffed(tmp_path.iterdir()) is None
    assert sniffed([]) is None


def test_a_link_to_nothing_does_not_stop_the_detection(tmp_path):
    (tmp_path / "hum.wav").write_bytes(encoded(babble(2)))
    (tmp_path / "lost.wav").symlink_to(tmp_path / "unmounted/lost.wav")
    assert detect_sources(Store(), str(tmp_path))[0]["kind"] == "reciters"


def test_a_recording_past_the_limit_is_not_read(tmp_path, monkeypatch):
    (tmp_path / "film.wav").write_bytes(encoded(babble(2)))
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    store = Store()
    monkeypatch.setattr(store, "read", None)
    assert sounds_like_recitation(store, store.list(str(tmp_path)).files) is None
