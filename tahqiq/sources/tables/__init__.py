"""Reads the sources whose labels lie in tables: `crowd`, `sentences` and `speech`."""
