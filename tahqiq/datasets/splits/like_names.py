"""Tells which names may be one person's, as `Menshawi` and `Minshawy_Murattal` are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from rapidfuzz.distance import Levenshtein

from tahqiq.core.names import letters_of, without_edition
from tahqiq.datasets.splits.speakers import without_bitrate_and_site
from tahqiq.quran.riwaya_names import may_be_a_surname, riwaya_called

Words = tuple[str, ...]

_WORD = re.compile(r"[^\s_.,;:()\[\]/\\+&-]+")
_NUMBERED = re.compile(r"([^\W\d]{3,})(\d{1,4})")
_NO_NAME = re.compile(
    r"[ae](l|[dnrstz]|[dst]h)|i?bi?n|بن|with|sh[ae][iy]?kh|(ال)?شيخ|studio|live|new|old|copy|hq"
)
_FIRST_HALF = re.compile("abd[aeiou]{0,2}[lnrsz]?|عبد")
_RESPELLINGS = (
    ("^(abd)[aeiou]*l?|^(عبد)ال", r"\1\2"),
    ("^([ae]l|ال)(?=...)", ""),
    ("ee|y", "i"),
    ("o", "u"),
    ("(?<=[ae])h$", ""),
    (r"(\D)\1+", r"\1"),
)
_COMMON = (
    "muhammad mohamed ahmad mahmoud ali abdul abdullah abdulrahman abu ibrahim omar yusuf khalid "
    "محمد أحمد محمود علي عبدالله reciter reader qari speaker user channel"
)
"""So many people go by these that one of them tells nothing about a longer name."""
_LETTERS_TO_ALLOW_A_SLIP = 5


class LikeNames:
    """Finds the names that have all the words of a given name, or whose words it all has."""

    def __init__(self, names: Iterable[str]) -> None:
        forms = [(words, name) for name in sorted(set(names)) for words in _forms(name)]
        self._by_whole: defaultdict[str, list[tuple[Words, str]]] = defaultdict(list)
        self._by_word: defaultdict[str, list[tuple[Words, str]]] = defaultdict(list)
        self._by_rarest_word: defaultdict[str, list[tuple[Words, str]]] = defaultdict(list)
        for words, name in forms:
            self._by_whole[_consonants("".join(words))].append((words, name))
            for word in words:
                self._by_word[_consonants(word)].append((words, name))
        for words, name in forms:
            if _is_distinctive(words):
                self._by_rarest_word[self._rarest(words)].append((words, name))

    def of(self, name: str) -> list[str]:
        return sorted({like for words in _forms(name) for like in self._like(words)})

    def _like(self, words: Words) -> Iterator[str]:
        whole = "".join(words)
        for other, name in self._by_whole[_consonants(whole)]:
            is_run_together = whole.isalpha() and whole == "".join(other)
            if is_run_together or (_has_all(words, other) and _has_all(other, words)):
                yield name
        if _is_distinctive(words):
            longer = self._by_word[self._rarest(words)]
            yield from (name for other, name in longer if _has_all(other, words))
        for word in words:
            shorter = self._by_rarest_word[_consonants(word)]
            yield from (name for other, name in shorter if _has_all(words, other))

    def _rarest(self, words: Words) -> str:
        return min(map(_consonants, words), key=lambda key: len(self._by_word[key]))


def _forms(name: str) -> set[Words]:
    """Returns the words of a whole path, and those of the last folder that names somebody."""
    folders = [_words(folder) for folder in name.split("/")]
    named = [words for words in folders if any(map(str.isalpha, words))]
    whole = tuple(word for words in folders for word in words)
    return {words for words in (whole, *named[-1:]) if words}


def _words(folder: str) -> Words:
    words: list[str] = []
    for part in _WORD.findall(without_edition(without_bitrate_and_site(folder))):
        for word in filter(_is_a_name, map(letters_of, _parted(part))):
            if words and _FIRST_HALF.fullmatch(words[-1]):
                words[-1] += word
            else:
                words.append(word)
    return tuple(map(_respelled, words))


def _parted(part: str) -> list[str]:
    """Parts `AbdulBasit` and `Husary2`, but not an id that mixes letters and digits."""
    if numbered := _NUMBERED.fullmatch(part):
        return [*_parted(numbered[1]), numbered[2]]
    return re.split("(?<=[a-z])(?=[A-Z][a-z])", part) if part.isalpha() else [part]


@lru_cache(4096)
def _is_a_name(word: str) -> bool:
    if not without_edition(word).strip() or _NO_NAME.fullmatch(word):
        return False
    riwaya = riwaya_called(word) if word.isalpha() else None
    return riwaya is None or may_be_a_surname(riwaya, "")


@lru_cache(4096)
def _respelled(word: str) -> str:
    """Evens out the usual ways to write an Arabic name in Latin letters. An id stays as it is."""
    if word.isalpha() and len(word) > 2:
        for pattern, spelling in _RESPELLINGS:
            word = re.sub(pattern, spelling, word)
    return word


def _consonants(word: str) -> str:
    return re.sub("[aeiu]", "", word) if word.isalpha() else word


def _has_all(words: Words, wanted: Words) -> bool:
    if _numbers(wanted) not in ([], _numbers(words)):
        return False
    left = list(words)
    for word in wanted:
        if (same := next((own for own in left if _is_same(own, word)), None)) is None:
            return False
        left.remove(same)
    return True


def _numbers(words: Words) -> list[str]:
    return [word for word in words if word.isdecimal()]


def _is_same(one: str, other: str) -> bool:
    """Lets two spellings of a long word differ in one vowel."""
    return one == other or (
        max(len(one), len(other)) >= _LETTERS_TO_ALLOW_A_SLIP
        and _consonants(one) == _consonants(other)
        and Levenshtein.distance(one, other) == 1
    )


def _is_distinctive(words: Words) -> bool:
    return any(not (word.isdecimal() or _has_all(_words_in_common(), (word,))) for word in words)


@lru_cache(1)
def _words_in_common() -> Words:
    return tuple(_respelled(letters_of(word)) for word in _COMMON.split())
