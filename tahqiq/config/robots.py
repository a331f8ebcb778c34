"""The sources of robot data."""

from typing import Literal

from tahqiq.config.section import SourceSection


class ReleaseConfig(SourceSection):
    kind: Literal["release"] = "release"


class MultiViewConfig(SourceSection):
    kind: Literal["multiview"] = "multiview"
