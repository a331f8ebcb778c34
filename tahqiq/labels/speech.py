"""Labels speech in any language, and cuts what is too long. Its text is kept as it is written."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

import numpy as np
from rapidfuzz.distance import Levenshtein

from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Clip, Label, TimedWord
from tahqiq.core.evidence import Check, Evidence, Span
from tahqiq.core.items import Reason
from tahqiq.core.names import comma_separated, letters_of
from tahqiq.labels.pieces import SHORTEST_BREATH, Piece, cut_up, within
from tahqiq.labels.recitation import UNSURE
from tahqiq.labels.word_times import words_in

FEW_WORDS = "few_words"

_LEAST_RISE_OF_SPEECH_DB = 3.5
_SECONDS_WITHOUT_WORDS = 5
_LEAST_BYTES_A_SECOND = 1.5
"""English has about 12. Bytes of UTF-8 allow for scripts in which a character says more."""
_WORDS_A_SECOND = 2.5
_WORDS_FOR_A_CHARACTER = 2
"""A number or a symbol may stand for this much speech."""
_SECONDS_OF_AN_ASIDE = 1.0


def given_text(clip: Clip) -> str:
    return " ".join((clip.claim.text or "").split())


def text_of(clip: Clip) -> str:
    """Returns the given text, or else the listener's."""
    return given_text(clip) or " ".join(((clip.evidence or Evidence()).transcript or "").split())


def label_speech(clip: Clip, rules: LabelsConfig, max_seconds: float) -> list[Clip]:
    """Returns the clip with its label or rejection, or in its place the pieces cut from it."""
    text, evidence, is_given = text_of(clip), clip.evidence or Evidence(), bool(given_text(clip))
    if not (is_given or letters_of(text)):
        detail = "It has no transcript, and no words were heard. Add one if it holds speech."
        return [clip.rejected(Reason.NO_LABEL, detail)]
    rise = clip.sound.rise_db if clip.sound else None
    if rise is not None and rise < _LEAST_RISE_OF_SPEECH_DB:
        detail = f"It is steady noise or hum, which never rises by over {rise:.1f} dB. Remove it."
        return [clip.rejected(Reason.SILENT, detail)]
    if evidence.check == Check.ALIGNMENT and not evidence.spans:
        return [clip.rejected(Reason.SILENT, "The aligner hears no speech in it. Remove it.")]
    clip = clip if is_given else clip.flagged("machine_transcript")
    if evidence.check == Check.TRANSCRIPT:
        apart = Levenshtein.normalized_distance(
            letters_of(text), letters_of(evidence.transcript or "")
        )
        if is_given and apart > rules.max_transcript_distance:
            detail = (
                f"What was heard is {apart:.2f} edits a letter from its transcript. "
                "Correct the transcript, or raise labels.max_transcript_distance."
            )
            return [clip.rejected(Reason.WRONG_LABEL, detail)]
    if evidence.spans:
        return _TimedText(clip, evidence, rules).labelled(max_seconds)
    return [_with_label(clip, Label(text=text, is_listened=bool(evidence.check)))]


def _with_label(clip: Clip, label: Label) -> Clip:
    """Labels the clip. Far too little text is kept only where listening bears out a given one."""
    clip = replace(clip, label=label)
    least = _LEAST_BYTES_A_SECOND * (clip.seconds - _SECONDS_WITHOUT_WORDS)
    if len(letters_of(label.text).encode()) >= least:
        return clip
    if label.is_listened and given_text(clip):
        return clip.flagged(FEW_WORDS)
    return clip.flagged(FEW_WORDS).rejected(
        Reason.WRONG_LABEL,
        f"Its text is far too short for {clip.seconds:.0f} s of sound, so words seem to be "
        "missing. Complete the transcript, or accept it in `tahqiq review`.",
    )


