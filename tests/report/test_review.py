import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tahqiq.cli.run import config_for
from tahqiq.core.clips import Claim, Label, Riwaya, TimedWord
from tahqiq.core.errors import ConfigError
from tahqiq.core.evidence import Span
from tahqiq.core.items import Reason
from tahqiq.labels.decisions import ReviewDecision, subjects_of
from tahqiq.labels.pieces import cut_up
from tahqiq.labels.review import Review
from tahqiq.stages.cuts import _CutWriter
from tahqiq.stages.moves import with_moved_edges
from tahqiq.stages.review import load_review
from tahqiq.store import Store
from tests.end_to_end.harness import write_clip, write_config
from tests.report.builders import ayah, recited, report_config, write_decisions
from tests.report.corpus import CUT, ORDINARY
from tests.splits.builders import make_clip

HASH = "a" * 64


def decided(folder, clip, **decision):
    config = report_config(folder, [{"sha256": clip.sha256, **decision}])
    return load_review(config, Store()).apply(clip)


def loaded(folder, data):
    (folder / "review.json").write_bytes(data)
    return load_review(report_config(folder, review="review.json"), Store())


def test_a_decision_follows_the_bytes_and_not_the_name(tmp_path):
    clip = recited(tmp_path, 112, 1)
    config = report_config(tmp_path, [{"sha256": clip.sha256, "action": "reject", "note": "Hum."}])
    review, replaced = load_review(config, Store()), replace(clip, sha256=HASH)
    rejection = review.apply(replace(clip, id="studio/B/renamed")).rejection
    assert (rejection.reason, "Note: Hum." in rejection.detail) == (Reason.REVIEW, True)
    assert review.apply(replaced) == replaced


def test_accepting_a_rejected_clip_keeps_it_as_claimed(tmp_path):
    clip = recited(tmp_path, 112, 2, label=None).rejected(Reason.WRONG_LABEL, "No fit.")
    kept = decided(tmp_path, clip, action="accept")
    assert (kept.rejection, kept.flags, kept.label.repair) == (None, ("reviewed",), None)
    assert kept.label.text == ayah(tmp_path, 112, 2).text


def test_an_accepted_label_outranks_what_a_later_model_says(tmp_path):
    later = recited(tmp_path, 112, 2, holds=4)
    label = decided(tmp_path, later, action="accept", sura=112, aya=3).label
    assert (label.aya, label.repair.aya) == (3, 2)
    assert label.repair.evidence == "A reviewer accepted it as 112:3."


def test_relabelling_with_a_formula_or_with_words(tmp_path):
    clip, basmala = recited(tmp_path, 112, 1), ayah(tmp_path, 1, 1)
    label = decided(tmp_path, clip, action="relabel", sura=112, aya=1, has_basmala=True).label
    assert label.text == f"{basmala.text} {clip.label.text}"
    label = decided(tmp_path, clip, action="relabel", text=basmala.text_diacritized).label
    assert (label.text, label.sura) == (basmala.text, None)
    talk = replace(clip, claim=Claim(), label=Label(text="helo"))
    assert decided(tmp_path, talk, action="relabel", text=" Hello,\nyou").label.text == "Hello, you"


def test_a_warsh_numbering_is_never_guessed(tmp_path):
    clip = recited(tmp_path, 2, 2, label=None, claim=Claim(riwaya=Riwaya.WARSH, sura=2, aya=2))
    assert decided(tmp_path, clip, action="accept").rejection.reason == Reason.NO_LABEL
    label = decided(tmp_path, clip, action="accept", sura=2, aya=2, numbering="Warsh").label
    assert label.text == ayah(tmp_path, 2, 2, Riwaya.WARSH).text


@pytest.mark.parametrize("reason", [Reason.CHECKSUM, Reason.DAMAGED, Reason.SILENT])
@pytest.mark.parametrize("action", ["accept", "relabel", "reject"])
def test_no_decision_outranks_damage(tmp_path, reason, action):
    clip = recited(tmp_path, 112, 1).rejected(reason, "Fetch it again.")
    assert decided(tmp_path, clip, action=action, sura=112, aya=1) == clip


