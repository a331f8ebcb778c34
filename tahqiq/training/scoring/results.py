"""`score` gives the word and letter error rates of a model's hypotheses."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Split
from tahqiq.core.rows import RecitationRow, SpeechRow
from tahqiq.datasets.frames import open_dataset
from tahqiq.datasets.selection import Rows, Selection, raw_location, select
from tahqiq.datasets.user_tables import Table, records_of, title_of
from tahqiq.store import Store
from tahqiq.training.scoring.diacritics import count_diacritic_errors
from tahqiq.training.scoring.distance import Errors, count_errors
from tahqiq.training.scoring.spellings import is_in_phonemes, plain, positions_of, spellings_of

MAX_HYPOTHESIS_CHARACTERS = 100_000
WORST = 10

_OF_DIACRITICS = ("diacritics", "diacritic_errors")
_TEXT_COLUMNS = ("pred_text", "text")
"""NeMo writes its hypothesis in the first, and leaves the label in the second."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Score:
    """A rate is all the edits over all the labels' words or letters, and may pass 1."""

    version: str
    clips: pd.DataFrame
    """It has a row for each clip of the split, with its label, hypothesis and errors."""
    groups: tuple[str, ...]
    """These are the columns that the command shows the rates by."""
    unknown: list[str]
    """These ids have a hypothesis, and are not in the split."""

    def __repr__(self) -> str:
        return f"<WER {self.wer:.2%}, CER {self.cer:.2%} on {len(self.clips):,} clips>"

    @property
    def wer(self) -> float:
        return float(self.clips.word_errors.sum() / max(self.clips.words.sum(), 1))

    @property
    def cer(self) -> float:
        return float(self.clips.letter_errors.sum() / max(self.clips.letters.sum(), 1))

    @property
    def der(self) -> float | None:
        """Gives the rate of wrong diacritics, if they were counted."""
        if "diacritics" not in self.clips:
            return None
        return float(self.clips.diacritic_errors.sum() / self.clips.diacritics.sum())

    @property
    def missing(self) -> list[str]:
        """Lists the clips with no hypothesis. They count as wholly wrong."""
        return list(self.clips.id[self.clips.is_missing])

    @property
    def share_in_train(self) -> float | None:
        """Gives the share of the words whose clip's text train has too, if train is known."""
        if self.clips.is_in_train.isna().any():
            return None
        return float(
            self.clips.words[self.clips.is_in_train].sum() / max(self.clips.words.sum(), 1)
        )

    def by(self, *columns: str) -> pd.DataFrame:
        """Returns the counts and the rates of each group of clips."""
        grouped = self.clips.assign(clips=1).groupby(list(columns), dropna=False)
        counts = ("clips", *Errors._fields, *(() if self.der is None else _OF_DIACRITICS))
        return _with_rates(grouped[[*counts]].sum())

    def worst(self, count: int = WORST) -> pd.DataFrame:
        """Returns the answered clips with the most wrong words."""
        wrong = self.clips[~self.clips.is_missing & (self.clips.word_errors > 0)]
        return wrong.nlargest(count, ["word_errors", "letter_errors"])

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": self.version,
            "wer": self.wer,
            "cer": self.cer,
            **({} if self.der is None else {"der": self.der}),
            "clips": len(self.clips),
            **{name: int(self.clips[name].sum()) for name in Errors._fields},
            "share_in_train": self.share_in_train,
            "missing": self.missing,
            "unknown": self.unknown,
            **{f"by_{name}": _records(self.by(name).reset_index()) for name in self.groups},
            "worst": _records(self.worst()),
        }


def score(
    hypotheses: "Mapping[str, str] | Table",
    reference: "Rows | None" = None,
    split: str | None = None,
    *,
    diacritics: bool = False,
) -> Score:
    """Scores texts by id, or a table of `id` and `text`, against a dataset's test split.

    `reference` is what `open_dataset` takes or gives, or else some rows of a dataset. With
    `diacritics`, the result has `der` too.
    """
    place = raw_location(reference)
    if reference is None or (place and not place.endswith(".json")):
        reference = open_dataset(place)
    selection = select(reference, split, by_default=[Split.TEST])
    heard = _read(hypotheses, selection.store)
    rows = {row.id: row for _, row in selection.kept(SpeechRow)}
    if heard.keys().isdisjoint(rows):
        raise BadInputError(_why_no_match(heard, rows, selection))
    trained = _TrainedTexts(selection) if selection.dataset else None
    clips = pd.DataFrame(
        {
            "id": id_,
            **_groups(row),
            **_compared(row, heard.get(id_)),
            **(_diacritics(row, heard.get(id_)) if diacritics else {}),
            "is_in_train": trained and row in trained,
        }
        for id_, row in rows.items()
    )
    if diacritics and not clips.diacritics.any():
        raise BadInputError("These labels have no Arabic diacritics to count. Score without them.")
    groups = tuple(_groups(next(iter(rows.values()))))
    return Score(
        version=selection.version,
        clips=_with_rates(clips.astype({"sura": "Int64"} if "sura" in groups else {})),
        groups=groups,
        unknown=sorted(heard.keys() - rows.keys()),
    )


