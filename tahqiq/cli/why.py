"""`tahqiq why` shows one item's trail."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, cast

from tahqiq.cli.terminal import out, show, table
from tahqiq.core.clips import Clip, TimedWord
from tahqiq.core.evidence import Evidence
from tahqiq.core.items import Item, Origin
from tahqiq.core.rows import RejectedRow
from tahqiq.labels.decisions import ReviewDecision, last_decision_on
from tahqiq.labels.explain import Explanation, explain
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.trail import Trail, trail_of
from tahqiq.stages.review_files import read_decisions


def why(project: Project, wanted: str, *, as_json: bool) -> None:
    trail = trail_of(project, wanted)
    explanation, decision = None, None
    if isinstance(clip := trail.item, Clip):
        explanation = explain(clip, project.config)
        decision = last_decision_on(clip, read_decisions(project.config, project.store))
    if as_json:
        print(json.dumps(_as_data(trail, explanation, decision), indent=2, ensure_ascii=False))
        return
    out.print(trail.id, style="bold")
    for title, text in _lines(trail, explanation, decision):
        out.print(f"  {title:<10} {text}")
    if explanation and explanation.candidates:
        candidates = table("", "candidate", "text", "score", words=3)
        for weighed in explanation.candidates:
            mark = "✓" if weighed.is_chosen else ""
            candidates.add_row(mark, weighed.name, weighed.text[:60], f"{weighed.score:.2f}")
        out.print()
        show(candidates)
    if words := _words(trail.item):
        timed = table("text", "aya", "word", "start", "end", "score")
        for word in words:
            figures = (f"{figure:.2f}" for figure in (word.start, word.end, word.score))
            timed.add_row(word.text, str(word.aya or ""), str(word.word or ""), *figures)
        out.print()
        show(timed)


def _lines(
    trail: Trail, explanation: Explanation | None, decision: ReviewDecision | None
) -> Iterator[tuple[str, str]]:
    item = trail.item
    yield "file", item.blob.path + (f", {item.blob.member}" if item.blob.member else "")
    yield "sha256", item.sha256 or "not known"
    if origin := item.origin:
        yield "cut from", f"{origin.id}, {_stretch(origin)} of {origin.path}"
    for piece in trail.pieces:
        fate = f", rejected as {piece.rejection.reason}" if piece.rejection else ""
        yield "cut into", f"{piece.id}, {_stretch(cast(Origin, piece.origin))}{fate}"
    if trail.state and trail.stages:
        for note in trail.state.receipts[1].notes:
            yield "verified", f"{note.title}: {note.brief}"
    if isinstance(item, Clip):
        yield from _of_clip(item)
    if explanation:
        texts = {
            "claimed": explanation.claimed,
            "heard": explanation.heard,
            "label": explanation.chosen,
        }
        yield from ((title, text) for title, text in texts.items() if text)
    if item.flags:
        yield "flags", ", ".join(item.flags)
    if decision:
        yield "review", str(decision)
    if rejection := _rejection(trail):
        at = f", at {rejection['stage']}" if rejection["stage"] else ""
        yield "rejected", f"{rejection['reason']}{at}. {rejection['detail']}"
    if trail.state and trail.state.problem:
        yield "partition", trail.state.problem
    yield "published", _whether_published(trail)


def _whether_published(trail: Trail) -> str:
    if trail.listed_in:
        where = f"in {trail.listed_in}.jsonl of {trail.dataset}"
    elif trail.pieces and (trail.is_current or trail.stale_version):
        where = "as its pieces"
    else:
        where = "not yet"
    if trail.stale_version:
        return (
            f"{where}. This answer is from version {trail.stale_version}, which is stale. "
            "Run `tahqiq run` for the whole and present trail."
        )
    return where if trail.is_current else f"{where}; `tahqiq run` has more to do"


def _stretch(origin: Origin) -> str:
    return f"{origin.start:.2f} to {origin.end:.2f} s"


def _words(item: Item) -> Sequence[TimedWord]:
    return item.label.words if isinstance(item, Clip) and item.label else ()


def _of_clip(clip: Clip) -> Iterator[tuple[str, str]]:
    if sound := clip.sound:
        channels = "mono" if sound.channels == 1 else f"{sound.channels} channels"
        yield (
            "audio",
            f"{sound.seconds:.2f} s, {sound.sample_rate} Hz, {channels}, {sound.level_db:.1f} dB",
        )
        if quality := sound.quality:
            clipped, noise = f"{quality.clipped_share:.1%} clipped", f"{quality.snr_db:.0f} dB"
            yield "quality", f"{noise} over the noise, up to {quality.bandwidth_hz} Hz, {clipped}"
        evidence = clip.evidence or Evidence()
        models = ", ".join(filter(None, (evidence.aligner, evidence.model)))
        yield "listener", models or "none heard it"
    if (label := clip.label) and label.sura:
        span = f"-{label.aya_end}" if label.aya_end != label.aya else ""
        formulas = {"the isti'adha": label.has_istiadha, "the basmala": label.has_basmala}
        extras = "".join(f", with {name}" for name, is_there in formulas.items() if is_there)
        yield "holds", f"{label.sura}:{label.aya}{span} in {label.numbering} numbering{extras}"
    if label and label.fit is not None:
        yield "fit", f"{label.fit:.2f}"
    if label and label.confidence is not None:
        yield "confidence", f"{label.confidence:.2f}"
    if label and label.repair:
        yield "repair", label.repair.evidence


def _rejection(trail: Trail) -> dict[str, str | None] | None:
    """The published row has the last word, as splitting rejects too. It names no stage."""
    last = trail.item.rejection
    stages = (stage for stage, item in trail.stages.items() if last and item.rejection == last)
    at = next(stages, None if trail.stale_version else "manifests")
    if trail.row and trail.is_current:
        if not isinstance(trail.row, RejectedRow):
            return None
        return {"stage": at, "reason": trail.row.reason, "detail": trail.row.detail}
    return {"stage": at, **asdict(last)} if last else None


def _as_data(
    trail: Trail, explanation: Explanation | None, decision: ReviewDecision | None
) -> dict[str, Any]:
    item = trail.item
    sound = item.sound if isinstance(item, Clip) else None
    return {
        "id": trail.id,
        "partition": trail.state.partition.key if trail.state else None,
        "path": item.blob.path,
        "member": item.blob.member,
        "sha256": item.sha256,
        "origin": asdict(item.origin) if item.origin else None,
        "pieces": [piece.id for piece in trail.pieces],
        "stages": list(trail.stages),
        "duration": sound.seconds if sound else None,
        "flags": item.flags,
        "labels": asdict(explanation) if explanation else None,
        "words": [*map(asdict, _words(item))],
        "review": decision.model_dump(mode="json") if decision else None,
        "rejection": _rejection(trail),
        "dataset": trail.dataset,
        "is_current": trail.is_current,
        "stale_version": trail.stale_version,
        "list": trail.listed_in,
        "row": trail.row.to_dict() if trail.row else None,
    }
