"""This draws a small picture of how long a partition's clips are."""

import io
from collections.abc import Sequence

_WIDTH, _HEIGHT, _MARGIN = 480, 130, 18
_LEAST_SECONDS = 20


def draw_lengths(counts: Sequence[int]) -> bytes:
    """Returns a PNG with a bar for each second, in colours that suit light and dark pages."""
    from PIL import Image, ImageDraw

    image = Image.new("RGBA", (_WIDTH, _HEIGHT))
    draw = ImageDraw.Draw(image)
    seconds = max(len(counts), _LEAST_SECONDS)
    step = (_WIDTH - _MARGIN) / seconds
    floor, tallest = _HEIGHT - _MARGIN, max(counts)
    for second, count in enumerate(counts):
        if count:
            top = floor - max(1, (floor - _MARGIN) * count / tallest)
            draw.rectangle((second * step, top, (second + 1) * step - 2, floor), fill="#2a9d8f")
    for second in range(0, seconds, 5):
        draw.text((second * step, floor + 3), f"{second} s", fill="gray")
    draw.text((0, 0), f"Clips by length. The tallest bar is {tallest:,}.", fill="gray")
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()
