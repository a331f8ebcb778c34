"""An entry is what the page says of one row, and what a person may decide about it."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tahqiq.config import Config
from tahqiq.core.clips import Claim, Clip, Mistake, Numbering, Riwaya
from tahqiq.core.evidence import Evidence
from tahqiq.core.rows import Column, RecitationRow, RejectedRow, SpeechRow
from tahqiq.labels.compose import claimed_label
from tahqiq.labels.decided_labels import acceptance
from tahqiq.labels.decisions import ReviewDecision, Subject
from tahqiq.labels.explain import Alternative, explain
from tahqiq.labels.recitation import NUMBERING_UNSURE
from tahqiq.labels.review import JUDGEMENTS, can_be_kept
from tahqiq.review.report.differences import TextSpan, compare
from tahqiq.review.report.index import ListedRow, RowIndex
from tahqiq.review.report.overview import partition_of
from tahqiq.review.report.spellings import reading_at_hand
from tahqiq.review.report.stretches import ClipStretch, stretches_of

MAX_CANDIDATES = 8


@dataclass(frozen=True, slots=True)
class TextLine:
    name: str
    """It is `Claimed`, `Heard` or `Label`."""
    numbers: str
    runs: list[TextSpan]


@dataclass(frozen=True, slots=True, kw_only=True)
class ReviewOptions:
    """These tell the page's script what a person may decide about a clip."""

    subject: Subject
    edges: dict[str, float] | None
    seconds: float
    id: str
    can_keep: bool
    accept: ReviewDecision | None
    """It names the label that the page shows. A claim that was not borne out needs a relabel."""
    riwaya: Riwaya | None
    numbering: Numbering | None
    numberings: tuple[Numbering, ...]
    claim: Claim


@dataclass(frozen=True, kw_only=True)
class ReviewEntry:
    listed: ListedRow
    numbering: Numbering | None = None
    """It is None where it is not settled."""
    riwaya: Riwaya | None = None
    lines: Sequence[TextLine] = ()
    stretches: Sequence[ClipStretch] = ()
    is_guessed: bool = False
    """Says that the timed words are not those of the label that is shown."""
    candidates: Sequence[Alternative] = ()
    mistakes: Sequence[Mistake] = ()
    """They are timed on the clip."""
    options: ReviewOptions | None = None

    @property
    def detail(self) -> str:
        if isinstance(row := self.listed.row, RecitationRow) and row.repair:
            return row.repair.evidence
        return row.detail if isinstance(row, RejectedRow) else ""

    @property
    def direction(self) -> str:
        """Time runs the way that the text is read."""
        text = getattr(self.listed.row, "text", "")
        first = next((unicodedata.bidirectional(c) for c in text if c.isalpha()), "L")
        return "rtl" if self.riwaya or first != "L" else "ltr"

    @property
    def figures(self) -> list[tuple[Column, float]]:
        """Returns the row's measurements, each with the description of its field."""
        row = self.listed.row
        values = ((column, getattr(row, column.name)) for column in row.columns())
        return [
            (column, value)
            for column, value in values
            if isinstance(value, float) or (value and column.name.endswith("_hz"))
        ]


def entry_for(listed: ListedRow, clip: Clip | None, index: RowIndex, config: Config) -> ReviewEntry:
    """Describes a row, given its clip in the stage tables."""
    row = listed.row
    if clip is None:
        text = isinstance(row, SpeechRow) and (row.text_diacritized or row.text)
        lines = [TextLine("Label", ayat_of(row), compare(text, None))] if text else []
        return ReviewEntry(listed=listed, lines=lines)
    numbering = _settled_numbering(listed, clip, index)
    if numbering and not (clip.evidence and clip.evidence.numbering):
        # A clip that was rejected unheard does not know which ayah its name stands for.
        clip = replace(clip, evidence=replace(clip.evidence or Evidence(), numbering=numbering))
    reading = reading_at_hand(config, clip.claim.riwaya)
    if clip.claim.riwaya and not reading:
        return entry_for(listed, None, index, config)
    candidates = explain(clip, config).candidates if numbering else ()
    return ReviewEntry(
        listed=listed,
        numbering=numbering,
        riwaya=clip.claim.riwaya,
        lines=list(_lines(clip, numbering, config)),
        stretches=stretches_of(clip, reading),
        is_guessed=not (clip.label and clip.label.words),
        candidates=candidates[:MAX_CANDIDATES],
        mistakes=_mistakes(clip),
        options=_options(listed, clip, numbering, config) if can_be_kept(clip) else None,
    )


