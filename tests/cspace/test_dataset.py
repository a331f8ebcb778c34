import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from tahqiq.audio.decode import decode
from tahqiq.core.errors import BadInputError
from tahqiq.core.windowing import Windowing
from tahqiq.cspace import CSpace
from tahqiq.loaders import CSpaceDataset, collate_variable_length
from tests.builders import babble, encoded
from tests.cspace.builders import SMALL, cspace_config, write_clip
from tests.splits.builders import publish_clips

SPACE = CSpace(**SMALL)


def row(wave, rate=8000, **fields):
    return {"audio": {"array": wave, "sampling_rate": rate}, **fields}


@pytest.mark.parametrize(
    ("samples", "windows"),
    [(23_999, 0), (24_000, 1), (35_999, 1), (36_000, 2), (120_000, 9), (999_999, 9)],
)
def test_window_counts(samples, windows):
    assert len(CSpaceDataset([row(np.ones(samples), 24_000)])) == windows


def test_the_hop_is_rounded_and_whole_clips_can_be_taken():
    assert Windowing(overlap=0.9).hop == 2400
    assert Windowing(max_duration=None).offsets(240_000)[-1] == 216_000


@pytest.mark.parametrize(
    "options",
    [
        {"overlap": 1},
        {"overlap": -0.1},
        {"overlap": 0.99999},
        {"segment_seconds": 0},
        {"segment_seconds": float("nan")},
        {"min_duration": -1},
        {"max_duration": 0.5},
        {"sample_rate": 16_000},
        {"split": "test"},
    ],
)
def test_impossible_options_are_refused_by_name(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        CSpaceDataset([], CSpace(), **options)


@pytest.mark.parametrize("rate", [8000, 22_050, 44_100])
def test_an_item_is_its_clips_sound_and_says_where_it_is_from(tmp_path, rate):
    data = encoded(babble(6, rate=rate), rate, "MP3")
    clips = [write_clip(tmp_path, "A/long", data=data), write_clip(tmp_path, "A/short", 0.75)]
    manifest = publish_clips(cspace_config(tmp_path), clips).dataset.folder
    dataset = pickle.loads(pickle.dumps(CSpaceDataset(manifest, augment=False)))

    window, sound = dataset[-1], decode(data, 24_000).wave[96_000:120_000]
    assert (window["id"], window["offset"], window["length"]) == ("studio/A/long", 96_000, 24_000)
    rebuilt = dataset.encoder.decode(window["values"])
    np.testing.assert_allclose(rebuilt, sound / np.abs(sound).max(), atol=1e-5)
    assert (dataset.coverage.clips, dataset.coverage.short_clips) == (2, 1)
    assert dataset.coverage.seconds_left_out == pytest.approx(1.75, abs=0.1)


def test_the_index_reads_no_audio_and_a_clip_is_read_once(tmp_path):
    clips = [write_clip(tmp_path, "A/1", 2)]
    manifest = publish_clips(cspace_config(tmp_path), clips).dataset.folder
    warm = CSpaceDataset(manifest, SPACE)
    warm[0]
    (tmp_path / "studio/A/1.wav").write_bytes(encoded(babble(2, seed=9)))
    cold = CSpaceDataset(manifest, SPACE)

    assert len(cold) == len(list(warm)) == 3
    with pytest.raises(BadInputError, match="has changed"):
        cold[0]


def test_rows_give_the_same_windows_in_any_rate_layout_or_form(tmp_path):
    wave = babble(1.5, rate=16_000)
    (tmp_path / "a.wav").write_bytes(data := encoded(wave, subtype="FLOAT"))
    forms = [
        row(wave.tolist(), 16_000),
        row(np.stack([wave, wave]), 16_000),
        row(np.stack([wave, -wave], axis=1), 16_000),
        row((wave * 2**15).astype(np.int16), 16_000),
        {"audio": {"bytes": data, "path": "a.wav"}},
        {"audio": {"bytes": None, "path": str(tmp_path / "a.wav")}, "duration": 1.5},
    ]
    windows = list(CSpaceDataset(forms, SPACE, augment=False, encode=False))
    sound = decode(data, 8000).wave[4000:]
    assert [window["id"] for window in windows[1::2]] == list("012345")
    for window in windows[1::2]:
        np.testing.assert_allclose(window["values"], sound / np.abs(sound).max(), atol=3e-4)


def test_a_hugging_face_dataset():
    import datasets

    rows = [row(babble(2, seed, 8000), id=f"clip{seed}", duration=2) for seed in range(2)]
    found = CSpaceDataset(datasets.Dataset.from_list(rows), SPACE)[4]
    assert (found["id"], found["offset"]) == ("clip1", 4000)
    assert torch.equal(found["values"], CSpaceDataset(rows, SPACE)[4]["values"])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (row(np.full(8000, np.nan)), "NaN"),
        (row([]), "empty"),
        ({"audio": {"array": [0.1]}}, "sampling_rate"),
        ({"sound": 1}, "needs `audio`"),
        ({"audio": {"bytes": b"<html>"}}, ""),
        (row(np.ones(8000), duration=3), "duration of 3 s, but holds 1 s"),
    ],
)
def test_a_bad_row_is_named(bad, message):
    with pytest.raises(BadInputError, match=f"Row bad.*{message}"):
        list(CSpaceDataset([{**bad, "id": "bad"}], SPACE))


def test_augmenting_stretches_and_adds_noise_half_the_time_but_leaves_silence_silent():
    rows = [row(np.full(8000, 0.5))] * 200 + [row(np.zeros(8000))] * 20
    windows = [window["values"] for window in CSpaceDataset(rows, SPACE, encode=False)]
    lengths = np.array([len(window) for window in windows[:200]])
    noise = np.array([window.std() / window.mean() for window in windows[:200]])

    assert 7600 <= lengths.min() < 7700 < 8300 < lengths.max() <= 8400
    assert 80 < np.sum(lengths != 8000) < 120
    assert 80 < np.sum(noise > 1e-3) < 120
    assert 0.024 < noise.max() < 0.026  # 0.01 over a level of 0.5 at the least gain
    assert {float(window.abs().max()) for window in windows[:200]} == {1}
    assert not any(window.any() for window in windows[200:])


def test_items_follow_the_seed_and_epoch_and_not_the_workers():
    rows = [row(babble(5, rate=8000))]
    dataset = CSpaceDataset(rows, SPACE, seed=1)

    def sums(windows):
        return [window["values"].numpy().sum() for window in windows]

    workers = DataLoader(dataset, batch_size=None, num_workers=2, persistent_workers=True)
    first = sums(workers)
    assert first == sums(dataset) != sums(CSpaceDataset(rows, SPACE, seed=2))
    dataset.set_epoch(1)
    assert sums(workers) == sums(dataset) != first


def test_the_mask_is_true_on_sound_alone():
    rows = [row(babble(0.25, rate=8000)), row(babble(1, rate=8000))]
    short, whole = CSpaceDataset(rows, SPACE, min_duration=0, augment=False)
    batch, mask = collate_variable_length([short, whole, whole["values"][:100]])

    assert (batch.dtype, batch.shape) == (torch.complex64, (3, 8000, 8))
    assert (mask.dtype, mask.shape) == (torch.bool, (3, 8000, 1))
    assert mask.sum(dim=(1, 2)).tolist() == [2000, 8000, 100]
    assert torch.equal(batch[0, :2000], short["values"][:2000])
    assert not (batch * ~mask).any()
