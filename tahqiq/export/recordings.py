"""Gathers a dataset's clips by the recording that they came from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter

from tahqiq.core.clips import TimedWord
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Origin
from tahqiq.core.rows import RecitationRow, RejectedRow, SpeechRow
from tahqiq.datasets.published import REJECTED, WORDS, Dataset
from tahqiq.datasets.selection import Selection
from tahqiq.export.timelines import TimedClip, Timeline, left_out, timeline_of
from tahqiq.export.utterances import words_of

TimedRow = tuple[SpeechRow, Sequence[TimedWord]]


def timelines(selection: Selection) -> Iterator[Timeline]:
    """Yields the whole of each recording that has a chosen row and a timed word."""
    dataset, others = _with_words(selection), defaultdict(list)
    for cut in dataset.records(REJECTED):
        if isinstance(cut, RejectedRow) and cut.origin:
            others[cut.origin.id].append(left_out(cut.id, cut.reason, cut.origin))
    wanted = {origin_of(row).id for _, row in selection.kept(SpeechRow)}
    for id_, rows in _recordings(dataset):
        if id_ in wanted and any(words for _, words in rows):
            first = rows[0][0]
            recited = first if isinstance(first, RecitationRow) else None
            yield timeline_of(
                [_timed_clip(*row) for row in rows],
                others[id_],
                speaker=first.speaker,
                riwaya=recited.riwaya if recited else None,
                numbering=recited.numbering if recited else None,
            )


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


def _recordings(dataset: Dataset) -> Iterator[tuple[str, list[TimedRow]]]:
    """Yields each recording's rows in order, and holds no other's words meanwhile."""
    rows = sorted((row for _, row in dataset.kept(SpeechRow)), key=attrgetter("id"))
    counts = Counter(origin_of(row).id for row in rows)
    begun: dict[str, list[TimedRow]] = defaultdict(list)
    for row, words in zip(rows, words_of(dataset, (row.id for row in rows)), strict=True):
        id_ = origin_of(row).id
        begun[id_].append((row, words))
        if len(begun[id_]) == counts[id_]:
            yield id_, sorted(begun.pop(id_), key=lambda timed: origin_of(timed[0]).start)


def _timed_clip(row: SpeechRow, words: Sequence[TimedWord]) -> TimedClip:
    sura = row.sura if isinstance(row, RecitationRow) else None
    return TimedClip(row.id, origin_of(row), sura, row.text, row.text_diacritized, words)
