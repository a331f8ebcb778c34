"""Tahqiq's Dagster definitions. `TAHQIQ_CONFIG` names the config; by default `tahqiq.yaml`."""

from typing import Any

import dagster as dg

from tahqiq.config import Config, load_config
from tahqiq.config.find import find_config
from tahqiq.config.operating import AutomationConfig
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.chains import CHAINS
from tahqiq.pipeline.kinds import chain_of
from tahqiq.pipeline.project import Project
from tahqiq_dagster.assets import automation, derived, manifests, stages
from tahqiq_dagster.assets.jobs import all_jobs
from tahqiq_dagster.resources.executor import executor_for
from tahqiq_dagster.resources.project import project_resources

HOW_TO_BEGIN = """Tahqiq has no config that it can use. To begin:

1. `tahqiq init FOLDER` looks at your corpus and writes `tahqiq.yaml`.
2. `tahqiq ui` opens this page on it, with the history of every run.

With no corpus at hand, run `tahqiq demo` and then `tahqiq ui -c demo`."""


def build_definitions(config: Config | None, resources: dict[str, Any]) -> dg.Definitions:
    """The whole graph is always there. The config decides schedules and where steps run."""
    settings = config.automation if config else AutomationConfig()
    used = [c for c in CHAINS if config and any(chain_of(s) is c for s in config.sources)]
    return dg.Definitions(
        assets=[
            *(asset for chain in CHAINS for asset in stages.chain_assets(chain)),
            manifests.manifests,
            *(derived.cspace_asset(chain) for chain in CHAINS if chain.is_audio),
            derived.exports,
            derived.report,
        ],
        jobs=all_jobs(),
        sensors=[automation.sensor(settings, is_on=config is not None)],
        schedules=[s for chain in used for s in automation.schedules(chain, settings)],
        resources=resources,
        executor=executor_for(config.cluster if config else None),
    )


def definitions_on(project: Project) -> dg.Definitions:
    """For runs in this process, which share one project and so its model and workers."""
    return build_definitions(project.config, {"project": project})


def job_named(name: str) -> dg.JobDefinition:
    """How a worker finds a job."""
    return defs().resolve_job_def(name)


@dg.definitions
def defs() -> dg.Definitions:
    path = find_config()
    try:
        return build_definitions(load_config(path), project_resources(path))
    except ConfigError as error:
        start = dg.AssetSpec(
            "start_here",
            description=HOW_TO_BEGIN,
            group_name="a_config_is_needed",
            metadata={"problem": dg.MetadataValue.text(str(error))},
        )
        graph = build_definitions(None, project_resources(path))
        return dg.Definitions.merge(graph, dg.Definitions(assets=[start]))
