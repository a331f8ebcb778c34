"""Reads a riwaya's text from the King Fahd Complex's JSON, and lays it on the positions of Hafs."""

import json
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, chain

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError
from rapidfuzz.distance import Levenshtein

from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.quran.mushaf import BASMALA, Edition, starts_of, with_basmala, words_of
from tahqiq.quran.phonemes import phonemes
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import SURAS, Passage

_STEPS = (1, 1), (1, 2), (1, 0), (2, 1)
"""So many words of Hafs may stand for so many of another riwaya."""
_WORDS_AHEAD = 3
_MOST_EDITS = 4
"""No riwaya's word differs from that of Hafs by more letters."""
_MOST_OTHER_BOUNDARIES = 2
"""Printings of one riwaya disagree on an ayah or two."""
_DECORATION = str.maketrans("", "", "۞\u200f")


class _Ayah(BaseModel):
    sura_no: int = Field(ge=1, le=SURAS, validation_alias=AliasChoices("sura_no", "sora"))
    aya_no: int
    aya_text: str


def read_edition(data: bytes, riwaya: Riwaya) -> Edition:
    """Raises `ValueError`, with the cause, unless the file holds that riwaya's whole text."""
    hafs, letters = words_of(Riwaya.HAFS), cache(folded)
    words: list[str] = []
    starts: list[int] = []
    for sura, ayat in enumerate(_suras(data), 1):
        own = [[*filter(letters, ayah.translate(_DECORATION).split())] for ayah in ayat]
        if sura == 1 and own[0] and letters(own[0][0]) != letters(hafs[0]):
            words += [""] * len(BASMALA)
        stop, flat = starts_of(Numbering.HAFS)[sura - 1][-1], [*chain(*own)]
        counts = _counts([*map(letters, hafs[len(words) : stop])], [*map(letters, flat)])
        if counts is None:
            raise ValueError(f"its surah {sura} lacks words, or holds words of no riwaya")
        firsts = {*accumulate(map(len, own), initial=0)}
        for count, end in zip(counts, accumulate(counts), strict=True):
            if count > 0 and end - count in firsts:
                starts.append(len(words))
            words.append(" ".join(flat[end - count : end]))
    if (found := _identified(words, starts)) != riwaya:
        raise ValueError(f"it is the text of {found.title() if found else 'another riwaya'}")
    return Edition(riwaya, with_basmala(words))


def _suras(data: bytes) -> list[list[str]]:
    try:
        rows = TypeAdapter(list[_Ayah]).validate_python(json.loads(data))
    except ValidationError as error:
        raise ValueError("it is no list of `sura_no`, `aya_no` and `aya_text`") from error
    except (ValueError, RecursionError) as error:
        raise ValueError("it is not JSON, or is cut short") from error
    suras: list[list[str]] = [[] for _ in range(SURAS)]
    for row in sorted(rows, key=lambda row: (row.sura_no, row.aya_no)):
        ayat = suras[row.sura_no - 1]
        if row.aya_no != len(ayat) + 1:
            raise ValueError(f"it has {row.sura_no}:{row.aya_no} in place of ayah {len(ayat) + 1}")
        ayat.append(row.aya_text)
    if not all(suras):
        raise ValueError(f"it lacks surah {suras.index([]) + 1}")
    return suras


def _counts(hafs: Sequence[str], own: Sequence[str]) -> list[int] | None:
    """Says how many of a surah's own words stand at each position, if they are that surah's."""

    def edits(step: tuple[int, int]) -> int:
        return Levenshtein.distance("".join(hafs[i : i + step[0]]), "".join(own[j : j + step[1]]))

    def cost(step: tuple[int, int]) -> int:
        theirs = hafs[i + step[0] : i + step[0] + _WORDS_AHEAD]
        ours = own[j + step[1] : j + step[1] + _WORDS_AHEAD]
        return edits(step) + Levenshtein.distance(" ".join(theirs), " ".join(ours))

    counts: list[int] = []
    j = 0
    while (i := len(counts)) < len(hafs):
        step = _STEPS[0]
        if j >= len(own) or own[j] != hafs[i]:
            step = min(_STEPS, key=cost)
            if edits(step) > _MOST_EDITS:
                return None
        counts += [step[1], *[0] * (step[0] - 1)]
        j += step[1]
    return counts if (i, j) == (len(hafs), len(own)) else None


def _identified(words: Sequence[str], starts: Sequence[int]) -> Riwaya | None:
    """Tells the riwaya by its numbering, and from the other that shares it by one word."""

    def holds(sura: int, aya: int, word: int, sound: str) -> bool:
        position = Passage(Numbering.HAFS, sura, aya, aya).positions[word - 1]
        return sound in phonemes(words[position])

    has_hamza = holds(2, 3, 2, "ء")
    for riwaya in (
        Riwaya.SHUBA if holds(112, 4, 4, "ء") else Riwaya.HAFS,
        Riwaya.QALUN if has_hamza else Riwaya.WARSH,
        Riwaya.DURI if has_hamza else Riwaya.SUSI,
        Riwaya.QUNBUL if holds(1, 6, 2, "س") else Riwaya.BAZZI,
    ):
        known = {start for sura in starts_of(riwaya.numbering) for start in sura[:-1]}
        if len(known.symmetric_difference(starts)) <= _MOST_OTHER_BOUNDARIES:
            return riwaya
    return None
