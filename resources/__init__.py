"""Dagster's resources hand plain library objects to the assets."""
