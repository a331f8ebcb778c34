"""Finds which config a command means."""

import os
from contextlib import suppress
from pathlib import Path

from tahqiq.config.load import LAST_RUN_NAME, load_config
from tahqiq.core.errors import ConfigError
from tahqiq.store import is_url, join, resolve

CONFIG_NAME = "tahqiq.yaml"
VARIABLE = "TAHQIQ_CONFIG"


def is_config(location: str) -> bool:
    return location.lower().endswith((".yaml", ".yml"))


def find_config(given: str | None = None) -> str:
    """Returns the config's place, given it, its folder, or the output folder of a run."""
    location = resolve(given or os.environ.get(VARIABLE) or ".")
    if is_url(location):
        return location if is_config(location) else join(location, LAST_RUN_NAME)
    if not Path(location).is_dir():
        return location
    places = [Path(location, name) for name in (CONFIG_NAME, LAST_RUN_NAME, f"out/{LAST_RUN_NAME}")]
    return str(next((place for place in places if place.is_file()), places[0]))


def find_review(output: str) -> str | None:
    """Returns the review file that goes with an output, for a run that was given no config.

    The config here has the say if it writes to that output, and else the output's last run.
    """
    with suppress(ConfigError):
        if (config := load_config(CONFIG_NAME)).output == output:
            return config.review
    with suppress(ConfigError):
        return load_config(join(output, LAST_RUN_NAME)).review
    return None
