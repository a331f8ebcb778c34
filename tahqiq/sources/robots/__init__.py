"""Finds releases and multi-view shards. What they hold is read by `tahqiq.robots`."""
