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
from tahqiq.labels.decided_labels import acceptance
from tahqiq.labels.decisions import ReviewDecision, Subject, not_taken_back
from tahqiq.labels.pieces import cut_up
from tahqiq.labels.review import apply_review
from tahqiq.labels.timeline import MatchedDecision
from tahqiq.stages.review_files import read_decisions
from tahqiq.store import Store
from tests.end_to_end.harness import write_clip, write_config
from tests.report.builders import ayah, recited, report_config, write_decisions
from tests.splits.builders import make_clip, reviewed

HASH = "a" * 64


def decided(folder, clip, **decision):
    config = report_config(folder, [{"sha256": clip.sha256, **decision}])
    (row,) = reviewed(config, [clip])
    return replace(row, review=None)


def loaded(folder, data):
    (folder / "review.json").write_bytes(data)
    return read_decisions(report_config(folder, review="review.json"), Store())


def test_a_rejection_gives_the_reviewers_note(tmp_path):
    rejection = decided(tmp_path, recited(tmp_path, 112, 1), action="reject", note="Hum.").rejection
    assert (rejection.reason, "Note: Hum." in rejection.detail) == (Reason.REVIEW, True)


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
    clip, basmala = recited(tmp_path, 112, 1, seconds=3), ayah(tmp_path, 1, 1)
    label = decided(tmp_path, clip, action="relabel", sura=112, aya=1, has_basmala=True).label
    assert label.text == f"{basmala.text} {clip.label.text}"
    label = decided(tmp_path, clip, action="relabel", text=basmala.text_diacritized).label
    assert (label.text, label.sura) == (basmala.text, 1)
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
    assert touched == clean != loaded(tmp_path, file().encode())


@pytest.mark.parametrize(
    ("decisions", "message"),
    [
        ([{"action": "keep"}], "decision 1, action"),
        ([{"action": "reject", "surah": 1}], "did you mean 'sura'"),
        ([{"action": "relabel"}], "needs sura and aya, or text"),
        ([{"action": "relabel", "sura": 2}], "both sura and aya"),
        ([{"action": "relabel", "sura": 112, "aya": 9}], "no ayah 112:9"),
        ([{"action": "move", "cut": "1.000-2.000", "start": 1.95}], "must keep 0.1 s"),
        ([{"action": "reject"}, {"action": "accept"}], "two decisions"),
    ],
)
def test_a_wrong_decision_is_named(tmp_path, decisions, message):
    config = report_config(tmp_path, [{"sha256": HASH, **fields} for fields in decisions])
    with pytest.raises(ConfigError, match=rf"review\.json.*{message}"):
        read_decisions(config, Store())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"decisions": []}', "format_version"),
        (b'{"format_version": 3, "decisions": [], "more": 1}', "newer"),
    ],
    ids=range(5),
)
def test_a_wrong_file_is_named(tmp_path, data, message):
    with pytest.raises(ConfigError, match=rf"review\.json.*{message}"):
        loaded(tmp_path, data)


def test_a_missing_file_is_an_error_only_if_the_config_names_it(tmp_path):
    assert read_decisions(report_config(tmp_path), Store()) == []
    with pytest.raises(ConfigError, match=r"no file .*reveiw\.json"):
        read_decisions(report_config(tmp_path, review="reveiw.json"), Store())


def test_accepting_part_of_an_ayah_never_widens_it_to_the_whole(tmp_path):
    whole = ayah(tmp_path, 2, 255)
    words = " ".join(whole.text.split()[:7])
    clip = recited(tmp_path, 2, 255, label=replace(whole, text=words, text_diacritized=None))
    accept = acceptance(report_config(tmp_path), clip).model_dump(exclude={"sha256"})
    assert decided(tmp_path, clip, **accept).label == clip.label
    assert decided(tmp_path, replace(clip, label=whole), **accept).label.text == words


@pytest.mark.parametrize("text", ["qul huwa", "قل huwa", "قل پ", "123 …"])
def test_a_recitation_takes_only_arabic_letters(tmp_path, text):
    rejection = decided(tmp_path, recited(tmp_path, 112, 1), action="relabel", text=text).rejection
    assert (rejection.reason, "Arabic letters" in rejection.detail) == (Reason.NO_LABEL, True)


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        ("الله، الصمد.", (112, 2, None)),
        ("لم يلد", (112, 3, 1)),
        ("قل قل هو", (112, 1, None)),
        ("من شر", (112, 1, None)),
        ("ملك الناس", (114, 2, None)),
    ],
)
def test_typed_words_keep_the_clips_numbers_unless_they_are_found(tmp_path, typed, numbers):
    label = decided(tmp_path, recited(tmp_path, 112, 1), action="relabel", text=typed).label
    assert (label.sura, label.aya, label.word) == numbers
    assert (label.text_diacritized or label.text).replace(" ", "").isalpha()


