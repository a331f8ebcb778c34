"""NeMo gets plain or tarred manifests, named `.json`, as it gives `.jsonl` to another parser."""

from collections.abc import Sequence

from pydantic_core import to_json

from tahqiq.core.items import Split
from tahqiq.export.format import ExportWriter
from tahqiq.export.shards import assign_shards, take_audio, write_tar
from tahqiq.export.utterances import AudioPlan, Utterance
from tahqiq.store import is_url, name_of


class Nemo(ExportWriter):
    def plan(self) -> AudioPlan:
        if self.options.tarred:
            return AudioPlan(reads=lambda source: False)
        return AudioPlan(is_self_contained=is_url(self.destination.folder))

    def write(self, split: Split, utterances: Sequence[Utterance]) -> None:
        # Speech Data Explorer needs `pred_text` in every row or in none.
        is_heard = all(utterance.row.heard is not None for utterance in utterances)

        def line(utterance: Utterance, **place: object) -> bytes:
            fields = place | utterance.fields()
            return to_json(fields | {"pred_text": utterance.row.heard} if is_heard else fields)

        if not self.options.tarred:
            lines = (line(u, audio_filepath=self._path(u)) for u in utterances)
            self.destination.write_lines(f"{split}.json", lines)
            return
        shards = list(enumerate(assign_shards(utterances, self.options.shard_clips)))
        for number, shard in shards:
            members = ((name_of(u.file), take_audio(self.destination, u)) for u in shard)
            write_tar(self.destination.file(f"{split}/audio_{number}.tar"), members)
        self.destination.write_lines(
            f"{split}/tarred_audio_manifest.json",
            (line(u, audio_filepath=name_of(u.file), shard_id=n) for n, s in shards for u in s),
        )

    def _path(self, utterance: Utterance) -> str:
        """Returns a path that is relative in a bucket, as NeMo starts that at the manifest."""
        is_remote = is_url(self.destination.folder)
        return utterance.file if is_remote else utterance.location(self.destination)
