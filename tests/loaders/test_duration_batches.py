import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.core.errors import ConfigError
from tahqiq.loaders import DurationBatchSampler


@given(st.lists(st.floats(0.02, 420), max_size=60), st.integers(1, 8), st.integers(0, 5))
def test_ranks_share_an_epoch_evenly_within_the_budget(durations, world_size, epoch):
    batches = []
    for rank in range(world_size):
        sampler = DurationBatchSampler(durations, 100, rank=rank, world_size=world_size)
        sampler.set_epoch(epoch)
        batches.append(list(sampler))
    assert {len(own) for own in batches} == {len(sampler)}
    joined = [batch for own in batches for batch in own]
    seen = [index for batch in joined for index in batch]
    assert set(seen) == set(range(len(durations)))
    assert len(seen) == len(durations) or all(len(batch) == 1 for batch in joined)
    for batch in joined:
        assert len(batch) == 1 or len(batch) * max(durations[i] for i in batch) <= 100 + 1e-9


def test_epochs_and_seeds_mix_the_batches_and_little_is_padding():
    durations = np.random.default_rng(0).lognormal(2, 0.7, 5000)

    def epoch(number, **options):
        sampler = DurationBatchSampler(durations, 200, **options)
        sampler.set_epoch(number)
        return list(sampler)

    first = epoch(0)
    assert first == epoch(0) != epoch(0, seed=1)
    assert len({*map(frozenset, first)} & {*map(frozenset, epoch(1))}) < len(first) / 10
    assert epoch(0, shuffle=False) == epoch(1, shuffle=False)
    assert sum(len(batch) * durations[batch].max() for batch in first) < 1.05 * durations.sum()


@pytest.mark.parametrize(
    "given", [{"durations": [1, 0]}, {"max_seconds": 0}, {"rank": 2, "world_size": 2}]
)
def test_impossible_options_are_named(given):
    with pytest.raises(ConfigError, match=next(iter(given))):
        DurationBatchSampler(**{"durations": [1], **given})
