"""Counts the unseen reciters whose two halves are joined by their voice, and the strangers too.

CORPUS is the folder that `recipes.gather` made. The halves have no file in common.
"""

import argparse
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.harness import SHARED, show
from tahqiq.audio.decode import decode
from tahqiq.config.listen import ListenConfig
from tahqiq.core.voices import SAME_PERSON, likeness, unit
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.listen.load import open_aligner

UNSEEN_IN_TRAIN = (
    "Abbad", "Abkar", "Jaber", "Khalafallah", "Mazroey", "Nufais", "Qasim", "Salimi", "Suwaid",
    "Tammar",
)  # fmt: skip
"""The whitening of voice prints was fitted without these, though the fast model has heard them."""
_BLIND = (
    "surahs/Alafasy", "surahs/Shuraim", "reciters/Hudhaify_64kbps", "rough/Rahmoun",
    "reciters/warsh/Aboul_Barakat_64kbps", "surahs/qalun/Trabulsi", "reciters/Unknown_8kHz_8kbps",
)  # fmt: skip
_SECONDS_OF_A_FILE, _FILES = 60, 12


def _folders(corpus: Path) -> Iterator[Path]:
    yield from (corpus / "train/reciters" / name for name in UNSEEN_IN_TRAIN)
    yield from sorted((corpus / "tuning/reciters").iterdir())
    yield from (SHARED / name for name in _BLIND)


def _print(paths: list[Path]) -> np.ndarray:
    waves = [decode(path.read_bytes(), SAMPLE_RATE, _SECONDS_OF_A_FILE).wave for path in paths]
    heard = open_aligner(ListenConfig()).frames(waves)
    return sum(len(frames) * unit(frames.prints.mean(0)) for frames in heard)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    halves = []
    for folder in _folders(parser.parse_args().corpus):
        paths = sorted(path for path in folder.iterdir() if path.suffix != ".txt")
        middle = len(paths) // 2
        halves += [(folder.name, _print(own[:_FILES])) for own in (paths[:middle], paths[middle:])]
    pairs = [(a == b, likeness(x, y), a, b) for (a, x), (b, y) in combinations(halves, 2)]
    same = sorted((cosine, name) for is_same, cosine, name, _ in pairs if is_same)
    others = sorted((cosine, a, b) for is_same, cosine, a, b in pairs if not is_same)
    joined = 100 * np.mean([cosine >= SAME_PERSON for cosine, _ in same])
    show(f"Of {len(same)} reciters, joined with their other half", joined, "%", at_least=90)
    strangers = sum(cosine >= SAME_PERSON for cosine, *_ in others)
    show(f"Of {len(others)} pairs of strangers, joined", strangers, "", at_most=0)
    print("The least alike halves:", *(f"{name} {cosine:.2f}" for cosine, name in same[:6]))
    print("The most alike strangers:", *(f"{a}/{b} {cosine:.2f}" for cosine, a, b in others[-6:]))


if __name__ == "__main__":
    main()
