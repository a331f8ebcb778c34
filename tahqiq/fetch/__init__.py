"""Downloads reciters."""

from tahqiq.fetch.everyayah import fetch

__all__ = ["fetch"]
