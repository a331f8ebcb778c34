"""Trains the fast model or the large one, on the corpus that `recipes.gather` laid out."""

import argparse
import random
import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soxr

from benchmarks.labels import voices
from benchmarks.labels.faults import wave_of
from recipes.gather import Clones
from tahqiq.audio.decode import decode
from tahqiq.cli.demo.speech import in_everyday_print
from tahqiq.cli.demo.voice import MachineVoice
from tahqiq.cli.terminal import terminal_progress
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.items import Split
from tahqiq.datasets.published import Dataset
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.quran.phonemes import phonemes_of
from tahqiq.quran.text import Passage, ayah_count, words_at
from tahqiq.training.augment import Surroundings
from tahqiq.training.batches import Example
from tahqiq.training.examples import examples_of
from tahqiq.training.train import train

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
_SPEAKERS, _TAKES, _WORDS_IN_A_ROW, _ROWS = 30, 10, 4, 20
_MANNERS, _MOST_WORDS_READ = (
    ("ar", "ar+m1", "ar+m2", "ar+m3", "ar+m7", "ar+f1", "ar+f2", "ar+f4"),
    9,
)


def wave_in(clones: Clones, repository: str, path: object) -> Wave:
    data = clones.read(repository, str(path))
    return decode(data, SAMPLE_RATE).wave if data else np.zeros(0, np.float32)


def commands(clones: Clones) -> list[Example]:
    """Joins everyday Arabic words, by men and women on their phones, into short rows."""

    def read(paths: list[str]) -> Wave:
        return np.concatenate([wave_in(clones, COMMANDS, path) for path in paths])

    chance, examples = random.Random(0), []
    for speaker in range(1, _SPEAKERS + 1):
        for _ in range(_ROWS):
            words, take = chance.sample([*_KEYWORDS], _WORDS_IN_A_ROW), chance.randint(1, _TAKES)
            paths = [f"dataset/{word}/{speaker:08}_NO_{take:02}.wav" for word in words]
            said = "".join(_KEYWORDS[word] for word in words)
            examples.append(Example(partial(read, paths), said, f"commands {speaker}"))
    return examples


def learners(clones: Clones) -> list[Example]:
    """Gives English by 125 learners, half of them children and half of them girls or women."""
    said: dict[str, str] = defaultdict(str)
    for line in clones.read(LEARNERS, "resource/text-phone").decode().splitlines():
        word, *phones = line.split()
        sounds = "".join(_ARPABET[phone[:-2].rstrip("012")] for phone in phones)
        said[word.partition(".")[0]] += re.sub("^(?=[aiuAIU])", "ء", sounds).rstrip("aiu")
    rows = map(str.split, clones.read(LEARNERS, "train/wav.scp").decode().splitlines())
    return [Example(partial(wave_in, clones, LEARNERS, path), said[id_], "") for id_, path in rows]


def phone_clips() -> list[Example]:
    """Gives the shared phone clips that are for tuning."""
    return [
        Example(
            partial(wave_of, case.path),
            "".join(map(phonemes_of, case.truth.words(Riwaya.HAFS))),
            "",
        )
        for case in voices.phones("tuning")
    ]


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
    return examples


def surroundings(clones: Clones) -> Surroundings:
    def waves(repository: str, folder: str) -> list[Wave]:
        paths = (p for p in clones.paths(repository) if p.match(f"{folder}/*.wav"))
        read = (wave_in(clones, repository, p) for p in paths if "Sample" not in p.name)
        return [wave for wave in read if len(wave)]

    return Surroundings(waves(_ROOMS, "Library"), waves(COMMANDS, "background_noise"))


def recitations(corpus: Path) -> list[Example]:
    dataset = Dataset.open(str(corpus / "out/manifests/default"))
    return [each for split in Split for each in examples_of([dataset], split).usable]


def all_examples(clones: Clones, corpora: Sequence[Path]) -> list[Example]:
    """Pools the many voices that say little, so that they do not crowd out the reciters."""

    def pooled(name: str, examples: Sequence[Example], pools: int) -> list[Example]:
        return [replace(each, voice=f"{name} {at % pools}") for at, each in enumerate(examples)]

    recited = [each for corpus in corpora for each in recitations(corpus)]
    return [
        *(each for each in recited if not each.voice.startswith("reader")),
        *pooled("readers", [each for each in recited if each.voice.startswith("reader")], 3),
        *pooled("phones", phone_clips(), 4),
        *pooled("commands", commands(clones), 1),
        *pooled("learners", learners(clones), 1),
        *pooled("machine", machine_voices(), 1),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("corpora", type=Path, nargs="+", help="`train`, once it has been run")
    parser.add_argument("--from", dest="start", required=True, help="weights, or a Whisper")
    parser.add_argument("--to", type=Path, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--seed", type=int, default=0, help="give each round another")
    options = parser.parse_args()
    clones = Clones(options.clones)
    train(
        all_examples(clones, options.corpora),
        options.to,
        start=options.start,
        steps=options.steps,
        seed=options.seed,
        learning_rate=options.learning_rate,
        surroundings=surroundings(clones),
        progress=terminal_progress(),
    )


if __name__ == "__main__":
    main()
