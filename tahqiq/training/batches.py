"""Draws batches of augmented clips, on other threads than the one that trains."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import accumulate, count
from random import Random

import numpy as np
import soxr
import torch
from torch import Tensor

from tahqiq.core.errors import BadInputError
from tahqiq.core.parallel import core_count, map_ahead
from tahqiq.listen.acoustic.pace import STEPS
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.training.augment import augment
from tahqiq.training.chance import Chance
from tahqiq.training.channel import ECHO_SAMPLES, ROW_SIZES, Channel, Surroundings

LONGEST_SECONDS = 22
"""A row of a batch holds a little more, which leaves room for silence at its ends."""
SECONDS_PER_BATCH = {"cpu": 80, "cuda": 400}

_USUAL_SECONDS = 2, 19
_SHARE_OF_NOISE, _SHARE_ALONE, _SHARE_SHUFFLED = 0.03, 0.15, 0.4
_MOST_WORDS_IN_ORDER, _MISSES_THAT_END_A_ROW = 4, 2
_CORES_FOR_EACH_THREAD, _MOST_THREADS = 2, 4


@dataclass(frozen=True, slots=True)
class Example:
    read: Callable[[], Wave]
    phonemes: str
    """Each character is one token. A recognizer's are those of its dataset's text."""
    voice: str
    joints: Sequence[tuple[float, int]] = ()
    """If known, these are its start, each place between two words, and its end.

    Each is a time in seconds, and the number of tokens before it.
    """


@dataclass(frozen=True, slots=True)
class Batch:
    power: Tensor
    """Mel power for each 10 ms, as [rows, steps, bins]."""
    is_voiced: Tensor
    """It is given for each frame of the network."""
    phonemes: list[str]


class Draw:
    """Fills each row of a batch with one voice, whose words are often taken out of their order.

    A model that knew the Quran by heart would hear the right word where a wrong one is said.
    A voice is drawn by the fourth root of its length, as more voices teach more than hours do.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        surroundings: Surroundings,
        device: torch.device,
        paces: Sequence[float] = (0,),
    ) -> None:
        """Each batch has its steady sound shortened at one of the `paces`, or at 0 not at all."""
        voices: dict[str, list[Example]] = defaultdict(list)
        for example in map(_with_joints, examples):
            if example.joints[-1][0] <= LONGEST_SECONDS:
                voices[example.voice].append(example)
        if not voices:
            raise BadInputError(
                f"The clips are too long to train on. Cut them under {LONGEST_SECONDS} s."
            )
        self._voices, self._device, self._paces = [*voices.values()], device, paces
        seconds = (sum(example.joints[-1][0] for example in own) for own in self._voices)
        self._weights = [*accumulate(own**0.25 for own in seconds)]
        self._channel = Channel(surroundings, device)

    def batches(self, seed: int, first: int = 0) -> Iterator[Batch]:
        """Yields batches without end. Each depends on nothing but the seed and its number."""
        threads = min(max(core_count() // _CORES_FOR_EACH_THREAD, 1), _MOST_THREADS)
        with ThreadPoolExecutor(threads, "augment") as pool:
            yield from map_ahead(pool, lambda at: self.batch(seed, at), count(first), threads)

    def batch(self, seed: int, number: int) -> Batch:
        random, total = Random(f"{seed} {number}"), SECONDS_PER_BATCH[self._device.type]
        # Even a clip that cannot be divided must get its turn, so one of them sets the least size.
        least = random.choice(self._voice(random)).joints[-1][0] + 0.5
        seconds = max(least, min(random.uniform(*_USUAL_SECONDS), total))
        size = next(size for size in ROW_SIZES if size - ECHO_SAMPLES >= seconds * SAMPLE_RATE)
        rows = max(round(total * SAMPLE_RATE / size), 1)
        waves = torch.empty(rows, size, pin_memory=self._device.type == "cuda")
        samples, said = zip(*(self._fill(row, random) for row in waves.numpy()), strict=True)
        waves, pace = waves.to(self._device, non_blocking=True), random.choice(self._paces)
        chance = Chance(random.getrandbits(64), self._device)
        heard = augment(waves, samples, [*map(len, said)], pace, self._channel, chance)
        return Batch(heard.power, heard.is_voiced[:, ::STEPS].contiguous(), [*said])

    def _voice(self, random: Random) -> list[Example]:
        return random.choices(self._voices, cum_weights=self._weights)[0]

    def _fill(self, row: Wave, random: Random) -> tuple[int, str]:
        """Writes a voice at a speed of its own, between silences. Gives its length and tokens."""
        row.fill(0)
        room = len(row) - ECHO_SAMPLES
        if random.random() < _SHARE_OF_NOISE:
            return random.randint(SAMPLE_RATE // 2, room), ""
        pieces: list[tuple[Wave, str]] = []
        while not pieces:
            speed = round(random.triangular(0.76, 1.4, 0.92), 2)
            lead, tail = (round((0.02 + random.expovariate(5)) * SAMPLE_RATE) for _ in range(2))
            pieces = _pieces(self._voice(random), (room - lead - tail) * speed, random)
        waves, said = zip(*pieces, strict=True)
        wave = soxr.resample(np.concatenate(waves), SAMPLE_RATE * speed, SAMPLE_RATE, "LQ")
        row[lead : lead + len(wave)] = wave
        return lead + len(wave) + tail, "".join(said)


def _with_joints(example: Example) -> Example:
    if example.joints:
        return example
    end = len(example.read()) / SAMPLE_RATE, len(example.phonemes)
    return replace(example, joints=((0, 0), end))


def _pieces(examples: Sequence[Example], samples: float, random: Random) -> list[tuple[Wave, str]]:
    """Takes clips, or some of their words, while they fit in so many samples."""
    is_shuffled, is_alone = random.random() < _SHARE_SHUFFLED, random.random() < _SHARE_ALONE
    pieces: list[tuple[Wave, str]] = []
    seconds, misses = samples / SAMPLE_RATE, 0
    while misses < _MISSES_THAT_END_A_ROW and not (is_alone and pieces):
        example = random.choice(examples)
        joints = example.joints
        is_whole = not is_shuffled and joints[-1][0] <= seconds
        first = 0 if is_whole else random.randrange(len(joints) - 1)
        last = bisect(joints, joints[first][0] + seconds, key=lambda joint: joint[0]) - 1
        if is_shuffled:
            last = min(last, first + random.randint(1, _MOST_WORDS_IN_ORDER))
        if last <= first:
            misses += 1
            continue
        (start, before), (end, after) = joints[first], joints[last]
        wave = example.read()[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
        pieces.append((wave, example.phonemes[before:after]))
        seconds -= end - start
    return pieces
