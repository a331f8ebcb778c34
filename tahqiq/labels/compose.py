"""Writes out the label of a passage."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain

from tahqiq.config import Config
from tahqiq.config.readings import available, reading_of
from tahqiq.core.clips import Clip, Label, Numbering, Riwaya, TimedWord
from tahqiq.core.evidence import Span
from tahqiq.labels.claims import Excerpt, Formulas, claimed, quoted
from tahqiq.labels.spans import confidence_of, fit_of
from tahqiq.quran.formulas import OPENING, said_at, text_among
from tahqiq.quran.mushaf import BASMALA
from tahqiq.quran.spelling import folded
from tahqiq.quran.text import Passage, Place, Word, place_of, words_at


def label_for(
    config: Config,
    riwaya: Riwaya,
    numbering: Numbering | Riwaya,
    sura: int,
    aya: int,
    aya_end: int | None = None,
    has_basmala: bool = False,
    has_istiadha: bool = False,
) -> Label:
    """Returns the label of a passage, or raises `ValueError` if there is none.

    A riwaya in place of the numbering stands for the one that it follows.
    """
    numbering = numbering.numbering if isinstance(numbering, Riwaya) else numbering
    passage = Passage(numbering, sura, aya, aya_end or aya)
    if not passage.exists:
        raise ValueError(f"there is no {passage} in the {numbering.title()} numbering")
    return label_of(config, riwaya, Excerpt(passage).after(Formulas(has_istiadha, has_basmala)))


def claimed_label(config: Config, clip: Clip, numbering: Numbering) -> Label | None:
    """Returns the label that a recitation would have if its source were right."""
    is_sentence = any(s.name == clip.source and s.has_trusted_text for s in config.sources)
    claim = quoted(clip.claim) if is_sentence else claimed(clip.claim, numbering)
    riwaya = clip.claim.riwaya or Riwaya.HAFS
    return label_of(config, riwaya, claim) if claim and riwaya in available(config) else None


def spelled(config: Config, word: Word) -> str:
    return word.imlai if config.text.is_everyday else _folded(word.diacritized)


_folded = cache(folded)


def label_of(config: Config, riwaya: Riwaya, excerpt: Excerpt) -> Label:
    """Writes out words that have no times."""
    passage, own, reading = excerpt.passage, excerpt.positions, reading_of(config, riwaya)
    words, is_part = excerpt.words(reading), own != passage.positions
    return Label(
        text=" ".join(spelled(config, word) for word in words),
        text_diacritized=" ".join(word.diacritized for word in words),
        numbering=passage.numbering,
        sura=passage.sura,
        aya=passage.aya,
        aya_end=passage.aya_end,
        has_basmala=excerpt.formulas.has_basmala or excerpt.starts_with_basmala,
        has_istiadha=excerpt.formulas.has_istiadha,
        word=place_of(own[0], passage.numbering, reading).word if is_part else None,
        word_end=place_of(own[-1], passage.numbering, reading).word if is_part else None,
    )


def label_of_spans(
    config: Config,
    riwaya: Riwaya,
    numbering: Numbering,
    spans: Sequence[Span],
    claim: range | None,
    start: float = 0.0,
) -> Label:
    """Writes out the words that were heard, which lie in one surah, timed from `start`.

    The basmala counts as an ayah only if it is in `claim`.
    """
    reading = reading_of(config, riwaya)
    positions = [span.position for span in spans if span.position is not None]
    words, own = said_at(positions, reading), {*text_among(positions, claim)}
    places = {at: place_of(at, numbering, reading) for at in own}
    first, last = places[min(own)], places[max(own)]
    passage = Passage(numbering, first.sura, first.aya, last.aya)
    is_part = len(own) < len(words_at(passage.positions, reading))
    timed = (
        _timed(spelled(config, word), span, places.get(at), start)
        for word, span, at in zip(words, spans, positions, strict=True)
    )
    return Label(
        text=" ".join(spelled(config, word) for word in words),
        text_diacritized=" ".join(word.diacritized for word in words),
        numbering=numbering,
        sura=passage.sura,
        aya=passage.aya,
        aya_end=passage.aya_end,
        has_basmala=BASMALA.start in positions,
        has_istiadha=OPENING.start in positions,
        is_listened=True,
        word=first.word if is_part else None,
        word_end=last.word if is_part else None,
        fit=fit_of(spans),
        confidence=confidence_of(spans),
        words=tuple(chain(*timed)),
    )


def _timed(text: str, span: Span, place: Place | None, origin: float) -> Iterator[TimedWord]:
    """Shares the span out evenly in the few cases where one word is written as two."""
    parts = text.split()
    start, step = span.start - origin, (span.end - span.start) / len(parts)
    for index, part in enumerate(parts):
        yield TimedWord(
            text=part,
            aya=place.aya if place else None,
            word=place.word if place else None,
            start=round(start + index * step, 3),
            end=round(start + (index + 1) * step, 3),
            score=span.score,
            sura=place.sura if place else None,
            confidence=None if span.confidence is None else span.confidence ** (1 / len(parts)),
        )
