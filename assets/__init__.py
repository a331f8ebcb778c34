"""Dagster assets, checks and automation: they call the library and report."""
