import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.audio.measure import measure
from tahqiq.audio.quality import QualityMeter
from tahqiq.config.quality import QualityConfig
from tests.audio.builders import compressed
from tests.builders import babble, encoded

WAVE = babble(4)
NOISES = {
    "white": np.random.default_rng(0).standard_normal(len(WAVE)),
    "hum": np.sin(2 * np.pi * 100 * np.arange(len(WAVE)) / 16_000),
}
CLIPPED = np.clip(WAVE / np.quantile(abs(WAVE), 0.16), -1, 1).astype(np.float32)


def flags(data):
    return QualityConfig().flags_of(measure(data).sound)


def quality(wave, rate=16_000):
    return measure(encoded(wave, rate)).sound.quality


def with_noise(name, decibels):
    return WAVE + NOISES[name] * WAVE.std() / NOISES[name].std() / 10 ** (decibels / 20)


@pytest.mark.parametrize("decibels", [0, 10, 20])
def test_added_noise_is_measured_even_between_digital_silences(decibels):
    noisy = with_noise("white", decibels)
    for wave in noisy, np.pad(noisy, 16_000):
        assert quality(wave).snr_db == pytest.approx(decibels, abs=3.5)


@pytest.mark.parametrize("gain", [1, 0.3])
def test_clipping_is_counted_even_if_it_was_made_softer_since(gain):
    assert quality(gain * CLIPPED).clipped_share == pytest.approx(0.84, abs=0.01)


def test_bandwidth_is_that_of_the_sound_and_not_of_the_file():
    telephone = 0.1 * NOISES["white"]
    assert quality(telephone, 8000).bandwidth_hz == 4000
    assert 3700 < quality(soxr.resample(telephone, 8000, 44_100), 44_100).bandwidth_hz < 4100


def test_each_fault_has_its_flag():
    assert flags(encoded(WAVE)) == flags(encoded(WAVE + 0.2)) == []
    assert flags(encoded(WAVE / 30)) == ["quiet"]
    assert flags(encoded(soxr.resample(WAVE, 16_000, 4000), 4000)) == ["muffled"]
    assert "clipped" in flags(compressed(CLIPPED))
    for name in NOISES:
        assert flags(encoded(with_noise(name, 0))) == ["noisy"]


@given(st.lists(st.integers(0, len(WAVE)), max_size=6).map(sorted))
def test_the_blocks_in_which_a_sound_comes_do_not_matter(edges):
    whole, parted = QualityMeter(16_000), QualityMeter(16_000)
    whole.add(CLIPPED)
    for block in np.split(CLIPPED, edges):
        parted.add(block)
    assert parted.quality() == whole.quality()


@pytest.mark.parametrize("rate", [1000, 8000, 192_000])
def test_the_shortest_clip_is_measured_at_any_rate(rate):
    assert quality(0.1 * NOISES["white"][: rate // 10], rate).bandwidth_hz == rate // 2
