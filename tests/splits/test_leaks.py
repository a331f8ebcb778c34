"""Each blocking check, given a builder that has gone wrong, stops the dataset."""

import json
from dataclasses import replace

import pytest

from tahqiq.core.items import Split
from tahqiq.datasets.draft import EncodedRow
from tahqiq.datasets.published import Dataset
from tahqiq.datasets.speech import RECITATION, SAMPLE_TARS
from tests.splits.builders import link_fingerprints, make_clip, publish_clips, speech_config

CLIPS = [
    make_clip("studio/A/1", speaker="A", fingerprint=b"a"),
    make_clip("studio/A/2", speaker="A"),
    make_clip("studio/T_32kbps/1", fingerprint=b"t"),
    make_clip("studio/B/copy", fingerprint=b"copy of t"),
    make_clip("studio/T_Murattal/1"),
    make_clip("studio/B/twin", content="studio/A/2"),
    make_clip("phones/1_1_77-abc", fingerprint=b"held"),
    make_clip("studio/B/held", fingerprint=b"copy of held"),
]


def misplacing(builder, id_, split, **changes):
    """The builder, but that one clip is written to `split`, whatever was decided."""

    def build(gathered):
        draft = builder.build(gathered)
        lines = {line.id: line for line in draft.lines}
        model = next(json.loads(line.encoded) for line in lines.values() if line.split)
        row = json.dumps(model | json.loads(lines[id_].encoded) | changes)
        lines[id_] = EncodedRow(split, id_, f"{row}\n".encode())
        return replace(draft, lines=lines.values())

    return replace(builder, build=build)


@pytest.mark.parametrize(
    ("check", "builder", "id_", "split", "changes"),
    [
        ("test_speakers_held_out", RECITATION, "studio/T_32kbps/1", Split.TRAIN, {}),
        ("test_speakers_held_out", RECITATION, "studio/T_32kbps/1", Split.VALID, {}),
        ("test_speakers_held_out", RECITATION, "studio/T_Murattal/1", Split.TRAIN, {}),
        ("recordings_in_one_split", RECITATION, "studio/B/copy", Split.TRAIN, {}),
        ("recordings_in_one_split", RECITATION, "studio/B/twin", Split.VALID, {}),
        ("no_benchmark_clips", RECITATION, "phones/1_1_77-abc", Split.TEST, {}),
        ("no_benchmark_clips", RECITATION, "studio/B/held", Split.TRAIN, {}),
        ("tokens_cover_labels", RECITATION, "studio/A/1", Split.TRAIN, {"text": "some words!"}),
        ("channels_in_one_split", SAMPLE_TARS, "studio/A/1", Split.TEST, {}),
    ],
)
def test_a_leak_is_named_and_the_last_dataset_stays(
    tmp_path, monkeypatch, check, builder, id_, split, changes
):
    link_fingerprints(monkeypatch, (b"t", b"copy of t"), (b"held", b"copy of held"))
    (tmp_path / "list.jsonl").write_text('{"id": "77", "source": "tlog_holdout"}')
    split_config = {"test_reciters": ["T"], "different_speakers": {"T": ["B"]}}
    config = speech_config(tmp_path, **split_config, valid_fraction=0, exclude=["list.jsonl"])
    good = publish_clips(config, CLIPS, builder)
    assert good.is_published

    bad = publish_clips(config, CLIPS, misplacing(builder, id_, split, **changes))
    ((failed, (problem,)),) = [(v.check, v.problems) for v in bad.verdicts if v.problems]
    assert failed == check
    assert id_ in problem
    assert not bad.is_published
    assert Dataset.open(good.dataset.folder).card == good.dataset.card
