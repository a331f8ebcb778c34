"""These sections say how a project behaves when it is left running."""

import os
from string import Template
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field

from tahqiq.config.section import Section
from tahqiq.core.errors import ConfigError

_CRON_FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day of the month": "1 to 31",
    "month": "1 to 12, or jan to dec",
    "day of the week": "0 to 7, or sun to sat",
}


def _cron(text: str) -> str:
    fields = text.lower().split()
    if _is_cron(fields):
        return " ".join(fields)
    if len(fields) != len(_CRON_FIELDS):
        raise ValueError(f"{text!r} must be five cron fields, such as '0 2 * * *'")
    for place, (name, allowed) in enumerate(_CRON_FIELDS.items()):
        if not _is_cron([field if at == place else "*" for at, field in enumerate(fields)]):
            raise ValueError(f"the {name} in {text!r} is {fields[place]!r}, and must be {allowed}")
    raise ValueError(f"the day of the month in {text!r} is one that the month does not have")


def _is_cron(fields: list[str]) -> bool:
    """Asks the library that Dagster bundles, as loading Dagster would take seconds."""
    from croniter import CroniterError, croniter

    try:
        schedule = croniter(" ".join(fields))
        schedule.get_next()  # A day such as April 31 never comes.
    except CroniterError:
        return False
    return len(schedule.expanded) == 5 and schedule.expanded[2:4] not in ([[30], [2]], [[31], [2]])


def _timezone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError(f"{name!r} must be a time zone, such as Africa/Cairo")
    return name


class AutomationConfig(Section):
    watch: bool = True
    """If true, `tahqiq ui` redoes a partition as soon as it changes. Otherwise it waits for a
    schedule."""
    poll_seconds: int = Field(default=30, ge=1)
    """The sources are listed this many seconds apart, to find changes."""
    settle_seconds: float = Field(default=60, ge=0)
    """A partition is run only once its files have not changed for this many seconds, as a copy may
    be under way."""
    cron: Annotated[str, AfterValidator(_cron)] | None = None
    """Everything is brought up to date at these times, such as `"0 2 * * *"`."""
    rehash_cron: Annotated[str, AfterValidator(_cron)] | None = None
    """Every file is hashed again at these times, to find bit rot."""
    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"
    """Both schedules run in this time zone."""


class ClusterConfig(Section):
    """Runs steps on Celery workers. `${NAME}` in a URL is read from the environment."""

    broker: str = Field(pattern=r"^(rediss?://|\$)")
    """This is the URL of Redis. `${NAME}` in it is read from the environment."""
    database: str = Field(pattern=r"^(postgres(ql)?(\+psycopg2)?://|\$)")
    """This is the URL of PostgreSQL. `${NAME}` in it is read from the environment."""
    runs_at_once: int = Field(default=16, ge=1)
    """At most this many runs are open at once."""
    worker_timeout: float = Field(default=60, ge=1)
    """A worker that is silent for this many seconds counts as dead, and its step as failed."""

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
