"""Saving, reopening, repricing and printing."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.web.browsing import MARKUP, PHONE, dollars
from tests.web.questions import OURS, QUESTION, RATES, RENTED, TRAFFIC


def put_price(site, name, factor=1, **more):
    rates = {key: rate * factor for key, rate in RATES.items()}
    price = {"provider": name, "provider_model": "m", "valid_from": "2026-01-01", **rates, **more}
    site.ok("PUT", f"/v1/hosted-prices/{name}", price)


def with_stored(site, *names):
    for name in names:
        put_price(site, name)
    return QUESTION | {"hosted": [{"name": name, "price": name} for name in names]}


def reprice(tab):
    tab.press("Reprice")
    expect(tab.page.get_by_text("Working…")).to_have_count(0)
    tab.settled()


def test_each_kind_of_commitment_is_shown_by_the_calculator_and_saved_whole(tab, site):
    reserved = {"billing": "reserved", "gpus": 1, "price_per_hour": 1, "term_months": 12}
    unit = {"price_per_unit_month": 500, "tokens_per_minute": 10_000}  # The traffic is 9,000 a minute.
    question = {
        "workloads": [TRAFFIC],
        "self_hosted": [
            OURS | {"name": "Blend", "scaling": "blend", "hardware": reserved, "peak_hardware": RENTED},
            OURS | {"name": "Serverless", "scaling": "serverless"},  # The traffic never lets it sleep.
        ],
        "hosted": [
            {"name": "Units", "price": RATES | {"provisioned": unit}, "provisioning": "peak"},
            {"name": "Minimum", "price": RATES, "minimum_spend_per_month": 1000},
        ],
        "horizon": {"months": 6},
        "sensitivity": {},
    }
    costs = {"Units": "$500.00", "Blend": "$730.00", "Minimum": "$1,000.00", "Serverless": "$1,460.00"}
    tab.ask(question)
    assert tab.costs(-2) == costs
    assert tab.programmers_words("#answer :is(p, li, th, td)") == []

    tab.save_as("Commitments")
    tab.report()
    assert tab.costs(-2) == costs
    assert tab.rows("Totals over the horizon")["Blend"][-2] == "$4,380.00"  # Six more months are owed.
    assert tab.programmers_words("#report :is(p, li, th, td)") == []


def test_an_assumption_that_holds_for_only_some_names_them(tab, site):
    question = QUESTION | {
        "workloads": [TRAFFIC | {"name": "chat", "peak_factor": 2}, TRAFFIC | {"name": "tags"}],
        "self_hosted": [OURS | {"name": "Padded", "spare_replicas": 1}, OURS],
    }
    site.ok("PUT", "/v1/scenarios/assumed", question)
    assumed = tab.open("/report", scenario="assumed").locator("#assumptions li").all_text_contents()
    assert "There are no peaks within an hour. (tags)" in assumed
    assert "No spare replica is paid for. (Ours)" in assumed
    assert "Every prompt is the same length." in assumed


def test_a_report_opens_in_the_calculator_and_only_the_edited_input_changes(tab, site):
    tiers = [{"above_input_tokens": 5000, "input_per_million": 2, "output_per_million": 6}]
    question = with_stored(site, "kept") | {"name": "Support chat, Q3", "sensitivity": {"change": 0.1}}
    question["hosted"].append({"name": "Tiered", "price": RATES | {"tiers": tiers}, "token_multiplier": 1.2})
    question["self_hosted"] = [OURS | {"extra_costs": [{"name": "Migration", "once": 5000}]}]
    question["horizon"] = {"months": 18, "discount_rate_per_year": 0.07}
    before = site.ok("PUT", "/v1/scenarios/chat", question)
    put_price(site, "kept", 2)

    page = tab.open("/report", scenario="chat")
    page.get_by_role("link", name="Open in the calculator").click()
    page.wait_for_selector("#opened")
    tab.type(hardware_price_change_per_year="-10")
    assert tab.costs(-2)["kept"] == "$919.80"
    assert tab.field("Amount").input_value() == "5000"
    tab.press("Save as a report")
    page.keyboard.press("Enter")
    tab.report()

    after = site.ok("GET", "/v1/scenarios/chat")
    before["request"]["horizon"]["hardware_price_change_per_year"] = -0.1
    assert (after["version"], after["request"], after["pins"]) == (2, before["request"], before["pins"])
    assumed = [{each["field"] for each in saved["result"]["assumptions"]} for saved in (before, after)]
    assert assumed[1] == assumed[0] - {"horizon.hardware_price_change_per_year"}
    assert tab.text("h1") == "Support chat, Q3"
    assert "“GPU price trend (% a year)” was changed from 0 to -10" in tab.text("#changes")
    assert re.search(r"Ours: −\$[\d,.]+ over the horizon", tab.page.text_content("#changes"))


def test_a_reprice_says_after_the_verdict_what_moved_and_whether_the_winner_held(tab, site):
    tab.expected_statuses = {412}
    question = with_stored(site, "rising", "leaving") | {
        "horizon": {"months": 36, "hosted_price_change_per_year": 0.2}
    }
    question["hosted"][1]["token_multiplier"] = 2
    site.ok("PUT", "/v1/scenarios/rise", question)
    tab.open("/report", scenario="rise")

    reprice(tab)
    assert tab.text("#message") == "Nothing has moved, so no version was added."

    put_price(site, "rising", 1.5)
    site.ok("DELETE", "/v1/hosted-prices/leaving")
    reprice(tab)
    moved = tab.text("#changes")
    assert "The winner changed from rising to Ours" in moved
    assert "rising: +$459.90 a month (+50%), from $919.80 to $1,379.70" in moved
    assert re.search(r"from 1.00 to 1.50 USD per \w+ tokens", moved)
    assert "leaving can no longer serve this traffic" in moved
    assert "in force" in tab.text("[aria-label=Options]")
    assert tab.page.locator("#summary + #changes").count() == 1
    assert tab.programmers_words("#changes") == []

    site.ok("PUT", "/v1/scenarios/rise", QUESTION | {"currency": "EUR", "exchange_rates": {"USD": 0.5}})
    reprice(tab)
    assert "A newer version exists" in tab.text("#message")
    assert site.ok("GET", "/v1/scenarios/rise")["version"] == 3
    tab.page.get_by_role("link", name="Open the latest").click()
    expect(tab.page.locator("#changes")).to_contain_text(
        "from $1,460.00 to €730.00 a month, in another currency"
    )


def test_a_future_date_is_kept_and_a_retired_report_lists_its_versions(tab, site):
    tab.expected_statuses = {404}
    day = (datetime.now(UTC) + timedelta(days=100)).date().isoformat()
    site.ok("PUT", "/v1/scenarios/later", with_stored(site, "dated") | {"as_of": day})
    put_price(site, "dated", 2, valid_from=day)
    page = tab.open("/report", scenario="later")

    reprice(tab)
    assert f"Prices as of {day}" in tab.text("#report header")
    assert tab.costs()["dated"] == "$1,839.60"

    page.once("dialog", lambda dialog: dialog.accept())
    tab.press("Retire")
    expect(page.locator("#report")).to_contain_text("This report was retired")
    assert [cells[1] for cells in tab.rows("Versions").values()] == ["Ours", "dated"]
    page.get_by_role("link", name="Version 1").click()
    expect(page.locator("#summary")).to_contain_text("dated is cheapest")


def test_what_was_shown_is_saved_under_its_name_and_a_name_in_use_needs_a_choice(tab, site):
    tab.expected_statuses = {412}
    question = with_stored(site, "shown")
    page = tab.ask(question)
    put_price(site, "shown", 10)

    tab.save_as("客服 2027")
    tab.report()
    assert tab.text("h1") == "客服 2027"
    assert "shown is cheapest, at 919.80 USD" in tab.text("#summary")
    path = "/v1/scenarios/" + page.url.split("=")[-1]

    tab.ask(QUESTION)
    tab.save_as("客服 2027")
    expect(page.locator("#save-message")).to_contain_text("There is already a report named “客服 2027”")
    page.keyboard.press("Enter")
    assert tab.accessibility_faults() == []
    assert site.ok("GET", path)["version"] == 1
    tab.press("Save as its next version")
    tab.report()
    assert site.ok("GET", path)["version"] == 2

    page.go_back()
    tab.settled()
    site.ok("PUT", path, question)
    tab.save_as("客服 2027")
    expect(page.locator("#save-message")).to_contain_text("A newer version")
    assert site.ok("GET", path)["version"] == 3


def test_a_save_cannot_be_half_cancelled_and_a_lost_reply_is_found_out(tab, site):
    tab.expected_statuses = {412, 504}
    page = tab.ask(QUESTION)
    held = []
    page.route("**/v1/scenarios/slow", lambda route: held.append(route), times=1)

    with page.expect_request("**/v1/scenarios/slow"):
        tab.save_as("slow")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_contain_text("cannot be called back")
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()

    page.route("**/v1/scenarios/slow", lambda route: route.fulfill(status=504), times=1)
    held[0].fetch()
    held[0].fulfill(status=504)
    expect(page.locator("#save-message")).to_contain_text("may or may not be saved")
    tab.press("Save and open")
    tab.report()
    assert site.ok("GET", "/v1/scenarios/slow")["version"] == 1


def test_the_paper_holds_every_input_of_every_sum_and_no_figure_is_broken(site, new_tab):
    site.ok("PUT", "/v1/workloads/cached", TRAFFIC | {"cache_read_tokens": 60})
    put_price(site, "caching", cache_read_per_million=0.125)
    bought = {
        "billing": "owned",
        "gpus": 1,
        "purchase_price": 31_234_567,
        "life_months": 37,
        "currency": "JPY",
    }
    bought |= {"resale_value": 1_000_000, "power_kw": 1.25, "energy_price_per_kwh": 27}
    question = {
        "name": MARKUP,
        "workloads": ["cached"],
        "self_hosted": [OURS | {"hardware": bought}],
        "hosted": [{"name": MARKUP, "price": "caching", "discount": 0.15}],
        "currency": "JPY",
        "exchange_rates": {"USD": 151.37},
        "horizon": {"months": 12},
        "sensitivity": {},
        "uncertainty": {"volume": {"low": 0.5, "high": 2}},
    }
    site.ok("PUT", "/v1/scenarios/paper", question)
    tab = new_tab(site, viewport=PHONE)
    page = tab.open("/report", scenario="paper")

    assert (tab.text("h1"), page.locator("main img").count()) == (MARKUP, 0)
    assert tab.sideways_scroll() == 0
    assert tab.accessibility_faults() == []
    with page.expect_download() as download:
        page.get_by_role("link", name="Excel workbook").click()
    assert download.value.path().read_bytes().startswith(b"PK")

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 673, "height": 1000})  # A4, less its margins
    page.evaluate("document.querySelectorAll('#appendix > div > details').forEach(each => each.open = true)")
    for words in [
        *[
            "Requests in 730 hours 1,314,000",
            "Input tokens 100",
            "Cache read tokens 60",
            "Cache read price 0.125",
        ],
        *["Discount (%) 15", "Purchase price 31,234,567", "Life (months) 37", "Resale value 1,000,000"],
        *["Power (kW) 1.25", "Price of a kWh 27", "Value of 1 USD 151.37"],
    ]:
        assert words in tab.text("#inputs")
    # (31,234,567 − 1,000,000) / 37 months.
    assert "¥817,150 ¥817,150" in tab.text("#lines")
    lines_of_each_figure = page.evaluate(
        """() => [...document.querySelectorAll("#lines td.numeric > span")].map(cell => {
            const range = new Range();
            range.selectNode([...cell.childNodes].find(node => node instanceof Text && node.data));
            return range.getClientRects().length;
        })"""
    )
    assert set(lines_of_each_figure) == {1}
    assert tab.sideways_scroll() == 0
    assert 2 <= tab.printed_pages() <= 5

    page.emulate_media(media="screen")
    page.get_by_role("link", name="Reports").click()
    expect(page.get_by_role("link", name=MARKUP)).to_have_count(1)


def test_the_verdict_claims_nothing_that_was_not_tested_and_explains_a_win_without_payback(tab, site):
    site.ok("PUT", "/v1/scenarios/alone", {"workloads": [TRAFFIC], "self_hosted": [OURS], "sensitivity": {}})
    tab.open("/report", scenario="alone")
    assert tab.rows("Options")["Ours"][0] == "None set"
    assert "holds" not in tab.text("#report")

    # A year of the API is $11,037.60. The server costs $20,000, and is still worth three quarters of that.
    bought = OURS | {"hardware": {"billing": "owned", "gpus": 1, "purchase_price": 20_000, "life_months": 48}}
    site.ok("PUT", "/v1/scenarios/bought", QUESTION | {"self_hosted": [bought], "horizon": {"months": 12}})
    tab.page.goto("/report#scenario=bought")
    expect(tab.page.locator("#summary")).to_contain_text(
        "Ours does not pay back in that time. It wins because present cost takes off the $15,000.00"
    )


def test_a_verdict_that_a_small_change_would_flip_says_so_for_the_horizon(tab, site):
    # The API's first month is 37% cheaper. Its rising price leaves under 25% between them over three years.
    horizon = {"months": 36, "hosted_price_change_per_year": 0.25}
    site.ok("PUT", "/v1/scenarios/fragile", QUESTION | {"horizon": horizon, "sensitivity": {}})
    tab.open("/report", scenario="fragile")

    assert re.search("off by 25% or less: .*hosted prices", tab.text("#summary"))


def test_a_report_that_nothing_can_serve_gives_the_reasons_and_an_unknown_one_is_named(tab, site):
    tab.expected_statuses = {404}
    site.ok(
        "PUT",
        "/v1/scenarios/none",
        {"workloads": [TRAFFIC | {"slo": {"latency_ms": 5}}], "self_hosted": [OURS]},
    )
    page = tab.open("/report", scenario="none")

    assert "No option can serve" in tab.text("#summary")
    assert "Raise the limit on p95 latency" in tab.text("[aria-label=Options]")
    assert tab.rows("Options") == {"Ours": ["Missed", "–", "–"]}

    page.goto("/report#scenario=never-saved")
    expect(page.get_by_role("alert")).to_have_text("There is no report “never-saved”.")


def test_the_report_of_a_search_lists_the_inputs_of_what_it_found(tab, site):
    question = {"workloads": [TRAFFIC], "search": {"model": "llama-3.3-70b", "limit": 2}}
    options = site.ok("PUT", "/v1/scenarios/found", question)["result"]["options"]
    page = tab.open("/report", scenario="found")

    assert sorted(tab.costs().values()) == sorted(dollars(option["monthly_cost"]) for option in options)
    for option in options:
        listing = page.locator(".inputs", has=page.locator("h3", has_text=option["title"]))
        expect(listing).to_contain_text("Input price" if option["kind"] == "hosted" else "GPUs in a server")


def test_the_years_add_up_and_count_every_server_that_is_bought(tab, site):
    bought = OURS | {"hardware": {"billing": "owned", "gpus": 1, "purchase_price": 4800, "life_months": 24}}
    site.ok("PUT", "/v1/scenarios/years", QUESTION | {"self_hosted": [bought], "horizon": {"months": 36}})
    tab.open("/report", scenario="years")

    assert "Buys 2 servers over 36 months" in tab.text("#summary")
    assert list(tab.rows("Ours, by year").values()) == [
        ["1", "1", "$4,800.00", "$4,800.00"],
        ["1", "0", "$0.00", "$0.00"],
        ["1", "1", "$4,800.00", "$4,800.00"],
        ["–", "–", "–", "-$2,400.00"],  # The second server is halfway through its life.
        ["–", "2", "$9,600.00", "$7,200.00"],
    ]
    assert tab.rows("API, by year")["Year 2"] == ["$11,037.60"]  # 12 × $919.80


def test_the_paper_has_the_teams_and_no_unused_tier_or_record_id(tab, site):
    tier = {"above_input_tokens": 5000, "input_per_million": 2, "output_per_million": 6}
    put_price(site, "tiered-record", provider="acme", tiers=[tier])
    workloads = [TRAFFIC | {"name": name, "team": name, "current_price": "tiered-record"} for name in "ab"]
    hosted = [{"name": "Half", "price": "tiered-record", "discount": 0.5, "serves": ["a"]}]
    site.ok("PUT", "/v1/scenarios/teams", {"workloads": workloads, "hosted": hosted})
    page = tab.open("/report", scenario="teams")

    assert tab.rows("Teams") == {
        "a": ["a", "$919.80", "$459.90", "-$459.90"],
        "b": ["Nothing", "$919.80", "$919.80", "$0.00"],
        "All teams": ["", "$1,839.60", "$1,379.70", "-$459.90"],
    }
    page.emulate_media(media="print")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    paper = tab.text("#report")
    assert "Input price" in paper
    assert [words for words in ("Tier", "tiered-record") if words in paper] == []


def test_a_download_that_fails_says_so(tab, site):
    tab.expected_statuses = {502}
    site.ok("PUT", "/v1/scenarios/download", QUESTION)
    page = tab.open("/report", scenario="download")
    page.route("**/v1/reports/workbook*", lambda route: route.fulfill(status=502))
    page.get_by_role("link", name="Excel workbook").click()
    expect(page.locator("#message")).to_have_text("The service answered with status 502.")
