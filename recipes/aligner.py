"""Trains a large model or a fast one, on the folder that `recipes.collect` wrote."""

import argparse
from pathlib import Path

from recipes import collection
from tahqiq.cli.terminal import terminal_progress
from tahqiq.training.train import train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path)
    parser.add_argument("--from", dest="start", required=True, help="weights, or a Whisper")
    parser.add_argument("--to", type=Path, required=True)
    parser.add_argument("--teacher", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--seed", type=int, default=0, help="give each round another")
    options = vars(parser.parse_args())
    examples, around = collection.read(options.pop("collection"))
    train(examples, surroundings=around, progress=terminal_progress(), **options)


if __name__ == "__main__":
    main()
