import json
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from tahqiq.core.evidence import Evidence
from tahqiq.core.items import Reason, Rejection
from tests.builders import babble, encoded
from tests.report.builders import ayah, recited, report_config, report_on

WRONG = {"label": None, "rejection": Rejection(Reason.WRONG_LABEL, "It fits no candidate.")}
MARKUP = """<img src=x onerror="throw 1">'"&amp;<!--<script>"""


@pytest.fixture
def clips(tmp_path):
    wave = babble(1.5)
    inverted = encoded(np.stack([wave, -wave], axis=1))
    return [
        recited(tmp_path, 112, 1),
        recited(tmp_path, 112, 2, **WRONG),
        recited(tmp_path, 112, 3, **WRONG),
        recited(tmp_path, 114, 2, holds=3),
        recited(tmp_path, 113, 1, data=inverted, flags=("phase_inverted",)),
        recited(tmp_path, 113, 2, rejection=Rejection(Reason.CHECKSUM, "Fetch it again.")),
    ]


def show(page, config, clips):
    location, rows = report_on(config, clips)
    page.goto(f"file://{location}")
    return rows


def entry(page, stem):
    return page.locator("article", has=page.locator("h3", has_text=stem))


def press(scope, name):
    scope.get_by_role("button", name=name).click()


def save(page, folder):
    with page.expect_download() as download:
        press(page, "Save decisions")
    download.value.save_as(folder / download.value.suggested_filename)
    return report_config(folder, review="review.json")


def test_filtering_playing_and_marked_differences(page, tmp_path, clips):
    show(page, report_config(tmp_path), clips)
    ids = page.locator("article:visible h3")
    stems = ["112002", "112003", "114002", "113002", "113001"]
    expect(ids).to_have_text([f"studio/A/{stem}" for stem in stems])

    page.get_by_role("link", name="wrong_label").click()
    expect(ids).to_have_count(2)
    page.get_by_label("Kind").select_option("")
    page.get_by_role("searchbox").fill(ayah(tmp_path, 114, 2).text_diacritized)
    expect(ids).to_have_text(["studio/A/114002"])
    for line, aya in ((".claimed", 2), (".chosen", 3)):
        text = entry(page, "114002").locator(line)
        assert text.evaluate("element => getComputedStyle(element).direction") == "rtl"
        expect(text.locator("mark")).to_have_text([ayah(tmp_path, 114, aya).text.split()[0]])

    page.get_by_role("searchbox").fill("INVERTED")
    player = page.locator("article:visible audio")
    player.click(position={"x": 20, "y": 18})
    expect(player).to_have_js_property("ended", True, timeout=30_000)
    assert player.evaluate("audio => audio.currentTime") == pytest.approx(1.5, abs=0.05)


def test_saved_decisions_are_honoured_and_never_lost(page, tmp_path, clips):
    show(page, report_config(tmp_path), clips)
    expect(entry(page, "113002").get_by_role("button")).to_have_count(0)
    press(entry(page, "112002"), "Accept")
    press(entry(page, "113001"), "Reject")
    press(entry(page, "112003"), "Relabel")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("To ayah").fill("5")
    press(dialog, "Relabel")
    expect(dialog).to_be_visible()  # the surah has four
    dialog.get_by_label("To ayah").fill("4")
    press(dialog, "Relabel")
    expect(entry(page, "112003").get_by_role("status")).to_have_text("as 112:3-4")
    page.reload()

    config = save(page, tmp_path)
    rows = show(page, config, clips)
    assert rows["studio/A/112002"]["text"] == ayah(tmp_path, 112, 2).text
    assert (rows["studio/A/112003"]["aya"], rows["studio/A/112003"]["aya_end"]) == (3, 4)
    assert rows["studio/A/113001"]["reason"] == "review"
    expect(page.locator("#tally")).to_have_text("3 decisions, all in force.")

    show(page, config, clips[2:])  # one decided clip is no longer on the page
    press(entry(page, "113001"), "Reject")
    press(entry(page, "114002"), "Accept")
    rows = show(page, save(page, tmp_path), clips)
    assert [id_ for id_, row in rows.items() if "reason" in row] == ["studio/A/113002"]
    assert rows["studio/A/114002"]["repair"]["evidence"] == "Heard."
    assert len(json.loads((tmp_path / "review.json").read_text())["decisions"]) == 3


def test_markup_stays_text(page, tmp_path):
    heard = Evidence(model=MARKUP, transcript=f"</script>{MARKUP}")
    clip = recited(tmp_path, 112, 1, reciter=MARKUP, holds=2, evidence=heard)
    other = replace(recited(tmp_path, 112, 3), rejection=Rejection(Reason.DURATION, MARKUP))
    decisions = [{"sha256": clip.sha256, "action": "relabel", "text": f"</script>{MARKUP}"}]
    show(page, report_config(tmp_path, decisions), [clip])
    expect(page.locator(".decide output")).to_have_text(f"as </script>{MARKUP}")
    show(page, report_config(tmp_path), [clip, other])

    expect(page.locator("img")).to_have_count(0)
    for place in (".hours", ".maps", "article h3", ".heard", ".detail"):
        expect(page.locator(place, has_text=MARKUP)).to_have_count(1)


def test_a_phone_needs_no_sideways_scrolling(page, tmp_path, clips):
    page.set_viewport_size({"width": 360, "height": 700})
    show(page, report_config(tmp_path), [*clips, recited(tmp_path, 2, 282, "B" * 90, holds=255)])
    assert page.evaluate("document.documentElement.scrollWidth") == 360