def test_no_clip_is_relabelled_with_more_than_anyone_can_say(tmp_path):
    clip = recited(tmp_path, 112, 1, seconds=5.6)
    rejection = decided(tmp_path, clip, action="relabel", sura=2, aya=1, aya_end=286).rejection
    assert (rejection.reason, "in 5.6 s" in rejection.detail) == (Reason.TOO_FAST, True)


def test_a_pasted_ayah_loses_its_number(tmp_path):
    whole = ayah(tmp_path, 112, 2)
    pasted = f"﴿ {whole.text_diacritized} ﴾ (2)"
    label = decided(tmp_path, recited(tmp_path, 112, 1), action="relabel", text=pasted).label
    assert (label.text, label.text_diacritized) == (whole.text, whole.text_diacritized)


def test_the_later_decision_stands_whatever_file_it_lies_in(tmp_path):
    clip, folder = recited(tmp_path, 112, 1), tmp_path / "out/review"

    def on_day(action, day):
        return {"sha256": clip.sha256, "action": action, "at": day and f"2025-01-0{day}T00:00:00Z"}

    def last_action():
        config = report_config(tmp_path, [on_day("reject", None)])
        return [None, *(d.action for d in not_taken_back(read_decisions(config, Store())))][-1]

    write_decisions(folder / "z.json", on_day("accept", None))
    assert last_action() == "reject"
    write_decisions(folder / "b (1).JSON", on_day("accept", 2), on_day("reject", 1))
    write_decisions(folder / "c.json", on_day("reject", 1))
    (folder / "._c.json").write_bytes(b"\0")
    assert last_action() == "accept"
    write_decisions(folder / "a.json", on_day("clear", 3))
    assert last_action() is None


def test_a_run_on_a_folder_keeps_the_review_file_of_its_output(tmp_path, monkeypatch):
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
    with pytest.raises(ConfigError, match=r"no file .*mine\.json"):
        read_decisions(config_for("audio"), Store())


EDGE = st.none() | st.integers(0, 1300).map(lambda hundredths: hundredths / 100)


@given(st.lists(st.tuples(st.integers(0, 2), EDGE, EDGE), max_size=5))
def test_however_edges_are_moved_the_seconds_add_up_and_the_words_follow(tmp_path_factory, moves):
    times = {"a": (0.5, 2), "b": (2, 3.5), "c": (3.6, 5), "d": (5, 6.6), "e": (8, 9), "f": (9, 11)}
    spans = [[Span(position=0, start=start, end=start + 3, score=1)] for start in (0.5, 3.6, 8)]
    pieces, matches = cut_up(make_clip("talks/1", seconds=12, claim=Claim()), spans), []
    for at, letters in enumerate(["ab", "cd", "ef"]):
        zero = pieces[at].origin.start
        words = (
            TimedWord(text=w, start=times[w][0] - zero, end=times[w][1] - zero, score=1)
            for w in letters
        )
        label = Label(text=" ".join(letters), words=tuple(words))
        pieces[at] = replace(pieces[at], id=f"talks/1/{at}", label=label)
    for at, start, end in moves:
        with suppress(ValidationError):
            subject = Subject.of(None, pieces[at].origin).model_dump()
            move = ReviewDecision(**subject, action="move", start=start, end=end)
            matches.append(MatchedDecision(decision=move, heard=move.interval, edges=move.edges))
    config = report_config(tmp_path_factory.getbasetemp())

    reached, clips = 0, apply_review(config, config.sources[0], pieces, matches)
    for clip in clips:
        origin = clip.origin
        assert origin.pause_before >= 0
        assert origin.start == pytest.approx(reached + origin.pause_before)
        reached = origin.end + origin.pause_after
        inside = [w for w, (a, b) in times.items() if origin.start <= (a + b) / 2 < origin.end]
        assert clip.rejection or clip.label.text.split() == inside
        for word in () if clip.rejection else clip.label.words:
            start = max(times[word.text][0], origin.start)
            assert origin.start + word.start == pytest.approx(start)
    assert (reached, len({clip.id for clip in clips})) == (pytest.approx(12), len(clips))
