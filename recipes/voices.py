"""Trains the layers that tell voices apart, on the fast model that ships."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soxr
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

from benchmarks.voices import UNSEEN_IN_TRAIN
from recipes.aligner import commands, recitations, surroundings, wave_in
from recipes.gather import Clones
from tahqiq.core.progress import Progress
from tahqiq.listen.acoustic import network, voices
from tahqiq.listen.compute import choose_computes
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.listen.load import ALIGNER_WEIGHTS
from tahqiq.listen.whisper.features import mel_power
from tahqiq.training.augment import through_a_channel

LEARNERS = "jimbozhang+speechocean762"
_SPEEDS = 1.0, 0.9, 1.11
"""A voice at another speed counts as another person's."""
_HIDDEN, _PRINT = 256, 64
_CLIPS, _FRAMES, _STEPS = 96, 48, 1200
_MARGIN, _SHARPNESS, _USUAL_SIZE = 0.2, 16, 24

Reads = list[Callable[[], Wave]]


def _speakers(clones: Clones, corpus: Path) -> Iterator[tuple[Reads, bool]]:
    """Yields each person's clips, and whether they are a reciter."""
    others, reciters = defaultdict(list), defaultdict(list)
    for example in commands(clones):
        others[example.voice].append(example.read)
    for line in clones.read(LEARNERS, "train/wav.scp").decode().splitlines():
        path = line.split()[1]
        others[path.split("/")[1]].append(partial(wave_in, clones, LEARNERS, path))
    for example in recitations(corpus):
        if example.voice not in UNSEEN_IN_TRAIN:
            reciters[example.voice].append(example.read)
    yield from ((reads[:4], False) for reads in others.values())
    yield from ((reads[:: max(len(reads) // 16, 1)], True) for reads in reciters.values())


def _heard(clones: Clones, corpus: Path) -> list[tuple[list[Tensor], bool]]:
    """Gives for each voice the inputs of the loud frames of each clip, and whether it recites."""
    compute = choose_computes("cpu", "fp32", Progress())[0]
    encoder = network.PhonemeNetwork(network.unpack(ALIGNER_WEIGHTS.read_bytes()), compute).encoder
    random, around, people = np.random.default_rng(0), surroundings(clones), []

    def inputs(wave: Wave, speed: float) -> Tensor:
        sound = torch.from_numpy(soxr.resample(wave, SAMPLE_RATE * speed, SAMPLE_RATE, "LQ"))
        sound = sound[: len(sound) // 640 * 640] / sound.std()
        level = sound.view(-1, 640).square().mean(1)
        if random.random() < 0.4:
            sound = through_a_channel(sound, random, around)
        heard = network.features(mel_power(sound, network.BINS))[None]
        found = voices.inputs_of(heard, encoder.convolved(heard))[0]
        return found[level > level.quantile(0.9) / 200].half()

    for reads, is_reciter in _speakers(clones, corpus):
        waves = [wave[: 12 * SAMPLE_RATE] for read in reads if len(wave := read())]
        for speed in _SPEEDS if is_reciter else _SPEEDS[:1]:
            people.append(([inputs(wave, speed) for wave in waves], is_reciter))
    return people


def _trained(people: list[list[Tensor]]) -> dict[str, Tensor]:
    """Learns to name each person, with an additive margin on the cosine."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    sample = torch.cat([clips[0] for clips in people]).float()
    mean, deviation = sample.mean(0), sample.std(0) + 0.05
    hidden, output = torch.nn.Linear(len(mean), _HIDDEN), torch.nn.Linear(_HIDDEN, _PRINT)
    centres = torch.nn.Parameter(torch.randn(len(people), _PRINT))
    optimizer = torch.optim.AdamW([*hidden.parameters(), *output.parameters(), centres], 4e-3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=_STEPS)
    weights = np.sqrt([len(clips) for clips in people])
    for _ in range(_STEPS):
        who = random.choice(len(people), _CLIPS, p=weights / weights.sum())
        clips = (people[at][random.integers(len(people[at]))] for at in who)
        batch = torch.stack([clip[random.integers(len(clip), size=_FRAMES)] for clip in clips])
        prints = output(hidden((batch.float() - mean) / deviation).relu().mean(1))
        cosines = F.normalize(prints) @ F.normalize(centres).T
        wanted = torch.from_numpy(who)
        logits = _SHARPNESS * (cosines - _MARGIN * F.one_hot(wanted, len(people)))
        optimizer.zero_grad()
        F.cross_entropy(logits, wanted).backward()
        optimizer.step()
        schedule.step()
    weight = hidden.weight / deviation
    tensors = {"hidden.weight": weight, "hidden.bias": hidden.bias - weight @ mean}
    tensors |= {"output.weight": output.weight, "output.bias": output.bias}
    return {name: tensor.detach() for name, tensor in tensors.items()}


def _spread_out(tensors: dict[str, Tensor], reciters: list[list[Tensor]]) -> dict[str, Tensor]:
    """Centres and whitens the prints of reciters, who else all resemble one another."""
    printer = voices.VoiceNetwork(tensors, choose_computes("cpu", "fp32", Progress())[0])
    people = [torch.stack([printer(clip.float()).mean(0) for clip in own]) for own in reciters]
    centres = torch.stack([own.mean(0) for own in people])
    mean = torch.cat(people).mean(0)
    values, axes = torch.linalg.eigh(centres.T.cov() + torch.cat(people).T.cov())
    whitening = _USUAL_SIZE * (axes / (values + values.mean() / 10).sqrt()).T
    weight, bias = whitening @ tensors["output.weight"], whitening @ (tensors["output.bias"] - mean)
    return tensors | {"output.weight": weight.contiguous(), "output.bias": bias}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("corpus", type=Path, help="the folder `train`, once it has been run")
    options = parser.parse_args()
    with torch.no_grad():
        people = _heard(Clones(options.clones), options.corpus)
    print(f"Voices, with those at other speeds: {len(people)}")
    tensors = _trained([clips for clips, _ in people])
    save_file(
        _spread_out(tensors, [own for own, is_reciter in people if is_reciter]), voices.WEIGHTS
    )


if __name__ == "__main__":
    main()