def test_a_file_that_windows_or_a_merge_has_touched_reads_the_same(tmp_path):
    def file(*decisions):
        return json.dumps({"format_version": 1, "decisions": decisions}, indent=1)

    clean = loaded(tmp_path, file({"sha256": HASH, "action": "reject"}).encode())
    typed = {"sha256": HASH.upper(), "action": "Reject", "note": None}
    touched = loaded(tmp_path, file(typed, typed).replace("\n", "\r\n").encode("utf-8-sig"))
    assert touched.digest == clean.digest != loaded(tmp_path, file().encode()).digest


@pytest.mark.parametrize(
    ("decisions", "message"),
    [
        ([{"action": "keep"}], "decision 1, action"),
        ([{"action": "reject", "surah": 1}], "did you mean 'sura'"),
        ([{"action": "relabel"}], "needs sura and aya, or text"),
        ([{"action": "relabel", "sura": 2}], "both sura and aya"),
        ([{"action": "relabel", "sura": 112, "aya": 9}], "no ayah 112:9"),
        ([{"action": "relabel", "sura": 1, "aya": 1, "text": "x"}], "either"),
        ([{"action": "reject"}, {"action": "accept"}], "two decisions"),
    ],
)
def test_a_wrong_decision_is_named(tmp_path, decisions, message):
    config = report_config(tmp_path, [{"sha256": HASH, **fields} for fields in decisions])
    with pytest.raises(ConfigError, match=rf"review\.json.*{message}"):
        load_review(config, Store())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"decisions": []}', "format_version"),
        (b'{"format_version": 2, "decisions": [], "more": 1}', "newer"),
    ],
    ids=range(5),
)
def test_a_wrong_file_is_named(tmp_path, data, message):
    with pytest.raises(ConfigError, match=rf"review\.json.*{message}"):
        loaded(tmp_path, data)


def test_a_missing_file_is_an_error_only_if_the_config_names_it(tmp_path):
    assert load_review(report_config(tmp_path), Store()).decisions == {}
    with pytest.raises(ConfigError, match=r"no file .*reveiw\.json"):
        load_review(report_config(tmp_path, review="reveiw.json"), Store())


def test_accepting_part_of_an_ayah_never_widens_it_to_the_whole(tmp_path):
    whole = ayah(tmp_path, 2, 255)
    words = " ".join(whole.text.split()[:7])
    clip = recited(tmp_path, 2, 255, label=replace(whole, text=words, text_diacritized=None))
    accept = load_review(report_config(tmp_path), Store()).acceptance(clip).model_dump()
    assert decided(tmp_path, clip, **accept).label == clip.label
    assert decided(tmp_path, replace(clip, label=whole), **accept).label.text == words


@pytest.mark.parametrize("text", ["qul huwa", "قل huwa", "قل پ", "123 …"])
def test_a_recitation_takes_only_arabic_letters(tmp_path, text):
    rejection = decided(tmp_path, recited(tmp_path, 112, 1), action="relabel", text=text).rejection
    assert (rejection.reason, "Arabic letters" in rejection.detail) == (Reason.NO_LABEL, True)


def test_a_pasted_ayah_loses_its_number(tmp_path):
    whole = ayah(tmp_path, 112, 2)
    pasted = f"﴿ {whole.text_diacritized} ﴾ (2)"
    label = decided(tmp_path, recited(tmp_path, 112, 1), action="relabel", text=pasted).label
    assert (label.text, label.text_diacritized) == (whole.text, whole.text_diacritized)


