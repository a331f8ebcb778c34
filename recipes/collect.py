"""Collects all that the aligner learns from into one folder, which can go to another machine."""

import argparse
import random
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import soxr

from recipes import collection
from recipes.gather import Clones
from tahqiq.audio.decode import decode
from tahqiq.cli.demo.speech import in_everyday_print
from tahqiq.cli.demo.voice import MachineVoice
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.items import Split
from tahqiq.datasets.published import Dataset
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.quran.phonemes import phonemes_of
from tahqiq.quran.text import Passage, ayah_count, words_at
from tahqiq.training.batches import Example
from tahqiq.training.channel import Surroundings
from tahqiq.training.examples import examples_of

COMMANDS = "abdulkaderghandoura+arabic-speech-commands-dataset"
LEARNERS = "jimbozhang+speechocean762"
_ROOMS = "burnson+Reverb.js"
_KEYWORDS = {
    "zero": "صiفر", "one": "وAحiد", "three": "ثaلAثaة", "four": "ءaربaعaة", "five": "خaمسaة",
    "six": "سiتaة", "seven": "سaبعaة", "eight": "ثaمAنiيaة", "nine": "تiسعaة", "right": "يaمIن",
    "left": "يaسAر", "up": "ءaعلA", "down": "ءaسفaل", "forward": "ءaمAم", "backward": "خaلف",
    "yes": "نaعaم", "no": "لA", "stop": "تaوaقaف", "enable": "تaفعIل", "disable": "تaعطIل",
    "ok": "مuوAفiق", "cancel": "ءiلغAء", "open": "فaتح", "close": "ءiغلAق", "zoom in": "تaكبIر",
    "zoom out": "تaصغIر", "send": "ءiرسAل", "move": "تaحرIك", "rotate": "تaدوIر",
    "record": "تaسجIل", "enter": "ءiدخAل", "digit": "رaقم", "options": "خiيAرAت",
    "undo": "تaرAجuع",
}  # fmt: skip
"""Spells the keywords by their authors' table. Those with a joining hamza are left out."""
_ARPABET = {
    "AA": "A", "AE": "a", "AH": "a", "AO": "U", "AW": "aو", "AY": "aي", "B": "ب", "CH": "تش",
    "D": "د", "DH": "ذ", "EH": "a", "ER": "aر", "EY": "aي", "F": "ف", "G": "ج", "HH": "ه",
    "IH": "i", "IY": "I", "JH": "ج", "K": "ك", "L": "ل", "M": "م", "N": "ن", "NG": "ن", "OW": "U",
    "OY": "uي", "P": "ب", "R": "ر", "S": "س", "SH": "ش", "T": "ت", "TH": "ث", "UH": "u", "UW": "U",
    "V": "ف", "W": "و", "Y": "ي", "Z": "ز", "ZH": "ج",
}  # fmt: skip
"""Gives each sound of English as an Arab would say it."""
_SPEAKERS, _TAKES = range(1, 31), (2, 7)
_MOST_SECONDS_OF_A_VOICE, _CLIPS_OF_MACHINES = 2.5 * 3600, 700
_MANNERS, _MOST_WORDS_READ = (
    ("ar", "ar+m1", "ar+m2", "ar+m3", "ar+m7", "ar+f1", "ar+f2", "ar+f4"),
    9,
)


def wave_in(clones: Clones, repository: str, path: object) -> Wave:
    data = clones.read(repository, str(path))
    return decode(data, SAMPLE_RATE).wave if data else np.zeros(0, np.float32)


def commands(clones: Clones) -> list[Example]:
    """Gives everyday Arabic words, by men and women on their phones."""
    return [
        Example(partial(wave_in, clones, COMMANDS, path), _KEYWORDS[word], "")
        for speaker, word, take in product(_SPEAKERS, _KEYWORDS, _TAKES)
        for path in [f"dataset/{word}/{speaker:08}_NO_{take:02}.wav"]
    ]


