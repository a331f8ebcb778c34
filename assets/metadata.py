"""What an asset's page shows. Users' text goes only into text and tables, never into Markdown."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from tahqiq.pipeline.chains import FILES
from tahqiq.pipeline.histogram import draw_lengths
from tahqiq.pipeline.receipts import Receipt
from tahqiq.store.tables import schema_of

MAX_ROWS = 50

Metadata = dict[str, Any]


def table(rows: Sequence[Mapping[str, Any]]) -> dg.TableMetadataValue:
    columns = [dg.TableColumn(name) for name in rows[0]]
    records = [dg.TableRecord(dict(row)) for row in rows[:MAX_ROWS]]
    return dg.MetadataValue.table(records, dg.TableSchema(columns))


def picture(png: bytes) -> dg.MarkdownMetadataValue:
    return dg.MetadataValue.md(
        f"![picture](data:image/png;base64,{base64.b64encode(png).decode()})"
    )


def column_schema(record: type) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(f.name, str(f.type)) for f in schema_of(record)])


def of_receipt(receipt: Receipt, *, with_plot: bool = False) -> Metadata:
    summary = receipt.summary
    metadata: Metadata = {"dagster/partition_row_count": summary.found}
    if receipt.stage != FILES:
        metadata |= {"kept": summary.kept, "rejected": summary.found - summary.kept}
    if summary.seconds:
        metadata["hours"] = round(summary.seconds / 3600, 4)
    for note in receipt.notes:
        metadata[note.title] = dg.MetadataValue.text(note.text)
    if with_plot and summary.lengths:
        metadata["lengths"] = picture(draw_lengths(summary.lengths))
    if summary.rejections:
        metadata["rejections"] = counts("reason", summary.rejections)
        metadata["worst rejections"] = worst_rejections(receipt)
    if summary.flags:
        metadata["flags"] = counts("flag", summary.flags)
    return metadata


def counts(name: str, counted: Mapping[str, int]) -> dg.TableMetadataValue:
    return table([{name: str(key), "items": count} for key, count in counted.items()])


def worst_rejections(receipt: Receipt) -> dg.TableMetadataValue:
    worst = receipt.summary.worst
    # In one column, as beside a long id the page leaves a sentence no room.
    return table([{"what to do": f"{e.id} ({e.reason}): {e.detail}"} for e in worst])


def check_result(
    name: str,
    problems: Sequence[str],
    severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR,
) -> dg.AssetCheckResult:
    metadata = {"problems": table([{"what to do": p} for p in problems])} if problems else {}
    return dg.AssetCheckResult(
        check_name=name, passed=not problems, severity=severity, metadata=metadata
    )
