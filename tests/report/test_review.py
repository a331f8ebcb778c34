import json
from dataclasses import replace

import pytest

from tahqiq.core.clips import Claim, Label, Riwaya
from tahqiq.core.errors import ConfigError
from tahqiq.core.items import Reason
from tahqiq.labels.review import load_review
from tahqiq.store import Store
from tests.report.builders import ayah, recited, report_config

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
