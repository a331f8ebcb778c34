import base64
import json
import zlib
from dataclasses import astuple

import numpy as np
import pytest

from tahqiq.listen.frame_cache import FrameCache
from tahqiq.listen.frames import Frames
from tahqiq.pipeline.garbage import find_garbage
from tahqiq.store import Store
from tests.pipeline.builders import publish, scripted, write_recitals


def random_frames(count, tokens=31, rate=25):
    chance = np.random.default_rng(count)
    costs = chance.integers(0, 49, (count, tokens), np.uint8)
    return Frames(costs, *chance.integers(0, 256, (2, count), np.uint8), rate)


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("frames", [random_frames(1), random_frames(700, 5_000, 12.5)])
def test_frames_come_back_exactly_and_are_always_stored_in_the_same_bytes(tmp_path, frames):
    cache = FrameCache(Store(), str(tmp_path))
    cache.put("abcd", frames)
    cache.put("abce", cache.get("abcd"))
    np.testing.assert_equal(astuple(cache.get("abce")), astuple(frames))
    assert len({path.read_bytes() for path in files_in(tmp_path)}) == 1


def test_a_damaged_entry_never_gives_other_frames(tmp_path):
    cache, frames = FrameCache(store := Store(), str(tmp_path)), random_frames(3)
    cache.put("abcd", frames)
    (path,) = files_in(tmp_path)
    data = path.read_bytes()
    for at in range(len(data)):
        for damaged in data[:at], data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]:
            path.write_bytes(damaged)
            if (found := cache.get("abcd")) is not None:  # The change was to gzip's own remarks.
                np.testing.assert_equal(astuple(found), astuple(frames))
    assert store.journal.damaged == {str(path)}


def test_an_entry_of_version_1_is_converted_once(tmp_path):
    frames = random_frames(40)
    rows = np.vstack([frames.costs.T, frames.voice, frames.level])
    data = base64.urlsafe_b64encode(zlib.compress(rows.tobytes())).decode()
    entry = json.dumps([{"data": data, "tokens": 31, "rate": 25.0}]).encode()
    (old := tmp_path / "cache/v1/frames/ab/cd.json").parent.mkdir(parents=True)
    old.write_bytes(entry[:-1] + b',"crc32:%08x"]' % zlib.crc32(entry))

    for _ in range(2):
        found = FrameCache(Store(), str(tmp_path)).get("abcd")
        np.testing.assert_equal(astuple(found), astuple(frames))
    (new,) = files_in(tmp_path)
    assert new != old


def test_gc_frees_unused_frames_and_spares_those_that_were_converted_since_their_use(tmp_path):
    write_recitals(tmp_path / "audio/A")
    publish(project := scripted(tmp_path))
    lists = [*tmp_path.glob("out/stages/**/*.cache.txt")]
    assert any(FrameCache.suffix in path.read_text() for path in lists)
    for path in lists:
        path.write_text(path.read_text().replace(FrameCache.suffix, ".json"))
    FrameCache(project.store, project.config.output).put("abcd", random_frames(3))
    unused = find_garbage(scripted(tmp_path)).cache_entries
    assert [entry.name for entry in unused] == [f"cd{FrameCache.suffix}"]
