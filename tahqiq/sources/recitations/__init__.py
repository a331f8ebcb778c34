"""Reads recitation: `reciters`, `crowd` and `sentences`."""
