"""The report marks the words in which two texts differ."""

from dataclasses import dataclass

from rapidfuzz.distance import Indel

from tahqiq.quran.spelling import skeleton

MAX_WORDS = 300


@dataclass(frozen=True, slots=True)
class TextSpan:
    """A span holds whole words, as a mark inside an Arabic word would break its joining."""

    text: str
    is_different: bool


def compare(text: str, other: str | None) -> list[TextSpan]:
    """Cuts `text` into spans. Spelling, vowel marks, case and punctuation make no difference."""
    words = text.split(maxsplit=MAX_WORDS)
    shown = words[:MAX_WORDS]
    keys = list(map(_key, shown))
    others = keys if other is None else list(map(_key, other.split()[:MAX_WORDS]))
    runs = [
        TextSpan(" ".join(shown[step.src_start : step.src_end]), step.tag != "equal")
        for step in Indel.opcodes(keys, others)
        if step.src_end > step.src_start
    ]
    return runs if shown == words else [*runs, TextSpan("…", is_different=False)]


def _key(word: str) -> str:
    return skeleton(word) or "".join(filter(str.isalnum, word.casefold()))
