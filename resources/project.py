"""The config is read anew for each run and each tick, so that an edit needs no reload."""

from typing import Any

import dagster as dg

from tahqiq.config import Config, load_config
from tahqiq.core.errors import ConfigError
from tahqiq.core.progress import LineProgress
from tahqiq.pipeline.project import Project
from tahqiq.store import Store


class SettingsResource(dg.ConfigurableResource[Config]):
    path: str

    def create_resource(self, context: dg.InitResourceContext) -> Config:
        try:
            return load_config(self.path)
        except ConfigError as error:
            message = str(error)
        # Raised out here, it has no chain of causes for the run's page to print.
        raise dg.Failure(message)


class StoreResource(dg.ConfigurableResource[Store]):
    settings: dg.ResourceDependency[Config]

    def create_resource(self, context: dg.InitResourceContext) -> Store:
        return Store(cache_gb=self.settings.cache_gb)


class ProjectResource(dg.ConfigurableResource[Project]):
    settings: dg.ResourceDependency[Config]
    store: dg.ResourceDependency[Store]

    def create_resource(self, context: dg.InitResourceContext) -> Project:
        return Project(self.settings, self.store, LineProgress(dg.get_dagster_logger().info))


def project_resources(config_path: str) -> dict[str, Any]:
    settings = SettingsResource(path=config_path)
    store = StoreResource(settings=settings)
    project = ProjectResource(settings=settings, store=store)
    return {"settings": settings, "store": store, "project": project}


def open_project(config_path: str) -> Project:
    """Opens the project for a caller that reports a wrong config in its own way."""
    return Project(load_config(config_path))
