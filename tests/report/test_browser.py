"""The page in real browsers: served, and as a report in a folder."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tahqiq.cli import summary
from tahqiq.cli.run import config_for
from tahqiq.pipeline.derived import DerivedOutputs
from tahqiq.pipeline.project import Project
from tahqiq.review import views
from tahqiq.review.report import page as report_page
from tahqiq.stages.review_files import read_decisions
from tahqiq.store import Store
from tests.end_to_end.harness import eventually, free_port, in_background, rows_of
from tests.firefox import firefox_tab
from tests.labels.builders import WARSH
from tests.report.builders import ayah, write_decisions
from tests.report.corpus import (
    COPY,
    CUT,
    DAMAGED,
    MARKUP,
    ORDINARY,
    REPAIRED,
    STUMBLED,
    TALK,
    UNSETTLED,
    WRONG,
    Workplace,
)
from tests.report.tabs import (
    Tabs,
    decide,
    expect_decision,
    expect_listed,
    expect_saved,
    expect_tally,
    open_clip,
    press,
    relabel,
    save,
)


@pytest.fixture(params=["served", "report"])
def either(request, workplace):
    return request.getfixturevalue("url") if request.param == "served" else workplace.report()


def printed(workplace, sura, aya, **options):
    return ayah(workplace.folder, sura, aya, **options).text_diacritized


def hear_a_word(page, number):
    """Clicks a word, which must light up, play, and stop at its end."""
    word, audio = page.locator(".tile.word").nth(number), page.locator(".player audio")
    word.evaluate(
        """word => new MutationObserver(() => word.wasLit ||= word.matches(".is-playing"))
        .observe(word, {attributes: true})"""
    )
    word.click()
    start, end = (float(word.get_attribute(f"data-{edge}")) for edge in ("start", "end"))
    page.wait_for_function(
        "([audio, end]) => audio.paused && audio.currentTime >= end",
        arg=[audio.element_handle(), end],
    )
    assert audio.evaluate("audio => audio.played.start(0)") == pytest.approx(start, abs=0.05)
    assert word.evaluate("word => word.wasLit")


def main_path(page):
    """Finds an ordinary clip, hears it and rejects it, then relabels another and moves a cut."""
    expect(page.locator(".summary").first).to_contain_text("is kept, in 6 clips")
    page.get_by_role("link", name="Clips", exact=True).click()
    page.get_by_role("searchbox").fill("العالمين")
    expect_listed(page, ORDINARY, COPY)
    expect(page.locator("article h2")).to_have_text(ORDINARY)
    hear_a_word(page, 2)
    press(page, "Reject")
    relabel(page, WRONG, sura=114, aya=3)
    expect_decision(page, "Relabelled as 114:3 · waits for the next run")
    open_clip(page, CUT)
    expect(page.locator(".timeline a")).to_have_text(["1", "2", "×", "3"])
    page.get_by_text("Move its edges").click()
    page.get_by_label("End of the cut").fill("6.25")
    expect_decision(page, "Edges moved · waits for the next run")
    expect_saved(page)


def test_two_tabs_a_reload_and_a_killed_server_lose_no_decision(workplace, tabs, tmp_path):
    port, log = free_port(), tmp_path / "log"

    def started(times):
        return eventually(lambda: log.read_text().count("The review page is at") == times)

    def command():
        for_the_model = {"PYTHONPATH": str(Path(__file__).parents[2])}
        return in_background(
            "review", "--port", port, cwd=workplace.folder, log=log, env=for_the_model
        )

    with command() as server:
        started(1)
        first, second = (tabs.open(f"http://127.0.0.1:{port}") for _ in range(2))
        main_path(first)
        decide(second, REPAIRED, "Reject")
        expect(second.locator("#notice")).to_have_text("Saved.")
        first.reload()
        expect_tally(first, "4 decisions: 4 not yet in force.")
        server.kill()
        server.wait()
        press(second, "Accept")
        expect(second.locator("#notice")).to_contain_text("This browser keeps 1 decision")
        expect_decision(second, "Accepted as 112:4 · not saved yet")
        first.close()
        second.close()

    with command():
        started(2)
        page = tabs.open(f"http://127.0.0.1:{port}/#clips?decided=yes&sort=id")
        expect_saved(page)
        press(page, "Run what is stale")
        expect(page.locator("#notice")).to_contain_text("The run ", timeout=300_000)
        assert page.locator("#notice").text_content() == "The run has finished."
        expect_tally(page, "4 decisions, all in force.")
        expect(page.locator("article .fate")).to_have_text("Rejected")
    rows = rows_of(workplace.config.output)
    assert rows[ORDINARY]["reason"] == rows[COPY]["reason"] == "review"
    assert (rows[WRONG]["aya"], rows[WRONG]["repair"]["aya"]) == (3, 1)
    assert rows[CUT]["origin"]["end"] == rows["studio/A/108/other"]["origin"]["start"] == 6.25
    assert (rows[REPAIRED]["aya"], "reviewed" in rows[REPAIRED]["flags"]) == (4, True)
    assert "Traceback" not in log.read_text()


def test_the_main_path_in_firefox_with_the_output_on_s3(s3, tmp_path):
    tab, enter, left, up = "\ue004\ue007\ue012\ue013"
    workplace = Workplace(tmp_path, output=f"{s3}/out")
    with workplace.served() as url, firefox_tab(tmp_path / "profile") as page:
        page.goto(url)
        page.expect(".summary", "is kept, in 6 clips")
        page.click('nav [href="#clips"]')
        page.click("[name=q]")
        page.type("العالمين")
        page.expect("#clip:not([inert]) h2", ORDINARY)
        page.click(".tile.word")
        page.wait_for("document.querySelector('.player audio').played.length")
        page.type("r")
        page.goto(f"{url}#clips?clip=default/{WRONG}")
        page.expect("#clip:not([inert]) h2", WRONG)
        page.type(f"l{tab}{up}{up}")
        page.expect("[name=preview]", printed(workplace, 114, 3))
        page.type(enter)
        page.expect(".decide output", "Relabelled as 114:3 · waits for the next run")
        page.goto(f"{url}#clips?clip=default/{CUT}")
        page.click(".edges summary")
        page.wait_for("!document.querySelector('[name=end]').focus()")
        page.type(left * 5)  # Time runs to the left.
        page.expect(".edge.end .at", "(+0.05)")
        page.wait_for("localStorage.length === 0")
        page.expect("#tally", "3 decisions: 3 not yet in force.")
        rows = workplace.run()
        page.expect("#tally", "3 decisions, all in force.")
    assert (rows[ORDINARY]["reason"], rows[WRONG]["aya"]) == ("review", 3)
    origin = rows[CUT]["origin"]
    assert origin["end"] - origin["moved_from"][1] == pytest.approx(0.05, abs=0.006)


def test_no_round_of_a_report_erases_another(workplace, tabs, monkeypatch):
    report = workplace.report()
    old, new = tabs.open(report), tabs.open(report)
    relabel(new, WRONG)
    save(new, workplace.decisions)
    decide(new, REPAIRED, "Accept")
    save(new, workplace.decisions)
    press(new, "Reject")
    new.reload()
    expect_decision(new, "Rejected · waits for Save and a run")
    expect(new.locator("#notice")).to_have_text("This browser keeps 1 change that no file has yet.")

    workplace.report()  # It knows of the saved files, which no run has applied.
    new.reload()
    expect_tally(new, "2 decisions: 2 not yet in force.")
    decide(old, STUMBLED, "Reject")
    save(old, workplace.decisions)
    rows = workplace.run()
    assert [rows[id_].get("reason") for id_ in (WRONG, REPAIRED, STUMBLED)] == [
        None,
        "review",
        "review",
    ]
    with monkeypatch.context() as patch:
        patch.setattr(report_page, "MAX_SAMPLED", 1)
        workplace.report()
    new.reload()
    expect_tally(new, "3 decisions, all in force.")
    decide(new, STUMBLED, "Undo")  # A decided clip is there, however small the sample.
    expect_tally(new, "2 decisions: 1 not yet in force.")

    monkeypatch.chdir(workplace.folder / "audio")
    without_config = config_for(".", workplace.config.output)
    assert len(read_decisions(without_config, Store())) == 4


def test_a_decision_lands_on_its_own_clip(workplace, url, tabs, capsys):
    gone = {"sha256": "a" * 64, "id": "studio/A/gone", "action": "reject"}
    write_decisions(workplace.decisions / "old.json", gone)
    page = tabs.open(url)
    open_clip(page, COPY)
    page.get_by_role("button", name="Reject").dblclick()
    relabel(page, REPAIRED, aya=2)
    press(page, "Accept")
    expect_decision(page, "Relabelled as 112:2 · waits for the next run")
    expect_saved(page)
    rows = workplace.run()
    assert rows[COPY]["reason"] == rows[ORDINARY]["reason"] == "review"

    expect_tally(page, "3 decisions: 1 matching no clip.")
    expect(page.locator(".texts dt").first).to_have_text("Label 112:2")
    press(page, "Reject")
    press(page, "Accept")
    expect_saved(page)
    assert workplace.run()[REPAIRED]["aya"] == 2
    expect_decision(page, "Accepted as 112:2 · in force")
    summary.show_outcome(DerivedOutputs.of(Project(workplace.config)))
    assert "1 of 3 decisions match no clip: studio/A/gone." in capsys.readouterr().out


def test_looking_at_clips(workplace, either, tabs):
    page = tabs.open(either)
    expect(page.locator(".tags tr", has_text="wrong_label")).to_contain_text("the text that it")
    expect(page.locator("#notes")).to_contain_text("1 audio file outside the tars")
    page.locator(".map-row", has_text="warsh/W").locator("summary").click()
    expect(page.locator(".maps details[open]")).to_contain_text("Not settled")
    suras = page.locator("a.map").first
    suras.click(position={"x": suras.bounding_box()["width"] - 3, "y": 8})
    expect_listed(page, WRONG, DAMAGED)
    page.get_by_label("Reason or flag").select_option("damaged")
    page.reload()
    expect_listed(page, DAMAGED)
    expect(page.locator("article")).to_contain_text("Nothing to play")
    expect(page.locator(".decide button:visible")).to_have_count(0)

    open_clip(page, REPAIRED)
    claimed, label = page.locator(".claimed"), page.locator(".label")
    assert claimed.evaluate("element => getComputedStyle(element).direction") == "rtl"
    expect(claimed.locator("mark").first).to_contain_text(printed(workplace, 112, 3).split()[0])
    expect(label).to_have_text(printed(workplace, 112, 4))
    assert page.evaluate("document.fonts.load('1em \"Tahqiq Amiri\"').then(all => all.length)")
    hear_a_word(page, 1)
    for query, ids in {
        "108.WAV أَعْطَيْنَاكَ": ["studio/A/108/108001"],
        "1:2": [ORDINARY, COPY],
        "batch_0.tar": [TALK],
        "يولد": [REPAIRED],
    }.items():
        page.get_by_role("searchbox").fill(query)
        expect_listed(page, *ids)

    open_clip(page, STUMBLED)
    words = printed(workplace, 110, 3).split()
    expect(page.locator(".tile.repeated")).to_have_text(words[:2])
    expect(page.locator(".tile.missing")).to_have_text([words[3]])
    open_clip(page, WRONG)
    expect(page.locator(".tile.foreign").first).to_be_visible()
    open_clip(page, TALK, "talks")
    expect(page.locator(".label")).to_have_text(f"</script>{MARKUP}")
    expect(page.locator("img:not(.picture img)")).to_have_count(0)

    open_clip(page, UNSETTLED)
    expect(page.locator("article .heading")).to_contain_text("Warsh, numbering not settled")
    numbered = [f"Claimed 2:2 if numbered as {name}" for name in ("Hafs", "Warsh")]
    expect(page.locator(".texts dt")).to_have_text(numbered)
    press(page, "Relabel…")
    dialog, numbering = page.get_by_role("dialog"), page.get_by_label("Numbering")
    expect(numbering).to_have_value("")
    numbering.select_option("warsh")
    expect(dialog.get_by_label("The label")).to_have_text(printed(workplace, 2, 2, riwaya=WARSH))
    page.wait_for_function("document.querySelector('dialog audio').duration > 1")
    for field, wrong in ("aya_end", "300"), ("text", "alif lam mim"):
        dialog.locator(f"[name={field}]").fill(wrong)
        expect(dialog.locator(f"[name={field}]:invalid")).to_be_visible()
        press(dialog, "Relabel")
    expect(dialog.get_by_label("The label")).to_contain_text("must be in Arabic letters")
    expect_tally(page, "No decisions yet.")


IS_FOCUS_SEEN = """() => {
  const focused = document.activeElement, box = focused.getBoundingClientRect();
  const top = document.elementFromPoint(box.x + box.width / 2, box.y + Math.min(box.height / 2, 9));
  return focused === document.body || focused.contains(top);
}"""


def test_an_audit_by_keyboard_alone_on_a_phone(workplace, url, browser, monkeypatch):
    monkeypatch.setattr(views, "ROWS_AT_A_TIME", 2)
    with Tabs(browser, viewport={"width": 360, "height": 560}, color_scheme="dark") as tabs:
        page = tabs.open(url)

        def tab_to(text):
            for _ in range(40):
                page.keyboard.press("Tab")
                assert page.evaluate(IS_FOCUS_SEEN)
                if text in page.evaluate("document.activeElement.textContent.slice(0, 40)"):
                    return page.keyboard.press("Enter")
            pytest.fail(f"Tab never reaches {text}")

        def is_too_wide():
            return page.evaluate(
                """[...document.querySelectorAll("html, main, section, .scroll")]
                .some(part => part.scrollWidth > part.clientWidth + 1)"""
            )

        assert not is_too_wide()
        tab_to("Audit the kept clips")
        expect(page.locator("#count")).to_have_text("6 items.")
        tab_to("studio/")
        seen = []
        for key in "aara":
            heading = page.locator("#clip:not([inert]) h2")
            expect(heading).not_to_have_text(seen[-1] if seen else "")
            seen.append(heading.text_content())
            assert not is_too_wide()
            page.keyboard.press(key)
            expect(page.locator("[aria-pressed=true]")).to_have_count(1)
            page.keyboard.press("j")
        expect(heading).not_to_have_text(seen[-1])
        tab_to("C-Space picture")
        expect(page.locator(".picture img")).to_have_js_property("naturalWidth", 532)
        tab_to("List")
        rate = "1 wrong of 4 checked: an error rate of 25.0%, and between 4.6% and 69.9% with 95%"
        expect(page.locator("#error-rate")).to_contain_text(rate)
        assert workplace.run()[seen[2]]["reason"] == "review"
        expect_tally(page, "4 decisions, all in force.")
        expect(page.locator("#error-rate")).to_contain_text(rate)
