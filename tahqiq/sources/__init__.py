"""Finds and verifies raw data.

Each subpackage serves the kinds in the `config` module of its name. The modules here serve all.
"""
