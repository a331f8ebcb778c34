"""What the page says of a corpus is true, and its links and lists lead to the clips."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tahqiq.pipeline.derived import DerivedOutputs
from tahqiq.review import views
from tahqiq.review.report import page as report_page
from tests.builders import encoded
from tests.labels.builders import chatter, pause, positions, recited, said, whole_sura
from tests.pipeline.builders import publish, scripted
from tests.report.tabs import expect_listed, expect_saved, open_clip, press


def in_two_breaths(sura, aya, first_words):
    words = positions(sura, aya)
    return np.r_[said(words[:first_words]), pause(0.6), said(words[first_words:])]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    first, _, third = whole_sura(108).values()
    quoted = np.r_[said(positions(1, 7)[:4]), chatter(5)]
    waves = {
        "108": np.r_[first, pause(0.4), chatter(2), pause(0.4), third],
        "110002": in_two_breaths(110, 2, 6),
        "110003": in_two_breaths(110, 3, 3),
        "112001": np.r_[said(range(4), frames_each=2), recited(112, 1, frames_each=2)],
        "112003": recited(112, 4),
        "081002": quoted,
    }
    files = {name: encoded(wave) for name, wave in waves.items()} | {"113": b"<html>"}
    (folder / "audio/A").mkdir(parents=True)
    for name, data in files.items():
        (folder / f"audio/A/{name}.wav").write_bytes(data)
    project = scripted(folder, clips={"min_duration": 2, "max_duration": 5.2})
    publish(project)
    derived = DerivedOutputs.of(project)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_page, "ORDINARY_ROWS", 3)
        report_page.refresh_report(derived)
    return f"file://{derived.report_page}"


def test_the_map_tells_why_each_ayah_is_lacking_and_leads_to_its_clips(report, tabs):
    page = tabs.open(report)
    page.locator(".map-row summary").click()
    lost, partly_kept, absent = (page.locator(".maps dd").nth(n) for n in (1, 2, 3))
    expect(lost).to_have_text("81:2, 108:2, 112:3, 113:1-5")
    expect(partly_kept).to_have_text("110:2")
    expect(absent).to_contain_text("surahs 82-107, surah 109, 110:1, surah 111, 112:2, surah 114")
    for gap, clip in {
        "108:2": "108/other",
        "112:3": "112003",
        "113:1-5": "113",
        "110:2": "110002/110002_w7",
    }.items():
        page.get_by_role("link", name=gap).click()
        expect(page.locator("#list").get_by_text(f"studio/A/{clip}", exact=True)).to_be_visible()
        page.get_by_role("link", name="Overview").click()


def test_a_report_shows_a_basmala_that_the_files_name_does_not_tell(report, tabs):
    page = tabs.open(report)
    page.get_by_role("link", name="with_formula").click()
    expect_listed(page, "studio/A/112001")


def test_a_claim_that_was_not_heard_has_a_true_reason_and_is_never_kept_unseen(report, tabs):
    page = tabs.open(report)
    open_clip(page, "studio/A/081002")
    expect(page.locator(".detail")).to_contain_text("81:2 in its speech. Some words sound like 1:7")
    page.keyboard.press("a")
    expect(page.locator(".decide button:visible")).to_have_text(["Relabel… L", "Reject R"])
    expect(page.locator("#tally")).to_have_text("No decisions yet.")


def test_a_reload_keeps_the_place_far_down_the_list(url, tabs, monkeypatch):
    page = tabs.open(f"{url}#clips?sort=id&decided=no")
    expect(page.locator("#list [aria-current]")).to_have_count(1)
    ids = page.locator("#list .name").all_text_contents()
    monkeypatch.setattr(views, "ROWS_AT_A_TIME", 1)
    page.locator("#list a").nth(4).click()
    expect(page.locator("#clip:not([inert]) h2")).to_have_text(ids[4])
    press(page, "Reject")
    expect_saved(page)

    page.reload()
    expect_listed(page, *ids[3:6])
    expect(page.locator("#list [aria-current] .name")).to_have_text(ids[4])
    for key, place in zip("kkjjjj", (3, 2, 3, 4, 5, 6), strict=True):
        page.keyboard.press(key)
        expect(page.locator("#clip:not([inert]) h2")).to_have_text(ids[place])
    press(page, "Show earlier")
    expect_listed(page, *ids[1:7])
