"""Choosing for a run of files together, since a file tends to go on from the one before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tahqiq.core.clips import Clip
from tahqiq.labels.options import Contest, Option


def runs(clips: Sequence[Clip]) -> Iterator[list[Clip]]:
    """A reciter's clips in order, cut wherever the numbers do not go on within a surah."""
    run: list[Clip] = []
    for clip in sorted(clips, key=lambda clip: (clip.claim.sura, clip.claim.aya, clip.id)):
        last = run[-1].claim if run else None
        if last and (last.sura, (last.aya or 0) + 1) != (clip.claim.sura, clip.claim.aya):
            yield run
            run = []
        run.append(clip)
    if run:
        yield run


def best_sequence(run: Sequence[Contest], margin: float) -> list[Option | None]:
    """An option for each clip that has any, by Viterbi's rule. Each break costs `margin`."""
    paths = [_Path(0.0)]
    for contest in run:
        options: Sequence[Option | None] = _contenders(contest) or [None]
        paths = [
            max((path.to(option, margin) for path in paths), key=lambda path: path.score)
            for option in options
        ]
    path, chosen = max(paths, key=lambda path: path.score), []
    while path.before:
        chosen.append(path.option)
        path = path.before
    return chosen[::-1]


def _contenders(contest: Contest) -> Sequence[Option]:
    """Edit distances are not on the margin's scale, so there it only breaks a tie."""
    options, claim = contest.options, contest.claim
    if not options or options[0].reading:
        return options
    nearest = max(option.score for option in options)
    tied = [option for option in options if option.score == nearest]
    return tied[:1] if claim and tied[0].candidate.passage == claim.passage else tied


@dataclass(frozen=True, slots=True)
class _Path:
    score: float
    option: Option | None = None
    before: "_Path | None" = None

    def to(self, option: Option | None, margin: float) -> "_Path":
        if option is None:
            return _Path(self.score, None, self)
        is_break = self.option is not None and not self.option.candidate.leads_to(option.candidate)
        return _Path(self.score + option.score - margin * is_break, option, self)
