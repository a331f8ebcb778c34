"""The store, which reaches S3 through dagster-aws."""

from typing import Any

import dagster as dg

from tahqiq.config import Config
from tahqiq.store import Store


class StoreResource(dg.ConfigurableResource[Store]):
    settings: dg.ResourceDependency[Config]

    def create_resource(self, context: dg.InitResourceContext) -> Store:
        return Store(s3_client=_s3_client, cache_gb=self.settings.cache_gb)


def _s3_client() -> Any:
    from dagster_aws.s3 import S3Resource  # takes seconds, which a local project is spared

    return S3Resource().get_client()
