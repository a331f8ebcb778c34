"""Dagster assets, checks and automation: they call the library and report."""

import warnings

import dagster as dg

# Checks for each partition are a preview in Dagster 1.13, which is the version required.
warnings.filterwarnings("ignore", category=dg.PreviewWarning)
