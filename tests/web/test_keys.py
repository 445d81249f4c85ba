import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from breakeven.cli.database import with_prepared
from breakeven.usecases import keys
from tests.support.service import serving
from tests.web.questions import QUESTION, RATES

WRITE_KEY = "the-write-key-of-the-browser-tests-0123456789"


@pytest.fixture(scope="module")
def locked(chromium, new_database):
    """A client that holds the write key, and a read key for the same service."""
    url = new_database()
    read_key = with_prepared(url, lambda database: keys.create(database, "finance", "read"))
    with serving(url, bootstrap_key=WRITE_KEY) as client:
        yield client, read_key


def give_key(page, key, when_told):
    expect(page.get_by_role("dialog", name="A key is needed")).to_contain_text(when_told)
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_a_read_key_computes_a_write_key_saves_and_neither_is_shown(locked, new_tab):
    site, read_key = locked
    tab = new_tab(site)
    tab.expected_statuses = {401, 403}
    page = tab.page

    page.goto(f"/#{urlencode({'q': json.dumps(QUESTION)})}")
    give_key(page, "wrong", "asks for a key")
    give_key(page, read_key, "unknown or revoked")
    tab.settled()
    assert "Run batch size" in tab.text("#summary")
    assert '"Authorization: Bearer $BREAKEVEN_API_KEY"' in page.text_content("#commands")
    assert read_key not in page.content() + page.url

    tab.save_as("locked")
    give_key(page, "mistyped", "needs a write key")
    expect(page.get_by_role("dialog", name="A key is needed")).to_contain_text("unknown or revoked")
    page.keyboard.press("Escape")
    expect(page.locator("#save-message")).to_contain_text("unknown or revoked")
    assert page.evaluate("sessionStorage.getItem('breakeven-key')") == read_key

    tab.press("Save and open")
    give_key(page, WRITE_KEY, "needs a write key")
    tab.report()
    assert site.ok("GET", "/v1/scenarios/locked")["result"]["cheapest"] in tab.text("#summary")
    page.get_by_text("The rows, as CSV").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Options").click()
    sent = site.get("/v1/reports/options", params={"scenario": "locked", "format": "csv"})
    assert download.value.path().read_bytes() == sent.content

    page.goto("/docs")
    page.wait_for_selector(".opblock", state="attached")
    listed = page.eval_on_selector_all("[data-path]", "all => all.map(each => each.dataset.path)")
    assert set(listed) == set(site.ok("GET", "/openapi.json")["paths"])
    page.locator('[data-path="/v1/scenarios"]').dispatch_event("click")
    tab.press("Try it out")
    with page.expect_response("**/v1/scenarios*") as reply:
        tab.press("Execute")
    assert reply.value.status == 200
    assert WRITE_KEY not in page.content()

    with page.expect_navigation():
        tab.press("Forget the key")
    assert page.evaluate("sessionStorage.getItem('breakeven-key')") is None

    assert not [each.url for each in tab.requests if read_key in each.url or WRITE_KEY in each.url]
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    page.wait_for_selector(".opblock")
    page.goto("about:blank")
    # Swagger UI logs this for any operation with an underscore in its id.
    tab.faults = [fault for fault in tab.faults if "escaping deep link whitespace" not in fault]


def test_a_read_key_sees_a_price_and_only_a_write_key_changes_it(locked, new_tab):
    site, read_key = locked
    path = "/v1/hosted-prices/locked"
    site.ok("PUT", path, RATES | {"provider": "Acme", "provider_model": "m", "valid_from": "2026-01-01"})
    tab = new_tab(site)
    tab.expected_statuses = {401, 403}
    page = tab.page

    page.goto("/catalog#in=hosted-prices&id=locked")
    give_key(page, read_key, "asks for a key")
    page.locator('[name="output_per_million"]').fill("4.5")
    tab.press("Save")
    expect(page.get_by_role("dialog", name="A key is needed")).to_contain_text("needs a write key")
    page.keyboard.press("Escape")
    expect(page.locator("#outcome .error")).to_be_visible()
    assert site.ok("GET", path)["output_per_million"] == RATES["output_per_million"]

    tab.press("Save")
    give_key(page, WRITE_KEY, "needs a write key")
    expect(page.locator("#outcome")).to_contain_text("Saved")
    assert site.ok("GET", path)["output_per_million"] == 4.5
