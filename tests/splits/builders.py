"""Labelled clips that need no audio, and a way to publish several partitions of them."""

import hashlib

from tahqiq.audio.sound import Sound
from tahqiq.clips import Claim, Clip, Label, Riwaya
from tahqiq.config import parse_config
from tahqiq.datasets.draft import Gathered
from tahqiq.datasets.publish import publish
from tahqiq.datasets.published import LISTS
from tahqiq.datasets.speech import RECITATION
from tahqiq.items import Blob
from tahqiq.partitions import Partition
from tahqiq.store import Store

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
    sound = Sound(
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


def publish_clips(config, clips, builder=RECITATION, missing=()):
    """`clips` is a list, parted by source and speaker, or a dict by partition key."""
    if not isinstance(clips, dict):
        clips, loose = {}, clips
        for clip in loose:
            name = clip.speaker if clip.source == "studio" else "shard"
            clips.setdefault(f"{clip.source}/{name}", []).append(clip)
    partitions = {Partition.from_key(config, key).key: found for key, found in clips.items()}
    gathered = Gathered(
        name="talks" if builder.kind == "sample_tars" else config.name,
        config=config,
        store=Store(),
        partitions=[Partition.from_key(config, key) for key in partitions],
        read=lambda partition: partitions[partition.key],
    )
    return publish(builder, gathered, sum(map(len, clips.values())), missing)


def fates(config, clips, builder=RECITATION, **options):
    """Each id's split, or its reason to be left out."""
    publication = publish_clips(config, clips, builder, **options)
    assert [verdict for verdict in publication.verdicts if verdict.problems] == []
    rows = publication.dataset.rows
    return {row["id"]: row.get("reason", str(name)) for name in LISTS for row in rows(name)}
