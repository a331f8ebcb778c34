"""Checks a corpus without keeping anything: every byte is read, and no model is loaded."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryDirectory

from tahqiq.config import Config
from tahqiq.core.errors import BadInputError, TransientError
from tahqiq.core.items import Item, Reason
from tahqiq.core.progress import Progress
from tahqiq.pipeline.chains import CHECKING_STAGES
from tahqiq.pipeline.project import Project
from tahqiq.pipeline.states import PartitionState

_NO_FAULT = (Reason.FORMULA_ONLY, Reason.EXCLUDED)


@dataclass(frozen=True)
class Audit:
    state: PartitionState
    problems: list[str]


def audit(config: Config, progress: Progress) -> Iterator[Audit]:
    with TemporaryDirectory(prefix="tahqiq-") as scratch:
        project = Project(config.model_copy(update={"output": scratch}), progress=progress)
        for partition in project.partitions():
            # A failure is stored, and so is part of the state.
            with suppress(BadInputError, TransientError, OSError):
                for stage in project.stages(partition)[:CHECKING_STAGES]:
                    project.run_stage(partition, stage.name)
            state = project.state(partition)
            yield Audit(state, list(_problems(project, state)))


def _problems(project: Project, state: PartitionState) -> Iterator[str]:
    if state.failed:
        yield str(state.failed.failure)
    yield from (f"{note.title}: {note.text}" for note in state.notes if note.is_warning)
    for item in project.rows(state):
        if isinstance(item, Item) and item.rejection and item.rejection.reason not in _NO_FAULT:
            yield f"{item.id}: {item.rejection.reason}: {item.rejection.detail}"
