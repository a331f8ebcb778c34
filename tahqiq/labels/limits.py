"""Limits a clip's length, and how much text it can carry."""

from itertools import pairwise

from tahqiq.config import Config, SourceConfig
from tahqiq.core.clips import Clip
from tahqiq.core.items import Reason
from tahqiq.core.results import Result

FRAMES_PER_SECOND = 25
FRAMES_PER_RECITED_CHARACTER = 1.3


def longest(config: Config, source: SourceConfig) -> tuple[float, str]:
    """Returns the most seconds that a clip may last, and the key that sets that."""
    limits = [(config.clips.max_duration, "clips.max_duration")]
    if source.own_max_duration:
        limits.append((source.own_max_duration, f"max_duration of the source {source.name!r}"))
    return min(limits)


def within_limits(config: Config, source: SourceConfig, labelled: Result[Clip]) -> Result[Clip]:
    """Rejects the labelled clips that are too long, too short, or too fast for their text."""

    def checked(clip: Clip) -> Clip:
        if clip.rejection or not clip.label:
            return clip
        measured = within_duration(clip, config, source)
        return within_frames(measured, clip.label.text)

    return Result([*map(checked, labelled.rows)], labelled.notes)


def within_duration(clip: Clip, config: Config, source: SourceConfig) -> Clip:
    most, key = longest(config, source)
    if clip.seconds > most:
        detail = f"It lasts {clip.seconds:.2f} s, over {most:g} s. Raise {key} to keep it."
        return clip.rejected(Reason.DURATION, detail)
    if clip.seconds < (least := config.clips.min_duration):
        detail = f"It lasts {clip.seconds:.2f} s, under {least:g} s."
        return clip.rejected(Reason.DURATION, f"{detail} Lower clips.min_duration to keep it.")
    return clip


def within_frames(clip: Clip, text: str) -> Clip:
    """Rejects a clip too short for CTC: a frame a character, and a blank between two alike.

    Recitation must also leave some to spare. Everyday speech is faster, and need not.
    """
    needed: float = len(text) + sum(first == second for first, second in pairwise(text))
    if clip.claim.riwaya:
        needed = max(needed, FRAMES_PER_RECITED_CHARACTER * len(text))
    if needed <= FRAMES_PER_SECOND * clip.seconds:
        return clip
    return clip.rejected(
        Reason.TOO_FAST,
        f"{len(text)} characters in {clip.seconds:.2f} s are too many for CTC, which needs "
        f"{needed / FRAMES_PER_SECOND:.2f} s. Check that the file is whole and its label right.",
    )
