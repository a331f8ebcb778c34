"""These are Tahqiq's Dagster definitions, on the config that `TAHQIQ_CONFIG` names."""

from pathlib import Path

import dagster as dg

from tahqiq.config import Config, load_config
from tahqiq.config.find import find_config
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.project import Project
from tahqiq.store import is_url
from tahqiq_dagster.assets import derived, manifests, models, stages
from tahqiq_dagster.assets.automation import Automation
from tahqiq_dagster.assets.jobs import Jobs
from tahqiq_dagster.resources.executor import executor_for
from tahqiq_dagster.resources.project import ProjectResource
from tahqiq_dagster.resources.tables import StageTableIOManager

HOW_TO_BEGIN = """Tahqiq has found no config. To begin:

1. `tahqiq init FOLDER` looks at your corpus and writes `tahqiq.yaml`.
2. `tahqiq ui` opens this page on it, with the history of every run.

With no corpus at hand, run `tahqiq demo` and then `tahqiq ui -c demo`."""


def build_definitions(config: Config | None, project: Project | ProjectResource) -> dg.Definitions:
    """Builds every chain. The config adds its datasets and automation, and says where steps run."""
    jobs, path = Jobs(config), find_config()
    automation = Automation(config, lambda: Project(load_config(path)), jobs) if config else None
    return dg.Definitions(
        assets=[
            *(stages.stage_asset(chain, stage) for chain in CHAINS for stage in chain.stages()),
            manifests.manifests_asset(config),
            *(derived.cspace_asset(chain) for chain in CHAINS if chain.is_audio),
            derived.exports,
            derived.report,
            models.model,
            models.evaluation,
        ],
        jobs=jobs.definitions,
        sensors=automation.sensors if automation else None,
        schedules=automation.schedules if automation else None,
        resources={**_io_managers(), "project": project},
        executor=executor_for(config.cluster if config else None),
    )


def stage_tables() -> dg.Definitions:
    """Returns what another code location merges in to take stage tables as DataFrames."""
    specs = [stages.stage_spec(chain, stage) for chain in CHAINS for stage in chain.stages()]
    return dg.Definitions(assets=specs, resources=_io_managers())


def _io_managers() -> dict[str, object]:
    return {stages.IO_MANAGER: StageTableIOManager(config_path=find_config())}


def job_named(name: str) -> dg.JobDefinition:
    """Finds a job for a worker."""
    return defs().resolve_job_def(name)


@dg.definitions
def defs() -> dg.Definitions:
    """A config with a fault fails the loading, which Dagster shows on every page."""
    path = find_config()
    project = ProjectResource(config_path=path)
    if is_url(path) or Path(path).exists():
        try:
            return build_definitions(load_config(path), project)
        except ConfigError as error:  # Dagster shows any other kind of error only as a cause.
            raise dg.DagsterInvalidDefinitionError(str(error)) from None
    start = dg.AssetSpec(
        "start_here",
        description=HOW_TO_BEGIN,
        group_name="a_config_is_needed",
        metadata={"looked for": dg.MetadataValue.path(path)},
    )
    return dg.Definitions.merge(build_definitions(None, project), dg.Definitions(assets=[start]))
