"""The config, read at the start of each run so that an edit needs no reload."""

import dagster as dg

from tahqiq.config import Config, load_config


class SettingsResource(dg.ConfigurableResource[Config]):
    path: str

    def create_resource(self, context: dg.InitResourceContext) -> Config:
        return load_config(self.path)
