"""Trains one small model three times, to show what cleaning and cutting a corpus are worth.

The corpus is three reciters, with 40% of their files under a wrong label. The model is the
aligner's network, started afresh from Whisper tiny each time.
"""

import argparse
import random
import shutil
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.harness import SHARED, show
from benchmarks.labels import voices
from benchmarks.labels.faults import wave_of
from benchmarks.labels.voices import Case
from benchmarks.pipeline import run
from benchmarks.surahs import HELD_OUT, SURAHS
from tahqiq.core.items import Split
from tahqiq.datasets.published import Dataset
from tahqiq.quran.phonemes import phonemes_of
from tahqiq.training.examples import LONGEST_SECONDS, examples_of
from tahqiq.training.train import phoneme_error, train
from tahqiq.training.trainer import Example

RECITERS = ("Ahmed_Al_Lahdan_32kbps", "Ibrahim_Akhdar_32kbps", "Yasser_Salama_Hadr_64kbps")
CUT = ("Sudais", "Ghamdi", "Minshawi_With_Child", "Abdul_Basit_Mujawwad", "warsh/Abdul_Basit")
WRONG = 0.4


def example(path: Path, label: Case) -> Example:
    words = label.truth.words(label.claim.riwaya)
    return Example(partial(wave_of, path), "".join(map(phonemes_of, words)), path.parent.name)


def mislabelled(corpus: Path) -> list[Example]:
    """Writes the corpus, in which chosen files pass their names round, and takes it as it lies."""
    chance, examples = random.Random(0), []
    for name in RECITERS:
        cases = voices.reciter(SHARED / "reciters" / name)
        wrong = chance.sample(cases, round(WRONG * len(cases)))
        labels = {case: case for case in cases} | dict(
            zip(wrong, [*wrong[1:], wrong[0]], strict=True)
        )
        (corpus / name).mkdir(parents=True, exist_ok=True)
        for case, label in labels.items():
            path = Path(shutil.copyfile(case.path, corpus / name / label.path.name))
            if len(wave_of(path)) <= LONGEST_SECONDS * 16_000:
                examples.append(example(path, label))
    return examples


def cleaned(folder: Path) -> list[Example]:
    run(folder, "corpus")
    return examples_of([Dataset.open(folder / "out/manifests/default")], Split.TRAIN).usable


def with_surahs(folder: Path) -> list[Example]:
    for name in CUT:
        shutil.copytree(SURAHS / name, folder / "corpus" / name, copy_function=shutil.copyfile)
    return cleaned(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    steps, folder = parser.parse_args().steps, Path(mkdtemp(prefix="tahqiq-proof-"))
    studio = [case for voice in HELD_OUT for case in voices.reciter(SHARED / "words" / voice)]
    tests = {"studio voices": studio, "phones": voices.phones("held-out")}
    for title, make in (
        ("As it came", lambda: mislabelled(folder / "corpus")),
        ("Tahqiq's manifests of it", lambda: cleaned(folder)),
        ("Those and the cut surahs", lambda: with_surahs(folder)),
    ):
        examples, weights = make(), folder / "model.safetensors"
        train(examples, weights, start="openai/whisper-tiny", steps=steps)
        for name, cases in tests.items():
            error = phoneme_error(weights, [example(case.path, case) for case in cases])
            show(f"{title}, {len(examples)} clips: phoneme error on {name}", 100 * error, "%")


if __name__ == "__main__":
    main()
