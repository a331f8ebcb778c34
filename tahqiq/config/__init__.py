"""Reads and checks the settings of a project, as `tahqiq.yaml` gives them."""

from tahqiq.config import recitations, robots, sample_tars, speech  # noqa: F401 (they add kinds)
from tahqiq.config.load import load_config, parse_config
from tahqiq.config.model import Config
from tahqiq.config.source import SourceConfig

__all__ = ["Config", "SourceConfig", "load_config", "parse_config"]
