"""Reads a source's tables, and sorts them into its labels, labels gone wrong and other tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tahqiq.core.errors import BadInputError
from tahqiq.core.names import comma_separated
from tahqiq.core.results import Note
from tahqiq.sources.folders import is_checksum_list
from tahqiq.sources.tables.indexes import audio_name_in, is_parquet, is_unrelated, kind_of_columns
from tahqiq.sources.tables.label_files import Index, LabelFile, Read, parse_labels, require_a_file
from tahqiq.sources.tables.shard_form import ShardFormat
from tahqiq.sources.tables.split_names import split_named
from tahqiq.store import name_of

_LABEL_COLUMNS = {"sura", "aya", "text", "label", "split"}
_START = 1 << 16


@dataclass
class Tables:
    """Holds the label files by their names under the source's folder. Parquet shards are apart."""

    labels: dict[str, LabelFile] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, indexes: Mapping[str, Index], form: ShardFormat, read: Read) -> "Tables":
        tables = cls()
        doubtful: dict[str, str] = {}
        for name, index in indexes.items():
            if is_parquet(name) or index.recordings:
                continue
            if text := tables._add(name, index, read):
                doubtful[name] = text
        tables._set_aside_other_kind(form.kind)
        for name, labels in list(tables.labels.items()):
            if lack := form.missing_columns(labels.columns):
                tables.faults[name] = f"No row of {indexes[name].path} has {lack}.{_why(labels)}"
                del tables.labels[name]
        labelled = tables._file_names() if doubtful else set()
        unrelated = [name for name, text in doubtful.items() if is_unrelated(name, text, labelled)]
        tables.others += unrelated
        return tables

    def notes(self, kind: str) -> Iterator[Note]:
        if others := sorted(name for name in self.others if not is_checksum_list(name_of(name))):
            text = (
                f"Not read, as they hold no labels of the kind {kind}: {comma_separated(others)}."
            )
            yield Note("Other tables", text)
        headings = (pair for labels in self.labels.values() for pair in labels.headings.items())
        if unused := sorted({heading for heading, column in headings if heading and not column}):
            yield Note("Unused columns", f"{comma_separated(unused)}.")
        rows = (row for labels in self.labels.values() for row in labels.rows)
        given = {row.split for row in rows if row.split and not row.fault}
        if unknown := sorted(name for name in given if not split_named(name)):
            text = f"These name no known split, and hold nothing out: {comma_separated(unknown)}."
            yield Note("Splits", f"{text} Use train, valid or test.", is_warning=True)

    def _add(self, name: str, index: Index, read: Read) -> str:
        """Reads a table, and returns its start if it may be about something other than labels."""
        text = ""
        try:
            if index.rows:
                require_a_file(index.path, (labels := index.labels(read)).rows)
            else:
                labels = parse_labels(index.path, text := read(index.files[0]))
            self.labels[name] = labels
        except BadInputError as error:
            self.faults[name] = str(error)
            return text[:_START]
        return text[:_START] if _LABEL_COLUMNS.isdisjoint(labels.headings.values()) else ""

    def _set_aside_other_kind(self, kind: str) -> None:
        """Lets one folder hold the label files of tlog and of Iqra'Eval, for a source each."""
        kinds = {name: kind_of_columns(labels.columns) for name, labels in self.labels.items()}
        if kind in kinds.values():
            self.others = [name for name in kinds if kinds[name] not in (kind, None)]
            self.labels = {name: self.labels[name] for name in kinds if name not in self.others}

    def _file_names(self) -> set[str]:
        rows = (row for labels in self.labels.values() for row in labels.rows)
        return {name for row in rows if (name := audio_name_in(row.file or ""))}


def _why(labels: LabelFile) -> str:
    why = next((f" At {row.place}, {row.fault}." for row in labels.rows if row.fault), "")
    if labels.headings:
        why += f" Check its columns' names and values. It has {comma_separated(labels.headings)}."
    return why
