"""Writes Arabic in the forms needed for training, for comparing and for a listener."""

import re
import unicodedata

LETTERS = "ءابتثجحخدذرزسشصضطظعغفقكلمنهوي"
"""A label in the Uthmani script has only these 29 letters."""

# Warsh is printed with yeh barree, and Bazzi with a dotless seat for a softened hamza. Text typed
# on a Persian keyboard has its own kaf and yeh.
_VARIANTS = str.maketrans("ٱےۓٮیک", "ايئئيك")
_FOLDS = str.maketrans("أإآؤئةى", "اااويهي")
_WEAK = str.maketrans("", "", "ءاوي ")
_MARKS = re.compile(
    r"[\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u08d3-\u08ff\u200c-\u200f]"
)
_NOT_LETTERS = re.compile(r"[^\u0621-\u063a\u0641-\u064a]+")
_DOUBLED = re.compile(r"(.)\1+")
_LETTER_NAMES = {
    "ا": "ألف",
    "ح": "حا",
    "ر": "را",
    "س": "سين",
    "ص": "صاد",
    "ط": "طا",
    "ع": "عين",
    "ق": "قاف",
    "ك": "كاف",
    "ل": "لام",
    "م": "ميم",
    "ن": "نون",
    "ه": "ها",
    "ي": "يا",
}
_VOWELS = re.compile(r"[\u064b-\u0650]")
_VOCATIVE = re.compile("(و\u064e)?ي\u064e\u0670")
_MODERN = [
    (re.compile(pattern), modern)
    for pattern, modern in (
        ("\u0653", ""),  # the sign of a long vowel, which would turn an alif into alif madda
        ("و\u0670(?=ة)", "ا"),  # a small alif that sits on a waw or a ya is said in its place
        ("(?<=[\u064e\u0651\u06ea])[ىي]\u0670(?=\\W*[\u0621-\u064a])", "ا"),
        ("(?<!ى)\u0670", "ا"),
        ("\u0640\\W*?[\u0654\u0655]", "ئ"),  # a hamza with no seat
        ("\u06e7", "ي"),
        ("\u06e8", "ن"),
        ("ء\u064eا", "آ"),
    )
]


def unmarked(text: str) -> str:
    """Drops Arabic's diacritics, and leaves any other script as it is."""
    return _MARKS.sub("", unicodedata.normalize("NFKC", text)).translate(_VARIANTS)


def undiacritized(text: str) -> str:
    """Returns the Arabic words alone, with one space between them."""
    return _NOT_LETTERS.sub(" ", unmarked(text)).strip()


def folded(text: str) -> str:
    """Spells in `LETTERS`: ta marbuta as ha, alif maqsura as ya, and a seated hamza as its seat."""
    return undiacritized(text).translate(_FOLDS)


def skeleton(text: str) -> str:
    """Returns what both spellings agree on.

    It has no spaces, hamza or long vowels, a doubled letter once, and every final ta alike.
    """
    consonants = f"{folded(text)} ".replace("ت ", "ه ").translate(_WEAK)
    return _DOUBLED.sub(r"\1", consonants)


def modernized(word: str) -> str:
    """Writes out an Uthmani word's small letters, for want of a listed modern spelling."""
    for pattern, modern in _MODERN:
        word = pattern.sub(modern, word)
    return undiacritized(word)


def is_disjoined(word: str) -> bool:
    """Says whether a word of Hafs is a row of letters, which alone are printed unvowelled."""
    return not _VOWELS.search(word)


def letter_names(word: str) -> str:
    return " ".join(_LETTER_NAMES[letter] for letter in folded(word))


def with_vocative_apart(imlai: str, printed: str) -> str:
    """Parts "ya" from the name that the Quran joins it to, as everyday spelling does."""
    vocative = _VOCATIVE.match(printed)
    return imlai.replace("يا", "يا ", 1) if vocative and " " not in imlai else imlai


def sounded(word: str) -> str:
    """Returns what two printings of one word share, whatever their hamza and small letters."""
    return _DOUBLED.sub(r"\1", folded(modernized(word)).replace("ء", "ا"))
