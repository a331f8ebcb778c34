"""Shows what the next run will make of a cut, through the function that the run itself calls."""

from collections.abc import Sequence
from dataclasses import dataclass

from tahqiq.config import Config
from tahqiq.core.clips import Clip
from tahqiq.core.items import Origin
from tahqiq.labels.decided_labels import acceptance
from tahqiq.labels.decisions import ReviewDecision, Subject, overlap
from tahqiq.labels.review import apply_review
from tahqiq.labels.timed_text import edges_of
from tahqiq.stages.decided_sounds import DecidedSounds
from tahqiq.stages.decided_spans import Recording, match_decisions
from tahqiq.store import Store


@dataclass(frozen=True)
class Preview:
    clips: list[Clip]
    """They are the cut and those beside it."""
    own: Clip
    accept: ReviewDecision | None


def preview(
    config: Config,
    store: Store,
    decisions: Sequence[ReviewDecision],
    pieces: Sequence[Clip],
    origin: Origin,
) -> Preview:
    """Takes the model's pieces of a recording, and the span of one of its published rows."""
    recording = Recording.of(pieces[0])
    source = next(source for source in config.sources if source.name == pieces[0].source)
    matches = match_decisions(decisions, DecidedSounds(config, store), [recording])
    clips = apply_review(config, source, pieces, matches.get(recording.id, ()))
    clips.sort(key=edges_of)
    published, key = (origin.start, origin.end), Subject.of(None, origin).key
    # A neighbour that has grown over most of the cut must not be taken for it.
    grown = {d.digest for d in decisions if d.is_moved and d.key != key and d.edges != published}

    def likeness(at: int) -> tuple[bool, bool, float]:
        common, review = overlap(edges_of(clips[at]), published), clips[at].review
        return common > 0, not (review and review.decisions[-1] in grown), common

    at = max(range(len(clips)), key=likeness)
    own = clips[at]
    return Preview(clips[max(at - 1, 0) : at + 2], own, acceptance(config, own))
