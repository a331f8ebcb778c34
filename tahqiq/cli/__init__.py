"""The `tahqiq` command: the only part of the library that imports Dagster."""
