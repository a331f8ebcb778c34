"""Recitation is found however its folders are laid out, and no recording goes untold."""

import re
from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.config import parse_config
from tahqiq.core.errors import ConfigError
from tahqiq.core.names import is_audio
from tahqiq.pipeline.detect import detect_sources, outside_notes
from tahqiq.pipeline.project import Project
from tahqiq.sources import folders
from tahqiq.store import Store
from tests.builders import encoded, make_config
from tests.end_to_end.harness import rows_of
from tests.labels.builders import SCRIPTED, recited
from tests.pipeline.builders import only_dataset, prepare
from tests.sources.builders import Run, detected, put

EVERYAYAH_TAKES = ["replaced", "notclear", "merged", "new", "original", "glitches", "PageMp3s"]


def claims(run):
    return {c.id: (c.speaker, c.claim.sura, c.claim.aya) for c in run.clips() if not c.rejection}


@pytest.mark.parametrize(
    "name",
    [
        *("112/001", "112_001", "112-1", "Surah 112/ayah_01", "112/112001", "112 Ikhlas/1"),
        *("s112a1", "Surah 112 - Ayah 1", "Husary_112001", "112001 (1)", "١١٢_١", "سورة 112/آية 1"),
        *("Juz 30/112001", "juz_30/112/001", "Al-Ikhlas/112001", "الإخلاص/112_001"),
    ],
)
def test_the_usual_names_of_an_ayah_are_read_with_no_config(tmp_path, name):
    put(tmp_path / "corpus", f"A/{name}.mp3", f"B/{name}.wav")
    assert claims(detected(tmp_path)) == {f"src/{who}/{name}": (who, 112, 1) for who in "AB"}
    assert claims(detected(tmp_path, "corpus/A")) == {f"src/A/{name}": ("A", 112, 1)}


@pytest.mark.parametrize("name", ["112/112", "Juz 30/112", "112/recording"])
def test_a_whole_surah_may_lie_in_a_folder_too(tmp_path, name):
    put(tmp_path / "corpus", f"A/{name}.mp3")
    assert claims(detected(tmp_path)) == {f"src/A/{name}": ("A", 112, None)}


@pytest.mark.parametrize(
    "files",
    [
        ["1/001001.mp3", "2/001001.mp3"],
        ["02 - Husary/112.mp3", "03 - Alafasy/112.mp3"],
        ["Yusuf/012001.mp3", "Maryam/019001.mp3"],
        ["new/001001.mp3", "original/001001.mp3"],
        ["Juz Amma - Husary/112.mp3", "Juz Tabarak - Alafasy/067.mp3"],
        ["Surah 36 Husary/036001.mp3", "Surah 36 Alafasy/036001.mp3"],
        ["hafs sets/Juz 30 Husary/112001.mp3", "hafs sets/Juz 30 Alafasy/113001.mp3"],
    ],
)
def test_reciters_who_are_named_like_something_else_stay_apart(tmp_path, files):
    put(tmp_path / "corpus", *files)
    assert {c.speaker for c in Run(tmp_path).clips()} == {f.rpartition("/")[0] for f in files}


@pytest.mark.parametrize(
    "splits",
    [
        {"train/A": None, "Test/B": "test", "dev/C": "valid", "Dev Khan": None},
        {"train/A": None, "test/B": "test"},
        {"A/train": None, "A/test_set": "test"},
        {"train": None, "test": "test"},
        {"A": None, "test": None},
    ],
)
def test_reciters_in_a_folder_named_for_a_split_are_held_out(tmp_path, splits):
    put(tmp_path / "corpus", *(f"{folder}/112001.mp3" for folder in splits))
    sources = detect_sources(Store(), str(tmp_path / "corpus"))
    clips = [clip for source in sources for clip in Run(tmp_path, path=source["path"]).clips()]
    assert {clip.blob.path: clip.split for clip in clips} == {
        f"{tmp_path}/corpus/{folder}/112001.mp3": split for folder, split in splits.items()
    }


