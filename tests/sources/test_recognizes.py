import pytest

from tahqiq.core.errors import ConfigError
from tahqiq.pipeline.detect import detect_sources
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
    put_parquet(top / "iqra_hub/dev-0.parquet", [{"audio": b"x", "sentence": "words"}])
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
        (["tapes/A/taraweeh.m4a"], ["tapes"]),
        (["a/A/001001.mp3", "b/A/112.mp3", "music/song.mp3", "intro.mp3"], ["a", "b"]),
        (["clips/a.wav", "clips/validated.tsv"], []),
        (["episode/1.mp4", "episode/2.mp4"], []),
    ],
)
def test_recordings_that_no_kind_recognizes_are_taken_last(tmp_path, files, expected):
    put(tmp_path, *files)
    if expected:
        assert [source["name"] for source in detect_sources(Store(), str(tmp_path))] == expected
    else:
        with pytest.raises(ConfigError, match=r"Found nothing.*112\.mp3"):
            detect_sources(Store(), str(tmp_path))


def test_the_real_folders(shared):
    found = [kinds(shared / name) for name in ("reciters", "crowd", "droid", "")]
    assert found == [["reciters"], ["crowd"], [], []]
