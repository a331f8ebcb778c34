"""This is what assets' pages show. Users' text goes into text and tables, never into Markdown."""

import base64
import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from tahqiq.core.hours import Hours
from tahqiq.core.rows import Row
from tahqiq.datasets.published import Dataset
from tahqiq.pipeline.chains import FILES
from tahqiq.pipeline.histogram import draw_lengths
from tahqiq.pipeline.receipts import Receipt
from tahqiq.store.tables import schema_of

MAX_ROWS = 50

Metadata = dict[str, Any]


def table(rows: Sequence[Mapping[str, Any]]) -> dg.TableMetadataValue:
    columns = [dg.TableColumn(name) for name in rows[0]]
    records = [dg.TableRecord(dict(row)) for row in rows[:MAX_ROWS]]
    if len(rows) > MAX_ROWS:
        more = f"{len(rows) - MAX_ROWS:,} more: `tahqiq status` and the report have them all."
        records.append(dg.TableRecord(dict.fromkeys(rows[0]) | {columns[0].name: more}))
    return dg.MetadataValue.table(records, dg.TableSchema(columns))


def picture(png: bytes) -> dg.MarkdownMetadataValue:
    return dg.MetadataValue.md(
        f"![picture](data:image/png;base64,{base64.b64encode(png).decode()})"
    )


def column_schema(record: type) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(f.name, str(f.type)) for f in schema_of(record)])


def row_schema(row: type[Row]) -> dg.TableSchema:
    columns = [
        dg.TableColumn(name, re.sub(r"\w+\.(?=\w)", "", inspect.formatannotation(hint)), text)
        for name, hint, text in row.columns()
    ]
    return dg.TableSchema(columns)


def of_stage(receipt: Receipt, *, with_plot: bool = False) -> Metadata:
    """Shows no path, as the page cannot wrap one, and would widen every text to its length."""
    summary = receipt.summary
    metadata: Metadata = {"dagster/partition_row_count": summary.found}
    if receipt.stage != FILES:
        metadata |= {"kept": summary.kept, "rejected": summary.found - summary.kept}
    if summary.seconds:
        metadata["hours"] = round(summary.seconds / 3600, 4)
    if summary.hours.found:
        metadata |= _of_hours(summary.hours)
    for note in receipt.notes:
        metadata[note.title] = dg.MetadataValue.text(note.brief)
    if with_plot and summary.lengths:
        metadata["lengths"] = picture(draw_lengths(summary.lengths))
    if summary.rejections:
        metadata["rejections"] = counts("reason", summary.rejections)
        # They are in one column, as beside a long id the page leaves a sentence no room.
        worst = [{"what to do": f"{e.id} ({e.reason}): {e.detail}"} for e in summary.worst]
        metadata["worst rejections"] = table(worst)
    if summary.flags:
        metadata["flags"] = counts("flag", summary.flags)
    return metadata


def _of_hours(hours: Hours, prefix: str = "") -> Metadata:
    figures = {"heard": hours.heard, "lost": hours.all_lost, "of pauses between cuts": hours.pauses}
    shown: Metadata = {f"{prefix}hours {name}": round(n, 4) for name, n in figures.items()}
    if lost := [{"reason": reason, "hours": n} for reason, n in hours.lost.items()]:
        shown[f"{prefix}hours lost by reason"] = table(lost)
    return shown


def counts(name: str, counted: Mapping[str, int]) -> dg.TableMetadataValue:
    return table([{name: str(key), "items": count} for key, count in counted.items()])


def of_datasets(datasets: Sequence[Dataset]) -> Metadata:
    cards = [dataset.card for dataset in datasets]
    shown: Metadata = {f"{d.card.name}: folder": dg.MetadataValue.path(d.folder) for d in datasets}
    shown["dagster/row_count"] = sum(card.counts["found"] for card in cards)
    shown["hours"] = round(sum(sum(card.hours.values()) for card in cards), 4)
    if cards:
        listed = [{"dataset": card.name, "version": card.version, **card.counts} for card in cards]
        shown["datasets"] = table(listed)
    for card in cards:
        if card.speaker_hours:
            rows = [{"speaker": name, **hours} for name, hours in card.speaker_hours.items()]
            shown[f"{card.name}: hours"] = table(rows)
        if card.audio_hours:
            shown |= _of_hours(card.audio_hours, f"{card.name}: ")
        if card.rejections:
            shown[f"{card.name}: rejections"] = counts("reason", card.rejections)
        if warnings := [*card.shortfalls, *card.warnings]:
            shown[f"{card.name}: warnings"] = table([{"warning": text} for text in warnings])
        if card.missing_partitions:
            shown[f"{card.name}: missing"] = table([{"key": k} for k in card.missing_partitions])
    return shown


def check_event(
    context: dg.AssetExecutionContext,
    asset: dg.AssetKey,
    name: str,
    problems: Sequence[str],
    *,
    warns: bool = False,
) -> dg.AssetCheckResult | dg.AssetCheckEvaluation:
    """Reports a check that has run, whether or not the run selected it."""
    result = dg.AssetCheckResult(
        asset_key=asset,
        check_name=name,
        passed=not problems,
        severity=dg.AssetCheckSeverity.WARN if warns else dg.AssetCheckSeverity.ERROR,
        metadata={"problems": table([{"what to do": p} for p in problems])} if problems else {},
    )
    if dg.AssetCheckKey(asset, name) in context.selected_asset_check_keys:
        return result
    return result.to_asset_check_evaluation(context.get_step_execution_context())
