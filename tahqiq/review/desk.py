"""The desk holds what a server knows: the published rows, and the decisions on them."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.labels.decisions import ReviewDecision
from tahqiq.labels.review import Review, why_no_recitation
from tahqiq.pipeline.derived import published_datasets
from tahqiq.pipeline.project import Project
from tahqiq.review.decision_log import DecisionLog
from tahqiq.review.report.index import Mask, RowIndex
from tahqiq.review.report.ledger import Ledger, LedgerEntry, error_rates
from tahqiq.review.report.rendering import render_page
from tahqiq.review.report.selection import RowFinder, SortOrder
from tahqiq.stages.review_files import latest, read_decisions


class Shelf:
    """Holds one version of each dataset, ready to be searched."""

    def __init__(self, project: Project, index: RowIndex) -> None:
        self.index, self.finder, self.ledger = index, RowFinder(index), Ledger(index)
        self.version = digest_of([dataset.card.version for dataset in index.datasets.values()])
        self.page = render_page(project.config, index, "served", version=self.version)
        self.finder.ordered(
            self.finder.mask_of(()), SortOrder.DOUBT
        )  # The first request is for it.


@dataclass(frozen=True)
class DeskState:
    """It never changes, so a request sees rows and decisions that belong together."""

    shelf: Shelf
    review: Review
    entries: dict[str, LedgerEntry]

    @cached_property
    def revision(self) -> str:
        return digest_of(self.content)

    @cached_property
    def content(self) -> dict[str, Any]:
        return {
            "version": self.shelf.version,
            "decisions": {key: entry.to_dict() for key, entry in self.entries.items()},
            "audits": {
                name: str(rate) for name, rate in error_rates(self.entries.values()).items()
            },
        }

    def decided(self, *, with_audit: bool = True) -> Mask:
        entries = (e for e in self.entries.values() if with_audit or not e.decision.is_audit)
        return self.shelf.finder.mask_of([row.number for entry in entries for row in entry.rows])


class Desk:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._log = DecisionLog(project.store, project.config.output)
        self._lock = threading.Lock()
        if not (datasets := published_datasets(project)):
            output = project.config.output
            raise ConfigError(f"Nothing is published in {output} yet. Run `tahqiq run` first.")
        index = RowIndex(project.config, datasets, project.progress)
        self.state = self._with_decisions(Shelf(project, index), None)

    def refresh(self) -> DeskState:
        """Takes in what runs and other reviewers have written. Meanwhile the old state serves."""
        with self._lock:
            project, shelf = self.project, self.state.shelf
            datasets = published_datasets(project)
            if datasets and datasets != list(shelf.index.datasets.values()):
                shelf = Shelf(project, RowIndex(project.config, datasets, project.progress))
            self.state = self._with_decisions(shelf, self.state)
            return self.state

    def decide(self, decision: ReviewDecision) -> None:
        """Saves the decision, even if its clip has gone, or raises `BadInputError`."""
        if problem := why_no_recitation(decision.text):
            rows = self.state.shelf.index.with_hashes([decision.sha256])
            if rows and all(listed.dataset.card.kind == "recitation" for listed in rows):
                raise BadInputError(problem)
        self._log.add(decision)

    def _with_decisions(self, shelf: Shelf, last: DeskState | None) -> DeskState:
        config = self.project.config
        stored = read_decisions(config, self.project.store)
        review = Review(config, latest([*stored.values(), *self._log.decisions.values()]))
        if last and (last.shelf, last.review) == (shelf, review):
            return last
        return DeskState(shelf, review, shelf.ledger.entries(review.decisions))
