import hashlib
import json
import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahqiq.core.errors import BadInputError, ConfigError, ItemError, TransientError
from tahqiq.core.items import Reason
from tahqiq.sources.sample_tars.names import KeyFormat, parse_member
from tahqiq.sources.sample_tars.samples import IndexedMember, TarContents, samples_of
from tahqiq.sources.sample_tars.source import SampleTarSource
from tahqiq.sources.sample_tars.texts import transcript_in
from tahqiq.store import Store
from tahqiq.store.containers.blobs import BlobReader
from tests.builders import make_config, make_context
from tests.containers.tars import tar_bytes, write_tar
from tests.hub import REPOSITORY, serving_hub
from tests.s3 import upload

AUDIO, TEXT, JSON = "raw_audio.mp3", "transcribe_assembly.txt", "transcribe_assembly.json"


class Corpus:
    def __init__(self, folder):
        self.folder = folder
        self.tars = folder / "corpus"

    def write(self, *tars):
        for number, members in enumerate(tars, 1):
            write_tar(self.tars / f"batch_{number}.tar", members)
        return self

    def run(self, path="corpus", rehash=False, **settings):
        """Each partition's result or error, as a new run finds them."""
        config, store = make_config(self.folder, "sample_tars", path, settings), Store()
        source, results = SampleTarSource(config.sources[0], store), {}
        for name in source.names():
            context = make_context(config, name, store=store, rehash=rehash)
            try:
                results[name] = source.verify(context, source.files(name))
            except (BadInputError, OSError) as error:
                results[name] = error
        return results

    def clips(self, **settings):
        results = [r for r in self.run(**settings).values() if not isinstance(r, Exception)]
        return [clip for result in results for clip in result.rows]


@pytest.fixture
def corpus(tmp_path):
    return Corpus(tmp_path)


def test_a_sample_becomes_a_clip_that_points_at_its_members(corpus):
    members = {
        f"ch-1-{TEXT}": "\ufeffHello,\r\n world ",
        "ch-1-id.bin": b"\xff",
        f"ch-1-{AUDIO}": b"A",
    }
    (clip,) = corpus.write(members).clips()
    assert (clip.id, clip.speaker, clip.sample_id) == ("src/ch/1", "ch", "1")
    assert (clip.claim.text, clip.claim.riwaya, clip.rejection) == ("Hello, world", None, None)
    assert clip.sha256 == hashlib.sha256(b"A").hexdigest()
    with BlobReader(Store()) as reader:
        assert [reader.read(blob) for blob in (clip.blob, *clip.members[:2])] == [
            b"A",
            b"A",
            b"\xff",
        ]


@pytest.mark.parametrize(
    ("key", "settings", "expected"),
    [
        ("ch-ab-cd", {}, ("ch", "ab-cd")),
        ("ch--abc-", {}, ("ch", "-abc-")),
        ("a.b-c.d", {}, ("a.b", "c.d")),
        ("bbc-news-x-y", {"channels": ["bbc", "bbc-news"]}, ("bbc-news", "x-y")),
        ("my-ch--ab", {"id_length": 3}, ("my-ch", "-ab")),
        ("other-1", {"channels": ["bbc"]}, (None, None)),
        ("ch-1234", {"id_length": 3}, (None, None)),
    ],
)
def test_hyphens_in_channels_and_ids(corpus, key, settings, expected):
    (clip,) = corpus.write({f"{key}-{AUDIO}": b"A", f"{key}-{TEXT}": "x"}).clips(**settings)
    assert (clip.speaker, clip.sample_id) == expected
    assert (clip.rejection is None) == (expected[0] is not None)


def test_untidy_names_and_litter_give_the_same_samples(corpus):
    members = {
        f"./ch-1-{AUDIO}": b"A",
        f"./._ch-1-{AUDIO}": b"",
        "a-b\\ch-2-RAW_AUDIO.MP3": b"B",
        f"__MACOSX/ch-2-{TEXT}": b"\xff",
        "a-b/.DS_Store": b"",
        "a-b/ch-1-transcribe_assembly.JSON": '{"text": "one"}',
    }
    (result,) = corpus.write(members).run().values()
    assert [(c.id, c.claim.text, c.rejection) for c in result.rows] == [
        ("src/ch/1", "one", None),
        ("src/ch/2", None, None),
    ]
    assert any("Ignored 3 files" in note.text and not note.is_warning for note in result.notes)


