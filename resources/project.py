"""The config is read anew for each run, so that an edit needs no reload."""

import dagster as dg

from tahqiq.config import load_config
from tahqiq.core.progress import LineProgress
from tahqiq.pipeline.project import Project

_TERMINATED = (dg.DagsterRunStatus.CANCELING, dg.DagsterRunStatus.CANCELED)


class ProjectResource(dg.ConfigurableResource[Project]):
    config_path: str

    def create_resource(self, context: dg.InitResourceContext) -> Project:
        def log(line: str) -> None:
            """Also stops the step of a terminated run, as no signal reaches a cluster's worker."""
            dg.get_dagster_logger().info(line)
            run = (
                context.instance
                and context.run
                and context.instance.get_run_by_id(context.run.run_id)
            )
            if run and run.status in _TERMINATED:
                raise dg.DagsterExecutionInterruptedError

        return Project(load_config(self.config_path), progress=LineProgress(log))
