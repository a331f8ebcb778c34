"""Draws batches of augmented clips, on other threads than the one that trains."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch import Tensor

from tahqiq.core.errors import BadInputError
from tahqiq.core.parallel import core_count, map_ahead
from tahqiq.listen.acoustic.network import MAX_FRAMES
from tahqiq.listen.acoustic.pace import STEPS
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.training.augment import Augmented, Surroundings, augment, untouched

FRAMES_PER_BATCH = 1100
_CLIPS_SORTED_TOGETHER = 96
_SHARE_OF_NOISE = 0.015
_AROUND_THE_PACE = 0.75, 1.15
_CORES_FOR_EACH_THREAD = 2


@dataclass(frozen=True, slots=True)
class Example:
    read: Callable[[], Wave]
    phonemes: str
    """Each character is one token. A recognizer's are those of its dataset's text."""
    voice: str


@dataclass(frozen=True, slots=True)
class Batch:
    inputs: Tensor
    """As drawn, it is mel power for each 10 ms."""
    is_voiced: Tensor
    phonemes: list[str]


@dataclass(frozen=True)
class Draw:
    """A voice is drawn by the fourth root of its clips, as more voices teach more than hours do."""

    examples: Sequence[Example]
    surroundings: Surroundings
    share_untouched: float
    pace: float = 0.0
    """The network shortens steady sound at this pace, if at all."""

    def batches(self, seed: int) -> Iterator[Batch]:
        """Yields clips of like lengths without end, the same on any number of threads."""
        voices: dict[str, list[Example]] = defaultdict(list)
        for example in self.examples:
            voices[example.voice].append(example)

        def some(turn: int) -> list[Batch]:
            return self._sorted([*voices.values()], np.random.default_rng([seed, turn]))

        threads = max(core_count() // _CORES_FOR_EACH_THREAD, 1)
        with ThreadPoolExecutor(threads, "augment") as pool:
            for drawn in map_ahead(pool, some, count(), ahead=threads):
                yield from drawn

    def _sorted(self, voices: list[list[Example]], random: np.random.Generator) -> list[Batch]:
        weights = np.array([len(own) ** 0.25 for own in voices])
        drawn = []
        for voice in random.choice(len(voices), _CLIPS_SORTED_TOGETHER, p=weights / sum(weights)):
            wave, said = _utterance(voices[voice], random)
            if said and random.random() < self.share_untouched:
                clip = untouched(wave, random)
            else:
                clip = augment(wave, len(said), random, self.surroundings)
            clip = clip.paced(self.pace * random.uniform(*_AROUND_THE_PACE), len(said))
            if clip.frames < MAX_FRAMES - 32:
                drawn.append((clip, said))
        if not drawn:
            raise BadInputError("The clips are too long to train on. Cut them under 22 s.")
        groups: list[list[tuple[Augmented, str]]] = [[]]
        for clip, said in sorted(drawn, key=lambda pair: -pair[0].frames):
            if groups[-1] and len(groups[-1]) * groups[-1][0][0].frames > FRAMES_PER_BATCH:
                groups.append([])
            groups[-1].append((clip, said))
        return [_batch(groups[index]) for index in random.permutation(len(groups))]


def _utterance(examples: Sequence[Example], random: np.random.Generator) -> tuple[Wave, str]:
    """Draws a clip, or two short ones in a row, which teaches pauses and to expect no sequel."""
    first, second = (examples[index] for index in random.integers(len(examples), size=2))
    wave = first.read()
    if random.random() < _SHARE_OF_NOISE:
        return wave, ""
    if len(wave) < 6 * SAMPLE_RATE and len(second.phonemes) < 40 and random.random() < 0.6:
        return np.concatenate([wave, second.read()]), first.phonemes + second.phonemes
    return wave, first.phonemes


def _batch(group: list[tuple[Augmented, str]]) -> Batch:
    # Few distinct shapes let the kernels that were compiled for one batch serve later ones.
    frames = -(-group[0][0].frames // 16) * 16
    clips = [clip.padded(frames) for clip, _ in group]
    is_voiced = torch.stack([clip.is_voiced[::STEPS] for clip in clips])
    return Batch(torch.stack([clip.power for clip in clips]), is_voiced, [s for _, s in group])
