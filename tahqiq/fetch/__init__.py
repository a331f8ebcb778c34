"""Downloads reciters."""

from tahqiq.fetch.everyayah import EVERYAYAH, Failure, Fetched, FetchedReciter, fetch

__all__ = ["EVERYAYAH", "Failure", "Fetched", "FetchedReciter", "fetch"]
