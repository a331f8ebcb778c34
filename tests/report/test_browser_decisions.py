"""What a person decides in a real browser is what the next run publishes."""

import pytest
from playwright.sync_api import expect

from tahqiq.config import load_config
from tahqiq.pipeline.project import Project
from tahqiq.quran.spelling import folded
from tests.builders import encoded
from tests.end_to_end.harness import write_config
from tests.labels.builders import SCRIPTED, positions, said, text, text_at
from tests.pipeline.builders import publish
from tests.report.corpus import Workplace
from tests.report.tabs import (
    decide,
    expect_decision,
    expect_saved,
    expect_tally,
    open_clip,
    press,
    relabel,
)
from tests.report.test_decisions_hold import Recital

FIRST, SECOND, THIRD = (f"studio/A/112/11200{aya}" for aya in (1, 2, 3))
PART, HELD_OUT = "studio/A/110003", "studio/A/114001"


class SmallWorkplace(Workplace):
    def __init__(self, folder):
        self.recital = Recital(folder / "audio/A/112.wav", 112, 4)
        (folder / "audio/A/110003.wav").write_bytes(encoded(said(positions(110, 3)[:4])))
        (folder / "audio/A/114001.wav").write_bytes(encoded(said(positions(114, 1))))
        split = {"valid_fraction": 0, "test_surahs": [114]}
        self.config_path = write_config(folder, listen={"aligner": SCRIPTED}, split=split)
        self.config, self.decisions = load_config(self.config_path), folder / "out/review"
        publish(Project(self.config))


@pytest.fixture(scope="module")
def _workplace(tmp_path_factory):
    return SmallWorkplace(tmp_path_factory.mktemp("small"))


def move(page, id_, edge, second):
    open_clip(page, id_)
    if not page.locator(".edges[open]").count():
        page.get_by_text("Move its edges").click()
    expect(page.locator(".outcome")).to_contain_text("This cut")
    page.get_by_label(f"{edge} of the cut").fill(f"{second:.2f}".rstrip("0").rstrip("."))


def after_word(workplace, number):
    return round(workplace.recital.words[number - 1][1] + 0.2, 2)


def run(page, workplace):
    expect_saved(page)
    rows = workplace.run()
    expect(page.locator("#tally")).not_to_contain_text("not yet")
    page.reload()
    return rows


def test_the_texts_follow_an_edge_that_is_moved_across_a_word(workplace, url, tabs):
    page, words = tabs.open(url), positions(112, 1, 2)
    move(page, FIRST, "End", after_word(workplace, 5))
    shown = page.locator(".outcome .said")
    page.wait_for_function(
        "() => [...document.querySelectorAll('.outcome .said')]"
        ".map(said => said.textContent.split(' ').length).join() === '5,1'"
    )
    previewed = shown.all_text_contents()
    press(page, "Accept")
    expect_decision(page, "Accepted, with its edges moved · waits for the next run")
    rows = run(page, workplace)
    assert [rows[id_]["text_diacritized"] for id_ in (FIRST, SECOND)] == previewed
    assert [rows[id_]["text"] for id_ in (FIRST, SECOND)] == [
        text_at(words[:5]),
        text_at(words[5:]),
    ]
    assert [rows[FIRST][key] for key in ("aya", "aya_end", "word_end")] == [1, 2, 1]

    move(page, FIRST, "End", after_word(workplace, 3))
    rows = run(page, workplace)
    (left,) = (row for row in rows.values() if row.get("reason") == "review")
    assert rows[FIRST]["text"] == text_at(words[:3])
    assert "left these words out" in left["detail"]

    start, end, _ = workplace.recital.words[1]
    move(page, FIRST, "End", (start + end) / 2)
    expect(page.locator(".outcome")).to_contain_text("the words between them are not certain")
    assert run(page, workplace)[FIRST]["reason"] == "no_label"


