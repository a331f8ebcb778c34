"""Each layout of speech gives, with no config, what its own tool reads."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest

from tahqiq.core.errors import BadInputError, ConfigError
from tahqiq.export.formats import FORMATS, export_dataset
from tahqiq.pipeline import detect
from tahqiq.pipeline.project import Project
from tahqiq.sources.tables import label_files
from tahqiq.sources.tables.layouts import sidecars
from tahqiq.store import Store
from tests.builders import babble, encoded, make_config
from tests.pipeline.builders import publish
from tests.sources.builders import Run, detected, jsonl, put, put_parquet, reasons

AYAH = "قل هو الله أحد"


def seen(clips):
    """What was read of each clip that is kept: file, start, end, text, speaker and split."""
    return {
        (
            Path(c.blob.path).name,
            *((c.origin.start, c.origin.end) if c.origin else (None, None)),
            *(c.claim.text, c.speaker, c.split),
        )
        for c in clips
        if not c.rejection
    }


def details(clips):
    return " ".join(clip.rejection.detail for clip in clips if clip.rejection)


def kinds(path):
    return {source["name"]: source["kind"] for source in detect.detect_sources(Store(), str(path))}


def as_lhotse_reads(recordings, supervisions, split):
    files = {each.id: Path(each.sources[0].source).name for each in recordings}
    return {
        (files[s.recording_id], s.start, round(s.end, 3), s.text, s.speaker, split)
        for s in supervisions
    }


def whole(rows):
    return {(file, None, None, *rest) for file, _, _, *rest in rows}


@pytest.fixture
def manifests(tmp_path):
    """Two talks of two speakers each, as Lhotse holds them."""
    from lhotse import Recording, RecordingSet, SupervisionSegment, SupervisionSet

    made = {}
    for seed, split in enumerate(("train", "test")):
        put(tmp_path, f"corpus/wav/talk{seed}.wav", data=encoded(babble(3, seed)))
        recording = Recording.from_file(tmp_path / f"corpus/wav/talk{seed}.wav")
        turns = [
            SupervisionSegment(
                f"s{seed}{n}-u", recording.id, 1.5 * n, 1.25, text=text, speaker=f"s{seed}{n}"
            )
            for n, text in enumerate(['He said "no", twice.', "Ça va"])
        ]
        made[split] = RecordingSet([recording]), SupervisionSet(turns)
    return made


@pytest.mark.parametrize(
    "form", ["kaldi", "supervisions.jsonl", "cuts.jsonl.gz", "trimmed", "both"]
)
def test_what_lhotse_wrote_is_read_as_lhotse_reads_it_even_after_a_move(tmp_path, manifests, form):
    from lhotse import CutSet
    from lhotse.kaldi import export_to_kaldi

    expected, folder = set(), tmp_path / "corpus/prepared"
    folder.mkdir()
    for split, (recordings, supervisions) in manifests.items():
        expected |= as_lhotse_reads(recordings, supervisions, split)
        cuts = CutSet.from_manifests(recordings, supervisions)
        if form == "kaldi":
            export_to_kaldi(recordings, supervisions, folder / split)
        if form in ("cuts.jsonl.gz", "trimmed"):
            cuts = cuts.trim_to_supervisions() if form == "trimmed" else cuts
            cuts.to_file(folder / f"talks_cuts_{split}.jsonl.gz")
        if form in ("supervisions.jsonl", "both"):
            recordings.to_file(folder / f"talks_recordings_{split}.jsonl")
            supervisions.to_file(folder / f"talks_supervisions_{split}.jsonl")
        if form == "both":
            cuts.to_file(folder / f"talks_cuts_{split}.jsonl")
    if form in ("supervisions.jsonl", "both"):
        folder.rename(folder.with_name("manifests"))
    assert seen(detected(tmp_path).clips()) == expected
    (tmp_path / "corpus").rename(tmp_path / "moved")
    assert seen(clips := detected(tmp_path, "moved").clips()) == expected
    assert len(clips) == 4


def test_a_cut_whose_file_does_not_hold_its_sound_is_rejected(tmp_path, manifests):
    from lhotse import CutSet

    (cut,) = CutSet.from_manifests(*manifests["train"])
    stereo = cut.to_dict()
    stereo["recording"]["sources"][0]["channels"] = [0, 1]
    odd = [cut.perturb_speed(1.1).to_dict(), cut.pad(5).to_dict(), stereo, {"type": "MonoCut"}]
    put(tmp_path, "corpus/cuts.jsonl", data=jsonl(*odd))
    clips = detected(tmp_path).clips()
    assert not seen(clips)
    for cause in ("augmented", "mixed or padded", "one channel of several", "not as Lhotse writes"):
        assert cause in details(clips)


def test_the_real_kaldi_folder_from_its_top_or_its_data_folder(tmp_path, shared):
    from lhotse.kaldi import load_kaldi_text_mapping

    top = shared / "speech/kaldi"
    files, texts, speakers = (
        load_kaldi_text_mapping(top / "train" / name) for name in ("wav.scp", "text", "utt2spk")
    )
    expected = {(Path(files[u]).name, None, None, texts[u], speakers[u], "train") for u in texts}
    assert len(expected) == 26
    assert seen(detected(tmp_path, top).clips()) == expected
    for path in ("train", "train/wav.scp"):
        assert seen(detected(tmp_path, top / path).clips()) == {(*r[:-1], None) for r in expected}
    assert kinds(shared / "speech") == {"common_voice": "speech", "kaldi": "speech"}


def test_a_command_in_wav_scp_is_never_run_and_the_message_says_so(tmp_path):
    data, ran = tmp_path / "corpus/data/train", tmp_path / "ran"
    put(tmp_path, "corpus/wav/a.wav")
    put(data, "text", data="a One\nb Two\nc Three\n")
    put(data, "wav.scp", data=f"a wav/a.wav\nb touch {ran} |\nc all.ark:17\n")
    clips = detected(tmp_path).clips()
    assert seen(clips) == {("a.wav", None, None, "One", None, "train")}
    assert "is a command, and Tahqiq never runs one" in details(clips)
    assert "a place in an archive" in details(clips)
    put(data, "wav.scp", data=f"a touch {ran} |\n")
    with pytest.raises(BadInputError, match="never runs one"):
        detected(tmp_path).clips()
    assert not ran.exists()


def test_a_manifest_reaches_audio_outside_its_folder_and_nothing_else_there(tmp_path):
    put(tmp_path / "elsewhere", "a.wav", "b.wav", "notes.txt")
    rows = [
        {"audio_filepath": str(tmp_path / "elsewhere/a.wav"), "offset": 1, "duration": 2},
        {"audio_filepath": str(tmp_path / "elsewhere/notes.txt")},
        {"audio_filepath": "C:\\Users\\me\\corpus\\wavs\\c.wav", "duration": 2},
    ]
    put(tmp_path, "corpus/wavs/c.wav", "corpus/settings.json")
    put(tmp_path, "corpus/dev_manifest.json", data=jsonl(*(row | {"text": "Hi"} for row in rows)))
    for path in ("corpus", "corpus/dev_manifest.json"):
        clips = detected(tmp_path, path).clips()
        assert seen(clips) == {
            ("a.wav", 1, 3, "Hi", None, "valid"),
            ("c.wav", None, None, "Hi", None, "valid"),
        }
        assert [(Path(c.blob.path).name, c.sha256) for c in clips if c.rejection] == [
            ("notes.txt", None)
        ]


def test_librispeech_is_read_as_lhotses_recipe_reads_it(tmp_path):
    from lhotse.recipes.librispeech import parse_utterance

    top, expected = tmp_path / "corpus/LibriSpeech", set()
    chapters = [("train-clean-100", 19, 198), ("train-clean-100", 26, 49), ("dev-other", 84, 12)]
    splits = ("train", "train", "valid")
    for (subset, speaker, chapter), split in zip(chapters, splits, strict=True):
        folder, line = top / f"{subset}/{speaker}/{chapter}", f"{speaker}-{chapter}-0001 IT'S ME"
        put(folder, f"{line.split()[0]}.flac", data=encoded(babble(1, chapter), format="FLAC"))
        put(folder, f"{speaker}-{chapter}.trans.txt", data=line)
        recording, said = parse_utterance(top / subset, line, {})
        expected |= whole(as_lhotse_reads([recording], [said], split))
    put(top, "SPEAKERS.TXT", "README.TXT")
    run = detected(tmp_path, "corpus/LibriSpeech")
    assert seen(run.clips()) == expected
    assert run.source.names() == ["dev-other/transcripts", "train-clean-100/transcripts"]
    assert kinds(tmp_path / "corpus") == {"LibriSpeech": "speech"}
    assert len(seen(detected(top, "dev-other").clips())) == 1
    assert len(seen(detected(top, "dev-other/84/12").clips())) == 1


def test_ljspeech_is_read_as_lhotses_recipe_reads_it(tmp_path):
    from lhotse.recipes.ljspeech import prepare_ljspeech

    lines = ['LJ001-0001|"In 1455, he said|"In fourteen fifty-five, he said', "LJ001-0002|No.|No."]
    for seed, line in enumerate(lines):
        put(tmp_path, f"corpus/wavs/{line[:10]}.wav", data=encoded(babble(1, seed)))
    put(tmp_path, "corpus/metadata.csv", data="\n".join(lines))
    read = prepare_ljspeech(tmp_path / "corpus")
    expected = whole(as_lhotse_reads(read["recordings"], read["supervisions"], None))
    assert seen(detected(tmp_path).clips()) == expected
    put(tmp_path, "corpus/metadata.csv", data="LJ001-0001|ann|This is how Piper has it.")
    assert seen(detected(tmp_path).clips()) == {
        ("LJ001-0001.wav", None, None, "This is how Piper has it.", "ann", None)
    }


@pytest.mark.parametrize(
    "line",
    ['a,"Oh, ""no""","Oh, no"', 'a;"Oh, ""no"""', 'a\t"Oh, ""no"""\t', '"a"|"Oh, ""no"""|"Oh"|'],
)
def test_ljspeech_as_a_spreadsheet_saves_it(tmp_path, line):
    put(tmp_path, "corpus/wavs/a.wav")
    put(tmp_path, "corpus/metadata.csv", data=line)
    assert seen(detected(tmp_path).clips()) == {("a.wav", None, None, 'Oh, "no"', None, None)}


