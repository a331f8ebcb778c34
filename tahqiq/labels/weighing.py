"""Asking a scorer about a clip's candidates, and boiling its answers down to readings.

Candidates that start at the same word are prefixes of one text, a track, which is scored once.
In a clip longer than the model's window, a track goes on from the word where the last window
left it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from tahqiq.clips import Clip, Riwaya
from tahqiq.config.labels import LOWEST_FORMULA_SCORE
from tahqiq.labels.candidates import NO_FORMULAS, Candidate, Formulas
from tahqiq.labels.evidence import Opening, Reading
from tahqiq.labels.limits import FRAMES_PER_RECITED_CHARACTER, FRAMES_PER_SECOND
from tahqiq.labels.openings import opening_of, probes
from tahqiq.listen.hearing import Ask, Hearing
from tahqiq.listen.interface import TextScore
from tahqiq.quran.formulas import CLOSING
from tahqiq.quran.mushaf import starts_of
from tahqiq.quran.text import spoken, words_at

TOKEN_COST = 3.0
"""Between what a token costs when it was said (about 1) and when it was not (about 4.5).

Adding it back for each token makes texts of any length comparable: a sum alone favours the
shortest, and a mean the longest, whose later words the model can guess.
"""

_SEQUEL_WORDS = 2
_DOUBTFUL_COST = 1.8
"""A clip whose best tokens cost more than this is also weighed against the model's prior."""

_LOST_TRACK = 30.0
"""A track whose gain falls this far behind the best is not followed into the next window."""

_END_IN_EARLIER_WINDOW = -8.0


@dataclass
class _Track:
    candidates: list[Candidate]
    words: list[str]
    scores: list[float] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    ends: list[float] = field(default_factory=list)
    priors: tuple[float, ...] | None = None
    is_lost: bool = False

    @property
    def gains(self) -> list[float]:
        """Of the first 0, 1, 2... words."""
        return _gains(self.scores, self.tokens)

    def rest(self, seconds: float) -> str:
        """The words not yet heard, as far as anyone could get in that time."""
        words = self.words[len(self.scores) :]
        room = seconds * FRAMES_PER_SECOND / FRAMES_PER_RECITED_CHARACTER
        starts = accumulate((len(word) + 1 for word in words), initial=0)
        return " ".join(word for word, start in zip(words, starts, strict=False) if start <= room)

    def extend(self, score: TextScore, *, is_last_window: bool) -> None:
        count, ends = len(score.words), list(score.ends)
        if not is_last_window:
            gains = _gains(score.words, score.tokens)
            stops = [_END_IN_EARLIER_WINDOW, *ends]
            count = max(range(len(gains)), key=lambda at: gains[at] + stops[at] + at)
            ends = [min(end, _END_IN_EARLIER_WINDOW) for end in ends]
        self.scores += score.words[:count]
        self.tokens += score.tokens[:count]
        self.ends += ends[:count]


def _gains(scores: Sequence[float], tokens: Sequence[int]) -> list[float]:
    each = (score + TOKEN_COST * count for score, count in zip(scores, tokens, strict=True))
    return list(accumulate(each, initial=0.0))


@dataclass
class Weighing:
    """A question about one clip, and after `weigh` its answer."""

    clip: Clip
    riwaya: Riwaya
    candidates: Sequence[Candidate]
    opening: Opening | None = None
    _tracks: list[_Track] = field(default_factory=list)

    @property
    def readings(self) -> dict[Candidate, Reading]:
        """A candidate has none if the clip is far too short for it, or went another way."""
        return {
            candidate: reading
            for track in self._tracks
            for candidate in track.candidates
            if (reading := _reading(track, candidate, self.riwaya))
        }

    def _lay_tracks(self, openings: Sequence[Formulas]) -> list[_Track]:
        """Returns the new ones."""
        known = {candidate for track in self._tracks for candidate in track.candidates}
        groups: dict[tuple[Formulas, int], list[Candidate]] = {}
        for formulas in openings:
            for candidate in (bare.after(formulas) for bare in self.candidates):
                if candidate not in known:
                    known.add(candidate)
                    start = candidate.formulas, candidate.positions.start
                    groups.setdefault(start, []).append(candidate)
        tracks = [_Track(group, _text(group, self.riwaya)) for group in groups.values()]
        for formulas in filter(any, openings):
            alone = Candidate(None, formulas)
            if alone not in known:
                tracks.append(_Track([alone], spoken(alone.words(self.riwaya)).split()))
        self._tracks += tracks
        return tracks


def weigh(hearing: Hearing, weighings: Sequence[Weighing], description: str) -> None:
    # Few clips open with a formula, so those are asked about a second time, once that is known.
    for _ in range(2):
        tracks = [each._lay_tracks(_possible_openings(each.opening)) for each in weighings]
        _follow(hearing, list(zip(weighings, tracks, strict=True)), description)
    _take_priors(hearing, list(filter(_is_doubtful, weighings)), description)


