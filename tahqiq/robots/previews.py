"""Reads the small pictures that an episode's core keeps of the steps with a decision."""

import io

import numpy as np
from pydantic import Field

from tahqiq.core.errors import BadInputError
from tahqiq.robots.archives import Archive, Array
from tahqiq.robots.documents import JsonObject, damaged, incomplete, require_at_most, validated

MAX_PREVIEW_PIXELS = 4096 * 4096

_INDEX = "observation_index.json"


class _IndexRow(JsonObject):
    index: int
    step_id: int
    preview_members: dict[str, str]


class _IndexJson(JsonObject):
    rows: list[_IndexRow] = Field(fail_fast=True)


class PreviewIndex:
    """Says which members of the core show each observation."""

    def __init__(self, core: Archive) -> None:
        self._place = core.place(_INDEX)
        rows = validated(_IndexJson, {"rows": core.json(_INDEX)}, self._place).rows
        self.every_member = sorted({name for row in rows for name in row.preview_members.values()})
        self._members = {
            (row.step_id, number): row.preview_members
            for row in reversed(rows)
            for number in (row.index, None)
        }

    def members(self, step: int, observation_index: int | None) -> dict[str, str]:
        """Returns the members by camera. With no index, they are those of the step's first row."""
        if (step, observation_index) in self._members:
            return self._members[step, observation_index]
        if observation_index is None:
            raise BadInputError(
                f"Step {step} has no previews: only decision steps do. Ask for images='raw'."
            )
        raise incomplete(
            f"{self._place} has no row with index {observation_index} at step {step}. Correct it."
        )


def read_preview(core: Archive, member: str) -> Array:
    """Decodes a preview to read-only RGB uint8."""
    from PIL import JpegImagePlugin, PngImagePlugin

    data, place = core.read(member), core.place(member)
    # `Image.open` would warn of a huge picture, or refuse it, before the limit here is named.
    is_jpeg = data.startswith(b"\xff\xd8")
    kind = JpegImagePlugin.JpegImageFile if is_jpeg else PngImagePlugin.PngImageFile
    try:
        with kind(io.BytesIO(data)) as image:
            require_at_most(image.width * image.height, MAX_PREVIEW_PIXELS, place, "pixels")
            return np.asarray(image.convert("RGB"))
    except (OSError, SyntaxError, ValueError) as error:
        raise damaged(f"{place} is not a whole PNG or JPEG. Make it again.") from error
