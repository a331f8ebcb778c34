"""These records are the rows of manifests. Their JSON and their column schemas follow from them.

A field is declared in one line, with its description. Give a new one a default, so that older
manifests open. Reading passes over unknown fields, so that newer ones open too.
"""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, get_type_hints

import msgspec
from msgspec import UNSET, UnsetType

from tahqiq.core.clips import Repair
from tahqiq.core.items import Blob, Item, Origin

# JSON allows these in a string, but `str.splitlines` would cut a row at them.
_LINE_BREAKS = {mark.encode(): b"\\u%04x" % ord(mark) for mark in "\x85\u2028\u2029"}


class Column(NamedTuple):
    name: str
    type: Any
    description: str


class Row(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """Every row starts with these fields. One that is `UNSET` is left out of the JSON."""

    id: Annotated[str, "The source's name, then the item's, wherever the corpus lies."]
    source: Annotated[str, "The source's name in the config."]
    path: Annotated[str, "The file, tar or Parquet file: absolute, or a URL."]
    member: Annotated[str | None, "The name inside a tar, or `row/N` inside a Parquet file."]
    offset: Annotated[int | UnsetType, "Where a member starts in the uncompressed tar."] = UNSET
    size: Annotated[int | UnsetType, "A tar member's length in bytes."] = UNSET
    sha256: Annotated[str | None, "The hash of the item's bytes, if they could be read."]

    @classmethod
    def columns(cls) -> list[Column]:
        hints = get_type_hints(cls, include_extras=True)
        declared = ((name, hints[name]) for name in cls.__struct_fields__)
        return [Column(name, hint.__origin__, *hint.__metadata__) for name, hint in declared]

    @property
    def blob(self) -> Blob:
        if self.offset is UNSET or self.size is UNSET:
            return Blob(self.path, self.member)
        return Blob(self.path, self.member, self.offset, self.size)

    @property
    def speaker(self) -> str | None:
        return None

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))

    def to_line(self) -> bytes:
        encoded = msgspec.json.encode(self)
        for mark, escaped in _LINE_BREAKS.items():
            if mark[0] in encoded:  # a far quicker search than that for the whole mark
                encoded = encoded.replace(mark, escaped)
        return encoded + b"\n"


class RejectedRow(Row, frozen=True, kw_only=True):
    reason: Annotated[str, "Why the item is left out, such as `checksum`."]
    detail: Annotated[str, "A sentence that says what is wrong and what to do."]
    partition: Annotated[str | UnsetType, "The key of a clip's reciter or shard."] = UNSET
    duration: Annotated[float | UnsetType | None, "A clip's length in seconds, if known."] = UNSET
    origin: Annotated[Origin | UnsetType | None, "The stretch that a cut was made from."] = UNSET
    reciter: Annotated[str | UnsetType | None, "A recitation's reciter, if known."] = UNSET
    sura: Annotated[int | UnsetType | None, "The surah that it holds, or else claims."] = UNSET
    aya: Annotated[int | UnsetType | None, "The first ayah that it holds, or else claims."] = UNSET


class SpeechRow(Row, frozen=True, kw_only=True):
    sha256: Annotated[str, "The hash of the audio's bytes."]
    partition: Annotated[str, "The key of the clip's reciter or shard."]
    duration: Annotated[float, "The decoded length in seconds."]
    samples: Annotated[int, "The decoded length in samples, at the file's own rate."]
    sample_rate: Annotated[int, "The file's own rate, in hertz."]
    text: Annotated[str, "The label."]
    text_diacritized: Annotated[str | None, "A recitation's label with its diacritics."]
    heard: Annotated[str | None, "The listener's transcript, if one was made."]
    flags: Annotated[tuple[str, ...], "What was odd about the clip, though it was kept."]
    is_listened: Annotated[bool, "Whether the label was checked against the audio."]
    fit: Annotated[float | None, "How well the sound bears out the text, from 0 to 1."] = None
    origin: Annotated[Origin | None, "The stretch of a recording that a cut was made from."] = None
    level_db: Annotated[float | None, "The root mean square, in dB below full scale."] = None
    clipped_share: Annotated[float | None, "The share of the samples that are clipped."] = None
    snr_db: Annotated[float | None, "An estimate of signal to noise, from -20 to 60 dB."] = None
    bandwidth_hz: Annotated[int | None, "The highest frequency that the sound reaches."] = None


