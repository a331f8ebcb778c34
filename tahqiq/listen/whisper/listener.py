"""Whisper as a listener and scorer."""

from collections.abc import Sequence
from functools import cached_property

from tahqiq.listen.compute import Compute
from tahqiq.listen.files import ModelFiles
from tahqiq.listen.interface import SAMPLE_RATE, Query, TextScore, Wave
from tahqiq.listen.pauses import transcribe_in_windows
from tahqiq.listen.whisper.model import POSITIONS_PER_SECOND, Model, read_shape
from tahqiq.listen.whisper.scoring import Scoring
from tahqiq.listen.whisper.transcribing import Transcribing


class Whisper:
    def __init__(self, files: ModelFiles, compute: Compute) -> None:
        self._files = files
        self._compute = compute
        self.identity = f"{files.identity} {compute.identity}"
        self.window_seconds = read_shape(files).max_source_positions / POSITIONS_PER_SECOND

    def score(self, queries: Sequence[Query]) -> list[tuple[TextScore, ...]]:
        if any(len(query.wave) > self.window_seconds * SAMPLE_RATE for query in queries):
            raise ValueError(f"a query's wave is longer than {self.window_seconds:g} s")
        return self._scoring(queries) if queries else []

    def transcribe(self, waves: Sequence[Wave], language: str | None) -> list[str]:
        return transcribe_in_windows(
            lambda windows: self._transcribing(windows, language), waves, self.window_seconds
        )

    @cached_property
    def _model(self) -> Model:
        with self._compute.loading(self._files, "Whisper"):
            return Model(self._files, self._compute)

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring(self._model)

    @cached_property
    def _transcribing(self) -> Transcribing:
        return Transcribing(self._model)