class _TimedText:
    """Gives every word of a clip's text a span, and counts the words that each span gets wrong."""

    def __init__(self, clip: Clip, evidence: Evidence, rules: LabelsConfig) -> None:
        self._clip, self._evidence, self._rules = clip, evidence, rules
        self._words, self._unspelled = words_in(text_of(clip)), set(evidence.unspelled)
        self._errors: dict[Span, int] = {}
        self._spans: list[Span] = []
        others: list[Span] = []
        turn, end = 0, 0.0
        last = Span(position=len(self._words), start=clip.seconds, end=clip.seconds, score=0)
        for span in (*evidence.spans, last):
            if span.position is None:
                others.append(span)
                continue
            self._spans += self._gap(range(turn, span.position), others, end, span.start)
            if span is not last:
                self._spans.append(span)
            # A word may reach into the sound of a neighbour that the model cannot spell.
            beside = self._unspelled & {span.position - 1, span.position + 1}
            is_excused = any(letters_of(self._words[at]) for at in beside)
            self._errors[span] = span.score < rules.min_fit and not is_excused
            turn, end, others = span.position + 1, span.end, []

    def labelled(self, max_seconds: float) -> list[Clip]:
        if self._clip.seconds <= max_seconds:
            return [self._judged(self._clip, self._spans)]
        edges = [at for at, pair in enumerate(pairwise(self._spans), 1) if _parts_an_aside(*pair)]
        runs = (self._spans[a:b] for a, b in pairwise([0, *edges, len(self._spans)]))
        pieces = [piece for run in runs for piece in within(run, max_seconds)]
        return list(map(self._judged, cut_up(self._clip, pieces), pieces))

    def _gap(
        self, unheard: range, others: Sequence[Span], start: float, end: float
    ) -> Iterator[Span]:
        """Shares a gap's other speech among its words, or else all of it, lest it be cut."""
        unspelled = [self._words[at].strip() for at in unheard if at in self._unspelled]
        extra = round(_WORDS_A_SECOND * sum(other.end - other.start for other in others))
        if others:
            start, end = others[0].start, others[-1].end
        if others and not unheard:
            yield (span := replace(others[0], end=end))
            self._errors[span] = max(extra, 1)
        excused = len(unheard) + _WORDS_FOR_A_CHARACTER * sum(map(len, unspelled))
        edges = np.linspace(start, end, len(unheard) + 1).round(3).tolist()
        for at, (first, last) in zip(unheard, pairwise(edges), strict=True):
            yield (span := Span(position=at, start=first, end=last, score=0.0))
            surplus = max(extra - excused, 0) if at == unheard.start else 0
            self._errors[span] = (at not in self._unspelled) + surplus

    def _judged(self, clip: Clip, spans: Piece) -> Clip:
        said = [(span, span.position) for span in spans if span.position is not None]
        text, zero = "".join(self._words[at] for _, at in said).strip(), 0.0
        if clip.origin:
            zero, is_given = clip.origin.start, bool(given_text(clip))
            heard = replace(clip.evidence or Evidence(), transcript=None if is_given else text)
            claim = replace(clip.claim, text=text if is_given else None)
            clip = replace(clip, claim=claim, evidence=replace(heard, unspelled=()))
            clip = replace(clip, id=f"{clip.id}/{round(1000 * zero):08}")
        if not said:
            detail = "This speech is not in the transcript. Add its words to keep it."
            return clip.rejected(Reason.OTHER_SPEECH, detail)
        timed = tuple(
            TimedWord(
                text=self._words[at].strip(),
                start=round(span.start - zero, 3),
                end=round(span.end - zero, 3),
                score=span.score,
            )
            for span, at in said
        )
        label = Label(text=text, is_listened=bool(self._evidence.check), words=timed)
        if self._evidence.check != Check.ALIGNMENT:
            return _with_label(clip, label)
        checked = [(s.score, len(self._words[at])) for s, at in said if at not in self._unspelled]
        fit = round(fmean(*zip(*checked, strict=True)), 3) if checked else None
        errors = sum(self._errors[span] for span in spans)
        faults = [self._name(span, zero) for span in spans if self._errors[span]]
        # One word may be a name that the model does not know, or an abbreviation.
        if errors > max(self._rules.max_word_error * len(said), len(checked) > 1):
            return clip.rejected(
                Reason.WRONG_LABEL,
                f"The sound differs from the transcript at {comma_separated(faults)}. "
                "Correct the transcript, or raise labels.max_word_error.",
            )
        return _with_label(clip.flagged(UNSURE) if errors else clip, replace(label, fit=fit))

    def _name(self, span: Span, zero: float) -> str:
        if span.position is None:
            return f"other speech from {span.start - zero:.1f} s"
        return f'"{self._words[span.position].strip():.40}"'


def _parts_an_aside(before: Span, after: Span) -> bool:
    """Tells whether a pause lies between two spans, of which one is much other speech."""
    return after.start - before.end >= SHORTEST_BREATH and any(
        span.position is None and span.end - span.start >= _SECONDS_OF_AN_ASIDE
        for span in (before, after)
    )
