"""The `tahqiq` command is the only part of the library that imports Dagster."""
