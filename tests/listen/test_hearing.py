import errno
import hashlib
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest

from tahqiq.audio.scratch import Scratch
from tahqiq.core.clips import Clip
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.items import Blob
from tahqiq.core.progress import Progress
from tahqiq.core.sound import AudioInfo
from tahqiq.listen import feed
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.stages.frames import frames_of
from tahqiq.stages.transcribing import transcribe
from tahqiq.store import Store
from tahqiq.store.containers.blobs import BlobReader
from tahqiq.store.containers.tar import index_tar
from tests.builders import babble, encoded, make_config, make_context
from tests.labels.builders import ScriptedModel, chatter, clip_of


class Stopwatch:
    """A listener that hears only how long a wave is, and notes each call."""

    identity = "stopwatch"

    def __init__(self, fails_at_call=None):
        self.calls = []
        self._fails_at_call = fails_at_call

    def transcribe(self, waves, language):
        if len(self.calls) == self._fails_at_call:
            raise KeyboardInterrupt
        self.calls.append(waves)
        return [f"{len(wave) / SAMPLE_RATE:g} {language}" for wave in waves]

    @property
    def heard(self):
        return [len(wave) / SAMPLE_RATE for waves in self.calls for wave in waves]


class Tally(Progress):
    def __init__(self):
        self.tasks = []

    @contextmanager
    def task(self, description, total):
        amounts = []
        self.tasks.append((description, total, amounts))
        yield amounts.append


def make_clip(folder, seconds, rate=SAMPLE_RATE):
    data = encoded(babble(seconds, rate=rate), rate, subtype="FLOAT")
    path = folder / f"{seconds}.wav"
    path.write_bytes(data)
    return Clip(
        id=path.stem,
        source="src",
        blob=Blob(str(path)),
        sha256=hashlib.sha256(data).hexdigest(),
        sound=AudioInfo(samples=round(seconds * rate), sample_rate=rate, channels=1, level_db=-20),
    )


def transcripts(folder, ear, clips, language="ar", **overrides):
    heard = transcribe(
        make_context(make_config(folder), listener=ear, **overrides), clips, language
    )
    return [heard[clip.id].transcript for clip in clips]


def frames(folder, clips, model=None):
    heard = frames_of(make_context(make_config(folder)), model or ScriptedModel(), clips, "")
    return {clip.id: frames for clip, frames in heard}


def batches_of(clips):
    with feed.SoundReader(Store(), Scratch()) as reader:
        yield from feed.feed(reader, clips)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(feed, "SECONDS_PER_CORE", 1)
    monkeypatch.setattr(feed, "MAX_DECODERS", 1)


def test_answers_come_by_id_with_progress_in_seconds(tmp_path):
    clips = [make_clip(tmp_path, 3), make_clip(tmp_path, 1, rate=44_100), make_clip(tmp_path, 2)]
    tally = Tally()
    assert transcripts(tmp_path, Stopwatch(), clips, progress=tally) == ["3 ar", "1 ar", "2 ar"]
    assert tally.tasks == [("Transcribing", 6, [6])]


def test_only_a_new_sound_language_or_model_is_heard_again(tmp_path):
    clip, ear = make_clip(tmp_path, 2), Stopwatch()
    renamed = replace(clip, id="other", blob=Blob(shutil.copy(clip.blob.path, f"{tmp_path}/b.wav")))
    assert transcripts(tmp_path, ear, [clip, renamed]) == ["2 ar"] * 2
    assert transcripts(tmp_path, ear, [renamed]) == ["2 ar"]
    assert ear.heard == [2]

    assert transcripts(tmp_path, ear, [clip], None) == ["2 None"]
    ear.identity = "newer"
    transcripts(tmp_path, ear, [clip])
    assert ear.heard == [2, 2, 2]


def test_cached_frames_are_exact_and_need_no_sound(tmp_path):
    clip = clip_of(tmp_path, "a", chatter(3))
    fresh = frames(tmp_path, [clip])["a"]
    Path(clip.blob.path).unlink()
    cached = frames(tmp_path, [clip, replace(clip, id="copy")])
    np.testing.assert_equal([astuple(cached["a"]), astuple(cached["copy"])], [astuple(fresh)] * 2)