def _mistakes(clip: Clip) -> list[Mistake]:
    zero = clip.origin.zero if clip.origin else 0.0
    timed = (replace(m, start=m.start - zero, end=m.end - zero) for m in clip.mistakes)
    return [m for m in timed if m.end >= 0 and m.start <= clip.seconds]


def ayat_of(named: object) -> str:
    """Writes the numbers of a claim, a label or a row, such as `2:1-5`."""
    sura, aya, last = (getattr(named, name, None) for name in ("sura", "aya", "aya_end"))
    if not (isinstance(sura, int) and isinstance(aya, int)):
        return ""
    return f"{sura}:{aya}" if last in (None, aya) else f"{sura}:{aya}-{last}"


def _settled_numbering(listed: ListedRow, clip: Clip, index: RowIndex) -> Numbering | None:
    if clip.claim.riwaya is None or NUMBERING_UNSURE in clip.flags:
        return None
    folder = index.overviews[listed.dataset.card.name].maps.get(partition_of(listed.row))
    possible = clip.claim.riwaya.file_numberings
    known = (
        (clip.label and clip.label.numbering)
        or (clip.evidence and clip.evidence.numbering)
        or (folder and folder.numbering)
    )
    return Numbering(known) if known else possible[0] if len(possible) == 1 else None


def _lines(clip: Clip, numbering: Numbering | None, config: Config) -> Iterator[TextLine]:
    label, reading = clip.label, reading_at_hand(config, clip.claim.riwaya)
    chosen = label and (label.text_diacritized or label.text)
    heard = clip.evidence.transcript if clip.evidence else None
    # A cut's claim is of the whole recording.
    claims = (
        {} if clip.origin and not (label and label.repair) else _claims(clip, numbering, config)
    )
    claimed = next(iter(claims), None)
    if chosen:
        other = claimed if claimed != chosen else heard
        yield TextLine("Label", ayat_of(label), compare(chosen, other or heard, reading))
    for text, numbers in claims.items():
        if text != chosen:
            yield TextLine("Claimed", numbers, compare(text, chosen or heard, reading))
    if heard:
        yield TextLine("Heard", "", compare(heard, chosen or claimed, reading))


def _claims(clip: Clip, numbering: Numbering | None, config: Config) -> dict[str, str]:
    """Returns each text that the claim may mean, with its numbers. No numbering is presumed."""
    claim = clip.claim
    possible = (numbering,) if numbering else claim.riwaya.file_numberings if claim.riwaya else ()
    texts = {
        each: label.text_diacritized or label.text
        for each in possible
        if (label := claimed_label(config, clip, each))
    }
    if not texts:
        return {claim.text: ayat_of(claim)} if claim.text else {}
    if len(texts) == len(possible) and len(set(texts.values())) == 1:
        return dict.fromkeys(texts.values(), ayat_of(claim))
    return {text: f"{ayat_of(claim)} if numbered as {n.title()}" for n, text in texts.items()}


def _options(
    listed: ListedRow, clip: Clip, numbering: Numbering | None, config: Config
) -> ReviewOptions:
    row, origin, riwaya = listed.row, listed.origin, clip.claim.riwaya
    return ReviewOptions(
        subject=listed.subject,
        edges={"start": origin.start, "end": origin.end} if origin else None,
        seconds=clip.seconds,
        id=row.id,
        can_keep=not isinstance(row, RejectedRow) or row.reason in JUDGEMENTS,
        accept=acceptance(config, clip) if clip.label else None,
        riwaya=riwaya,
        numbering=numbering,
        numberings=riwaya.file_numberings if riwaya else (),
        claim=replace(clip.claim, text=None) if riwaya else clip.claim,
    )
