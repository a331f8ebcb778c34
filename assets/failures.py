"""The library's errors become Dagster's here. Only a passing fault is retried."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from tahqiq.core.errors import ConfigError, TahqiqError, TransientError, describe, may_pass

RETRIES = 2
CONFIG_FAULT = "is a fault of the config"
MAY_PASS = "may pass by itself"


@contextmanager
def as_step_failure(context: dg.AssetExecutionContext | dg.OpExecutionContext) -> Iterator[None]:
    try:
        yield
    except (TahqiqError, OSError) as error:
        if isinstance(error, TransientError) and context.retry_number < RETRIES:
            raise dg.RetryRequested(RETRIES, seconds_to_wait=3**context.retry_number) from error
        metadata = {CONFIG_FAULT: isinstance(error, ConfigError), MAY_PASS: may_pass(error)}
        raise dg.Failure(describe(error), metadata, allow_retries=False) from None
