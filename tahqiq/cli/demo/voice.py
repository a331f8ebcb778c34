"""A machine voice, from the espeak-ng library that the `demo` extra carries."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tahqiq.core.errors import ConfigError

# Names and values of espeak-ng's speak_lib.h.
_SYNCHRONOUS_OUTPUT = 2
_UTF8 = 1
_RATE = 1
_Callback = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p
)


@cache
def _espeak() -> tuple[ctypes.CDLL, int]:
    """Starts the library and gives its sample rate. A second start would read freed phonemes."""
    try:
        import espeakng_loader
    except ImportError as error:
        raise ConfigError(
            "The demo needs its machine voice. In a checkout: pip install '.[demo]'"
        ) from error
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    data = espeakng_loader.get_data_path().encode()
    return library, library.espeak_Initialize(_SYNCHRONOUS_OUTPUT, 0, data, 0)


class MachineVoice:
    def __init__(self) -> None:
        self._library, self.sample_rate = _espeak()
        self._chunks: list[bytes] = []
        self._callback = _Callback(self._collect)  # the library holds no reference to it

    def _collect(self, samples: Any, count: int, events: object) -> int:
        if count > 0:
            self._chunks.append(ctypes.string_at(samples, 2 * count))
        return 0

    def speak(self, text: str, voice: str, words_per_minute: int) -> NDArray[np.float32]:
        """`voice` is a language and perhaps a variant, such as `ar+m3`."""
        self._chunks.clear()
        self._library.espeak_SetSynthCallback(self._callback)
        self._library.espeak_SetVoiceByName(voice.encode())
        self._library.espeak_SetParameter(_RATE, words_per_minute, 0)
        self._library.espeak_ng_SetRandSeed(ctypes.c_long(1))  # Or the clock seeds its breath.
        data = text.encode() + b"\0"
        self._library.espeak_Synth(data, ctypes.c_size_t(len(data)), 0, 0, 0, _UTF8, None, None)
        wave = np.frombuffer(b"".join(self._chunks), np.int16).astype(np.float32) / 2**16
        return np.pad(wave, self.sample_rate // 5)
