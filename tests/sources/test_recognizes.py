import pytest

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


def test_the_real_folders(shared):
    found = [kinds(shared / name) for name in ("reciters", "crowd", "droid", "")]
    assert found == [["reciters"], ["crowd"], [], []]
