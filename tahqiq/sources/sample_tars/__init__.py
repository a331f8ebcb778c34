"""Reads speech in tars whose members are named `CHANNEL-SAMPLE_ID-FEATURE.EXT`."""
