import pickle
import random
from dataclasses import replace

import pytest

from tahqiq.audio.measure import measure
from tahqiq.core.clips import Label
from tahqiq.core.errors import BadInputError
from tahqiq.core.items import Reason
from tahqiq.datasets.speech import SAMPLE_TARS
from tahqiq.loaders.sample_tars import SampleTars
from tahqiq.sources.sample_tars.source import SampleTarSource
from tahqiq.store import Store
from tahqiq.store.containers.blobs import BlobReader
from tests.builders import babble, encoded, make_config, make_context, publish_items
from tests.containers.tars import write_tar
from tests.s3 import upload

EXPECTED = [
    {
        "id": f"ch/a-{number}",
        "channel": "ch",
        "sample_id": f"a-{number}",
        "features": {
            "raw_audio": encoded(babble(1, seed=number)),
            "id": b"\xff%d" % number,
            "transcribe_assembly": f"café {number}",
        },
    }
    for number in range(9)
]
EXTENSIONS = {"raw_audio": "wav", "id": "bin", "transcribe_assembly": "TXT"}


def write_tars(folder, suffix="", per_tar=7):
    """Seven members a tar, so that most tars end inside a sample."""
    members = [
        (f"./ch-{sample['sample_id']}-{feature}.{EXTENSIONS[feature]}", content)
        for sample in EXPECTED
        for feature, content in sample["features"].items()
    ]
    for start in range(0, len(members), per_tar):
        write_tar(folder / f"batch_{start}.tar{suffix}", members[start : start + per_tar])
    return folder


def published(folder, path):
    config = make_config(folder, "sample_tars", path)
    source, clips = SampleTarSource(config.sources[0], Store()), []
    for name in source.names():
        clips += source.verify(make_context(config, name), source.files(name)).rows
    with BlobReader(Store()) as reader:
        clips = [
            replace(c, sound=measure(reader.read(c.blob)).sound, label=Label(text=c.claim.text))
            for c in clips
        ]
    dataset = publish_items(config, SAMPLE_TARS, clips).dataset
    (split,) = (name for name in ("train", "valid", "test") if dataset.card.counts[name])
    return f"{dataset.folder}/{split}.jsonl"


@pytest.mark.parametrize("suffix", ["", ".gz", ".zst"])
def test_iterating_and_indexing_give_whole_samples(tmp_path, suffix):
    samples = SampleTars(write_tars(tmp_path, suffix))
    assert [sample for sample in samples] == EXPECTED  # noqa: C416 - `list` would index first
    order = random.Random(0).sample(range(-9, 9), 18)
    assert [samples[index] for index in order] == [EXPECTED[index] for index in order]
    assert (len(samples), samples.rejected) == (9, {})
    assert list(pickle.loads(pickle.dumps(samples))) == EXPECTED


def test_features_are_selected_and_a_wrong_name_is_told(tmp_path):
    (tmp_path / "dataset.json").write_text("{}")
    samples = SampleTars(write_tars(tmp_path), features="id")
    assert [s["features"] for s in samples] == [{"id": e["features"]["id"]} for e in EXPECTED]
    with pytest.raises(BadInputError, match=r"feature audio\. They have id, raw_audio, transcribe"):
        len(SampleTars(tmp_path, features=["audio"]))


def test_a_bad_sample_is_left_out_with_a_warning_and_a_bad_tar_raises(tmp_path):
    members = {"c-1-raw_audio.wav": b"A", "c-2-raw_audio.wav": b"B", "c-2-x.txt": b"\xff", "z": b""}
    samples = SampleTars(write_tar(tmp_path / "batch_1.tar", members))
    with pytest.warns(UserWarning, match=r"Left out 2 samples of batch_1\.tar"):
        assert [sample["id"] for sample in list(samples)] == ["c/1"]
    assert {id_: rejection.reason for id_, rejection in samples.rejected.items()} == {
        "c/2": Reason.DAMAGED,
        "batch_1.tar:z": Reason.UNRECOGNIZED,
    }
    (tmp_path / "batch_1.tar").write_bytes((tmp_path / "batch_1.tar").read_bytes()[:1024])
    with pytest.raises(BadInputError, match="cut short"):
        next(iter(SampleTars(tmp_path)))


def test_a_published_split_has_labels_too(tmp_path):
    samples = SampleTars(published(tmp_path, write_tars(tmp_path / "tars")))
    assert list(SampleTars(tmp_path / "out/manifests/src")) == list(samples)
    assert list(samples) == [
        {**e, "id": f"src/{e['id']}", "text": e["features"]["transcribe_assembly"], "duration": 1}
        for e in EXPECTED
    ]


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:.*worker processes")
def test_dataloader_workers_give_each_sample_once(tmp_path, suffix):
    from torch.utils.data import DataLoader

    samples = SampleTars(write_tars(tmp_path, suffix))
    assert samples[0] == EXPECTED[0]
    loader = DataLoader(samples, batch_size=None, shuffle=True, num_workers=2, collate_fn=dict)
    assert sorted(loader, key=lambda sample: sample["id"]) == EXPECTED
    assert samples[1] == EXPECTED[1]


def test_a_hugging_face_dataset_has_every_feature_and_follows_a_change(tmp_path):
    def convert(note):
        members = {"c-1-raw_audio.wav": b"A", "c-1-x.txt": "é", "c-2-raw_audio.wav": b"B"}
        write_tar(tmp_path / "batch_1.tar", {**members, "c-2-x.bin": b"\xff", "c-2-note.txt": note})
        return SampleTars(tmp_path).to_huggingface(str(tmp_path / "cache"))

    assert [(row["id"], row["features"]) for row in convert("old")] == [
        ("c/1", {"raw_audio": b"A", "x": "é".encode(), "note": None}),
        ("c/2", {"raw_audio": b"B", "x": b"\xff", "note": "old"}),
    ]
    assert convert("new")[1]["features"]["note"] == "new"


@pytest.mark.parametrize("server", ["s3", pytest.param("seaweed", marks=pytest.mark.services)])
def test_one_sample_on_s3_costs_one_ranged_request(tmp_path, request, server):
    url = upload(write_tars(tmp_path / "tars", per_tar=15), request.getfixturevalue(server))
    manifest = published(tmp_path, url)
    proxy = request.getfixturevalue("s3_proxy")

    assert SampleTars(manifest)[6]["features"] == EXPECTED[6]["features"]
    (asked,) = proxy.requests
    assert asked.range
    assert asked.sent < len(EXPECTED[6]["features"]["raw_audio"]) + 4096

    proxy.reset()
    assert len(list(SampleTars(manifest, features=["transcribe_assembly"]))) == 9
    assert sum(asked.sent for asked in proxy.gets()) < 9 * 600


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_iterating_on_s3_fetches_each_tar_once(tmp_path, s3, s3_proxy, suffix):
    samples = SampleTars(upload(write_tars(tmp_path, suffix), s3))
    assert [sample for sample in samples] == EXPECTED  # noqa: C416
    assert len(s3_proxy.gets()) == 4
    assert samples[4] == EXPECTED[4]
