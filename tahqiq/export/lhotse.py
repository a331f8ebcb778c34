"""Lhotse cuts, each with its recording and one supervision."""

import gzip
from collections.abc import Sequence

from pydantic_core import to_json

from tahqiq.core.items import Split
from tahqiq.datasets.published import Row
from tahqiq.export.format import ExportWriter
from tahqiq.export.utterances import AudioPlan, Utterance
from tahqiq.store import is_url


class Lhotse(ExportWriter):
    def plan(self) -> AudioPlan:
        return AudioPlan(is_self_contained=is_url(self.destination.folder))

    def write(self, split: Split, utterances: Sequence[Utterance]) -> None:
        path = self.destination.index(f"cuts_{split}.jsonl.gz")
        with gzip.GzipFile(path, "wb", compresslevel=6, mtime=0) as stream:
            stream.writelines(to_json(self._cut(utterance)) + b"\n" for utterance in utterances)

    def _cut(self, utterance: Utterance) -> Row:
        custom = utterance.fields()
        id_, duration, text = (custom.pop(name) for name in ("id", "duration", "text"))
        location = utterance.location(self.destination)
        source = {
            "type": "url" if is_url(location) else "file",
            "channels": [0],
            "source": location,
        }
        span = {"id": id_, "start": 0, "duration": duration, "channel": 0}
        speaker = custom.get("reciter") or custom.get("channel")
        return {
            **span,
            "supervisions": [{**span, "recording_id": id_, "text": text, "speaker": speaker}],
            "recording": {
                "id": id_,
                "sources": [source],
                "sampling_rate": custom.pop("sample_rate"),
                "num_samples": custom.pop("samples"),
                "duration": duration,
                "channel_ids": [0],
            },
            "custom": custom,
            "type": "MonoCut",
        }
