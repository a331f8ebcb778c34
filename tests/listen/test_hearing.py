import errno
import hashlib
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from tahqiq.containers.blobs import BlobReader
from tahqiq.containers.tar import index_tar
from tahqiq.core.clips import Clip
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.core.items import Blob
from tahqiq.core.progress import Progress
from tahqiq.core.sound import Sound
from tahqiq.labels.hearing import Ask, Hearing
from tahqiq.listen import feed
from tahqiq.listen.compute import choose_compute
from tahqiq.listen.interface import SAMPLE_RATE, Query, TextScore
from tahqiq.listen.whisper import listener as whisper
from tahqiq.store import Store
from tests.builders import babble, encoded, make_config, make_work
from tests.listen.builders import ayah, files_of, listener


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


class ScoringStopwatch(Stopwatch):
    window_seconds = 4

    def score(self, queries):
        self.calls.append([query.wave for query in queries])
        return [
            tuple(TextScore((len(q.wave) / SAMPLE_RATE,), (len(t),), (0.0,)) for t in q.texts)
            for q in queries
        ]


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
        sound=Sound(samples=round(seconds * rate), sample_rate=rate, channels=1, level_db=-20),
    )


def hearing(folder, ear, **overrides):
    return Hearing(make_work(make_config(folder), listener=ear, **overrides))


@pytest.fixture
def small_helpings(monkeypatch):
    monkeypatch.setattr(feed, "SECONDS_PER_CORE", 1)
    monkeypatch.setattr(feed, "MAX_DECODERS", 1)


def test_answers_come_in_the_order_asked_with_progress_in_seconds(tmp_path):
    clips = [make_clip(tmp_path, 3), make_clip(tmp_path, 1, rate=44_100), make_clip(tmp_path, 2)]
    tally = Tally()
    heard = hearing(tmp_path, Stopwatch(), progress=tally).transcribe(clips, "ar", "Hearing", 2.5)
    assert heard == ["2.5 ar", "1 ar", "2 ar"]
    assert tally.tasks == [("Hearing", 5.5, [5.5])]


def test_only_a_new_sound_question_or_model_is_heard_again(tmp_path):
    clip, ear = make_clip(tmp_path, 2), Stopwatch()
    renamed = replace(clip, id="other", blob=Blob(shutil.copy(clip.blob.path, f"{tmp_path}/b.wav")))
    assert hearing(tmp_path, ear).transcribe([clip, renamed], "ar", "") == ["2 ar"] * 2
    assert hearing(tmp_path, ear).transcribe([renamed], "ar", "", seconds=14) == ["2 ar"]
    assert ear.heard == [2]

    assert hearing(tmp_path, ear).transcribe([clip], None, "") == ["2 None"]
    assert hearing(tmp_path, ear).transcribe([clip], "ar", "", seconds=1) == ["1 ar"]
    ear.identity = "newer"
    hearing(tmp_path, ear).transcribe([clip], "ar", "")
    assert ear.heard == [2, 2, 1, 2]


def test_spans_of_one_clip(tmp_path):
    short, long, ear = make_clip(tmp_path, 2), make_clip(tmp_path, 9), ScoringStopwatch()
    asks = [
        Ask(short, ("a",)),
        Ask(long, ("a", "bb")),
        Ask(short, ("ccc",), seconds=3),
        Ask(long, ("a",), start=6),
        Ask(long, ("a",), start=1, seconds=14),
        Ask(long, ("a",), start=20),
        Ask(long, ()),
    ]
    for _ in range(2):
        scores = hearing(tmp_path, ear).score(asks, "")
        assert [[(s.words[0], s.tokens[0]) for s in answer] for answer in scores] == [
            *([(2, 1)], [(4, 1), (4, 2)], [(2, 3)], [(3, 1)], [(4, 1)], [(0, 1)], [])
        ]
    (waves,) = ear.calls
    assert waves[0] is waves[1]


