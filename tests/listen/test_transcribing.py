import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from tahqiq.core.errors import ConfigError
from tahqiq.listen.compute import Compute
from tahqiq.listen.interface import SAMPLE_RATE
from tahqiq.listen.pauses import windows
from tahqiq.listen.whisper.drafts import Draft
from tahqiq.listen.whisper.listener import Whisper
from tahqiq.listen.whisper.transcribing import Transcribing
from tahqiq.listen.whisper.vocabulary import Vocabulary
from tahqiq.quran.spelling import skeleton
from tests.builders import babble
from tests.listen.builders import ayah, files_of, listener, mel_of, recording, speech

SENTENCE = "We will see you in the morning."
BASE = "openai/whisper-base"


@pytest.fixture(scope="module")
def english():
    return speech(SENTENCE)


def test_fp32_writes_what_plain_transformers_writes(english):
    from transformers import WhisperForConditionalGeneration, WhisperTokenizer

    wave = np.pad(english, (0, 13 * SAMPLE_RATE))  # long enough for the whole context
    plain = WhisperForConditionalGeneration.from_pretrained(files_of().folder)
    tokens = plain.generate(mel_of(wave, 30), language="en")[0]
    expected = WhisperTokenizer.from_pretrained(files_of().folder).decode(
        tokens, skip_special_tokens=True
    )
    assert listener(precision="fp32").transcribe([wave], "en") == [expected.strip()]
    assert Levenshtein.distance(expected.strip(), SENTENCE) <= 3


@pytest.mark.parametrize("precision", ["int8", "fp32"])
def test_a_batch_detects_each_language_and_writes_what_each_clip_gets_alone(
    shared, english, precision
):
    waves = [recording(shared, 110, 1), english]
    whisper = Whisper(files_of(), Compute(torch.device("cpu"), precision, workers=1, batch_size=2))
    arabic, latin = whisper.transcribe(waves, None)
    assert Levenshtein.normalized_distance(skeleton(arabic), skeleton(ayah(110, 1))) < 0.5
    assert Levenshtein.distance(latin, SENTENCE) <= 3
    assert whisper.transcribe(waves[:1], "ar") + whisper.transcribe(waves[1:], "EN") == [
        arabic,
        latin,
    ]


def test_a_long_recitation_is_heard_to_its_end_with_no_verse_numbers(shared):
    wave = recording(shared, 2, 255, "Ahmed_Al_Lahdan_32kbps")
    assert len(wave) > 30 * SAMPLE_RATE
    (heard,) = listener(BASE).transcribe([wave], "ar")
    assert Levenshtein.normalized_distance(skeleton(heard), skeleton(ayah(2, 255))) < 0.25
    assert not any(map(str.isdigit, heard))


@pytest.mark.parametrize(("before", "kept"), [("18. ", ""), ("112- ", ""), ("18 ", "18 ")])
def test_only_a_number_in_the_form_of_a_subtitle_is_taken_out(monkeypatch, before, kept):
    tokens = list(Vocabulary(files_of()).word(before + ayah(112, 1)))
    monkeypatch.setattr(Transcribing, "_write", lambda *given: [Draft(99, 0, tokens)])
    assert listener().transcribe([babble(1)], "ar") == [kept + ayah(112, 1)]


def test_silence_and_noise_give_no_words():
    time = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
    hiss = np.random.default_rng(1).normal(0, 0.01, len(time))
    waves = [time[:0], 0 * time, 0 * time + 0.3, hiss, 0.1 * np.sin(2 * np.pi * 60 * time)]
    assert listener(BASE).transcribe([wave.astype("f") for wave in waves], "ar") == [""] * 5


def test_an_unknown_language_is_named():
    with pytest.raises(ConfigError, match=r"does not know the language 'arabic'.* ar, "):
        listener().transcribe([babble(1)], "arabic")


def test_a_window_that_gets_stuck_is_heard_again_in_halves(english, monkeypatch):
    wave = np.concatenate([english, np.zeros(3 * SAMPLE_RATE, "f"), speech("Thank you very much.")])
    write, contexts = Transcribing._write, []

    def stuck_at_first(self, waves, rows, language, positions):
        contexts.extend([positions] * len(waves))
        if len(contexts) == 1:
            return [Draft(room=1, no_speech=0, tokens=[7], is_stuck=True)]
        return write(self, waves, rows, language, positions)

    monkeypatch.setattr(Transcribing, "_write", stuck_at_first)
    (heard,) = listener().transcribe([wave], "en")
    assert Levenshtein.distance(heard, f"{SENTENCE} Thank you very much.") <= 5
    assert contexts == [750, 1500, 1500]


def written(tokens, room):
    draft = Draft(room=room, no_speech=0)
    for token in tokens:
        if not draft.is_done:
            draft.add(token, -0.1)
    return draft


@given(st.integers(0, 20), st.integers(1, 40))
def test_a_loop_is_stopped_and_its_phrase_kept_once(opening, period):
    start, phrase = list(range(100, 100 + opening)), list(range(period))
    draft = written(start + phrase * 200, room=120)
    assert draft.is_stuck
    assert draft.tokens == start + phrase


def test_what_people_repeat_is_kept():
    call_to_prayer = [1, 2, 3, 4, 5] * 4 + [6, 7, 8] * 2 + [9] * 6
    draft = written(call_to_prayer, room=120)
    assert (draft.tokens, draft.is_stuck) == (call_to_prayer, False)


@given(st.floats(0, 40), st.integers(0, 99))
def test_windows_cover_a_clip_and_none_is_too_long_or_a_scrap(seconds, seed):
    wave = np.random.default_rng(seed).random(round(seconds * SAMPLE_RATE), np.float32)
    parts = windows(wave, 6)
    assert np.array_equal(np.concatenate(parts), wave)
    assert max(map(len, parts)) <= 6 * SAMPLE_RATE
    assert len(parts) == 1 or min(map(len, parts)) >= SAMPLE_RATE


def test_a_cut_falls_in_a_pause():
    wave = np.concatenate([babble(4), np.zeros(SAMPLE_RATE // 2, "f"), babble(4, seed=1)])
    first, _ = windows(wave, 6)
    assert 4 < len(first) / SAMPLE_RATE < 4.5


def test_a_20_ms_clip_and_a_7_minute_clip_share_a_batch(english):
    late = np.pad(english, (7 * 60 * SAMPLE_RATE, 0))
    blip, long = listener().transcribe([babble(0.02), late], "en")
    assert blip == ""
    assert "in the morning" in long
