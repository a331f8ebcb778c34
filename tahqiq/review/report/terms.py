"""This table explains each reason and flag that a row can have, wherever the page shows one."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from tahqiq.core.items import Reason
from tahqiq.core.rows import RecitationRow, RejectedRow, Row
from tahqiq.datasets.speech_rows import has_formula
from tahqiq.labels.review import REVIEWED

REPAIRED, WITH_FORMULA, CUT = "repaired", "with_formula", "cut"
"""The page gives these tags, from a row's other fields."""


class Doubt(IntEnum):
    """Says how much it is worth for a person to listen."""

    SETTLED = -1
    NONE = 0
    SLIGHT = 1
    SOME = 2
    MUCH = 3


class Term(NamedTuple):
    doubt: Doubt
    meaning: str


_BY_DOUBT: dict[Doubt, dict[str, str]] = {
    Doubt.MUCH: {
        Reason.WRONG_LABEL: "The model could not make out the text that it claims, nor another.",
        Reason.UNSURE: "A word may not be as its text has it. If the text is right, accept it.",
        "label_unsure": "The sound bears out the text only weakly, or those words occur elsewhere.",
        REPAIRED: "It holds other words than its name or label says, and is labelled as heard.",
    },
    Doubt.SOME: {
        Reason.DURATION: "It is shorter or longer than the `clips` settings allow.",
        Reason.INCOMPLETE: "A part is lacking, such as a sample's audio or one camera.",
        Reason.NO_LABEL: "No text could be given to it.",
        Reason.TOO_FAST: "It has more text than a model could align with so few seconds.",
        "few_words": "Its text is very short for its length, so words may be lacking.",
        "identified": "No label or neighbour fitted, so it was found by searching the whole Quran.",
        "numbering_unsure": "Too few files show whose ayah numbers the folder uses. "
        "Set the source's `numbering`.",
        "riwaya_unsure": "The words on which the riwayat differ do not bear out the folder's. "
        "Listen, and set the source's `riwaya`.",
    },
    Doubt.SLIGHT: {
        Reason.CHECKSUM: "Its bytes do not match their listed digest.",
        Reason.DAMAGED: "It cannot be read or decoded to its end.",
        Reason.OTHER_SPEECH: "The model could not match it to the text. It may be a translation, "
        "an advert or a pupil's echo.",
        Reason.SILENT: "It holds no voice.",
        Reason.TOO_LARGE: "It is past a limit of size or length.",
        Reason.UNRECOGNIZED: "Its source cannot interpret its name or content.",
        "clipped": "It was recorded too loud, so its peaks are cut off.",
        "noisy": "The voice is little louder than the noise behind it.",
        "machine_transcript": "It came with no text, so a model wrote one.",
        "missing_files": "The release lists files for this episode that are not there.",
        "part_of_ayah": "It lacks some words of its ayah. The text is just the words said.",
        "repeats": "The reciter says some words again, and so does the text.",
        "skipped_data": "Bytes between its MP3 frames were neither sound nor a tag.",
    },
    Doubt.NONE: {
        CUT: "It was cut from a longer recording.",
        WITH_FORMULA: "The basmala or the isti'adha comes before the ayah, and is in the text.",
        "muffled": "It lacks even the high frequencies that a telephone keeps.",
        "quiet": "It is very faint.",
        "as_played": "It is read as a player plays it: its default track, with gaps as silence.",
        "header_mismatch": "Its header gives another length than its sound has.",
        "misleading_file": "Most trainers would misread the file, so exports encode it anew.",
        "phase_inverted": "Its two channels cancel each other, so only the left one is used.",
        "ragged_end": "Its last MP3 frame is incomplete, but the sound had died away by then.",
    },
    Doubt.SETTLED: {
        Reason.BENCHMARK: "It is a benchmark's clip, which `split.exclude` keeps out of training.",
        Reason.DUPLICATE: "It is a copy of another clip, and one is enough.",
        Reason.EXCLUDED: "Its publisher or the config says to skip it.",
        Reason.FILTERED: "The config's `filter` leaves it out.",
        Reason.FORMULA_ONLY: "It holds only a formula, such as the basmala, and no ayah.",
        Reason.OVER_CAP: "Its reciter already has `split.max_hours_per_reciter`.",
        Reason.TEST_VOICE: "It may be in the voice of a test speaker, so it is not trained on.",
        Reason.REVIEW: "A person rejected it.",
        REVIEWED: "A person has decided on it, which outranks the model.",
    },
}
TERMS = {
    str(name): Term(doubt, meaning)
    for doubt, meanings in _BY_DOUBT.items()
    for name, meaning in meanings.items()
}
_OF_A_PLUGIN = Term(Doubt.SLIGHT, "A plugin gave it this tag.")


def term(name: str) -> Term:
    return TERMS.get(name, _OF_A_PLUGIN)


def tags_of(row: Row) -> tuple[str, ...]:
    """Returns a rejected row's reason, or else a kept row's flags and the page's own tags."""
    if isinstance(row, RejectedRow):
        return (row.reason,)
    tags = [*getattr(row, "flags", ())]
    if isinstance(row, RecitationRow):
        if row.repair:
            tags.insert(0, REPAIRED)
        if has_formula(row):
            tags.append(WITH_FORMULA)
    if getattr(row, "origin", None):
        tags.append(CUT)
    return tuple(tags)


def doubt_of(tags: Iterable[str]) -> Doubt:
    if REVIEWED in tags:
        return Doubt.SETTLED
    return max((term(tag).doubt for tag in tags), default=Doubt.NONE)