def test_spontaneous_speech_leaves_out_what_is_reported_or_not_validated(tmp_path):
    splits = {"a": "train", "b": "dev", "c": "unassigned", "d": "test"}
    rows = "".join(f's{n}\t{n}.mp3\tWhy?\t"Well, um\t{split}\n' for n, split in splits.items())
    put(tmp_path / "corpus/audios", *(f"{name}.mp3" for name in "abcde"))
    header = "client_id\taudio_file\tprompt\ttranscription\tsplit\n"
    put(tmp_path, "corpus/ss-corpus-en.tsv", data=header + rows)
    reports = "client_id\taudio_file\treason\nx\td.mp3\tother\nx\te.mp3\toffensive_speech\n"
    put(tmp_path, "corpus/ss-reported-audios-en.tsv", data=reports)
    clips = detected(tmp_path).clips()
    assert seen(clips) == {
        ("a.mp3", None, None, '"Well, um', "sa", "train"),
        ("b.mp3", None, None, '"Well, um', "sb", "valid"),
    }
    assert [reasons(clips)[f"{name}.mp3"] for name in "cde"] == ["excluded"] * 3
    assert "reports it as 'offensive_speech'" in details(clips)


def test_texts_beside_their_recordings(tmp_path):
    top = tmp_path / "corpus"
    put(top, "ann/wavs/a.wav", "ann/wavs/none.wav", "test/bob/test.wav", "c.mp3", "d.mp3", "e.wav")
    put(top, "ann/wavs/a.lab", data="\ufeffOne  two\r\n".encode("utf-16-le"))
    put(top, "test/bob/test.txt", data="Three")
    put(top, "c.en.srt", data="1\n00:00:01,000 --> 00:00:02,500\n<i>Four</i>\nfive\n")
    put(top, "d.mp3.txt", data=b"caf\xe9")
    put(top, "e.TXT", data="0 46797 She had your dark suit")
    clips = detected(tmp_path).clips()
    assert seen(clips) == {
        ("a.wav", None, None, "One two", "ann", None),
        ("test.wav", None, None, "Three", "bob", "test"),
        ("c.mp3", 1, 2.5, "Four five", None, None),
    }
    assert [reasons(clips)[name] for name in ("none.wav", "d.mp3", "e.wav")] == ["no_label"] * 3
    for cause in ("no text file beside it", "not UTF-8", "start with times"):
        assert cause in details(clips)


