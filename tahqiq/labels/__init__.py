"""Judges what was heard in a clip, and turns it into labelled rows."""
