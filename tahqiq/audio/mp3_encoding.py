"""Encodes sound as MP3, for players."""

import io

import soundfile
import soxr

from tahqiq.audio.decode import Audio

_RATES = 8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000
"""MP3 has no others."""


def encode_mp3(audio: Audio, compression: float = 0.6) -> bytes:
    """Uses a constant bit rate, in which players seek exactly. A `compression` of 0 is the best."""
    rate = next((rate for rate in _RATES if rate >= audio.sample_rate), _RATES[-1])
    wave, stream = audio.wave, io.BytesIO()
    if rate != audio.sample_rate:
        wave = soxr.resample(wave, audio.sample_rate, rate)
    options = {"bitrate_mode": "CONSTANT", "compression_level": compression}
    soundfile.write(stream, wave, rate, format="MP3", **options)
    return stream.getvalue()
