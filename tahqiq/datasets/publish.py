"""A dataset is written so that a reader sees the old one or the new one, and never a part."""

import hashlib
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec

from tahqiq.core.collector import cycle_collector_paused
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Split
from tahqiq.core.rows import RejectedRow
from tahqiq.datasets.checks import StagedVersion, check
from tahqiq.datasets.draft import Builder, BuildInput, DatasetDraft
from tahqiq.datasets.published import (
    LISTS,
    REJECTED,
    Card,
    CheckResult,
    Dataset,
    dataset_folder,
)
from tahqiq.datasets.settings import dataset_settings, with_defaults
from tahqiq.datasets.versions import CARD, VERSION_DIGITS, Versions
from tahqiq.store import join
from tahqiq.store.roots import Relocation, cuts_folder

_Files = Mapping[str, Sequence[bytes]]


@dataclass(frozen=True, slots=True)
class CheckOutcome:
    check: str
    problems: tuple[str, ...]


@dataclass(frozen=True)
class Publication:
    dataset: Dataset
    verdicts: tuple[CheckOutcome, ...]

    @property
    def is_published(self) -> bool:
        return not any(verdict.problems for verdict in self.verdicts)


@check(
    "Each item found, or each piece of it, is in exactly one of train, valid, test and rejected."
)
def nothing_vanishes(staged: StagedVersion) -> list[str]:
    listed = Counter(row.id for row in staged.rows)
    problems = [
        f"{id_} is listed {count} times. Give each item an id of its own."
        for id_, count in listed.items()
        if count > 1
    ]
    found = staged.dataset.card.counts["found"]
    if listed.total() != found:
        problems.append(f"{found} items were found, but {listed.total()} are listed.")
    return problems


@cycle_collector_paused()
def publish(builder: Builder[Any], gathered: BuildInput[Any], found: int) -> Publication:
    """Writes a version, checks its files, and publishes it only if every check passes."""
    draft = builder.build(gathered)
    card, files = _describe(builder.kind, gathered, draft, found)
    folder = dataset_folder(gathered.config.output, card.name)
    dataset = _write_version(Dataset(gathered.store, folder, card), files).at(card.roots)
    staged = StagedVersion(dataset, gathered.config, draft.recordings, draft.held_out)
    checks = (nothing_vanishes, *builder.checks)
    outcomes = tuple(CheckOutcome(one.name, tuple(one.problems(staged))) for one in checks)
    card.checks = dataset.card.checks = [
        CheckResult(name=one.name, description=one.description, problems=len(outcome.problems))
        for one, outcome in zip(checks, outcomes, strict=True)
    ]
    publication = Publication(dataset, outcomes)
    if publication.is_published:
        _point_at(dataset, card, files)
    return publication


def _describe(
    kind: str, gathered: BuildInput[Any], draft: DatasetDraft, found: int
) -> tuple[Card, _Files]:
    lists: dict[str, list[bytes]] = {name: [] for name in LISTS}
    for line in sorted(draft.lines, key=attrgetter("id")):
        lists[line.split or REJECTED].append(line.encoded)
    files = {f"{name}.jsonl": lines for name, lines in lists.items()}
    files |= {name: [data] for name, data in draft.files.items()}
    rejected = map(msgspec.json.Decoder(RejectedRow).decode, lists[REJECTED])
    card = Card(
        name=gathered.name,
        kind=kind,
        version="",
        settings=dataset_settings(gathered.config, gathered.name),
        models=sorted(draft.models),
        counts={"found": found, **{name: len(lines) for name, lines in lists.items()}},
        hours=_hours(sum(draft.milliseconds.values(), Counter())),
        speaker_hours={name: _hours(spent) for name, spent in sorted(draft.milliseconds.items())},
        audio_hours=draft.audio_hours,
        cut_recordings=len(draft.cuts),
        pieces=sum(draft.cuts.values()),
        cuts_folder=cuts_folder(gathered.config.output) if draft.cuts else None,
        rejections=dict(sorted(Counter(row.reason for row in rejected).items())),
        missing_partitions=list(gathered.missing),
        warnings=list(draft.warnings),
        files={name: _sha256(chunks) for name, chunks in sorted(files.items())},
    )
    return _named(card, files, gathered), files


def _named(card: Card, files: _Files, gathered: BuildInput[Any]) -> Card:
    """Names the version by a digest of all but where the corpus and the output lie.

    A key that the last version does not list, and that is at its default, makes no new version.
    """
    to_names = Relocation.to_names(card.roots)
    lists = (f"{name}.jsonl" for name in LISTS)
    hashes = card.files | {name: _sha256(map(to_names.json, files[name])) for name in lists}

    def with_settings(settings: dict[str, Any]) -> Card:
        placeless = card.model_copy(update={"settings": settings, "files": hashes}).placeless()
        version = digest_of(placeless)[:VERSION_DIGITS]
        return card.model_copy(update={"settings": settings, "version": version})

    with suppress(BadInputError):  # There is no last version.
        last = Dataset.open(dataset_folder(gathered.config.output, card.name), gathered.store).card
        listed = Relocation(last.roots, card.roots).settings(last.settings)
        as_last = with_settings(listed)
        if as_last.version == last.version and with_defaults(listed) == card.settings:
            return as_last
    return with_settings(card.settings)


def _write_version(new: Dataset, files: _Files) -> Dataset:
    """Leaves a whole version as it is, even if it was written before a move."""
    with suppress(BadInputError):
        old = Dataset.open(new.location(CARD), new.store)
        if old.card.roots != new.card.roots and old.card.version == new.card.version:
            for name in files:
                deque(old.lines_as_written(name), maxlen=0)
            return old
    for name, chunks in files.items():
        with new.store.create(new.location(name)) as stream:
            stream.writelines(chunks)
    return new


def _point_at(dataset: Dataset, card: Card, files: _Files) -> None:
    """Publishes the version. `card` and `files` are its copies, which have the present paths."""
    store = dataset.store
    store.write(dataset.location(CARD), _encoded(dataset.card))
    Versions(store, dataset.folder).record(card.version)
    _remove_outdated_copies(dataset)
    store.write(join(dataset.folder, CARD), _encoded(card))
    for name, chunks in files.items():
        with store.create(join(dataset.folder, name)) as stream:
            stream.writelines(chunks)


def _encoded(card: Card) -> bytes:
    return (card.model_dump_json(indent=2) + "\n").encode()


def _remove_outdated_copies(dataset: Dataset) -> None:
    """Removes the copies of files that the last version had and this one lacks."""
    with suppress(BadInputError):  # there is no last version
        gone = Dataset.open(dataset.folder, dataset.store).card.files.keys() - dataset.card.files
        for entry in dataset.store.list(dataset.folder).files:
            if entry.name in gone:
                dataset.store.delete(entry.path)


def _hours(milliseconds: Counter[str]) -> dict[str, float]:
    return {split: round(milliseconds[split] / 3_600_000, 6) for split in Split}


def _sha256(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
