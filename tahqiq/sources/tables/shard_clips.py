"""Turns the rows of one shard into clips."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from tahqiq.core.clips import Claim, Clip, Riwaya
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Blob, Reason, Split
from tahqiq.core.names import is_audio, printable, stem_of
from tahqiq.quran.riwaya_names import riwaya_in
from tahqiq.sources.context import SourceContext
from tahqiq.sources.hashing import FileDigest, Hasher, RowDigest
from tahqiq.sources.tables.columns import columns_of, spelled
from tahqiq.sources.tables.label_files import LabelRow
from tahqiq.sources.tables.shard_form import ShardFormat
from tahqiq.sources.tables.shard_layout import LocatedRow, Shard, ShardLayout
from tahqiq.store import Entry, name_of, parent_of
from tahqiq.store.containers.parquet import ParquetAudio

_ID_DIGITS = 12
_OF_ANY_KIND = {"speaker", "split", "riwaya", "offset", "duration", "end"}


class ClipMaker:
    """Every row and every audio file of the shard becomes a clip, with an id of its own."""

    def __init__(
        self, context: SourceContext, form: ShardFormat, shard: Shard, layout: ShardLayout
    ) -> None:
        self._context, self._form, self._layout = context, form, layout
        self._rows = shard.rows
        self._table = printable(shard.index.path) if shard.index else ""
        self._needs_labels = form.needs_labels and (not shard.index or shard.index.needs_text)

    def from_files(
        self,
        audio: Sequence[Entry],
        hashes: Mapping[str, FileDigest],
        *,
        has_all_labels: bool,
    ) -> list[Clip]:
        """Leaves out a file that no row names, if labels that were not read may hold it out."""
        sizes = {entry.path: entry.size for entry in audio}
        labelled = {printable(located.location) for located in self._rows if located.location}
        unlabelled = [
            LocatedRow(LabelRow(place=""), path) for path in sizes if path not in labelled
        ]
        clips = []
        for located in (*self._rows, *unlabelled):
            row, path = located.row, printable(located.location or self._table)
            clip = self._clip(
                row, Blob(path, size=sizes.get(path)), hashes.get(path, FileDigest(None))
            )
            if row.exclusion:
                clip = clip.rejected(Reason.EXCLUDED, row.exclusion)
            elif not row.place and (self._needs_labels or not has_all_labels):
                detail = f"No row of {name_of(self._table)} names it. Add one, or remove it."
                clip = clip.rejected(Reason.NO_LABEL, detail)
            elif located.location and path not in sizes:
                detail = self._layout.folders.fault(parent_of(located.location)) or (
                    f"{row.table or name_of(self._table)} names it, but there is no such file. "
                    "Copy it here, or remove its row."
                )
                clip = clip.rejected(Reason.INCOMPLETE, detail)
            clips.append(self._judged(clip, row))
        return _with_distinct_ids(clips)

    def from_parquet(self, hasher: Hasher) -> list[Clip]:
        path, required = self._table, self._form.parquet_labels
        with closing(ParquetAudio(self._context.store, path)) as parquet:
            if set(required).isdisjoint(map(spelled, parquet.columns)):
                raise BadInputError(
                    f"{path} has no column `{required[0]}`, which a source of the kind "
                    f"{self._form.kind!r} needs. It has {', '.join(parquet.columns):.200}."
                )
            return _with_distinct_ids(list(self._parquet_clips(parquet, hasher.hash_rows(path))))

    def _parquet_clips(self, parquet: ParquetAudio, digests: Sequence[RowDigest]) -> Iterator[Clip]:
        columns = columns_of(tuple(parquet.columns))
        others = (heading for heading, column in columns.items() if column in _OF_ANY_KIND)
        labels = (heading for heading in columns if spelled(heading) in self._form.parquet_labels)
        rows = parquet.rows(("id", *labels, *others))
        for number, (cells, audio) in enumerate(zip(rows, digests, strict=True)):
            row = self._form.row_in_parquet(self._table, f"row {number}", cells)
            blob = Blob(self._table, parquet.member(number), size=audio.size)
            clip = self._clip(row, blob, FileDigest(audio.sha256))
            if not audio.size:
                detail = "The row holds no audio. Nothing can be done with it."
                clip = clip.rejected(Reason.INCOMPLETE, detail)
            yield self._judged(clip, row)

    def _clip(self, row: LabelRow, blob: Blob, hashed: FileDigest) -> Clip:
        source, shard = self._context.partition.source.name, self._context.partition.name
        # By the file's true name, so that the id does not follow the row's letter case.
        named = blob.path if hashed.sha256 and not blob.member else row.file
        file_name = name_of((named or "row").replace("\\", "/"))[:255]
        stem = stem_of(file_name) if is_audio(file_name) else file_name
        digest = hashed.sha256 or digest_of(shard, row.file or row.place or name_of(blob.path))
        # A file that the table does not name is not in the table's split.
        table = self._table if row.place else ""
        placed = self._layout.split_of_place(table, f"{parent_of(blob.path)}/")
        split = self._form.split_of(row, placed)
        return Clip(
            id=f"{source}/{stem}-{digest[:_ID_DIGITS]}",
            source=source,
            blob=blob,
            sha256=hashed.sha256,
            rejection=hashed.rejection,
            speaker=row.speaker,
            split=split,
            is_filed_under_train=split is None and placed is Split.TRAIN,
            claim=Claim(
                riwaya=self._form.riwaya and (riwaya_in(row.riwaya or "") or self._form.riwaya),
                is_riwaya_given=bool(self._form.riwaya and row.riwaya),
                sura=row.sura,
                aya=row.aya,
                aya_end=row.aya_end,
                text=row.text,
            ),
        )

    def _judged(self, clip: Clip, row: LabelRow) -> Clip:
        if fault := row.fault or self._fault(row):
            reason = Reason.NO_LABEL if clip.sha256 else Reason.UNRECOGNIZED
            detail = f"{row.table or name_of(self._table)}, {row.place}: {fault}."
            detail = printable(detail if ". " in fault else f"{detail} Correct the row.")
            clip = clip.rejected(reason, detail)
        if row.offset is None:
            return clip
        # A stretch with no end runs to that of its file, which only decoding can tell.
        origin = None if clip.rejection else clip.stretch(row.offset, row.stretch_end or row.offset)
        return replace(clip, id=f"{clip.id}-at{round(1000 * row.offset):08}", origin=origin)

    def _fault(self, row: LabelRow) -> str | None:
        given = {column for column in ("sura", "aya", "text") if getattr(row, column) is not None}
        if lack := self._needs_labels and self._form.missing_columns(given):
            return f"it lacks {lack}"
        if self._form.riwaya and row.riwaya and not riwaya_in(row.riwaya):
            return f"`riwaya` is none of {', '.join(Riwaya)}: {row.riwaya!r:.60}"
        return None


def _without_mixed_rows(clips: Sequence[Clip]) -> list[Clip]:
    """Rejects a row with no `offset` among stretches, as its text is hardly the whole file's."""
    cut = {clip.origin.id for clip in clips if clip.origin}
    detail = "Its row has no `offset`, though other rows of this file do. Give it one, such as 0."
    return [
        replace(c, id=f"{c.id}-whole").rejected(Reason.NO_LABEL, detail) if c.id in cut else c
        for c in clips
    ]


