"""What the calculator answers."""

import json
import re
import subprocess

import pytest

from tests.support.programs import require_program
from tests.web.browsing import LAPTOP, MARKUP, PHONE, SMALL_PHONE, dollars
from tests.web.questions import OURS, QUESTION, RATES, RENTED, TRAFFIC

STAFF = "self_hosted[0].extra_costs[0].per_month"


def test_the_example_shows_what_the_api_answers_and_leaves_as_a_whole(tab, site):
    tab.expected_statuses = {400}
    page = tab.open()
    sizing = site.ok("POST", "/v1/recommendations", tab.last_sent("/recommendations"))
    costs = site.ok("POST", "/v1/comparisons", tab.last_sent("/comparisons"))
    best, sizes = sizing["recommended"], sizing["candidates"]

    assert "The answer for the example" in tab.text("#summary")
    assert f"Run batch size {best['batch_size']} on {best['replicas']} replicas" in tab.text("#summary")
    assert tab.costs() == {option["title"]: dollars(option["monthly_cost"]) for option in costs["options"]}
    assert {option["kind"] for option in costs["options"]} == {"self_hosted", "hosted"}
    cost, latency = tab.chart("Cost against batch size"), tab.chart("p95 latency against batch size")
    assert cost["lines"]["At your load"] == [[s["batch_size"], s["cost_per_1k_requests"]] for s in sizes]
    assert latency["lines"]["p95"] == [[s["batch_size"], s["latency_ms"]["p95"]] for s in sizes]
    volume = tab.chart("Monthly cost against volume")["lines"]
    assert sorted([y for _, y in line] for line in volume.values()) == sorted(
        series["monthly_costs"] for series in costs["chart"]["series"]
    )
    assert "vllm serve" in page.text_content("#serving") or "trtllm-serve" in page.text_content("#serving")
    assert tab.programmers_words("#warnings li, #assumptions") == []

    tab.control("requests_per_s").fill("0.5")
    tab.press("A formula")
    tab.press("Type an API price")
    tab.type(price_per_hour="2", input_per_million="1", output_per_million="3")
    sent = tab.last_sent("/comparisons")
    assert sent["workloads"] == [{"requests_per_s": 0.5, "input_tokens": 1000, "output_tokens": 300}]
    assert sent["hosted"] == [{"name": "Quoted API", "price": RATES}]
    assert [fleet["hardware"] for fleet in sent["self_hosted"]] == [RENTED]
    assert page.locator("#example").count() == 0


def test_typed_figures_give_the_verdict_and_the_sums_worked_by_hand(tab):
    page = tab.ask(QUESTION)

    assert tab.costs() == {"API": "$919.80", "Ours": "$1,460.00"}
    assert "API is cheapest, at 919.80 USD a month. That is 540.20 USD (37%) less" in tab.text("#headline")
    assert {cells[0] for cells in tab.rows("Options").values()} == {"None set"}
    # $1,460 buys 0.79365 requests a second from the API.
    assert "0.794 requests a second (2.09 million a month) Just above that, Ours" in tab.text("#headline")
    assert [round(mark["x"], 4) for mark in tab.chart("Monthly cost against volume")["marks"]] == [
        0.5,
        0.7937,
    ]
    assert "1 GPU in 1 server" in tab.text("#headline")

    tab.type(discount="20%", **{STAFF: "8,5"})
    assert tab.costs() == {"API": "$735.84", "Ours": "$1,468.50"}
    page.get_by_text("The sums, line by line").click()
    assert "730 hours" in tab.text("#lines")
    assert [cells[1:] for cells in tab.rows("API").values()] == [
        ["$0.80 $1.00 less 20%", "$105.12"],
        ["$2.40 $3.00 less 20%", "$630.72"],
    ]


