"""What the report's table says of each row that it shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tahqiq.core.clips import Clip, Numbering, Riwaya
from tahqiq.core.evidence import Evidence
from tahqiq.datasets.published import REJECTED
from tahqiq.labels.decisions import ReviewDecision
from tahqiq.labels.explain import Explanation, Weighed, explain
from tahqiq.labels.review import JUDGEMENTS, Review, can_be_kept
from tahqiq.report.differences import TextSpan, compare
from tahqiq.report.sample import SampledRow

MAX_CANDIDATES = 8


@dataclass(frozen=True, slots=True)
class TextLine:
    name: str
    """`Claimed`, `Heard` or `Chosen`."""
    numbers: str
    runs: list[TextSpan]


@dataclass(frozen=True, slots=True, kw_only=True)
class ReviewOptions:
    """What a person may decide about a clip. The page's script reads it."""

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
    candidates: Sequence[Weighed] = ()
    choices: ReviewOptions | None = None


def find_clips(
    picks: Iterable[SampledRow], clips: Callable[[str], Iterable[Clip]]
) -> dict[tuple[str, str], Clip]:
    """By dataset and id. A row whose clip has changed since it was published gets none."""
    wanted: defaultdict[str, dict[object, str]] = defaultdict(dict)
    for pick in picks:
        row = pick.row
        wanted[pick.dataset][row["path"], row["member"], row["sha256"]] = row["id"]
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
    """`clip` is as the model left it. `numberings` are the reciters', by partition key."""
    row = pick.row
    detail = row.get("detail") or (row.get("repair") or {}).get("evidence", "")
    if clip is None:
        return ReviewEntry(pick=pick, detail=detail, seconds=row.get("duration"))
    numbering = (clip.label and clip.label.numbering) or numberings.get(row["partition"])
    if not (clip.evidence and clip.evidence.numbering):
        # A clip that was rejected unheard does not know which ayah its name stands for.
        evidence = replace(clip.evidence or Evidence(model=""), numbering=numbering)
        clip = replace(clip, evidence=evidence)
    explanation = explain(clip, review.config)
    choices = None
    if clip.sha256 and can_be_kept(clip):
        choices = ReviewOptions(
            sha256=clip.sha256,
            id=row["id"],
            can_keep=pick.split != REJECTED or row["reason"] in JUDGEMENTS,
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
    numbers = _numbers(label.sura, label.aya, label.aya_end) if label else ""
    if is_reviewed and "text" in row:
        chosen, numbers = row["text"], _numbers(row.get("sura"), row.get("aya"), row.get("aya_end"))
    texts = (
        ("Claimed", _numbers(claim.sura, claim.aya, claim.aya_end), claimed, chosen or heard),
        ("Heard", "", heard, chosen or claimed),
        ("Chosen", numbers, chosen, claimed or heard),
    )
    return [TextLine(name, at, compare(text, other)) for name, at, text, other in texts if text]


def _numbers(sura: int | None, aya: int | None, aya_end: int | None) -> str:
    if sura is None or aya is None:
        return ""
    return f"{sura}:{aya}" + (f"-{aya_end}" if aya_end not in (None, aya) else "")
