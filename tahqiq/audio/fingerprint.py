"""Makes acoustic fingerprints: some 500 bytes that survive re-encoding, gain and trimming.

It has two parts, both read off the low end of the spectrogram, which every codec and telephone
keeps. *Keys* are 32-bit hashes of the moments where the sound changes most. They find candidates
through an index, and say how two clips line up. The *outline* follows the spectrum from start to
end, and shows whether two clips that share a moment are the same throughout.
"""

import functools
import hashlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tahqiq.audio.low_band import RATE, low_band, windows
from tahqiq.audio.stream import Samples

VERSION = 1
KEYS = 20
POINTS = 33
TRAITS = 12
TICKS_PER_FRAME = 4

RECORD = np.dtype(
    [
        ("version", "u1"),
        ("frames", ">u4"),  # big-endian, so that fingerprints sort by length
        ("keys", "<u4", KEYS),
        ("ticks", "<u2", KEYS),  # when each key sounds; it wraps around in a long clip
        ("outline", "i1", (POINTS, TRAITS)),
    ]
)

_WINDOW = 256
_HOP = 64
FRAMES_PER_SECOND = RATE / _HOP

_BANDS = 28
_LOWEST_HZ, _HIGHEST_HZ = 120, 1700
_MEL_KNEE_HZ = 700
_FLOOR = 10 ** (-17 / 10)
"""It is a share of the clip's mean in a band. Below it lies mostly the codec's own noise."""

# Times are in frames.
_ANCHORS = 10
_ANCHOR_REACH = 3
_EDGE = 6
_LEAST_CHANGE = 1.0
_KEY_TAPS = np.array([-13, -8, -3, 3, 8, 13])
_LEAST_STEP = 3.0
_BLUR_STEPS = 1.6


def fingerprint_of(bands: Samples) -> bytes:
    """Makes it from `band_powers`, which it overwrites. Too short or steady a sound has none."""
    if len(bands) < 2 * _EDGE + 5 or not 0 < (level := float(bands.mean())) < math.inf:
        return b""
    bands /= _FLOOR * level
    bands += 1  # log1p is not vectorized
    spectrum = np.log(bands, out=bands)
    smooth = _smoothed(spectrum)
    anchors = _anchors(smooth)
    if not len(anchors):
        return b""
    record = np.zeros((), RECORD)
    record["version"], record["frames"] = VERSION, len(spectrum)
    record["keys"], record["ticks"] = _keys(smooth, anchors)
    record["outline"] = _outline(spectrum)
    return record.tobytes()


def outline_step(frames: NDArray[Any]) -> NDArray[Any]:
    """Returns the frames between points of the outline. A short clip leaves points unused."""
    step: NDArray[Any] = np.maximum(frames / (POINTS - 1), _LEAST_STEP)
    return step


def band_powers(blocks: Iterator[Samples], sample_rate: int) -> Samples:
    """Returns the power in each frame and band, from 120 to 1,700 Hz."""
    window, bank = _analysis()
    parts = [np.zeros((0, _BANDS), np.float32)]
    wave = np.zeros(0, np.float32)
    for block in low_band(blocks, sample_rate):
        wave = np.concatenate([wave, block])
        frames = windows(wave, _WINDOW, _HOP)
        # With the default scaling, NumPy would work in double precision, at half the speed.
        halves = np.fft.rfft(frames * window, norm="forward").view(np.float32)
        parts.append(np.square(halves, out=halves) @ bank)
        wave = wave[len(frames) * _HOP :]
    return np.concatenate(parts)


def _smoothed(spectrum: Samples) -> Samples:
    """Sums the spectrum under a triangle five frames wide."""
    first, last = spectrum[:1], spectrum[-1:]
    smooth = np.concatenate([first, first, spectrum, last, last])
    for _ in range(2):
        smooth = smooth[:-2] + smooth[1:-1] + smooth[2:]
    return smooth


