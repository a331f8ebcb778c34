"""The fork server imports this, so that no forked run pays for imports, kernels or the Quran."""

from pathlib import Path
from tempfile import TemporaryDirectory

import boto3  # noqa: F401
import pytest  # noqa: F401

import tahqiq.cli.run
import tahqiq.cli.versions  # noqa: F401
import tahqiq_dagster.definitions  # noqa: F401
from tahqiq.audio.workers import shared_pool
from tahqiq.export.tensors.materialize import materialize
from tahqiq.pipeline.derived import DerivedOutputs, tensor_plan
from tahqiq.review.report.page import refresh_report
from tests.end_to_end import saboteur  # noqa: F401
from tests.pipeline.builders import publish, scripted, write_recitals

with TemporaryDirectory() as folder:
    write_recitals(Path(folder, "audio/A"))
    publish(project := scripted(folder, cspace={"max_gb": 0.03}))
    materialize(tensor_plan(project), "studio/A")
    refresh_report(DerivedOutputs.of(project))
    shared_pool().close()
