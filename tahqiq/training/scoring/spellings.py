"""Says which ways of writing a label's words count as the same."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import cache

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.rows import RecitationRow, SpeechRow
from tahqiq.quran.mushaf import BASMALA, PACKAGED, listed_imlai
from tahqiq.quran.spelling import folded, modernized, sounded, undiacritized, unmarked
from tahqiq.quran.text import Passage, words_at
from tahqiq.training.scoring.distance import Spellings

# These nouns are printed in places with an open ta, which the word table leaves as it is. The verb
# `la'anat` has a sukun on its ta.
_OPEN_TA = re.compile("[وفلب]?(رحم|نعم|امرأ|سن|لعن|معصي|كلم|بقي|قر|فطر|شجر|جن|ابن|غياب|بين|جمال)ت")
_NOUN_ENDING = re.compile("\u064e\u0651?ت[\u064b-\u0650\u0656\u0657\u065e\u08f0-\u08f2]")
# Publishers of the everyday spelling differ on how these words end.
_OTHER_ENDINGS = [
    (re.compile(f"(?:{pattern})$"), other)
    for pattern, other in (
        ("سموات", "سماوات"),
        ("داود", "داوود"),
        ("أئ(ذا|نا|نك)", r"أإ\1"),
        ("أ[ءؤ](نزل|لقي)", r"أأ\1"),
        ("([يتأم])ح[يى]", r"\1حيي"),
        ("(ندعو|[تن]تلو|يمحو|نبلو|ناكسو|تاركو|ذائقو|كاشفو|مرسلو|صالو)ا", r"\1"),
        ("جاءو", "جاءوا"),
        ("سوأة", "سوءة"),
        ("لتنوأ", "لتنوء"),
        ("ينشؤا", "ينشأ"),
        ("اليل", "الليل"),
        ("لتخذت", "لاتخذت"),
        ("ويلتى", "ويلتا"),
        ("العلا", "العلى"),
        ("قواريرا", "قوارير"),
        ("هاأنتم", "ها أنتم"),
        ("يأيه", "يا أيه"),
        ("جملت", "جمالت"),
        ("يبنؤم", "يا ابن أم"),
        ("وألو", "وأن لو"),
    )
]


def plain(text: str, *, is_recitation: bool = False) -> str:
    """Drops Arabic diacritics, punctuation and letter case, and from a recitation ayah numbers."""
    bare = unmarked(text).casefold()
    if is_recitation:
        bare = bare.replace("بعدما", "بعد ما")  # Only here is one everyday word printed as two.
    spaces = {ord(mark): _stand_in(mark, is_recitation) for mark in set(bare)}
    return " ".join(bare.translate(spaces).split())


@cache
def _stand_in(character: str, is_recitation: bool) -> str:
    category = unicodedata.category(character)
    if character in "'’" or category == "Cf":
        return ""
    return " " if category[0] in ("PSCN" if is_recitation else "PSC") else character


def is_in_phonemes(row: SpeechRow) -> bool:
    """Tells by the vowels, which are the only Latin letters that a recitation's text can have."""
    return isinstance(row, RecitationRow) and bool(re.search("[aiuAIU]", row.text))


def spellings_of(row: SpeechRow, heard: str) -> list[Spellings]:
    """Returns each word of a label in every right spelling. Only recitations have several."""
    own = plain(row.text, is_recitation=isinstance(row, RecitationRow)).split()
    as_written: list[Spellings] = [(word,) for word in own]
    if not (isinstance(row, RecitationRow) and row.text_diacritized):
        return as_written
    riwaya = Riwaya(row.riwaya) if row.riwaya in PACKAGED else None
    table = _table(riwaya, positions_of(row) or range(len(listed_imlai())))
    words: list[Spellings] = []
    at = 0
    for printed in filter(undiacritized, row.text_diacritized.split()):
        everyday = table.get(printed if riwaya else sounded(printed)) or (modernized(printed),)
        forms = _forms(printed, everyday)
        fitting = (form for form in forms if form.split() == own[at : at + form.count(" ") + 1])
        if (label := next(fitting, None)) is None:
            return as_written  # The user has edited the text.
        at += label.count(" ") + 1
        if everyday[0] not in _listed():  # No table gives its hamzas, so any seat is right.
            forms += tuple(word for word in heard.split() if folded(word) == folded(everyday[0]))
        words.append(tuple(dict.fromkeys([label, *forms])))
    return words if at == len(own) else as_written


def positions_of(row: SpeechRow) -> range:
    """Returns where a clip's ayat lie in the Quran, if it is known to hold any."""
    if not (isinstance(row, RecitationRow) and row.numbering and row.sura and row.aya):
        return range(0)
    return Passage(Numbering(row.numbering), row.sura, row.aya, row.aya_end or row.aya).positions


@cache
def _table(riwaya: Riwaya | None, positions: range) -> dict[str, tuple[str, ...]]:
    """Gives the everyday spellings of a passage's printed words.

    A riwaya whose text is not at hand finds its words among those of Hafs, by how they sound.
    """
    table: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for word in words_at((*BASMALA, *positions), riwaya or Riwaya.HAFS):
        parts, modern = word.diacritized.split(), word.imlai.split()
        if len(parts) == 1:
            key = word.diacritized if riwaya else sounded(word.diacritized)
            table[key] |= dict.fromkeys([word.imlai, word.spoken])
        elif len(parts) == len(modern):
            for part, imlai in zip(parts, modern, strict=True):
                table[part][imlai] = None
    return {key: tuple(spellings) for key, spellings in table.items()}


@cache
def _forms(printed: str, everyday: tuple[str, ...]) -> tuple[str, ...]:
    """Lists the everyday spellings, and then the print as labels and other tools strip it."""
    imlai, bare = everyday[0], undiacritized(printed)
    forms = [*everyday, imlai.replace(" ", ""), bare, bare.replace("آ", "ا"), folded(printed)]
    forms += [end.sub(other, form) for form in (*everyday, bare) for end, other in _OTHER_ENDINGS]
    if _OPEN_TA.fullmatch(imlai) and _NOUN_ENDING.search(printed):
        forms.append(f"{imlai[:-1]}ة")
    if bare.endswith("ي") and (dotless := f"{bare[:-1]}ى") not in _listed():
        forms.append(dotless)  # as other editions of the Uthmani text end it
    return tuple(dict.fromkeys(forms))


@cache
def _listed() -> Collection[str]:
    return {undiacritized(word) for word in set(listed_imlai()) if word}
