"""Writes and reads a folder of training data, which has one recording and one list for a voice."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from operator import getitem
from pathlib import Path

import numpy as np
import soundfile

from tahqiq.core.parallel import core_count, map_threads
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.training.batches import Example
from tahqiq.training.channel import ECHO_SAMPLES, ROW_SIZES, Surroundings


def write(
    folder: Path, voices: Mapping[str, Sequence[Example]], around: Surroundings, kbps: int | None
) -> None:
    rooms = [wave[abs(wave).argmax() :][:ECHO_SAMPLES] for wave in around.rooms]
    noises = [wave[: ROW_SIZES[-1]] for wave in around.noises]
    for name, waves in ("rooms", rooms), ("noises", noises):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, wave in enumerate(waves):
            soundfile.write(folder / name / f"{number:03}.flac", _levelled(wave), SAMPLE_RATE)

    def write_voice(name: str) -> None:
        waves = [_levelled(example.read()) for example in voices[name]]
        clips = [
            (len(wave), each.phonemes, [(round(time, 3), count) for time, count in each.joints])
            for wave, each in zip(waves, voices[name], strict=True)
        ]
        if kbps:
            _write_opus(folder / f"{name}.opus", np.concatenate(waves), kbps)
        else:
            soundfile.write(folder / f"{name}.flac", np.concatenate(waves), SAMPLE_RATE)
        (folder / f"{name}.json").write_text(json.dumps(clips, ensure_ascii=False), "utf-8")

    list(map_threads(write_voice, voices, core_count()))


def read(folder: Path) -> tuple[list[Example], Surroundings]:
    """Holds all of the sound in memory, which takes 230 MB for an hour."""

    def read_voice(listed: Path) -> list[Example]:
        (sound,) = {*folder.glob(f"{listed.stem}.*")} - {listed}
        wave, examples, end = _wave_in(sound), [], 0
        for samples, said, joints in json.loads(listed.read_bytes()):
            read = partial(getitem, wave, slice(end, end := end + samples))
            examples.append(Example(read, said, listed.stem, joints))
        return examples

    voices = map_threads(read_voice, sorted(folder.glob("*.json")), core_count())
    around = ([*map(_wave_in, sorted(folder.glob(f"{name}/*")))] for name in ("rooms", "noises"))
    return [example for own in voices for example in own], Surroundings(*around)


def _levelled(wave: Wave) -> Wave:
    return wave * (0.7 / max(abs(wave).max(), 1e-6))


def _wave_in(path: Path) -> Wave:
    return soundfile.read(path, dtype="float32")[0]


def _write_opus(path: Path, wave: Wave, kbps: int) -> None:
    import av  # The machine that trains needs no FFmpeg.

    with av.open(path, "w") as container:
        options = {"frame_duration": "60", "cutoff": "8000", "compression_level": "5"}
        stream = container.add_stream("libopus", SAMPLE_RATE, options, layout="mono")
        stream.bit_rate = 1000 * kbps
        for part in np.array_split(wave, len(wave) // (60 * SAMPLE_RATE) + 1):
            frame = av.AudioFrame.from_ndarray(part[None], "flt", "mono")
            frame.sample_rate = SAMPLE_RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
