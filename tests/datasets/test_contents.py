"""Whatever reads a dataset's audio unpacks a compressed tar once."""

import json
from dataclasses import asdict

import pytest

from tahqiq.core.items import Blob
from tahqiq.export.formats import export_dataset
from tahqiq.store import Store
from tahqiq.store.containers.tar import index_tar
from tests.builders import babble, encoded
from tests.containers.tars import write_tar
from tests.cspace.builders import bring_up_to_date, cspace_config, plan_for
from tests.report.builders import report_config, report_on
from tests.splits.builders import fates, heard_clip, publish_clips, speech_config

CLIPS = 6


@pytest.fixture
def clips(tmp_path):
    """Their ids alternate between two compressed tars."""
    found = []
    for first in (0, 1):
        members = {f"{n}.wav": encoded(babble(1.1, n)) for n in range(first, CLIPS, 2)}
        path = write_tar(tmp_path / f"{first}.tar.gz", members)
        for member in index_tar(Store(), path).members:
            blob = Blob(path, member.name, member.offset, member.size)
            found.append(heard_clip(f"studio/A/{member.name}", members[member.name], blob))
    return found


@pytest.fixture
def opened(clips, monkeypatch):
    """The names of the tars, once for each time that one is opened."""
    names = []

    def counting(method):
        def counted(store, location):
            if location.endswith(".tar.gz"):
                names.append(location.rpartition("/")[2])
            return method(store, location)

        return counted

    for name in ("open", "open_whole"):
        monkeypatch.setattr(Store, name, counting(getattr(Store, name)))
    return names


def export(folder, clips):
    dataset = publish_clips(speech_config(folder), clips).dataset
    return export_dataset(dataset, "nemo", folder / "to").converted


def store_tensors(folder, clips):
    return bring_up_to_date(plan_for(cspace_config(folder), clips))["studio/A"].clips


def report(folder, clips):
    report_on(report_config(folder), [clip.flagged("clipped") for clip in clips])
    return len(list(folder.glob("out/report/audio/*.flac")))


def exclude(folder, clips):
    rows = (json.dumps(asdict(clip.blob)) for clip in sorted(clips, key=lambda clip: clip.id))
    (folder / "list.jsonl").write_text("\n".join(rows))
    return list(fates(speech_config(folder, exclude=["list.jsonl"]), clips).values()).count(
        "benchmark"
    )


@pytest.mark.parametrize("read_all", [export, store_tensors, report, exclude])
def test_each_tar_is_opened_once(tmp_path, clips, opened, read_all):
    assert read_all(tmp_path, clips) == CLIPS
    assert sorted(opened) == ["0.tar.gz", "1.tar.gz"]
