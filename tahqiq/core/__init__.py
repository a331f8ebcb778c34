"""Holds the records, errors and small tools that every other layer shares."""
