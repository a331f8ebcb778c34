import errno
import os

import pytest

from tahqiq.config.partitions import Partition
from tahqiq.core.clips import Claim, Riwaya
from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.store import Store
from tests.sources.builders import Run, md5, notes, put, reasons, sha256


def test_a_file_becomes_a_clip_with_its_claim(tmp_path):
    put(tmp_path / "corpus/warsh/X", "002255.MP3")
    (clip,) = Run(tmp_path).clips()
    assert (clip.id, clip.speaker) == ("src/warsh/X/002255", "warsh/X")
    assert clip.claim == Claim(riwaya=Riwaya.WARSH, sura=2, aya=255)
    assert (clip.sha256, clip.rejection) == (sha256("002255.MP3"), None)


def test_a_name_claims_a_surah_only_where_it_plainly_gives_one(tmp_path):
    surahs = ["112", "s112", "112 - Al-Ikhlas", "Surah 112", "112_الإخلاص", "١١٢", "سورة ۱۱۲"]
    surahs += ["Husary - Sourate_112", "[112] ikhlas_64kbps"]
    others = [
        "juz_30",
        "30 Juz",
        "page 604",
        "taraweeh",
        "112-114",
        "115",
        "0",
        "tapes 2",
        "٣٠ جزء",
    ]
    put(tmp_path / "corpus/warsh/X", *(f"{stem}.m4a" for stem in surahs + others))
    claims = {clip.id: clip.claim for clip in Run(tmp_path).clips() if not clip.rejection}
    assert claims == {
        f"src/warsh/X/{stem}": Claim(riwaya=Riwaya.WARSH, sura=112 if stem in surahs else None)
        for stem in surahs + others
    }
    assert len(Run(tmp_path, surahs=[1]).clips()) == len(others)


@pytest.mark.parametrize("path", ["corpus", "corpus/A"])
def test_a_surahs_folder_of_numbered_ayat_is_its_reciters(tmp_path, path):
    put(tmp_path / "corpus/A", "36/2.mp3", "36/10.mp3")
    lines = "".join(f"{md5(name)}  {name}\n" for name in ("36/2.mp3", "36/3.mp3", "1.mp3"))
    put(tmp_path / "corpus/A", "MD5SUMS", data=lines)
    result = Run(tmp_path, path=path).verify("A")
    claims = {clip.id: (clip.claim.sura, clip.claim.aya) for clip in result.rows}
    assert claims == {"src/A/36/2": (36, 2), "src/A/36/10": (36, 10)}
    assert "1.mp3, 36/3.mp3" in notes(result)["Missing files"].text
    put(tmp_path / "numbered", "2/1.mp3", "2/114.mp3")
    assert Run(tmp_path, path="numbered").source.names() == ["2"]


@pytest.mark.parametrize("path", ["corpus", "corpus/qalun", "corpus/qalun/X"])
def test_a_folder_has_the_riwaya_that_its_place_suggests(tmp_path, path):
    put(tmp_path / "corpus/qalun/X", "112.mp3")
    (clip,) = Run(tmp_path, path=path).clips()
    assert (clip.id, clip.claim.riwaya) == ("src/qalun/X/112", "qalun")
    (told,) = Run(tmp_path, path=path, riwaya={clip.speaker: "Ad-Doori"}).clips()
    assert told.claim.riwaya == "duri"


def test_a_reciters_joined_copies_are_no_second_reciter(tmp_path):
    put(tmp_path / "corpus/A", "001001.mp3", "PageMp3s/Page001.mp3", "merged/001.mp3")
    assert Run(tmp_path).source.names() == ["A"]
    kept = [clip.id for clip in Run(tmp_path, path="corpus/A").clips() if not clip.rejection]
    assert kept == ["src/A/001001"]