def _with_distinct_ids(clips: Sequence[Clip]) -> list[Clip]:
    """Numbers the clips that share a stem and bytes, in an order that the rows' order cannot move.

    Those whose labels differ all go on, as only listening can tell which is right.
    """
    clips = _without_mixed_rows(clips)
    counts = Counter(clip.id for clip in clips)
    repeats = [(place, clip) for place, clip in enumerate(clips) if counts[clip.id] > 1]
    repeats.sort(key=lambda pair: (bool(pair[1].rejection), _labelling(pair[1]), pair[1].blob.path))
    distinct = list(clips)
    seen: Counter[str] = Counter()
    firsts: dict[tuple[str, str], str] = {}
    for place, clip in repeats:
        seen[clip.id] += 1
        own_id = clip.id if seen[clip.id] == 1 else f"{clip.id}~{seen[clip.id]}"
        first = firsts.setdefault((clip.id, _labelling(clip)), own_id)
        distinct[place] = replace(clip, id=own_id)
        if first != own_id:
            detail = f"It repeats {first}, with the same audio and label. Nothing needs doing."
            distinct[place] = distinct[place].rejected(Reason.DUPLICATE, detail)
    return distinct


def _labelling(clip: Clip) -> str:
    return repr((clip.claim, clip.speaker, clip.split, clip.origin and clip.origin.end))
