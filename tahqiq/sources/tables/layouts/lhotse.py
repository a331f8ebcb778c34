"""Reads Lhotse's manifests: supervisions with their recordings, or cuts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import msgspec

from tahqiq.sources.tables.label_files import Index, LabelRow, Read, row_of
from tahqiq.sources.tables.layouts.corpus import COMMAND, ONE_CHANNEL, Corpus
from tahqiq.sources.text_tables import json_rows
from tahqiq.store import Entry, parent_of

_MANIFEST = re.compile(r"([^.].*[_.-])?(cuts|recordings|supervisions)([_.-].*)?\.jsonl?(\.gz)?")


class _Source(msgspec.Struct):
    type: str
    channels: list[int]
    source: str


class _LhotseRecording(msgspec.Struct):
    id: str
    sources: list[_Source]
    transforms: list[dict[str, Any]] | None = None


class _Supervision(msgspec.Struct):
    recording_id: str
    start: float
    duration: float
    channel: int | list[int] = 0
    text: str | None = None
    speaker: str | int | None = None


class _Cut(msgspec.Struct):
    start: float
    recording: _LhotseRecording
    supervisions: list[_Supervision] = []
    custom: dict[str, Any] | None = None


def find(corpus: Corpus) -> Iterator[Index]:
    """Reads cuts only in a folder with no supervisions, since cuts are made from those."""
    folders: defaultdict[str, dict[Entry, str]] = defaultdict(dict)
    for entry in corpus.files:
        if match := _MANIFEST.fullmatch(entry.name):
            folders[parent_of(entry.path)][entry] = match[2]
    for kinds in folders.values():
        named = {entry.name: entry for entry in kinds}
        cuts = [entry for entry in kinds if kinds[entry] == "cuts"]
        supervisions = [entry for entry in kinds if kinds[entry] == "supervisions"]
        for entry in supervisions:
            own = named.get(entry.name.replace("supervisions", "recordings"))
            recordings = [own] if own else [e for e in kinds if kinds[e] == "recordings"]
            rows = partial(_rows_of_supervisions, entry, recordings)
            yield Index(
                entry.path, (entry, *recordings, *cuts), "Lhotse", rows, has_free_paths=True
            )
        for entry in () if supervisions else cuts:
            rows = partial(_rows_of_cuts, entry)
            yield Index(entry.path, (entry,), "Lhotse", rows, has_free_paths=True)


def _rows_of_supervisions(own: Entry, manifests: list[Entry], read: Read) -> Iterator[LabelRow]:
    listed = (
        record for entry in manifests for _, record in _records(read(entry), _LhotseRecording)
    )
    recordings = {record.id: record for record in listed if isinstance(record, _LhotseRecording)}
    for place, record in _records(read(own), _Supervision):
        if isinstance(record, str):
            yield LabelRow(place=place, fault=record)
        else:
            yield _row(place, record, recordings.get(record.recording_id), 0, {})


def _rows_of_cuts(own: Entry, read: Read) -> Iterator[LabelRow]:
    for place, cut in _records(read(own), _Cut):
        if isinstance(cut, str):
            yield LabelRow(place=place, fault=cut)
        elif not cut.supervisions:
            yield LabelRow(place=place, fault="the cut has no supervision")
        else:
            for supervision in cut.supervisions:
                yield _row(place, supervision, cut.recording, cut.start, cut.custom or {})


def _records(text: str, kind: type[Any]) -> Iterator[tuple[str, Any]]:
    """Yields each line's place, and its record or else what is wrong with it."""
    for row in json_rows(text):
        record = row.fault
        if row.cells.get("type") in ("MixedCut", "PaddingCut"):
            record = "the cut is mixed or padded, so no file holds it. Save it with `save_audios`"
        try:
            record = record or msgspec.convert(row.cells, kind, strict=False)
        except msgspec.ValidationError as error:
            record = f"it is not as Lhotse writes it ({error!s:.200})"
        yield f"line {row.number}", record


def _row(
    place: str,
    said: _Supervision,
    recording: _LhotseRecording | None,
    cut_start: float,
    custom: Mapping[str, Any],
) -> LabelRow:
    times = {"offset": f"{max(cut_start + said.start, 0):.3f}", "duration": f"{said.duration:.3f}"}
    cells = {"text": said.text, "speaker": said.speaker, "riwaya": custom.get("riwaya"), **times}
    channels = {said.channel} if isinstance(said.channel, int) else set(said.channel)
    if not recording:
        fault = f"no manifest of recordings has a whole line for {said.recording_id!r:.60}"
        return row_of(place, cells, fault)
    if not (source := next((s for s in recording.sources if channels <= set(s.channels)), None)):
        return row_of(place, cells, "no one file of its recording has all of its channels")
    if source.type not in ("file", "url"):
        what = COMMAND if source.type == "command" else "is not a file. Save it as one"
        return row_of(place, cells, f"its recording {source.source!r:.100} {what}")
    cells["file"] = source.source
    if any(transform.get("name") != "Resample" for transform in recording.transforms or ()):
        return row_of(place, cells, "it is augmented, so its file does not hold that sound")
    return row_of(place, cells, None if channels == set(source.channels) else ONE_CHANNEL)
