"""Tahqiq turns raw recordings, tar shards and releases into training data that can be trusted."""
