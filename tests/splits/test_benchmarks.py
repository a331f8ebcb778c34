"""`split.exclude`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.audio.decode import decode
from tahqiq.core.digests import digest_of
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Reason
from tahqiq.datasets.speech import RECITATION
from tahqiq.datasets.splits import benchmark_lists
from tahqiq.store import Store
from tests.builders import babble, encoded
from tests.splits.builders import (
    fates,
    heard_clip,
    lay_out,
    link_fingerprints,
    make_clip,
    publish_clips,
    speech_config,
)

HELD, FREE = make_clip("phones/2_255_77-abc"), make_clip("phones/2_255_177-abc")
ROW = '{"id": "tlog_2_255_77", "source": "tlog_holdout"}'


def excluding(folder, text, name="list.jsonl"):
    (folder / name).write_bytes(text.encode())
    return speech_config(folder, exclude=[name], valid_fraction=0)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.jsonl", ROW + '\n{"id": "x_177", "source": "everyayah"}\n'),
        ("list.jsonl", f"\ufeff\r\n{ROW}\r\n\r\n"),
        ("list.jsonl", '{"ID": 77, "set": "TLOG_Holdout", "audio": "absent.flac"}'),
        ("list.json", '{"id": "2_255_77.flac", "split": "tlog_holdout"}'),
        ("list.CSV", "Our benchmark\r\nId;Set\r\n\r\n2_255_77;tlog_holdout\r\n177;other\r\n"),
        ("list.jsonl", json.dumps({"sha256": HELD.sha256})),
        ("list.csv", f'Note|SHA256\n# ours\n"a" b|{HELD.sha256}|more\n\ufeffNote|SHA256\n'),
        ("list.jsonl", "// ours\n" + json.dumps({"sha256": HELD.sha256, "text": "a " * 99_999})),
        ("SHA256SUMS", f"# held out\n{HELD.sha256.upper()} *a.wav\n"),
        ("list.txt", HELD.sha256),
        ("list.txt", f"SHA256 (a.wav) = {HELD.sha256}"),
    ],
)
def test_a_list_rules_out_by_id_or_hash(tmp_path, name, text):
    found = fates(excluding(tmp_path, text, name), [HELD, FREE])
    assert found == {HELD.id: "benchmark", FREE.id: "train"}


def test_only_a_crowd_clip_matches_by_id(tmp_path):
    assert fates(excluding(tmp_path, ROW), [make_clip("iqra/1_77-abc")]) == {
        "iqra/1_77-abc": "train"
    }


def test_the_copies_of_a_benchmark_clip_go_too_even_if_it_was_rejected(tmp_path, monkeypatch):
    link_fingerprints(monkeypatch, (b"a", b"b"), (b"b", b"c"))
    held = make_clip(HELD.id, fingerprint=b"a").rejected(Reason.WRONG_LABEL, "No ayah fits.")
    copies = [make_clip(f"studio/A/{mark}", fingerprint=mark.encode()) for mark in "bcd"]
    found = fates(
        excluding(tmp_path, ROW),
        [held, make_clip("studio/A/a", content=HELD.id, fingerprint=b"a"), *copies],
    )
    assert [found[f"studio/A/{n}"] for n in "abcd"] == [*["duplicate"] * 3, "train"]


def test_retagged_copies_of_a_benchmark_recording_are_all_benchmark_clips(tmp_path):
    wave = babble(3)
    (tmp_path / "held.wav").write_bytes(encoded(wave))
    (tmp_path / "MD5SUMS").write_text(f"{'0' * 32}  {tmp_path}/held.wav")
    copy = heard_clip("studio/A/0", encoded(wave[800:] / 2))
    clips = [make_clip(f"studio/A/{n}", sound=copy.sound) for n in range(3)]
    found = fates(speech_config(tmp_path, exclude=["MD5SUMS"]), clips)
    assert set(found.values()) == {"benchmark"}


def test_a_folder_rules_out_by_hash_and_by_sound(tmp_path, shared):
    reciter = shared / "reciters" / "Ibrahim_Akhdar_32kbps"
    same, original, free = ((reciter / f"00200{n}.mp3").read_bytes() for n in (3, 4, 5))
    Store().write(str(tmp_path / "bench/a.MP3"), same)
    Store().write(str(tmp_path / "bench/deeper/b.mp3"), original)
    Store().write(str(tmp_path / "bench/._a.mp3"), b"litter")
    copy = encoded(decode(original, 8000).wave, 8000, "MP3")
    clips = [heard_clip(f"studio/T/{n}", data) for n, data in enumerate((same, copy, free))]
    config = speech_config(tmp_path, exclude=["bench"], test_reciters=["T"])
    assert [fates(config, clips)[clip.id] for clip in clips] == ["benchmark", "benchmark", "test"]
    assert publish_clips(config, clips).dataset.card.warnings == []


def test_another_datasets_manifest_is_a_list_and_is_measured_once(tmp_path, monkeypatch):
    blobs = lay_out(tmp_path / "corpus", [("wav", encoded(babble(2, n))) for n in range(4)])
    clips = [heard_clip(f"studio/A/{n}", data, blob) for n, (blob, data) in enumerate(blobs)]
    publish_clips(speech_config(tmp_path / "other", valid_fraction=1), clips[1:])
    config = speech_config(
        tmp_path, exclude=["other/out/manifests/default/valid.jsonl"], valid_fraction=0
    )
    first = publish_clips(config, clips).dataset.card
    assert (first.rejections, first.counts["train"], first.warnings) == ({"benchmark": 3}, 1, [])
    monkeypatch.setattr("tahqiq.audio.measure.measure", pytest.fail)
    assert publish_clips(config, clips).dataset.card == first


def test_files_that_cannot_be_heard_are_warned_of_and_still_match_by_hash(tmp_path):
    (tmp_path / "bad.mp3").write_text("not audio")
    config = excluding(tmp_path, "bad.mp3\n", "list.txt")
    card = publish_clips(config, [make_clip("studio/A/1", content="not audio")]).dataset.card
    assert card.rejections == {"benchmark": 1}
    assert "1 files of list.txt, such as bad.mp3" in card.warnings[0]


def test_a_change_to_a_list_or_to_a_file_that_it_names_is_noticed(tmp_path):
    def signature(text):
        return digest_of(RECITATION.outside_inputs(excluding(tmp_path, text), Store()))

    (tmp_path / "a.wav").write_text("one")
    first = signature("a.wav")
    assert signature("a.wav") == first != signature(f"a.wav\n{ROW}")
    (tmp_path / "a.wav").write_text("another, and longer")
    assert signature("a.wav") != first


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no clip"),
        ('{"id": "x_1", "source": "other"}', "names no clip"),
        ("gone.wav", "not there.*: gone.wav"),
        (ROW + "\ngone.wav", "not there.*: gone.wav"),
        (ROW + "\n" + ROW[:20], "line 2 of .* is not JSON"),
        ('{"a":' * 5000, "line 1 of .* is not JSON"),
        ("<html>", "line 1 of .* is no JSON object"),
        ("#" * (1 << 20) + "\n", "past the limit of 1 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_list_that_would_exclude_too_little_is_an_error(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(benchmark_lists, "MAX_BENCHMARK_LIST_BYTES", 1 << 20)
    with pytest.raises(ConfigError, match=cause):
        publish_clips(excluding(tmp_path, text), [FREE])


def test_an_open_quote_does_not_swallow_the_clips_below_it(tmp_path):
    text = f'sha256,text\n{FREE.sha256},"open\n{HELD.sha256},b\n'
    with pytest.raises(ConfigError, match=r"list\.csv, line 2: a quote is not closed"):
        publish_clips(excluding(tmp_path, text, "list.csv"), [HELD])


def test_an_archive_is_not_taken_for_a_list(tmp_path):
    lay_out(tmp_path, [("wav", b"sound")] * 3)
    for name in ("shard.tar", "shard.parquet"):
        with pytest.raises(ConfigError, match=f"{name} is an archive"):
            publish_clips(speech_config(tmp_path, exclude=[name]), [FREE])


def test_a_list_that_is_not_there_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match="nowhere is not there"):
        publish_clips(speech_config(tmp_path, exclude=["nowhere"]), [FREE])


CELLS = st.one_of(st.text(), st.integers(), st.none(), st.just("tlog_holdout"), st.just("a\0.wav"))
ROWS = st.dictionaries(st.sampled_from(["id", "path", "sha256", "offset", "member"]), CELLS)


@given(
    st.lists(ROWS.map(json.dumps) | st.text() | st.just("id,path")), st.sampled_from(["txt", "csv"])
)
def test_any_list_is_read_or_refused_with_its_cause(tmp_path_factory, lines, extension):
    path = tmp_path_factory.getbasetemp() / f"fuzzed.{extension}"
    path.write_bytes("\n".join(lines).encode())
    try:
        listed = benchmark_lists.read_benchmark_list(Store(), str(path))
    except ConfigError as error:
        message = str(error)
        assert path.name in message
    else:
        assert listed.hashes or listed.ids or listed.audio
