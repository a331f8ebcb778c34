"""C-Space on one core against FFT convolution and a bare fill."""

import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch

from benchmarks.harness import SHARED, best_of, show
from tahqiq.audio.decode import decode
from tahqiq.audio.measure import measure
from tahqiq.audio.quiet import QUIET
from tahqiq.config.cspace import CSpaceConfig
from tahqiq.core.items import Blob
from tahqiq.cspace import CSpace
from tahqiq.datasets.published import Dataset
from tahqiq.export.tensors.materialize import materialize
from tahqiq.export.tensors.plan import make_plan
from tahqiq.loaders import CSpaceDataset
from tests.splits.builders import make_clip, publish_clips, speech_config

SPACE = CSpace()
RATE = SPACE.sample_rate


def fft_convolution(time: int) -> Callable[[torch.Tensor], torch.Tensor]:
    """The usual way: kernels of one second, whose spectra are made once."""
    kernels = SPACE.gains[:, None] * SPACE.poles[:, None] ** np.arange(RATE)
    size = 1 << (time + RATE - 2).bit_length()
    spectra = torch.fft.fft(torch.from_numpy(kernels), size).to(torch.complex64)
    return lambda wave: torch.fft.ifft(torch.fft.fft(wave, size) * spectra)[:, :time].T.contiguous()


PLAIN_LOOP = """
import sys, time, numpy
from tahqiq.cspace import CSpace
space, wave, spent = CSpace(), numpy.frombuffer(sys.stdin.buffer.read(), "f").copy(), []
for _ in range(31):
    start = time.perf_counter()
    states = space.encode(wave)
    spent.append(time.perf_counter() - start)
print(spent[0], numpy.median(spent[1:]))
"""
"""This is how people call it: in a process of their own, which keeps the last result."""


def encoding(speech: np.ndarray, seconds: int) -> None:
    speech = speech[: seconds * RATE]
    silence = np.where(np.arange(len(speech)) < RATE // 20, speech, np.float32(0))
    tensor, convolve = torch.from_numpy(speech), fft_convolution(len(speech))
    np.testing.assert_allclose(convolve(tensor), SPACE.encode(speech), atol=1e-5)
    by_fft, by_scan = best_of(
        20 // seconds, lambda: convolve(tensor), lambda: SPACE.encode(tensor, backend="torch")
    )
    filling, *by_kernel = best_of(
        200 // seconds,
        # As float32, which NumPy fills about twice as fast as complex64.
        lambda: np.empty((len(speech), 2 * SPACE.nodes), np.float32).fill(1),
        lambda: SPACE.encode(speech),
        lambda: SPACE.encode(silence),
    )
    # The target is for a window. A longer output outgrows the cache, and memory sets the pace.
    target = 80 if seconds == 1 else None
    for name, spent in zip(("speech", "silence after a sound"), by_kernel, strict=True):
        what = f"Encoding {seconds} s of {name}"
        show(what, seconds / spent, "x real time")
        show(f"{what}, against FFT convolution", by_fft / spent, "x as fast", at_least=target)
        show(f"{what}, against only filling", spent / filling, "x the time", at_most=1.3)
    printed = subprocess.check_output([sys.executable, "-c", PLAIN_LOOP], input=speech.tobytes())
    first, usual = map(float, printed.split())
    what = f"A plain loop over {seconds} s in a new process"
    show(f"{what}, against FFT convolution", by_fft / usual, "x as fast", at_least=target)
    show(f"{what}: its first call, which loads numba", first, "s")
    what = f"Encoding {seconds} s in torch on the CPU, against FFT convolution"
    show(what, by_fft / by_scan, "x as fast", at_least=3)


def loading(dataset: Dataset) -> None:
    paths = {row["id"]: Path(row["path"]) for row in dataset.rows("train")}
    waves = CSpaceDataset(dataset.folder, augment=False, encode=False)
    order = np.random.default_rng(0).permutation(len(waves))
    sample, convolve = [waves[index] for index in order[:40]], fft_convolution(RATE)

    def usual() -> None:
        for window in sample:
            with QUIET:
                frames, rate = soundfile.read(paths[window["id"]], dtype="float32", always_2d=True)
            wave = soxr.resample(frames[:, 0], rate, RATE)[window["offset"] :][:RATE]
            convolve(torch.from_numpy(wave / np.abs(wave).max()))

    def epoch(indices: np.ndarray, **options: float) -> None:
        windows = CSpaceDataset(dataset.folder, **options)
        for index in indices:
            windows[index]

    few = order[:400]
    theirs, ours, uncached = best_of(2, usual, lambda: epoch(order), lambda: epoch(few, cache_mb=0))
    peer = len(sample) / theirs
    what = "A first shuffled, augmented epoch"
    show(what, len(order) / ours, "windows/s")
    show(f"{what}, against the usual loader", len(order) / ours / peer, "x as fast", at_least=20)
    show("The same with no room to keep decoded clips", len(few) / uncached / peer, "x as fast")


def main() -> None:
    torch.set_num_threads(1)
    reciters = SHARED / "reciters"
    speech = decode((reciters / "Ibrahim_Akhdar_32kbps/002282.mp3").read_bytes(), RATE).wave
    for seconds in (1, 10):
        encoding(speech[RATE:], seconds)

    clips = []
    for path in sorted(reciters.rglob("*.mp3")):
        data = path.read_bytes()
        found = {
            "blob": Blob(str(path)),
            "sha256": hashlib.sha256(data).hexdigest(),
            "sound": measure(data).sound,
        }
        clips.append(make_clip(f"studio/{path.relative_to(reciters).with_suffix('')}", **found))
    with tempfile.TemporaryDirectory() as folder:
        config = speech_config(folder)
        dataset = publish_clips(config, clips).dataset
        loading(dataset)
        plan = make_plan(
            config.model_copy(update={"cspace": CSpaceConfig(max_gb=1)}), dataset.store, [dataset]
        )
        (spent,) = best_of(1, lambda: [materialize(plan, key) for key in plan.stale_keys()])
        show("Storing 1 GB, on all cores", spent, "s")


if __name__ == "__main__":
    main()
