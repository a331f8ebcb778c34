"""Reads recitation: `reciters`, and `crowd` and `sentences`, which share the other modules."""