def test_the_later_decision_stands_whatever_file_it_lies_in(tmp_path):
    clip, folder = recited(tmp_path, 112, 1), tmp_path / "out/review"

    def on_day(action, day):
        return {"sha256": clip.sha256, "action": action, "at": day and f"2025-01-0{day}T00:00:00Z"}

    def standing():
        config = report_config(tmp_path, [on_day("reject", None)])
        return getattr(load_review(config, Store()).decision_for(clip), "action", None)

    write_decisions(folder / "z.json", on_day("accept", None))
    assert standing() == "reject"
    write_decisions(folder / "b (1).JSON", on_day("accept", 2), on_day("reject", 1))
    write_decisions(folder / "c.json", on_day("reject", 1))
    (folder / "._c.json").write_bytes(b"\0")
    assert standing() == "accept"
    write_decisions(folder / "a.json", on_day("clear", 3))
    assert standing() is None


def test_a_run_on_a_folder_keeps_the_review_file_of_its_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "audio/A/112001.wav")
    write_decisions(review := tmp_path / "mine.json")
    config = write_config(tmp_path, review="mine.json")
    assert config_for("audio").review == str(review)
    assert config_for("audio", output="elsewhere").review is None

    (tmp_path / "out").mkdir()
    last_run = write_config(tmp_path / "out", review=str(review))
    last_run.rename(tmp_path / "out/last-run.yaml")
    write_config(tmp_path)
    assert config_for("audio").review is None  # Its line was taken out on purpose.
    config.unlink()
    assert config_for("audio").review == str(review)
    review.unlink()
    assert config_for("audio").review is None
    assert "mine.json is gone" in capsys.readouterr().err


EDGE = st.none() | st.integers(0, 1300).map(lambda hundredths: hundredths / 100)


@given(st.lists(st.tuples(EDGE, EDGE), min_size=3, max_size=3))
def test_however_edges_are_moved_the_pieces_and_pauses_add_up(moves):
    spans = [[Span(position=0, start=start, end=start + 3, score=1)] for start in (0.5, 3.6, 8)]
    word = TimedWord(text="a", start=0.3, end=2.9, score=1)
    whole = make_clip("studio/A/1", seconds=12, label=Label(text="a", words=(word,)))
    pieces, decisions = cut_up(whole, spans), {}
    for piece, (start, end) in zip(pieces, moves, strict=True):
        subject = subjects_of(piece.id, None, piece.blob, piece.origin)[1].model_dump()
        with suppress(ValidationError):
            decision = ReviewDecision(**subject, action="move", start=start, end=end)
            decisions[decision.key] = decision
    review = Review(None, decisions)

    reached = 0
    for was, now in zip(pieces, with_moved_edges(review, pieces[::-1])[::-1], strict=True):
        origin = now.origin
        assert origin.pause_before >= 0
        assert origin.start == pytest.approx(reached + origin.pause_before)
        assert min(origin.end, was.origin.end) - max(origin.start, was.origin.start) > 0.099
        assert review.decision_for(now) == review.decision_for(was)
        for timed in now.label.words:
            in_the_whole = max(was.origin.start + 0.3, origin.start)
            assert origin.start + timed.start == pytest.approx(in_the_whole)
            assert timed.start < timed.end <= now.seconds + 1e-9
        reached = origin.end + origin.pause_after
    assert reached == pytest.approx(12)


def test_decisions_made_during_a_run_neither_fail_it_nor_are_lost(workplace, monkeypatch):
    rows, write = workplace.run(), _CutWriter.write
    origin = rows[CUT]["origin"]
    cut = {"sha256": origin["sha256"], "cut": f"{origin['start']:.3f}-{origin['end']:.3f}"}
    write_decisions(workplace.decisions / "a.json", cut | {"action": "move", "end": 6.0})
    later = [
        cut | {"action": "move", "end": 6.25, "at": "2030-01-01T00:00:00Z"},
        {"sha256": rows[ORDINARY]["sha256"], "action": "reject"},
    ]

    def write_while_someone_decides(*arguments):
        if later:
            write_decisions(workplace.decisions / f"{len(later)}.json", later.pop(0))
        return write(*arguments)

    monkeypatch.setattr(_CutWriter, "write", write_while_someone_decides)
    rows = workplace.run()
    assert (rows[CUT]["origin"]["end"], rows[ORDINARY]["reason"]) == (6.25, "review")
