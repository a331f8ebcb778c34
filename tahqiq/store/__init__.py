"""One storage layer serves folders, buckets and Hugging Face dataset repositories."""

from tahqiq.store.backend import Entry, Listing
from tahqiq.store.locations import is_url, join, name_of, parent_of, relative_to, resolve
from tahqiq.store.store import Store

__all__ = [
    "Entry",
    "Listing",
    "Store",
    "is_url",
    "join",
    "name_of",
    "parent_of",
    "relative_to",
    "resolve",
]
