"""How a project that is left running behaves."""

import os
import re
from string import Template
from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field

from tahqiq.config.section import Section
from tahqiq.core.errors import ConfigError

_CRON_WORDS = ("@hourly", "@daily", "@weekly", "@monthly")
_CRON_RANGES = (range(60), range(24), range(1, 32), range(1, 13), range(8))


def _cron(text: str) -> str:
    fields = text.lower().split()
    cron = " ".join(fields)
    has_five = len(fields) == len(_CRON_RANGES) and all(map(_fits, fields, _CRON_RANGES))
    if not has_five and cron not in _CRON_WORDS:
        raise ValueError(f"{text!r} must be five cron fields, such as '0 2 * * *'")
    return cron


def _fits(field: str, allowed: range) -> bool:
    value = r"(\d+|[a-z]{3})"
    part = rf"(\*|{value}(-{value})?)(/[1-9]\d*)?"
    numbers = map(int, re.findall(r"(?<![/\d])\d+", field))
    return bool(re.fullmatch(rf"{part}(,{part})*", field)) and all(n in allowed for n in numbers)


def _timezone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError(f"{name!r} must be a time zone, such as Africa/Cairo")
    return name


class AutomationConfig(Section):
    watch: bool = True
    """Whether a changed partition is redone at once, and not only when a schedule says."""
    poll_seconds: int = Field(default=30, ge=1)
    settle_seconds: float = Field(default=60, ge=0)
    """How long a partition's files must lie unchanged before they count as copied."""
    cron: Annotated[str, AfterValidator(_cron)] | None = None
    """When to bring everything up to date."""
    rehash_cron: Annotated[str, AfterValidator(_cron)] | None = None
    """When to hash every file again, to find bit rot."""
    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"


class ClusterConfig(Section):
    """Runs steps on Celery workers. `${NAME}` in a URL is read from the environment."""

    broker: str = Field(pattern=r"^(rediss?://|\$)")
    database: str = Field(pattern=r"^(postgres(ql)?(\+psycopg2)?://|\$)")
    runs_at_once: int = Field(default=16, ge=1)
    worker_timeout: float = Field(default=60, ge=1)
    """The seconds of silence after which a worker counts as dead, and its step as failed."""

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
