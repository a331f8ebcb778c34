"""The stages in order, and what is done, stale or failed."""
