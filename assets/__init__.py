"""Dagster's assets, checks and automation call the library and report."""
