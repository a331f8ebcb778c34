"""Runs the stages in order, and knows what is done, stale or failed."""
