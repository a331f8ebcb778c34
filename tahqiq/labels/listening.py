"""Gathering evidence about clips, of whichever kind the listener can give."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tahqiq.config.labels import LabelsConfig
from tahqiq.core.clips import Clip, Numbering, Riwaya
from tahqiq.core.evidence import Check, Evidence
from tahqiq.labels import fit, transcripts
from tahqiq.labels.candidates import Candidate, Formulas, candidates
from tahqiq.labels.hearing import Ask, Hearing
from tahqiq.labels.numbering import ballot
from tahqiq.labels.openings import (
    OPENING_SECONDS,
    formulas_by_scores,
    formulas_in,
    opening_of,
    probes,
)
from tahqiq.labels.pace import AS_EXPECTED
from tahqiq.labels.weighing import Weighing, weigh
from tahqiq.stages.stage import Work

ARABIC = "ar"

DEFAULT_RULES = LabelsConfig()
"""What is listened to must not depend on the config's thresholds."""


class Listening:
    """A partition's clips, to which each question adds evidence. No clips, no model."""

    def __init__(self, work: Work, clips: Sequence[Clip]) -> None:
        self._hearing = Hearing(work)
        self._clips = {clip.id: clip for clip in clips}

    @property
    def clips(self) -> list[Clip]:
        return list(self._clips.values())

    def hear_openings(self, clips: Sequence[Clip]) -> None:
        self._hear_openings(clips, OPENING_SECONDS)
        # A slow reciter's isti'adha, and the pause after it, can leave no room for the basmala.
        cut_short = [
            clip
            for clip in clips
            if clip.seconds > OPENING_SECONDS
            and formulas_in(self._clips[clip.id].evidence, DEFAULT_RULES.min_formula_score)
            == Formulas(has_istiadha=True)
        ]
        self._hear_openings(cut_short, 2 * OPENING_SECONDS)

    def _hear_openings(self, clips: Sequence[Clip], seconds: float) -> None:
        description = "Listening for formulas"
        if clips and self._hearing.can_score:
            asks = [Ask(clip, probes(), seconds=seconds) for clip in clips]
            for clip, scores in zip(clips, self._hearing.score(asks, description), strict=True):
                self._add(clip, opening=opening_of(scores))
        else:
            texts = self._hearing.transcribe(clips, ARABIC, description, seconds)
            for clip, text in zip(clips, texts, strict=True):
                self._add(clip, opening_transcript=text)

    def take_votes(self, clips: Sequence[Clip]) -> None:
        """A clip abstains if it fits neither numbering."""
        description = "Voting on the numbering"
        if clips and self._hearing.can_score:
            weighings = [self._weighing(clip, list(ballot(clip).values())) for clip in clips]
            weigh(self._hearing, weighings, description)
            for each in weighings:
                self._add(each.clip, vote=_vote_by_scores(each))
        else:
            texts = self._hearing.transcribe(clips, ARABIC, description)
            for clip, text in zip(clips, texts, strict=True):
                self._add(clip, vote=_vote_by_transcript(clip, text))

    def check_labels(self, clips: Sequence[Clip], numbering: Numbering) -> None:
        description = "Checking labels"
        near = {clip.id: candidates(clip.claim, numbering) for clip in clips}
        clips = [clip for clip in clips if near[clip.id]]
        if clips and self._hearing.can_score:
            weighings = [self._weighing(clip, near[clip.id]) for clip in clips]
            weigh(self._hearing, weighings, description)
            for each in weighings:
                readings = tuple(each.readings.values())
                self._add(each.clip, check=Check.SCORES, opening=each.opening, readings=readings)
        else:
            self.transcribe(clips, ARABIC, check=Check.TRANSCRIPT)
        for clip in clips:
            self._add(clip, numbering=numbering)

    def transcribe(
        self, clips: Sequence[Clip], language: str | None, check: Check | None = None
    ) -> None:
        texts = self._hearing.transcribe(clips, language, "Transcribing")
        for clip, text in zip(clips, texts, strict=True):
            self._add(clip, transcript=text, **({"check": check} if check else {}))

    def _weighing(self, clip: Clip, near: Sequence[Candidate]) -> Weighing:
        evidence = self._clips[clip.id].evidence
        opening = evidence.opening if evidence else None
        return Weighing(clip, near, opening, needs_opening=opening is None)

    def _add(self, clip: Clip, **heard: Any) -> None:
        clip = self._clips[clip.id]
        evidence = clip.evidence or Evidence(model=self._hearing.identity)
        self._clips[clip.id] = replace(clip, evidence=replace(evidence, **heard))


def _vote_by_scores(weighing: Weighing) -> Numbering | None:
    formulas = formulas_by_scores(weighing.opening, DEFAULT_RULES.min_formula_score)
    readings = weighing.readings
    fitting = {
        numbering: fit.score(reading)
        for numbering, claim in ballot(weighing.clip).items()
        if (reading := readings.get(claim.after(formulas)))
        and fit.fit(reading, AS_EXPECTED) >= DEFAULT_RULES.min_fit
    }
    return _winner(fitting)


def _vote_by_transcript(clip: Clip, transcript: str) -> Numbering | None:
    formulas, riwaya = transcripts.formulas_in(transcript), clip.claim.riwaya or Riwaya.HAFS
    fitting = {
        numbering: -distance
        for numbering, claim in ballot(clip).items()
        if (distance := transcripts.distance(transcript, claim.after(formulas), riwaya))
        <= DEFAULT_RULES.max_distance
    }
    return _winner(fitting)


def _winner(scores: dict[Numbering, float]) -> Numbering | None:
    best = [numbering for numbering, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None