def _possible_openings(opening: Opening | None) -> list[Formulas]:
    """Those that any allowed threshold could find."""
    if opening is None:
        return [NO_FORMULAS]
    fits = {
        Formulas(has_basmala=True): opening.basmala,
        Formulas(has_istiadha=True): opening.istiadha,
        Formulas(True, True): min(opening.istiadha, opening.basmala_after_istiadha),
    }
    return [NO_FORMULAS, *(each for each, fit in fits.items() if fit >= LOWEST_FORMULA_SCORE)]


def _text(group: Sequence[Candidate], riwaya: Riwaya) -> list[str]:
    """The longest of the candidates, and the first words of whatever is said after it."""
    longest = max(group, key=lambda candidate: candidate.positions.stop)
    stop = longest.positions.stop
    ends_sura = any(starts[-1] == stop for starts in starts_of(Riwaya.HAFS))
    last = starts_of(Riwaya.HAFS)[-1][-1]
    sequel = (
        CLOSING if ends_sura else words_at(range(stop, min(last, stop + _SEQUEL_WORDS)), riwaya)
    )
    return spoken(longest.words(riwaya) + sequel).split()


def _follow(
    hearing: Hearing, jobs: Sequence[tuple[Weighing, list[_Track]]], description: str
) -> None:
    window = 0
    while asked := list(_asks(hearing, jobs, window)):
        answers = hearing.score([ask for _, _, ask in asked], description)
        for (weighing, tracks, _), scores in zip(asked, answers, strict=True):
            is_last = window + 1 == _windows(hearing, weighing.clip)
            for track, score in zip(tracks, scores, strict=False):
                track.extend(score, is_last_window=is_last)
            weighing.opening = weighing.opening or opening_of(scores[len(tracks) :])
            if not is_last:
                best = max(track.gains[-1] for track in tracks)
                for track in tracks:
                    track.is_lost = track.gains[-1] < best - _LOST_TRACK
        window += 1


def _asks(
    hearing: Hearing, jobs: Sequence[tuple[Weighing, list[_Track]]], window: int
) -> Iterator[tuple[Weighing, list[_Track], Ask]]:
    for weighing, tracks in jobs:
        count = _windows(hearing, weighing.clip)
        live = [t for t in tracks if not t.is_lost and len(t.scores) < len(t.words)]
        if window < count and live:
            seconds = weighing.clip.seconds / count
            texts = [track.rest(seconds) for track in live] + [*probes()] * (not weighing.opening)
            length = seconds if window + 1 < count else None
            yield weighing, live, Ask(weighing.clip, tuple(texts), window * seconds, length)


def _windows(hearing: Hearing, clip: Clip) -> int:
    return math.ceil(clip.seconds / hearing.window_seconds)


def _is_doubtful(weighing: Weighing) -> bool:
    readings = [reading for reading in weighing.readings.values() if reading.tokens]
    best = max(readings, key=lambda r: r.log_probability + TOKEN_COST * r.tokens, default=None)
    return best is not None and best.log_probability < -_DOUBTFUL_COST * best.tokens


def _take_priors(hearing: Hearing, weighings: Sequence[Weighing], description: str) -> None:
    tracks = [[track for track in each._tracks if track.scores] for each in weighings]
    asks = [
        # After its end, a clip has nothing to hear.
        Ask(
            each.clip, tuple(" ".join(t.words[: len(t.scores)]) for t in own), each.clip.seconds + 1
        )
        for each, own in zip(weighings, tracks, strict=True)
    ]
    for own, scores in zip(tracks, hearing.score(asks, description), strict=True):
        for track, score in zip(own, scores, strict=True):
            track.priors = score.words


def _reading(track: _Track, candidate: Candidate, riwaya: Riwaya) -> Reading | None:
    start = len(candidate.formulas.words(riwaya))
    stop = len(spoken(candidate.words(riwaya)).split())
    if stop > len(track.scores):
        return None
    gains, ends, passage = track.gains, track.ends, candidate.passage
    whole = gains[stop] + ends[stop - 1]
    inner, sequel = range(start + 1, stop), gains[stop + 1 : stop + 1 + len(CLOSING)]
    priors = track.priors or ()
    return Reading(
        sura=passage.sura if passage else None,
        aya=passage.aya if passage else None,
        aya_end=passage.aya_end if passage else None,
        has_istiadha=candidate.formulas.has_istiadha,
        has_basmala=candidate.formulas.has_basmala,
        formula_gain=gains[start],
        log_probability=sum(track.scores[start:stop]),
        tokens=sum(track.tokens[start:stop]),
        end=ends[stop - 1],
        prior=sum(priors[start:stop]) if len(priors) >= stop else None,
        head_gain=max((gains[start] - gains[at] for at in inner), default=0.0),
        tail_gain=max((gains[at] + ends[at - 1] - whole for at in inner), default=0.0),
        sequel_gain=max(sequel, default=gains[stop]) - gains[stop],
    )
