import json
import resource
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.audio.decode import decode
from tahqiq.cspace import CSpace
from tests.builders import babble
from tests.cspace.builders import reference

SPACE = CSpace()
backends = pytest.mark.parametrize("backend", ["numba", "torch"])
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def error_by_node(found, expected):
    return np.linalg.norm(found - expected, axis=-2) / np.linalg.norm(expected, axis=-2)


def snr(wave, rebuilt):
    return 10 * np.log10(np.square(wave).sum() / np.square(np.asarray(rebuilt) - wave).sum())


@pytest.fixture(scope="module")
def minute(shared):
    data = (shared / "reciters/Ibrahim_Akhdar_32kbps/002282.mp3").read_bytes()
    wave = decode(data, 24_000).wave[: 60 * 24_000]
    assert len(wave) == 60 * 24_000
    return wave


@pytest.mark.parametrize("backend", ["numba", "torch", pytest.param("cuda", marks=needs_cuda)])
def test_matches_the_published_transform(shared, backend):
    vectors = json.loads((shared / "vectors/cspace.json").read_text())
    np.testing.assert_allclose(SPACE.frequencies, vectors["node_hz"], rtol=1e-12)
    np.testing.assert_allclose(SPACE.radii, vectors["node_radius"], rtol=1e-12)
    for case in vectors["cases"]:
        wave = torch.tensor(case["input"], device="cuda" if backend == "cuda" else "cpu")
        states = SPACE.encode(wave, bidirectional=True, backend=backend.replace("cuda", "torch"))
        forward, backward = np.split(states.cpu().numpy()[case["times"]], 2, axis=1)
        rows = np.hstack([forward.real, forward.imag, backward.real, backward.imag])
        np.testing.assert_allclose(rows, case["rows"], rtol=0, atol=1e-6, err_msg=case["name"])


def test_nodes_match_float64_over_a_real_minute(minute):
    # A bank of four is every 21st node of the default one, from the slowest to the fastest.
    expected = reference(minute, nodes=4)
    for backend in ("numba", "torch"):
        assert error_by_node(SPACE.encode(minute, backend=backend)[:, ::21], expected).max() < 1e-5


@backends
def test_decoding_a_real_clip_is_exact(minute, backend):
    wave = minute[:120_000]
    states = SPACE.encode(wave, backend=backend)
    assert snr(wave, SPACE.decode(states)) > 120
    assert snr(wave, SPACE.decode(torch.from_numpy(states))) > 120


@backends
@given(time=st.integers(1, 300), nodes=st.sampled_from([8, 64]), seed=st.integers(0, 99))
def test_any_length_matches_the_definition_both_ways(backend, time, nodes, seed):
    waves = np.random.default_rng(seed).uniform(-1, 1, (2, time)).astype(np.float32)
    states = CSpace(nodes=nodes).encode(waves, bidirectional=True, backend=backend)
    assert (states.dtype, states.shape) == (np.complex64, (2, time, 2 * nodes))
    for wave, found in zip(waves, states, strict=True):
        expected = np.hstack([reference(wave, nodes), reference(wave[::-1], nodes)[::-1]])
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@backends
@given(cuts=st.sets(st.integers(1, 2999), min_size=1, max_size=4))
def test_streaming_equals_one_pass(backend, cuts):
    wave = babble(0.125, rate=24_000)
    wave[900:2000] = 0
    parts, rebuilt, state = [], [], None
    for chunk in np.split(wave, sorted(cuts)):
        parts.append(SPACE.encode(chunk, state=state, backend=backend))
        rebuilt.append(SPACE.decode(parts[-1], state=state))
        state = parts[-1][-1]
    whole = SPACE.encode(wave, backend=backend)
    tolerance = 0 if backend == "numba" else 1e-6
    np.testing.assert_allclose(np.vstack(parts), whole, rtol=0, atol=tolerance)
    assert snr(wave, np.hstack(rebuilt)) > 120


def test_a_batch_on_threads_equals_its_rows():
    waves = np.stack([babble(1, seed) for seed in range(6)]).reshape(2, 3, -1)
    states = SPACE.encode(waves)
    for place in np.ndindex(2, 3):
        np.testing.assert_array_equal(states[place], SPACE.encode(waves[place]))


