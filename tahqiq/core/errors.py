"""Defines errors for people: each message names the file, the cause and what to do."""

import errno

from tahqiq.core.items import Reason, Rejection

_MAKE_ROOM = " Make room and run again: finished work is kept."


class TahqiqError(Exception):
    """It is shown as one message, with no traceback."""


class ConfigError(TahqiqError):
    """The usage or settings are wrong, or a model cannot be had. No partition can do better."""


class BadInputError(TahqiqError):
    """The data cannot be used as it is. It fails its partition, and trying again won't help."""


class StaleError(BadInputError):
    """An earlier stage of the partition has to run first."""

    def __init__(self, partition: str, stage: str) -> None:
        super().__init__(partition, stage)
        self.stage = stage

    def __str__(self) -> str:
        return (
            f"{self.args[0]} is not up to date: run it from {self.stage} on, as `tahqiq run` does."
        )


class TransientError(TahqiqError):
    """The fault may pass, as a dropped connection does. The step is worth trying again."""


class ItemError(BadInputError):
    """One item is at fault. A stage rejects that item and goes on with the rest."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.rejection = Rejection(reason, detail)

    def __str__(self) -> str:
        return self.rejection.detail


def may_pass(error: BaseException) -> bool:
    """Says whether the same input could succeed later, as after a full disk or a lost link."""
    return isinstance(error, TransientError | OSError) or _is_of_a_full_history(error)


def describe(error: BaseException) -> str:
    """Returns one message for people, whatever was raised."""
    if isinstance(error, TahqiqError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        return f"{where}{error.strerror}.{_MAKE_ROOM if is_full else ''}"
    if _is_of_a_full_history(error):
        return f"The disk that holds the history of runs is full or failing.{_MAKE_ROOM}"
    return f"Unexpected {type(error).__name__}: {error}"


def _is_of_a_full_history(error: BaseException | None) -> bool:
    """Looks for SQLite's error under the layers of Dagster and SQLAlchemy.

    SQLite reports a full disk as an I/O error when it cannot grow the index of its log.
    """
    while error is not None:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return True
        error = error.__cause__ or error.__context__
    return False
