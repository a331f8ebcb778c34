"""What one pass over a clip's sound shows."""

from dataclasses import dataclass

import numpy as np

from tahqiq.audio.decode import decode
from tahqiq.audio.sound import Sound
from tahqiq.errors import ItemError
from tahqiq.items import Reason


@dataclass(frozen=True, slots=True)
class Measured:
    sound: Sound
    flags: tuple[str, ...] = ()


def measure(data: bytes) -> Measured:
    audio = decode(data)
    if len(audio.wave) < 0.1 * audio.sample_rate:
        raise ItemError(Reason.DAMAGED, "The sound lasts under 0.1 s. Fetch the file again.")
    if not audio.wave.any():
        raise ItemError(Reason.SILENT, "The file holds only silence. Replace or remove it.")
    level = float(10 * np.log10(np.square(audio.wave).mean()))
    return Measured(
        Sound(samples=len(audio.wave), sample_rate=audio.sample_rate, channels=1, level_db=level)
    )
