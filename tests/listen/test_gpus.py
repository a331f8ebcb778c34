"""Which GPUs are taken, and their code on fake tensors. test_cuda.py needs a real one."""

from dataclasses import astuple

import numpy as np
import pytest
import torch

from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError
from tahqiq.core.progress import LineProgress
from tahqiq.cspace import CSpace
from tahqiq.listen.compute import choose_computes
from tahqiq.listen.devices import choose_devices
from tahqiq.listen.interface import AcousticModel, Query, Scorer
from tahqiq.listen.load import (
    LARGE_WEIGHTS,
    aligner_settings,
    model_settings,
    open_aligner,
    open_listener,
)
from tahqiq.listen.replicas import AlignerReplicas, ListenerReplicas
from tests.builders import babble
from tests.listen import cards
from tests.listen.builders import ayah, random_ctc, random_whisper
from tests.listen.cards import GTX_1080, H100, T4

on_fake_tensors = pytest.mark.skipif(
    torch.backends.cuda.is_built(), reason="a CUDA build's fake tensors look for the real card"
)


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return str(random_whisper(tmp_path_factory.mktemp("whisper")))


@pytest.mark.parametrize(
    ("found", "device", "precision", "expected", "remark"),
    [
        ([H100], "auto", "auto", "cuda bf16", ""),
        ([T4], "auto", "auto", "cuda fp32", ""),
        ([H100], "cuda:0", "fp32", "cuda fp32", ""),
        ([H100], "cpu", "bf16", "cpu bf16", ""),
        ([H100], "auto", "int8", "cpu int8", ""),
        ([], "auto", "fp32", "cpu fp32", ""),
        ([("L4", (8, 9))], "auto", "auto", "cuda bf16", ""),
        ([GTX_1080], "auto", "fp32", "cpu fp32", "no kernels for cuda:0 (GTX 1080"),
        ([("RTX 5090", (12, 0))], "auto", "fp32", "cpu fp32", "Running on the CPU"),
        ([T4, H100, GTX_1080], "auto", "auto", "cuda bf16", "leaves out cuda:0 (T4"),
    ],
)
def test_auto_follows_the_machine(monkeypatch, whisper, found, device, precision, expected, remark):
    cards.install(monkeypatch, *found)
    torch.backends.cuda.enable_cudnn_sdp(True)
    config, said = ListenConfig(model=whisper, device=device, precision=precision), []
    assert open_listener(config, LineProgress(said.append)).identity.endswith(f" {expected}")
    assert [remark in line for line in said] == [True] * bool(remark)
    assert torch.backends.cuda.cudnn_sdp_enabled() == expected.startswith("cpu")


@pytest.mark.parametrize("builds", [["sm_80", "compute_80"], ["gfx942"], ["sm_90a", "sm_120"]])
def test_a_card_is_served_by_older_ptx_and_by_rocm(monkeypatch, builds):
    cards.install(monkeypatch, ("new", (12, 1)), builds=builds)
    assert open_aligner(ListenConfig()).identity.endswith("cuda bf16")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "cuda:2"}, "cuda:2 was asked for, but torch .* finds 2 GPUs"),
        ({"device": "cuda:1"}, "no kernels for cuda:1"),
        ({"device": "cuda", "precision": "int8"}, "int8 is only for the aligner and Whisper"),
    ],
)
def test_what_cannot_be_done_is_refused_and_not_swapped(monkeypatch, whisper, options, message):
    cards.install(monkeypatch, H100, GTX_1080)
    with pytest.raises(ConfigError, match=message):
        open_listener(ListenConfig(model=whisper, **options))


@pytest.mark.parametrize("settings", [model_settings, aligner_settings])
def test_the_number_of_a_card_makes_nothing_stale(settings):
    assert len({settings(ListenConfig(device=name)) for name in ("cuda", "cuda:0", "cuda:3")}) == 1


@pytest.mark.parametrize(("device", "used"), [("auto", {0, 2}), ("cuda:2", {2})])
@on_fake_tensors
def test_whisper_runs_on_every_card_of_a_kind(monkeypatch, whisper, device, used):
    cards.install(monkeypatch, H100, T4, H100)
    traffic = cards.fake_kernels(monkeypatch)
    monkeypatch.setattr("tahqiq.listen.whisper.transcribing.MAX_TOKENS_PER_SECOND", 1)
    listener = open_listener(ListenConfig(model=whisper, device=device))
    assert isinstance(listener, Scorer)
    assert listener.identity.endswith(" cuda bf16")

    scores = listener.score([Query(babble(1), (ayah(112, aya),)) for aya in (1, 2)])
    assert [len(score.words) for (score,) in scores] == [4, 2]
    assert traffic.read_from == used
    traffic.spectra.clear()
    assert listener.transcribe([babble(1), babble(1)], None) == ["", ""]
    # Its text never ends, so it is heard again in the whole context.
    shapes = (60, 16 * 16_000), (32, 30 * 16_000)
    assert set(traffic.spectra) == {(card, *shape) for card in used for shape in shapes}