def test_a_chapter_keeps_its_whole_text_up_to_the_limit(tmp_path, monkeypatch):
    text = "CHAPTER I\n\n" + " ".join(f"word{n}" for n in range(40_000))
    put(tmp_path, "corpus/chapter_01.mp3")
    put(tmp_path, "corpus/chapter_01.txt", data=text.replace("\n", "\r\n"))
    (clip,) = detected(tmp_path).clips()
    assert (clip.claim.text, clip.rejection) == (text, None)
    monkeypatch.setattr(sidecars, "MAX_SIDECAR_BYTES", 100_000)
    assert "past the limit" in details(Run(tmp_path, "speech").clips())


def test_speech_with_no_text_goes_on_to_be_transcribed_unless_labels_were_not_read(
    tmp_path, monkeypatch
):
    put(tmp_path / "corpus", "ann/01.mp3", "ann/02.mp3", "bob/01.mp3", "ann/01.txt")
    for is_recitation, kind in ((True, "reciters"), (None, "reciters"), (False, "speech")):
        monkeypatch.setattr(detect, "sounds_like_recitation", lambda *_, said=is_recitation: said)
        assert kinds(tmp_path / "corpus") == {kind: kind}
    assert seen(detected(tmp_path).clips()) == {
        ("01.mp3", None, None, "ann/01.txt", "ann", None),
        ("02.mp3", None, None, None, "ann", None),
        ("01.mp3", None, None, None, "bob", None),
    }
    put(tmp_path, "corpus/labels.xlsx")
    assert not Run(tmp_path, "speech").clips()


