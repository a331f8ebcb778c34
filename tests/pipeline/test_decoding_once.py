import errno
import hashlib
import io
import shutil
from collections import Counter

import numpy as np
import pytest
import soxr

from tahqiq.audio import mono, scratch, workers
from tahqiq.audio.renditions import stretches_of
from tahqiq.core.rows import Row
from tahqiq.pipeline.project import Project
from tests.audio.builders import compressed
from tests.builders import encoded
from tests.labels.builders import recited, whole_sura
from tests.pipeline.builders import publish, scripted

RATE = 32_000


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Ayat and whole surahs in MP3 and M4A, and a surah whose two channels cancel."""

    def sound(*waves):
        return soxr.resample(np.concatenate(waves), 16_000, RATE)

    def mp3(wave):
        return compressed(wave, RATE, kbps=320)

    def m4a(wave):
        return compressed(wave, RATE, "mp4", "aac", kbps=128)

    inverted = sound(*whole_sura(110).values())
    files = {
        "112002.mp3": mp3(sound(recited(112, 2))),
        "112003.m4a": m4a(sound(recited(112, 3))),
        "108.mp3": mp3(sound(*whole_sura(108).values())),
        "103.m4a": m4a(sound(*whole_sura(103).values())),
        "110.wav": encoded(np.column_stack([inverted, -inverted]), RATE),
    }
    (folder := tmp_path_factory.mktemp("audio") / "A").mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder.parent


@pytest.fixture
def decodes(corpus, monkeypatch):
    """Counts how often each recording is given to a decoder, in this process or in a worker."""
    names = {path.read_bytes(): path.name for path in corpus.glob("A/*")}
    counts, open_stream, ask = Counter(), mono.open_stream, workers._Worker.ask

    def open_counted(data):
        counts[names[data]] += 1
        return open_stream(data)

    def ask_counted(worker, requests, kept):
        counts.update(names[request.data] for request in requests)
        return ask(worker, requests, kept)

    monkeypatch.setattr(mono, "open_stream", open_counted)
    monkeypatch.setattr(workers._Worker, "ask", ask_counted)
    return counts


def made(project):
    """Publishes, and returns the version with the hash of every cut and cached answer."""
    version, output = publish(project).card.version, project.store.walk(project.config.output)
    files = [file for file in output if file.name.endswith((".flac", ".safetensors.gz"))]
    return version, {f.name: hashlib.sha256(project.store.read(f.path)).hexdigest() for f in files}


@pytest.fixture(scope="module")
def expected(corpus, tmp_path_factory):
    return made(scripted(tmp_path_factory.mktemp("plain"), corpus))


def test_a_run_decodes_each_recording_once(corpus, tmp_path, decodes):
    rows = [row for _, row in publish(scripted(tmp_path, corpus)).kept(Row)]
    assert Counter(row.sura for row in rows if row.origin) == {103: 3, 108: 3, 110: 3}
    assert [row.aya for row in rows if row.sura == 112 and not row.origin] == [2, 3]
    assert decodes == {path.name: 1 for path in corpus.glob("A/*")}


def test_stages_that_run_apart_decode_again_and_give_the_same_bytes(
    corpus, tmp_path, decodes, expected
):
    project = scripted(tmp_path, corpus)
    (partition,) = project.partitions()
    for stage in project.stages(partition):
        Project(project.config).run_stage(partition, stage.name)
    assert (decodes["112002.mp3"], decodes["103.m4a"]) == (2, 3)
    assert made(project) == expected


def test_sound_past_the_limit_is_decoded_again(corpus, tmp_path, decodes, expected, monkeypatch):
    def write(self, block):
        if extent := real(self, block):
            ends.append(extent.offset + extent.size)
        return extent

    ends, real = [], scratch.Scratch.write
    monkeypatch.setattr(scratch, "MAX_BYTES", 1_000_000)
    monkeypatch.setattr(scratch.Scratch, "write", write)
    assert made(scripted(tmp_path, corpus)) == expected
    assert 0 < max(ends) <= 1_000_000
    assert max(decodes.values()) > 1


def test_a_full_scratch_disk_changes_nothing(corpus, tmp_path, expected, monkeypatch):
    class Filling(io.BytesIO):
        def write(self, data):
            if self.tell() > 300_000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    monkeypatch.setattr(scratch.tempfile, "TemporaryFile", lambda **options: Filling())
    assert made(scripted(tmp_path, corpus)) == expected


def test_the_kept_sound_is_in_no_folder_and_is_freed_once_it_is_cut(corpus, tmp_path):
    project = scripted(tmp_path, corpus)
    (partition,) = project.partitions()
    kept = project.context(partition).scratch
    sha256 = hashlib.sha256((corpus / "A/108.mp3").read_bytes()).hexdigest()
    for stage in "files", "verified", "durations":
        project.run_stage(partition, stage)
    assert kept.blocks(sha256, scratch.Rendition.FOR_CUTTING)
    # A kill at this moment could leave only what has a name.
    assert max(file.size for file in project.store.walk(str(tmp_path))) < 100_000
    publish(project)
    assert kept.blocks(sha256, scratch.Rendition.FOR_CUTTING) is None


def test_the_scratch_file_takes_a_quarter_of_the_free_space_at_most(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=400)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    (kept := scratch.Scratch()).open(tmp_path)
    assert [bool(kept.write(bytes(size))) for size in (60, 40, 1)] == [True, True, False]


@pytest.mark.parametrize("rendition", scratch.Rendition)
def test_only_the_wanted_samples_of_kept_sound_are_read(tmp_path, rendition, monkeypatch):
    class Counting(io.BytesIO):
        def readinto(self, buffer):
            sizes.append(super().readinto(buffer))
            return sizes[-1]

    sizes, whole = [], np.arange(1000, dtype=rendition.dtype)
    monkeypatch.setattr(scratch.tempfile, "TemporaryFile", lambda **options: Counting())
    (kept := scratch.Scratch()).open(tmp_path)
    kept.name("a", rendition, [kept.write(block.tobytes()) for block in np.split(whole, 4)])
    (parts,) = stretches_of(kept.blocks("a", rendition), [range(745, 760)])
    assert np.concatenate(parts).tolist() == [*range(745, 760)]
    assert sum(sizes) == 15 * whole.itemsize


@pytest.mark.parametrize("seed", range(20))
def test_stretches_are_slices_however_they_overlap_and_the_blocks_fall(seed):
    chance, whole = np.random.default_rng(seed), np.arange(200)
    blocks = np.split(whole, np.sort(chance.integers(0, 200, 12)))
    starts = np.sort(chance.integers(0, 220, 8))
    stretches = [range(start, start + chance.integers(0, 90)) for start in starts]
    found = [[at for part in own for at in part] for own in stretches_of(iter(blocks), stretches)]
    assert found == [whole[each.start : each.stop].tolist() for each in stretches]
