import threading

import numpy as np
import pytest
import torch

from tahqiq.core.errors import ConfigError
from tahqiq.listen.compute import Compute, choose_compute
from tahqiq.listen.interface import Query
from tahqiq.listen.whisper.listener import Whisper
from tests.builders import babble
from tests.listen.builders import ayah, files_of

CPU = torch.device("cpu")


def test_batches_hold_one_bucket_and_results_keep_their_order():
    batches = []

    def negate(batch):
        batches.append(batch)
        return [-value for value in batch]

    inputs = [3, 21, 5, 12, 7, 25, 1]
    results = Compute(CPU, "fp32", 1, 3).run(negate, inputs, bucket=lambda value: value // 10)
    assert results == [-value for value in inputs]
    assert batches == [[21, 25], [12], [3, 5, 7], [1]]


def test_running_out_of_memory_halves_the_batch_for_good():
    compute = Compute(CPU, "fp32", workers=1, batch_size=16)
    tried = []

    def double(batch):
        filled = compute.fill(torch.tensor(batch))
        tried.append(len(filled))
        if len(filled) > 4:
            raise torch.OutOfMemoryError
        return (2 * filled[: len(batch)]).tolist()

    assert compute.run(double, range(21), bucket=lambda value: 0) == list(range(0, 42, 2))
    assert tried == [16, 8, *[4] * 6]


def test_no_memory_for_a_single_clip_is_a_clear_error():
    def fail(batch):
        raise torch.OutOfMemoryError

    with pytest.raises(ConfigError, match="out of memory on a single clip"):
        Compute(CPU, "fp32", workers=1, batch_size=4).run(fail, [1, 2], bucket=abs)


def test_a_model_that_does_not_fit_is_not_called_broken(monkeypatch):
    def fail(self, tensor):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Compute, "place", fail)
    with pytest.raises(ConfigError, match="out of memory while loading the model"):
        Whisper(files_of(), Compute(CPU, "fp32", 1, 1)).transcribe([babble(1)], "ar")


def test_workers_use_one_thread_and_leave_the_rest_of_the_program_alone():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        compute = Compute(CPU, "fp32", workers=2, batch_size=1)
        counts = compute.run(lambda batch: [torch.get_num_threads()], range(6), bucket=abs)
        later = threading.Thread(target=lambda: counts.append(torch.get_num_threads()))
        later.start()
        later.join()
        assert [*counts, torch.get_num_threads()] == [1] * 6 + [3, 3]
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("capability", "device", "precision", "expected"),
    [
        ((9, 0), "auto", "auto", "cuda bf16"),
        ((7, 5), "auto", "auto", "cuda fp32"),
        ((9, 0), "cuda:0", "fp32", "cuda fp32"),
        ((9, 0), "cpu", "bf16", "cpu bf16"),
        (None, "auto", "fp32", "cpu fp32"),
    ],
)
def test_auto_follows_the_machine(monkeypatch, capability, device, precision, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(capability))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(bool(capability)))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert choose_compute(device, precision).identity == expected
    assert torch.backends.cuda.cudnn_sdp_enabled() == expected.startswith("cpu")


def test_what_cannot_be_done_is_refused_and_not_swapped():
    with pytest.raises(ConfigError, match="cuda:99 was asked for"):
        choose_compute("cuda:99", "auto")
    with pytest.raises(ConfigError, match="int8 is only for the aligner and Whisper"):
        choose_compute("cpu", "int8", has_int8=False)


def test_whisper_leaves_no_tensor_behind_on_the_cpu(monkeypatch):
    """The meta device holds no numbers, but refuses to mix with the CPU just as a GPU does."""
    read_from = set()

    def read_back(tensor):
        read_from.add(tensor.device.type)
        return np.zeros(tensor.shape, int).tolist()

    monkeypatch.setattr(torch.Tensor, "tolist", read_back)
    monkeypatch.setattr("tahqiq.listen.whisper.transcribing.MAX_TOKENS_PER_SECOND", 1)
    whisper = Whisper(files_of(), Compute(torch.device("meta"), "bf16", workers=1, batch_size=2))
    ((score,),) = whisper.score([Query(babble(1), (ayah(112, 1),))])
    assert len(score.words) == 4
    assert whisper.transcribe([babble(1)], None) == ["!"]  # the token numbered 0
    assert read_from == {"meta"}