def test_reciters_are_read_at_any_depth_up_to_the_limit(tmp_path, monkeypatch):
    put(tmp_path / "corpus", "A/001001.mp3", "a/b/c/d/e/f/X/112.mp3", "sets/warsh/Y/112/1.mp3")
    found = {clip.speaker: clip.claim.riwaya for clip in Run(tmp_path).clips()}
    assert found == {"A": "hafs", "a/b/c/d/e/f/X": "hafs", "sets/warsh/Y": "warsh"}
    monkeypatch.setattr(folders, "MAX_FOLDER_DEPTH", 6)
    with pytest.raises(ConfigError, match="f/X is past the limit of 6 folders"):
        Run(tmp_path).source.names()


@pytest.mark.parametrize("path", ["corpus", "corpus/warsh", "corpus/warsh/W", "corpus/H"])
def test_other_takes_under_a_reciter_are_passed_over_and_named(tmp_path, path):
    for reciter in ("warsh/W", "H"):
        names = (f"{take}/001001.mp3" for take in EVERYAYAH_TAKES)
        put(tmp_path / "corpus" / reciter, "001001.mp3", *names)
    run = detected(tmp_path, path)
    assert set(run.source.names()) <= {"H", "warsh/W"}
    assert all(f"{take} (1)" in run.notes() for take in EVERYAYAH_TAKES)
    assert "!" not in run.notes()


def test_any_other_folder_under_a_reciter_is_a_warning_until_it_is_named(tmp_path):
    put(tmp_path / "corpus", "A/001001.mp3", "A/001002.mp3", "A/second try/001001.mp3")
    assert Run(tmp_path).notes().startswith("!Passed over: 1 audio file in folders inside")
    assert Run(tmp_path, riwaya={"A/second try": "hafs"}).source.names() == ["A", "A/second try"]
    assert "!Reciters inside a reciter" in Run(tmp_path, path="corpus/A").notes()


def test_other_corpora_and_what_the_config_leaves_out_are_counted(tmp_path):
    put(tmp_path / "corpus", "A/001001.mp3", "A/002001.mp3", "B/001001.mp3", ".trash/x/1.mp3")
    put(tmp_path / "corpus", "tlog/00001/a.wav", "talks/clips/b.wav")
    put(tmp_path / "corpus", "talks/t.csv", data="file,text\nb.wav,Hello")
    told = Run(tmp_path, reciters=["A"], surahs=[1]).notes()
    for group in (
        "out: A (1), B (1)",
        "folders: .trash (1)",
        "name: tlog/00001 (1)",
        "labels: talks (1)",
    ):
        assert group in told
    sources = [("studio", "reciters", "corpus"), ("talks", "speech", "corpus/talks")]
    given = [{"name": name, "kind": kind, "path": path} for name, kind, path in sources]
    assert "talks (1)" not in str(Project(parse_config({"sources": given}, str(tmp_path))).notes())


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("{sura}/{reciter}/{aya}.mp3", "warsh/112/X/2.MP3", ("warsh/X/112/X/2", "warsh/X", 112, 2)),
        ("{reciter}_{ayah}of{surah}", "A_B_2of112.wav", ("A_B/A_B_2of112", "A_B", 112, 2)),
        ("{reciter}/**/t{aya:02}{sura}-*", "A/x/y/t02112-b.mp3", ("A/x/y/t02112-b", "A", 112, 2)),
        ("track*_{sura}.mp3", "A/track7_112.mp3", ("A/track7_112", "A", 112, None)),
        ("{reciter}/*", "A/112.mp3", ("A/112", "A", None, None)),
    ],
)
def test_a_pattern_serves_any_other_names(tmp_path, pattern, name, expected):
    put(tmp_path / "corpus", name, "stray.mp3")
    run = Run(tmp_path, pattern=pattern)
    assert claims(run) == {f"src/{expected[0]}": expected[1:]}
    assert "!Passed over: 1 audio file that the source's `pattern`" in run.notes()


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("{verse}.mp3", "use {reciter}, {sura}"),
        ("{aya}.mp3", "needs {sura}"),
        ("{sura.mp3", "brace"),
        ("x{sura}.mp3", "(?s)has nothing.*does not match.*A \\(1\\)"),
    ],
)
def test_a_pattern_that_cannot_serve_is_refused(tmp_path, pattern, said):
    put(tmp_path / "corpus", "A/112.mp3")
    with pytest.raises(ConfigError, match=said):
        Project(Run(tmp_path, pattern=pattern).config).partitions()


