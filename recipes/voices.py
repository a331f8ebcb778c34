"""Fits the whitening that makes voice prints of the convolutions of the fast model that ships."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import soxr
import torch
import torch.nn.functional as F
from safetensors.numpy import save_file

from benchmarks.voices import UNSEEN_IN_TRAIN
from recipes.collect import recitations
from tahqiq.core.progress import Progress
from tahqiq.listen.acoustic import network, voices
from tahqiq.listen.acoustic.pace import STEPS, paced
from tahqiq.listen.acoustic.windows import loudness
from tahqiq.listen.compute import choose_computes
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.listen.load import ALIGNER_WEIGHTS
from tahqiq.listen.whisper.features import mel_power

_SPEEDS = 1.0, 0.9, 1.11, 0.95, 1.05
"""A reciter at another speed stands for another person."""
_CLIPS_OF_A_VOICE, _CLIPS_IN_A_PRINT, _SIZE, _SHRINKAGE, _USUAL_SIZE = 40, 2, 256, 0.3, 30


def _heard(corpus: Path) -> list[list[np.ndarray]]:
    """Gives for each voice the inputs of the loud frames of each clip."""
    compute = choose_computes("cpu", "fp32", Progress())[0]
    tensors = network.unpack(ALIGNER_WEIGHTS.read_bytes())
    fast = network.PhonemeNetwork(tensors, compute)

    def inputs(wave: np.ndarray, speed: float) -> np.ndarray:
        wave = soxr.resample(wave, SAMPLE_RATE * speed, SAMPLE_RATE)
        wave = wave[: len(wave) // 640 * 640]
        power = mel_power(torch.from_numpy(wave), network.BINS)
        power, heard_in = paced(power, network.pace_in(tensors))
        heard = fast.features(F.pad(power, (0, 0, 0, STEPS - len(power) % STEPS)))[None]
        found = voices.inputs_of(heard, fast.encoder.convolved(heard))[0].numpy()[heard_in]
        return found[voices.is_loud(loudness(wave, 25))].astype(np.float16)

    people = defaultdict(list)
    for example in recitations(corpus):
        if example.voice not in UNSEEN_IN_TRAIN:
            people[example.voice].append(example)
    chosen = (own[:: max(len(own) // _CLIPS_OF_A_VOICE, 1)] for own in people.values())
    waves = ([example.read() for example in own] for own in chosen)
    return [[inputs(wave, speed) for wave in own] for own in waves for speed in _SPEEDS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder `train`, once it has been run")
    people = _heard(parser.parse_args().corpus)
    groups = [
        np.concatenate(own[at : at + _CLIPS_IN_A_PRINT])
        for own in people
        for at in range(0, len(own), _CLIPS_IN_A_PRINT)
    ]
    centre = np.mean([group.mean(0, np.float32) for group in groups], 0)
    measured = np.array([voices.moments(group, centre).mean(0) for group in groups])
    mean, scale = measured.mean(0), measured.std(0) + measured.std(0).max() / 1000
    values, axes = np.linalg.eigh(np.cov(((measured - mean) / scale).T))
    whitening = (axes / np.sqrt(values + _SHRINKAGE * values.mean()))[:, -_SIZE:] / scale[:, None]
    moments = [voices.moments(group[: voices.FRAMES_POOLED], centre).mean(0) for group in groups]
    whitening *= _USUAL_SIZE / ((moments - mean) @ whitening).std()
    whitening = np.ascontiguousarray(whitening, np.float16)
    save_file({"centre": centre, "mean": mean, "whitening": whitening}, voices.WEIGHTS)


if __name__ == "__main__":
    main()
