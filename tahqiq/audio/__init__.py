"""Decodes, measures and fingerprints sound."""