@pytest.mark.parametrize(
    "files",
    [
        {"A/112001.mp3": "", "A/112002.mp3": "", "A/112003.mp3": "", "A/112001.txt": "A note"},
        {"A/112001.mp3": "", "A/112001.txt": AYAH, "A/md5.txt": f"{'0' * 32}  112001.mp3"},
        {"A/112001.mp3": "", "A/112001.txt": "Say: He is God, the One."},
        {"A/112.mp3": "", "A/112.txt": "3100\n6200\n", "A/text": "", "A/recordings.jsonl": ""},
        {"A/night.mp3": "", "A/night.srt": f"1\n00:00:01,000 --> 00:00:02,000\n{AYAH}"},
        {"A/112001.mp3": "", "wav.scp": "a A/112001.mp3", "text": f"a {AYAH}"},
    ],
)
def test_a_reciters_folder_stays_one_whatever_lies_beside_its_files(tmp_path, files):
    for name, text in files.items():
        put(tmp_path, name, data=text)
    assert kinds(tmp_path) == {"reciters": "reciters"}


def test_a_real_surah_with_its_translation_beside_it_is_still_recitation(tmp_path, shared):
    shutil.copy(shared / "reciters/Ibrahim_Akhdar_32kbps/112001.mp3", tmp_path / "track.mp3")
    put(tmp_path, "track.txt", data="Say: He is God, the One.")
    assert kinds(tmp_path) == {"reciters": "reciters"}


def test_a_table_outranks_every_layout_beside_it(tmp_path):
    put(tmp_path / "corpus", "a.wav", "a.txt")
    put(tmp_path, "corpus/metadata.csv", data="file,text\na.wav,From the table")
    put(tmp_path, "corpus/all.json", data=jsonl({"audio_filepath": "a.wav", "text": "From NeMo"}))
    assert [clip.claim.text for clip in detected(tmp_path).clips()] == ["From the table"]