def test_every_audio_file_is_an_item_and_the_rest_are_counted(tmp_path):
    expected = {
        "001001.mp3": None,
        "001002.Opus": None,
        "110999.wav": None,
        "002000.mp3": "formula_only",
        "Bismillah.mp3": "formula_only",
        "audhubillah.mp3": "formula_only",
        "001001 (1).mp3": None,
        "1001.mp3": None,
    }
    others = ["._001001.mp3", ".DS_Store", "Thumbs.db", "readme.txt", "old/001001.mp3"]
    put(tmp_path / "corpus/A", *expected, *others)
    result = (run := Run(tmp_path)).verify("A")
    assert reasons(result.rows) == expected
    assert "Ignored 3 files" in notes(result)["Litter"].text
    assert "readme.txt" in notes(result)["Other files"].text
    assert "A/old (1)" in run.notes()
    assert "8 of 8 files are unverified" in notes(result)["Unverified"].text
    assert not any(note.is_warning for note in result.notes)


def test_only_folders_of_current_audio_are_reciters(tmp_path):
    folders = ["R10", "R2", "R2/mistakes", "warsh/W", "warsh/zips", "Old", "__MACOSX", "hafs/H"]
    put(tmp_path / "corpus", *(f"{folder}/001001.mp3" for folder in folders), "docs/a.txt")
    assert Run(tmp_path).source.names() == ["R2", "R10", "hafs/H", "warsh/W"]


@pytest.mark.parametrize("path", ["corpus", "corpus/warsh", "corpus/warsh/W"])
def test_the_id_is_the_same_whichever_level_is_named(tmp_path, path):
    put(tmp_path / "corpus/warsh/W", "001001.mp3", "old/001001.mp3")
    (clip,) = Run(tmp_path, path=path).clips()
    assert (clip.id, clip.claim.riwaya) == ("src/warsh/W/001001", Riwaya.WARSH)


def test_audio_beside_the_reciters_is_not_lost(tmp_path):
    put(tmp_path / "corpus", "intro.mp3", "corpus/001001.mp3", "warsh/001002.mp3")
    assert reasons(Run(tmp_path).clips()) == {
        "intro.mp3": None,
        "001001.mp3": None,
        "001002.mp3": None,
    }


def test_a_translation_is_listed_and_kept_only_once_its_riwaya_is_set(tmp_path):
    put(tmp_path / "corpus", "A/001001.mp3", "English/X/001001.mp3")
    result = Run(tmp_path).verify("English/X")
    assert reasons(result.rows) == {"001001.mp3": "unrecognized"}
    assert notes(result)["Translation"].is_warning
    _, clip = Run(tmp_path, riwaya={"English/X": "hafs"}).clips()
    assert (clip.id, clip.rejection) == ("src/English/X/001001", None)


def test_odd_folder_names_keep_their_true_name(tmp_path):
    names = ["a.b", "a,b", "a|b", "a b", "a%2Cb", "الحصري", "<b>=1+1"]
    put(tmp_path / "corpus", *(f"{name}/001001.mp3" for name in names))
    run = Run(tmp_path)
    assert {clip.speaker for clip in run.clips()} == set(names)
    keys = {Partition(run.config.sources[0], name).key for name in run.source.names()}
    assert {Partition.from_key(run.config, key).name for key in keys} == set(names)


def test_files_with_one_stem_get_distinct_ids(tmp_path):
    put(tmp_path / "corpus/A", "001001.flac", "001001.mp3", "001001.flac.mp3")
    assert [clip.id for clip in Run(tmp_path).clips()] == [
        "src/A/001001.flac",
        "src/A/001001.flac.mp3",
        "src/A/001001",
    ]


def test_the_config_selects_and_overrides(tmp_path):
    put(tmp_path / "corpus", "A/001001.mp3", "A/002001.mp3", "B/001001.mp3")
    (clip,) = Run(tmp_path, reciters=["A"], surahs=[2], riwaya={"A": "Warsh"}).clips()
    assert (clip.id, clip.claim.riwaya) == ("src/A/002001", Riwaya.WARSH)


