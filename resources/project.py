"""The config is read anew for each run, so that an edit needs no reload."""

import dagster as dg

from tahqiq.config import load_config
from tahqiq.core.errors import ConfigError
from tahqiq.core.progress import LineProgress
from tahqiq.pipeline.project import Project

_TERMINATED = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


class ProjectResource(dg.ConfigurableResource[Project]):
    config_path: str

    def create_resource(self, context: dg.InitResourceContext) -> Project:
        instance, run = context.instance, context.run

        def log(line: str) -> None:
            """Also stops the step of a terminated run, as no signal reaches a cluster's worker."""
            dg.get_dagster_logger().info(line)
            now = instance.get_run_by_id(run.run_id) if instance and run else None
            if now and now.status in _TERMINATED:
                # An interruption would end the worker too, and any other error fail the partition.
                raise ConfigError("The run was terminated. Finished work is kept.")

        return Project(load_config(self.config_path), progress=LineProgress(log))
