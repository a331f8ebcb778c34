"""Dagster resources that hand plain library objects to the assets."""
