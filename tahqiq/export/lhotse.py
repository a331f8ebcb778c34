"""Lhotse gets cuts, each with its recording and one supervision."""

import gzip
from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from tahqiq.core.clips import TimedWord
from tahqiq.core.items import Split
from tahqiq.export.format import ExportWriter
from tahqiq.export.utterances import AudioPlan, Utterance, as_one_token, words_of
from tahqiq.store import is_url

_LHOTSES_OWN = {"id", "duration", "text", "samples", "sample_rate"}


class Lhotse(ExportWriter):
    def plan(self) -> AudioPlan:
        return AudioPlan(is_self_contained=is_url(self.destination.folder))

    def write(self, split: Split, utterances: Sequence[Utterance]) -> None:
        path = self.destination.index(f"cuts_{split}.jsonl.gz")
        words = words_of(self.selection, (utterance.row.id for utterance in utterances))
        with gzip.GzipFile(path, "wb", compresslevel=6, mtime=0) as stream:
            stream.writelines(to_json(cut) + b"\n" for cut in map(self._cut, utterances, words))

    def _cut(self, utterance: Utterance, words: Sequence[TimedWord]) -> dict[str, Any]:
        row, location = utterance.row, utterance.location(self.destination)
        kind = "url" if is_url(location) else "file"
        span = {"id": row.id, "start": 0, "duration": row.duration, "channel": 0}
        said = {"recording_id": row.id, "text": row.text, "speaker": row.speaker}
        items = [
            (as_one_token(w), w.start, round(min(w.end, row.duration) - w.start, 6), w.score)
            for w in words
        ]
        return {
            **span,
            "supervisions": [span | said | ({"alignment": {"word": items}} if items else {})],
            "recording": {
                "id": row.id,
                "sources": [{"type": kind, "channels": [0], "source": location}],
                "sampling_rate": row.sample_rate,
                "num_samples": row.samples,
                "duration": row.duration,
                "channel_ids": [0],
            },
            "custom": {k: v for k, v in utterance.fields().items() if k not in _LHOTSES_OWN},
            "type": "MonoCut",
        }
