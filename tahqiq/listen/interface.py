"""Says what a speech model can give: frames, transcripts and scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from tahqiq.core.sound import HEARING_RATE
from tahqiq.listen.frames import Frames, Tokens
from tahqiq.quran.text import Word

SAMPLE_RATE = HEARING_RATE

NUMERICS_VERSION = 1
"""Raised when the same model and sound come to give another result, so that it is heard again."""

Wave = NDArray[np.float32]
"""Mono, at `SAMPLE_RATE`."""


@dataclass(frozen=True, slots=True)
class Query:
    """How likely is each of these texts, given this sound?"""

    wave: Wave
    """At most the scorer's `window_seconds` long."""
    texts: tuple[str, ...]
    """They are Arabic in modern spelling, with diacritics only if the model writes them."""


@dataclass(frozen=True, slots=True)
class TextScore:
    """Log-probabilities of one text, word by word, so that any prefix of it can be judged too."""

    words: tuple[float, ...]
    """For each word, the sum over its tokens. A text too long for the model stops short."""
    tokens: tuple[int, ...]
    """How many tokens each word has."""
    ends: tuple[float, ...]
    """For each word, that the speech ends after it."""


@runtime_checkable
class AcousticModel(Protocol):
    """Gives the frames that the aligner works on. Each result depends on its own wave alone."""

    @property
    def identity(self) -> str:
        """Names the model, revision, device and precision. Frames are cached under it."""

    def spell(self, word: Word) -> Tokens:
        """Gives a word's tokens, which are none if the model has no letter of it."""

    def frames(self, waves: Sequence[Wave]) -> list[Frames]:
        """Hears waves of any length."""


@runtime_checkable
class Listener(Protocol):
    """A result depends on its own clip alone, never on the others in the call."""

    @property
    def identity(self) -> str:
        """The model, revision, device and precision. Results are cached under it."""

    def transcribe(self, waves: Sequence[Wave], language: str | None) -> list[str]:
        """What is said in each clip, of any length. A `language` of None is detected."""


@runtime_checkable
class Scorer(Listener, Protocol):
    """A listener that gives token probabilities, and so can weigh known texts in one pass."""

    @property
    def window_seconds(self) -> float: ...

    def score(self, queries: Sequence[Query]) -> list[tuple[TextScore, ...]]: ...
