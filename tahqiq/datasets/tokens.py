"""`tokens.txt` lists the characters of a dataset's labels, as sherpa-onnx reads them."""

from collections.abc import Iterable, Sequence
from typing import Self

from tahqiq.datasets.checks import StagedVersion, check
from tahqiq.datasets.published import Dataset
from tahqiq.quran.spelling import LETTERS

TOKENS = "tokens.txt"
BLANK = "<blk>"
SEPARATOR = "\N{LOWER ONE EIGHTH BLOCK}"
IMLAI_LETTERS = LETTERS + "آأؤإئةى"


def recitation_alphabet(texts: Iterable[str]) -> str:
    """Tells from a recitation's labels which of the two alphabets its dataset has."""
    return LETTERS if all(set(text) <= {" ", *LETTERS} for text in texts) else IMLAI_LETTERS


class Tokens:
    """In this character vocabulary the CTC blank is 0, and the word separator is 1."""

    def __init__(self, symbols: Sequence[str]) -> None:
        self.symbols = tuple(symbols)
        self._ids = {symbol: id_ for id_, symbol in enumerate(symbols)}

    @classmethod
    def covering(cls, texts: Iterable[str], alphabet: str = "") -> Self:
        """Makes a vocabulary that opens with `alphabet`, so that new data moves no id."""
        characters: set[str] = set()
        for text in set(texts):
            characters.update(text)
        others = sorted(c for c in characters - {SEPARATOR, *alphabet} if not c.isspace())
        return cls([BLANK, SEPARATOR, *alphabet, *others])

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        lines = dataset.read(TOKENS).decode().splitlines()
        return cls([line.rpartition(" ")[0] for line in lines])

    @property
    def alphabet(self) -> str:
        return "".join(self.symbols[2:])

    def __len__(self) -> int:
        return len(self.symbols)

    def encode(self, text: str) -> list[int]:
        return [self._ids[symbol] for symbol in SEPARATOR.join(text.split())]

    def decode(self, ids: Iterable[int]) -> str:
        """Drops blanks. Merging a CTC model's repeats is left to the caller."""
        return "".join(self.symbols[id_] for id_ in ids if id_).replace(SEPARATOR, " ")

    def to_bytes(self) -> bytes:
        return "".join(f"{symbol} {id_}\n" for id_, symbol in enumerate(self.symbols)).encode()


@check(f"{TOKENS} has every character of every label.")
def tokens_cover_labels(staged: StagedVersion) -> list[str]:
    known = set(Tokens.of(staged.dataset).symbols)
    if SEPARATOR in known:
        known.add(" ")
    uncovered = {t for t in {row.text for row in staged.rows} if not known.issuperset(t)}
    lacking = {text: set(SEPARATOR.join(text.split())) - known for text in uncovered}
    return [
        f"{row.id} has {''.join(sorted(lacking[row.text]))!r} in its text, which {TOKENS} lacks. "
        "No model could learn that label."
        for row in staged.rows
        if lacking.get(row.text)
    ]
