"""An asset's page shows a picture of one window."""

import io

import numpy as np
from numpy.typing import NDArray

from tahqiq.cspace.transform import CSpace

_WIDTH, _HEIGHT, _MARGIN = 480, 192, 52
_RANGE_DB = 36
_COLOURS = np.array([(8, 12, 32), (44, 48, 120), (150, 58, 128), (240, 128, 72), (254, 244, 184)])


def draw_window(states: NDArray[np.complex64], space: CSpace) -> bytes:
    """Draws each node's magnitude in dB as a PNG, with time to the right and frequency upwards."""
    from PIL import Image, ImageDraw

    magnitudes = Image.fromarray(np.abs(states).T[::-1].copy())
    cells = np.asarray(magnitudes.resize((_WIDTH, _HEIGHT), Image.Resampling.BOX))
    decibels = 20 * np.log10(np.maximum(cells / (cells.max() or 1), 1e-9))
    shades, ink = 63, 64
    levels = np.clip(1 + decibels / _RANGE_DB, 0, 1) * shades
    image = Image.fromarray(np.pad(levels.astype(np.uint8), ((0, 16), (_MARGIN, 0))))
    stops = np.linspace(0, shades, len(_COLOURS))
    ramp = np.stack([np.interp(range(ink), stops, channel) for channel in _COLOURS.T], axis=1)
    image.putpalette(ramp.astype(np.uint8).tobytes() + b"\xff\xff\xff")

    draw = ImageDraw.Draw(image)
    for node in np.linspace(0, space.nodes - 1, 4).astype(int):
        height = min(max(_HEIGHT * (1 - (node + 0.5) / space.nodes), 6), _HEIGHT - 6)
        draw.text((_MARGIN - 4, height), f"{space.frequencies[node]:.0f} Hz", ink, anchor="rm")
    draw.text((_MARGIN, _HEIGHT + 2), "0 s", ink)
    seconds = f"{len(states) / space.sample_rate:g} s"
    draw.text((_MARGIN + _WIDTH - 2, _HEIGHT + 2), seconds, ink, anchor="ra")
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()
