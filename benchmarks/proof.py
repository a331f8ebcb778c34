"""Trains one small model three times, to show what cleaning and cutting a corpus are worth.

The corpus is three reciters, with 40% of their files under a wrong label. The model is a CTC head
over letters, on the frozen encoder of Whisper tiny, so it has learnt nothing from the aligner.
"""

import argparse
import random
import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import SHARED, show
from benchmarks.labels import voices
from benchmarks.labels.voices import Case
from benchmarks.letter_head import Utterance, letter_error, trained, utterances
from benchmarks.pipeline import run
from benchmarks.surahs import HELD_OUT, SURAHS
from tahqiq.datasets.published import Dataset
from tahqiq.quran.spelling import folded

RECITERS = ("Ahmed_Al_Lahdan_32kbps", "Ibrahim_Akhdar_32kbps", "Yasser_Salama_Hadr_64kbps")
CUT = ("Sudais", "Ghamdi", "Minshawi_With_Child", "Abdul_Basit_Mujawwad", "warsh/Abdul_Basit")
WRONG = 0.4


def text_of(case: Case) -> str:
    return " ".join(folded(word.diacritized) for word in case.truth.words(case.claim.riwaya))


def as_labelled(cases: Iterable[Case]) -> list[Utterance]:
    return utterances((case.path, text_of(case)) for case in cases)


def mislabelled(folder: Path) -> list[Utterance]:
    """Writes the corpus, in which chosen files pass their names round, and takes it as it lies."""
    chance = random.Random(0)
    for name in RECITERS:
        cases = voices.reciter(SHARED / "reciters" / name)
        wrong = chance.sample(cases, round(WRONG * len(cases)))
        names = dict(zip(wrong, [*wrong[1:], wrong[0]], strict=True))
        (reciter := folder / "corpus" / name).mkdir(parents=True)
        for case in cases:
            shutil.copyfile(case.path, reciter / names.get(case, case).path.name)
    return as_labelled(c for name in RECITERS for c in voices.reciter(folder / "corpus" / name))


def cleaned(folder: Path) -> list[Utterance]:
    run(folder, "corpus")
    rows = Dataset.open(folder / "out/manifests/default").rows("train")
    return utterances((Path(row["path"]), row["text"]) for row in rows)


def with_surahs(folder: Path) -> list[Utterance]:
    for name in CUT:
        shutil.copytree(SURAHS / name, folder / "corpus" / name, copy_function=shutil.copyfile)
    return cleaned(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    steps = parser.parse_args().steps
    studio = [case for voice in HELD_OUT for case in voices.reciter(SHARED / "words" / voice)]
    tests = {"studio voices": as_labelled(studio), "phones": as_labelled(voices.phones("held-out"))}
    with TemporaryDirectory() as folder:
        for title, make in (
            ("As it came", mislabelled),
            ("Tahqiq's manifests of it", cleaned),
            ("Those and the cut surahs", with_surahs),
        ):
            examples = make(Path(folder))
            head = trained(examples, steps)
            for name, test in tests.items():
                error = 100 * letter_error(head, test)
                show(f"{title}, {len(examples)} clips: letter error on {name}", error, "%")


if __name__ == "__main__":
    main()