def test_the_headline_follows_the_currency_the_spares_and_the_percentile(tab, site):
    tab.expected_statuses = {400, 422}
    in_dollars = OURS | {"hardware": RENTED | {"currency": "USD"}}
    tab.ask({"workloads": [TRAFFIC | {"slo": {"latency_ms": 60_000}}], "self_hosted": [in_dollars]})

    tab.field("Currency").select_option("EUR")
    tab.settled()
    assert tab.marks() == {
        "Its currency": "The price is in USD and the comparison in EUR; give what one USD is worth in EUR as "
        "an exchange rate.",
        "1 USD in EUR": "Fill this in.",
    }
    tab.type(USD="0,5", spare_replicas="2", percentile="99,5")

    # Three servers, at €1 an hour.
    assert "2,190 EUR a month" in tab.text("#headline")
    assert tab.costs() == {"Ours": "€2,190.00"}
    assert "with 2 spare replicas" in tab.text("#headline")
    assert "99.5% of requests finish" in tab.text("#advice")
    assert re.search(r"p99\.5: .* to the first token, .* a token, .* in all", tab.text("#options"))
    sizes = site.ok("POST", "/v1/recommendations", tab.last_sent("/recommendations"))["candidates"]
    drawn = tab.chart("p99.5 latency against batch size")["lines"]["p99.5"]
    assert drawn == [[size["batch_size"], size["at_percentile"]["latency_ms"]] for size in sizes]
    assert "p99.5 first token" in tab.page.text_content("#sizes table")
    assert "$" not in tab.text("#summary") + tab.page.text_content("#sizes")


def test_a_price_is_for_the_unit_that_is_chosen_and_idle_gpus_are_shown_apart(tab):
    tab.ask(QUESTION | {"self_hosted": [OURS | {"hardware": RENTED | {"gpus": 8, "price_per_hour": 2.5}}]})
    assert tab.costs()["Ours"] == "$1,825.00"

    tab.choose(**{"$priceOf": "gpu"})

    assert tab.costs()["Ours"] == "$14,600.00"
    assert "$20.00 an hour for a server of 8 GPUs, which is $2.50 a GPU" in tab.text("#question")
    assert "Idle GPUs 7" in tab.text("#advice")
    # A GPU at $2.50 an hour writes 50 × n^0.7 tokens a second, and a request has 200.
    for size, cost in tab.chart("Cost against batch size")["lines"]["At capacity"]:
        assert cost == pytest.approx(1000 * 2.5 / 3600 * 200 / (50 * size**0.7), rel=0.01)


def test_a_model_and_a_gpu_give_an_estimate_and_found_options_get_the_users_terms(tab):
    tab.ask({"workloads": [TRAFFIC], "self_hosted": [OURS]})
    tab.control(STAFF).fill("5000")

    tab.press("Add the best stored options")
    tab.choose(accelerators="h200-sxm", **{"search.model": "qwen3-32b"})

    sent = tab.last_sent("/comparisons")
    assert sent["search"]["extra_costs"] == sent["self_hosted"][0]["extra_costs"]
    tab.control(STAFF).fill("6000")
    tab.control("scaling")
    tab.press("Remove your setup")
    tab.settled()
    assert tab.last_sent("/comparisons")["search"]["extra_costs"][0]["per_month"] == 6000
    assert "Speed is estimated" in tab.text("#headline")
    assert "H200" in tab.text("#advice")
    assert "Run batch size" in tab.text("#advice")
    assert "breakeven measure" in tab.page.text_content("#serving")


def test_a_gpu_that_the_runs_contradict_gives_one_band_and_the_cause(tab, site):
    # A 70B model cannot write 100 tokens a second on one L4, nor fit in it.
    runs = [
        {"input_tokens": 100, "output_tokens": 200, "concurrency": n, "tpot_ms": 10 + n, "ttft_ms": 50}
        for n in (1, 4, 16)
    ]
    profile = {
        "curve": {"type": "measured", "points": runs},
        "gpus": 1,
        "model": "llama-3.3-70b",
        "accelerator": "l4",
    }
    tab.ask(QUESTION | {"self_hosted": [OURS | {"profile": profile}]})

    assert tab.text("#summary").count("±") == 1
    assert "these GPUs take at least" in tab.text("#warnings")
    warnings = site.ok("POST", "/v1/comparisons", tab.last_sent("/comparisons"))["warnings"]
    for severity, place in [("decisive", "#warnings > ul"), ("note", "#warnings details:not([open])")]:
        expected = {each["detail"] for each in warnings if each["severity"] == severity}
        assert set() < expected <= set(tab.page.locator(f"{place} li").all_text_contents())
    assert tab.programmers_words("#summary, #warnings") == []


