"""WebDataset shards hold `KEY.flac`, `KEY.txt` and `KEY.json` for each clip."""

import hashlib
from collections.abc import Iterator, Sequence

from pydantic_core import to_json

from tahqiq.core.items import Split
from tahqiq.export.format import ExportWriter
from tahqiq.export.shards import assign_shards, take_audio, write_tar
from tahqiq.export.utterances import AudioPlan, Utterance


class WebDataset(ExportWriter):
    def plan(self) -> AudioPlan:
        # A member's extension is its field's name, and all samples must have the same fields.
        return AudioPlan(reads=lambda source: False)

    def write(self, split: Split, utterances: Sequence[Utterance]) -> None:
        sums = []
        for number, shard in enumerate(assign_shards(utterances, self.options.shard_clips)):
            path = self.destination.index(f"{split}/{number:06d}.tar")
            write_tar(path, self._members(shard))
            with path.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()
            sums.append(f"{digest}  {path.name}".encode())
        self.destination.write_lines(f"{split}/SHA256SUMS", sums)

    def _members(self, shard: Sequence[Utterance]) -> Iterator[tuple[str, bytes]]:
        for utterance in shard:
            yield f"{utterance.key}.flac", take_audio(self.destination, utterance)
            yield f"{utterance.key}.json", to_json(utterance.fields())
            yield f"{utterance.key}.txt", utterance.row.text.encode()
