"""The sounds of a word, read off its vowelled print, in any riwaya.

A word is spelled the same whether the reciter stops on it or goes on. So what depends on that is
left out: the joining hamza, the last short vowel, and tanwin. So is doubling, which is only length.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from tahqiq.quran.spelling import folded
from tahqiq.quran.text import Word

CONSONANTS = "ءبتثجحخدذرزسشصضطظعغفقكلمنهوية"
"""Ta marbuta is one of its own, as it is t or h."""
PHONEMES = CONSONANTS + "aiuAIU"
"""Capitals are the long vowels."""

_VOWEL_MARKS = str.maketrans(
    {"a": "\u064e", "i": "\u0650", "u": "\u064f", "A": "\u064eا", "I": "\u0650ي", "U": "\u064fو"}
)
_LETTER_NAMES = {
    "ا": "ءaلiف",
    "ح": "حA",
    "ر": "رA",
    "س": "سIن",
    "ص": "صAد",
    "ط": "طA",
    "ع": "عaين",
    "ق": "قAف",
    "ك": "كAف",
    "ل": "لAم",
    "م": "مIم",
    "ن": "نUن",
    "ه": "هA",
    "ي": "يA",
}

# Each mark becomes one plain character: vowels, N for tanwin, 0 for sukun, 2 for shadda, ~ for
# madda, and * for the dots with which Warsh marks a joining or softened hamza, or imala.
_MARKS = str.maketrans(
    {
        "\u064e": "a",
        "\u0650": "i",
        "\u064f": "u",
        "\u0651": "2",
        "\u0653": "~",
        **dict.fromkeys("\u064b\u064c\u064d\u0656\u0657\u065e\u08f0\u08f1\u08f2", "N"),
        **dict.fromkeys("\u0652\u06e1\u06e0", "0"),
        **dict.fromkeys("\u06df\u06ea\u06ec\u065c", "*"),
        **dict.fromkeys("أإؤئۓٮ\u0654\u0655", "ء"),
        "ے": "ي",
        "\u06e6": "ي",
        "\u06e7": "ي",
        "\u06e5": "و",
        "\u06e8": "ن",
        "آ": "ا~",
    }
)
_VOWELLING = "[\u064b-\u0652\u0656\u0657\u065e\u0670\u06e1\u08f0-\u08f2]*"
_SEATS = [
    (re.compile(pattern), letters)
    for pattern, letters in (
        ("^آ", "ءَا"),
        # A small letter is said in place of its seat, though Unicode puts it after its own vowel.
        (f"\u0640({_VOWELLING})([\u0654\u0655\u06e7])", r"\2\1"),
        (f"[وي]({_VOWELLING})\u0655", r"ء\1"),
        (f"ص({_VOWELLING})\u06dc", r"س\1"),
        # Warsh prints the hamza of shay' over its ya, and a tanwin that turns to m after its alif.
        ("(?<=ش\u064e)ئ\u0652", "ي\u0652ء"),
        ("ا\u064e\u06e2", "\u064eا"),
        # A dot under the seat of a hamza that Warsh drops is its kasra.
        ("^ا\u06ea(?![\u064e-\u0650])", "ا\u0650"),
        # The vowel that a small letter adds to the pronoun falls away at a stop.
        ("(ه[\u064f-\u0651]+)[\u06e5\u06e6]\u0653?(?=\\W*$)", r"\1-"),
    )
]
_BARE = "(?![aiuAN02])"
_WITH_A_MADDA = "خ[ia]ر|يa?\u0670ت|يaة|نa?$|صaا|زiف|[ثفمك]i[ملرن][iu][يو]ن|لiه|فaا"
"""These stems start with a long vowel. After the article, Warsh prints them like any other."""
_RULES = [
    (re.compile(pattern), sounds)
    for pattern, sounds in (
        ("([aiuN])2", r"2\1"),
        ("([اى])N", r"N\1"),
        ("ء~", "ءA"),
        # Warsh keeps the seat of a hamza whose vowel has moved to the letter before.
        ("^ا\\*(?![aiu])|(?<=u)ا\\*?", "u"),
        # The joining hamza, as Hafs and Warsh print it, and the article's lam before a sun letter.
        ("^ا[aiu]\\*|^ا\\*[aiu]|(?<=i)ا(?!0)|(?<=a)ا(?=.[02]|ن[^aiu02*N])", "ٱ"),
        ("^((?:[وفكت]2?a)+)ا[aiu](?=.[02]|ل|ن[^aiu02*N])", r"\1ٱ"),  # Abu Amr's has a vowel
        ("^((?:[وفكت]2?a)*)ا(?=ل(?![iu][^اٱu]|N))", r"\1ٱ"),
        (f"(?:(?<=ٱلa)|(?<=^لiلa))ا(?!{_WITH_A_MADDA})", ""),
        ("^ا(?=[^aiu\u0670~*])", "a"),
        ("(?<=[ٱi~])ل(?:2a|2|a)?(?:ل2?a?)?ه(?=[aiu]?(?:م2a)?$)", "لAه"),
        ("(?<=[ٱi])ل(?=[^aiu02]2)", ""),
        # A consonant with no mark merges into the doubled one after it.
        ("(?<=[aiu~])[تدطقكله](?=[^aiu02]2)", ""),
        ("(?<=[ٱi])ل(?=ذi|تi|ي0ل)", "لa"),
        # Letters that are written and not said.
        ("ا0|(?<=u)و0|(?<=i)ي0", ""),
        # Long vowels.
        ("^ا(?=[aiu])", ""),
        (f"[aN*]?(?:(?<![i0])[وىي])?\u0670|[aN*]?[اى]{_BARE}|aي$", "A"),
        (f"iٱ?[يى]{_BARE}", "I"),
        (f"uو{_BARE}", "U"),
        ("ى", "ي"),
        (f"[^{PHONEMES}]", ""),
        ("a(?=A)|u(?=[uU])|(?<=A)A|(?<=..)[aiu]$", ""),
    )
]


@cache
def phonemes(word: str) -> str:
    """Spells a vowelled word in `PHONEMES`."""
    sounds = unicodedata.normalize("NFC", word)
    for pattern, replacement in _SEATS:
        sounds = pattern.sub(replacement, sounds)
    sounds = sounds.translate(_MARKS)
    sounds = re.sub("[\u0640\u06d6-\u06dc\u06e2-\u06e4\u06e9\u06ed\u200d]", "", sounds)
    for pattern, replacement in _RULES:
        sounds = pattern.sub(replacement, sounds)
    return sounds


@cache
def leans_back(word: str) -> bool:
    """Tells whether a word of Hafs starts with a consonant that closes the syllable before it."""
    return word.startswith(("ٱ", "ال")) or "\u0651" in word[1:3]


@cache
def has_tanwin(word: str) -> bool:
    """Tells whether a word ends in tanwin, which the print may show as a small mim."""
    return bool(re.search("[N\u06e2\u06ed]", word.translate(_MARKS)))


def phonemes_of(word: Word) -> str:
    """Spells a word of the Quran. Disjoined letters are recited by their names."""
    if word.spoken.replace(" ", "") != word.imlai.replace(" ", ""):
        return "".join(_LETTER_NAMES[letter] for letter in folded(word.imlai))
    return "".join(map(phonemes, word.diacritized.split()))


def tokens_of(sounds: str) -> tuple[int, ...]:
    """Numbers the phonemes as the aligner's outputs do, which start with the blank."""
    return tuple(1 + PHONEMES.index(sound) for sound in sounds)


def sounds_of(tokens: Iterable[int]) -> str:
    return "".join(PHONEMES[token - 1] for token in tokens)


def vowelled(sounds: str) -> str:
    """Writes phonemes in Arabic's own letters and marks, for people to read."""
    return sounds.translate(_VOWEL_MARKS)
