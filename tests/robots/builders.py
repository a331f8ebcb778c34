"""Releases and multi-view sets made in a line, and the way through their stages."""

import functools
import io
import json

import av

from tahqiq.cli.demo import robots as demo
from tahqiq.datasets.robots import MULTIVIEW, RELEASE
from tahqiq.robots.manifest import SCHEMA
from tahqiq.sources.robots.multiview import MultiViewSource
from tahqiq.sources.robots.release import ReleaseSource
from tahqiq.stages.robots import EPISODES, WINDOWS
from tahqiq.store import Store
from tahqiq.store.tables import from_table, to_table
from tests.builders import make_config, make_context, publish_items
from tests.containers.tars import write_tar

KINDS = {
    "release": (ReleaseSource, EPISODES, RELEASE),
    "multiview": (MultiViewSource, WINDOWS, MULTIVIEW),
}
STEPS = 20
CAMERAS = ("base_0", "base_1", "Wrist")


class Corpus:
    """One source named `src`, whose output lies under `folder`."""

    def __init__(self, folder, kind, path="corpus", split=None, **settings):
        self.config = make_config(folder, kind, path, settings, split=split or {})
        self._kind, self._stage, self._builder = KINDS[kind]
        self._store = Store()  # each new one would make an S3 client, which is slow

    def source(self):
        return self._kind(self.config.sources[0], self._store)

    def verified(self, name, **overrides):
        source = self.source()
        context = make_context(self.config, name, **{"store": self._store, **overrides})
        return source.verify(context, source.files(name))

    def partition(self, name):
        record = self._stage.record
        rows = from_table(record, to_table(record, self.verified(name).rows))
        checked = self._stage.run(make_context(self.config, name, store=self._store), rows).rows
        return from_table(record, to_table(record, checked))

    def items(self):
        return [item for name in self.source().names() for item in self.partition(name)]

    def rejections(self):
        return {item.id: item.rejection for item in self.items() if item.rejection}

    def publish(self):
        publication = publish_items(self.config, self._builder, self.items())
        assert publication.is_published, publication.verdicts
        return publication.dataset


def core(seed=0, method="hybrid", **changes):
    """A core's members. A change's name has `_` for the last `.`, and None removes the member."""
    members = demo.core_members("stack", method, STEPS, seed)
    members |= {".".join(name.rsplit("_", 1)): data for name, data in changes.items()}
    return {name: data for name, data in members.items() if data is not None}


def write_release(folder, cores, observations=False, edit=lambda entries: None):
    """`cores` gives each episode's members, or its zip. The task is the id up to a hyphen."""
    entries = []
    for seed, (name, members) in enumerate(cores.items()):
        files = {"core": members if isinstance(members, bytes) else demo.zipped(members)}
        if observations:
            given = demo.observation_members(STEPS, seed) if observations is True else observations
            files["observations"] = demo.zipped(given)
        method = "direct" if "direct" in name else "hybrid"
        entries.append(demo.write_episode(folder, name, method, name.split("-")[0], files))
    edit(entries)
    (folder / "manifest.json").write_text(json.dumps({"schema": SCHEMA, "episodes": entries}))
    return folder


def flip_byte(path, position=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if position is None else position] ^= 0x10
    path.write_bytes(data)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


@functools.cache
def video(frames, seed=0):
    return demo.encode_video(demo.picture(frame, seed) for frame in range(frames))


def own_copy(data, key):
    """The same pictures in other bytes, so that samples share no video. Players skip the box."""
    return data + (8 + len(key.encode())).to_bytes(4, "big") + b"free" + key.encode()


def remuxed(data, path, hidden_frames=0, **options):
    """The same video in the container that `path` names. An edit list hides its first frames."""
    with av.open(io.BytesIO(data)) as old, av.open(path, "w", options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux():
            if packet.size:
                packet.pts -= hidden_frames * packet.duration
                packet.dts -= hidden_frames * packet.duration
                packet.stream = stream
                new.mux(packet)
    return path.read_bytes()


def annotation(frames, seed=0, **changes):
    return json.dumps(demo.annotation(frames, seed) | changes).encode()


def tars(keys, frames=14, cameras=CAMERAS):
    """One shard: the members of each data key's tar."""
    views = {
        f"videos/{camera}": {f"{key}.mp4": own_copy(video(frames, view), key) for key in keys}
        for view, camera in enumerate(cameras)
    }
    notes = {f"{key}.json": annotation(frames, seed) for seed, key in enumerate(keys)}
    return {**views, "annotations": notes}


def write_shards(folder, *shards, **fields):
    names = [f"{number}.tar" for number in range(len(shards))]
    for name, shard in zip(names, shards, strict=True):
        for data_key, members in shard.items():
            write_tar(folder / data_key / name, members)
    counts = [max(map(len, shard.values())) for shard in shards]
    cameras = [key.removeprefix("videos/") for key in shards[0] if key.startswith("videos/")]
    wdinfo = {
        "root": ".",
        "data_list": names,
        "total_key_count": sum(counts),
        "chunk_size": counts[0],
        "data_keys": list(dict.fromkeys(key.split("/")[0] for key in shards[0])),
        "multi_view": bool(cameras),
        "camera_ids": cameras,
    }
    (folder / "wdinfo.json").write_text(json.dumps(wdinfo | fields))
    return folder / "wdinfo.json"


def droid_tars(shared):
    """The DROID episodes as one shard, with the cameras base_0, base_1 and wrist."""
    shard = {f"videos/{camera}": {} for camera in demo.VIEWS} | {"annotations": {}}
    for path in sorted(shared.glob("droid/annotation/*/*.json")):
        record = json.loads(path.read_text())
        states = record["states"]
        note = {"state": states, "gripper_chunk": [state[6] for state in states]}
        shard["annotations"][f"{path.stem}.json"] = json.dumps(note).encode()
        for camera, listed in zip(demo.VIEWS, record["videos"], strict=True):
            data = (shared / "droid" / listed["video_path"]).read_bytes()
            shard[f"videos/{camera}"][f"{path.stem}.mp4"] = data
    return shard