def test_a_long_recording_resumes_at_its_part_and_gives_the_frames_of_the_whole(
    tmp_path, monkeypatch
):
    class Interrupted(ScriptedModel):
        def frames(self, waves):
            if ScriptedModel.seconds_heard > 20:
                raise KeyboardInterrupt
            return super().frames(waves)

    monkeypatch.setattr("tahqiq.stages.frames.PART_SECONDS", 10)
    wave = chatter(43)
    clip, ScriptedModel.seconds_heard = clip_of(tmp_path, "a", wave), 0
    with pytest.raises(KeyboardInterrupt):
        frames(tmp_path, [clip], Interrupted())
    ScriptedModel.seconds_heard = 0
    joined = frames(tmp_path, [clip])["a"]
    assert ScriptedModel.seconds_heard < 30
    np.testing.assert_equal(astuple(joined), astuple(ScriptedModel().frames([wave])[0]))


@pytest.mark.usefixtures("small_batches")
def test_an_interruption_loses_only_the_batch_in_hand(tmp_path):
    clips = [make_clip(tmp_path, seconds) for seconds in (1, 2, 3, 4)]
    with pytest.raises(KeyboardInterrupt):
        transcripts(tmp_path, Stopwatch(fails_at_call=2), clips)
    ear = Stopwatch()
    assert transcripts(tmp_path, ear, clips) == ["1 ar", "2 ar", "3 ar", "4 ar"]
    assert ear.heard == [3, 4]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("count", [1, 4])
def test_an_answer_that_cannot_be_saved_stops_the_listening(tmp_path, count):
    class Full(Store):
        def write(self, location, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    clips, ear = [make_clip(tmp_path, seconds + 1) for seconds in range(count)], Stopwatch()
    with pytest.raises(OSError, match="No space"):
        transcripts(tmp_path, ear, clips, store=Full())
    assert len(ear.heard) <= 2


@pytest.mark.usefixtures("small_batches")
def test_a_tar_is_read_in_its_own_order_and_never_far_ahead(tmp_path, monkeypatch):
    loose = [make_clip(tmp_path, 1 + step / 100) for step in range(12, 0, -1)]
    path = str(tmp_path / "shard.tar")
    with tarfile.open(path, "w") as tar:
        for clip in loose:
            tar.add(clip.blob.path, Path(clip.blob.path).name)
    members = index_tar(Store(), path).members
    clips = [
        replace(clip, blob=Blob(path, member.name, member.offset, member.size))
        for clip, member in zip(loose, members, strict=True)
    ]
    read, plain_read = [], BlobReader.read
    monkeypatch.setattr(
        BlobReader, "read", lambda *given: read.append(given[1]) or plain_read(*given)
    )

    for count, [(clip, wave)] in enumerate(batches_of(clips[::-1]), start=1):
        assert len(wave) == clip.sound.samples
        assert len(read) <= count + 1
    assert read == [clip.blob for clip in clips]


@pytest.mark.usefixtures("small_batches")
def test_batches_are_even_and_a_long_clip_ends_its_own(tmp_path):
    clips = [make_clip(tmp_path, seconds) for seconds in (0.31, 0.32, 0.46, 0.47, 8.5, 9.5)]
    assert [len(batch) for batch in batches_of(clips[:4])] == [3, 1]
    assert [len(batch) for batch in batches_of(clips[1:4])] == [3]
    assert [len(batch) for batch in batches_of(clips[3:])] == [2, 1]


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(encoded(babble(3)))])
def test_a_file_that_changed_is_never_cached_under_its_old_digest(tmp_path, spoil):
    clip = make_clip(tmp_path, 1)
    spoil(Path(clip.blob.path))
    with pytest.raises(BadInputError, match=r"1\.wav has changed or gone"):
        transcripts(tmp_path, Stopwatch(), [clip])
    assert transcripts(tmp_path, Stopwatch(), [make_clip(tmp_path, 1)]) == ["1 ar"]


def test_a_plug_in_that_miscounts_is_named(tmp_path):
    ear = Stopwatch()
    ear.transcribe = lambda waves, language: []
    with pytest.raises(ConfigError, match="stopwatch gave 0 answers to 1"):
        transcripts(tmp_path, ear, [make_clip(tmp_path, 1)])


def test_stages_can_import_hearing_without_a_model_library():
    script = (
        "import sys, tahqiq.stages.recitations, tahqiq.listen.load as load;"
        "load.model_settings(load.ListenConfig()); load.aligner_settings(load.ListenConfig());"
        "print({'torch', 'numba', 'transformers', 'huggingface_hub', 'onnx', 'av'}"
        " & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
