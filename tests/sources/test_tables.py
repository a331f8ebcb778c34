"""Tables of labels are read as people keep them, with their speakers and splits."""

import pytest

from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.pipeline.project import Project
from tests.builders import encoded, make_config
from tests.labels.builders import SCRIPTED, recited
from tests.pipeline.builders import only_dataset, prepare
from tests.sources.builders import Run, detected, jsonl, put, reasons

AYAH = "قل هو الله أحد"


def only_clip(folder, table, name="labels.csv"):
    put(folder / "corpus", "a.wav")
    put(folder / "corpus", name, data=table)
    (clip,) = detected(folder).clips()
    assert clip.rejection is None
    return clip


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("file,label\na.wav,2:255", (2, 255, None)),
        ("file,ayah\na.wav,2:1-3", (2, 1, 3)),
        ("file,verse_key\na.wav,2:1 – 2:3", (2, 1, 3)),
        ("file,sura,aya\na.wav,2,1-3", (2, 1, 3)),
        ("file,sura,aya\na.wav,\u200f٢,\u202a255\u202c", (2, 255, None)),
        ("path,chapter,verse\na.wav,2,255", (2, 255, None)),
        ("Audio,Surah,Surah No,Start Ayah,End Ayah\na,Al-Baqarah,2,1,3", (2, 1, 3)),
        ("file,path,sura,aya,verse\na.wav,/elsewhere/b.wav,2,255,words", (2, 255, None)),
    ],
)
def test_ayat_are_read_under_any_usual_headings(tmp_path, table, expected):
    claim = only_clip(tmp_path, table).claim
    assert (claim.sura, claim.aya, claim.aya_end) == expected


@pytest.mark.parametrize(
    "table",
    [
        "file\tsura\taya\na.wav\t2\t255",
        "file sura aya\na.wav  2 255",
        "# my labels\na.wav 2:255\r\n",
        "a.wav|2:255",
        jsonl({"file": "a.wav", "aya": "2:255"}),
    ],
)
def test_a_text_file_holds_labels_too(tmp_path, table):
    claim = only_clip(tmp_path, table, "labels.txt").claim
    assert (claim.sura, claim.aya) == (2, 255)


def test_ayat_that_disagree_with_their_row_or_became_a_date_are_refused(tmp_path):
    put(tmp_path / "corpus", "a.wav", "b.wav", "c.wav")
    put(tmp_path / "corpus", "l.csv", data="file,sura,aya\na.wav,1,1\nb.wav,3,2:1\nc.wav,2,03-Jan")
    assert reasons(detected(tmp_path).clips()) == {
        "a.wav": None,
        "b.wav": "no_label",
        "c.wav": "no_label",
    }


def test_unused_columns_are_named_once(tmp_path):
    for shard in (1, 2):
        put(tmp_path / "corpus", f"{shard}.wav")
        table = f"file,text,speaker_id,Mood,age\n{shard}.wav,{AYAH},s{shard},calm,30"
        put(tmp_path / "corpus", f"{shard}.csv", data=table)
    run = detected(tmp_path)
    assert [(clip.speaker, clip.claim.text) for clip in run.clips()] == [("s1", AYAH), ("s2", AYAH)]
    assert run.notes() == "Unused columns: age, mood."


def test_a_table_in_windows_1256_is_read_through_the_key_that_the_message_names(tmp_path):
    put(tmp_path / "corpus", "a.wav", "b.wav")
    put(
        tmp_path / "corpus",
        "l.csv",
        data=f"file;sura;aya;text\na.wav;112;1;{AYAH}".encode("cp1256"),
    )
    put(tmp_path / "corpus", "m.jsonl", data=f'{{"file": "b.wav", "text": "{AYAH}"}}')
    with pytest.raises(BadInputError, match="`encoding: windows-1256`"):
        detected(tmp_path).clips()
    assert [c.claim.text for c in Run(tmp_path, "crowd", encoding="cp1256").clips()] == [AYAH] * 2
    with pytest.raises(ConfigError, match="'arabick' is unknown"):
        Run(tmp_path, "crowd", encoding="arabick")


