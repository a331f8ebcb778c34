"""Makes Dagster's history on SQLite cheap to write.

Dagster opens a database anew for each event. SQLite syncs to the disk on each commit, and folds
its log back into the database whenever the last connection closes. For a small partition that
costs several times the work itself.
"""

import sqlite3
from contextlib import closing
from functools import lru_cache

from sqlalchemy import Engine, event

_OPEN_AT_ONCE = 8


def speed_up() -> None:
    if not event.contains(Engine, "connect", _on_connect):
        event.listen(Engine, "connect", _on_connect)


def _on_connect(connection: object, record: object) -> None:
    if isinstance(connection, sqlite3.Connection):
        # A power cut may now lose the last events, but cannot damage the database.
        connection.execute("PRAGMA synchronous = NORMAL")
        (_, _, path), (mode,) = _row(connection, "database_list"), _row(connection, "journal_mode")
        if mode == "wal":
            _held_open(path)


def _row(connection: sqlite3.Connection, pragma: str) -> tuple[str, ...]:
    with closing(connection.execute(f"PRAGMA {pragma}")) as cursor:
        return tuple(cursor.fetchone())


@lru_cache(_OPEN_AT_ONCE)
def _held_open(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, check_same_thread=False)
    _row(connection, "schema_version")  # only a connection that has read counts as open
    return connection
