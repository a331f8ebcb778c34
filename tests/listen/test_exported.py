"""A CTC model in ONNX, with characters or subwords, as the aligner."""

import numpy as np
import pytest

from tahqiq.config.listen import ListenConfig
from tahqiq.core.errors import ConfigError
from tahqiq.datasets.scripts import SCRIPTS
from tahqiq.listen.acoustic.exported import ExportedModel
from tahqiq.listen.acoustic.subwords import Subwords
from tahqiq.listen.load import open_aligner
from tahqiq.quran.spelling import LETTERS
from tahqiq.quran.text import Word, words_at
from tests.labels.builders import HAFS, label_reciter, positions
from tests.listen.builders import hissed, nemo_export


def aligner(path):
    return open_aligner(ListenConfig(aligner=str(path)))


def spelt(model, text):
    return [*model.spell(Word(text, text, text))]


@pytest.mark.parametrize("has_metadata", [True, False], ids=["for sherpa", "as NeMo writes it"])
def test_subwords_are_heard_letter_by_letter(tmp_path, has_metadata):
    tokens = nemo_export(tmp_path, has_metadata=has_metadata) / "tokens.txt"
    lines = tokens.read_text().splitlines()
    tokens.write_text("\n".join(["▁بِسْمِ 0", "▁ال 1", "له 2", ", 3", *lines[4:]]))
    model = aligner(tmp_path)
    waves = [hissed("بسمل"), hissed("بسمل" * 15), np.zeros(100, np.float32)]
    short, long, empty = model.frames(waves)
    assert short.greedy().tolist() == spelt(model, "بسم الله")
    assert long.greedy().tolist() == spelt(model, "بسم الله") * 15
    assert [len(frames) for frames in (short, long, empty)] == [-(-len(w) // 320) for w in waves]
    assert short.spikes()[1] / short.rate == pytest.approx(0.15, abs=0.1)


def test_letters_that_crowd_each_other_keep_their_order_to_the_last_frame():
    subwords = Subwords(["abc", "cd", "<blk>"])
    chances = subwords.spelt_out(np.eye(3, dtype=np.float32)[[2, 0, 1]], 10)
    assert chances.argmax(1).tolist() == [0, 1, 0, 2, 0, 3, 0, 3, 0, 4]


@pytest.mark.parametrize(
    ("script", "written"),
    [
        ("uthmani", "العلمين"),
        ("diacritized", "العلمين"),
        ("imlai", "العالمين"),
        ("phonemes", "لعAلaمIن"),
    ],
)
def test_the_tokens_show_how_a_model_spells(script, written):
    tokens = ["<blk>", "▁", *SCRIPTS[script].alphabet()]
    subwords, heard = Subwords(tokens), np.eye(len(tokens))[[*map(tokens.index, written)]]
    letters = subwords.spelt_out(heard, 2 * len(written)).argmax(1)[::2]
    assert [*subwords.spell(words_at(positions(1, 2), HAFS)[-1])] == letters.tolist()


def test_a_model_of_subwords_repairs_a_shifted_folder(tmp_path, monkeypatch):
    """The network is scripted: the level of each 80 ms is its token, of up to three letters."""
    ayat = {aya: words_at(positions(97, aya), HAFS) for aya in range(1, 6)}
    pieces = {
        aya: [f"▁{w.spoken}"[at : at + 3] for w in words for at in range(0, len(w.spoken) + 1, 3)]
        for aya, words in ayat.items()
    }
    tokens = ["<blk>", "<unk>", *sorted({*LETTERS, "ة"}.union(*pieces.values()))]
    lines = (f"{token} {id_}\n" for id_, token in enumerate(tokens))
    (nemo_export(tmp_path / "model") / "tokens.txt").write_text("".join(lines))

    def scripted(self, session, wave):
        ids = np.rint((wave[640::1280] - 0.25) * 256).astype(int).clip(0)
        return np.eye(len(tokens), dtype=np.float32)[ids] + 1e-5

    def wave(aya):
        ids = [id_ for piece in pieces[aya] for id_ in (0, tokens.index(piece), 0, 0)]
        return np.pad(np.repeat(0.25 + np.float32(ids) / 256, 1280), 5120)

    monkeypatch.setattr(ExportedModel, "_probabilities", scripted)
    waves = {(97, 1): wave(1)} | {(97, aya): wave(aya + 1) for aya in (2, 3, 4)}
    labelled = label_reciter(tmp_path, waves, str(tmp_path / "model"))
    assert labelled.changes == {(97, aya): (97, aya + 1, aya + 1) for aya in (2, 3, 4)}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.int8.onnx", b"<html>", "cannot be loaded .* NeMo's `export`"),
        ("tokens.txt", b"a 0\n<blk> 1\n", "has 1025 outputs for a frame, and tokens.txt has 2"),
        ("tokens.txt", b"\xff no numbers\n", "lines of `TOKEN ID`"),
    ],
)
def test_a_broken_export_says_what_to_do(tmp_path, name, content, message):
    (nemo_export(tmp_path) / name).write_bytes(content)
    with pytest.raises(ConfigError, match=f"(?s)^listen.aligner: .*{message}"):
        aligner(tmp_path).frames([hissed("بسمل")])
    with pytest.raises(ConfigError, match="name the model's folder"):
        aligner(tmp_path / "model.int8.onnx")
