"""A file beside a stage's table lists the cache entries that it used, so that `gc` spares them."""

from collections.abc import Set

import pyarrow.parquet as pq

from tahqiq.pipeline.stage_tables import RECEIPT_KEY, read_receipt
from tahqiq.stages.stage import StageContext
from tahqiq.store import Store, relative_to
from tahqiq.store.cache import cache_folder
from tahqiq.store.tables import UNREADABLE


def save_cache_use(context: StageContext, table: str, entries: Set[str]) -> None:
    top = cache_folder(context.config.output)
    names = "".join(f"{relative_to(entry, top)}\n" for entry in sorted(entries))
    context.store.write(_list_location(table), names.encode())


def load_cache_use(store: Store, location: str) -> list[str] | None:
    """Returns the entries that a file under `stages/` rests on, or None if that is unknown."""
    if not location.endswith(".parquet"):
        return []
    try:
        with store.open(location) as stream:
            metadata = pq.read_metadata(stream).metadata or {}
        if RECEIPT_KEY in metadata and read_receipt(metadata).uses_cache:
            return store.read(_list_location(location)).decode().split()
    except UNREADABLE:
        return None
    return []


def _list_location(table: str) -> str:
    return f"{table.removesuffix('.parquet')}.cache.txt"
