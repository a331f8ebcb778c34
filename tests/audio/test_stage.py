import errno
import hashlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tahqiq.audio import workers
from tahqiq.audio.limits import MAX_BYTES
from tahqiq.audio.measure import measure
from tahqiq.audio.scratch import Scratch
from tahqiq.core.clips import Clip
from tahqiq.core.errors import BadInputError, TransientError
from tahqiq.core.items import Blob, Reason
from tahqiq.core.progress import Progress
from tahqiq.stages.durations import BATCH_CLIPS, DURATIONS
from tahqiq.store import Store
from tests.builders import babble, encoded, make_config, make_context

GOOD = encoded(babble(2))

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def clip_of(path, data):
    path.write_bytes(data)
    sha256 = hashlib.sha256(data).hexdigest()
    return Clip(id=path.name, source="src", blob=Blob(str(path)), sha256=sha256)


def run(folder, clips, **overrides):
    return DURATIONS.run(make_context(make_config(folder), **overrides), clips).rows


def reasons(rows):
    return [row.rejection and row.rejection.reason for row in rows]


class FailingStore(Store):
    def __init__(self, name, error):
        super().__init__()
        self.name, self.error = name, error

    def open_whole(self, location):
        if location.endswith(self.name):
            raise self.error
        return super().open_whole(location)


def test_every_clip_comes_back_in_order_with_its_sound_or_its_cause(tmp_path):
    wave = babble(2)
    files = {
        "z": GOOD,
        "page": b"<html>404</html>",
        "blip": encoded(wave[:320]),
        "seven minutes": encoded(np.tile(wave, 210)),
        "silence": encoded(0 * wave),
        "inverted": encoded(np.column_stack([wave, -wave])),
    }
    clips = [clip_of(tmp_path / name, data).flagged("old") for name, data in files.items()]
    passed = clip_of(tmp_path / "passed", GOOD).rejected(Reason.CHECKSUM, "It is wrong.")
    rows = run(tmp_path, [*clips, passed])
    assert [row.id for row in rows] == [*files, "passed"]
    assert reasons(rows) == [None, "damaged", "damaged", None, "silent", None, "checksum"]
    assert [row.seconds for row in rows] == [2, 0, 0, 420, 0, 2, 0]
    assert rows[0].sound == measure(GOOD).sound
    assert rows[5].flags == ("old", "phase_inverted")


def test_known_content_is_not_read_again_under_any_name(tmp_path):
    clips = [clip_of(tmp_path / "good", GOOD), clip_of(tmp_path / "empty", b"")]
    first = run(tmp_path, clips)
    moved = [replace(clip, blob=Blob(str(tmp_path / f"nowhere/{clip.id}"))) for clip in clips]
    again = run(tmp_path, moved)
    assert [(row.sound, row.rejection) for row in again] == [
        (row.sound, row.rejection) for row in first
    ]


@pytest.mark.parametrize(
    ("harm", "reason"),
    [(lambda path: path.write_bytes(GOOD[:9000]), "checksum"), (Path.unlink, "damaged")],
)
def test_a_file_that_changed_or_vanished_is_rejected_alone_and_not_remembered(
    tmp_path, harm, reason
):
    clips = [clip_of(tmp_path / "a", GOOD), clip_of(tmp_path / "b", encoded(babble(1)))]
    harm(tmp_path / "a")
    assert reasons(run(tmp_path, clips)) == [reason, None]
    (tmp_path / "a").write_bytes(GOOD)
    assert [row.seconds for row in run(tmp_path, clips)] == [2, 1]


def test_a_huge_file_is_refused_unread(tmp_path):
    clip = clip_of(tmp_path / "huge", b"")
    os.truncate(tmp_path / "huge", MAX_BYTES + 1)
    store = FailingStore("huge", AssertionError("read"))
    assert reasons(run(tmp_path, [clip], store=store)) == ["too_large"]


@pytest.mark.parametrize("error", [TransientError("Dropped."), OSError(errno.ENOSPC, "Full")])
def test_a_passing_fault_stops_the_partition_and_finished_work_is_kept(tmp_path, error):
    count = 6 * BATCH_CLIPS * workers.shared_pool().count
    clips = [clip_of(tmp_path / f"{n:04}", encoded(babble(0.2, n))) for n in range(count)]
    with pytest.raises(type(error)):
        run(tmp_path, clips, store=FailingStore(clips[-1].id, error))
    (tmp_path / clips[0].id).unlink()
    assert reasons(run(tmp_path, clips)) == [None] * count