@pytest.mark.parametrize(
    "settings",
    [
        {"reciters": ["yassin"]},
        {"riwaya": {"warsh/Yasin_64kbps": "hafs"}},
        {"numbering": {"Yassin_64kbps": "hafs"}},
    ],
)
def test_a_name_that_matches_no_folder_suggests_the_right_one(tmp_path, settings):
    put(tmp_path / "corpus", "Husary/001001.mp3", "warsh/Yassin_64kbps/001001.mp3")
    with pytest.raises(ConfigError, match="Did you mean 'warsh/Yassin_64kbps'"):
        Run(tmp_path, **settings).source.names()


def test_a_list_rejects_what_differs_and_reports_what_is_absent(tmp_path):
    lines = [f"{md5(n)} *A/{n}\n" for n in ("001001.mp3", "001002.mp3", "001003.mp3")]
    put(tmp_path / "corpus/A", "001001.mp3", "001004.mp3")
    put(tmp_path / "corpus/A", "001002.mp3", data="cut")
    put(tmp_path / "corpus/A", "000_checksum.md5", data="".join(lines))
    result = Run(tmp_path).verify("A")
    assert reasons(result.rows) == {
        "001001.mp3": None,
        "001002.mp3": "checksum",
        "001004.mp3": None,
    }
    assert "001003.mp3" in notes(result)["Missing files"].text
    assert notes(result)["Missing files"].is_warning
    assert "1 of 3" in notes(result)["Unverified"].text


def test_surahs_that_were_never_fetched_are_no_warning(tmp_path):
    put(tmp_path / "corpus/A", "001001.mp3")
    lines = [f"{md5(name)}  {name}\n" for name in ("001001.mp3", "002001.mp3")]
    put(tmp_path / "corpus/A", "000_checksum.md5", data="".join(lines))
    assert not notes(Run(tmp_path).verify("A"))["Missing files"].is_warning
    assert not Run(tmp_path, surahs=[1]).verify("A").notes


def test_one_list_at_the_top_covers_every_reciter(tmp_path):
    put(tmp_path / "corpus", "A/001001.mp3", "warsh/B/001001.mp3")
    lines = f"{sha256('A/001001.mp3')}  ./A/001001.mp3\n{sha256('')}  ./warsh/B/001001.mp3\n"
    put(tmp_path / "corpus", "SHA256SUMS", data=lines)
    run = Run(tmp_path)
    assert [c.rejection and c.rejection.reason for c in run.clips()] == [None, "checksum"]
    assert not run.verify("A").notes


def test_a_link_to_nothing_and_a_name_that_is_not_utf8_are_rejected_alone(tmp_path):
    put(tmp_path / "corpus", "A/001001.mp3", os.fsdecode(b"A/\xe9.mp3"))
    put(tmp_path / "corpus", os.fsdecode(b"B\xe9/001003.mp3"))
    (tmp_path / "corpus/A/001002.mp3").symlink_to("gone")
    details = {clip.id: clip.rejection and clip.rejection.detail for clip in Run(tmp_path).clips()}
    assert details["src/A/001001"] is None
    assert "Cannot read" in details["src/A/001002"]
    assert "not UTF-8" in details["src/A/\\xe9"]
    assert "not UTF-8" in details["src/B\\xe9/001003"]


def test_a_folder_that_cannot_be_listed_fails_alone(tmp_path):
    class Forbidding(Store):  # File modes do not bind root, who runs CI.
        def list(self, folder):
            if folder.endswith("/B"):
                raise PermissionError(errno.EACCES, "Permission denied")
            return super().list(folder)

    put(tmp_path / "corpus", "A/001001.mp3", "B/001001.mp3")
    run = Run(tmp_path, store=Forbidding())
    assert run.source.names() == ["A", "B"]
    assert reasons(run.verify("A").rows) == {"001001.mp3": None}
    with pytest.raises(BadInputError, match="corpus/B: Permission denied"):
        run.verify("B")


def test_the_real_folders(tmp_path, shared):
    clips = Run(tmp_path, path=shared / "reciters").clips()
    assert {clip.blob.path for clip in clips} == set(map(str, (shared / "reciters").rglob("*.mp3")))
    assert all(bool(clip.rejection) == clip.id.endswith("000") for clip in clips)
