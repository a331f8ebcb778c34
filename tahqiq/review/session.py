"""A session holds what a server knows: the published rows, and the decisions on them."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tahqiq.core.digests import digest_of
from tahqiq.labels.decided_labels import decided_label
from tahqiq.labels.decisions import Action, ReviewDecision
from tahqiq.pipeline.derived import published_datasets, require_published
from tahqiq.pipeline.project import Project
from tahqiq.review.decision_log import DecisionLog
from tahqiq.review.report.evidence import StoredClips
from tahqiq.review.report.index import Mask, RowIndex
from tahqiq.review.report.ledger import Ledger, LedgerEntry, error_rates
from tahqiq.review.report.rendering import render_page
from tahqiq.review.report.selection import RowFinder, SortOrder
from tahqiq.stages.review_files import read_decisions
from tahqiq.store import join


class Snapshot:
    """Holds one version of each dataset, ready to be searched."""

    def __init__(self, project: Project, index: RowIndex) -> None:
        self.index, self.finder = index, RowFinder(index)
        self.version = digest_of([dataset.card.version for dataset in index.datasets.values()])
        self.page = render_page(project.config, index, "served", version=self.version)
        # The first request is for this order, which is then at hand.
        self.finder.ordered(self.finder.mask_of(()), SortOrder.DOUBT)


@dataclass(frozen=True)
class ReviewState:
    """It never changes, so a request sees rows and decisions that belong together."""

    snapshot: Snapshot
    ledger: Ledger
    receipts: object
    """It lists the records that runs leave, and so changes when another run has published."""
    entries: list[LedgerEntry]

    @cached_property
    def revision(self) -> str:
        return digest_of(self.content)

    @cached_property
    def content(self) -> dict[str, Any]:
        return {
            "version": self.snapshot.version,
            "decisions": [entry.to_dict() for entry in self.entries],
            "audits": {name: str(rate) for name, rate in error_rates(self.entries).items()},
        }

    def decided(self, *, with_audit: bool = True) -> Mask:
        entries = (e for e in self.entries if e.counts and (with_audit or not e.decision.is_audit))
        return self.snapshot.finder.mask_of([row.number for entry in entries for row in entry.rows])


class ReviewSession:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._log = DecisionLog(project.store, project.config.output)
        self._lock = threading.Lock()
        self.stored = StoredClips(project.config, project.store)
        datasets = require_published(project)
        index = RowIndex(project.config, datasets, project.progress)
        self.state = self._with_decisions(Snapshot(project, index), None)

    def refresh(self) -> ReviewState:
        """Takes in what runs and other reviewers have written. Meanwhile the old state serves."""
        with self._lock:
            project, snapshot = self.project, self.state.snapshot
            datasets = published_datasets(project)
            if datasets and datasets != list(snapshot.index.datasets.values()):
                snapshot = Snapshot(project, RowIndex(project.config, datasets, project.progress))
            self.state = self._with_decisions(snapshot, self.state)
            return self.state

    def decide(self, decision: ReviewDecision) -> None:
        """Saves the decision, even if its clip has gone, or raises `BadInputError`."""
        rows = self.state.snapshot.index.with_hashes([decision.sha256])
        row = next((listed.row for listed in rows if listed.subject.key == decision.key), None)
        clip = self.stored.clip_of(row) if row and decision.action == Action.RELABEL else None
        if clip:
            if clip.origin and decision.edges:
                start, end = decision.edges
                clip = replace(clip, sound=None, origin=replace(clip.origin, start=start, end=end))
            decided_label(self.project.config, clip, decision)
        self._log.add(decision)

    def _with_decisions(self, snapshot: Snapshot, last: ReviewState | None) -> ReviewState:
        config, store = self.project.config, self.project.store
        log = read_decisions(config, store)
        receipts = store.list(join(config.output, "receipts"))
        if not (last and (last.snapshot, last.receipts) == (snapshot, receipts)):
            last = ReviewState(snapshot, Ledger(config, store, snapshot.index), receipts, [])
        is_known = [entry.decision for entry in last.entries] == log
        return last if is_known else replace(last, entries=last.ledger.entries(log))
