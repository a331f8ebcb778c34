"""An asset's page shows the columns that its manifest rows declare."""

import inspect
import re

import dagster as dg

from tahqiq.core.rows import Row

_MODULES = re.compile(r"\w+\.(?=\w)")


def row_schema(row: type[Row]) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(name, _MODULES.sub("", inspect.formatannotation(hint)), description)
            for name, hint, description in row.columns()
        ]
    )
