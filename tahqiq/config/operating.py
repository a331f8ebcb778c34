"""How a project that is left running behaves."""

from pydantic import Field

from tahqiq.config.section import Section


class AutomationConfig(Section):
    watch: bool = True
    """Whether the sensor starts out on."""
    poll_seconds: int = Field(default=30, ge=1)
    settle_seconds: float = Field(default=60, ge=0)
    """How long a partition's files must lie unchanged before they count as copied."""
    cron: str | None = None
    """When to bring everything up to date."""
    rehash_cron: str | None = None
    """When to hash every file again, to find bit rot."""
    timezone: str = "UTC"


class ClusterConfig(Section):
    """Runs steps on Celery workers. `${NAME}` in a URL is read from the environment."""

    broker: str
    database: str
