"""The LJSpeech export, read as trainers and spreadsheets read it."""

import csv
import hashlib

import numpy as np
import pytest
import soundfile

from tahqiq.audio.decode import decode
from tahqiq.core.clips import Label
from tahqiq.core.rows import SpeechRow
from tahqiq.export.formats import export_dataset


def test_each_split_is_a_corpus_of_its_own_at_the_rates_of_the_recordings(varied, tmp_path):
    dataset, sounds = varied
    export_dataset(dataset, "ljspeech", tmp_path)
    lines, rates = {}, set()
    for split, row in dataset.kept(SpeechRow):
        name = hashlib.sha256(row.id.encode()).hexdigest()[:24]
        lines.setdefault(split, set()).add(f"{name}|{row.text}|{row.text}")
        with soundfile.SoundFile(tmp_path / split / f"wavs/{name}.wav") as file:
            assert (file.samplerate, file.channels, file.subtype) == (row.sample_rate, 1, "PCM_16")
            heard = decode(sounds[row.id]).wave.clip(-1, 1)
            np.testing.assert_allclose(file.read(), heard, atol=1e-4)
        rates.add(row.sample_rate)
    assert {8000, 44_100} <= rates
    for split, own in lines.items():
        assert set((tmp_path / split / "metadata.csv").read_text().splitlines()) == own
        assert len([*tmp_path.glob(f"{split}/wavs/*")]) == len(own)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("a|b\r\nc\u2028d\te", "a b c d e"),
        ("=1+1", " =1+1"),
        ('a,=b;"@c', 'a, =b; "@c'),
        ('"No," he said, well-meaning', ' "No," he said, well-meaning'),
    ],
)
def test_a_text_stays_text_in_its_own_cell(publish_made, tmp_path, text, written):
    export_dataset(publish_made(2, label=Label(text=text)), "ljspeech", tmp_path / "to")
    lines = (tmp_path / "to/train/metadata.csv").read_text().splitlines()
    assert [cells[1:] for cells in csv.reader(lines, delimiter="|")] == [[written] * 2] * 2
    for delimiter in ",;":
        cells = (cell for cells in csv.reader(lines, delimiter=delimiter) for cell in cells)
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
