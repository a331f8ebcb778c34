"""A publisher's cut that fell inside a word is made anew, and every second still counts once."""

import io
import json

import numpy as np
import pytest
import soundfile

from tahqiq.pipeline.project import Project
from tests.builders import encoded, make_config
from tests.end_to_end.harness import rows_of
from tests.labels.builders import SCRIPTED, real, text, whole_sura
from tests.pipeline.builders import publish


def cut_badly(folder, waves, moves, write=encoded, suffix="wav"):
    """Writes a surah's ayat, each cut so many seconds after the end of its file's sound."""
    whole = np.concatenate([*waves.values()])
    cuts = np.cumsum([len(wave) for wave in waves.values()])[:-1] + np.int64(
        16_000 * np.array(moves)
    )
    (folder / "corpus/A").mkdir(parents=True)
    for (sura, aya), wave in zip(waves, np.split(whole, cuts), strict=True):
        (folder / f"corpus/A/{sura:03}{aya:03}.{suffix}").write_bytes(write(wave))
    return len(whole) / 16_000


def published(folder, **sections):
    config = make_config(folder, **sections)
    publish(Project(config))
    card = json.loads((folder / "out/manifests/default/dataset.json").read_text())
    return rows_of(config.output), card


def voiced(path):
    wave = soundfile.read(path, dtype="float32")[0]
    return wave[wave != 0]


def test_each_ayah_gets_all_of_its_own_sound_and_no_other(tmp_path):
    waves = whole_sura(97)
    seconds = cut_badly(tmp_path, waves, [0.6, -0.52, 0, 0.44])
    rows, card = published(tmp_path, listen={"aligner": SCRIPTED})
    for (sura, aya), wave in waves.items():
        row = rows[f"src/A/{sura:03}{aya:03}"]
        assert (row["text"], row["flags"].count("part_of_ayah")) == (text(sura, aya), 0)
        np.testing.assert_allclose(voiced(row["path"]), wave[wave != 0], atol=1e-4)
    origin = rows["src/A/097002"]["origin"]
    taken = origin["id"], origin["taken_before"]["id"], origin["taken_after"]["id"]
    assert taken == ("src/A/097002", "src/A/097001", "src/A/097003")
    assert 3600 * card["audio_hours"]["found"] == pytest.approx(seconds, abs=0.02)


def test_no_clip_takes_sound_that_a_reviewer_rejected(tmp_path):
    cut_badly(tmp_path, whole_sura(108), [0.6, 0])
    rows, _ = published(tmp_path, listen={"aligner": SCRIPTED})
    rejection = {"sha256": rows["src/A/108001"]["origin"]["sha256"], "action": "reject"}
    (tmp_path / "decisions.json").write_text(
        json.dumps({"format_version": 2, "decisions": [rejection]})
    )
    rows, _ = published(tmp_path, listen={"aligner": SCRIPTED}, review="decisions.json")
    assert [rows[f"src/A/10800{aya}"].get("reason") for aya in (1, 2, 3)] == [
        "review",
        "review",
        None,
    ]


def test_real_mp3s_are_joined_without_their_encoders_silence(tmp_path, shared):
    def mp3(wave):
        soundfile.write(stream := io.BytesIO(), wave, 16_000, format="MP3")
        data = stream.getvalue()
        return data[
            data.index(data[:2], 4) :
        ]  # Without its first frame, nothing states the padding.

    waves = {
        (97, aya): real(shared, "Yasser_Salama_Hadr_64kbps", f"097{aya:03}") for aya in (1, 2, 3)
    }
    cut_badly(tmp_path, waves, [0.55, -0.7], mp3, "mp3")
    rows, _ = published(tmp_path, listen={"large_aligner": "none"})
    assert [row["text"] for _, row in sorted(rows.items())] == [text(*key) for key in waves]
    middle = rows["src/A/097002"]
    wave, seam = soundfile.read(middle["path"])[0], middle["origin"]["taken_before"]
    at = round(16_000 * (seam["end"] - seam["start"]))
    assert min(wave[at - 400 : at].std(), wave[at : at + 400].std()) > wave.std() / 20