@pytest.mark.parametrize(
    "files",
    [
        {"test/wav.scp": "u wavs/112001.wav", "test/text": f"u {AYAH}"},
        {"test.csv": f"112001|{AYAH}"},
        {"test.json": jsonl({"audio_filepath": "wavs/112001.wav", "text": AYAH})},
    ],
)
def test_recitation_in_a_layout_is_still_recitation_and_keeps_its_split(tmp_path, files):
    for name, text in {"wavs/112001.wav": "sound", **files}.items():
        put(tmp_path / "corpus", name, data=text)
    (clip,) = detected(tmp_path).clips()
    assert (clip.claim.riwaya, clip.claim.text, clip.split) == ("hafs", AYAH, "test")


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ({"duration": 2.0, "text": AYAH, "reciter": "ann"}, "crowd"),
        ({"client_id": "ann", "sentence": "Good morning."}, "speech"),
        ({"client_id": "ann", "sentence": "ذهبت إلى السوق صباحا"}, "speech"),
        ({"speaker": "ann", "sentence": AYAH}, "sentences"),
    ],
)
def test_the_kind_of_parquet_follows_its_texts(tmp_path, cells, kind):
    for split in ("train", "test"):
        row = {"audio": {"bytes": split.encode(), "path": None}, **cells}
        put_parquet(tmp_path / f"corpus/data/{split}-00000-of-00001.parquet", [row])
    run, text = detected(tmp_path), cells.get("text") or cells["sentence"]
    assert run.config.sources[0].kind == kind
    clips = run.clips()
    assert [(c.claim.text, c.speaker, c.rejection) for c in clips] == [(text, "ann", None)] * 2
    assert clips[0].split == "test"


def test_every_export_for_speech_is_read_back(tmp_path):
    rows = [
        {"file": f"{n}.wav", "text": f'Say "{n}", then stop.', "speaker": f"s{n}", "split": split}
        for n, split in enumerate(("train", "train", "valid", "test"))
    ]
    for seed, row in enumerate(rows):
        put(tmp_path / "corpus", row["file"], data=encoded(babble(2, seed)))
    put(tmp_path, "corpus/labels.jsonl", data=jsonl(*rows))
    config = make_config(tmp_path, "speech", source={"check_transcripts": False})
    dataset = publish(Project(config))
    for name in FORMATS.keys() & {"nemo", "lhotse", "kaldi", "hf", "ljspeech"}:
        export_dataset(dataset, name, tmp_path / name)
        clips = detected(tmp_path, name).clips()
        has_speakers = name != "ljspeech"
        assert {(c.claim.text, c.speaker, c.split, c.rejection) for c in clips} == {
            (row["text"], row["speaker"] if has_speakers else None, row["split"], None)
            for row in rows
        }, name

    put(tmp_path, "studio/audio/A/112001.mp3", "book/a.wav", "book/a.txt")
    for name, place in (("kaldi", "studio"), ("nemo", "studio/audio"), ("kaldi", "book")):
        shutil.copytree(tmp_path / name, tmp_path / place / "data")
    assert kinds(tmp_path / "studio") == {"audio": "reciters"}
    assert [clip.claim.text for clip in detected(tmp_path, "book").clips()] == ["book/a.txt"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "Title\n" * 51 + "file,text\na.wav,Hi", "title of 51 lines.*limit of 50"),
        ("t.csv", f"file,text\na.wav,{'x' * 100_001}\n", "past the limit of 100000 characters"),
        ("t.csv", f"file,text\na.wav,{'x' * 200_000}\n", "past the limit of 100000 characters"),
        ("t.jsonl", json.dumps({"file": "a.wav", "text": "x" * 100_001}), "past the limit of 100"),
    ],
    ids=["title", "cell", "huge cell", "line"],
)
def test_a_long_title_or_cell_is_refused_by_its_cause(tmp_path, name, text, cause):
    put(tmp_path, "corpus/a.wav")
    put(tmp_path / "corpus", name, data=text)
    for open_run in (lambda: detected(tmp_path), lambda: Run(tmp_path, "speech")):
        try:
            said = details(open_run().clips())
        except (ConfigError, BadInputError) as error:
            said = str(error)
        assert re.search(cause, said), said


