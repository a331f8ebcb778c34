import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.fingerprints import copy_indices, synthetic_fingerprints
from tahqiq.audio.decode import decode
from tahqiq.audio.fingerprint import RECORD, band_powers, fingerprint_of
from tahqiq.audio.low_band import low_band
from tahqiq.audio.measure import measure
from tahqiq.datasets.splits.duplicates import find_copies
from tests.audio.builders import COPIES, bare_mp3, trimmed
from tests.builders import babble

RATE = 16_000


def mark(*waves):
    return fingerprint_of(band_powers(iter(waves), RATE))


def groups(marks):
    """Each fingerprint's group of copies, named by its least member."""
    names = list(marks)
    for _ in range(2):
        for i, j in find_copies(marks):
            old = max(names[i], names[j])
            names = [min(names[i], names[j]) if name == old else name for name in names]
    return dict(zip(marks, names, strict=True))


@pytest.mark.parametrize("kind", COPIES)
def test_each_kind_of_copy_is_found(kind):
    waves = [babble(seconds, seed) for seed, seconds in enumerate([1.6, 3, 3, 8, 25])]
    copies = [measure(COPIES[kind](wave, RATE)).sound.fingerprint for wave in waves]
    assert find_copies([*map(mark, waves), *copies]) == [(n, n + 5) for n in range(5)]


@given(st.integers(0, 999), st.floats(0, 0.5), st.floats(0, 0.5), st.floats(0.05, 2))
def test_a_copy_is_found_whatever_its_trim_and_gain(seed, start, end, gain):
    wave = babble(4, seed)
    assert find_copies([mark(wave), mark(gain * trimmed(wave, RATE, start, end))]) == [(0, 1)]


def test_unrelated_short_clips_are_no_copies():
    assert find_copies([mark(babble(0.6 + seed % 9 / 10, seed)) for seed in range(400)]) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([(3, 0)], [(3, 0), (9, 1)]),
        ([(3, 0), (2, 1)], [(3, 0), (2, 2)]),
        ([(3, 0), (2, 1), (3, 3)], [(3, 0), (2, 2), (3, 3)]),
    ],
    ids=["a part", "the same opening", "the same opening and ending"],
)
def test_clips_that_only_share_a_stretch_are_no_copies(one, other):
    marks = [mark(*itertools.starmap(babble, parts)) for parts in (one, other)]
    assert find_copies(marks) == []


def test_talks_that_open_with_the_same_loud_jingle_are_no_copies():
    jingle = 10 * babble(6)
    assert find_copies([mark(jingle, babble(50, seed)) for seed in (1, 2)]) == []


def test_what_has_no_fingerprint_matches_nothing():
    tone = np.sin(np.arange(3 * RATE) * 0.2, dtype=np.float32)
    marks = [mark(babble(0.15)), mark(tone), mark(0 * tone)]
    assert marks == [b"", b"", b""]
    assert find_copies([*marks, b"of another version"]) == find_copies([]) == []


def test_the_blocks_that_sound_comes_in_do_not_matter():
    wave = babble(5)
    whole, parts = (np.frombuffer(m, RECORD) for m in (mark(wave), mark(*np.array_split(wave, 99))))
    assert whole["frames"] == parts["frames"]
    np.testing.assert_array_equal(whole["keys"], parts["keys"])
    np.testing.assert_allclose(whole["outline"], parts["outline"], atol=1)


@given(st.sampled_from([8000, 11_025, 16_000, 22_050, 44_100, 44_101, 96_000]), st.integers(1, 9))
def test_the_low_band_keeps_low_tones_in_time_and_drops_high_ones(rate, blocks):
    def tone(hertz, rate):
        return np.sin(2 * np.pi * hertz * np.arange(rate) / rate).astype(np.float32)

    parts = np.array_split(tone(300, rate) + tone(2900, rate), blocks)
    low = np.concatenate(list(low_band(iter(parts), rate)))
    np.testing.assert_allclose(low[9:-9], tone(300, 4000)[9:-9], atol=0.01)


def test_stored_fingerprints_stay_comparable():
    """If this fails, raise the versions of the fingerprint and of the stage."""
    (record,) = np.frombuffer(mark(babble(3)), RECORD)
    assert record["keys"][:3].tolist() == [33460902, 1515769554, 326876758]
    np.testing.assert_allclose(record["outline"][9, :4], [-12, -9, 44, 20], atol=1)


def test_the_groups_do_not_depend_on_the_order():
    waves = [babble(3, seed) for seed in range(4)]
    marks = [mark(wave[cut:]) for wave in waves for cut in range(0, 6000, 500)]
    found = groups(marks)
    assert len(set(found.values())) == 4
    assert groups(marks[::-1]) == groups(sorted(marks)) == found


def test_thousands_of_copies_give_a_chain_not_every_pair():
    original = mark(babble(3))
    near = np.frombuffer(original * 3000, RECORD).copy()
    near["outline"][:, 5] //= 2
    near["outline"][:, 5] += np.random.default_rng(0).integers(2, size=(3000, 12), dtype=np.int8)
    pairs = find_copies([original] * 3000 + [record.tobytes() for record in near])
    assert len(pairs) < 10 * 6000
    assert {index for pair in pairs for index in pair} == set(range(6000))


def test_a_key_that_all_clips_share_hides_no_copy_and_makes_none():
    records = np.frombuffer(b"".join(synthetic_fingerprints(20_000, copies=0.1)), RECORD).copy()
    records["keys"][:, :3], records["ticks"][:, :3] = (1, 2, 3), 40
    planted = [(index - 1, index) for index in copy_indices(20_000, 0.1).tolist()]
    assert find_copies([record.tobytes() for record in records]) == planted


def test_real_copies_are_found_and_second_takes_are_not(shared):
    """A reciter's basmalas, the repeated ayah 109:3, and the near twins 94:5 and 94:6."""
    patterns = ("warsh/*/*000.mp3", "*/10900[35].mp3", "*/09400[56].mp3")
    paths = sorted(path for pattern in patterns for path in (shared / "reciters").glob(pattern))
    files = [path.read_bytes() for path in paths]
    waves = [decode(data, RATE).wave for data in files]
    copies = [bare_mp3(trimmed(wave, RATE, 0.2, 0.1) / 2) for wave in waves]
    marks = [measure(data).sound.fingerprint for data in files + copies]
    assert len(files) >= 20
    assert find_copies(marks) == [(n, n + len(files)) for n in range(len(files))]
