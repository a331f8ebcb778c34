"""Opens audio and video containers with FFmpeg."""

import io
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from av.container import InputContainer


def open_container(data: bytes, options: dict[str, str]) -> "InputContainer":
    """Opens a file whatever the encoding of its tags, which PyAV before 19 must be told to do."""
    import av

    is_strict = int(av.__version__.partition(".")[0]) < 19
    lenience: dict[str, Any] = {"metadata_errors": "ignore"} if is_strict else {}
    container: InputContainer = av.open(io.BytesIO(data), "r", options=options, **lenience)
    return container
