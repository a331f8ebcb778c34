"""Which C-Space tensors are stored."""

from pydantic import Field

from tahqiq.config.section import Section


class CSpaceConfig(Section):
    max_gb: float = Field(default=1, ge=0)
    """For the whole output; 0 turns it off."""
