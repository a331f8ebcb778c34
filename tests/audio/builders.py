"""Makers of compressed files and of copies."""

import io
import struct

import av
import numpy as np
import pytest
import soxr

from tahqiq.audio.measure import measure
from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason
from tests.builders import encoded

ID3V1 = b"TAG" + b"title".ljust(125, b"\xff")


def compressed(wave, rate=16_000, format="mp3", codec="libmp3lame", kbps=32, **options):
    """A file as FFmpeg writes it. `wave` is mono, or [samples, 2]; `options` are the muxer's."""
    layout = "mono" if wave.ndim == 1 else "stereo"
    stream = io.BytesIO()
    with av.open(stream, "w", format=format, options=options) as container:
        track = container.add_stream(codec, rate=rate, layout=layout)
        track.bit_rate = kbps * 1000
        frame = av.AudioFrame.from_ndarray(wave.reshape(1, -1), format="flt", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*track.encode(frame), *track.encode(None)])
    return stream.getvalue()


def bare_mp3(wave, rate=16_000, kbps=32):
    """Frames of a constant bitrate, with no Xing header and no tag."""
    return compressed(wave, rate, kbps=kbps, write_xing="0", id3v2_version="0")


def id3v2(payload, padding=0):
    size = len(payload) + padding
    return (
        b"ID3\x03\0\0" + bytes(size >> 7 * n & 127 for n in (3, 2, 1, 0)) + payload + bytes(padding)
    )


def ape(payload):
    def edge(flags):
        return b"APETAGEX" + struct.pack("<4I8x", 2000, len(payload) + 32, 1, flags)

    return edge(0xA0000000) + payload + edge(0x80000000)


def refusal(data, reason=Reason.DAMAGED):
    """Why a file is rejected, which it must be for `reason`."""
    with pytest.raises(ItemError) as caught:
        measure(data)
    assert caught.value.rejection.reason == reason
    return caught.value.rejection.detail


def trimmed(wave, rate, start, end):
    return wave[round(start * rate) : len(wave) - round(end * rate)]


def with_gain(wave, decibels):
    return np.clip(wave * 10 ** (decibels / 20), -1, 1)


COPIES = {
    "re-encoded at 32 kbps": bare_mp3,
    "resampled to 8 kHz": lambda wave, rate: encoded(soxr.resample(wave, rate, 8000), 8000),
    "resampled to 48 kHz": lambda wave, rate: encoded(soxr.resample(wave, rate, 48_000), 48_000),
    "6 dB louder": lambda wave, rate: encoded(with_gain(wave, 6), rate),
    "6 dB softer": lambda wave, rate: encoded(with_gain(wave, -6), rate),
    "without its first 0.5 s": lambda wave, rate: encoded(trimmed(wave, rate, 0.5, 0), rate),
    "without its last 0.5 s": lambda wave, rate: encoded(trimmed(wave, rate, 0, 0.5), rate),
    "without 0.25 s at each end": lambda wave, rate: encoded(trimmed(wave, rate, 0.25, 0.25), rate),
}


def movie(
    *tracks, format="mp4", codec="aac", rate=16_000, picture=0, video="mpeg4", default=0, **options
):
    """A container with `picture` seconds of video. A track maps seconds to the wave that starts."""
    stream = io.BytesIO()
    with av.open(stream, "w", format=format, options=options) as container:
        sounds = [container.add_stream(codec, rate=rate, layout="mono") for _ in tracks]
        if len(sounds) > 1:
            sounds[default].disposition = av.stream.Disposition.default
        packets = []
        if picture:
            screen = container.add_stream(video, rate=25, width=32, height=32)
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24")
            for frame.pts in range(25 * picture):
                packets += screen.encode(frame)
            packets += screen.encode(None)
        for sound, track in zip(sounds, tracks, strict=True):
            wave = np.concatenate([*track.values()])
            frame = av.AudioFrame.from_ndarray(wave[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = rate, 0
            begun = np.cumsum([0, *map(len, track.values())])[:-1] / rate
            for packet in (*sound.encode(frame), *sound.encode(None)):
                part = max(begun.searchsorted(packet.pts * packet.time_base, "right") - 1, 0)
                packet.pts += round(([*track][part] - begun[part]) / packet.time_base)
                packet.dts = packet.pts
                packets.append(packet)
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return stream.getvalue()