def test_a_mistake_names_the_word_that_was_expected_and_plays_its_place(workplace, url, tabs):
    page = tabs.open(url)
    open_clip(page, PART)
    mistakes = page.locator(".mistakes p")
    expect(mistakes).to_have_count(3)
    expect(mistakes.first).to_contain_text("110:3, word 5: left out")
    assert folded(mistakes.first.locator(".said").text_content()) == text_at(positions(110, 3)[4:5])
    mistakes.first.get_by_text("Hear it").click()
    page.wait_for_function("() => document.querySelector('.player audio').currentTime > 1")


def test_two_overlapping_moves_settle_and_the_later_counts(workplace, url, tabs):
    page, edge = tabs.open(url), after_word(workplace, 3)
    move(page, FIRST, "End", after_word(workplace, 5))
    move(page, SECOND, "Start", edge)
    rows = run(page, workplace)
    expect_tally(page, "2 decisions, all in force.")
    assert rows[FIRST]["origin"]["end"] == rows[SECOND]["origin"]["start"] == edge
    assert f"{rows[FIRST]['text']} {rows[SECOND]['text']}" == text(112, 1, 2)
    assert len(rows[FIRST]["text"].split()) == 3


def test_undo_takes_back_only_the_last_decision(workplace, url, tabs):
    page, edge = tabs.open(url), round(after_word(workplace, 10) - 0.1, 2)
    relabel(page, THIRD, sura=113, aya=2)
    move(page, THIRD, "End", edge)
    press(page, "Reject")
    assert run(page, workplace)[THIRD]["reason"] == "review"
    decide(page, THIRD, "Undo")
    expect_decision(page, "Relabelled as 113:2, with its edges moved · waits for the next run")
    row = run(page, workplace)[THIRD]
    assert (row["text"], row["origin"]["end"]) == (text(113, 2), edge)
    decide(page, THIRD, "Undo")
    row = run(page, workplace)[THIRD]
    assert (row["text"], row["origin"]["moved_from"]) == (text(113, 2), [])
    decide(page, THIRD, "Undo")
    assert run(page, workplace)[THIRD]["text"] == text(112, 3)
    expect_tally(page, "No decisions yet.")


def test_a_correction_in_words_keeps_its_numbers_and_takes_no_punctuation(workplace, url, tabs):
    page = tabs.open(url)
    relabel(page, HELD_OUT, text="قل، أعوذ أعوذ (برب) الناس.")
    row = run(page, workplace)[HELD_OUT]
    assert [row[key] for key in ("list", "sura", "aya")] == ["test", 114, 1]
    assert row["text_diacritized"] == "قل أعوذ أعوذ برب الناس"


def test_relabel_opens_filled_for_part_of_an_ayah_and_refuses_too_many_words(workplace, url, tabs):
    page, row = tabs.open(url), workplace.run()[PART]
    decide(page, PART, "Relabel…")
    dialog = page.get_by_role("dialog")
    for name, value in {"sura": "110", "aya": "3", "text": row["text_diacritized"]}.items():
        expect(dialog.locator(f"[name={name}]")).to_have_value(value)
    for name, value in {"text": "", "sura": "2", "aya": "1", "aya_end": "286"}.items():
        dialog.locator(f"[name={name}]").fill(value)
    expect(dialog.get_by_label("The label")).to_contain_text("Nobody says")
    press(dialog, "Relabel")
    expect(dialog.locator("[name=aya_end]:invalid")).to_be_visible()
    expect_tally(page, "No decisions yet.")


def test_a_decision_is_shown_and_undone_on_a_file_whose_tag_was_edited(workplace, url, tabs):
    page = tabs.open(url)
    decide(page, SECOND, "Reject")
    expect_saved(page)
    workplace.recital.save(title="edited")
    assert run(page, workplace)[SECOND]["reason"] == "review"
    expect_decision(page, "Rejected · in force")
    press(page, "Undo")
    expect_decision(page, "Undone · waits for the next run")
    assert run(page, workplace)[SECOND]["list"] == "train"
