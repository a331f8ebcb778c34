"""What a person does on the page."""

from contextlib import AbstractContextManager
from urllib.parse import urlsplit

from playwright.sync_api import expect

PATIENCE_MS = 60_000


class Tabs(AbstractContextManager):
    """One browser's tabs, which fail their test if a script does or if they leave this machine."""

    def __init__(self, browser, **options):
        self.context, self._faults = browser.new_context(**options), []
        self.context.set_default_timeout(PATIENCE_MS)

    def open(self, url):
        page = self.context.new_page()
        page.on("pageerror", self._faults.append)
        page.on("request", self._note)
        page.goto(url)
        return page

    def _note(self, request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            self._faults.append(request.url)

    def __exit__(self, *exception):
        self.context.close()
        assert self._faults == []


def open_clip(page, id_, dataset="default"):
    page.evaluate("hash => location.hash = hash", f"clips?clip={dataset}/{id_}")
    expect(page.locator("#clip:not([inert]) h2")).to_have_text(id_)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def decide(page, id_, button):
    open_clip(page, id_)
    press(page, button)


def relabel(page, id_, **fields):
    decide(page, id_, "Relabel…")
    for name, value in fields.items():
        page.locator(f"#relabel [name={name}]").fill(str(value))
    press(page.get_by_role("dialog"), "Relabel")


def expect_listed(page, *ids):
    expect(page.locator("#list .name")).to_have_text(list(ids))


def expect_decision(page, text):
    expect(page.locator(".decide output")).to_have_text(text)


def expect_tally(page, text):
    expect(page.locator("#tally")).to_have_text(text)


def expect_saved(page):
    """Waits until the browser holds no decision that the server lacks."""
    page.wait_for_function("localStorage.length === 0")


def save(page, folder):
    """Presses the report's Save, and moves the file where the page says."""
    with page.expect_download() as download:
        press(page, "Save decisions")
    name = download.value.suggested_filename
    expect(page.locator("#notice")).to_contain_text(f"{name}. Move it into the folder {folder},")
    download.value.save_as(folder / name)
