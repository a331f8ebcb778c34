"""Programs written for 0.1 import `tahqiq.core.clips` by this name."""

from tahqiq.core.clips import *  # noqa: F403
