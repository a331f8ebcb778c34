"""The settings of a project, as `tahqiq.yaml` gives them."""

from tahqiq.config.load import load_config, parse_config
from tahqiq.config.model import Config, SourceConfig

__all__ = ["Config", "SourceConfig", "load_config", "parse_config"]