def test_a_plain_loop_touches_no_fresh_pages_and_spoils_no_result():
    wave = babble(3, rate=24_000)  # glibc keeps no block of 37 MB.
    row = torch.from_numpy(SPACE.encode(wave))[-1]  # Only this view is left of its output.
    expected, faults = row.clone(), []
    for _ in range(5):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        states = SPACE.encode(-wave)
        faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    assert min(faults) < 10
    assert torch.equal(row, expected)
    np.testing.assert_array_equal(states[-1], -expected)


def test_silence_after_a_sound_ends_in_zeros_and_never_in_denormals():
    wave = np.zeros(60_000, np.float32)
    wave[:2400] = babble(0.1, rate=24_000)
    values = np.abs(SPACE.encode(wave).view(np.float32))
    assert values[values > 0].min() >= np.finfo(np.float32).tiny
    assert not values[-1].any()


def test_gradients_are_right():
    space, generator = CSpace(nodes=2), torch.Generator().manual_seed(0)
    wave = torch.randn(70, dtype=torch.float64, generator=generator, requires_grad=True)
    state = torch.randn(2, dtype=torch.complex128, generator=generator, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: space.encode(x, bidirectional=True), wave)
    assert torch.autograd.gradcheck(lambda x, s: space.encode(x, state=s), (wave, state))
    states = space.encode(wave)[:5].detach().requires_grad_()
    assert torch.autograd.gradcheck(space.decode, states)


def test_serves_as_a_loss_under_autocast_and_after_inference():
    space, wave = CSpace(nodes=5), torch.from_numpy(babble(0.1))
    with torch.inference_mode():
        expected = space.encode(wave, backend="torch")
    with torch.autocast("cpu"):
        states = space.encode(wave.requires_grad_())
    states.abs().sum().backward()
    assert torch.equal(states, expected)
    assert wave.grad.abs().min() > 0


@needs_cuda
@pytest.mark.parametrize("bidirectional", [False, True])
def test_cuda_matches_the_cpu(bidirectional):
    waves = np.stack([babble(5.001, seed, 24_000) for seed in range(3)])
    gradients = []
    for device in ("cpu", "cuda"):
        tensor = torch.tensor(waves, device=device, requires_grad=True)
        states = SPACE.encode(tensor, bidirectional=bidirectional)
        gradients += torch.autograd.grad(torch.view_as_real(states).square().sum(), tensor)
    expected = SPACE.encode(waves, bidirectional=bidirectional)
    assert error_by_node(states.detach().cpu().numpy(), expected).max() < 1e-5
    assert (gradients[1].cpu() - gradients[0]).norm() < 1e-5 * gradients[0].norm()
    assert snr(waves, SPACE.decode(states.detach()).cpu()) > 120


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
@pytest.mark.parametrize(
    ("samples", "message"),
    [([0.1, np.nan], "NaN"), ([np.inf], "infinite"), ([], "empty"), (0.5, "empty"), ([1j], "real")],
)
def test_a_bad_wave_is_refused(kind, samples, message):
    with pytest.raises(ValueError, match=message):
        SPACE.encode(kind(samples))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CSpace(nodes=0), "nodes"),
        (lambda: CSpace(nodes=10**9), "4096"),
        (lambda: CSpace(sample_rate=16_000, f_max=12_000), "half the sample rate"),
        (lambda: CSpace(r_first=1), "never settles"),
        (lambda: SPACE.encode(np.ones(9), state=np.ones(3)), "last row"),
        (lambda: SPACE.encode(np.ones(9), state=np.ones(64), bidirectional=True), "no end"),
        (lambda: SPACE.encode(torch.ones(9, requires_grad=True), backend="numba"), "gradients"),
        (lambda: SPACE.decode(np.ones((9, 64))), "complex"),
    ],
)
def test_impossible_options_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_planning_imports_neither_numba_nor_torch():
    code = "import sys, tahqiq.export.tensors.materialize\n"
    code += "print({'numba', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
