import json
import random
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import product

import jiwer
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from typer.testing import CliRunner

import tahqiq
from tahqiq.cli.app import app
from tahqiq.config import parse_config
from tahqiq.core.clips import Label, Riwaya
from tahqiq.core.errors import BadInputError
from tahqiq.datasets.speech import SAMPLE_TARS
from tahqiq.datasets.speech_rows import recitation_row
from tahqiq.labels.compose import label_for
from tahqiq.quran.mushaf import listed_imlai
from tahqiq.quran.spelling import folded, undiacritized
from tahqiq.quran.text import Passage, ayah_count, words_at
from tahqiq.training.scoring.distance import count_errors
from tahqiq.training.scoring.spellings import plain, spellings_of
from tests.end_to_end.harness import write_config
from tests.splits.builders import make_clip, publish_clips, speech_config

SOURCES = [{"name": "studio", "kind": "reciters", "path": "/audio"}]
SCRIPTS = {
    name: parse_config({"sources": SOURCES, "text": {"script": name}})
    for name in ("uthmani", "imlai")
}


def ayah(sura, aya, riwaya=Riwaya.HAFS, reciter="T", script="uthmani", **formulas):
    label = label_for(SCRIPTS[script], riwaya, riwaya, sura, aya, **formulas)
    name = f"{'warsh/' * (riwaya == Riwaya.WARSH)}{reciter}/{sura}_{aya}"
    return make_clip(f"studio/{name}", label=label)


def errors(clip, hypothesis):
    heard = plain(hypothesis, is_recitation=True)
    return count_errors(spellings_of(recitation_row(str, clip, "p"), heard), heard)


@cache
def whole_quran(riwaya):
    """Gives each ayah's clip, and its words."""
    places = ((s, a + 1) for s in range(1, 115) for a in range(ayah_count(s, riwaya.numbering)))
    return [
        (ayah(s, a, riwaya), words_at(Passage(riwaya.numbering, s, a, a).positions, riwaya))
        for s, a in places
    ]


@pytest.mark.parametrize("riwaya", [Riwaya.HAFS, Riwaya.WARSH])
def test_over_the_whole_quran_the_everyday_spelling_is_no_error(riwaya):
    differing = 0
    for clip, words in whole_quran(riwaya):
        everyday = " ".join(word.imlai for word in words)
        differing += everyday != clip.label.text
        for text in {everyday, " ".join(w.spoken for w in words), clip.label.text_diacritized}:
            found = errors(clip, text)
            assert (found.word_errors, found.letter_errors) == (0, 0), (clip.id, text)
    assert differing > 5500


@pytest.mark.parametrize("riwaya", [Riwaya.HAFS, Riwaya.WARSH])
def test_a_change_to_another_word_costs_exactly_one_error(riwaya):
    """Where it can, it changes to a word that folding and dropping alifs would not tell apart."""
    draw = random.Random(0)
    lexicon = sorted({undiacritized(word) for word in listed_imlai() if word and " " not in word})
    by_look = defaultdict(list)
    for word in lexicon:
        by_look[folded(word).replace("ا", "")].append(word)
    near_misses = 0
    for clip, words in draw.choices(whole_quran(riwaya), k=2000):
        word = words[at := draw.randrange(len(words))]
        printed = undiacritized(word.diacritized)
        own = {word.imlai, printed, printed.replace("آ", "ا"), folded(printed)}
        family = by_look[folded(word.imlai).replace("ا", "")]
        alike = [other for other in family if other not in own and word.imlai in family]
        other = draw.choice(alike or lexicon)
        if other not in own and " " not in word.imlai:
            near_misses += bool(alike)
            heard = [w.imlai for w in words[:at]] + [other] + [w.imlai for w in words[at + 1 :]]
            assert errors(clip, " ".join(heard)).word_errors == 1, (clip.id, word, other)
    assert near_misses > 300


@pytest.mark.parametrize(
    ("place", "hypothesis", "wrong"),
    [
        ((1, 2), "الْحَمْدُ لِلَّهِ، رَبِّ الْعَالَمِينَ ﴿٢﴾.", (0, 0)),
        ((1, 2), "الحمد لله رب العالمون", (1, 1)),
        ((1, 2), "الحمد <unk> رب العالمين", (1, 3)),
        ((108, 3), "أن شانئك هو الأبتر", (1, 1)),
        ((109, 1), "قل يا أيها الكافرون", (0, 0)),
        ((109, 1), "قل يا قوم الكافرون", (1, 4)),
        ((19, 2), "ذكر رحمة ربك عبده زكريا", (0, 0)),
        ((114, 5), "الذى يوسوس فى صدور الناس", (0, 0)),
        ((85, 9), "الذي له ملك السماوات والأرض والله على كل شيء شهيد", (0, 0)),
        ((79, 11), "أإذا كنا عظاما نخرة", (0, 0)),
        ((36, 1), "", (1, 2)),
    ],
)
@pytest.mark.parametrize("script", SCRIPTS)
def test_spellings_as_models_write_them(place, hypothesis, wrong, script):
    found = errors(ayah(*place, script=script), hypothesis)
    assert (found.word_errors, found.letter_errors) == wrong


def test_a_hamza_that_warsh_softens_may_be_written():
    spelled = (
        (clip, " ".join(w.imlai for w in words)) for clip, words in whole_quran(Riwaya.WARSH)
    )
    clip, everyday = next(pair for pair in spelled if "يستاذنك" in pair[1])
    assert errors(clip, everyday.replace("يستاذنك", "يستأذنك")).word_errors == 0


