"""Knows how a written text is read aloud: its language, its sentences and its numbers."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

_ENGLISH_WORDS = frozenset(
    "the and of to that with you he she it this have has had are they his her we not but what "  # noqa: SIM905
    "from were will would there their my your can be been for is was i it's don't i'm "
    "one two three four five six seven eight nine zero".split()
)
_LEAST_SHARE_OF_ENGLISH = 0.2
"""Those words make up about two fifths of an English text, and a tenth of a Dutch one."""

_ABBREVIATIONS = {
    "mr": ("mister",),
    "mrs": ("missus",),
    "ms": ("miz",),
    "dr": ("doctor", "drive"),
    "st": ("saint", "street"),
    "mt": ("mount",),
    "prof": ("professor",),
    "capt": ("captain",),
    "jr": ("junior",),
    "sr": ("senior",),
    "vs": ("versus",),
    "etc": ("et cetera",),
    "e.g": ("for example", "e g"),
    "i.e": ("that is", "i e"),
    "&": ("and",),
}
_UNITS = {"$": "dollar", "£": "pound", "€": "euro"}
_ROMAN = {"I": 1, "V": 5, "X": 10, "L": 50}
_CORE = re.compile(r"([^\w$£€&]*)(.*?)([^\w%&]*)", re.DOTALL)
_NUMBER = re.compile(
    r"([$£€]?)([0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.([0-9]+))?(%|(?:st|nd|rd|th|'?s)\b)?"
)
_LONGEST_WORD = 40
_MOST_DIGITS = 15
_READINGS_OF_A_NUMBER = 5
_SENTENCE_END = re.compile(r"[.!?…؟۔。！？।][^\w,;]{0,8}$")


def is_english(text: str) -> bool:
    words = re.findall(r"[^\W\d][\w']*", text.lower())
    return sum(word in _ENGLISH_WORDS for word in words) > _LEAST_SHARE_OF_ENGLISH * len(words)


def sentence_starts(written: str, words: Sequence[str]) -> set[int]:
    """Finds the words that follow the end of a sentence, a paragraph or a heading.

    `words` add up to the written text with its spaces collapsed. A line that is under half as
    long as the longest was ended on purpose, and not by wrapping.
    """
    lines = [" ".join(line.split()) for line in written.splitlines()]
    longest = max(map(len, lines), default=0)
    offsets = accumulate(len(line) + bool(line) for line in lines)
    ends = {end for end, line in zip(offsets, lines, strict=True) if 2 * len(line) < longest}
    return {
        at
        for at, (word, end) in enumerate(zip(words, accumulate(map(len, words)), strict=True), 1)
        if end in ends or (_SENTENCE_END.search(word) and not _is_abbreviation(word))
    } | {0, len(words)}


def english_readings(word: str) -> list[str]:
    """Lists the ways to say a number or an abbreviation, the likeliest first, or else the word."""
    if len(word) > _LONGEST_WORD:
        return [word]
    before, core, after = _parts(word)
    if core.lower() in _ABBREVIATIONS and (core.istitle() or "." in after or core == "&"):
        readings, after = [*_ABBREVIATIONS[core.lower()]], after.removeprefix(".")
    elif re.fullmatch("[IVXL]{2,8}", core):
        values = [*(_ROMAN[letter] for letter in core), 0]
        number = sum(-value if value < then else value for value, then in pairwise(values))
        readings = [_in_words(number), f"the {_in_words(number, 'ordinal')}", core]
    elif _NUMBER.search(core):
        ways = range(_READINGS_OF_A_NUMBER)
        said = (_NUMBER.sub(partial(_read_number, way=way), core) for way in ways)
        readings = [" ".join(re.sub(r"(?<= )[:/-](?= )", "", each).split()) for each in said]
    else:
        return [word]
    return [before + reading + after for reading in dict.fromkeys(readings)]


def _parts(word: str) -> tuple[str, str, str]:
    """Parts a word from the punctuation before and after it."""
    match = _CORE.fullmatch(word)
    return (match[1], match[2], match[3]) if match else ("", word, "")


def _is_abbreviation(word: str) -> bool:
    core = _parts(word[:_LONGEST_WORD])[1]
    return core.lower() in _ABBREVIATIONS or (len(core) == 1 and core.isupper() and core != "I")


def _read_number(match: re.Match[str], way: int) -> str:
    currency, whole, fraction, ending = (part or "" for part in match.groups())
    digits = whole.replace(",", "")
    if len(digits) > _MOST_DIGITS:
        return f" {_digit_by_digit(digits + fraction)} "
    number = int(digits)
    cardinal, ordinal = _in_words(number), _in_words(number, "ordinal")
    readings = [cardinal, cardinal.replace(" and ", " "), _digit_by_digit(digits), ordinal]
    if len(whole) == 4:
        readings.insert(0 if 1100 <= number < 2100 else 1, _in_words(number, "year"))
    if digits.startswith("0") and number:
        readings.insert(0, f"oh {cardinal}")
    said = ordinal if ending in ("st", "nd", "rd", "th") else readings[way % len(readings)]
    unit = _UNITS[currency] + ("" if number == 1 else "s") if currency else ""
    if unit and len(fraction) == 2:
        cents = _in_words(int(fraction))
        tails = [f"{unit} and {cents} cents", f"{unit} {cents}", cents] if int(fraction) else [unit]
        return f" {cardinal} {tails[way % len(tails)]} "
    if fraction:
        said += f" point {_digit_by_digit(fraction)}"
    if ending in ("s", "'s"):
        said = re.sub("y$", "ie", said) + "s"
    return f" {said} {'percent' if ending == '%' else unit} "


def _digit_by_digit(digits: str) -> str:
    return " ".join(_in_words(int(digit)) for digit in digits)


def _in_words(number: int, kind: str = "cardinal") -> str:
    from num2words import num2words

    return str(num2words(number, to=kind)).replace(",", "")