def test_one_long_cell_costs_only_its_own_row(tmp_path):
    put(tmp_path / "corpus", "a.wav", "b.wav")
    put(tmp_path, "corpus/t.csv", data=f"file,text\na.wav,{'x' * 100_001}\nb.wav,Hello\n")
    clips = detected(tmp_path).clips()
    assert reasons(clips) == {"a.wav": "no_label", "b.wav": None}
    assert "line 2: `text` is past the limit of 100000 characters" in details(clips)


def test_a_gzipped_manifest_that_is_cut_or_too_large_says_so(tmp_path, monkeypatch):
    packed = gzip.compress(b" " * 5000)
    put(tmp_path, "corpus/cuts.jsonl.gz", data=packed[:-9])
    with pytest.raises(BadInputError, match="not a whole gzip file"):
        Run(tmp_path, "speech").clips()
    put(tmp_path, "corpus/cuts.jsonl.gz", data=packed)
    monkeypatch.setattr(label_files, "MAX_LABEL_FILE_BYTES", 4000)
    with pytest.raises(BadInputError, match="past the limit"):
        Run(tmp_path, "speech").clips()


def test_any_container_is_read_and_any_other_file_that_may_hold_audio_is_named(tmp_path):
    top, recordings = tmp_path / "corpus", ["a.mkv", "b.MOV", "c.mpeg", "d.3ga", "e.sph"]
    put(top, *recordings, *(f"{name[0]}.txt" for name in recordings), "a.phn", "LICENSE")
    put(top, "deep/er/f.raw", "more.zip", "cover.jpg", ".hidden", data=b"\0\1")
    run = detected(tmp_path)
    assert reasons(run.clips()) == dict.fromkeys(recordings)
    assert "2 other files that may hold audio: deep/er/f.raw, more.zip. Unpack" in run.notes()

    put(tmp_path, "corpus/t.csv", data="file,text\ndeep/er/f.raw,Hello")
    assert "1 other file that may hold audio: more.zip." in detected(tmp_path).notes()
    put(tmp_path, "rest.7z", "films/0.mp4", data=b"\0")
    told = str(detect.outside_notes(Store(), str(tmp_path), [{"path": str(top)}]))
    assert "rest.7z" in told
    assert "films (1)" in told


def test_a_folder_of_videos_is_what_it_sounds_like(tmp_path, monkeypatch):
    put(tmp_path, "talks/one.mp4", "talks/two.mkv")
    for is_recitation, kind in ((True, "reciters"), (False, "speech")):
        monkeypatch.setattr(detect, "sounds_like_recitation", lambda *_, said=is_recitation: said)
        assert kinds(tmp_path) == {kind: kind}


@pytest.mark.parametrize(
    "name", ["metadata.csv", "metadata.parquet", "cuts.jsonl", "cuts.jsonl.gz"]
)
def test_a_table_that_cannot_be_opened_fails_only_its_own_partition(tmp_path, name):
    put(tmp_path / "corpus/train", "a.wav")
    put(tmp_path / "corpus/train", "metadata.csv", data="file,text\na.wav,Hello")
    put(tmp_path / "corpus/test", "b.wav")
    (tmp_path / "corpus/test" / name).symlink_to("nowhere")
    if name.startswith("cuts"):  # A layout is read only where no table gives labels.
        (tmp_path / "corpus/train/metadata.csv").unlink()
        put(tmp_path / "corpus/train", "cuts.jsonl", data="{}")
    run = Run(tmp_path, "speech")
    assert len(run.source.names()) == 2
    with pytest.raises(BadInputError, match=f"Cannot read .*test/{name}"):
        run.verify(f"test/{name}")


def test_a_parquet_table_with_any_byte_damaged_stops_no_other(tmp_path):
    put(tmp_path / "corpus/train", "a.wav")
    put(tmp_path / "corpus/train", "metadata.csv", data="file,text\na.wav,Hello")
    table = tmp_path / "corpus/test/metadata.parquet"
    put_parquet(table, [{"file": "b.wav", "text": "Goodbye"}], store_schema=False)
    sound = table.read_bytes()
    for at in range(len(sound)):
        table.write_bytes(sound[:at] + bytes([sound[at] ^ 0xFF]) + sound[at + 1 :])
        names = Run(tmp_path, "speech").source.names()
        assert names == ["test/metadata.parquet", "train/metadata.csv"]
