"""This IO manager hands stage tables to users' own assets."""

from typing import Any

import dagster as dg

from tahqiq.config import load_config
from tahqiq.core.errors import TahqiqError
from tahqiq.pipeline.data_frames import read_frame
from tahqiq.pipeline.project import Project


class StageTableIOManager(dg.ConfigurableIOManager):
    """Loads the partitions that an input asks for as one pandas DataFrame."""

    config_path: str

    def load_input(self, context: dg.InputContext) -> Any:
        stage, keys = context.asset_key.path[-1], context.asset_partition_keys
        try:
            return read_frame(Project(load_config(self.config_path)), stage, keys)
        except TahqiqError as error:
            raise dg.Failure(str(error), allow_retries=False) from None

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        raise dg.Failure("Only Tahqiq's stages write these tables. Use another IO manager.")
