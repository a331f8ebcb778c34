"""What holds a recording out of training holds out its pieces."""

from dataclasses import replace

import pytest

from tahqiq.core.clips import Label, Numbering, Riwaya
from tahqiq.core.evidence import Span
from tahqiq.core.items import Split
from tahqiq.datasets.speech import RECITATION
from tahqiq.datasets.splits.assign import RecitationSplits, SpeakerSplits
from tahqiq.labels.compose import label_for
from tahqiq.labels.pieces import cut_up
from tests.splits.builders import fates, link_fingerprints, make_clip, publish_clips, speech_config
from tests.splits.test_leaks import misplacing


def pieces_of(id_, count=2, **fields):
    """Cuts a recording into pieces that match no other sound."""
    whole = make_clip(id_, seconds=10 * count, **fields)
    spans = [[Span(position=0, start=10 * n + 2, end=10 * n + 7, score=1)] for n in range(count)]
    made = [make_clip(f"{id_}/{n}", seconds=5.7) for n in range(count)]
    return [
        replace(piece, id=own.id, blob=own.blob, sha256=own.sha256, sound=own.sound)
        for piece, own in zip(cut_up(whole, spans), made, strict=True)
    ]


def failures(publication):
    return {verdict.check: verdict.problems for verdict in publication.verdicts if verdict.problems}


@pytest.mark.parametrize(
    ("change", "second"),
    [
        (lambda a, b, c: [b, c], "0.00"),
        (lambda a, b, c: [a, c], "7.45"),
        (lambda a, b, c: [a, b], "17.45"),
        (lambda a, b, c: [a, b, replace(b, id="studio/A/again"), c], "17.45"),
        (lambda a, b, c: [replace(a, sound=replace(a.sound, samples=80_000)), b, c], "6.75"),
    ],
)
def test_a_second_that_is_not_accounted_for_stops_the_dataset(tmp_path, change, second):
    first, *others = pieces_of("studio/A/112", 3)
    pieces = [first.rejected("other_speech", ""), *others]
    assert publish_clips(speech_config(tmp_path), pieces).is_published
    failed = failures(publish_clips(speech_config(tmp_path), change(*pieces)))
    assert list(failed) == ["seconds_add_up"]
    assert f"studio/A/112 leave a gap or overlap at {second} s" in failed["seconds_add_up"][0]


def test_only_one_copy_of_a_recording_gives_clips(tmp_path, monkeypatch):
    link_fingerprints(monkeypatch, (b"t", b"cut elsewhere"), (b"t", b"whole"))
    clips = [
        *pieces_of("studio/T/1", fingerprint=b"t"),
        *pieces_of("studio/A/1", fingerprint=b"cut elsewhere"),
        make_clip("studio/B/1", fingerprint=b"whole"),
    ]
    config = speech_config(tmp_path, test_reciters=["T"], different_speakers={"T": ["studio"]})
    assert fates(config, clips) == {
        c.id: "test" if c.speaker == "T" else "duplicate" for c in clips
    }
    leaking = misplacing(RECITATION, "studio/A/1/0", Split.TRAIN)
    assert list(failures(publish_clips(config, clips, leaking))) == ["recordings_in_one_split"]


def test_no_piece_of_a_benchmark_or_of_its_copy_is_in_a_split(tmp_path, monkeypatch):
    link_fingerprints(monkeypatch, (b"held", b"copy"))
    held, other = pieces_of("studio/A/1", fingerprint=b"held"), pieces_of("studio/A/2")
    clips = [*held, *pieces_of("studio/B/1", fingerprint=b"copy"), *other]
    listed = (held[0].origin.sha256, other[0].sha256)
    (tmp_path / "list.jsonl").write_text("".join(f'{{"sha256": "{h}"}}\n' for h in listed))
    config = speech_config(tmp_path, valid_fraction=0, exclude=["list.jsonl"])
    found = fates(config, clips)
    expected = ["benchmark", "benchmark", "duplicate", "duplicate", "benchmark", "train"]
    assert [found[clip.id] for clip in clips] == expected
    leaking = misplacing(RECITATION, "studio/B/1/0", Split.TRAIN)
    assert list(failures(publish_clips(config, clips, leaking))) == ["no_benchmark_clips"]


def test_pieces_of_an_unnamed_voice_share_a_split(tmp_path):
    config = speech_config(tmp_path, by="speaker", valid_fraction=0.5)
    pieces = pieces_of("phones/talk", 20)
    assert len({*map(RecitationSplits(config).split, pieces)}) == 1
    assert len({SpeakerSplits(config).split(piece) for piece in pieces}) == 1


def test_no_cut_takes_a_held_out_ayah_into_train(tmp_path):
    config = speech_config(tmp_path, by="text", valid_fraction=0.5)
    split, (piece, _) = RecitationSplits(config).split, pieces_of("studio/A/2")
    whole = {
        aya: split(
            make_clip("studio/B/x", label=label_for(config, Riwaya.HAFS, Numbering.HAFS, 2, aya))
        )
        for aya in range(1, 31)
    }
    for aya in range(1, 30):
        part = Label(text=f"{aya}", numbering=Numbering.HAFS, sura=2, aya=aya, aya_end=aya, word=2)
        assert split(replace(piece, label=part)) == whole[aya]
        joined = split(replace(piece, label=replace(part, aya_end=aya + 1)))
        assert (joined == Split.VALID) == (Split.VALID in (whole[aya], whole[aya + 1]))