@pytest.mark.parametrize("kind", ["crowd", "sentences", "speech"])
def test_a_given_split_is_held_out_as_named(tmp_path, kind):
    expected = {"test": "test", "eval": "test", "Test-Other": "test", "train": "train"}
    expected |= dict.fromkeys(["valid", "validation", "val", "DEV"], "valid")
    rows = "".join(f"{name}.wav,{AYAH},{name},{name}\n" for name in (*expected, "fold3"))
    put(tmp_path / "corpus", *(f"{name}.wav" for name in (*expected, "fold3")))
    put(tmp_path / "corpus", "labels.csv", data=f"file,text,split,speaker\n{rows}")
    run = Run(tmp_path, kind)
    assert {c.speaker: c.split for c in run.clips() if c.speaker != "fold3"} == expected
    (unknown,) = (clip for clip in run.clips() if clip.rejection)
    assert "`split` is none of train, valid and test" in unknown.rejection.detail
    put(tmp_path / "corpus", "labels.csv", data=f"file,text,subset,speaker\n{rows}")
    assert "hold nothing out: fold3." in Run(tmp_path, kind).notes()


@pytest.mark.parametrize(("beside", "split"), [("train", "test"), ("other", None)])
def test_a_source_that_is_the_test_folder_of_a_corpus_is_held_out(tmp_path, beside, split):
    put(tmp_path, "test/a.wav", f"{beside}/b.wav")
    put(tmp_path, "test/labels.csv", data=f"file,text\na.wav,{AYAH}\n")
    assert [clip.split for clip in Run(tmp_path, "crowd", "test").clips()] == [split]


@pytest.mark.parametrize(
    ("table", "file", "split"),
    [
        ("test.csv", "a.wav", "test"),
        ("validation/labels.csv", "a.wav", "valid"),
        ("labels.csv", "test/a.wav", "test"),
        ("train.csv", "a.wav", None),
        ("latest.csv", "a.wav", None),
    ],
)
def test_a_split_may_be_the_name_of_a_table_or_a_folder(tmp_path, table, file, split):
    put((tmp_path / "test" / table).parent, file)
    put(tmp_path / "test", table, data=f"file,sura,aya\n{file},1,1")
    assert [clip.split for clip in detected(tmp_path, "test").clips()] == [split]


def test_labels_with_a_text_and_a_split_are_heard(tmp_path):
    put(tmp_path / "corpus", "a.wav", data=encoded(recited(112, 1)))
    put(tmp_path / "corpus", "b.wav", data=encoded(recited(113, 2)))
    rows = f"a.wav,112,1,{AYAH},train\nb.wav,112,1,{AYAH},test"
    put(tmp_path / "corpus", "labels.csv", data=f"file,sura,aya,text,split\n{rows}")
    kind = detected(tmp_path).config.sources[0].kind
    prepare(project := Project(make_config(tmp_path, kind, listen={"aligner": SCRIPTED})))
    only_dataset(project).publish()
    (train,), (test,) = (list(only_dataset(project).published().rows(s)) for s in ("train", "test"))
    assert (train["is_listened"], train["repair"]) == (True, None)
    assert (test["sura"], test["aya"], test["repair"]["sura"]) == (113, 2, 112)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("durations.csv", "file,duration\na.wav,2.5"),
        ("speakers.csv", "file,speaker\na.wav,s1"),
        ("speakers.csv", "speaker,age\ns1,30"),
        ("quality.jsonl", jsonl({"name": "clips/a.wav", "snr": 30})),
    ],
)
def test_a_table_of_something_else_is_passed_over(tmp_path, name, table):
    put(tmp_path / "corpus", name, data=table)
    only_clip(tmp_path, "file,sura,aya\na.wav,1,1")
    assert f"Other tables: Not read, as they hold no labels of the kind crowd: {name}." in (
        detected(tmp_path).notes()
    )


@pytest.mark.parametrize(
    ("name", "table"), [("s.csv", "file,split\na.wav,test"), ("test.txt", "a.wav")]
)
def test_a_table_that_would_hold_clips_out_is_never_passed_over(tmp_path, name, table):
    put(tmp_path / "corpus", name, data=table)
    with pytest.raises(BadInputError, match=name):
        only_clip(tmp_path, "file,sura,aya\na.wav,1,1")


def test_a_file_that_no_row_names_joins_no_split_by_mistake(tmp_path):
    put(tmp_path / "corpus", "a.wav", "b.wav")
    put(tmp_path / "corpus", "test.jsonl", data=(good := jsonl({"file": "a.wav", "aya": "1:1"})))
    assert [clip.split for clip in detected(tmp_path).clips()] == ["test", None]
    put(tmp_path / "corpus", "test.jsonl", data=good + '{"file": "b.wav", "aya": "1:2",}')
    assert reasons(detected(tmp_path).clips())["b.wav"] == "no_label"


def test_audio_far_from_any_that_a_table_names_is_counted(tmp_path):
    put(tmp_path / "corpus", "more/of/it/b.wav")
    only_clip(tmp_path, "file,sura,aya\na.wav,1,1")
    assert "!Passed over: 1 audio file" in detected(tmp_path).notes()