@pytest.mark.parametrize(
    ("members", "reason", "named"),
    [
        ({f"c-1-{AUDIO}": b"A", "c-1-raw_audio.wav": b"B"}, Reason.DUPLICATE, "c-1-raw_audio.wav"),
        ({f"c-1-{TEXT}": "x"}, Reason.INCOMPLETE, f"c-1-{TEXT}"),
        ({f"c-1-{AUDIO}": b"A", "c-1-note.txt": b"caf\xe9"}, Reason.DAMAGED, "c-1-note.txt"),
        ({f"c-1-{AUDIO}": b"A", f"c-1-{JSON}": '{"text": "cu'}, Reason.DAMAGED, f"c-1-{JSON}"),
        ({f"c-1-{AUDIO}": b"A", f"c-1-{TEXT}": "x" * 101}, Reason.TOO_LARGE, f"c-1-{TEXT}"),
        ([("README.md", "a"), ("README.md", "b")], Reason.UNRECOGNIZED, "README.md"),
        ({f"c-{AUDIO}": b"A"}, Reason.UNRECOGNIZED, f"c-{AUDIO}"),
    ],
)
def test_a_bad_sample_is_rejected_alone(corpus, monkeypatch, members, reason, named):
    monkeypatch.setattr("tahqiq.sources.sample_tars.texts.MAX_TEXT_BYTES", 100)
    pairs = members.items() if isinstance(members, dict) else members
    good, bad = corpus.write([(f"good-1-{AUDIO}", b"G"), *pairs]).clips()
    assert (good.rejection, bad.rejection.reason) == (None, reason)
    assert named in bad.rejection.detail


@pytest.mark.parametrize("member", [JSON, TEXT])
@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"status": "completed", "text": "Hi there.", "words": None}, "Hi there."),
        ({"text": None, "words": [{"text": "Hi", "start": 0}, {"text": "you"}]}, "Hi you"),
        ({"status": "completed", "text": None, "words": None}, None),
        ({"status": "error", "text": "half"}, None),
    ],
)
def test_assemblyai_records(member, record, expected):
    assert transcript_in(member, json.dumps({"webhook_auth": "SECRET", **record})) == expected


@pytest.mark.parametrize(
    "text",
    [
        '{"hook": "SECRET", "te',
        '{"text": ["SECRET"]}',
        '[{"hook": "SECRET"}]',
        "{'hook': 'SECRET'}",
    ],
)
def test_a_broken_record_is_never_echoed(corpus, text):
    (clip,) = corpus.write({f"c-1-{AUDIO}": b"A", f"c-1-{TEXT}": text}).clips()
    assert clip.rejection.reason == Reason.DAMAGED
    written = [path.read_bytes() for path in (corpus.folder / "out").rglob("*.*") if path.is_file()]
    assert written
    assert b"SECRET" not in b"".join([repr(clip).encode(), *written])


RUNNING_ON = (
    {f"c-1-{AUDIO}": b"A", f"c-2-{AUDIO}": b"B", f"c-1-{TEXT}": "one", f"c-3-{TEXT}": "three"},
    {f"c-2-{TEXT}": "two", f"c-3-{AUDIO}": b"C", f"c-4-{AUDIO}": b"D"},
    {"c-3-tokens.bin": b"T", f"c-5-{AUDIO}": b"E"},
)


def test_members_apart_or_in_the_next_tar_are_one_sample(corpus):
    assert [
        (c.sample_id, c.claim.text, len(c.members)) for c in corpus.write(*RUNNING_ON).clips()
    ] == [
        ("1", "one", 2),
        ("2", "two", 2),
        ("3", "three", 3),
        ("4", None, 1),
        ("5", None, 1),
    ]


