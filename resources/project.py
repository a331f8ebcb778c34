"""The project that every asset works on, made anew for each run and each sensor tick."""

from typing import Any

import dagster as dg

from tahqiq.config import Config
from tahqiq.core.progress import LineProgress
from tahqiq.pipeline.project import Project
from tahqiq.store import Store

from .settings import SettingsResource
from .store import StoreResource


class ProjectResource(dg.ConfigurableResource[Project]):
    settings: dg.ResourceDependency[Config]
    store: dg.ResourceDependency[Store]

    def create_resource(self, context: dg.InitResourceContext) -> Project:
        return Project(self.settings, self.store, LineProgress(dg.get_dagster_logger().info))


def project_resources(config_path: str) -> dict[str, Any]:
    settings = SettingsResource(path=config_path)
    store = StoreResource(settings=settings)
    return {
        "settings": settings,
        "store": store,
        "project": ProjectResource(settings=settings, store=store),
    }
