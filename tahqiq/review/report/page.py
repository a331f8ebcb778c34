"""The report is the page as files, with a sample of the clips, to share or to open offline."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain, groupby, islice, zip_longest

from filelock import FileLock

from tahqiq.config import Config
from tahqiq.config.readings import reading_of
from tahqiq.core.progress import Progress
from tahqiq.core.results import Note
from tahqiq.datasets.published import Dataset
from tahqiq.pipeline.derived import DerivedOutputs
from tahqiq.review.report import sounds
from tahqiq.review.report.entries import ReviewEntry, entry_for
from tahqiq.review.report.evidence import StoredClips
from tahqiq.review.report.index import RowIndex
from tahqiq.review.report.ledger import Ledger
from tahqiq.review.report.overview import partition_of
from tahqiq.review.report.rendering import (
    FONT_FILES,
    font_file,
    render_page,
    render_timeline,
    text_script,
)
from tahqiq.review.report.selection import RowFinder, SortOrder
from tahqiq.review.report.terms import Doubt, term
from tahqiq.stages.review_files import read_decisions
from tahqiq.store import Store, is_url, join

MAX_SAMPLED = 400
ORDINARY_ROWS = 12
"""So many rows are drawn of those with no tag, and of each tag that raises no doubt."""


def refresh_report(derived: DerivedOutputs) -> None:
    """Writes the report of the published datasets, and records what it was made from."""
    project = derived.project
    datasets, notes = derived.datasets, project.notes()
    page = write_report(project.config, project.store, datasets, project.progress, notes)
    derived.report.record([page])


def write_report(
    config: Config,
    store: Store,
    datasets: Sequence[Dataset],
    progress: Progress | None = None,
    notes: Mapping[str, Sequence[Note]] | None = None,
) -> str:
    """Writes the page and returns its location. `notes` tell what each source leaves unused."""
    progress = progress or Progress()
    folder = join(config.output, "report")
    index = RowIndex(config, datasets, progress)
    ledger = Ledger(config, store, index).entries(read_decisions(config, store))
    finder = RowFinder(index)
    sampled = sample_of(finder)
    decided = [*dict.fromkeys(row.number for entry in ledger for row in entry.rows)]
    shown = finder.ordered(finder.mask_of([*sampled, *decided]), SortOrder.DOUBT).tolist()
    entries = _entries(config, store, index, shown)
    heard = (entries[number].listed for number in (*sampled, *decided[:MAX_SAMPLED]))
    rows = [listed.row for listed in heard if listed.dataset.is_speech]
    cuts = {e.listed.origin.id: e.listed.origin for e in entries.values() if e.listed.origin}
    location = join(folder, "index.html")
    # Each writer removes the sounds that its own page does not play, so writers take turns.
    with nullcontext() if is_url(folder) else FileLock(join(folder, ".tahqiq-lock")):
        waveforms = sounds.write_sounds(store, folder, rows, progress)
        _write_assets(config, store, folder, entries.values())
        page = render_page(
            config,
            index,
            "static",
            decisions=[entry.to_dict() for entry in ledger],
            notes=notes or {},
            rows=index,
            entries=[entries[number] for number in shown],
            timelines={id_: render_timeline(cut, index, entries) for id_, cut in cuts.items()},
            waveforms=waveforms,
            sounds=sounds,
            weak_fit=config.labels.sure_fit,
        )
        store.write(location, page.encode())
        # Only now, so that the page before this one plays for as long as it is there.
        sounds.remove_other_sounds(store, folder, set(waveforms))
        if is_url(folder):  # With no lock, another run may have removed these in the meantime.
            held = {entry.name for entry in store.list(join(folder, sounds.FOLDER)).files}
            gone = [r for r in rows if sounds.sound_name(r) in waveforms.keys() - held]
            sounds.write_sounds(store, folder, gone, progress)
    return location


def sample_of(finder: RowFinder) -> list[int]:
    """Draws at random from each tag of each dataset in turn, so that none crowds out another."""
    index, groups = finder.index, []
    for name, overview in index.overviews.items():
        own = index.among("dataset", [name])
        for tag in sorted({*overview.flags, *overview.card.rejections}):
            tagged = finder.ordered(own & index.holding("tags", f" {tag} "), SortOrder.RANDOM)
            most = MAX_SAMPLED if term(tag).doubt > Doubt.NONE else ORDINARY_ROWS
            groups.append(tagged[:most].tolist())
        untagged = finder.ordered(own & index.among("tags", ["  "]), SortOrder.RANDOM)
        groups.append(untagged[:ORDINARY_ROWS].tolist())
    in_turn = (number for number in chain(*zip_longest(*groups)) if number is not None)
    return list(islice(dict.fromkeys(in_turn), MAX_SAMPLED))


def _entries(
    config: Config, store: Store, index: RowIndex, numbers: Sequence[int]
) -> dict[int, ReviewEntry]:
    """Describes these rows, and decodes each partition's tables once."""
    stored, entries = StoredClips(config, store), {}
    ordered = sorted((index[n] for n in numbers), key=lambda listed: partition_of(listed.row))
    for key, group in groupby(ordered, key=lambda listed: partition_of(listed.row)):
        own = list(group)
        clips = stored.clips_of(key, [listed.row for listed in own if listed.dataset.is_speech])
        for listed in own:
            entries[listed.number] = entry_for(listed, clips.get(listed.row.id), index, config)
    return entries


def _write_assets(
    config: Config, store: Store, folder: str, entries: Collection[ReviewEntry]
) -> None:
    riwayat = {entry.riwaya for entry in entries if entry.riwaya}
    assets = dict(
        text_script(reading_of(config, riwaya), numbering)
        for riwaya in riwayat
        for numbering in riwaya.file_numberings
    )
    for name, data in (assets | {name: font_file(name) for name in FONT_FILES}).items():
        store.write(join(folder, name), data)
