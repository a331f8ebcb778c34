"""Labels speech in any language, and cuts what is too long. Its text is kept as it is written."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise, starmap
from statistics import fmean

import numpy as np
from rapidfuzz.distance import Levenshtein

from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Clip, Label, TimedWord
from tahqiq.core.evidence import Check, Evidence, Span
from tahqiq.core.items import Reason
from tahqiq.core.names import comma_separated, letters_of
from tahqiq.labels.pieces import SHORTEST_BREATH, Piece, cut_up, within
from tahqiq.labels.recitation import LABEL_UNSURE
from tahqiq.labels.spoken import sentence_starts
from tahqiq.labels.word_times import words_in

FEW_WORDS = "few_words"

_LEAST_RISE_OF_SPEECH_DB = 3.5
_SECONDS_WITHOUT_WORDS = 5
_LEAST_BYTES_A_SECOND = 1.5
"""English has about 12. Bytes of UTF-8 allow for scripts in which a character says more."""
_WORDS_A_SECOND = 2.5
_WORDS_FOR_A_CHARACTER = 2
"""A number or a symbol may stand for this much speech."""
_SECONDS_OF_AN_ASIDE = 0.25
_WORDS_OF_A_FLAW = 3
"""So many wrong words close together are cut out of a long recording."""
_WORDS_OF_A_SLIP = 4
_WORDS_JUDGED_TOGETHER = 20
"""The share of wrong words is taken among so many in a row, lest a long text hide a wrong line."""
_SECONDS_OF_NO_WORD = 0.12


def given_text(clip: Clip) -> str:
    return " ".join((clip.claim.text or "").split())


def label_speech(clip: Clip, rules: LabelsConfig, max_seconds: float) -> list[Clip]:
    """Returns the clip with its label or rejection, or in its place the pieces cut from it."""
    evidence, is_given = clip.evidence or Evidence(), bool(given_text(clip))
    text = given_text(clip) or " ".join((evidence.transcript or "").split())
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
        self._words, self._unspelled = words_in(given_text(clip)), set(evidence.unspelled)
        self._errors: dict[Span, int] = {}
        self._unheard: set[Span] = set()
        self._slips: set[Span] = set()
        self._spans: list[Span] = []
        self._unclear, self._is_checked = set(evidence.unclear), evidence.check == Check.ALIGNMENT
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
        starts = sentence_starts(self._clip.claim.text or "", self._words)
        in_sentences = set(range(len(self._words))) - starts
        is_short = self._clip.seconds <= max_seconds
        if not (spans := [*self._without_the_unsaid(starts, least_edges=2 if is_short else 1)]):
            return [self._judged(self._clip, self._spans, True)]
        if is_short:
            return [self._judged(self._clip, spans, False)]
        pieces, flaws = [], []
        for run, is_flawed in self._around_flaws(spans, in_sentences, max_seconds):
            pieces += (own := within(run, max_seconds, in_sentences))
            flaws += [is_flawed] * len(own)
        return list(map(self._judged, cut_up(self._clip, pieces), pieces, flaws))

    def _without_the_unsaid(self, starts: set[int], least_edges: int) -> Iterator[Span]:
        """Leaves out what only the text has, such as a heading or a line that was skipped.

        Inside a sentence, and in a single word at its edge, the model may be the one at fault.
        So many of the two ends of such words must lie between sentences.
        """

        def is_unsaid(span: Span) -> bool:
            is_squeezed = self._errors[span] and span.end - span.start < _SECONDS_OF_NO_WORD
            return span.position is not None and bool(is_squeezed or span in self._unheard)

        for are_unsaid, group in groupby(self._spans, is_unsaid):
            run = list(group)
            edges = len(starts & {run[0].position, (run[-1].position or 0) + 1})
            is_apart = edges >= least_edges and edges + len(run) >= 3
            if not (are_unsaid and self._is_checked and is_apart):
                yield from run

    def _around_flaws(
        self, spans: Piece, in_sentences: set[int], max_seconds: float
    ) -> Iterator[tuple[Piece, bool]]:
        """Parts off each aside and run of wrong words, with the rest of its sentence."""
        flawed = {at for at, span in enumerate(spans) if _is_an_aside(span) and self._wrong(span)}
        wrong = [at for at, span in enumerate(spans) if self._is_checked and self._wrong(span)]
        for near in np.split(np.array(wrong), np.flatnonzero(np.diff(wrong) > 2) + 1):
            if sum(self._wrong(spans[at]) for at in near) >= _WORDS_OF_A_FLAW:
                flawed.update(range(near[0], near[-1] + 1))
        parts = _sentences(spans, in_sentences, max_seconds)
        for is_flawed, group in groupby(parts, lambda part: not flawed.isdisjoint(part)):
            yield [spans[at] for part in group for at in part], is_flawed

    def _wrong(self, span: Span) -> int:
        """Counts a span's wrong words, but for those that the model may have misheard."""
        return 0 if span.position in self._unclear or span in self._slips else self._errors[span]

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
            beside = {unheard.start - 1, unheard.start} - {-1, len(self._words)}
            if beside <= self._unclear and extra <= _WORDS_OF_A_SLIP:
                self._slips.add(span)
        excused = len(unheard) + _WORDS_FOR_A_CHARACTER * sum(map(len, unspelled))
        edges = np.linspace(start, end, len(unheard) + 1).round(3).tolist()
        for at, (first, last) in zip(unheard, pairwise(edges), strict=True):
            yield (span := Span(position=at, start=first, end=last, score=0.0))
            if not others:
                self._unheard.add(span)
            surplus = max(extra - excused, 0) if at == unheard.start else 0
            self._errors[span] = (at not in self._unspelled) + surplus

    def _judged(self, clip: Clip, spans: Piece, is_flawed: bool) -> Clip:
        said = [(span, span.position) for span in spans if span.position is not None]
        text, zero = "".join(self._words[at] for _, at in said).strip(), 0.0
        if clip.origin:
            zero, claim = clip.origin.start, replace(clip.claim, text=text)
            heard = Evidence(aligner=self._evidence.aligner, check=self._evidence.check)
            clip = replace(clip, claim=claim, evidence=replace(heard, model=self._evidence.model))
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
        if not self._is_checked:
            return _with_label(clip, label)
        checked = [(s.score, len(self._words[at])) for s, at in said if at not in self._unspelled]
        fit = round(fmean(*zip(*checked, strict=True)), 3) if checked else None
        errors = np.convolve([*map(self._wrong, spans)], np.ones(_WORDS_JUDGED_TOGETHER)).max()
        allowed = self._rules.max_word_error * min(len(said), _WORDS_JUDGED_TOGETHER)
        faults = [self._name(span, zero) for span in spans if self._errors[span]]
        # One word may be a name that the model does not know, or an abbreviation.
        if is_flawed or errors > max(allowed, len(checked) > 1):
            return clip.rejected(
                Reason.WRONG_LABEL,
                f"The sound differs from the transcript at {comma_separated(faults)}. "
                f"Correct the transcript{'' if is_flawed else ', or raise labels.max_word_error'}.",
            )
        forms = self._evidence.spoken or self._words
        spoken = "".join(forms[at] for _, at in said).strip()
        label = replace(label, fit=fit, text_spoken=None if spoken == text else spoken)
        return _with_label(clip.flagged(LABEL_UNSURE) if faults else clip, label)

    def _name(self, span: Span, zero: float) -> str:
        if span.position is None:
            return f"other speech from {span.start - zero:.1f} s"
        return f'"{self._words[span.position].strip():.40}"'


def _sentences(spans: Piece, in_sentences: set[int], max_seconds: float) -> Iterator[range]:
    """Divides the spans at the pauses between sentences, and at any in one that is too long."""
    is_inside, pauses, ends = False, set(), [len(spans)]
    for at in range(len(spans) - 1, 0, -1):
        if spans[at].position is not None:  # Other speech goes by the word after it.
            is_inside = spans[at].position in in_sentences
        if spans[at].start - spans[at - 1].end >= SHORTEST_BREATH:
            pauses.add(at)
            if not is_inside:
                ends.append(at)
    for start, stop in pairwise([0, *reversed(ends)]):
        is_long = spans[stop - 1].end - spans[start].start > max_seconds
        edges = [at for at in range(start + 1, stop) if is_long and at in pauses]
        yield from starmap(range, pairwise([start, *edges, stop]))


def _is_an_aside(span: Span) -> bool:
    return span.position is None and span.end - span.start >= _SECONDS_OF_AN_ASIDE
