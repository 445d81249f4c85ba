"""The page of the fleets that run, on a service that asks for a key."""

import os
import subprocess

import pytest
from playwright.sync_api import expect

from tests.invoices.fleets import Fleet, month_of
from tests.support.programs import require_program
from tests.support.service import serving
from tests.web.browsing import MARKUP, SMALL_PHONE

KEY = "the-write-key-of-the-browser-tests-0123456789"


@pytest.fixture(scope="module")
def site(chromium, new_database):
    with serving(new_database(), bootstrap_key=KEY) as client:
        yield client


def open_with_key(tab, address):
    tab.expected_statuses.add(401)
    tab.page.goto(address)
    tab.page.get_by_label("API key").fill(KEY)
    tab.page.keyboard.press("Enter")
    return tab.settled()


def test_with_no_deployment_the_command_that_is_shown_adds_the_first(tab):
    require_program("curl")
    page = open_with_key(tab, "/deployments")
    assert KEY not in page.content()
    command = page.locator("pre").first.inner_text()
    subprocess.run(
        f"{command} --fail -s", shell=True, check=True, env=os.environ | {"BREAKEVEN_API_KEY": KEY}
    )

    page.reload()
    tab.settled()
    assert tab.text("h1") == "assistant"
    assert "Nothing was observed" in tab.text("#summary")
    assert "It has no plan" in tab.text("#invoices")
    page.get_by_role("link", name="Catalog").click()
    expect(page.get_by_role("table", name="API prices")).to_be_visible()
    assert tab.text(".masthead [aria-current]") == "Catalog"


def test_a_fleet_is_shown_by_day_and_its_invoice_by_month(tab, site):
    fleet = Fleet(site, "chat")
    fleet.plan(deployment={"name": MARKUP})
    fleet.observe([8] * 24 + [6, 10] * 12)  # On 9 replicas, which each serve 2 a second for 3 an hour.
    fleet.bill(month_of(6 * 24 * 3.3, 6 * 24))
    page = open_with_key(tab, "/deployments#id=chat&first=2026-01-01&last=2026-01-31")
    page.get_by_role("link", name="Show the days up to 2026-11-02").press("Enter")
    expect(page.get_by_role("heading", name="Traffic against headroom")).to_be_visible()
    tab.settled()

    status = site.ok("GET", "/v1/deployments/chat/status?from=2026-10-04&to=2026-11-03")
    assert (tab.text("h1"), tab.text("#summary")) == (MARKUP, status["summary"])
    drawn = tab.chart("Requests a second")["lines"] | tab.chart("Cost a day")["lines"]
    assert {label: [y for _, y in points] for label, points in drawn.items()} == {
        "Peak": [8, 10],
        "Mean": [8, 8],
        "Headroom": pytest.approx([18, 18], rel=0.01),
        "This fleet": [648, 648],
        "The same traffic on the API": [483.84, 483.84],  # 691,200 requests at 0.0007
    }
    # A server costs 2,160 in November. Four were planned, five needed and six billed, at a tenth more.
    causes = ["$8,640.00", "+$2,160.00", "+$2,160.00", "+$1,296.00", "$0.00", "$0.00"]
    assert tab.rows("Months") == {"November 2026": [*causes, "$14,256.00"]}

    tab.field("First day").fill("2026-11-02")
    page.keyboard.press("Enter")
    tab.settled()
    page.get_by_text("The table of days").click()
    assert list(tab.rows("Days")) == ["2026-11-02"]
    assert page.locator("main img").count() == 0
    page.set_viewport_size(SMALL_PHONE)
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    assert tab.accessibility_faults() == []
