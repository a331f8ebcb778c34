"""Makes examples for the trainer out of a published dataset's rows."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tahqiq.audio.decode import decode
from tahqiq.core.clips import TimedWord
from tahqiq.core.evidence import Span
from tahqiq.core.items import Split
from tahqiq.core.rows import RecitationRow
from tahqiq.datasets.contents import read_row
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.splits.like_names import LikeNames
from tahqiq.labels.pieces import within
from tahqiq.listen.interface import SAMPLE_RATE, Wave
from tahqiq.quran.forms import phonemes_in
from tahqiq.store.containers.blobs import MAX_OPEN_CONTAINERS, BlobReader
from tahqiq.training.batches import Example

LONGEST_SECONDS = 22
"""The network takes a little more, which leaves room for slowing a clip down."""


@dataclass(frozen=True, slots=True)
class Examples:
    usable: list[Example]
    too_long: int
    """Counts the rows, and parts of rows, that could not be divided to fit the network."""


def examples_of(
    datasets: Sequence[Dataset],
    split: Split,
    spell: Callable[[str, str], str] = lambda text, printed: phonemes_in(printed),
) -> Examples:
    """Takes each row of a split. A long one is divided at the pauses between its timed words.

    What one of the datasets holds out is not taken from another's train. `spell` makes an
    example's tokens of its text and its vowelled print.
    """
    usable, too_long = [], 0
    for dataset in datasets:
        reader = BlobReader(dataset.store, keep_open=MAX_OPEN_CONTAINERS)
        rows = [row for _, row in dataset.kept(RecitationRow, split) if row.text_diacritized]
        if split == Split.TRAIN:
            rows = _not_held_out(rows, [other for other in datasets if other is not dataset])
        long = {row.id for row in rows if row.duration > LONGEST_SECONDS}
        timed = {id_: words for id_, words in dataset.words() if id_ in long} if long else {}
        for row in rows:
            for text, printed, start, end in _parts(row, timed.get(row.id, [])):
                if end - start > LONGEST_SECONDS:
                    too_long += 1
                    continue
                read = functools.partial(_read, reader, row, start, end)
                usable.append(Example(read, spell(text, printed), row.reciter or row.source))
    return Examples(usable, too_long)


def _not_held_out(rows: list[RecitationRow], others: Sequence[Dataset]) -> list[RecitationRow]:
    """Leaves out the recordings that others hold out, and the reciters whom they only test on."""
    held_out: set[str] = set()
    tested: set[str] = set()
    for other in others:
        reciters: dict[Split, set[str]] = {split: set() for split in Split}
        for split, row in other.kept(RecitationRow):
            if row.reciter:
                reciters[split].add(row.reciter)
            if split != Split.TRAIN:
                held_out.add(row.sha256)
        tested |= reciters[Split.TEST] - reciters[Split.TRAIN]
    alike = LikeNames(tested)
    namesakes = {name for name in {row.reciter for row in rows} if name and alike.of(name)}
    return [row for row in rows if row.sha256 not in held_out and row.reciter not in namesakes]


def _parts(
    row: RecitationRow, timed: Sequence[TimedWord]
) -> Iterator[tuple[str, str, float, float]]:
    """Yields the text, print, start and end of each part. A row with no timed words is one part."""
    words = (row.text_diacritized or "").split()
    spans: list[Span] = []
    texts: list[str] = []
    for before, word in zip([None, *timed], timed, strict=False):
        # Modern spelling writes some words as two, which then share their numbers.
        is_same = before and word.word and (before.aya, before.word) == (word.aya, word.word)
        is_half = before and is_same and before.text != word.text and len(timed) != len(words)
        start = spans.pop().start if is_half else word.start
        texts.append(f"{texts.pop()} {word.text}" if is_half else word.text)
        spans.append(Span(position=len(spans), start=start, end=word.end, score=word.score))
    if len(spans) != len(words):
        yield row.text, " ".join(words), 0, row.duration
        return
    pieces = within(spans, LONGEST_SECONDS - 2)
    cuts = [0, *((a[-1].end + b[0].start) / 2 for a, b in pairwise(pieces)), row.duration]
    for piece, (start, end) in zip(pieces, pairwise(cuts), strict=True):
        text, printed = (
            " ".join(each[piece[0].position :][: len(piece)]) for each in (texts, words)
        )
        yield text, printed, max(start, piece[0].start - 1), min(end, piece[-1].end + 1)


def _read(reader: BlobReader, row: RecitationRow, start: float, end: float) -> Wave:
    return decode(read_row(reader, row), SAMPLE_RATE, end).wave[round(start * SAMPLE_RATE) :]
