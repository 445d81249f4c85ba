import csv

import pytest
from playwright.sync_api import expect

from tests.web.browsing import MARKUP, PHONE, dollars

PROFILE = {"curve": {"type": "step_model", "base_ms": 10}, "max_batch_size": 16}
WORKLOAD = {"requests_per_s": 1, "input_tokens": 100, "output_tokens": 200}
OWNED = {"billing": "owned", "gpus": 1, "purchase_price": 18_000, "life_months": 36}
QUOTE = {
    "provider": "acme",
    "provider_model": "parrot",
    "valid_from": "2026-01-01",
    "input_per_million": 1,
    "output_per_million": 3,
    "source": MARKUP,
}


@pytest.fixture
def saved(site, new_id):
    """Saves a server of $500 a month against an API of $1,839.60, which repays $18,000 in month 10."""

    def save(**changes):
        site.ok("PUT", f"/v1/hosted-prices/{new_id}", QUOTE)
        request = {
            "workloads": [WORKLOAD],
            "self_hosted": [{"name": MARKUP, "profile": PROFILE, "hardware": OWNED}],
            "hosted": [{"name": "Acme", "price": new_id}],
            "horizon": {"months": 24},
            "sensitivity": {},
        }
        return site.ok("PUT", f"/v1/scenarios/{new_id}", request | changes)

    return save


def test_the_report_shows_the_figures_worked_by_hand_and_names_stay_text(tab, saved):
    scenario = saved()
    page = tab.open("/report", scenario=scenario["id"])

    assert f"{MARKUP} is cheapest, at $500.00 a month" in tab.text("#summary")
    assert "Acme costs $1,839.60" in tab.text("#summary")
    assert "pays back in month 10" in tab.text("#summary")
    assert "0.2718" in tab.text("#break-even")  # 500 / 1,839.60
    assert tab.rows("Acme") == {
        "Input": ["262.8 × million tokens", "$1.00", "$262.80"],
        "Output": ["525.6 × million tokens", "$3.00", "$1,576.80"],
    }
    assert f"Source: {MARKUP}, 2026-01-01. Record {scenario['id']}@1." in tab.text("#lines")
    assert tab.chart("Cash spent so far")["lines"]["Acme"][-1] == [24, 44_150.40]
    assert tab.rows("What would change the verdict")["Hosted prices"][0] == "At 72.8% less Acme is cheapest"
    assert tab.rows("Monthly cost with one input moved")["Hosted prices"] == [
        "$500.00",
        "$1,379.70 / $2,299.50",
    ]
    assert "The verdict holds" in tab.text("#summary")
    assert f"{scenario['id']}@1" in tab.text("#versions")
    owned = scenario["result"]["options"][0]
    assert owned["warnings"]
    assert all(warning["detail"] in tab.text("#warnings") for warning in owned["warnings"])
    assert page.locator("main img").count() == 0

    with page.expect_download() as download:
        page.get_by_role("link", name="Cost lines").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [row["amount"] for row in rows if row["option"] == "Acme"] == ["262.80", "1576.80"]


def test_a_verdict_that_a_small_change_would_flip_says_so(tab, saved):
    scenario = saved(workloads=[WORKLOAD | {"requests_per_s": 0.3}])
    tab.open("/report", scenario=scenario["id"])

    assert "off by 25% or less: volume, hosted prices, and hardware prices" in tab.text("#summary")


def test_repricing_shows_what_moved_and_the_old_version_stays(tab, site, saved):
    scenario = saved()
    site.ok("PUT", f"/v1/hosted-prices/{scenario['id']}", QUOTE | {"output_per_million": 2})
    page = tab.open("/report")
    page.get_by_role("link", name=scenario["id"]).click()

    page.get_by_role("button", name="Reprice").click()
    expect(page.locator("#changes")).to_contain_text("from 1,839.60 to 1,314.00")
    page.get_by_role("link", name="The version before").click()
    expect(page.locator("#report header")).to_contain_text("superseded")
    assert tab.rows("Options")["Acme"][-1] == "$1,839.60"


def test_a_scenario_without_a_horizon_says_what_it_lacks(tab, saved):
    tab.open("/report", scenario=saved(horizon=None, sensitivity=None)["id"])

    assert "without a horizon" in tab.text("#payback")
    assert "without a sensitivity" in tab.text("#sensitivity")
    assert tab.printed_pages() <= 3


def test_a_scenario_that_nothing_can_serve_gives_the_reasons(tab, saved):
    scenario = saved(workloads=[WORKLOAD | {"slo": {"latency_ms": 5}}], hosted=[])
    tab.open("/report", scenario=scenario["id"])

    assert "none of the options can serve" in tab.text("#summary")
    assert scenario["result"]["options"][0]["reasons"][0]["detail"] in tab.text("#summary")
    assert tab.rows("Options") == {MARKUP: ["Missed", "–", "–"]}
    assert tab.printed_pages() <= 2


def test_a_catalog_search_fits_on_paper_and_on_a_phone(tab, saved):
    scenario = saved(self_hosted=[], hosted=[], search={"model": "llama-3.3-70b"})
    options = scenario["result"]["options"]
    page = tab.open("/report", scenario=scenario["id"])

    assert len(options) == 20
    assert {name: cells[-1] for name, cells in tab.rows("Options").items()} == {
        option["name"]: dollars(option["monthly_cost"]) for option in options
    }
    assert page.locator("#break-even tbody tr").count() == 10 + 9
    assert tab.printed_pages() <= 12

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 670, "height": 1000})  # A4, less its margins.
    assert tab.sideways_scroll() == 0
    assert page.locator("button:visible, nav:visible").count() == 0
    page.emulate_media(media="screen")
    page.set_viewport_size(PHONE)
    page.reload()
    tab.settled()
    assert tab.sideways_scroll() == 0


def test_an_unknown_scenario_is_named(tab):
    tab.expected_statuses = {404}
    page = tab.open("/report", scenario="never-saved")

    expect(page.get_by_role("alert")).to_contain_text("never-saved")


def test_the_api_page_lists_every_path(tab, site):
    paths = site.ok("GET", "/openapi.json")["paths"]
    page = tab.page
    page.goto("/docs")

    page.wait_for_selector(".opblock", state="attached")
    assert set(page.eval_on_selector_all("[data-path]", "all => all.map(e => e.dataset.path)")) == set(paths)
