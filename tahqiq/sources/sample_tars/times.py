"""Reads the times of words from AssemblyAI's JSON, for the samples that must be cut."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydantic import BaseModel, Field, ValidationError

from tahqiq.core.clips import Clip, TimedWord
from tahqiq.sources.sample_tars.names import TRANSCRIPT, is_text, parse_member
from tahqiq.sources.sample_tars.texts import decode_text
from tahqiq.store import Store
from tahqiq.store.containers.blobs import BlobReader, reading_order


class _GivenWord(BaseModel, allow_inf_nan=False):
    text: str
    start: float
    """It is in milliseconds, as `end` is."""
    end: float
    confidence: float | None = Field(default=None, ge=0, le=1)

    def timed(self) -> TimedWord:
        score = 1.0 if self.confidence is None else self.confidence
        return TimedWord(text=self.text, start=self.start / 1000, end=self.end / 1000, score=score)


class _TimedTranscript(BaseModel):
    words: list[_GivenWord]


def given_times(store: Store, clips: Sequence[Clip]) -> Iterator[tuple[Clip, list[TimedWord]]]:
    """Yields the clips whose transcript times each word. Plain text is no fault here."""
    with BlobReader(store, whole=True) as reader:
        for clip in sorted(clips, key=reading_order):
            for blob in clip.members:
                name = parse_member(member := blob.member or "")
                if name and name.feature == TRANSCRIPT and is_text(member):
                    with suppress(ValidationError):
                        record = _TimedTranscript.model_validate_json(
                            decode_text(member, reader.read(blob))
                        )
                        yield clip, [word.timed() for word in record.words]
