"""Reads items in place from tars and Parquet files."""
