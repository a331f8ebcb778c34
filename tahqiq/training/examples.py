"""Makes examples for the trainer out of a published dataset's rows."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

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
from tahqiq.training.batches import LONGEST_SECONDS, Example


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
        ids = {row.id for row in rows}
        timed = {id_: words for id_, words in dataset.words() if id_ in ids}
        for row in rows:
            for words, times in _parts(row, timed.get(row.id, [])):
                start, end = times[0], times[-1]
                if end - start > LONGEST_SECONDS:
                    too_long += 1
                    continue
                said = [spell(*word) for word in words]
                counts = accumulate(map(len, said), initial=0)
                joints = [(time - start, n) for time, n in zip(times, counts, strict=True)]
                read = functools.partial(_read, reader, row, start, end)
                usable.append(Example(read, "".join(said), row.reciter or row.source, joints))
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
) -> Iterator[tuple[list[tuple[str, str]], list[float]]]:
    """Yields for each part the text and print of its words, and the times between and around them.

    A row with no timed words is one part, as if of one word.
    """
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
        yield [(row.text, " ".join(words))], [0, row.duration]
        return
    joints = [0, *((a.end + b.start) / 2 for a, b in pairwise(spans)), row.duration]
    is_long = row.duration > LONGEST_SECONDS
    for piece in within(spans, LONGEST_SECONDS - 2) if is_long else [spans]:
        first = piece[0].position or 0
        stop = first + len(piece)
        start, *inner, end = joints[first : stop + 1]
        times = [max(start, piece[0].start - 1), *inner, min(end, piece[-1].end + 1)]
        yield [*zip(texts[first:stop], words[first:stop], strict=True)], times


def _read(reader: BlobReader, row: RecitationRow, start: float, end: float) -> Wave:
    return decode(read_row(reader, row), SAMPLE_RATE, end).wave[round(start * SAMPLE_RATE) :]