class _TrainedTexts:
    """Tells whether train has a clip's text, or has each of its ayat however they were cut."""

    def __init__(self, selection: Selection) -> None:
        train = replace(selection, chosen=None, splits=[Split.TRAIN])
        said = {(row.text, positions_of(row)) for _, row in train.kept(SpeechRow)}
        self._texts = {plain(text) for text, _ in said}
        self._positions = {at for _, positions in said for at in positions}

    def __contains__(self, row: SpeechRow) -> bool:
        positions = positions_of(row)
        has_ayat = bool(positions) and self._positions.issuperset(positions)
        return has_ayat or plain(row.text) in self._texts


def _groups(row: SpeechRow) -> dict[str, object]:
    if isinstance(row, RecitationRow):
        return {"reciter": row.reciter, "riwaya": row.riwaya, "sura": row.sura}
    return {"speaker": row.speaker}


def _compared(row: SpeechRow, hypothesis: str | None) -> dict[str, object]:
    if is_in_phonemes(row):  # Each character is a sound, and a capital is a long one.
        heard = " ".join((hypothesis or "").split())
        errors = count_errors([(word,) for word in row.text.split()], heard)
    else:
        heard = plain(hypothesis or "", is_recitation=isinstance(row, RecitationRow))
        errors = count_errors(spellings_of(row, heard), heard)
    texts = {"text": row.text, "hypothesis": hypothesis, "is_missing": hypothesis is None}
    return texts | errors._asdict()


def _diacritics(row: SpeechRow, hypothesis: str | None) -> dict[str, int]:
    return count_diacritic_errors(row.text_diacritized or row.text, hypothesis or "")


def _with_rates(counts: pd.DataFrame) -> pd.DataFrame:
    if "diacritics" in counts:
        counts = counts.assign(der=counts.diacritic_errors / counts.diacritics.clip(lower=1))
    return counts.assign(
        wer=counts.word_errors / counts.words.clip(lower=1),
        cer=counts.letter_errors / counts.letters.clip(lower=1),
    )


def _read(hypotheses: "Mapping[str, str] | Table", store: Store) -> dict[str, str]:
    records: Iterable[Mapping[str, Any]]
    if isinstance(hypotheses, Mapping):
        title, records = "The mapping", ({"id": k, "text": text} for k, text in hypotheses.items())
    else:
        title, records = title_of(hypotheses), records_of(hypotheses, store)
    heard: dict[str, str] = {}
    for record in records:
        id_, given = record["id"], [record[name] for name in _TEXT_COLUMNS if name in record]
        if not given or not isinstance(given[0], str | None):
            raise BadInputError(f"{title} gives {id_} no `text`. Put what was heard there.")
        text = given[0] or ""
        if len(text) > MAX_HYPOTHESIS_CHARACTERS:
            raise BadInputError(
                f"{title} gives {id_} over {MAX_HYPOTHESIS_CHARACTERS:,} characters. Shorten it."
            )
        if heard.setdefault(id_, text) != text:
            raise BadInputError(f"{title} gives {id_} two different texts. Keep one.")
    return heard


def _why_no_match(heard: Mapping[str, str], rows: Mapping[str, object], at: Selection) -> str:
    splits = " or ".join(at.splits)
    for other in Split if at.dataset and at.chosen is None else ():
        if at.dataset and any(row.id in heard for row in at.dataset.records(other)):
            return f"These hypotheses are for clips of {other}, not {splits}. Score that split."
    if not rows:
        return f"No clip is in {splits}. Hold some out with split.test_reciters or test_fraction."
    if not heard:
        return "There are no hypotheses. Give lines of `id` and `text`."
    return f"No hypothesis has the id of a clip. They have {min(heard)!r}, and clips {min(rows)!r}."


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return list(json.loads(frame.to_json(orient="records", double_precision=15)))
