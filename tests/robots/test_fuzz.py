"""Whatever the input, a parser gives a sound result or an error meant for people."""

import copy
import io
import json
from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tahqiq.cli.demo import robots as demo
from tahqiq.config.robots import MultiViewOptions
from tahqiq.core.errors import BadInputError, ItemError
from tahqiq.robots.annotation import parse_motion
from tahqiq.robots.archives import parse_array
from tahqiq.robots.episode import Episode
from tahqiq.robots.manifest import SCHEMA, parse_manifest
from tahqiq.robots.video import Video
from tahqiq.robots.wdinfo import parse_wdinfo
from tests.robots.builders import core, lines, video

MANY = settings(max_examples=200)
PATHS = st.lists(st.sampled_from(["..", ".", "/", "\\", "a", "C:", "\0", "\ud800"])).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | PATHS,
    lambda inner: st.lists(inner, max_size=7) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@st.composite
def altered(draw, value):
    """`value` with one part, at any depth, replaced or removed."""
    if not (isinstance(value, dict | list) and value and draw(st.integers(0, 7))):
        return draw(PATHS | JSON)
    value = copy.copy(value)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if draw(st.integers(0, 9)):
        value[key] = draw(altered(value[key]))
    else:
        del value[key]
    return value


@st.composite
def scratched(draw, data):
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 4))):
        data[draw(st.integers(-len(data), len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data)


FILES = {"core": {"path": "a/core.zip", "bytes": 1, "sha256": "0" * 64}}
ENTRY = {"episode_id": "a", "method": "hybrid", "task": "t", "files": FILES}
WDINFO = {"root": ".", "data_list": ["0.tar"], "total_key_count": 1, "chunk_size": 1}
WDINFO |= {"data_keys": ["videos", "annotations"], "multi_view": True, "camera_ids": ["a"]}
CORE = core()
DECISION = json.loads(CORE["decisions.jsonl"].splitlines()[0])


@MANY
@given(altered({"schema": SCHEMA, "episodes": [ENTRY]}))
def test_manifests(fields):
    with suppress(BadInputError):
        manifest = parse_manifest(json.dumps(fields), "/release")
        for episode_id in manifest.entries:
            for file in manifest.episode(episode_id).files.values():
                assert file.locate("/release").startswith("/release/")


@MANY
@given(altered(WDINFO))
def test_wdinfos(fields):
    with suppress(BadInputError):
        wdinfo = parse_wdinfo(json.dumps(fields), "/set/wdinfo.json", MultiViewOptions())
        for key in wdinfo.data_keys:
            for shard in wdinfo.shards:
                assert wdinfo.tar(key, shard).startswith(wdinfo.root.rstrip("/") + "/")


@MANY
@given(altered(demo.annotation(2, 0)).filter(lambda fields: isinstance(fields, dict)))
def test_annotations(fields):
    with suppress(ItemError):
        motion = parse_motion(fields, options := MultiViewOptions())
        actions = motion.actions(np.array([0, len(motion.poses) - 1]), options)
        assert actions.shape == (1, 7)
        assert np.isfinite(actions).all()


@MANY
@given(
    scratched(demo.zipped(CORE))
    | st.one_of(
        altered(DECISION).map(lambda record: core(decisions_jsonl=lines(record))),
        altered(json.loads(CORE["observation_index.json"])).map(
            lambda index: CORE | {"observation_index.json": lines(index)}
        ),
        *(
            scratched(CORE[name]).map(lambda data, name=name: CORE | {name: data})
            for name in ("trajectory.npz", "previews/0000_cam_high.png")
        ),
    ).map(demo.zipped)
)
def test_core_zips(data):
    with suppress(ItemError), Episode(lambda name: (io.BytesIO(data), name)) as episode:
        episode.check()
        for decision in episode.decisions:
            assert len(decision.executed_actions) == decision.end_tick - decision.start_tick


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@MANY
@given(scratched(saved(np.zeros((2, 1), np.float32))))
def test_arrays(data):
    with suppress(ItemError):
        assert parse_array(data, "fuzzed").nbytes <= len(data)


@MANY
@given(scratched(video(14)))
def test_videos(data):
    with suppress(ItemError), Video(data, "fuzzed") as fuzzed:
        indices = range(len(fuzzed))
        assert sorted(index for index, _ in fuzzed.frames(indices)) == list(indices)
