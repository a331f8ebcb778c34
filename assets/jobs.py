"""The jobs that orders name."""

from functools import cache
from typing import Any

import dagster as dg

from tahqiq.pipeline import orders
from tahqiq.pipeline.chains import CHAINS

from .derived import CSPACE, exports, report
from .manifests import manifests
from .stages import stage_key


@cache
def all_jobs() -> list[Any]:
    """Made once, as the sensor and the definitions must name the very same objects."""
    preparing = [
        dg.define_asset_job(
            orders.preparing_job(chain),
            dg.AssetSelection.groups(chain.name),
            description="Brings one partition up to date. A stage that still holds is not redone.",
        )
        for chain in CHAINS
    ]
    encoding = [
        dg.define_asset_job(
            orders.encoding_job(chain),
            dg.AssetSelection.assets(stage_key(chain, CSPACE)),
            description="Stores one partition's share of the C-Space tensors.",
        )
        for chain in CHAINS
        if chain.is_audio
    ]
    return [
        *preparing,
        *encoding,
        dg.define_asset_job(orders.PUBLISH, [manifests], description="Publishes the datasets."),
        dg.define_asset_job(orders.EXPORT, [exports], description="Writes the config's exports."),
        dg.define_asset_job(orders.REPORT, [report], description="Writes the report."),
    ]
