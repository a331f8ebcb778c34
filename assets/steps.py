"""Every step asks the same of its run, and turns the library's errors into Dagster's alike."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from tahqiq.core.errors import ConfigError, StaleError, TahqiqError, TransientError, describe
from tahqiq.pipeline.project import Project

from . import tags
from .metadata import Metadata

RETRIES = 2
CONFIG_FAULT = "is a fault of the config"


def is_rehash(context: dg.AssetExecutionContext) -> bool:
    return context.run.tags.get(tags.REHASH) == "true"


def is_planned(context: dg.AssetExecutionContext) -> bool:
    """Tells whether the planner asked for this run, and so will ask for whatever it leaves."""
    return tags.SIGNATURE in context.run.tags and context.run.parent_run_id is None


@contextmanager
def as_step(context: dg.AssetExecutionContext) -> Iterator[None]:
    """Retries a passing fault, and fails on any other.

    Input that went out of date under the run, as when someone makes a decision, is no fault. The
    step then ends with no output, and Dagster skips those after it.
    """
    try:
        yield
    except (TahqiqError, OSError) as error:
        if isinstance(error, StaleError):
            own_stages = {key.path[-1] for key in context.job_def.asset_layer.executable_asset_keys}
            if is_planned(context) or error.stage in own_stages:
                context.log.info(f"The input changed during this run. {error}")
                return
        if isinstance(error, TransientError) and context.retry_number < RETRIES:
            raise dg.RetryRequested(RETRIES, seconds_to_wait=3**context.retry_number) from error
        metadata = {CONFIG_FAULT: isinstance(error, ConfigError)}
        raise dg.Failure(describe(error), metadata, allow_retries=False) from None


def project_asset(**options: Any) -> Callable[[Callable[[Project], Metadata]], dg.AssetsDefinition]:
    """Makes an asset of a function that does its work and returns what the asset's page shows."""

    def decorate(work: Callable[[Project], Metadata]) -> dg.AssetsDefinition:
        def step(
            context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
        ) -> Iterator[dg.MaterializeResult[None]]:
            with as_step(context):
                yield dg.MaterializeResult(metadata=work(project))

        return dg.asset(step, name=work.__name__, output_required=False, **options)

    return decorate
