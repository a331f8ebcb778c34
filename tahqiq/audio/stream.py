"""Decoders give sound as a stream of blocks, so that a long talk never lies in memory whole."""

from collections.abc import Generator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason
from tahqiq.core.sound import AS_PLAYED

BLOCK_SAMPLES = 2**17
"""It counts all channels together. A block of this size stays in the processor's cache."""

HEADER_MISMATCH = "header_mismatch"
MISLEADING_FILE = "misleading_file"
PHASE_INVERTED = "phase_inverted"
RAGGED_END = "ragged_end"
SKIPPED_DATA = "skipped_data"
FILE_FLAGS = (AS_PLAYED, HEADER_MISMATCH, MISLEADING_FILE, PHASE_INVERTED, RAGGED_END, SKIPPED_DATA)
"""They describe how a file is encoded, and so are not true of what is cut from it."""

Samples = NDArray[np.float32]
Blocks = Generator[Samples, None, None]


class Gap(np.ndarray[tuple[int, ...], np.dtype[np.float32]]):
    """This block is the silence of a gap in the timestamps, and so is no part of the recording."""


@dataclass(kw_only=True)
class Stream:
    sample_rate: int
    channels: int
    blocks: Blocks
    """Each is [samples, channels]. Raises `ItemError` where the file turns out to be damaged."""
    flags: set[str] = field(default_factory=set)
    """They are complete only after the last block."""


def damaged(cause: str) -> ItemError:
    return ItemError(Reason.DAMAGED, f"{cause}. Fetch the file again, or remove it.")


def cut_short(held: float, promised: float) -> ItemError:
    return damaged(
        f"The file is cut short: it holds {held:.2f} s, and its header gives {promised:.2f} s"
    )
