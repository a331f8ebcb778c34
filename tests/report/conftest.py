import os
import shutil

import pytest

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs `chromium` on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser):
    """A tab that fails its test if a script does, or if it asks for anything but a file."""
    faults = []
    with browser.new_context(offline=True) as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("request", lambda r: r.url.startswith("http") and faults.append(r.url))
        yield tab
    assert faults == []
