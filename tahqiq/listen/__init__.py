"""Runs the speech models, which turn sound into frames or transcripts."""
