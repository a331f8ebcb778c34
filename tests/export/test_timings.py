"""Word times, read back by the libraries that their users have."""

import html
import json
from dataclasses import replace

import pytest
import webvtt
from praatio import textgrid

from tahqiq.core.clips import Label, TimedWord
from tahqiq.core.items import Origin, Reason, Split
from tahqiq.export.formats import export_dataset
from tests.splits.builders import make_clip, publish_clips, speech_config

ODD = '<b>&"-->'
SURAH = "studio/A/112 - <Ikhlas>²"


def label(*words):
    """Each of these (text, aya, word) lasts half a second, and they start a second apart."""
    timed = [
        TimedWord(text=text, aya=aya, word=word, start=n + 0.25, end=n + 0.75, score=0.5)
        for n, (text, aya, word) in enumerate(words)
    ]
    return Label(text=" ".join(w.text for w in timed), sura=112, aya=1, words=tuple(timed))


def cut(name, start, end, **fields):
    place = {"id": SURAH, "path": "/112.mp3", "member": None, "sha256": "0" * 64, "whole": 3620}
    origin = Origin(start=start, end=end, **place)
    return make_clip(f"{SURAH}/{name}", origin=origin, seconds=end - start, speaker="A", **fields)


def with_pauses(cuts):
    ends = [0, *(clip.origin.end for clip in cuts)]
    for clip, end in zip(cuts, ends, strict=False):
        pauses = {"pause_before": clip.origin.start - end}
        pauses["pause_after"] = (3620 - ends[-1]) * (clip is cuts[-1])
        yield replace(clip, origin=replace(clip.origin, **pauses))


def test_timings_are_those_of_the_original_recording(tmp_path):
    cuts = [
        cut("formula", 1, 3).rejected(Reason.FORMULA_ONLY, "The basmala."),
        cut("z", 4, 7, label=label(("بسم", None, None), ("قل", 1, 1), ("هو", 1, 2))),
        cut("y", 8, 11, label=label(("هو", 1, 2), ("احد", 1, 3), (ODD, 2, 1)), split=Split.VALID),
        cut("other", 3600, 3610).rejected(Reason.OTHER_SPEECH, "An advert."),
    ]
    files = [make_clip("studio/A/112001", label=label(("قل", 1, 1))), make_clip("studio/A/unheard")]
    dataset = publish_clips(speech_config(tmp_path), [*with_pauses(cuts), *files]).dataset
    to = tmp_path / "timings"
    for _ in range(2):  # The second must read the record of the first.
        assert export_dataset(dataset, "timings", to).clips == {"recordings": 2}
    index = map(json.loads, (to / "recordings.jsonl").read_bytes().splitlines())
    stems = {row["id"]: to / row["stem"] for row in index}

    (uncut,) = json.loads((to / "studio/A/112001.json").read_bytes())["segments"]
    assert (uncut["start"], uncut["end"], uncut["text"]) == (0.25, 0.75, "قل")

    segments = [(1, 3, "formula_only"), (4.25, 4.75, "formula"), (5.25, 9.75, "112:1")]
    segments += [(10.25, 10.75, "112:2"), (3600, 3610, "other_speech")]
    words = [(4.25, "بسم"), (5.25, "قل"), (6.25, "هو"), (8.25, "هو"), (9.25, "احد"), (10.25, ODD)]
    read = json.loads(stems[SURAH].with_name(f"{stems[SURAH].name}.json").read_bytes())
    assert (read["format_version"], read["path"], read["duration"]) == (1, "/112.mp3", 3620)
    assert [(s["start"], s["end"]) for s in read["segments"]] == [s[:2] for s in segments]
    assert [s["type"] for s in read["segments"]] == [*["formula"] * 2, "ayah", "ayah", "rejected"]
    spoken = [word for segment in read["segments"] for word in segment["words"]]
    assert [(word["start"], word["text"]) for word in spoken] == words
    assert [word["start"] for word in spoken if word["is_repeat"]] == [8.25]

    grid = textgrid.openTextgrid(f"{stems[SURAH]}.TextGrid", False, reportingMode="error")
    assert [tuple(entry) for entry in grid.getTier("segments").entries] == segments
    assert [(entry.start, entry.label) for entry in grid.getTier("words").entries] == words

    cues = webvtt.read(f"{stems[SURAH]}.vtt")
    texts = ["[formula_only]", "بسم", "قل هو هو احد", ODD, "[other_speech]"]
    assert [html.unescape(cue.text) for cue in cues] == texts
    assert (cues[2].identifier, cues[4].start) == ("3 112:1", "01:00:00.000")
    assert "<00:00:09.250>احد" in cues[2].raw_text


@pytest.mark.parametrize("is_timed", [True, False])
def test_lhotse_and_kaldi_carry_the_words(publish_made, tmp_path, is_timed):
    import lhotse

    said = label(("قل", 1, 1))
    dataset = publish_made(3, label=said if is_timed else replace(said, words=()))
    export_dataset(dataset, "lhotse", tmp_path / "lhotse")
    export_dataset(dataset, "kaldi", tmp_path / "kaldi")
    cuts = lhotse.CutSet.from_file(tmp_path / "lhotse/cuts_train.jsonl.gz").to_eager()
    ctm = tmp_path / "kaldi/train/ctm"
    if not is_timed:
        assert not ctm.exists()
        assert [cut.supervisions[0].alignment for cut in cuts] == [None] * 3
        return
    lhotse.validate(cuts, read_data=True)
    for cut_, seconds in zip(cuts, (0.35, 0.45, 0.5), strict=True):
        assert cut_.supervisions[0].alignment == {"word": [("قل", 0.25, seconds, 0.5)]}
    expected = [f"A-studio/A/{n} 1 0.250 0.500 قل 0.500" for n in range(3)]
    assert ctm.read_text().splitlines() == expected


def test_spaced_punctuation_adds_no_field_to_a_line_of_ctm(publish_made, tmp_path):
    import lhotse

    dataset = publish_made(1, label=label(("oui ? »", None, None)))
    export_dataset(dataset, "kaldi", tmp_path / "kaldi")
    export_dataset(dataset, "lhotse", tmp_path / "lhotse")
    (cut_,) = lhotse.CutSet.from_file(tmp_path / "lhotse/cuts_train.jsonl.gz")
    lhotse.SupervisionSet(cut_.supervisions).write_alignment_to_ctm(tmp_path / "ctm")
    for ctm in tmp_path / "kaldi/train/ctm", tmp_path / "ctm":
        assert ctm.read_text().split()[4:-1] == ["oui?»"]
    assert cut_.supervisions[0].text == "oui ? »"
