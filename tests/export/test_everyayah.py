"""One MP3 for each whole ayah, which Tahqiq then finds to be just what its name says."""

import hashlib
import shutil

import numpy as np
import pytest

import tahqiq
from tahqiq.audio.decode import decode
from tahqiq.core.clips import Claim, Riwaya
from tahqiq.labels.compose import label_for
from tahqiq.pipeline.project import Project
from tests.builders import encoded, make_config
from tests.cspace.builders import write_clip
from tests.labels.builders import (
    SCRIPTED,
    formula,
    pause,
    positions,
    recited,
    said,
    whole_sura,
)
from tests.labels.test_seams import cut_badly
from tests.pipeline.builders import publish
from tests.report.builders import report_config
from tests.splits.builders import publish_clips


def voiced_seconds(wave):
    return np.count_nonzero(abs(wave) > 1 / 128) / 16_000


def test_each_file_has_all_of_its_ayah_and_nothing_else(tmp_path):
    ayat = whole_sura(108)
    cut_badly(tmp_path, ayat, [0.6, -0.52])
    long = positions(110, 3)
    files = {
        "112001": [formula("the basmala"), recited(112, 1)],
        "112002": [recited(112, 2, 3)],
        "110": [said(long[:4], frames_each=4), pause(2), said(long[4:], frames_each=4)],
        "113002": [said(positions(113, 2)[:3])],
        "114001": [recited(114, 2)],
    }
    for name, waves in files.items():
        (tmp_path / f"corpus/A/{name}.wav").write_bytes(encoded(np.concatenate(waves)))
    sections = {"clips": {"max_duration": 6}, "labels": {"min_confidence": 0}}
    dataset = publish(Project(make_config(tmp_path, listen={"aligner": SCRIPTED}, **sections)))
    assert len(tahqiq.open_dataset(dataset.folder).rows.query("sura == 110")) == 2
    done = tahqiq.export_dataset(dataset, "everyayah", to := tmp_path / "ayat")

    ayat |= {place: recited(*place) for place in [(112, 1), (112, 2), (112, 3), (114, 2)]}
    ayat[110, 3] = recited(110, 3, frames_each=4)
    assert done.clips == {"ayat": len(ayat), "incomplete": 1}
    assert (to / "incomplete.txt").read_text() == "A/113002.mp3\n"
    lines = []
    for (sura, aya), wave in sorted(ayat.items()):
        data = (to / "A" / (name := f"{sura:03}{aya:03}.mp3")).read_bytes()
        heard = voiced_seconds(decode(data, 16_000).wave)
        assert heard == pytest.approx(voiced_seconds(wave), abs=0.13), name
        lines.append(f"{hashlib.md5(data).hexdigest()}  {name}")
    assert (to / "A/000_checksum.md5").read_text().splitlines() == lines


def test_an_untimed_basmala_is_part_of_the_first_ayah_only_where_it_is_numbered(tmp_path):
    config, clips = report_config(tmp_path), []
    for riwaya in Riwaya.HAFS, Riwaya.WARSH:
        label = label_for(config, riwaya, riwaya, 1, 1, has_basmala=True)
        claim = Claim(riwaya=riwaya, sura=1, aya=1)
        clips.append(write_clip(tmp_path, f"{riwaya}/001001", claim=claim, label=label))
    tahqiq.export_dataset(publish_clips(config, clips).dataset, "everyayah", to := tmp_path / "to")
    assert [*to.glob("*/*.mp3")] == [to / "hafs/001001.mp3"]
    assert (to / "incomplete.txt").read_text() == "warsh/001001.mp3\n"


def test_exported_ayat_come_back_with_no_repair(shared, tmp_path):
    """They are from a whole surah, and from files that are each named for the ayah before."""
    for name in "Surah", "Shifted":
        (tmp_path / "corpus" / name).mkdir(parents=True)
    shutil.copyfile(shared / "surahs/Alafasy/112.opus", tmp_path / "corpus/Surah/112.opus")
    right = {
        f"10900{aya}.mp3": shared / f"reciters/Ibrahim_Akhdar_32kbps/10900{aya}.mp3"
        for aya in (2, 3)
    }
    for aya, path in enumerate(right.values(), 1):
        shutil.copyfile(path, tmp_path / f"corpus/Shifted/10900{aya}.mp3")
    listen = {"large_aligner": "none"}
    dataset = publish(Project(make_config(tmp_path, listen=listen)))
    tahqiq.export_dataset(dataset, "everyayah", to := tmp_path / "ayat")
    assert all((to / "Shifted" / n).read_bytes() == path.read_bytes() for n, path in right.items())

    again = publish(Project(make_config(tmp_path / "again", path=to, listen=listen)))
    rows = tahqiq.open_dataset(again.folder).rows.sort_values("id")
    names = [f"Shifted/10900{n}" for n in (2, 3)] + [f"Surah/11200{n}" for n in (1, 2, 3, 4)]
    assert rows.id.tolist() == [f"src/{name}" for name in names]
    assert rows[["repair", "origin", "word"]].isna().all(axis=None)
    assert again.card.rejections == {}
