"""These sections say how a project behaves when it is left running."""

import os
from contextlib import suppress
from string import Template
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field

from tahqiq.config.section import Section
from tahqiq.core.errors import ConfigError


def _cron(text: str) -> str:
    """Validates with the library that Dagster bundles, as loading Dagster would take seconds."""
    from croniter import CroniterError, croniter

    cron = " ".join(text.lower().split())
    with suppress(CroniterError):
        schedule = croniter(cron)
        schedule.get_next()  # A day such as April 31 never comes.
        if len(schedule.expanded) == 5 and schedule.expanded[2:4] not in ([[30], [2]], [[31], [2]]):
            return cron
    raise ValueError(f"{text!r} must be five cron fields, such as '0 2 * * *'")


def _timezone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError(f"{name!r} must be a time zone, such as Africa/Cairo")
    return name


class AutomationConfig(Section):
    watch: bool = True
    """If true, a changed partition is redone at once, and not only when a schedule says."""
    poll_seconds: int = Field(default=30, ge=1)
    """Spaces the listings of the sources."""
    settle_seconds: float = Field(default=60, ge=0)
    """A partition's files must lie unchanged this long before they count as copied."""
    cron: Annotated[str, AfterValidator(_cron)] | None = None
    """At these times everything is brought up to date."""
    rehash_cron: Annotated[str, AfterValidator(_cron)] | None = None
    """At these times every file is hashed again, to find bit rot."""
    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"
    """Applies to both schedules."""


class ClusterConfig(Section):
    """Runs steps on Celery workers. `${NAME}` in a URL is read from the environment."""

    broker: str = Field(pattern=r"^(rediss?://|\$)")
    """Gives the URL of Redis."""
    database: str = Field(pattern=r"^(postgres(ql)?(\+psycopg2)?://|\$)")
    """Gives the URL of PostgreSQL."""
    runs_at_once: int = Field(default=16, ge=1)
    """Bounds the open runs."""
    worker_timeout: float = Field(default=60, ge=1)
    """After this many seconds of silence a worker counts as dead, and its step as failed."""

    def broker_url(self) -> str:
        return _expand(self.broker)

    def database_url(self) -> str:
        # SQLAlchemy's own choice of driver is not the one that dagster-postgres installs.
        return "postgresql+psycopg2://" + _expand(self.database).partition("://")[2]


def _expand(url: str) -> str:
    try:
        return Template(url).substitute(os.environ)
    except KeyError as error:
        raise ConfigError(f"The cluster section needs the variable {error}. Set it.") from error
    except ValueError as error:
        raise ConfigError("A cluster URL has a lone `$`. Write it as `%24`.") from error
