import multiprocessing

import numpy as np
import pytest
import torch

from tahqiq.audio.decode import decode
from tahqiq.core.errors import BadInputError
from tahqiq.loaders import ClipDataset, DurationBatchSampler, collate_clips
from tests.builders import babble, encoded
from tests.splits.builders import heard_clip, lay_out, publish_clips, speech_config


def published(folder, url=None, count=9):
    """The manifest of clips in files, a tar and Parquet, and each one's bytes."""
    waves = [babble(0.5 + n / 10, n, 22_050) for n in range(count)]
    waves[0] = np.stack([waves[0], -waves[0]], axis=1)
    blobs = lay_out(folder / "corpus", [("flac", encoded(w, 22_050, "FLAC")) for w in waves], url)
    clips = [
        heard_clip(f"studio/A/{n}", data, blob, text=f"قل {'بتث'[n % 3]}")
        for n, (blob, data) in enumerate(blobs)
    ]
    config = speech_config(url or folder, valid_fraction=0)
    manifest = f"{publish_clips(config, clips).dataset.folder}/train.jsonl"
    return manifest, {clip.id: data for clip, (_, data) in zip(clips, blobs, strict=True)}


def loader_of(dataset, **options):
    batches = DurationBatchSampler(dataset.durations, max_seconds=4)
    return torch.utils.data.DataLoader(
        dataset, batch_sampler=batches, collate_fn=collate_clips, **options
    )


def assert_loads(dataset, sounds, **options):
    seen = []
    for batch in loader_of(dataset, **options):
        for at, id_ in enumerate(batch["ids"]):
            wave, length = batch["audio"][at].numpy(), batch["audio_lengths"][at]
            np.testing.assert_array_equal(wave[:length], decode(sounds[id_], 16_000).wave)
            assert wave.std() > 0.005
            assert not wave[length:].any()
            spelt = batch["tokens"][at, : batch["token_lengths"][at]].tolist()
            assert dataset.tokens.decode(spelt) == batch["texts"][at]
            seen.append(id_)
    assert sorted(seen) == sorted(sounds)


@pytest.mark.parametrize("start", [None, "fork", "spawn"])
def test_every_clip_comes_once_as_the_pipeline_heard_it(tmp_path, start):
    manifest, sounds = published(tmp_path)
    dataset = ClipDataset(manifest)
    assert [example["id"] for example in dataset] == sorted(sounds)  # leaves containers open
    workers = {"num_workers": 2 if start == "fork" else 1} if start else {}
    context = start and multiprocessing.get_context(start)
    assert_loads(dataset, sounds, multiprocessing_context=context, **workers)


def test_a_container_that_was_closed_to_make_room_opens_again(tmp_path, monkeypatch):
    monkeypatch.setattr("tahqiq.loaders.speech_split.MAX_OPEN_CONTAINERS", 1)
    manifest, sounds = published(tmp_path)
    assert_loads(ClipDataset(manifest), sounds)


def test_a_dataset_on_s3_loads_in_workers(tmp_path, s3):
    manifest, sounds = published(tmp_path, s3, count=6)
    dataset = ClipDataset(manifest)
    assert dataset[-1]["id"] == "studio/A/5"
    assert_loads(dataset, sounds, num_workers=2, multiprocessing_context="fork")


def test_a_manifest_trains_a_ctc_model(tmp_path):
    dataset = ClipDataset(published(tmp_path)[0], sample_rate=8000)
    torch.manual_seed(0)
    model = torch.nn.Conv1d(1, len(dataset.tokens), 320, stride=320)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    batch = collate_clips(list(dataset))
    assert batch["audio_lengths"] / 8000 == pytest.approx(dataset.durations, abs=1e-3)
    losses = []
    for _ in range(30):
        scores = model(batch["audio"][:, None]).log_softmax(1).permute(2, 0, 1)
        lengths = batch["audio_lengths"] // 320, batch["token_lengths"]
        loss = torch.nn.functional.ctc_loss(scores, batch["tokens"], *lengths)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 4


def test_a_replaced_or_removed_file_is_an_error_and_never_another_sound(tmp_path):
    dataset = ClipDataset(published(tmp_path)[0])
    (tmp_path / "corpus/3.flac").replace(tmp_path / "corpus/0.flac")
    with pytest.raises(BadInputError, match=r"0\.flac has changed"):
        dataset[0]
    with pytest.raises(BadInputError, match=r"3\.flac, which holds studio/A/1, is gone"):
        dataset[1]


def test_a_split_is_chosen_by_name(tmp_path):
    folder = published(tmp_path)[0].removesuffix("train.jsonl")
    assert len(ClipDataset(folder)) == 9
    assert list(loader_of(ClipDataset(folder, "test"))) == []
    with pytest.raises(BadInputError, match="'dev' is no split"):
        ClipDataset(folder, "dev")