@pytest.mark.parametrize("fault", ["cut at a member boundary", "not as listed"])
def test_a_failed_tar_stops_no_other_and_lends_no_member(corpus, fault):
    second = corpus.write(*RUNNING_ON).tars / "batch_2.tar"
    whole = second.read_bytes()
    (corpus.tars / "SHA256SUMS").write_text(f"{hashlib.sha256(whole).hexdigest()}  batch_2.tar\n")
    second.write_bytes(whole[:2048] if "cut" in fault else whole.replace(b"two", b"twO"))

    error = corpus.run()["batch_2.tar"]

    assert str(second) in str(error)
    assert ("cut short" if "cut" in fault else "SHA256SUMS says") in str(error)
    clips = corpus.clips()
    assert [clip.sample_id for clip in clips if not clip.rejection] == ["1", "5"]
    assert all("batch_2.tar" in clip.rejection.detail for clip in clips if clip.rejection)
    assert len({clip.id for clip in clips}) == len(clips) == 5
    second.write_bytes(whole)
    assert [clip.rejection for clip in corpus.clips()] == [None] * 5


def test_an_unreadable_tar_stops_no_other(corpus):
    (corpus.write({f"c-1-{AUDIO}": b"A"}).tars / "batch_2.tar").symlink_to("nowhere")
    first, second = corpus.run().values()
    assert [clip.id for clip in first.rows] == ["src/c/1"]
    assert "batch_2.tar" in str(second)


@given(st.lists(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([AUDIO, TEXT, "x.y"])))))
def test_however_members_fall_into_tars_none_vanishes_and_no_audio_is_kept_twice(tars):
    shards = [
        TarContents(
            str(n),
            str(n),
            [IndexedMember(f"c-{key}-{end}", at, 0) for at, (key, end) in enumerate(tar)],
        )
        for n, tar in enumerate(tars)
    ]
    padded = [None, *shards, None]
    samples = [
        s
        for n, own in enumerate(shards)
        for s in samples_of(own, *padded[n : n + 3 : 2], KeyFormat())
    ]
    kept = [part.blob for sample in samples if not sample.rejection for part in sample.parts]
    rejected_keys = {sample.sample_id for sample in samples if sample.rejection}
    for n, tar in enumerate(tars):
        for at, (key, end) in enumerate(tar):
            times = sum((blob.path, blob.offset) == (str(n), at) for blob in kept)
            assert times or key in rejected_keys
            assert times <= 1 or end != AUDIO


def test_tars_are_found_plain_or_compressed_in_natural_order(corpus):
    names = [
        "batch_2.tar.gz",
        "batch_10.tar",
        "batch_11.tar.zst",
        "._batch_3.tar",
        "batch_4.tar.part",
    ]
    for name in [*names, "data/x/p-1.TAR"]:
        write_tar(corpus.tars / name, {f"c-{len(name)}-{AUDIO}": b"A"})
    assert list(corpus.run()) == list(corpus.run(pattern="batch_*")) == names[:3]
    assert list(corpus.run(pattern="data/*/p-*.tar")) == ["data/x/p-1.TAR"]
    assert list(corpus.run("corpus/batch_10.tar")) == ["batch_10.tar"]
    with pytest.raises(ConfigError, match=r"No file in .*corpus fits 'shard\*\.tar'"):
        corpus.run(pattern="shard*.tar")
    places = [corpus.tars, corpus.tars / "batch_10.tar", corpus.folder, corpus.tars / "data"]
    assert [SampleTarSource.recognizes(Store(), str(p)) for p in places] == [
        True,
        True,
        False,
        False,
    ]


def test_md5_lists_are_checked_and_a_listed_tar_that_is_missing_is_told_once(corpus):
    corpus.write(*RUNNING_ON).run()
    digest = hashlib.md5((corpus.tars / "batch_1.tar").read_bytes()).hexdigest()
    (corpus.tars / "md5sums.txt").write_text(
        "".join(f"{digest}  batch_{n}.tar\n" for n in (1, 2, 7))
    )
    first, second, third = corpus.run().values()
    assert (first.notes, "Its MD5 is" in str(second)) == ([], True)
    assert [(note.title, note.is_warning) for note in third.notes] == [
        ("Unverified", False),
        ("Missing tars", True),
    ]