def test_a_cut_never_takes_the_id_of_a_file(tmp_path):
    put(tmp_path / "corpus", "R/112.wav", "R/112/112001.wav", "warsh/X.wav", "warsh/X/001002.wav")
    ids = {clip.id for clip in Run(tmp_path).clips()}
    assert {"src/R/112.wav", "src/R/112/112001", "src/warsh/X.wav", "src/warsh/X/001002"} == ids
    assert not any(other.startswith(f"{id_}/") for id_ in ids for other in ids)


@pytest.mark.parametrize("kind", ["reciters", "crowd"])
def test_clips_with_no_labels_at_all_are_identified(tmp_path, kind):
    put(tmp_path / "corpus", "voice memo.wav", data=encoded(recited(113, 2)))
    put(tmp_path / "corpus", "rec_0007.wav", data=encoded(recited(105, 4)))
    prepare(project := Project(make_config(tmp_path, kind, listen={"aligner": SCRIPTED})))
    only_dataset(project).publish()
    rows = rows_of(project.config.output).values()
    assert detected(tmp_path).config.sources[0].kind == "reciters"
    assert sorted((row["sura"], row["aya"]) for row in rows) == [(105, 4), (113, 2)]


FOLDERS = [
    *("112", "Surah 113", "114 An-Nas", "Al-Ikhlas", "Juz 30", "7", "mp3", "64kbps", "murattal"),
    *("old", "merged", "new", ".trash", "__MACOSX", "warsh", "English", "extra"),
]
FILES = [
    *("112001.mp3", "112001.wav", "113_002.mp3", "001.mp3", "112.mp3", "ayah_02.ogg", "mp3.mp3"),
    *("take.m4a", "112000.mp3", "._112001.mp3", "notes.txt"),
]
PATHS = st.builds(
    lambda top, way, file: "/".join([top, *way, file]),
    st.sampled_from(["Husary", "Alafasy", "warsh/Yassin"]),
    st.lists(st.sampled_from(FOLDERS), max_size=3),
    st.sampled_from(FILES),
)


@given(st.sets(PATHS, min_size=1, max_size=12), st.sampled_from([[], [112]]))
def test_each_file_is_kept_rejected_or_passed_over_and_no_reciters_merge(
    tmp_path_factory, names, surahs
):
    top = tmp_path_factory.mktemp("tree")
    put(top / "corpus", *names, "Husary/112004.mp3")
    found = [name for name in {*names, "Husary/112004.mp3"} if is_audio(name.split("/")[-1])]
    run = Run(top, surahs=surahs)
    clips = run.clips()
    passed_over = re.findall(r"Passed over: (\d+) audio", run.notes())
    assert len({clip.blob.path for clip in clips}) + sum(map(int, passed_over)) == len(found)
    assert len({clip.id for clip in clips}) == len({clip.blob.path for clip in clips}) == len(clips)
    assert not any(other.id.startswith(f"{clip.id}/") for clip in clips for other in clips)
    assert_apart(clips)


@given(st.sets(PATHS.filter(lambda name: name.endswith("mp3")), min_size=2, max_size=6))
def test_that_holds_with_no_config_too(tmp_path_factory, names):
    top = tmp_path_factory.mktemp("tree")
    put(top, *names, "Sudais/112.mp3")
    sources = detect_sources(Store(), str(top))
    runs = [Run(top, path=source["path"]) for source in sources]
    clips = [clip for run in runs for clip in run.clips()]
    told = [*(run.notes() for run in runs), *map(str, outside_notes(Store(), str(top), sources))]
    passed_over = sum(map(int, re.findall(r"(\d+) audio file", " ".join(told))))
    assert len(clips) + passed_over == 1 + sum(is_audio(name.split("/")[-1]) for name in names)
    assert_apart(clips)


def assert_apart(clips):
    people = defaultdict(set)
    for clip in clips:
        people[clip.speaker].add(re.search("Husary|Alafasy|Yassin|Sudais", clip.blob.path)[0])
    assert all(len(own) == 1 for own in people.values()), people
