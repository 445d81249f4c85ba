import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require_program
from tests.support.service import serving
from tests.web.browsing import PATIENCE_MS, Tab


@pytest.fixture(scope="session")
def chromium():
    return require_program("chromium", "chromium-browser")


@pytest.fixture(scope="module")
def site(chromium, new_database):
    """A service of the module's own, since the pages show whatever its catalog holds."""
    with serving(new_database()) as client:
        yield client


@pytest.fixture(scope="module")
def browser(chromium, new_database):
    """Playwright holds this thread's event loop, so it starts after the database and ends with the module."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def new_tab(browser):
    """Opens tabs that share nothing. A console error or a request to another host fails the test."""
    tabs = []

    def opened(client, **options):
        tabs.append(Tab(browser.new_context(base_url=client.url, **options), client.url))
        return tabs[-1]

    yield opened
    for tab in tabs:
        tab.page.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture
def tab(site, new_tab):
    return new_tab(site)
