"""The page marks the words in which two texts differ."""

from dataclasses import dataclass
from difflib import SequenceMatcher

from tahqiq.core.names import letters_of
from tahqiq.quran.mushaf import Reading
from tahqiq.review.report.spellings import everyday

MAX_WORDS = 300


@dataclass(frozen=True, slots=True)
class TextSpan:
    """A span holds whole words, as a mark inside an Arabic word would break its joining."""

    text: str
    is_different: bool


def compare(text: str, other: str | None, reading: Reading | None = None) -> list[TextSpan]:
    """Cuts `text` into spans. Vowel marks, case, punctuation and the script make no difference."""
    words = text.split(maxsplit=MAX_WORDS)
    shown = words[:MAX_WORDS]
    keys = _keys(shown, reading)
    others = keys if other is None else _keys(other.split()[:MAX_WORDS], reading)
    runs = [
        TextSpan(" ".join(shown[first:stop]), "".join(keys[first:stop]) != "".join(others[a:b]))
        for _, first, stop, a, b in SequenceMatcher(None, keys, others, False).get_opcodes()
        if stop > first
    ]
    return runs if shown == words else [*runs, TextSpan("…", is_different=False)]


def _keys(words: list[str], reading: Reading | None) -> list[str]:
    return list(map(letters_of, everyday(" ".join(words), reading) if reading else words))
