"""Labelled clips, with or without audio, and a way to publish several partitions of them."""

import hashlib

import pyarrow as pa
import pyarrow.parquet as pq

from tahqiq.audio.measure import measure
from tahqiq.config import parse_config
from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Claim, Clip, Label, Riwaya
from tahqiq.core.items import Blob
from tahqiq.core.sound import AudioInfo
from tahqiq.datasets.draft import BuildInput
from tahqiq.datasets.publish import publish
from tahqiq.datasets.published import LISTS
from tahqiq.datasets.speech import RECITATION
from tahqiq.labels.decisions import not_taken_back
from tahqiq.labels.review import apply_review
from tahqiq.labels.timeline import MatchedDecision
from tahqiq.stages.review_files import read_decisions
from tahqiq.store import Store
from tahqiq.store.containers.tar import index_tar
from tests.containers.tars import write_tar
from tests.s3 import upload

KINDS = {"studio": "reciters", "phones": "crowd", "iqra": "sentences", "talks": "sample_tars"}


def speech_config(folder, phones=None, review=None, **split):
    sources = [{"name": name, "kind": kind, "path": name} for name, kind in KINDS.items()]
    sources[1] |= phones or {}
    return parse_config({"sources": sources, "split": split, "review": review}, str(folder))


def make_clip(id, *, content=None, seconds=4, text="some words", sura=2, fingerprint=b"", **fields):
    """A studio clip's speaker is its folder. Clips with equal `content` have equal bytes."""
    source, _, name = id.partition("/")
    speaker = name.rpartition("/")[0] or None
    riwaya = Riwaya.WARSH if name.startswith("warsh/") else Riwaya.HAFS
    sound = AudioInfo(
        samples=round(seconds * 16_000),
        sample_rate=16_000,
        channels=1,
        level_db=-20,
        fingerprint=fingerprint,
    )
    defaults = {
        "blob": Blob(f"/corpus/{id}.mp3"),
        "sha256": hashlib.sha256((content or id).encode()).hexdigest(),
        "speaker": speaker,
        "claim": Claim(riwaya=riwaya, sura=sura, aya=1),
        "sound": sound,
        "label": Label(text=text, numbering=riwaya, sura=sura, aya=1, aya_end=1),
    }
    return Clip(id=id, source=source, **(defaults | fields))


def reviewed(config, clips):
    """Applies the config's decisions to the uncut clips whose bytes they name."""
    decisions = not_taken_back(read_decisions(config, Store()))

    def decided(clip):
        own = [MatchedDecision(decision=d) for d in decisions if d.sha256 == clip.sha256]
        return apply_review(config, config.sources[0], [clip], own)

    return [row for clip in clips for row in decided(clip)]


def publish_clips(config, clips, builder=RECITATION, **options):
    """`clips` is a list, parted by source and speaker, or a dict by partition key."""
    if not isinstance(clips, dict):
        clips, loose = {}, clips
        for clip in loose:
            name = clip.speaker if clip.source == "studio" else "shard"
            clips.setdefault(f"{clip.source}/{name}", []).append(clip)
    partitions = {Partition.from_key(config, key).key: found for key, found in clips.items()}
    gathered = BuildInput(
        name="talks" if builder.kind == "sample_tars" else config.name,
        config=config,
        store=Store(),
        partitions=[Partition.from_key(config, key) for key in partitions],
        read=lambda partition: reviewed(config, partitions[partition.key]),
        **options,
    )
    return publish(builder, gathered, sum(map(len, clips.values())))


def fates(config, clips, builder=RECITATION, **options):
    """Each id's split, or its reason to be left out."""
    publication = publish_clips(config, clips, builder, **options)
    assert [verdict for verdict in publication.verdicts if verdict.problems] == []
    rows = publication.dataset.rows
    return {row["id"]: row.get("reason", str(name)) for name in LISTS for row in rows(name)}


def heard_clip(id, data, blob=None, **fields):
    """A clip with the hash, length, flags and fingerprint of a real file's bytes."""
    measured = measure(data)
    facts = {"sha256": hashlib.sha256(data).hexdigest(), "sound": measured.sound}
    place = {"blob": blob} if blob else {}
    return make_clip(id, flags=measured.flags, **facts, **place, **fields)


def lay_out(folder, recordings, url=None):
    """Lays out (extension, bytes) as files, tar members and Parquet rows; gives (blob, bytes)."""
    folder.mkdir(parents=True, exist_ok=True)
    named = [(f"{n}.{extension}", data) for n, (extension, data) in enumerate(recordings)]
    loose, packed, rows = named[0::3], dict(named[1::3]), named[2::3]
    top = url or str(folder)
    for name, data in loose:
        (folder / name).write_bytes(data)
    blobs = [(Blob(f"{top}/{name}"), data) for name, data in loose]
    for member in index_tar(Store(), write_tar(folder / "shard.tar", packed)).members:
        blob = Blob(f"{top}/shard.tar", member.name, member.offset, member.size)
        blobs.append((blob, packed[member.name]))
    audio = [{"bytes": data, "path": name} for name, data in rows]
    pq.write_table(pa.table({"audio": audio}), folder / "shard.parquet")
    blobs += [(Blob(f"{top}/shard.parquet", f"row/{n}"), data) for n, (_, data) in enumerate(rows)]
    if url:
        upload(folder, url)
    return blobs


def link_fingerprints(monkeypatch, *links):
    """Makes just these pairs of fingerprints match, which real ones cannot be made to do."""

    def find_copies(marks):
        return [tuple(sorted(map(marks.index, link))) for link in links if set(link) <= set(marks)]

    monkeypatch.setattr("tahqiq.datasets.splits.duplicates.find_copies", find_copies)
