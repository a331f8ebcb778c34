"""The `cuts` stage makes the clips as people decided, and `reviewed` checks the sound of those."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tahqiq.core.clips import Clip
from tahqiq.core.errors import TahqiqError
from tahqiq.core.names import comma_separated, counted
from tahqiq.core.results import Note, Result
from tahqiq.datasets.splits.duplicates import is_alike_throughout
from tahqiq.labels.decisions import ReviewDecision, not_taken_back
from tahqiq.labels.review import SOUND_CHANGED, apply_review, unless_it_takes_rejected_sound
from tahqiq.labels.timeline import MatchedDecision
from tahqiq.stages.cuts import CUTS
from tahqiq.stages.decided_sounds import DecidedSounds
from tahqiq.stages.decided_spans import Recording, match_decisions
from tahqiq.stages.review_files import read_decisions
from tahqiq.stages.stage import Stage, StageContext

REVIEW_NOTE = "Review"

_LONGEST_TO_COMPARE = 15.0
"""A longer clip's fingerprint may not show a changed word, so the aligner must hear its text."""


def _decisions(context: StageContext) -> list[ReviewDecision]:
    return not_taken_back(read_decisions(context.config, context.store))


def _matches(
    context: StageContext, decisions: Sequence[ReviewDecision], recordings: Sequence[Recording]
) -> dict[str, list[MatchedDecision]]:
    sounds = DecidedSounds(context.config, context.store)
    sounds.trace(decisions)
    with suppress(OSError, TahqiqError):  # Someone who asks for the status may not write.
        sounds.save()
    return match_decisions(decisions, sounds, recordings)


def _settings(context: StageContext) -> object:
    """Covers the decisions on this partition's sound, so that no other makes it stale."""
    if decisions := _decisions(context):
        columns = context.earlier_columns("durations", "id", "blob", "sha256", "sound")
        if matches := _matches(context, decisions, [*map(Recording, *columns.values())]):
            config = context.config
            return CUTS.settings(context), matches, config.text, config.clips
    return CUTS.settings(context)


def _cut_as_decided(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    decisions = _decisions(context)
    result = CUTS.run(context, _decided(context, decisions, clips) if decisions else clips)
    if decisions:
        _remember(context, decisions, result.rows)
    # A cut is a file of its own, and no longer a sample with other members.
    return replace(result, rows=[replace(c, members=()) if c.origin else c for c in result.rows])


def _decided(
    context: StageContext, decisions: Sequence[ReviewDecision], clips: Sequence[Clip]
) -> list[Clip]:
    groups: defaultdict[str, list[Clip]] = defaultdict(list)
    for clip in clips:
        groups[(clip.origin or clip).id].append(clip)
    matches = _matches(context, decisions, [Recording.of(own[0]) for own in groups.values()])
    config, source = context.config, context.partition.source
    return [
        unless_it_takes_rejected_sound(clip, matches)
        for id_, own in groups.items()
        for clip in apply_review(config, source, own, matches.get(id_, ()))
    ]


def _remember(
    context: StageContext, decisions: Sequence[ReviewDecision], clips: Sequence[Clip]
) -> None:
    sounds = DecidedSounds(context.config, context.store)
    sounds.trace(decisions, clips)
    by_digest = {decision.digest: decision for decision in decisions}
    for clip in clips:
        for digest in clip.review.decisions if clip.review else ():
            sounds.note(by_digest[digest], (clip.origin or clip).id)
    sounds.save()


def _check_sounds(context: StageContext, clips: Sequence[Clip]) -> Result[Clip]:
    rows = [*map(_checked, clips)]
    changed = [*dict.fromkeys((r.origin or r).id for r in rows if r.rejection == SOUND_CHANGED)]
    return Result(rows, [_warning(changed)] if changed else [])


def _checked(clip: Clip) -> Clip:
    """Keeps a person's text on a recording that was encoded anew only if no word has changed."""
    before = clip.review.fingerprint if clip.review else None
    if before is None or clip.rejection or not (clip.sound and clip.label):
        return clip
    can_tell = clip.seconds <= _LONGEST_TO_COMPARE or clip.label.fit is not None
    is_same = can_tell and is_alike_throughout(before, clip.sound.fingerprint)
    return clip if is_same else replace(clip, rejection=SOUND_CHANGED)


def _warning(ids: Sequence[str]) -> Note:
    text = (
        f"The sound of {counted(len(ids), 'recording')} is no longer quite what a reviewer heard, "
        f"so it is left out: {comma_separated(ids)}. In `tahqiq review`, find the reason "
        "`review`, listen, and either decide again or undo the old decision."
    )
    return Note(REVIEW_NOTE, text, is_warning=True)


DECIDED_CUTS = replace(
    CUTS,
    description="The clips as people decided, each piece in a file, and poor sound flagged.",
    run=_cut_as_decided,
    settings=_settings,
)
REVIEW: Stage[Clip, Clip] = Stage(
    name="reviewed",
    description="Each clip, but for those that no longer sound as they did to their reviewer.",
    record=Clip,
    run=_check_sounds,
)
