"""Asking a scorer about the candidates of clips, in as few passes as will do."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tahqiq.config.labels import LOWEST_FORMULA_SCORE
from tahqiq.core.clips import Clip, Riwaya
from tahqiq.core.evidence import Opening, Reading
from tahqiq.labels import fit
from tahqiq.labels.candidates import NO_FORMULAS, Candidate, Formulas
from tahqiq.labels.hearing import Ask, Hearing
from tahqiq.labels.openings import brief_probes, opening_of, probes
from tahqiq.labels.tracks import Track

_LOST_TRACK = 30.0
"""A track whose gain falls this far behind the best is not followed into the next window."""

_CLEAR_GAIN_PER_TOKEN, _CLEAR_LEAD = 1.2, 5.0
"""A first candidate that does this well needs no second opinion from the model's priors."""


@dataclass
class Weighing:
    """A question about one clip, and after `weigh` its answer."""

    clip: Clip
    candidates: Sequence[Candidate]
    """With no formulas, and the claim first."""
    opening: Opening | None
    needs_opening: bool
    """False if `opening` was heard beforehand."""
    tracks: list[Track] = field(default_factory=list)

    @property
    def readings(self) -> dict[Candidate, Reading]:
        return {
            candidate: reading
            for track in self.tracks
            for candidate in track.candidates
            if (reading := track.reading(candidate))
        }

    def new_tracks(self) -> list[Track]:
        """Adds the tracks that what is known of the opening calls for, and returns them."""
        wanted = dict.fromkeys(
            bare.after(formulas)
            for formulas in _possible_formulas(self.opening)
            for bare in [*self.candidates, Candidate(None)]
            if bare.passage or any(formulas)
        )
        known = {candidate for track in self.tracks for candidate in track.candidates}
        by_start = defaultdict(list)
        for each in wanted:
            if each not in known:
                by_start[each.formulas, each.passage and each.positions.start].append(each)
        tracks = [
            Track(group, self.clip.claim.riwaya or Riwaya.HAFS) for group in by_start.values()
        ]
        self.tracks += tracks
        return tracks

    @property
    def is_clear(self) -> bool:
        readings = self.readings
        if not readings:
            return True
        best, *others = sorted(readings, key=lambda candidate: -fit.score(readings[candidate]))
        reading, rivals = readings[best], [fit.score(readings[other]) for other in others]
        return (
            best.passage == self.candidates[0].passage
            and reading.gain >= _CLEAR_GAIN_PER_TOKEN * reading.tokens
            and fit.score(reading) - max(rivals, default=-math.inf) >= _CLEAR_LEAD
            and max(reading.head_gain, reading.tail_gain) < _CLEAR_LEAD
        )


def weigh(hearing: Hearing, weighings: Sequence[Weighing], description: str) -> None:
    # Few clips open with a formula, so those are asked about a second time, once that is known.
    for formulas in brief_probes(), probes():
        _follow(hearing, [(each, each.new_tracks()) for each in weighings], formulas, description)
    _take_priors(hearing, [each for each in weighings if not each.is_clear], description)


def _possible_formulas(opening: Opening | None) -> list[Formulas]:
    """Those that any allowed threshold could find."""
    if opening is None:
        return [NO_FORMULAS]
    fits = {
        Formulas(has_basmala=True): opening.basmala,
        Formulas(has_istiadha=True): opening.istiadha,
        Formulas(True, True): min(opening.istiadha, opening.basmala_after_istiadha),
    }
    return [NO_FORMULAS, *(each for each, own in fits.items() if own >= LOWEST_FORMULA_SCORE)]


def _follow(
    hearing: Hearing,
    jobs: list[tuple[Weighing, list[Track]]],
    formulas: tuple[str, ...],
    description: str,
) -> None:
    """Scores each clip's tracks through its windows, and `formulas` in the first of them."""
    window = 0
    while jobs := [job for job in jobs if job[1]]:
        asks = [
            _ask(hearing, each.clip, tracks, window, formulas * (each.needs_opening and not window))
            for each, tracks in jobs
        ]
        answers = hearing.score(asks, description)
        for (weighing, tracks), ask, scores in zip(jobs, asks, answers, strict=True):
            if of_formulas := scores[len(tracks) :]:
                weighing.opening = opening_of(of_formulas)
            is_last = ask.seconds is None
            for track, score in zip(tracks, scores, strict=False):
                track.extend(score, is_last_window=is_last)
            least = math.inf if is_last else max(track.gain for track in tracks) - _LOST_TRACK
            tracks[:] = [track for track in tracks if track.gain >= least and not track.is_over]
        window += 1


def _ask(
    hearing: Hearing, clip: Clip, tracks: Sequence[Track], window: int, formulas: tuple[str, ...]
) -> Ask:
    """A clip's windows are all of one length, so that the last is no sliver."""
    count = math.ceil(clip.seconds / hearing.window_seconds)
    seconds = clip.seconds / count
    texts = *(track.rest(seconds) for track in tracks), *formulas
    return Ask(clip, texts, window * seconds, seconds if window + 1 < count else None)


def _take_priors(hearing: Hearing, weighings: Sequence[Weighing], description: str) -> None:
    """The model expects some words whatever it hears, above all those it has just been given."""
    tracks = [[track for track in each.tracks if track.scored] for each in weighings]
    asks = [
        # After its end, a clip has nothing to hear.
        Ask(each.clip, tuple(track.scored for track in own), start=each.clip.seconds + 1)
        for each, own in zip(weighings, tracks, strict=True)
    ]
    for own, scores in zip(tracks, hearing.score(asks, description), strict=True):
        for track, score in zip(own, scores, strict=True):
            track.priors = score.words
