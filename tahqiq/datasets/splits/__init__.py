"""Decides which split each item joins, and which items are one recording."""
