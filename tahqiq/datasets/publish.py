"""Writing a dataset so that a reader sees the old one or the new one, and never a part."""

import gc
import hashlib
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_json

from tahqiq.config import Config
from tahqiq.datasets.draft import Builder, Check, Gathered, Line
from tahqiq.datasets.published import (
    CARD,
    LISTS,
    REJECTED,
    Card,
    CheckResult,
    Dataset,
    dataset_folder,
)
from tahqiq.digests import digest_of
from tahqiq.errors import BadInputError
from tahqiq.items import Split
from tahqiq.store import join

# JSON allows these in a string, but `str.splitlines` would cut a row at them.
_LINE_BREAKS = {mark.encode(): b"\\u%04x" % ord(mark) for mark in "\x85\u2028\u2029"}


@dataclass(frozen=True, slots=True)
class Verdict:
    check: str
    problems: tuple[str, ...]


@dataclass(frozen=True)
class Publication:
    dataset: Dataset
    verdicts: tuple[Verdict, ...]

    @property
    def is_published(self) -> bool:
        return not any(verdict.problems for verdict in self.verdicts)


def _unaccounted(dataset: Dataset, gathered: Gathered[Any]) -> list[str]:
    listed = Counter(row.id for row in dataset.briefs)
    problems = [
        f"{id_} is listed {count} times. Give each item an id of its own."
        for id_, count in listed.items()
        if count > 1
    ]
    found = dataset.card.counts["found"]
    if listed.total() != found:
        problems.append(f"{found} items were found, but {listed.total()} are listed.")
    return problems


NOTHING_VANISHES: Check[Any] = Check(
    name="nothing_vanishes",
    description="Each item found is in exactly one of train, valid, test and rejected.",
    problems=_unaccounted,
)


@contextmanager
def _cycle_collector_paused() -> Iterator[None]:
    """Rows form no cycles, and searching millions of them for some takes a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_cycle_collector_paused()
def publish(
    builder: Builder[Any], gathered: Gathered[Any], found: int, missing: Sequence[str] = ()
) -> Publication:
    """Writes a version, checks its files, and publishes it only if every check passes."""
    gathered = replace(gathered, missing=sorted({*gathered.missing, *missing}))
    draft = builder.build(gathered)
    tally = _Tally(gathered.config)
    files = _sorted_lists(tally.counting(draft.lines))
    files |= {name: [data] for name, data in draft.files().items()}
    card = Card(
        name=gathered.name,
        kind=builder.kind,
        version="",
        settings=dataset_settings(gathered.config, gathered.name),
        models=sorted(set(draft.models)),
        counts={"found": found, **{name: len(files[f"{name}.jsonl"]) for name in LISTS}},
        hours=_hours(sum(tally.milliseconds.values(), Counter())),
        speaker_hours={name: _hours(spent) for name, spent in sorted(tally.milliseconds.items())},
        rejections=dict(sorted(tally.reasons.items())),
        missing_partitions=list(gathered.missing),
        warnings=list(draft.warnings),
        files={name: _sha256(chunks) for name, chunks in sorted(files.items())},
    )
    card.version = digest_of(card)[:16]
    dataset = Dataset(gathered.store, dataset_folder(gathered.config.output, card.name), card)
    while files:
        name, chunks = files.popitem()
        with dataset.store.create(dataset.location(name)) as stream:
            stream.writelines(chunks)
    checks = (NOTHING_VANISHES, *builder.checks)
    verdicts = tuple(Verdict(c.name, tuple(c.problems(dataset, gathered))) for c in checks)
    card.checks = [
        CheckResult(name=check.name, description=check.description, problems=len(verdict.problems))
        for check, verdict in zip(checks, verdicts, strict=True)
    ]
    publication = Publication(replace(dataset), verdicts)  # without what the checks read
    if publication.is_published:
        _point_at(dataset)
    return publication


def dataset_settings(config: Config, name: str) -> dict[str, Any]:
    """The settings that bear on a dataset's rows."""
    shared = config.model_dump(mode="json", include={"listen", "clips", "text", "labels", "split"})
    return {"sources": [s.model_dump(mode="json") for s in config.datasets[name]], **shared}


def _point_at(dataset: Dataset) -> None:
    store = dataset.store
    card = (dataset.card.model_dump_json(indent=2) + "\n").encode()
    store.write(dataset.location(CARD), card)
    _remove_outdated_copies(dataset)
    store.write(join(dataset.folder, CARD), card)
    for name in dataset.card.files:
        with (
            store.open(dataset.location(name)) as original,
            store.create(join(dataset.folder, name)) as copy,
        ):
            shutil.copyfileobj(original, copy)


def _remove_outdated_copies(dataset: Dataset) -> None:
    """Those of files that the last version had and this one lacks, such as statistics of train."""
    with suppress(BadInputError):  # there is no last version
        gone = Dataset.open(dataset.folder, dataset.store).card.files.keys() - dataset.card.files
        for entry in dataset.store.list(dataset.folder).files:
            if entry.name in gone:
                dataset.store.delete(entry.path)


class _Tally:
    def __init__(self, config: Config) -> None:
        self._studios = {source.name for source in config.sources if source.kind == "reciters"}
        # Whole numbers, so that the sum does not depend on the order of the rows.
        self.milliseconds: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.reasons: Counter[str] = Counter()

    def counting(self, lines: Iterable[Line]) -> Iterator[Line]:
        for line in lines:
            if line.split is None:
                self.reasons[line.fields["reason"]] += 1
            elif "duration" in line.fields:
                # A crowd has thousands of speakers, and is counted as one.
                source = line.fields["source"]
                speaker = (
                    line.fields.get("reciter") or source if source in self._studios else source
                )
                self.milliseconds[speaker][line.split] += round(line.fields["duration"] * 1000)
            yield line


def _hours(milliseconds: Counter[str]) -> dict[str, float]:
    return {split: round(milliseconds[split] / 3_600_000, 6) for split in Split}


def _sorted_lists(lines: Iterable[Line]) -> dict[str, list[bytes]]:
    lists: dict[str, list[tuple[str, bytes]]] = {name: [] for name in LISTS}
    for line in lines:
        lists[line.split or REJECTED].append((line.fields["id"], _encode(line.fields)))
    return {f"{name}.jsonl": [data for _, data in sorted(rows)] for name, rows in lists.items()}


def _encode(fields: Mapping[str, Any]) -> bytes:
    encoded = to_json(fields, inf_nan_mode="null")
    for mark, escaped in _LINE_BREAKS.items():
        if mark[0] in encoded:  # a far quicker search than that for the whole mark
            encoded = encoded.replace(mark, escaped)
    return encoded + b"\n"


def _sha256(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