def test_with_a_horizon_the_verdict_is_the_horizons_and_risk_gives_its_chance(tab):
    tab.expected_statuses = {400}
    tab.ask(QUESTION)

    tab.page.get_by_label("chance of being cheapest").check()
    tab.type(months="24", hosted_price_change_per_year="100", **{"volume.low": "90", "volume.high": "110"})

    # The API's bill doubles each year, and passes $1,460 in month 9. Ours is 24 × $1,460.
    assert "Ours is cheapest, at 35,040 USD over 24 months" in tab.text("#headline")
    assert list(tab.rows("Options")) == ["Ours", "API"]
    assert tab.rows("Options")["Ours"][-2:] == ["$1,460.00", "$35,040.00"]
    assert "Cheapest in 100% of cases" in tab.text("#headline")
    assert tab.chart("Cash spent so far")["lines"]["Ours"][-1] == [24, 35_040]
    assert tab.rows("The spread of costs")["Ours"][:3] == ["100%", "$35,040.00", "$35,040.00"]


def test_several_workloads_are_set_against_todays_bill_and_a_job_has_one_cost(tab):
    today = TRAFFIC | {"current_price": {"input_per_million": 10, "output_per_million": 30}}
    tab.ask({"workloads": [today | {"name": "chat"}, today | {"name": "search"}], "self_hosted": [OURS]})

    # Each workload pays $9,198 today, and the two share a server.
    assert "16,936 USD (92%) less than today's bill" in tab.text("#headline")
    tab.choose(routing="least_loaded")
    tab.control("scaling")
    tab.field("Move search").uncheck()
    tab.settled()
    assert tab.costs()["Ours"] == "$10,658.00"
    assert tab.last_sent("/recommendations")["routing"] == "least_loaded"
    tab.field("Workload").select_option(label="search")
    tab.settled()
    assert tab.last_sent("/recommendations")["workload"]["name"] == "search"

    tab.expected_statuses = {400, 422}
    tab.page.goto("about:blank")
    tab.ask(QUESTION)
    tab.choose(**{"$rate": "total_requests"})
    tab.type(total_requests="100k", deadline_hours="72")
    assert "USD for the job" in tab.text("#headline")
    assert tab.chart("The job's cost against its size")["marks"][0]["label"] == "Today 100,000"
    assert tab.costs()["API"] == "$70.00"
    assert "the job takes" in tab.text("#advice")


def test_every_mistake_is_marked_at_its_field_at_once_in_the_pages_words(tab):
    tab.expected_statuses = {400, 422}
    page = tab.ask(QUESTION)

    tab.type(
        requests_per_s="0",
        exponent="3",
        price_per_hour="€2",
        discount="120",
        output_per_million="",
        spare_replicas="1.5",
        hourly_shape=" ".join(["1,5"] * 12),
    )

    assert tab.marks() == {
        "Requests": "This must be more than 0.",
        "Exponent": "This can be at most 1.",
        "Price an hour": "This amount is in USD. Convert it, or change the currency.",
        "Discount (%)": "This can be at most 100%.",
        "Output price": "Fill this in.",
        "Spare replicas": "Type a whole number.",
        "Hourly weights": "Give 24 or 168 numbers. Here there are 12.",
    }
    assert page.locator(".verdict, canvas").count() == 0
    assert tab.accessibility_faults() == []
    tab.press("Discount (%): This can")
    assert page.evaluate("document.activeElement.name") == "hosted[0].discount"
    page.reload()
    tab.settled()
    assert tab.field("Price an hour").input_value() == "€2"
    assert len(tab.marks()) == 7