def _anchors(smooth: Samples) -> NDArray[Any]:
    """Finds when the sound changes most, strongest first, to a fraction of a frame."""
    slope = smooth[4:] - smooth[:-4]
    change = np.einsum("tb,tb->t", slope, slope)
    margin = _EDGE - _ANCHOR_REACH
    around = windows(change[margin:-margin], 2 * _ANCHOR_REACH + 1, hop=1)
    is_peak = (around.argmax(axis=1) == _ANCHOR_REACH) & (change[_EDGE:-_EDGE] > _LEAST_CHANGE)
    peaks = is_peak.nonzero()[0] + _EDGE
    peaks = peaks[(-change[peaks]).argsort(kind="stable")[:_ANCHORS]]
    rise, fall = change[peaks] - change[peaks - 1], change[peaks] - change[peaks + 1]
    vertices: NDArray[Any] = peaks + 2 + (rise - fall) / (2 * (rise + fall))
    return vertices


def _keys(smooth: Samples, anchors: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Hashes the patch around each anchor in turn, by the signs of fixed projections."""
    times = (anchors[:, None] + _KEY_TAPS).clip(0, len(smooth) - 2)
    patches = _at(smooth, times).reshape(len(anchors), -1)
    turns = math.ceil(KEYS / len(anchors))
    signs = patches @ _projections()[:turns].mT > 0
    ticks = np.rint(anchors * TICKS_PER_FRAME).astype(np.int64) % 2**16
    return np.packbits(signs).view("<u4")[:KEYS], ticks[np.arange(KEYS) % len(anchors)]


def _outline(spectrum: Samples) -> NDArray[Any]:
    """Samples the spectrum's traits evenly, blurred so that points between can be inferred."""
    frames = len(spectrum)
    step = float(outline_step(np.asarray(frames)))
    traits = spectrum @ _traits()
    traits -= traits.mean(axis=0)
    # The second difference of a double running sum is a mean under a triangle, of any width.
    reach = _BLUR_STEPS * step
    margin = math.ceil(reach) + 1
    sums = np.zeros((frames + 2 * margin, TRAITS))
    sums[margin + 1 : margin + 1 + frames] = traits
    sums.cumsum(axis=0, out=sums).cumsum(axis=0, out=sums)
    times = np.minimum(np.arange(POINTS) * step, frames - 1) + margin
    before, centre, after = _at(sums, times + np.array([[-reach], [0], [reach]]))
    outline = before - 2 * centre + after
    rounded: NDArray[Any] = np.rint(outline * (127 / max(np.abs(outline).max(), 1e-9)))
    return rounded


def _at(series: NDArray[Any], times: NDArray[Any]) -> NDArray[Any]:
    whole = times.astype(np.intp)
    part = (times - whole).astype(series.dtype)[..., None]
    before = series.take(whole, axis=0)
    between: NDArray[Any] = before + (series.take(whole + 1, axis=0) - before) * part
    return between


@functools.cache
def _analysis() -> tuple[Samples, Samples]:
    """Returns the window, and triangular bands over the real and imaginary part of each bin."""
    hertz = np.fft.rfftfreq(_WINDOW, 1 / RATE).repeat(2)
    edges = np.geomspace(_LOWEST_HZ + _MEL_KNEE_HZ, _HIGHEST_HZ + _MEL_KNEE_HZ, _BANDS + 2)
    edges -= _MEL_KNEE_HZ
    bank = np.stack([np.interp(hertz, edges[b : b + 3], (0, 1, 0)) for b in range(_BANDS)], axis=1)
    return np.hanning(_WINDOW).astype(np.float32), bank.astype(np.float32)


@functools.cache
def _projections() -> Samples:
    """Returns weights [turn, bit, patch] that are blind to loudness and to lasting timbre."""
    weights = _fixed_random("keys", KEYS, 32, len(_KEY_TAPS), _BANDS - 1)
    weights = np.diff(weights, axis=3, prepend=0, append=0)
    weights -= weights.mean(axis=2, keepdims=True)
    return weights.reshape(KEYS, 32, -1).astype(np.float32)


@functools.cache
def _traits() -> Samples:
    """Returns weights [band, trait] that are blind to loudness."""
    return np.diff(_fixed_random("traits", _BANDS - 1, TRAITS), axis=0, prepend=0, append=0).astype(
        np.float32
    )


def _fixed_random(purpose: str, *shape: int) -> NDArray[Any]:
    """Returns fixed random numbers, since NumPy's own may change between releases."""
    noise = hashlib.shake_128(purpose.encode()).digest(math.prod(shape))
    return np.frombuffer(noise, np.uint8).reshape(shape) - 127.5
