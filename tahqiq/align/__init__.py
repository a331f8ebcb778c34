"""Frames and text give timed words. Nothing here runs a model."""