def test_tar_members_are_read_in_place_and_a_lost_tar_fails_its_partition(tmp_path):
    clips = [clip_of(tmp_path / f"{n}.wav", encoded(babble(n))) for n in (1, 2, 3)]
    path = tmp_path / "shard.tar"
    with tarfile.open(path, "w") as tar:
        for clip in clips:
            tar.add(clip.blob.path, clip.id)
    with tarfile.open(path) as tar:
        blobs = [Blob(str(path), one.name, one.offset_data, one.size) for one in tar]
    members = [replace(clip, blob=blob) for clip, blob in zip(clips, blobs, strict=True)][::-1]
    assert [row.seconds for row in run(tmp_path, members)] == [3, 2, 1]
    path.unlink()
    with pytest.raises(BadInputError, match=r"shard\.tar"):
        run(tmp_path / "elsewhere", members)


def test_progress_counts_the_clips_that_need_decoding(tmp_path):
    class Counted(Progress):
        @contextmanager
        def task(self, description, total):
            seen.append(total)
            yield seen.append

    seen = []
    clips = [clip_of(tmp_path / str(n), encoded(babble(0.3, n))) for n in range(3)]
    run(tmp_path, clips[:1])
    run(tmp_path, clips, progress=Counted())
    assert seen == [2, 1, 1]


def test_what_a_decoder_prints_is_not_taken_for_a_reply():
    """libsndfile remarks on this broken ALAC file to stdout, through a buffer of 4 KB."""
    data = bytearray(encoded(babble(1), format="CAF", subtype="ALAC_16"))
    data[data.index(b"pakt") + 43] = 255
    requests = [workers.Request(file) for file in [*[bytes(data)] * 50, GOOD]]
    outcomes = workers.shared_pool().measure_each(requests, Scratch())
    assert outcomes[-1].measured == measure(GOOD)


def measure_in_a_daemon(results):
    results.put(workers.shared_pool().measure(GOOD).measured.sound.samples)


def test_workers_start_inside_a_forked_daemon_as_celery_runs_one():
    assert workers.shared_pool().measure(GOOD).measured
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=measure_in_a_daemon, args=(results,), daemon=True)
    child.start()
    assert results.get(timeout=60) == 32_000
    child.join()
    assert workers.shared_pool().measure(GOOD).measured


@pytest.fixture
def started(monkeypatch):
    """The worker processes that start during a test. `dying` holds signals for the next ones."""

    class Started(list):
        dying = iter(())

    def start():
        processes.append(real())
        if number := next(processes.dying, None):
            processes[-1].send_signal(number)
        return processes[-1]

    processes, real, pool = Started(), workers._start, workers.DecoderPool(1)
    monkeypatch.setattr(workers, "_start", start)
    monkeypatch.setattr("tahqiq.stages.durations.shared_pool", lambda: pool)
    yield processes
    pool.close()


def test_a_worker_is_kept_across_partitions_and_replaced_if_it_was_killed(tmp_path, started):
    clips = [clip_of(tmp_path / str(n), encoded(babble(n))) for n in (1, 2, 3)]
    run(tmp_path, clips[:1])
    run(tmp_path, clips[:2])
    (worker,) = started
    worker.kill()
    assert [row.seconds for row in run(tmp_path, clips)] == [1, 2, 3]


def test_a_file_that_crashes_the_decoder_is_rejected_and_tried_again_next_time(tmp_path, started):
    clips = [clip_of(tmp_path / "a", GOOD), clip_of(tmp_path / "b", encoded(babble(1)))]
    started.dying = iter([signal.SIGSEGV] * 4)  # twice with its batch-mate, and twice alone
    crashing, mate = run(tmp_path, clips)
    assert "SIGSEGV" in crashing.rejection.detail
    assert mate.seconds == 1
    assert run(tmp_path, clips)[0].seconds == 2


def test_workers_killed_from_outside_reject_nothing(tmp_path, started):
    started.dying = iter([signal.SIGKILL] * 2)
    with pytest.raises(TransientError, match="memory"):
        run(tmp_path, [clip_of(tmp_path / "a", GOOD)])


@on_linux
def test_no_worker_outlives_a_killed_parent():
    program = """
import os, sys
from tahqiq.audio import workers
start = workers._start
def announce():
    process = start()
    print(process.pid, flush=True)
    return process
workers._start = announce
workers.shared_pool().measure(b"")
if os.fork():  # The child keeps the worker's stdin open, as a data loader's would.
    os.kill(os.getpid(), 9)
sys.stdin.read()
"""
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        worker = int(parent.stdout.readline())
        assert parent.wait() == -signal.SIGKILL
        for _ in range(600):
            if not is_running(worker):
                break
            time.sleep(0.05)
        assert not is_running(worker)


def is_running(process):
    try:
        return "zombie" not in Path(f"/proc/{process}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False