def test_a_riwaya_with_no_text_at_hand_takes_the_spellings_of_hafs():
    clip = ayah(2, 2, Riwaya.WARSH)
    clip = replace(clip, claim=replace(clip.claim, riwaya=Riwaya.QALUN))
    assert errors(clip, "الذين يؤمنون بالغيب ويقيمون الصلاة ومما رزقناهم ينفقون").word_errors == 0


phrases = st.lists(st.sampled_from(["a", "b", "ab", "bab"]), max_size=5).map(" ".join)


@given(st.lists(st.lists(phrases.filter(bool), min_size=1, max_size=2), max_size=4), phrases)
def test_the_errors_are_the_fewest_over_all_spellings(reference, heard):
    texts = [" ".join(choice) for choice in product(*reference)]
    texts = texts if heard else texts[:1]
    found = count_errors(reference, heard)
    assert found.word_errors == min(Levenshtein.distance(t.split(), heard.split()) for t in texts)
    assert found.letter_errors == min(Levenshtein.distance(text, heard) for text in texts)


def test_on_plain_text_the_rates_equal_those_of_jiwer(tmp_path):
    draw = random.Random(0)
    words = ["the", "cat", "cats", "sat", "on", "a", "mat", "café", "42", "كتاب", "كتب", "नमस्ते"]
    labels = [" ".join(draw.choices(words, k=draw.randint(1, 12))) for _ in range(200)]
    heard = [
        " ".join(w for word in label.split() for w in draw.choice([[word]] * 4 + [[], words[:2]]))
        for label in labels
    ]
    clips = [make_clip(f"talks/c/{n}", label=Label(text=text)) for n, text in enumerate(labels)]
    config = speech_config(tmp_path, test_fraction=1, valid_fraction=0)
    dataset = publish_clips(config, clips, SAMPLE_TARS).dataset
    found = tahqiq.score({f"talks/c/{n}": text for n, text in enumerate(heard)}, dataset)
    assert found.wer == pytest.approx(jiwer.wer(labels, heard), abs=1e-12) != 0
    assert found.cer == pytest.approx(jiwer.cer(labels, heard), abs=1e-12) != 0
    shouted = {f"talks/c/{n}": f"{text.upper()}!" for n, text in enumerate(heard)}
    assert tahqiq.score(shouted, dataset).wer == found.wer


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    split = {"valid_fraction": 0, "test_reciters": ["T", "warsh/T"]}
    write_config(folder, split=split)
    clips = [
        ayah(112, 1, reciter="A"),
        ayah(112, 1, has_basmala=True),
        ayah(112, 2),
        ayah(1, 3, Riwaya.WARSH),
        ayah(108, 1),
    ]
    publish_clips(speech_config(folder, **split), clips)
    return folder


HYPOTHESES = {
    "studio/T/112_1": "بسم الله الرحمن الرحيم قل هو الله أحد",
    "studio/T/112_2": "الله",
    "studio/warsh/T/1_3": "مالك يوم الدين",
    "studio/Z/1": "قل",
}


def test_the_command_reports_by_group_and_names_the_missing_and_unknown(project, tmp_path):
    file = tmp_path / "heard.jsonl"
    file.write_text("".join(json.dumps({"id": i, "text": t}) + "\n" for i, t in HYPOTHESES.items()))

    def printed(*options):
        arguments = ["score", str(file), "-c", str(project), *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    found = json.loads(printed("--json"))
    assert (found["wer"], found["words"], found["share_in_train"]) == (5 / 16, 16, 8 / 16)
    assert (found["missing"], found["unknown"]) == (["studio/T/108_1"], ["studio/Z/1"])
    assert [(r["riwaya"], r["word_errors"]) for r in found["by_riwaya"]] == [
        ("hafs", 4),
        ("warsh", 1),
    ]
    assert [(row["sura"], row["wer"]) for row in found["by_sura"]][1:] == [(108, 1), (112, 0.1)]
    assert [row["id"] for row in found["worst"]] == ["studio/T/112_2", "studio/warsh/T/1_3"]
    for told in ("WER 31.25%", "Without them, WER is 15.38%", "studio/Z/1", "50% of this text"):
        assert told in printed()
    for name, header in ("some.csv", "id\n"), ("some.txt", "ID\r\n\n"), ("bare.TXT", ""):
        (tmp_path / name).write_text(f"{header}studio/T/112_2\n")
        assert json.loads(printed("--json", "--rows", str(tmp_path / name)))["wer"] == 0.5


def test_hypotheses_come_in_any_table_and_bad_ones_are_named(project, tmp_path):
    frame = pd.DataFrame({"id": [*HYPOTHESES], "text": [*HYPOTHESES.values()]})
    frame.to_csv(tmp_path / "heard.csv")
    as_nemo = frame.assign(pred_text=frame.text, text="the label")
    for table in (HYPOTHESES, frame, as_nemo, tmp_path / "heard.csv"):
        assert tahqiq.score(table, project).wer == 5 / 16
    for table, message in (
        ({"studio/A/112_1": "قل"}, "for clips of train, not test"),
        ({"112_1": "قل"}, "They have '112_1', and clips 'studio/T/108_1'"),
        (frame.rename(columns={"text": "said"}), "no `text`"),
        (pd.concat([frame, frame.assign(text="x")]), "two different texts"),
        (frame.assign(text="x" * 100_001), "over 100,000 characters"),
    ):
        with pytest.raises(BadInputError, match=message):
            tahqiq.score(table, project)
