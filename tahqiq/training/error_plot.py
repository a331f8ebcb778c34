"""Draws a small picture of a recognizer's error rates across the versions of its dataset."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

_WIDTH, _HEIGHT, _MARGIN = 480, 180, 32
_MOST_VERSIONS = 8
_COLOURS = {"wer": "#e76f51", "cer": "#2a9d8f"}


def draw_error_rates(scores: Sequence[Mapping[str, Any]]) -> bytes:
    """Returns a PNG of the last few versions, in colours that suit light and dark pages."""
    from PIL import Image, ImageDraw

    scores = scores[-_MOST_VERSIONS:]
    image = Image.new("RGBA", (_WIDTH, _HEIGHT))
    draw, floor = ImageDraw.Draw(image), _HEIGHT - _MARGIN
    places = [(at + 0.5) * _WIDTH / len(scores) for at in range(len(scores))]
    highest = max(each[rate] for each in scores for rate in _COLOURS) or 1
    for number, (rate, colour) in enumerate(_COLOURS.items()):
        heights = [floor - (floor - _MARGIN) * each[rate] / highest for each in scores]
        draw.text((40 * number, 0), rate.upper(), fill=colour)
        draw.line([*zip(places, heights, strict=True)], fill=colour, width=2)
        for x, y, each in zip(places, heights, scores, strict=True):
            draw.ellipse((x - 3, y - 3, x + 3, y + 3), fill=colour)
            draw.text((x - 14, y + 5 if number else y - 16), f"{each[rate]:.1%}", fill=colour)
    for x, each in zip(places, scores, strict=True):
        draw.text((x - 18, _HEIGHT - 12), each["version"][:6], fill="gray")
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()
