"""Tells what the names of files and members mean, orders them, and shows them in messages."""

import re
import unicodedata
from collections.abc import Iterable

VIDEO_EXTENSIONS = (
    *("mp4", "mkv", "mov", "m4v", "avi", "mpeg", "mpg", "wmv", "asf", "flv", "ogv", "vob", "mxf"),
    *("ts", "mts", "m2ts"),
)
AUDIO_EXTENSIONS = (
    *("mp3", "wav", "flac", "ogg", "opus", "m4a", "aac", "oga", "webm", "mp4", "m4b", "mka"),
    *("mp2", "wma", "aif", "aiff", "aifc", "caf", "amr", "3gp", "au", "wv", "ape", "spx", "wave"),
    *("3ga", "3gpp", "3g2", "awb", "ac3", "eac3", "dts", "mpga", "weba", "ra", "rm", "sph", "nist"),
    *("w64", "rf64", "bwf", "snd", "voc", "gsm", "shn", "tta", "mpc", "dsf", "dss"),
    *VIDEO_EXTENSIONS,
)
"""Of files that share a stem, the one whose extension comes first here keeps it as its id."""
_LONGEST_LIST, _AT_EACH_END = 16, 5
_LITTER = {".ds_store", "thumbs.db", "desktop.ini", "__macosx"}
_ARTICLE = re.compile("[ae](l|[dnrstz]|[dst]h)")
_EDITION = re.compile(
    r"(?<![a-z\d])(\d{1,4}[ _-]?k(bps|bit|bs?|hz)?|(cd|dis[ck]|part|vol)[ _-]?\d+|mp3s?|wavs?|flac"
    r"|audios?|data|files|clips|recordings|recitations?|quran|aya[ht]?s?|verses?|sura[ht]?s?|by"
    r"|mur[ae]t+al|muj[ae]w+ad|mual+im|teacher|hadr|hafs|warsh|مرتل|مجود)(?![a-z\d])",
    re.IGNORECASE,
)


def is_litter(name: str) -> bool:
    """Says whether a file or member is one that an operating system leaves behind."""
    return any(part.startswith("._") or part.lower() in _LITTER for part in name.split("/"))


def is_audio(name: str) -> bool:
    stem, _, extension = name.rpartition(".")
    return bool(stem) and extension.lower() in AUDIO_EXTENSIONS and not is_litter(name)


def is_video(name: str) -> bool:
    """Says whether it may hold no sound, as a robot's cameras are `0.mp4` and `1.mp4`."""
    return name.rpartition(".")[2].lower() in VIDEO_EXTENSIONS


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def caseless(name: str) -> str:
    """Folds a file's name, as Windows ignores its letter case and macOS decomposes its letters."""
    return unicodedata.normalize("NFC", name).casefold()


def natural_order(name: str) -> tuple[list[str | int], str]:
    """Returns a sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]{1,30})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def printable(name: str) -> str:
    """Writes bytes that are not UTF-8 as `\\xNN`, as no table or manifest could hold them."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def comma_separated(names: Iterable[str]) -> str:
    """Lists every name. Whoever shows a long list may cut it with `shortened`."""
    return printable(", ".join(names))


def shortened(text: str, whole_in: str) -> str:
    """Cuts the middle out of a long list in a text, and says where the whole list is."""
    parts = text.split(", ")
    if len(parts) <= _LONGEST_LIST:
        return text
    start, end = (", ".join(some) for some in (parts[:_AT_EACH_END], parts[-_AT_EACH_END:]))
    return f"{start} … {end} (The whole list is in {whole_in}.)"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def letters_of(text: str) -> str:
    """Returns the letters and digits of any script, without case, accents or Arabic's vowels."""
    plain = unicodedata.normalize("NFKD", text).casefold()
    return "".join(
        c for c in plain if unicodedata.category(c)[0] in "LMN" and not unicodedata.combining(c)
    )


def consonants_of(name: str) -> str:
    """Returns what the spellings of an Arabic name share, as `Al-Minshawy` and `Menshawi` do."""
    words = (letters_of(word) for word in re.split(r"[\s_.-]+", name))
    letters = "".join(word for word in words if not _ARTICLE.fullmatch(word))
    consonants = re.sub("[aeiouwy]", "", re.sub("^[ae]l|(?<=[ae])h$", "", letters))
    return re.sub(r"(\D)\1+", r"\1", consonants)


def is_edition(folder_name: str) -> bool:
    """Says whether it tells only how something was recorded or stored, and so names nobody."""
    return not letters_of(without_edition(folder_name)) and not folder_name.isdecimal()


def without_edition(name: str) -> str:
    """Drops the words for a bitrate, a format, a disc or a style of reciting."""
    return _EDITION.sub(" ", name)
