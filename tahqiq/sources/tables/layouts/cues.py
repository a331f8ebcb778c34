"""Parses the files that give a recording's text with its times: SubRip, WebVTT and TextGrid."""

import html
import re
from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from tahqiq.store.reading import lines_of

_TIME = r"(\d{1,4}(?::\d\d?){1,2}(?:[.,]\d{1,9})?)"
_TIMES = re.compile(rf"{_TIME} *--> *{_TIME}(?!\S)")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?\s([^<>]*+)>")
_MARKUP = re.compile(r"</?[a-zA-Z\d][^<>]*+>|\{\\[^{}]*+\}")
_TIMED_WORD = re.compile(r"<[\d:.]++><c>")
_DESCRIPTION = re.compile(r"\W*?(\[[^\[\]]*+\]|\([^()]*+\))\W*+|\W*+")
# Praat reads only the strings and the free-standing numbers, so its two text forms are one.
_PRAAT_VALUE = re.compile(r'"((?:[^"]++|"")*+)"|(?<!\S)([-+]?\d[\d.eE+-]*+)(?!\S)|![^\r\n]*+')
_WORDS_TIER = re.compile(r"(.* - )?words?", re.IGNORECASE)
_OTHER_TIER = re.compile(r"(.* - )?(phone(me)?s?|syllables?|notes?)", re.IGNORECASE)


class Cue(NamedTuple):
    place: str
    text: str
    start: str | None = None
    """It is written as the file has it, as `end` is. A text of the whole recording has neither."""
    end: str | None = None
    speaker: str | None = None
    fault: str | None = None


def subtitle_cues(text: str) -> Iterator[Cue]:
    """Reads SubRip and WebVTT, and passes over a cue that only describes a sound."""
    # In YouTube's automatic captions, a cue shows the line before it too, and a blank for none.
    is_rolling = bool(_TIMED_WORD.search(text))
    for number, times, lines in _blocks(text):
        place = f"line {number}"
        if not (match := _TIMES.match(times)):
            yield Cue(place, "", fault="its times are not like `00:01:02,500 --> 00:01:04,000`")
            continue
        marked = " ".join(lines[1:] if is_rolling else lines)
        voices = {html.unescape(name).strip() for name in _VOICE.findall(marked)}
        said = html.unescape(_MARKUP.sub("", marked)).strip()
        if not _DESCRIPTION.fullmatch(said[:1000]):
            yield Cue(place, said, match[1], match[2], voices.pop() if len(voices) == 1 else None)


def _blocks(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yields each line of times, with its number and the lines of text that follow it."""
    numbered = enumerate((line.rstrip("\n") for line in lines_of(text)), 1)
    for _, group in groupby(numbered, lambda pair: bool(pair[1])):
        block = list(group)
        starts = [at for at, (_, line) in enumerate(block) if "-->" in line]
        for start, end in zip(starts, [*starts[1:], len(block)], strict=False):
            lines = [line.strip() for _, line in block[start + 1 : end]]
            # Where no empty line parts two cues, the second one's number is not the first's text.
            if end < len(block) and lines and (lines[-1].isdecimal() or "" in lines[-2:-1]):
                lines.pop()
            yield block[start][0], block[start][1].strip(), lines


def textgrid_cues(text: str) -> list[Cue]:
    """Takes each tier for a speaker, as the Montreal Forced Aligner does.

    What that aligner writes has a tier of words instead, and those make one text.
    """
    try:
        tiers = list(_interval_tiers(text))
        words = [cue for name, cues in tiers if _WORDS_TIER.fullmatch(name) for cue in cues]
        words.sort(key=lambda cue: float(cue.start or 0))
    except ValueError:
        return [Cue("line 1", "", fault="it is not a whole TextGrid in one of Praat's text forms")]
    if words:
        return [Cue("its tier of words", " ".join(cue.text for cue in words))]
    return [cue for name, cues in tiers if not _OTHER_TIER.fullmatch(name) for cue in cues]


def _interval_tiers(text: str) -> Iterator[tuple[str, list[Cue]]]:
    found = (match for match in _PRAAT_VALUE.finditer(text) if match.lastindex)
    values = (match[2] or match[1].replace('""', '"') for match in found)

    def take(count: int) -> list[str]:
        taken = list(islice(values, count))
        if len(taken) < count:
            raise ValueError("The file ends too early")
        return taken

    _, kind, _, _, tiers = take(5)
    if kind != "TextGrid":
        raise ValueError("Praat saved some other object")
    for _ in range(int(tiers)):
        kind, name, _, _, size = take(5)
        items = [take(3 if kind == "IntervalTier" else 2) for _ in range(int(size))]
        if kind == "IntervalTier":
            cues = (
                Cue(f"tier {name:.60}, interval {n}", said, f"{float(start):.3f}", end, name)
                for n, (start, end, said) in enumerate(items, 1)
            )
            yield name, [cue for cue in cues if cue.text.strip()]