class RecitationRow(SpeechRow, frozen=True, kw_only=True):
    reciter: Annotated[str | None, "The reciter's folder, or a crowd speaker."]
    riwaya: Annotated[str | None, "The reading, such as `hafs`."]
    numbering: Annotated[str | None, "Whose ayah numbers the row uses."]
    sura: Annotated[int | None, "The surah that the audio holds."]
    aya: Annotated[int | None, "The first ayah that the audio holds."]
    aya_end: Annotated[int | None, "The last ayah that the audio holds."]
    has_basmala: Annotated[bool, "Whether the basmala is spoken, and so is in the text."]
    has_istiadha: Annotated[bool, "Whether the isti'adha is spoken, and so is in the text."]
    repair: Annotated[Repair | None, "The claim that the label replaced, and the evidence."]
    word: Annotated[int | None, "For a part of an ayah, its first word in `aya`."] = None
    word_end: Annotated[int | None, "For a part of an ayah, its last word in `aya_end`."] = None

    @property
    def speaker(self) -> str | None:
        return self.reciter


class SampleTarRow(SpeechRow, frozen=True, kw_only=True):
    channel: Annotated[str | None, "The channel, all of whose samples share a split."]
    sample_id: Annotated[str | None, "The sample's id within its channel."]
    members: Annotated[tuple[Blob, ...], "Where each of the sample's features lies."]

    @property
    def speaker(self) -> str | None:
        return self.channel


class SpeechFolderRow(SpeechRow, frozen=True, kw_only=True):
    speaker: Annotated[str | None, "The speaker that the table names."]


class ReleaseRow(Row, frozen=True, kw_only=True):
    episode_id: Annotated[str, "The episode's id in its release."]
    method: Annotated[str | None, "The method that controlled the robot."]
    task: Annotated[str | None, "The task that was attempted."]
    steps: Annotated[int | None, "The number of control steps."]
    decisions: Annotated[int | None, "The number of decisions."]
    core: Annotated[str | None, "The core zip's path inside the release."]
    flags: Annotated[tuple[str, ...], "What was odd about the episode, though it was kept."]


@dataclass(frozen=True, slots=True)
class PartLocation:
    member: str | None
    offset: int | None
    size: int | None
    sha256: str | None


class MultiViewRow(Row, frozen=True, kw_only=True):
    key: Annotated[str, "The name that the sample's members share."]
    frames: Annotated[int | None, "The number of frames in each video."]
    cameras: Annotated[tuple[str, ...], "The cameras that filmed it."]
    episode: Annotated[str | None, "The episode, all of whose samples share a split."]
    windows: Annotated[int | None, "The number of windows under the source's settings."]
    frame_ids: Annotated[tuple[int, ...] | None, "Its one window, where the data names one."]
    shard: Annotated[str, "The shard, as the wdinfo lists it."]
    parts: Annotated[dict[str, PartLocation], "Where each member lies, by data key."]


ROW_TYPES: dict[str, type[Row]] = {
    "recitation": RecitationRow,
    "sample_tars": SampleTarRow,
    "speech": SpeechFolderRow,
    "release": ReleaseRow,
    "multiview": MultiViewRow,
}
"""The kind of a dataset decides the type of its kept rows."""


def item_fields(item: Item) -> dict[str, Any]:
    """Returns the fields of `Row` for an item."""
    blob = item.blob
    fields = {"id": item.id, "source": item.source, "path": blob.path, "member": blob.member}
    span = {} if blob.offset is None else {"offset": blob.offset, "size": blob.size}
    return {**fields, **span, "sha256": item.sha256}


def rejected_row(item: Item, **fields: Any) -> RejectedRow:
    if (why := item.rejection) is None:
        raise ValueError(f"{item.id} has no rejection")
    return RejectedRow(**item_fields(item), reason=str(why.reason), detail=why.detail, **fields)
