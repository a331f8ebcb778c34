"""Reads and writes the tables of one partition's stages.

A receipt lies in its Parquet file's own metadata, so that no kill can part the two.
"""

import hashlib
import io
import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.config import Config
from tahqiq.config.partitions import Partition, stage_folder
from tahqiq.core.collector import cycle_collector_paused
from tahqiq.core.errors import ConfigError, StaleError, TahqiqError, TransientError
from tahqiq.core.items import Item
from tahqiq.pipeline import receipts
from tahqiq.pipeline.changes import GIVEN_ROW, StoredTable, changes_between, combine
from tahqiq.pipeline.receipts import Base, Receipt
from tahqiq.store import Store, join, table_migrations
from tahqiq.store.roots import CUTS_ROOT, Relocation, cuts_folder, placeholders, roots_in
from tahqiq.store.tables import (
    UNREADABLE,
    Columns,
    field_names,
    is_intact,
    to_records,
    to_table,
    write_table,
)

LastRead = dict[tuple[type, str], Columns]
"""It holds the rows that were read last, under their record and digest."""

RECEIPT_KEY = b"tahqiq"
_SMALL_BYTES = 1 << 17
"""Such a table costs no more than a footer, so a survey checks it. Others wait to be loaded."""


def read_receipt(metadata: dict[bytes, bytes]) -> Receipt:
    """Returns the receipt in a table's metadata, in the present format."""
    return Receipt.model_validate(table_migrations.receipt(json.loads(metadata[RECEIPT_KEY])))