def test_bit_rot_is_found_by_a_rehash_and_not_forgotten(corpus, monkeypatch):
    stat = Store.list
    monkeypatch.setattr(
        Store,
        "list",
        lambda store, folder: replace(
            found := stat(store, folder), files=tuple(replace(e, stamp="") for e in found.files)
        ),
    )
    corpus.write({f"c-1-{AUDIO}": b"good"}).run()
    corpus.write({f"c-1-{AUDIO}": b"gold"})
    assert corpus.clips()[0].sha256 == hashlib.sha256(b"good").hexdigest()
    assert "bytes changed" in str(corpus.run(rehash=True)["batch_1.tar"])
    assert "bytes changed" in str(corpus.run()["batch_1.tar"])


def without_paths(clips):
    return [
        (c.id, c.sha256, c.claim, [(Path(b.path).name, b.offset) for b in c.members]) for c in clips
    ]


def test_on_s3_each_tar_crosses_the_network_once_even_if_a_read_breaks(corpus, s3, s3_proxy):
    local = corpus.write(*RUNNING_ON).clips()
    upload(corpus.tars, s3)
    s3_proxy.reset()
    s3_proxy.drop("batch_2", after_bytes=0)

    clips = corpus.clips(path=s3)
    with BlobReader(Store(), whole=True) as reader:
        assert b"".join(reader.read(clip.blob) for clip in clips) == b"ABCDE"

    assert without_paths(clips) == without_paths(local)
    assert sum(request.sent for request in s3_proxy.gets()) == 3 * len(tar_bytes(RUNNING_ON[0]))


def test_a_bucket_that_fails_mid_read_is_no_verdict_on_the_tar(corpus, s3, s3_proxy):
    upload(corpus.write(*RUNNING_ON).tars, s3)
    s3_proxy.drop("batch_1", after_bytes=0, times=math.inf)
    with pytest.raises(TransientError, match=r"batch_1\.tar"):
        corpus.run(s3)
    s3_proxy.reset()
    assert [clip.rejection for clip in corpus.clips(path=s3)] == [None] * 5


def test_a_repository_gives_the_same_clips(corpus, monkeypatch):
    local = corpus.write(*RUNNING_ON).clips()
    with serving_hub(corpus.tars, monkeypatch):
        assert without_paths(corpus.clips(path=f"{REPOSITORY}@v1")) == without_paths(local)


PIECE = st.text("ab-._ سx", min_size=1, max_size=8)


@given(PIECE, PIECE, st.text("ab_", min_size=1), st.sampled_from(["", "./", "a-b/c/"]))
def test_any_channel_and_id_are_told_apart_given_a_hint(channel, sample_id, feature, folder):
    parsed = parse_member(f"{folder}{channel}-{sample_id}-{feature}.tar.gz")
    assert parsed.feature == feature
    for naming in (KeyFormat([channel]), KeyFormat(id_length=len(sample_id))):
        assert naming.split(parsed.key) == (channel, sample_id)


@given(st.text() | st.text("a-./\\"))
def test_any_name_that_parses_has_a_channel_and_an_id(name):
    if parsed := parse_member(name):
        channel, sample_id = KeyFormat().split(parsed.key)
        assert channel
        assert sample_id
        assert f"{channel}-{sample_id}-{parsed.feature}.".lower() in name.lower()


JSON_VALUES = st.recursive(
    st.none() | st.floats() | st.text(st.characters(exclude_categories=())),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["text", "words", "status"]), inner)
    ),
    max_leaves=6,
)


@given(JSON_VALUES)
def test_any_json_gives_one_clean_line_or_a_rejection(value):
    with suppress(ItemError):
        text = transcript_in(JSON, json.dumps(value))
        assert text is None or text.encode().splitlines() == [text.strip().encode()]


def test_a_tar_that_was_in_an_archive_class_is_read_once_it_is_restored(corpus, monkeypatch):
    """Restoring an object changes neither its size nor its stamp."""

    def archived(store, location):
        raise BadInputError(f"{location} is in an archive storage class. Restore it first.")

    corpus.write({f"c-1-{AUDIO}": b"A"})
    with monkeypatch.context() as patch:
        patch.setattr(Store, "open_whole", archived)
        assert "Restore it first" in str(corpus.run()["batch_1.tar"])
    assert [clip.id for clip in corpus.clips()] == ["src/c/1"]
