import pytest

from tahqiq.cli.init import init
from tahqiq.config import load_config
from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.detect import detect_sources, outside_notes
from tahqiq.store import Store
from tests.sources.builders import KINDS, jsonl, put, put_parquet


def kinds(path):
    return [kind for kind, source in KINDS.items() if source.recognizes(Store(), str(path))]


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    top = tmp_path_factory.mktemp("corpora")
    put(top, "studio/A/001001.mp3", "studio/notes.csv", "phones/000001.wav", "music/A/song.mp3")
    put(top, "phones/labels.csv", data="file,sura,aya\n000001.wav,1,1\n")
    row = {"file": "a.wav", "split": "dev", "sura": 1, "aya": 1, "text": "words"}
    put(top, "iqra/lists/iqra.jsonl", data=jsonl(row))
    put(top, "iqra/audio/iqraeval/dev/a.wav", "tables/broken.parquet")
    put_parquet(top / "tlog/data/0.parquet", [{"audio": b"x", "label": "words"}])
    row = {"id": "1", "audio": b"x", "sentence": "ذهبت إلى السوق صباحا"}
    put_parquet(top / "iqra_hub/dev-0.parquet", [row])
    put_parquet(top / "tables/steps.parquet", [{"step": 1}])
    return top


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("studio", ["reciters"]),
        ("studio/A", ["reciters"]),
        ("phones", ["crowd"]),
        ("phones/labels.csv", ["crowd"]),
        ("tlog", ["crowd"]),
        ("iqra", ["sentences"]),
        ("iqra_hub", ["sentences"]),
        ("music", []),
        ("tables", []),
        ("nowhere", []),
        ("", []),
    ],
)
def test_each_kind_claims_only_its_own(corpora, path, expected):
    assert kinds(corpora / path) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["112.mp3"], ["reciters"]),
        (["warsh/A/1.mp3", "B/juz_30.mp3", "B/notes.txt"], ["reciters"]),
        (["A/36/2.mp3", "A/timings.csv"], ["reciters"]),
        (["tapes/A/taraweeh.m4a"], ["reciters"]),
        (["a/A/001001.mp3", "b/A/112.mp3", "music/song.mp3", "intro.mp3"], ["a", "b"]),
        (["A/mp3/001001.mp3", "B/mp3/001001.mp3"], ["reciters"]),
        (["A/112.mp3", "A/merged/112001.mp3", "old/112001.mp3"], ["reciters"]),
        (["download/v1/tars/batch_0.tar"], ["download_v1_tars"]),
    ],
)
def test_recordings_that_no_kind_recognizes_are_taken_last(tmp_path, files, expected):
    put(tmp_path, *files)
    assert [source["name"] for source in detect_sources(Store(), str(tmp_path))] == expected


def test_audio_outside_every_source_is_counted(tmp_path):
    put(tmp_path, "a/A/001001.mp3", "music/song.mp3", "music/other.mp3")
    (note,) = outside_notes(Store(), str(tmp_path), detect_sources(Store(), str(tmp_path)))
    assert note.is_warning
    assert note.text.startswith("2 audio files that no source takes: music (2).")


@pytest.mark.parametrize(
    ("table", "audio", "kind"),
    [
        ("path,chapter,verse\nA/112001.mp3,112,1", "A/112001.mp3", "reciters"),
        ("path,chapter,verse,split\nA/112001.mp3,112,1,test", "A/112001.mp3", "crowd"),
        ("path,chapter,verse\n000001.wav,112,1", "000001.wav", "crowd"),
        ("file,text\n112001.wav,Good morning.", "112001.wav", "speech"),
        ("file,text\na.wav,قل هو الله أحد", "a.wav", "crowd"),
        ("file,text\na.wav,ذهبت إلى السوق صباحا", "a.wav", "speech"),
        ("file,text,split\na.wav,قل هو الله أحد,dev", "a.wav", "sentences"),
        ("file,text,split\na.wav,Good morning.,dev", "a.wav", "speech"),
        ("file,duration\na.wav,2.5", "a.wav", "reciters"),
    ],
)
def test_a_tables_columns_and_texts_tell_its_kind(tmp_path, table, audio, kind):
    put(tmp_path, audio)
    put(tmp_path, "table.csv", data=table)
    assert [source["kind"] for source in detect_sources(Store(), str(tmp_path))] == [kind]


@pytest.mark.parametrize(
    ("files", "table", "said"),
    [
        (["episode/1.mp4", "episode/2.mp4"], None, r"2 files: 2 \.mp4.*reciters: .*silent"),
        (["part-0.tar", "all.zip"], None, r"112\.mp3.*part-0\.tar.*`pattern`.*Unpack"),
        (["clips/a.wav"], "name,words\na.wav,hi", r"clips/a\.wav give no.*t\.csv has no header"),
        (["a.wav", "labels.xlsx"], None, "labels.xlsx is not read: save it as CSV"),
        (["a.wav"], "file,sura,aya\n", "t.csv has no row"),
        (["a.wav"], '[\n{\n"file": "a.wav",\n"sura": 1,\n"aya": 1\n}\n]', "t.csv has no header"),
        (["a.wav"], "file,verse,mood\na.wav,1,x", r"neither `text` nor.*file, verse, mood"),
        (["a.wav"], "file,text\na.wav,قل".encode("cp1256"), "`encoding: windows-1256`"),
    ],
)
def test_when_nothing_is_found_it_says_what_it_saw_and_why_not(tmp_path, files, table, said):
    put(tmp_path, *files)
    put(tmp_path, *["t.csv"] * bool(table), data=table)
    with pytest.raises(ConfigError, match=f"(?s)Found nothing.*{said}"):
        detect_sources(Store(), str(tmp_path))


def test_init_shows_what_it_understood(tmp_path, capsys):
    put(tmp_path / "c/studio", "A/112001.mp3", "A/113.mp3", "A/old/1.mp3", "warsh/B/112/001.mp3")
    put(tmp_path / "c/read", "test.tsv", data="client_id\tpath\tsentence\tage\ns\ta.mp3\tHi\t9")
    put(tmp_path / "c/read", "clips/a.mp3")
    init(str(tmp_path / "c"), str(tmp_path / "tahqiq.yaml"), force=False)
    shown = capsys.readouterr().out
    for line in (
        "A: Hafs, 1 file of ayat (112001.mp3 is 112:1), 1 file of surahs (113.mp3 is surah 113)",
        "warsh/B: Warsh, 1 file of ayat (112/001.mp3 is 112:1)",
        "test.tsv: 1 row, 1 audio file, 1 speaker, 1 in test. Columns: client_id as speaker, path",
        "read: Unused columns: age.",
        "A/old (1)",
    ):
        assert line in shown
    assert [s.kind for s in load_config(tmp_path / "tahqiq.yaml").sources] == ["speech", "reciters"]


def test_the_real_folders(shared):
    found = [kinds(shared / name) for name in ("reciters", "crowd", "droid", "")]
    assert found == [["reciters"], ["crowd"], [], []]
