"""Trains the fast model or the large one, on the corpus that `recipes.gather` laid out."""

import argparse
import random
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soxr

from recipes.gather import Clones
from tahqiq.audio.decode import decode
from tahqiq.cli.demo.speech import in_everyday_print
from tahqiq.cli.demo.voice import MachineVoice
from tahqiq.cli.terminal import terminal_progress
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.items import Split
from tahqiq.datasets.published import Dataset
from tahqiq.listen.acoustic.large import ENCODER
from tahqiq.listen.acoustic.network import pack, unpack
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.load import ALIGNER_WEIGHTS, LARGE_WEIGHTS
from tahqiq.quran.phonemes import phonemes_of
from tahqiq.quran.text import Passage, ayah_count, words_at
from tahqiq.training.augment import Surroundings
from tahqiq.training.batches import Example
from tahqiq.training.examples import examples_of
from tahqiq.training.train import train

COMMANDS = "abdulkaderghandoura+arabic-speech-commands-dataset"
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
_SPEAKERS, _TAKES, _WORDS_IN_A_ROW, _ROWS = 30, 10, 4, 20
_MANNERS, _MOST_WORDS_READ = (
    ("ar", "ar+m1", "ar+m2", "ar+m3", "ar+m7", "ar+f1", "ar+f2", "ar+f4"),
    9,
)
_POOLS_OF_READERS = 2
"""All readers say the same three ayat, so they are drawn as often as this many voices are."""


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=("fast", "large"))
    parser.add_argument("clones", type=Path)
    parser.add_argument("corpus", type=Path, help="the folder `train`, once it has been run")
    parser.add_argument("to", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--again", action="store_true", help="go on, with machine voices too")
    options = parser.parse_args()
    clones = Clones(options.clones)
    examples = [replace(each, voice="commands") for each in commands(clones)]
    for at, each in enumerate(recitations(options.corpus)):
        is_reader = each.voice.startswith("reader")
        examples.append(replace(each, voice=str(at % _POOLS_OF_READERS)) if is_reader else each)
    if options.again:
        examples += machine_voices()
    start = LARGE_WEIGHTS if options.again else ENCODER
    before = unpack(ALIGNER_WEIGHTS.read_bytes())
    train(
        examples,
        options.to,
        seed=int(options.again),
        start=start if options.model == "large" else ALIGNER_WEIGHTS,
        steps=options.steps,
        learning_rate=None if options.model == "large" or options.again else 2e-4,
        surroundings=surroundings(clones),
        progress=terminal_progress(),
    )
    if options.model == "fast" and not options.again:
        # Halfway between the two, it keeps what it knew of voices that this corpus lacks.
        after = unpack(options.to.read_bytes())
        options.to.write_bytes(pack({name: (before[name] + after[name]) / 2 for name in after}))


if __name__ == "__main__":
    main()