def learners(clones: Clones) -> list[Example]:
    """Gives English by 125 learners, half of them children and half of them girls or women."""
    said: dict[str, str] = defaultdict(str)
    for line in clones.read(LEARNERS, "resource/text-phone").decode().splitlines():
        word, *phones = line.split()
        sounds = "".join(_ARPABET[phone[:-2].rstrip("012")] for phone in phones)
        said[word.partition(".")[0]] += re.sub("^(?=[aiuAIU])", "ء", sounds).rstrip("aiu")
    rows = map(str.split, clones.read(LEARNERS, "train/wav.scp").decode().splitlines())
    return [Example(partial(wave_in, clones, LEARNERS, path), said[id_], "") for id_, path in rows]


def machine_voices() -> list[Example]:
    """Has eSpeak read short ayat, which gives plain speech with a strong accent and exact labels.

    The surahs of the demo are left out.
    """
    voice, chance, lock = MachineVoice(), random.Random(0), threading.Lock()

    def read(text: str, manner: str, pace: int) -> Wave:
        with lock:
            wave = voice.speak(text, manner, pace)
        return soxr.resample(wave, voice.sample_rate, SAMPLE_RATE)

    ayat = (
        Passage(Numbering.HAFS, sura, aya, aya)
        for sura in {*range(2, 112)} - {108}
        for aya in range(2, ayah_count(sura, Numbering.HAFS) + 1)
    )
    examples = []
    for ayah in (ayah for ayah in ayat if len(ayah.positions) <= _MOST_WORDS_READ):
        text, manner = in_everyday_print(ayah.sura, ayah.aya), chance.choice(_MANNERS)
        said = "".join(map(phonemes_of, words_at(ayah.positions, Riwaya.HAFS)))
        examples.append(
            Example(partial(read, text, manner, chance.randint(100, 170)), said, manner)
        )
    return chance.sample(examples, _CLIPS_OF_MACHINES)


def surroundings(clones: Clones) -> Surroundings:
    def waves(repository: str, folder: str) -> list[Wave]:
        paths = (p for p in clones.paths(repository) if p.match(f"{folder}/*.wav"))
        read = (wave_in(clones, repository, p) for p in paths if "Sample" not in p.name)
        return [wave for wave in read if len(wave)]

    return Surroundings(waves(_ROOMS, "Library"), waves(COMMANDS, "background_noise"))


def recitations(corpus: Path) -> list[Example]:
    dataset = Dataset.open(str(corpus / "out/manifests/default"))
    return [each for split in Split for each in examples_of([dataset], split).usable]


def _words_of(example: Example) -> Iterator[Example]:
    def read(start: float, end: float) -> Wave:
        return example.read()[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]

    for (start, before), (end, after) in pairwise(example.joints):
        yield Example(partial(read, start, end), example.phonemes[before:after], example.voice)


def by_voice(clones: Clones, corpus: Path) -> dict[str, list[Example]]:
    """Pools the many voices that say little, so that they do not crowd out the reciters."""
    voices: dict[str, list[Example]] = defaultdict(list)

    def pool(name: str, examples: Sequence[Example], pools: int) -> None:
        for at, example in enumerate(examples):
            voices[f"{name}_{at * pools // len(examples)}"].append(example)

    for example in recitations(corpus):
        voices[example.voice.replace("/", "_")].append(example)
    readers = [e for name in [*voices] if name.startswith("reader") for e in voices.pop(name)]
    for own in voices.values():
        random.Random(0).shuffle(own)
        seconds = np.cumsum([example.joints[-1][0] for example in own])
        del own[np.searchsorted(seconds, _MOST_SECONDS_OF_A_VOICE) :]
    # They all say the same three ayat, which a model would learn to expect of such voices.
    pool("readers", [word for example in readers for word in _words_of(example)], 2)
    pool("commands", commands(clones), 2)
    pool("learners", learners(clones), 3)
    pool("machine", machine_voices(), 1)
    return voices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("corpus", type=Path, help="the folder `train`, once it has been run")
    parser.add_argument("to", type=Path)
    parser.add_argument("--kbps", type=int, help="write Opus at this bitrate, and not FLAC")
    options = parser.parse_args()
    clones = Clones(options.clones)
    voices = by_voice(clones, options.corpus)
    collection.write(options.to, voices, surroundings(clones), options.kbps)


if __name__ == "__main__":
    main()
