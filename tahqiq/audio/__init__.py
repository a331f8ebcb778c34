"""Decoding, measuring and fingerprinting."""