class StageTables:
    """A stage's rows are read from its own table and from the earlier ones that it changes.

    So each reader takes a chain: the receipts of those stages in order, ending with its own. A
    reader that meets a damaged table empties it and raises `StaleError`, as its stage is then due.

    Stages that run one after another share `last_read`, so that each table is decoded once.
    """

    def __init__(
        self,
        config: Config,
        store: Store,
        partition: Partition,
        last_read: LastRead | None = None,
    ) -> None:
        self._store, self._key = store, partition.key
        self._folder = stage_folder(config, partition)
        cuts = {CUTS_ROOT: cuts_folder(config.output)}
        self._roots = roots_in(partition.source.model_dump()) | cuts
        self._last_read = {} if last_read is None else last_read

    def location(self, stage: str) -> str:
        return join(self._folder, f"{stage}.parquet")

    def receipt(self, stage: str, *, check: bool = False) -> Receipt | None:
        """Returns None where the table is missing or damaged, as it must then be made.

        With `check`, a table of any size is read whole.
        """
        location = self.location(stage)
        try:
            with self._store.open(location) as stream:
                metadata = pq.read_metadata(stream).metadata
                receipt = read_receipt(metadata)
                is_newer = receipt.format_version > receipts.FORMAT_VERSION
                if check or is_newer or stream.seek(0, io.SEEK_END) <= _SMALL_BYTES:
                    stream.seek(0)
                    _require_intact(stream.read(), metadata)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except UNREADABLE:
            self._store.journal.damaged.add(location)
            return None
        if is_newer:
            raise ConfigError(
                f"{location} was written by a newer Tahqiq. Upgrade to use this output."
            )
        return receipt.at(self._roots)

    def chain(self, stage: str) -> list[Receipt]:
        """Returns the chain of a table as it lies, whether or not that is up to date."""
        if (receipt := self.receipt(stage)) is None or receipt.failure:
            raise StaleError(self._key, stage)
        if receipt.base is None:
            return [receipt]
        earlier = self.chain(receipt.base.stage)
        if earlier[-1].digest != receipt.base.digest:
            raise StaleError(self._key, stage)
        return [*earlier, receipt]

    @cycle_collector_paused()
    def rows(self, record: type, chain: Sequence[Receipt]) -> list[Any]:
        """Returns the whole rows of the last stage in the chain."""
        names = field_names(record)
        unread = _needed(chain, names)
        keys = [(record, receipt.digest) for receipt in unread]
        last_key, columns = self._last_read.popitem() if self._last_read else (None, {})
        if last_key in keys:
            unread = unread[keys.index(last_key) + 1 :]
        else:
            columns = {}  # They are let go before the next rows are read.
        for receipt in unread:
            columns = self._read(receipt).apply(record, columns, names)
        self._last_read[keys[-1]] = columns
        return to_records(record, columns)

    @cycle_collector_paused()
    def columns(self, record: type, chain: Sequence[Receipt], names: Collection[str]) -> Columns:
        """Returns some fields of those rows, and decodes no others."""
        return combine(record, self.undecoded(chain, names), names)

    def undecoded(self, chain: Sequence[Receipt], names: Collection[str]) -> list[StoredTable]:
        """Returns the tables that give these fields, for a reader that wants few of the rows."""
        return [self._read(receipt) for receipt in _needed(chain, names)]

    def save(
        self,
        receipt: Receipt,
        record: type,
        rows: Sequence[Any],
        given: tuple[Receipt, Sequence[Item]] | None = None,
    ) -> Receipt:
        """Stores the rows, as changes to the `given` ones if any. Returns the complete receipt."""
        stored_roots = placeholders(self._roots)
        relocation = Relocation(self._roots, stored_roots)
        update: dict[str, Any] = {"roots": self._roots}
        if given:
            base = Base(stage=given[0].stage, digest=given[0].digest)
            table = changes_between(record, given[1], rows, relocation)
            digest = _digest(table, base.digest) if table.column_names else base.digest
            update |= {"base": base, "changed": tuple(table.column_names)}
        else:
            table = to_table(record, rows, relocation)
            digest = _digest(table)
        if not receipt.failure:
            update["digest"] = self._digest_if_unchanged(receipt.stage, record, rows) or digest
        receipt = receipt.model_copy(update=update)
        metadata = {RECEIPT_KEY: receipt.at(stored_roots).model_dump_json()}
        write_table(self._store, self.location(receipt.stage), table, metadata)
        return receipt

    def _digest_if_unchanged(self, stage: str, record: type, rows: Sequence[Any]) -> str | None:
        """Returns the digest of the stored table, if that gives just these rows.

        Later stages then stay done, however differently the rows are encoded now.
        """
        with suppress(TahqiqError, *UNREADABLE):
            stored = self.chain(stage)
            if stored[-1].summary.found == len(rows) and self.rows(record, stored) == list(rows):
                return stored[-1].digest
        return None

    def _read(self, receipt: Receipt) -> StoredTable:
        """Reads the rows of `receipt`, and never those that another run has put there since."""
        location = self.location(receipt.stage)
        try:
            data = self._store.read(location)
        except FileNotFoundError as error:
            raise StaleError(self._key, receipt.stage) from error
        try:
            file = pq.ParquetFile(pa.BufferReader(data))
            _require_intact(data, metadata := file.metadata.metadata)
            table, stored = file.read(), read_receipt(metadata)
        except UNREADABLE as error:
            self._store.journal.damaged.add(location)
            with suppress(OSError, TahqiqError):  # A reader may have no right to write.
                self._store.write(location, b"")  # It still shows that the stage once ran.
            raise StaleError(self._key, receipt.stage) from error
        if (stored.digest, stored.base) != (receipt.digest, receipt.base):
            raise TransientError(f"Another run replaced {location}. Run again when it has ended.")
        table = table_migrations.stage_rows(table, metadata[RECEIPT_KEY])
        return StoredTable(table, stored.base is None, Relocation(stored.roots, self._roots))


def _needed(chain: Sequence[Receipt], names: Collection[str]) -> list[Receipt]:
    """Returns the last whole table of the chain, and those after it that change these fields."""
    start = max(place for place, receipt in enumerate(chain) if receipt.base is None)
    wanted = {*names, GIVEN_ROW}
    return [chain[start], *(r for r in chain[start + 1 :] if not wanted.isdisjoint(r.changed))]


def _require_intact(data: bytes, metadata: dict[bytes, bytes]) -> None:
    if not (is_intact(data) or table_migrations.predates_checksums(metadata)):
        raise ValueError("The table does not match its checksum")


def _digest(table: pa.Table, base_digest: str = "") -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    digest = hashlib.sha256(base_digest.encode())
    digest.update(sink.getvalue())
    return digest.hexdigest()
