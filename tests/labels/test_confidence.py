"""No word that is not said stays in a kept row, and each such word is listed as a mistake."""

import numpy as np
import pytest

from tahqiq.audio.decode import decode
from tahqiq.config.listen import ListenConfig
from tahqiq.datasets.frames import open_dataset
from tahqiq.listen.acoustic.phonemes import PhonemeModel
from tahqiq.listen.load import LARGE_WEIGHTS, open_aligner
from tahqiq.pipeline.project import Project
from tests.builders import encoded, make_config
from tests.labels.builders import (
    SCRIPTED,
    label_reciter,
    positions,
    real,
    said,
    text,
    text_at,
)
from tests.pipeline.builders import publish

WORDS = [*positions(98, 7)]
STRANGER = positions(105, 3)[3]
"""It sounds like none of them. docs/labels.md says how often a word that does is missed."""


def kinds(pieces):
    return [(m.aya, m.word, m.kind) for piece in pieces for m in piece.mistakes]


@pytest.mark.parametrize("at", range(len(WORDS)))
@pytest.mark.parametrize("instead", [[], [STRANGER]], ids=["dropped", "replaced"])
def test_no_kept_row_claims_a_word_that_is_dropped_or_replaced(tmp_path, at, instead):
    wave = said([*WORDS[:at], *instead, *WORDS[at + 1 :]])
    pieces = label_reciter(tmp_path, {(98, 7): wave}).pieces[98, 7]
    kept = [word for piece in pieces if not piece.rejection for word in piece.label.words]
    assert (98, 7, at + 1) not in {(word.sura, word.aya, word.word) for word in kept}
    assert at + 1 in {word for _, word, _ in kinds(pieces)}


def test_a_row_in_doubt_is_cut_back_to_its_sure_words(tmp_path):
    words = [*positions(2, 255)[:19]]
    wave = np.r_[said(words[:7]), said([*words[7:9], STRANGER, *words[10:12]]), said(words[12:])]
    clips = label_reciter(tmp_path, {(2, 255): wave}, labels={"min_confidence": 0.9})
    first, *middle, last = clips.pieces[2, 255]
    assert (first.label.text, last.label.text) == (text_at(words[:9]), text_at(words[10:]))
    assert min(first.label.confidence, last.label.confidence) >= 0.9
    assert (first.rejection, last.rejection) == (None, None)
    assert any(piece.rejection for piece in middle)


def test_mistakes_and_confidences_are_published(tmp_path):
    waves = {
        "098007": said(WORDS[:3] + WORDS[5:]),
        "098006": np.r_[said(positions(98, 6)[:6]), said(positions(98, 6)[4:])],
        "098008": said(positions(98, 8)),
    }
    (tmp_path / "corpus/A").mkdir(parents=True)
    for name, wave in waves.items():
        (tmp_path / f"corpus/A/{name}.wav").write_bytes(encoded(wave))
    config = make_config(tmp_path, listen={"aligner": SCRIPTED})
    publish(Project(config))
    dataset = open_dataset(config.output)
    assert dataset.mistakes[["recording", "word", "kind"]].values.tolist() == [
        ["src/A/098006", 5, "repeated"],
        ["src/A/098006", 6, "repeated"],
        ["src/A/098007", 4, "left_out"],
        ["src/A/098007", 5, "left_out"],
    ]
    words = dataset.words[dataset.words.id == "src/A/098008"]
    confidence = dataset.rows.set_index("id").confidence["src/A/098008"]
    assert confidence == pytest.approx(words.confidence.prod(), abs=1e-3)
    assert (confidence > 0.95, set(words.sura)) == (True, {98})


def test_the_large_model_hears_only_what_is_in_doubt(tmp_path, shared, monkeypatch):
    heard, frames = [], PhonemeModel.frames
    large = open_aligner(ListenConfig(aligner=str(LARGE_WEIGHTS))).identity

    def noted(self, waves):
        heard.extend(len(wave) for wave in waves if self.identity == large)
        return frames(self, waves)

    monkeypatch.setattr(PhonemeModel, "frames", noted)
    clean = real(shared, "Ibrahim_Akhdar_32kbps", "097003")
    rough = decode((shared / "rough/Rahmoun/100.mp3").read_bytes(), 16_000).wave
    rough = rough + np.random.default_rng(0).normal(0, rough.std(), len(rough)).astype("f")
    for _ in range(2):  # The second time, all comes from the cache.
        clips = label_reciter(tmp_path, {(97, 3): clean, (100, None): rough}, aligner=None)
    assert 0 < sum(heard) <= len(rough)
    assert (clips[97, 3].evidence.large_aligner, clips[97, 3].label.text) == (None, text(97, 3))
    assert clips[100, None].evidence.large_aligner == large
    kept = [piece.label for piece in clips.pieces[100, None] if not piece.rejection]
    assert {label.sura for label in kept} == {100}
    assert len({label.aya for label in kept}) >= 8


@pytest.mark.parametrize("large", ["auto", "none"])
def test_a_translation_is_rejected_with_nothing_downloaded(tmp_path, shared, monkeypatch, large):
    monkeypatch.delattr("tahqiq.listen.load.find_model")
    monkeypatch.setattr("tahqiq.listen.load._aligners", {})
    english = decode((shared / "surahs/Alafasy_With_English/001.m4a").read_bytes(), 16_000, 16.6)
    waves = {(1, 2): english.wave[round(12.8 * 16_000) :]}
    clips = label_reciter(tmp_path, waves, aligner=None, listen={"large_aligner": large})
    assert all(piece.rejection for piece in clips.pieces[1, 2])
    assert bool(clips[1, 2].evidence.large_aligner) == (large == "auto")
