import threading

import pytest
import torch

from tahqiq.core.errors import ConfigError
from tahqiq.listen.compute import Compute
from tahqiq.listen.whisper.listener import Whisper
from tests.builders import babble
from tests.listen.builders import files_of

CPU = torch.device("cpu")


def test_batches_hold_one_bucket_up_to_a_total_length_and_results_keep_their_order():
    batches = []

    def negate(batch, rows):
        batches.append((batch, rows))
        return [-value for value in batch]

    inputs = [3, 21, 5, 12, 7, 25, 1, 40, 41]
    results = Compute(CPU, "fp32", 1, 3).run(
        negate, inputs, lambda value: value // 10, total_length=4
    )
    assert results == [-value for value in inputs]
    assert batches == [([40], 1), ([41], 1), ([21, 25], 2), ([12], 3), ([3, 5, 7], 3), ([1], 3)]


def test_running_out_of_memory_halves_the_batch_for_good():
    compute = Compute(CPU, "fp32", workers=1, batch_size=16)
    tried = []

    def double(batch, rows):
        tried.append(rows)
        if rows > 4:
            raise torch.OutOfMemoryError
        return [2 * value for value in batch]

    assert compute.run(double, range(21), lambda value: 1, total_length=99) == list(range(0, 42, 2))
    assert tried == [16, 8, *[4] * 6]


def test_no_memory_for_a_single_clip_is_a_clear_error():
    def fail(batch, rows):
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
        counts = compute.run(lambda *batch: [torch.get_num_threads()], range(6), bucket=abs)
        later = threading.Thread(target=lambda: counts.append(torch.get_num_threads()))
        later.start()
        later.join()
        assert [*counts, torch.get_num_threads()] == [1] * 6 + [3, 3]
    finally:
        torch.set_num_threads(before)
