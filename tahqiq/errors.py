"""Programs written for 0.1 import `tahqiq.core.errors` by this name."""

from tahqiq.core.errors import *  # noqa: F403
