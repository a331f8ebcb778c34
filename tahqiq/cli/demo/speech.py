"""Reciters, crowd clips and sample tars in a machine voice. Each returns what it planted."""

import hashlib
import io
import json
import re
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from tahqiq.cli.demo.voice import MachineVoice
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.export.shards import write_tar
from tahqiq.quran.text import Passage, ayah_count, words_at
from tahqiq.store import Store

_SURAS = (1, 108, 112, 114)
_WHOLE_SURA = 113
# espeak-ng spells out any word with a mark that it does not know, so these become common ones.
_COMMON_MARKS = {0x671: 0x627, 0x6E1: 0x652, 0x670: 0x627, 0x8F0: 0x64B, 0x8F1: 0x64C, 0x8F2: 0x64D}
_VOWEL_WITH_SMALL_MIM = re.compile("([\u064e-\u0650])[\u06e2\u06ed]")
_OTHER_MARKS = re.compile("[^ \u0621-\u0652]")
_RECITERS = {
    "Machine_Low": ("ar+m3", 120),
    "Machine_Plain": ("ar", 135),
    "Machine_High": ("ar+f2", 110),
}
_TALKS = {
    "kitchen": ("en+f3", ["Warm the oil in a wide pan.", "Add the onions and stir them well."]),
    "garden": ("en+m2", ["Water the roots early in the day.", "Cut the dead wood in the winter."]),
    "weather": (
        "en-us",
        ["Rain will reach the coast by noon.", "The night will be cold and clear."],
    ),
}


def write_reciters(folder: Path, voice: MachineVoice) -> list[str]:
    ayat = [(sura, aya + 1) for sura in _SURAS for aya in range(ayah_count(sura, Numbering.HAFS))]
    waves = {
        f"{reciter}/{sura:03}{aya:03}.mp3": voice.speak(in_everyday_print(sura, aya), *manner)
        for reciter, manner in _RECITERS.items()
        for sura, aya in ayat
    }
    opened, inverted = "Machine_Plain/112001.mp3", "Machine_High/108002.mp3"
    waves[opened] = np.concatenate([waves["Machine_Plain/001001.mp3"], waves[opened]])
    waves[inverted] = np.stack([waves[inverted], -waves[inverted]], axis=1)
    whole = f"Machine_Plain/{_WHOLE_SURA}.mp3"
    recited = (
        in_everyday_print(_WHOLE_SURA, n + 1)
        for n in range(ayah_count(_WHOLE_SURA, Numbering.HAFS))
    )
    waves[whole] = np.concatenate([voice.speak(t, *_RECITERS["Machine_Plain"]) for t in recited])
    files = {name: _encoded(wave, voice, "MP3") for name, wave in waves.items()}
    cut, altered = "Machine_Low/114004.mp3", "Machine_Low/001005.mp3"
    files[cut] = files[cut][: len(files[cut]) * 2 // 5]
    for reciter in _RECITERS:
        own = {Path(name).name: data for name, data in files.items() if name.startswith(reciter)}
        listed = "".join(f"{hashlib.md5(data).hexdigest()}  {name}\n" for name, data in own.items())
        files[f"{reciter}/000_checksum.md5"] = listed.encode()
    files[altered] = files[altered][:-1] + bytes([files[altered][-1] ^ 1])
    _write(folder, files)
    return [
        f"{altered} has one bit that its checksum does not.",
        f"{cut} is cut short.",
        f"{opened} opens with a basmala that its name does not tell.",
        f"{inverted} is stereo whose channels cancel each other.",
        f"{whole} is a whole surah, to be cut into its ayat.",
    ]


def write_crowd(folder: Path, voice: MachineVoice) -> list[str]:
    spoken = [(1, 2), (1, 3), (1, 4), (1, 6), (112, 3), (114, 1)]
    labels = [{"file": f"phone_{n}.wav", "sura": s, "aya": a} for n, (s, a) in enumerate(spoken)]
    files = {
        f"phone_{n}.wav": _encoded(
            voice.speak(in_everyday_print(*ayah), "ar+m2", 125), voice, "WAV"
        )
        for n, ayah in enumerate(spoken)
    }
    labels[0] |= {"aya": 3}
    labels[2] |= {"sura": 81, "aya": 2}
    files["labels.jsonl"] = "".join(json.dumps(label) + "\n" for label in labels).encode()
    _write(folder, files)
    return [
        "phone_0.wav holds 1:2 and is labelled 1:3.",
        "phone_2.wav holds 1:4 and is labelled 81:2.",
    ]


def write_sample_tars(folder: Path, voice: MachineVoice) -> list[str]:
    members = {}
    for channel, (speaker, sentences) in _TALKS.items():
        for number, sentence in enumerate(sentences):
            wave = voice.speak(sentence, speaker, 140)
            members[f"{channel}-{number}-raw_audio.flac"] = _encoded(wave, voice, "FLAC")
            members[f"{channel}-{number}-transcribe_assembly.txt"] = sentence.encode()
    del members["garden-1-raw_audio.flac"], members["weather-0-transcribe_assembly.txt"]
    write_tar(folder / "batch_0.tar", members.items())
    return ["garden-1 has no audio.", "weather-0 has no transcript."]


def in_everyday_print(sura: int, aya: int) -> str:
    """Writes an ayah in the marks of everyday print."""
    words = words_at(Passage(Numbering.HAFS, sura, aya, aya).positions, Riwaya.HAFS)
    printed = " ".join(word.diacritized for word in words).translate(_COMMON_MARKS)
    with_tanwin = _VOWEL_WITH_SMALL_MIM.sub(lambda vowel: chr(ord(vowel[1]) - 3), printed)
    return _OTHER_MARKS.sub("", with_tanwin)


def _encoded(wave: NDArray[np.float32], voice: MachineVoice, container: str) -> bytes:
    stream = io.BytesIO()
    soundfile.write(stream, wave, voice.sample_rate, format=container)
    return stream.getvalue()


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        Store().write(str(folder / name), data)
