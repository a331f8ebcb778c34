"""Gathers a dataset's clips by the recording that they came from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from heapq import merge
from operator import attrgetter

from tahqiq.audio.decode import decode
from tahqiq.config.listen import ListenConfig
from tahqiq.core.clips import TimedWord
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Origin, Split
from tahqiq.core.progress import Progress
from tahqiq.core.rows import RecitationRow, RejectedRow, SpeechRow
from tahqiq.datasets.contents import read_row
from tahqiq.datasets.copies import duplicates_of
from tahqiq.datasets.published import REJECTED, WORDS, Dataset
from tahqiq.datasets.selection import Selection, select
from tahqiq.export.letter_times import with_letters
from tahqiq.export.timelines import TimedClip, Timeline, left_out, timeline_of
from tahqiq.export.utterances import words_of
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.listen.load import open_aligner
from tahqiq.store.containers.blobs import BlobReader

TimedRow = tuple[SpeechRow, Sequence[TimedWord]]


def timelines(selection: Selection, *, letters: bool, progress: Progress) -> Iterator[Timeline]:
    """Yields the whole of each recording that has a chosen row and a timed word."""
    dataset, others = _with_words(selection), defaultdict(list)
    for cut in dataset.records(REJECTED):
        if isinstance(cut, RejectedRow) and cut.origin:
            others[cut.origin.id].append(left_out(cut.id, cut.reason, cut.origin))
    wanted = {origin_of(row).id for row in chosen_rows(selection)}
    with progress.task("Timing recordings", len(wanted)) as advance:
        for id_, rows in _recordings(dataset, wanted):
            if any(words for _, words in rows):
                first, own = rows[0][0], {row.id for row, _ in rows}
                recited = first if isinstance(first, RecitationRow) else None
                clips = [_timed_clip(*row) for row in rows]
                yield timeline_of(
                    _heard_again(dataset, rows, clips, progress) if letters and recited else clips,
                    [segment for segment in others[id_] if own.isdisjoint(segment.clips)],
                    speaker=first.speaker,
                    riwaya=recited.riwaya if recited else None,
                    numbering=recited.numbering if recited else None,
                )
            advance(1)


def chosen_rows(selection: Selection) -> Iterator[SpeechRow]:
    """Yields the kept rows, and with a whole dataset its copies too, which are in no split."""
    yield from (row for _, row in selection.kept(SpeechRow))
    if selection.dataset and selection.chosen is None and {*selection.splits} == {*Split}:
        yield from (row for row, _ in duplicates_of(selection.dataset))


def timed_rows(selection: Selection) -> Iterator[TimedRow]:
    """Yields the chosen rows by id, each with any words that it has."""
    chosen = {row.id for row in chosen_rows(selection)}
    return (each for each in _all_rows(_with_words(selection)) if each[0].id in chosen)


def origin_of(row: SpeechRow) -> Origin:
    """Takes a file that was not cut for the one piece of itself."""
    end = round(row.duration, 3)
    return row.origin or Origin(
        id=row.id, path=row.path, member=row.member, sha256=row.sha256, start=0, end=end, whole=end
    )


def _with_words(selection: Selection) -> Dataset:
    if (dataset := selection.dataset) is None:
        raise ConfigError("Word times lie in the dataset. Take the rows from `open_dataset`.")
    if WORDS not in dataset.card.files:
        raise ConfigError(
            f"This version of {dataset.card.name} has no word times. "
            "Run `tahqiq run`, and export again."
        )
    return dataset


def _all_rows(dataset: Dataset) -> Iterator[TimedRow]:
    rows = sorted((row for _, row in dataset.kept(SpeechRow)), key=attrgetter("id"))
    kept = zip(rows, words_of(dataset, (row.id for row in rows)), strict=True)
    return merge(kept, duplicates_of(dataset), key=lambda timed: timed[0].id)


def _recordings(dataset: Dataset, wanted: Set[str]) -> Iterator[tuple[str, list[TimedRow]]]:
    """Yields each wanted recording's rows in order, and holds no other's words meanwhile."""
    counts = Counter(origin_of(row).id for row in chosen_rows(select(dataset)))
    begun: dict[str, list[TimedRow]] = defaultdict(list)
    for row, words in _all_rows(dataset):
        if (id_ := origin_of(row).id) in wanted:
            begun[id_].append((row, words))
            if len(begun[id_]) == counts[id_]:
                yield id_, sorted(begun.pop(id_), key=lambda timed: origin_of(timed[0]).start)


def _timed_clip(row: SpeechRow, words: Sequence[TimedWord]) -> TimedClip:
    sura = row.sura if isinstance(row, RecitationRow) else None
    return TimedClip(row.id, origin_of(row), sura, row.text, row.text_diacritized, words)


def _heard_again(
    dataset: Dataset, rows: Sequence[TimedRow], clips: Sequence[TimedClip], progress: Progress
) -> list[TimedClip]:
    """Uses Tahqiq's own aligner, whichever labelled the clips, as its tokens are phonemes."""
    model = open_aligner(ListenConfig(), progress)
    with BlobReader(dataset.store) as reader:
        waves = (decode(read_row(reader, row), SAMPLE_RATE).wave for row, _ in rows)
        frames = (model.frames([wave])[0] for wave in waves)
        return [*map(with_letters, clips, frames)]
