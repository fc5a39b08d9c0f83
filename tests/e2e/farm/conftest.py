import pytest
from support.browser import chromium
from support.status_page import Page


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    yield Page(browser)
    assert [entry["message"] for entry in browser.get_log("browser")] == []
