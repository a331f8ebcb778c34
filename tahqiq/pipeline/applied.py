"""The stored tables tell which decisions the last run applied, and to which clips."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from tahqiq.config import Config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Clip
from tahqiq.core.errors import ConfigError, StaleError, TransientError
from tahqiq.pipeline.stage_tables import StageTables
from tahqiq.stages.review import REVIEW
from tahqiq.store import Store

Applied = dict[str, set[tuple[str, str]]]
"""Gives for a decision's digest the partition and id of each clip that it is on."""


def applied_decisions(config: Config, store: Store, partitions: Iterable[str]) -> Applied:
    """Passes over a partition that is gone, or whose tables a run is replacing."""
    applied: Applied = defaultdict(set)
    for key in partitions:
        with suppress(ConfigError, StaleError, TransientError):
            tables = StageTables(config, store, Partition.from_key(config, key))
            columns = tables.columns(Clip, tables.chain(REVIEW.name), ["id", "review"])
            for id_, review in zip(columns["id"], columns["review"], strict=True):
                for digest in review.decisions if review else ():
                    applied[digest].add((key, id_))
    return dict(applied)