@pytest.mark.parametrize("card", [H100, T4])
@on_fake_tensors
def test_the_aligner_sends_only_sound_and_fills_a_batch_by_its_length(monkeypatch, card):
    cards.install(monkeypatch, card, card)
    traffic = cards.fake_kernels(monkeypatch)
    aligner = open_aligner(ListenConfig())
    assert isinstance(aligner, AcousticModel)
    waves = [np.ones(seconds * 16_000, "f") for seconds in (3, 11, 3, 3)]
    assert [len(frames) for frames in aligner.frames(waves)] == [75, 275, 75, 75]
    assert sorted(traffic.pinned) == [(1, 304 * 640), (3, 104 * 640)]
    assert sorted(traffic.spectra) == [(0, 28, 104 * 640), (1, 9, 304 * 640)]


@on_fake_tensors
def test_a_ctc_model_runs_on_a_card(monkeypatch, tmp_path):
    folder = str(random_ctc(tmp_path))
    cards.install(monkeypatch, H100, H100)
    traffic = cards.fake_kernels(monkeypatch)
    assert len(open_listener(ListenConfig(model=folder)).transcribe([babble(1)] * 2, None)) == 2
    assert traffic.read_from == {0, 1}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@on_fake_tensors
def test_cspace_stays_on_its_card(dtype):
    space, card = CSpace(nodes=3), torch.device("cuda", 1)
    with cards.FakeCuda(cards.Traffic()):
        waves = torch.zeros(2, 100, dtype=dtype, device=card)
        both = space.encode(waves, bidirectional=True)
        rest = space.encode(waves, state=both[:, -1, :3])
        rebuilt = space.decode(rest, state=both[:, -1, :3])
    assert (both.device, both.dtype, both.shape) == (card, torch.complex64, (2, 100, 6))
    assert (rebuilt.device, rebuilt.shape) == (card, waves.shape)


def test_copies_share_the_sound_evenly_and_change_no_result():
    class Ear:
        identity, heard = "ear", 0

        def transcribe(self, waves, language):
            self.heard += sum(map(len, waves))
            return [f"{len(wave)} {language}" for wave in waves]

    ears, lengths = [Ear(), Ear(), Ear()], np.random.default_rng(0).integers(0, 100, 200)
    heard = ListenerReplicas(ears).transcribe([np.zeros(length) for length in lengths], "ar")
    assert heard == [f"{length} ar" for length in lengths]
    assert [ear.heard for ear in ears] == pytest.approx([lengths.sum() / 3] * 3, rel=0.05)
    assert ListenerReplicas(ears).transcribe([], "ar") == []

    aligner, waves = open_aligner(ListenConfig(device="cpu")), [babble(2), babble(0.5), babble(1)]
    shared = AlignerReplicas([aligner] * 4).frames(waves)
    np.testing.assert_equal([*map(astuple, shared)], [*map(astuple, aligner.frames(waves))])


@pytest.mark.parametrize(("busy", "expected"), [({0}, [1]), ({0, 1}, [0, 1]), (set(), [0, 1])])
def test_a_card_that_others_use_is_left_to_them_unless_all_are(monkeypatch, busy, expected):
    cards.install(monkeypatch, H100, H100, busy=busy)
    said = []
    assert [card.index for card in choose_devices("auto", LineProgress(said.append))] == expected
    assert len(said) == (len(expected) == 1)


def test_a_card_that_fails_is_named(monkeypatch):
    def fail(batch, rows):
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nMore advice")

    cards.install(monkeypatch, H100)
    (compute,) = choose_computes("auto", "auto", LineProgress(print))
    with pytest.raises(
        ConfigError, match=r"cuda:0 failed \(CUDA error: an illegal .*encountered\)"
    ):
        compute.run(fail, [1], lambda value: value)


@on_fake_tensors
def test_the_large_model_runs_on_a_card(monkeypatch):
    cards.install(monkeypatch, H100)
    traffic = cards.fake_kernels(monkeypatch)
    (frames,) = open_aligner(ListenConfig(aligner=str(LARGE_WEIGHTS))).frames([babble(2)])
    assert (len(frames), traffic.read_from) == (50, {0})
