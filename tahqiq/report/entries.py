"""An entry is what the report's table says of one row."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tahqiq.core.clips import Claim, Clip, Label, Numbering, Riwaya
from tahqiq.core.evidence import Evidence
from tahqiq.core.rows import RecitationRow, RejectedRow, Row, SpeechRow
from tahqiq.labels.decisions import ReviewDecision
from tahqiq.labels.explain import Alternative, Explanation, explain
from tahqiq.labels.review import JUDGEMENTS, Review, can_be_kept
from tahqiq.report.differences import TextSpan, compare
from tahqiq.report.sample import SampledRow, partition_of

MAX_CANDIDATES = 8


@dataclass(frozen=True, slots=True)
class TextLine:
    name: str
    """It is `Claimed`, `Heard` or `Chosen`."""
    numbers: str
    runs: list[TextSpan]


@dataclass(frozen=True, slots=True, kw_only=True)
class ReviewOptions:
    """These tell the page's script what a person may decide about a clip."""

    sha256: str
    id: str
    can_keep: bool
    accept: ReviewDecision | None
    riwaya: Riwaya | None
    numbering: Numbering | None


@dataclass(frozen=True, kw_only=True)
class ReviewEntry:
    pick: SampledRow
    detail: str
    seconds: float | None = None
    lines: Sequence[TextLine] = ()
    candidates: Sequence[Alternative] = ()
    choices: ReviewOptions | None = None


def find_clips(
    picks: Iterable[SampledRow], clips: Callable[[str], Iterable[Clip]]
) -> dict[tuple[str, str], Clip]:
    """Finds the rows' clips, by dataset and id, but for those that have changed since."""
    wanted: defaultdict[str, dict[object, str]] = defaultdict(dict)
    for pick in picks:
        row = pick.row
        wanted[pick.dataset][row.path, row.member, row.sha256] = row.id
    found = {}
    for dataset, ids in wanted.items():
        for clip in clips(dataset):
            if id_ := ids.pop((clip.blob.path, clip.blob.member, clip.sha256), None):
                found[dataset, id_] = clip
                if not ids:
                    break
    return found


def entry_for(
    pick: SampledRow, clip: Clip | None, review: Review, numberings: Mapping[str, Numbering]
) -> ReviewEntry:
    """Describes a row, from its clip before review and the numbering of each partition."""
    row, detail = pick.row, _detail(pick.row)
    if clip is None:
        seconds = row.duration if isinstance(row, SpeechRow) else None
        return ReviewEntry(pick=pick, detail=detail, seconds=seconds)
    numbering = (clip.label and clip.label.numbering) or numberings.get(partition_of(row))
    if not (clip.evidence and clip.evidence.numbering):
        # A clip that was rejected unheard does not know which ayah its name stands for.
        evidence = replace(clip.evidence or Evidence(), numbering=numbering)
        clip = replace(clip, evidence=evidence)
    explanation = explain(clip, review.config)
    choices = None
    if clip.sha256 and can_be_kept(clip):
        choices = ReviewOptions(
            sha256=clip.sha256,
            id=row.id,
            can_keep=not isinstance(row, RejectedRow) or row.reason in JUDGEMENTS,
            accept=review.acceptance(clip),
            riwaya=clip.claim.riwaya,
            numbering=numbering or (clip.claim.riwaya.numbering if clip.claim.riwaya else None),
        )
    return ReviewEntry(
        pick=pick,
        detail=detail,
        seconds=clip.seconds or None,
        lines=_lines(pick, clip, explanation, review.decision_for(clip) is not None),
        candidates=explanation.candidates[:MAX_CANDIDATES],
        choices=choices,
    )


def _lines(
    pick: SampledRow, clip: Clip, explanation: Explanation, is_reviewed: bool
) -> list[TextLine]:
    claim, label, row = clip.claim, clip.label, pick.row
    claimed, heard, chosen = explanation.claimed, explanation.heard, explanation.chosen
    if clip.origin and not (label and label.repair):
        claimed = None  # The claim is of the whole recording.
    numbers = _numbers(label) if label else ""
    if is_reviewed and isinstance(row, SpeechRow):
        chosen = row.text
        numbers = _numbers(row) if isinstance(row, RecitationRow) else ""
    texts = (
        ("Claimed", _numbers(claim), claimed, chosen or heard),
        ("Heard", "", heard, chosen or claimed),
        ("Chosen", numbers, chosen, claimed or heard),
    )
    return [TextLine(name, at, compare(text, other)) for name, at, text, other in texts if text]


def _detail(row: Row) -> str:
    if isinstance(row, RecitationRow) and row.repair:
        return row.repair.evidence
    return row.detail if isinstance(row, RejectedRow) else ""


def _numbers(ayat: Claim | Label | RecitationRow) -> str:
    if ayat.sura is None or ayat.aya is None:
        return ""
    last = f"-{ayat.aya_end}" if ayat.aya_end not in (None, ayat.aya) else ""
    return f"{ayat.sura}:{ayat.aya}{last}"
