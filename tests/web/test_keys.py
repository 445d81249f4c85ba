import pytest
from playwright.sync_api import expect

from breakeven.cli.database import with_prepared
from breakeven.usecases import keys
from tests.support.service import serving

WRITE_KEY = "the-write-key-of-the-browser-tests-0123456789"


@pytest.fixture(scope="module")
def locked(chromium, new_database):
    """A client that holds the write key, and a read key for the same service."""
    url = new_database()
    read_key = with_prepared(url, lambda database: keys.create(database, "finance", "read"))
    with serving(url, bootstrap_key=WRITE_KEY) as client:
        yield client, read_key


def test_a_read_key_computes_a_write_key_saves_and_neither_is_shown(locked, new_tab):
    site, read_key = locked
    tab = new_tab(site)
    tab.expected_statuses = {401, 403}
    page = tab.page

    def give(key, when_told):
        expect(page.get_by_role("dialog", name="A key is needed")).to_contain_text(when_told)
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    page.goto("/")
    give("wrong", "asks for a key")
    give(read_key, "unknown or revoked")
    tab.settled()
    assert "Run batch size" in tab.text("#summary")
    assert '"Authorization: Bearer $BREAKEVEN_API_KEY"' in tab.text("#commands")
    assert read_key not in page.content() + page.url

    tab.save_as("locked")
    give(WRITE_KEY, "needs a write key")
    page.wait_for_url("**/report#scenario=locked")
    tab.settled()
    assert site.ok("GET", "/v1/scenarios/locked")["result"]["cheapest"] in tab.text("#summary")
    with page.expect_download() as download:
        page.get_by_role("link", name="Options").click()
    sent = site.get("/v1/reports/options", params={"scenario": "locked", "format": "csv"})
    assert download.value.path().read_bytes() == sent.content

    assert not [each.url for each in tab.requests if read_key in each.url or WRITE_KEY in each.url]
    assert page.context.storage_state() == {"cookies": [], "origins": []}
