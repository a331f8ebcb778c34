"""Transcribes a dataset's test split with its recognizer, through sherpa-onnx, and scores that."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tahqiq.audio.decode import decode
from tahqiq.config.listen import ListenConfig
from tahqiq.core.items import Split
from tahqiq.core.parallel import core_count
from tahqiq.core.progress import Progress
from tahqiq.core.rows import SpeechRow
from tahqiq.datasets.contents import map_contents
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.tokens import TOKENS
from tahqiq.listen.files import find_model
from tahqiq.listen.interface import SAMPLE_RATE, Listener, Wave
from tahqiq.listen.sherpa import Sherpa
from tahqiq.pipeline.models import INT8, ModelTarget
from tahqiq.store import Store, join, parent_of

Scores = dict[str, Any]
"""It is what `tahqiq score --json` prints."""

_CLIPS_AT_ONCE = 64


@contextmanager
def open_recognizer(store: Store, folder: str) -> Iterator[Listener]:
    """Runs the int8 model, as a phone would. It works on a copy, as the output may be on S3."""
    with TemporaryDirectory(prefix="tahqiq-model-") as copy:
        for name in INT8, TOKENS:
            Path(copy, name).write_bytes(store.read(join(folder, name)))
        yield Sherpa(find_model(copy, None, Progress()), ListenConfig())


def transcripts_of(dataset: Dataset, listener: Listener, progress: Progress) -> dict[str, str]:
    """Returns what is heard in each clip of test, by its id."""

    def decoded(row: SpeechRow, data: bytes) -> tuple[str, Wave]:
        return row.id, decode(data, SAMPLE_RATE).wave

    rows = [row for _, row in dataset.kept(SpeechRow, Split.TEST)]
    clips, heard = map_contents(decoded, rows, dataset.store, core_count()), dict[str, str]()
    with progress.task("Transcribing test", len(rows)) as advance:
        while waves := dict(islice(clips, _CLIPS_AT_ONCE)):
            heard.update(zip(waves, listener.transcribe([*waves.values()], "ar"), strict=True))
            advance(len(waves))
    return heard


def evaluate(target: ModelTarget) -> None:
    """Writes the scores, and beside them each transcript. An empty test split gets neither."""
    from tahqiq.training.scoring.results import score

    store, dataset, location = target.project.store, target.dataset, target.scores_location
    if not dataset.card.counts[Split.TEST]:
        target.evaluation.record([])
        return
    with open_recognizer(store, target.folder) as listener:
        heard = transcripts_of(dataset, listener, target.project.progress)
    lines = (_json({"id": id_, "text": heard[id_]}) for id_ in sorted(heard))
    store.write(transcripts := f"{location}l", b"".join(lines))
    is_vowelled = dataset.card.settings["text"]["script"] == "diacritized"
    store.write(location, _json(score(heard, dataset, diacritics=is_vowelled).to_dict()))
    target.evaluation.record([location, transcripts])


def scores_of(target: ModelTarget) -> Scores | None:
    store, location = target.project.store, target.scores_location
    return dict(json.loads(store.read(location))) if store.stat(location) else None


def all_scores(target: ModelTarget) -> list[Scores]:
    """Returns the scores of each version that has a model, in the order of their evaluation."""
    store = target.project.store
    files = sorted(store.list(parent_of(target.scores_location)).files, key=lambda f: f.modified)
    return [json.loads(store.read(file.path)) for file in files if file.name.endswith(".json")]


def _json(value: object) -> bytes:
    return f"{json.dumps(value, ensure_ascii=False)}\n".encode()
