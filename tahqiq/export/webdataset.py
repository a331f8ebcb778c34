"""WebDataset shards hold `KEY.flac`, `KEY.txt` and `KEY.json` for each clip.

Unless it is given the card, `datasets` takes the types of `json` from the first samples of one
split. It fails where a field is null or empty in all of those, and has a value in another sample.
So each split opens with the clips that show the most types, and they leave out any such field.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from tahqiq.core.digests import sha256_of
from tahqiq.core.items import Split
from tahqiq.export.card import features_of, write_card
from tahqiq.export.format import ExportWriter
from tahqiq.export.shards import assign_shards, take_audio, write_tar
from tahqiq.export.utterances import AudioPlan, Utterance

_SAMPLES_INSPECTED = 5


class WebDataset(ExportWriter):
    def plan(self) -> AudioPlan:
        # A member's extension is its field's name, and all samples must have the same fields.
        return AudioPlan(reads=lambda source: False)

    def write_all(self, splits: Mapping[Split, Sequence[Utterance]]) -> None:
        filled = {path for own in splits.values() for u in own for path in _filled(u.fields())}
        for split, utterances in splits.items():
            self.write(split, utterances, filled)
        features: list[dict[str, Any]] = [{"name": "flac", "dtype": "audio"}]
        if splits:
            first = next(iter(splits.values()))[0]
            texts = dict.fromkeys(("txt", "__key__", "__url__"), pa.string())
            features += features_of(pa.schema({"json": pa.struct(first.schema()), **texts}))
        write_card(self, splits, "{split}/*.tar", features)

    def write(
        self, split: Split, utterances: Sequence[Utterance], filled: Set[str] = frozenset()
    ) -> None:
        """`filled` names the fields that have a value anywhere in the export."""
        shards = assign_shards(utterances, self.options.shard_clips, _most_telling(utterances))
        inspected = shards[0][:_SAMPLES_INSPECTED]
        untyped = filled - {path for one in inspected for path in _filled(one.fields())}
        trimmed = {one.key: _without(one.fields(), untyped) for one in inspected}
        sums = []
        for number, shard in enumerate(shards):
            path = self.destination.index(f"{split}/{number:06d}.tar")
            write_tar(path, self._members(shard, trimmed))
            sums.append(f"{sha256_of(path.open('rb'))}  {path.name}".encode())
        self.destination.write_lines(f"{split}/SHA256SUMS", sums)

    def _members(
        self, shard: Sequence[Utterance], trimmed: Mapping[str, object]
    ) -> Iterator[tuple[str, bytes]]:
        for utterance in shard:
            key = utterance.key
            yield f"{key}.flac", take_audio(self.destination, utterance)
            yield f"{key}.json", to_json(trimmed.get(key) or utterance.fields())
            yield f"{key}.txt", utterance.row.text.encode()


def _most_telling(utterances: Sequence[Utterance]) -> set[str]:
    """Returns the keys of a few clips that between them give the most fields a value."""
    kinds = {frozenset(_filled(utterance.fields())): utterance.key for utterance in utterances}
    keys, shown = set(), frozenset[str]()
    for _ in range(_SAMPLES_INSPECTED):
        best = max(kinds, key=lambda kind: len(kind | shown))
        if not best <= shown:
            keys.add(kinds[best])
        shown |= best
    return keys


def _filled(fields: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in fields.items():
        if value not in (None, (), []):
            yield prefix + name
        if isinstance(value, dict):
            yield from _filled(value, f"{prefix}{name}.")


def _without(fields: Mapping[str, Any], paths: Set[str], prefix: str = "") -> dict[str, Any]:
    return {
        name: _without(value, paths, f"{prefix}{name}.") if isinstance(value, dict) else value
        for name, value in fields.items()
        if prefix + name not in paths
    }
