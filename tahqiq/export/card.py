"""The exports that `datasets` loads get a `README.md`, which the Hub shows as their card."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import pyarrow as pa
import yaml

from tahqiq.core.hours import in_words
from tahqiq.core.items import Split
from tahqiq.core.rows import RecitationRow
from tahqiq.datasets.published import Card
from tahqiq.export.format import ExportWriter
from tahqiq.export.utterances import PLACE, Utterance
from tahqiq.store import is_url, name_of

README = "README.md"

_HUB_NAMES = {Split.TRAIN: "train", Split.VALID: "validation", Split.TEST: "test"}
_TEXT_CREDITS = {
    "hafs": (
        "The Hafs text, and the everyday spelling of all riwayat, are from "
        "[quran-text](https://github.com/quran-ws/quran-text), under "
        "[CC BY 4.0](https://creativecommons.org/licenses/by/4.0/). `text` is respelled from it."
    ),
    "warsh": (
        "The Warsh text is from "
        "[quranic-phonemizer](https://github.com/QUD-Technologies/quranic-phonemizer) (MIT)."
    ),
}

Splits = Mapping[Split, Sequence[Utterance]]


def write_card(
    writer: ExportWriter, splits: Splits, pattern: str, features: Sequence[object] = ()
) -> None:
    """Writes the card, unless the user has put their own there. `pattern` finds a split's files."""
    if not splits or writer.destination.is_taken(README):
        return
    selection = writer.selection
    card = selection.dataset.card if selection.dataset else None
    files = [{"split": _HUB_NAMES[s], "path": pattern.format(split=s)} for s in splits]
    header = {
        "task_categories": ["automatic-speech-recognition"],
        **({"language": ["ar"]} if selection.kind == "recitation" else {}),
        "configs": [{"config_name": "default", "data_files": files}],
        **({"dataset_info": {"features": features}} if features else {}),
    }
    share = "the" if selection.chosen is None else "some rows of the"
    parts = [
        f"---\n{_yaml(header)}---",
        f"# {_cell(card.name) if card else 'Speech'}",
        f"Made with Tahqiq {version('tahqiq')}, from {share} "
        f"{selection.kind} dataset of version `{selection.version}`.",
        *_contents(splits),
        *(_provenance(card) if card else ()),
        *_credits(splits),
    ]
    writer.destination.file(README).write_bytes(("\n\n".join(parts) + "\n").encode())


def features_of(fields: Iterable[pa.Field]) -> list[dict[str, Any]]:
    """Describes columns as the header of a card does."""
    return [{"name": field.name, **_feature(field.type)} for field in fields]


def _feature(kind: pa.DataType) -> dict[str, Any]:
    if pa.types.is_struct(kind):
        return {"struct": features_of(kind)}
    if pa.types.is_list(kind):
        return {"list": str(kind.value_type)}
    return {"dtype": "float64" if kind == pa.float64() else str(kind)}


def _contents(splits: Splits) -> Iterator[str]:
    yield "## Contents"
    yield _table(
        ("split", "clips", "length", "named speakers"),
        (
            (
                _HUB_NAMES[split],
                f"{len(own):,}",
                in_words(sum(utterance.row.duration for utterance in own) / 3600),
                len({utterance.row.speaker for utterance in own} - {None}),
            )
            for split, own in splits.items()
        ),
    )
    columns = next(iter(splits.values()))[0].row.columns()
    yield "\n".join(f"- `{c.name}`: {c.description}" for c in columns if c.name not in PLACE)


def _provenance(card: Card) -> Iterator[str]:
    yield "## Provenance"
    sources = ", ".join(f"{_cell(s['name'])} ({s['kind']})" for s in card.settings["sources"])
    yield f"The run found {card.counts['found']:,} items in these sources: {sources}."
    if card.rejections:
        yield _table(("left out as", "items"), card.rejections.items())
    if card.missing_partitions:
        yield f"These partitions are missing: {_cell(', '.join(card.missing_partitions))}."
    if card.models:
        models = ", ".join(_cell(_placeless(model)) for model in card.models)
        yield f"Checks, repairs and `fit` are model-labelled, by {models}."
    if passed := [check for check in card.checks if not check.problems]:
        yield "The dataset passed these checks:"
        yield "\n".join(f"- {check.description}" for check in passed)
    yield "## Settings"
    yield "\n".join(f"    {line}" for line in _yaml(_placeless(card.settings)).splitlines())


def _credits(splits: Splits) -> Iterator[str]:
    yield "## Licence and credits"
    yield "The recordings stay under their owners' terms. State those here before you share them."
    rows = (utterance.row for own in splits.values() for utterance in own)
    if riwayat := {row.riwaya for row in rows if isinstance(row, RecitationRow)}:
        yield " ".join(
            [
                "The Quran's text follows the King Fahd Glorious Quran Printing Complex.",
                *(credit for name, credit in _TEXT_CREDITS.items() if name in {"hafs", *riwayat}),
            ]
        )


def _placeless(value: Any) -> Any:
    """Keeps only the last name of each path, as a card is for other people."""
    if isinstance(value, dict):
        return {key: _placeless(one) for key, one in value.items()}
    if isinstance(value, list):
        return [*map(_placeless, value)]
    is_place = isinstance(value, str) and (PurePath(value).is_absolute() or is_url(value))
    return name_of(value) if is_place else value


def _yaml(value: object) -> str:
    return yaml.safe_dump(value, allow_unicode=True, sort_keys=False)


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)


def _cell(text: str) -> str:
    """Escapes a user's text, so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>&|#])", r"\\\1", " ".join(text.split()))
