"""A recitation's text in each form that a trainer may need, and how such text is scored."""

import json
import re
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import tahqiq
from tahqiq.cli.app import app
from tahqiq.config import parse_config
from tahqiq.core.clips import Label, Riwaya
from tahqiq.core.errors import BadInputError
from tahqiq.datasets.scripts import SCRIPTS
from tahqiq.datasets.tokens import Tokens
from tahqiq.labels.compose import label_for
from tahqiq.quran.mushaf import words_of
from tahqiq.quran.text import words_at
from tahqiq.training.scoring.diacritics import diacritics_of
from tests.splits.builders import make_clip, publish_clips

PLACES = {"lam": (2, 1), "alam": (94, 1), "ya": (109, 1), "ahad": (112, 1), "ghafur": (41, 32)}


def published(folder, script, *more):
    source = {"name": "studio", "kind": "reciters", "path": "studio"}
    settings = {"sources": [source], "text": {"script": script}, "split": {"test_reciters": ["T"]}}
    (folder / "tahqiq.yaml").write_text(json.dumps(settings))
    config = parse_config(settings, str(folder))
    clips = [
        make_clip(f"studio/T/{name}", label=label_for(config, Riwaya.HAFS, Riwaya.HAFS, *place))
        for name, place in PLACES.items()
    ]
    warsh = label_for(config, Riwaya.WARSH, Riwaya.WARSH, 2, 1)
    clips += [make_clip("studio/warsh/W/1", label=warsh), *more]
    publication = publish_clips(config, clips)
    assert publication.is_published
    rows = tahqiq.open_dataset(publication.dataset.folder).rows
    return publication.dataset, rows.set_index(rows.id.str.rpartition("/")[2])


@pytest.mark.parametrize(
    ("script", "texts"),
    [
        ("uthmani", ["الم", "الم نشرح لك صدرك", "قل يايها الكفرون"]),
        ("imlai", ["الم", "ألم نشرح لك صدرك", "قل يا أيها الكافرون"]),
        ("spoken", ["ألف لام ميم", "ألم نشرح لك صدرك", "قل يا أيها الكافرون"]),
        ("phonemes", ["ءaلiفلAممIم", "ءaلaم نaشرaح لaك صaدرaك", "قuل يAءaيuهA لكAفiرUن"]),
        ("diacritized", None),
    ],
)
def test_a_script_has_its_text_and_tokens_and_scores_itself_as_right(tmp_path, script, texts):
    dataset, rows = published(tmp_path, script)
    own = rows.loc[["lam", "alam", "ya"]]
    assert own.text.tolist() == (texts or own.text_diacritized.tolist())
    assert "\u06d6" in rows.text_diacritized["1"]
    assert "\u06d6" not in rows.text["1"]
    tokens = Tokens.of(dataset)
    assert tokens.alphabet == SCRIPTS[script].alphabet()
    assert all(tokens.decode(tokens.encode(text)) == text for text in rows.text)
    assert tahqiq.score(dict(zip(rows.id, rows.text, strict=True)), dataset).cer == 0


def test_no_vocative_is_joined_in_everyday_spelling():
    every = words_at(range(len(words_of(Riwaya.HAFS))), Riwaya.HAFS)
    called = [w.imlai for w in every if re.match("(و\u064e)?ي\u064e\u0670", w.diacritized)]
    assert len(called) == 360
    assert {word.split()[0] for word in called} == {"يا", "ويا"}


def test_a_long_vowel_for_a_short_one_is_a_wrong_phoneme(tmp_path):
    dataset, rows = published(tmp_path, "phonemes")
    clips = tahqiq.score({rows.id["ya"]: rows.text["ya"].replace("قuل", "قUل")}, dataset).clips
    assert clips.query("not is_missing").letter_errors.tolist() == [1]


@pytest.mark.parametrize("script", ["diacritized", "phonemes"])
def test_words_typed_without_vowels_are_left_out_where_vowels_are_needed(tmp_path, script):
    typed = Label(text="قل هو", sura=112, aya=1)
    clips = [
        make_clip("studio/A/bare", label=typed),
        make_clip("studio/A/half", label=replace(typed, text_diacritized="قُلْ هو")),
    ]
    dataset, _ = published(tmp_path, script, *clips)
    assert [row["reason"] for row in dataset.rows("rejected")] == ["no_label"] * 2


def test_diacritics_are_counted_whatever_the_spelling(tmp_path):
    dataset, rows = published(tmp_path, "uthmani")
    everyday = {
        "lam": "الم",
        "alam": "أَلَمْ نَشْرَحْ لَكَ صَدْرَكَ",
        "ya": "قُلْ يَا أَيُّهَا الْكَافِرُونَ",
        "ahad": "قُلْ هُوَ اللَّهُ أَحَدٌ",
        "ghafur": "نُزُلًا مِنْ غَفُورٍ رَحِيمٍ",
    }
    heard = {rows.id[name]: text for name, text in everyday.items()}
    assert tahqiq.score(heard, dataset).der is None
    assert tahqiq.score(heard, dataset, diacritics=True).der == 0

    heard[rows.id["ahad"]] = "قُلْ هُوَ اللَّهَ أَحَد"
    lines = (json.dumps({"id": id_, "text": text}) + "\n" for id_, text in heard.items())
    (file := tmp_path / "heard.jsonl").write_text("".join(lines))
    said = CliRunner().invoke(app, ["score", str(file), "-c", str(tmp_path), "--diacritics"]).stdout
    count = sum(len(diacritics_of(text)) for text in everyday.values())
    assert "WER 0.00%" in said
    assert f"DER {2 / count:.2%}: {count} diacritics" in said
    with pytest.raises(BadInputError, match="no Arabic diacritics"):
        tahqiq.score(heard, rows.loc[["lam"]].reset_index(drop=True), diacritics=True)