@pytest.mark.usefixtures("small_helpings")
def test_an_interruption_loses_only_the_helping_in_hand(tmp_path):
    clips = [make_clip(tmp_path, seconds) for seconds in (1, 2, 3, 4)]
    with pytest.raises(KeyboardInterrupt):
        hearing(tmp_path, Stopwatch(fails_at_call=2)).transcribe(clips, "ar", "")
    ear = Stopwatch()
    assert hearing(tmp_path, ear).transcribe(clips, "ar", "") == ["1 ar", "2 ar", "3 ar", "4 ar"]
    assert ear.heard == [3, 4]


@pytest.mark.usefixtures("small_helpings")
@pytest.mark.parametrize("count", [1, 4])
def test_an_answer_that_cannot_be_saved_stops_the_listening(tmp_path, count):
    class Full(Store):
        def write(self, location, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    clips, ear = [make_clip(tmp_path, seconds + 1) for seconds in range(count)], Stopwatch()
    with pytest.raises(OSError, match="No space"):
        hearing(tmp_path, ear, store=Full()).transcribe(clips, "ar", "")
    assert len(ear.heard) <= 2


@pytest.mark.usefixtures("small_helpings")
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

    for count, [(clip, wave)] in enumerate(feed.feed(Store(), clips[::-1]), start=1):
        assert len(wave) == clip.sound.samples
        assert len(read) <= count + 1
    assert read == [clip.blob for clip in clips]


@pytest.mark.usefixtures("small_helpings")
def test_helpings_are_even_and_a_long_clip_ends_its_own(tmp_path):
    clips = [make_clip(tmp_path, seconds) for seconds in (0.31, 0.32, 0.46, 0.47, 8.5, 9.5)]
    assert [len(helping) for helping in feed.feed(Store(), clips[:4])] == [3, 1]
    assert [len(helping) for helping in feed.feed(Store(), clips[1:4])] == [3]
    assert [len(helping) for helping in feed.feed(Store(), clips[3:])] == [2, 1]


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(encoded(babble(3)))])
def test_a_file_that_changed_is_never_cached_under_its_old_digest(tmp_path, spoil):
    clip = make_clip(tmp_path, 1)
    spoil(Path(clip.blob.path))
    with pytest.raises(BadInputError, match=r"1\.wav has changed or gone"):
        hearing(tmp_path, Stopwatch()).transcribe([clip], "ar", "")
    assert hearing(tmp_path, Stopwatch()).transcribe([make_clip(tmp_path, 1)], "ar", "") == ["1 ar"]


def test_a_plain_listener_gives_no_scores(tmp_path):
    assert hearing(tmp_path, ScoringStopwatch()).can_score
    plain = hearing(tmp_path, Stopwatch())
    assert not plain.can_score
    with pytest.raises(ConfigError, match="stopwatch gives no scores"):
        plain.score([Ask(make_clip(tmp_path, 1), ("a",))], "")


def test_a_plug_in_that_miscounts_is_named(tmp_path):
    ear = Stopwatch()
    ear.transcribe = lambda waves, language: []
    with pytest.raises(ConfigError, match="stopwatch gave 0 answers to 1"):
        hearing(tmp_path, ear).transcribe([make_clip(tmp_path, 1)], "ar", "")


def test_cached_scores_are_exact_and_need_neither_weights_nor_sound(tmp_path, monkeypatch):
    clip = make_clip(tmp_path, 1)
    asks = [Ask(clip, (ayah(112, 1), ayah(112, 2)))]
    expected = listener().score([Query(babble(1), asks[0].texts)])
    assert hearing(tmp_path, listener()).score(asks, "") == expected

    Path(clip.blob.path).unlink()
    monkeypatch.setattr(whisper, "Model", None)
    unloaded = whisper.Whisper(files_of(), choose_compute("cpu", "auto"))
    assert hearing(tmp_path, unloaded).score(asks, "") == expected


def test_stages_can_import_hearing_without_a_model_library():
    script = (
        "import sys, tahqiq.labels.hearing, tahqiq.listen.load as load;"
        "load.model_settings(load.ListenConfig());"
        "print({'torch', 'transformers', 'huggingface_hub', 'onnx', 'av'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
