"""These records are the rows of manifests. Their JSON and their column schemas follow from them.

A field is declared in one line, with its description. Give a new one a default, so that older
manifests open. Reading passes over unknown fields, so that newer ones open too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, NamedTuple, get_args, get_type_hints

import msgspec
from msgspec import UNSET, UnsetType

from tahqiq.core.clips import Repair
from tahqiq.core.items import Blob, Item, Origin

# JSON allows these in a string, but `str.splitlines` would cut a row at them.
_LINE_BREAKS = {mark.encode(): b"\\u%04x" % ord(mark) for mark in "\x85\u2028\u2029"}
_SPOKEN = "If a checked text has numbers or abbreviations, this has them as they were said."


class Column(NamedTuple):
    name: str
    type: Any
    description: str

    @property
    def types(self) -> tuple[Any, ...]:
        """Lists the types that its values may have, such as `int` and `NoneType`."""
        return get_args(self.type) if isinstance(self.type, UnionType) else (self.type,)


class Row(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """Every row starts with these fields. One that is `UNSET` is left out of the JSON."""

    id: Annotated[
        str, "This is the source's name and then the item's. It never depends on the path."
    ]
    source: Annotated[str, "This is the name of the item's source in the config."]
    path: Annotated[str, "This absolute path or URL is the item's file, tar or Parquet file."]
    member: Annotated[str | None, "This is its name inside a tar, or `row/N` in a Parquet file."]
    offset: Annotated[int | UnsetType, "A member starts at this byte of the uncompressed tar."] = (
        UNSET
    )
    size: Annotated[int | UnsetType, "A member of a tar has this many bytes."] = UNSET
    sha256: Annotated[str | None, "This is the hash of the item's bytes, if they could be read."]

    @classmethod
    @cache
    def columns(cls) -> Sequence[Column]:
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
    reason: Annotated[str, "This word, such as `checksum`, says why the item is left out."]
    detail: Annotated[str, "This sentence says what is wrong and what to do."]
    partition: Annotated[str | UnsetType, "This is the key of a clip's reciter or shard."] = UNSET
    duration: Annotated[float | UnsetType | None, "A clip lasts this many seconds, if known."] = (
        UNSET
    )
    origin: Annotated[Origin | UnsetType | None, "A cut was made from this stretch."] = UNSET
    reciter: Annotated[str | UnsetType | None, "This is the reciter, if one is known."] = UNSET
    sura: Annotated[int | UnsetType | None, "The clip holds or claims this surah."] = UNSET
    aya: Annotated[int | UnsetType | None, "This is the first ayah that it holds or claims."] = (
        UNSET
    )


class SpeechRow(Row, frozen=True, kw_only=True):
    sha256: Annotated[str, "This is the hash of the audio's bytes."]
    partition: Annotated[str, "This is the key of the clip's reciter or shard."]
    duration: Annotated[float, "The decoded clip lasts this many seconds."]
    samples: Annotated[int, "The decoded clip has this many samples, at the file's own rate."]
    sample_rate: Annotated[int, "This is the file's own rate, in hertz."]
    text: Annotated[str, "This is the label to train on."]
    text_diacritized: Annotated[str | None, "This is a recitation's label with its diacritics."]
    heard: Annotated[str | None, "This is the listener's transcript, if one was made."]
    flags: Annotated[tuple[str, ...], "These words say what was odd about the kept clip."]
    is_listened: Annotated[bool, "This is true if the label was checked against the audio."]
    fit: Annotated[float | None, "This says from 0 to 1 how well the sound fits the text."] = None
    origin: Annotated[Origin | None, "A cut was made from this stretch of a recording."] = None
    level_db: Annotated[float | None, "This is the root mean square, in dB from full scale."] = None
    clipped_share: Annotated[float | None, "This share of the samples is clipped."] = None
    snr_db: Annotated[float | None, "This estimates signal to noise, from -20 to 60 dB."] = None
    bandwidth_hz: Annotated[int | None, "The sound reaches up to this frequency."] = None


class RecitationRow(SpeechRow, frozen=True, kw_only=True):
    reciter: Annotated[str | None, "This is the reciter's folder, or a crowd clip's speaker."]
    riwaya: Annotated[str | None, "The text follows this reading, such as `hafs`."]
    numbering: Annotated[str | None, "The row's ayah numbers are those of this riwaya."]
    sura: Annotated[int | None, "The audio holds this surah."]
    aya: Annotated[int | None, "This is the first ayah that the audio holds."]
    aya_end: Annotated[int | None, "This is the last ayah that the audio holds."]
    has_basmala: Annotated[bool, "This is true if the basmala is spoken, and so is in the text."]
    has_istiadha: Annotated[bool, "This is true if the isti'adha is spoken, and so is in the text."]
    repair: Annotated[
        Repair | None, "If the label replaced a claim, this gives that and the reason."
    ]
    word: Annotated[int | None, "A part of an ayah starts at this word of `aya`."] = None
    word_end: Annotated[int | None, "A part of an ayah ends at this word of `aya_end`."] = None
    confidence: Annotated[
        float | None, "This is the chance that the text is just what is said."
    ] = None

    @property
    def speaker(self) -> str | None:
        return self.reciter


class SampleTarRow(SpeechRow, frozen=True, kw_only=True):
    channel: Annotated[str | None, "This is the channel, all of whose samples share a split."]
    sample_id: Annotated[str | None, "This is the sample's id within its channel."]
    members: Annotated[tuple[Blob, ...], "This says where each of the sample's features lies."]
    text_spoken: Annotated[str | None, _SPOKEN] = None

    @property
    def speaker(self) -> str | None:
        return self.channel


class SpeechFolderRow(SpeechRow, frozen=True, kw_only=True):
    speaker: Annotated[str | None, "This is the speaker that the table names."]
    text_spoken: Annotated[str | None, _SPOKEN] = None


class ReleaseRow(Row, frozen=True, kw_only=True):
    episode_id: Annotated[str, "This is the episode's id in its release."]
    method: Annotated[str | None, "This method controlled the robot."]
    task: Annotated[str | None, "The robot attempted this task."]
    steps: Annotated[int | None, "The episode has this many control steps."]
    decisions: Annotated[int | None, "The episode has this many decisions."]
    core: Annotated[str | None, "This is the path of the core zip inside the release."]
    flags: Annotated[tuple[str, ...], "These words say what was odd about the kept episode."]


@dataclass(frozen=True, slots=True)
class PartLocation:
    member: str | None
    offset: int | None
    size: int | None
    sha256: str | None


class MultiViewRow(Row, frozen=True, kw_only=True):
    key: Annotated[str, "The sample's members share this name."]
    frames: Annotated[int | None, "Each video has this many frames."]
    cameras: Annotated[tuple[str, ...], "These cameras filmed the sample."]
    episode: Annotated[str | None, "This is the episode, all of whose samples share a split."]
    windows: Annotated[int | None, "The source's settings give the sample this many windows."]
    frame_ids: Annotated[tuple[int, ...] | None, "This is its only window, if the data names one."]
    shard: Annotated[str, "This is the shard, as the wdinfo lists it."]
    parts: Annotated[dict[str, PartLocation], "This says where the member of each data key lies."]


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