def test_a_target_out_of_reach_is_explained_at_its_field(tab):
    tab.ask(QUESTION | {"workloads": [TRAFFIC | {"slo": {"latency_ms": 10}}]})

    assert list(tab.marks()) == ["Latency (ms)"]
    assert "No batch size works" in tab.text("#summary")
    assert tab.costs()["Ours"] == "–"
    assert tab.programmers_words("#summary, .error, [aria-label=Options]") == []


def test_a_bad_link_says_so_and_puts_nothing_in_its_place(tab):
    tab.expected_statuses = {400, 422}
    tab.ask(QUESTION | {"self_hosted": [OURS | {"profile": "gone"}]})
    assert tab.marks() == {"Profile": "The catalog has no “gone” for this day. Choose another."}

    for link in {"q": json.dumps(QUESTION)[:50]}, {"rate": 5}:
        tab.page.goto("about:blank")
        tab.open(**link)
        assert "no question that can be read" in tab.text("#problem")


def test_one_workloads_batch_size_does_not_stand_beside_that_of_the_whole_fleet(tab):
    tab.ask(QUESTION | {"workloads": [TRAFFIC | {"name": "Chat"}, TRAFFIC | {"name": "Mail"}]})

    assert "Run batch size" not in tab.text("#summary")
    assert "If “Chat” has replicas of its own Run batch size" in tab.text("#sizes")


def test_a_name_stays_text_in_the_page_and_in_its_commands(tab, site):
    require_program("curl")
    page = tab.ask(QUESTION | {"hosted": [{"name": MARKUP, "price": RATES}]})

    assert tab.costs() == {MARKUP: "$919.80", "Ours": "$1,460.00"}
    assert page.locator("main img").count() == 0
    page.get_by_text("The same from a shell").click()
    for title, path in [("Recommendation", "/recommendations"), ("Comparison", "/comparisons")]:
        command = page.get_by_role("group", name=title).inner_text()
        ran = subprocess.run(["sh", "-c", f"no_proxy='*' {command}"], capture_output=True, check=True)
        assert json.loads(ran.stdout) == site.ok("POST", f"/v1{path}", tab.last_sent(path))


def test_only_the_newest_answer_is_shown_and_one_that_hangs_is_given_up(tab):
    page = tab.page
    page.clock.install()
    tab.ask(QUESTION)
    held = []
    page.route("**/v1/comparisons", lambda route: held.append(route), times=2)

    for price in "3", "4":
        with page.expect_request("**/v1/comparisons"):
            tab.control("price_per_hour").fill(price)
    page.clock.fast_forward(61_000)
    tab.settled()
    assert "did not answer within 60 seconds" in tab.text("#problem")

    for route in held:
        route.abort()
    busy = {"status": 503, "headers": {"Retry-After": "0.01"}}
    tab.expected_statuses = {503}
    page.route("**/v1/comparisons", lambda route: route.fulfill(**busy), times=1)
    tab.press("Try again")
    tab.settled()
    assert tab.costs()["Ours"] == "$2,920.00"


@pytest.mark.parametrize("size", [PHONE, LAPTOP], ids=["phone", "laptop"])
def test_the_verdict_is_in_view_at_every_stop_of_the_keyboard(site, new_tab, size):
    tab = new_tab(site, viewport=size)
    page = tab.ask(QUESTION | {"horizon": {"months": 12}, "uncertainty": {}})

    stops = []
    while "Save as a report…" not in stops:
        page.keyboard.press("Tab")
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        stops.append(page.evaluate("(el => el.name || el.innerText)(document.activeElement)"))
        assert tab.is_in_view("#bar-words strong") or tab.is_in_view("#headline .verdict"), stops[-1]
        assert stops[-1] == "" or tab.is_in_view(":focus, input:focus-within"), stops[-1]
        assert len(stops) < 100
    assert "workloads[0].slo.latency_ms" in stops
    assert tab.text("#bar-words").startswith("API: $11,037.60 over 12 months. Saves $6,482.40")

    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.get_by_role("button", name="Go to the answer").press("Enter")
    assert tab.is_in_view("#headline .verdict")

    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.accessibility_faults() == []
    page.set_viewport_size(SMALL_PHONE)
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth", timeout=10_000)
