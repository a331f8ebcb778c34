"""Errors meant for people: each message names the file, the cause and what to do."""

from tahqiq.items import Reason, Rejection


class TahqiqError(Exception):
    """Shown as one message, with no traceback."""


class ConfigError(TahqiqError):
    """Wrong usage or settings, or a model that cannot be had. No partition can do better."""


class BadInputError(TahqiqError):
    """Data that cannot be used as it is. It fails its partition, and trying again won't help."""


class TransientError(TahqiqError):
    """A fault that may pass, such as a dropped connection. The step is worth trying again."""


class ItemError(BadInputError):
    """A fault of one item. A stage rejects that item and goes on with the rest."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.rejection = Rejection(reason, detail)

    def __str__(self) -> str:
        return self.rejection.detail
