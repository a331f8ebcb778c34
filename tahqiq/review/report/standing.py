"""The published rows, and no record beside them, tell whether a decision is in force."""

from collections.abc import Sequence
from enum import StrEnum

from tahqiq.core.items import Reason
from tahqiq.core.rows import RecitationRow, RejectedRow, Row, SpeechRow
from tahqiq.datasets.published import LISTS, Dataset
from tahqiq.labels.decisions import Action, ReviewDecision
from tahqiq.labels.review import JUDGEMENTS, REVIEWED, Review, keys_of
from tahqiq.quran.spelling import folded


class Standing(StrEnum):
    IN_FORCE = "in_force"
    WAITING = "waiting"
    """The next run will apply it."""
    OVERRULED = "overruled"
    """The clip is left out all the same, as a duplicate is."""
    UNMATCHED = "unmatched"


def standing_of(decision: ReviewDecision, row: Row) -> Standing:
    """Compares a decision with a row that it is on."""
    reason = row.reason if isinstance(row, RejectedRow) else None
    if decision.action == Action.CLEAR:
        is_shown = reason != Reason.REVIEW and REVIEWED not in getattr(row, "flags", ())
    elif not _has_edges(decision, row):
        is_shown = False
    elif decision.action == Action.MOVE:
        is_shown = reason != Reason.REVIEW
    elif isinstance(row, RejectedRow) and decision.action == Action.REJECT:
        is_shown = reason == Reason.REVIEW
    elif isinstance(row, RejectedRow):
        is_refused = reason == Reason.NO_LABEL and row.detail.startswith(str(decision))
        return Standing.OVERRULED if is_refused or reason not in JUDGEMENTS else Standing.WAITING
    else:
        is_shown = decision.action != Action.REJECT and _has_label(decision, row)
    return Standing.IN_FORCE if is_shown else Standing.WAITING


def unmatched(review: Review, datasets: Sequence[Dataset]) -> list[ReviewDecision]:
    """Returns the decisions that are on none of the datasets' rows."""
    left = {decision.key: decision for decision in review.standing}
    hashes = {decision.sha256 for decision in left.values()}
    speech = (dataset for dataset in datasets if dataset.is_speech and left)
    for row in (row for dataset in speech for name in LISTS for row in dataset.records(name)):
        origin = getattr(row, "origin", None)
        if row.sha256 in hashes or (origin and origin.sha256 in hashes):
            for key in keys_of(row):
                left.pop(key, None)
    return list(left.values())


def _has_edges(decision: ReviewDecision, row: Row) -> bool:
    origin = getattr(row, "origin", None)
    if not (origin and decision.has_edges):
        return True
    edges = (decision.start, origin.start), (decision.end, origin.end)
    return all(new is None or round(min(new, origin.whole), 3) == own for new, own in edges)


def _has_label(decision: ReviewDecision, row: Row) -> bool:
    if not (isinstance(row, SpeechRow) and REVIEWED in row.flags):
        return False
    if not isinstance(row, RecitationRow):
        return decision.text is None or decision.text.split() == row.text.split()
    if decision.text:
        return folded(decision.text) == folded(row.text_diacritized or row.text)
    if decision.sura is None:
        return True
    ayat = decision.sura, decision.aya, decision.aya_end or decision.aya
    is_the_basmala = ayat[:2] == (1, 1) and row.has_basmala
    return (
        ayat == (row.sura, row.aya, row.aya_end)
        and decision.numbering in (None, row.numbering)
        and decision.has_istiadha == row.has_istiadha
        and (decision.has_basmala == row.has_basmala or is_the_basmala)
    )
