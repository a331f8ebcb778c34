import pytest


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
