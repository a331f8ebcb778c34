import pytest
from playwright.sync_api import expect

from tests.report.corpus import Workplace
from tests.report.tabs import PATIENCE_MS, Tabs

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def _workplace(tmp_path_factory):
    return Workplace(tmp_path_factory.mktemp("workplace"))


@pytest.fixture
def workplace(_workplace):
    _workplace.forget_decisions()
    return _workplace


@pytest.fixture
def url(workplace):
    with workplace.served() as address:
        yield address


@pytest.fixture
def tabs(browser):
    with Tabs(browser) as opened:
        yield opened
