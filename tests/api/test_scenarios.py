import csv
import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from breakeven.usecases import reports

# A million requests a month of 1,000 tokens cost 1,000 times the rate.
LOAD = {"requests_per_month": 1_000_000, "input_tokens": 1000, "output_tokens": 1}


def put_price(api, price_id, day, rate, **more):
    price = {"provider": "acme", "provider_model": "m", "output_per_million": 0} | more
    api.ok("PUT", f"/v1/hosted-prices/{price_id}", price | {"valid_from": day, "input_per_million": rate})


@pytest.fixture
def plan(api, new_id):
    """A scenario on a stored workload and a stored price of 2, all under one id."""
    put_price(api, new_id, "2025-01-01", 2)
    api.ok("PUT", f"/v1/workloads/{new_id}", LOAD)
    request = {"workloads": [new_id], "hosted": [{"name": "=api()", "price": new_id}], "as_of": "2025-02-01"}
    assert api.put(f"/v1/scenarios/{new_id}", json=request).status_code == 201
    return new_id


def cost_in(scenario):
    return scenario["result"]["options"][0]["monthly_cost"]


def reported(api, scenario, **query):
    [row] = api.ok("GET", "/v1/reports/options", params={"scenario": scenario, **query})
    return row["monthly_cost"]


def test_a_saved_result_is_the_comparison_itself(api, new_id):
    request = {
        "workloads": ["chat"],
        "search": {"model": "gpt-oss-120b", "limit": 2},
        "horizon": {"months": 3},
    }
    api.ok("PUT", f"/v1/scenarios/{new_id}", request)
    assert api.ok("GET", f"/v1/scenarios/{new_id}")["result"] == api.ok("POST", "/v1/comparisons", request)


def test_later_changes_never_alter_a_scenario(api, plan):
    before = api.ok("GET", f"/v1/scenarios/{plan}")
    put_price(api, plan, "2025-01-01", 9)
    api.ok("DELETE", f"/v1/hosted-prices/{plan}")
    api.ok("DELETE", f"/v1/workloads/{plan}")
    for body in before, before["request"]:
        assert api.ok("PUT", f"/v1/scenarios/{plan}", body) == before
    assert cost_in(before) == reported(api, plan) == 2000


def test_repricing_adds_a_version_and_shows_what_moved(api, plan):
    put_price(api, plan, "2025-06-01", 3)
    assert cost_in(api.ok("POST", f"/v1/scenarios/{plan}/reprice", {"as_of": "2025-05-31"})) == 2000
    repriced = api.ok("POST", f"/v1/scenarios/{plan}/reprice")
    assert (repriced["version"], cost_in(repriced)) == (3, 3000)
    assert (2000, 3000) in [(change["before"], change["after"]) for change in repriced["changes"]]
    first = api.ok("GET", f"/v1/scenarios/{plan}@1")
    assert repriced["result"]["assumptions"] == first["result"]["assumptions"]
    assert (reported(api, plan), reported(api, f"{plan}@1")) == (3000, 2000)


def test_a_dry_reprice_shows_what_moved_and_stores_nothing(api, plan):
    put_price(api, plan, "2025-06-01", 3)
    dry = api.ok("POST", f"/v1/scenarios/{plan}/reprice?dry_run=true")
    assert (dry["version"], cost_in(dry), reported(api, plan)) == (None, 3000, 2000)
    assert dry["changes"] == api.ok("POST", f"/v1/scenarios/{plan}/reprice")["changes"]


def test_a_reprice_that_moves_nothing_adds_no_version(api, plan):
    assert api.ok("POST", f"/v1/scenarios/{plan}/reprice") == api.ok("GET", f"/v1/scenarios/{plan}@1")
    assert api.ok("GET", f"/v1/scenarios/{plan}")["version"] == 1


def test_a_reprice_keeps_a_date_that_is_still_to_come(api, plan):
    api.ok("POST", f"/v1/scenarios/{plan}/reprice", {"as_of": "2999-04-01"})
    put_price(api, plan, "2999-01-01", 3)
    repriced = api.ok("POST", f"/v1/scenarios/{plan}/reprice")
    assert (repriced["result"]["as_of"], cost_in(repriced)) == ("2999-04-01", 3000)


def test_a_reprice_marks_an_option_whose_price_was_retired_as_gone(api, plan):
    api.ok("DELETE", f"/v1/hosted-prices/{plan}")
    [option] = api.ok("POST", f"/v1/scenarios/{plan}/reprice")["result"]["options"]
    assert [reason["code"] for reason in option["reasons"]] == ["option_gone"]


def test_a_scenario_keeps_its_name(api, plan):
    request = {"name": "客服 2027", "workloads": [LOAD], "hosted": [{"price": plan}]}
    api.ok("PUT", f"/v1/scenarios/{plan}", request)
    put_price(api, plan, "2025-06-01", 3)
    assert api.ok("POST", f"/v1/scenarios/{plan}/reprice")["request"]["name"] == "客服 2027"


def test_what_was_shown_is_saved_though_a_price_has_changed_since(api, plan):
    path, request = f"/v1/scenarios/{plan}-2", {"workloads": [LOAD], "hosted": [{"price": plan}]}
    shown = api.ok("POST", "/v1/comparisons", request)
    put_price(api, plan, "2025-06-01", 3)
    for _ in range(2):
        saved = api.ok("PUT", path, {"request": request, "records": shown["records"]})
        assert (saved["version"], saved["result"]) == (1, shown)
    api.refused(400, "PUT", path, {"request": request, "records": [{"collection": "hosted-prices"}]})
    assert api.refused(409, "PUT", path, {"request": request, "records": []})["field"] == "records"
    assert cost_in(api.ok("POST", f"{path}/reprice")) == 3000


@pytest.mark.parametrize("part", ["whole", "without its result", "request"])
def test_an_edit_of_what_was_read_tells_typed_defaults_from_assumed_ones(api, plan, part):
    request = {"workloads": [LOAD | {"peak_factor": 1}], "hosted": [{"price": plan}]}
    read = api.ok("PUT", f"/v1/scenarios/{plan}", request)
    read["request"]["workloads"][0]["requests_per_month"] *= 2
    body = {"whole": read, "without its result": read | {"result": None}, "request": read["request"]}[part]
    assumptions = api.ok("PUT", f"/v1/scenarios/{plan}", body)["result"]["assumptions"]
    assert assumptions == read["result"]["assumptions"]
    fields = {assumption["field"] for assumption in assumptions}
    assert fields & {"workloads[0].peak_factor", "workloads[0].arrival_cv"} == {"workloads[0].arrival_cv"}


def test_a_scenario_that_cannot_be_computed_is_not_stored(api, plan):
    api.refused(
        422, "PUT", f"/v1/scenarios/{plan}-2", {"workloads": [LOAD], "hosted": [{"price": "nothing"}]}
    )
    api.refused(404, "GET", f"/v1/scenarios/{plan}-2/versions")
    api.refused(422, "POST", f"/v1/scenarios/{plan}/reprice", {"as_of": "2024-01-01"})
    assert api.ok("GET", f"/v1/scenarios/{plan}")["version"] == 1


def test_traffic_factor_moves_the_volume_and_nothing_else(api, plan):
    put_price(api, plan, "2025-01-01", 9)
    api.ok("PUT", f"/v1/workloads/{plan}", LOAD | {"input_tokens": 5})
    assert reported(api, plan, traffic_factor=2.5) == 5000
    assert (reported(api, plan), api.ok("GET", f"/v1/scenarios/{plan}")["version"]) == (2000, 1)


def test_as_of_moves_the_prices_and_nothing_else(api, plan):
    put_price(api, plan, "2025-06-01", 3)
    api.ok("PUT", f"/v1/workloads/{plan}", LOAD | {"input_tokens": 5})
    assert reported(api, plan, as_of="2025-07-01") == 3000
    assert (
        api.refused(422, "GET", f"/v1/reports/options?scenario={plan}&as_of=2024-01-01")["field"] == "as_of"
    )


def test_a_saved_search_keeps_its_candidates_until_a_day_is_asked_for(api, new_id):
    api.ok("PUT", f"/v1/models/{new_id}", {"parameters": 10**9, "kv_bytes_per_token": 1})
    put_price(api, new_id, "2025-01-01", 2, model=new_id)
    api.ok(
        "PUT",
        f"/v1/scenarios/{new_id}",
        {"workloads": [LOAD], "search": {"estimates": "never", "model": new_id, "limit": 1}},
    )
    put_price(api, f"{new_id}-cheaper", "2025-01-01", 1, model=new_id)
    assert reported(api, new_id, traffic_factor=2) == 4000
    rows = api.ok("GET", "/v1/reports/options", params={"scenario": new_id, "as_of": "2025-02-01"})
    assert [row["monthly_cost"] for row in rows] == [1000, 2000]  # The saved winner is still listed.


def test_a_saved_search_that_found_nothing_stays_empty(api, new_id):
    api.ok("PUT", f"/v1/models/{new_id}", {"parameters": 10**9, "kv_bytes_per_token": 1})
    api.ok(
        "PUT",
        f"/v1/scenarios/{new_id}",
        {"workloads": [LOAD], "search": {"estimates": "never", "model": new_id}},
    )
    put_price(api, new_id, "2025-01-01", 2, model=new_id)
    assert api.ok("GET", f"/v1/reports/options?scenario={new_id}&traffic_factor=2") == []


def test_a_scenario_that_is_edited_and_put_back_keeps_its_assumptions(api, plan):
    read = api.ok("GET", f"/v1/scenarios/{plan}")
    read["request"]["hosted"][0]["discount"] = 0.5
    saved = api.ok("PUT", f"/v1/scenarios/{plan}", read)
    assert (cost_in(saved), saved["result"]["assumptions"]) == (1000, read["result"]["assumptions"])
    api.refused(412, "POST", f"/v1/scenarios/{plan}/reprice", headers={"If-Match": '"1"'})


def test_a_saved_search_passes_over_hardware_with_an_inline_accelerator(api, new_id):
    server = {
        "provider": "acme",
        "valid_from": "2025-01-01",
        "billing": "on_demand",
        "gpus": 1,
        "price_per_hour": 1,
    }
    gpu = {"memory_gib": 80, "source": "sales@example.com"}
    api.ok("PUT", f"/v1/hardware-prices/{new_id}", server | {"accelerator": gpu})
    ours = {"profile": {"curve": {"type": "step_model", "base_ms": 1}}, "hardware": new_id}
    search = {"model": "gpt-oss-120b", "limit": 1}
    api.ok("PUT", f"/v1/scenarios/{new_id}", {"workloads": [LOAD], "self_hosted": [ours], "search": search})
    assert len(api.ok("GET", f"/v1/reports/options?scenario={new_id}&traffic_factor=2")) == 3


def test_csv_holds_the_same_rows_and_no_formula(api, plan):
    rows = api.ok("GET", f"/v1/reports/lines?scenario={plan}")
    reply = api.get(f"/v1/reports/lines?scenario={plan}&format=csv")
    table = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
    assert [list(row) for row in table] == [list(row) for row in rows]
    assert sum(float(row["amount"]) for row in table) == 2000
    assert (rows[0]["option"], table[0]["option"]) == ("=api()", "'=api()")


def test_reports_that_are_asked_for_together_load_a_scenario_once(api, plan, monkeypatch):
    loads, real = [], reports._saved
    monkeypatch.setattr(reports, "_saved", lambda *arguments: loads.append(1) or real(*arguments))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: reported(api, plan), range(6))) == [2000] * 6
    assert len(loads) == 1


def test_a_report_of_all_scenarios_leaves_out_the_retired(api, plan):
    def listed():
        return plan in {row["scenario"] for row in api.ok("GET", "/v1/reports/options")}

    assert listed()
    api.ok("DELETE", f"/v1/scenarios/{plan}")
    assert not listed()
    assert api.refused(422, "GET", f"/v1/reports/options?scenario={plan}")["field"] == "scenario"
    assert reported(api, f"{plan}@1") == 2000


@pytest.mark.parametrize(("limit", "value"), [("MAX_RECOMPUTED", 0), ("MAX_ROWS", 0), ("_LAST_START_S", -1)])
def test_a_report_that_would_be_too_much_work_asks_for_one_scenario(api, plan, monkeypatch, limit, value):
    monkeypatch.setattr(f"breakeven.usecases.reports.{limit}", value)
    problem = api.refused(422, "GET", f"/v1/reports/options?scenario={plan}&traffic_factor=2")
    assert problem["detail"].startswith("scenario: name one")


def causes_of_reprice(api, scenario):
    repriced = api.ok("POST", f"/v1/scenarios/{scenario}/reprice")
    return repriced, [cause["detail"] for cause in repriced["causes"]]


def test_a_reprice_prices_the_earlier_winner_though_it_left_the_shortlist(api, new_id):
    api.ok("PUT", f"/v1/models/{new_id}", {"name": "M", "parameters": 10**9, "kv_bytes_per_token": 1})
    put_price(api, new_id, "2025-01-01", 2, model=new_id, provider="novita")
    put_price(api, f"{new_id}-b", "2025-01-01", 3, model=new_id, provider="huggingface_nebius")
    search = {"estimates": "never", "model": new_id, "limit": 1}
    api.ok("PUT", f"/v1/scenarios/{new_id}", {"workloads": [LOAD], "search": search})
    put_price(api, new_id, "2025-06-01", 5, model=new_id, provider="novita")

    repriced, causes = causes_of_reprice(api, new_id)
    costs = {option["title"]: option["monthly_cost"] for option in repriced["result"]["options"]}
    assert costs == {"M at Nebius via Hugging Face": 3000, "M at Novita": 5000}
    assert causes == [
        "The price of M at Novita changed: Input went from 2.00 to 5.00 USD per million tokens. "
        "That adds 3,000.00 USD a month to M at Novita.",
        "The search now lists M at Nebius via Hugging Face.",
    ]
    assert causes_of_reprice(api, new_id)[0]["version"] == 2

    api.ok("DELETE", f"/v1/hosted-prices/{new_id}-b")
    assert "Hugging Face cannot be priced again" in causes_of_reprice(api, new_id)[1][0]


def test_a_reprice_prices_the_earlier_fleet_though_its_server_is_now_too_dear_to_try(api, new_id):
    def put_server(number, rate):
        server = {"billing": "on_demand", "gpus": 1, "accelerator": "h100-sxm", "provider": new_id}
        price = {"price_per_hour": rate, "valid_from": "2025-01-01", "region": f"r{number}"}
        api.ok("PUT", f"/v1/hardware-prices/{new_id}-{number}", server | price)

    for number in range(8):
        put_server(number, 100 + number)
    search = {"model": "llama-3.1-8b", "providers": [new_id], "limit": 1}
    saved = api.ok("PUT", f"/v1/scenarios/{new_id}", {"workloads": [LOAD], "search": search})
    put_server(0, 200)

    repriced, _ = causes_of_reprice(api, new_id)
    costs = {option["name"]: option["monthly_cost"] for option in repriced["result"]["options"]}
    assert costs.pop(saved["result"]["verdict"]["option"]) == 200 * 730
    assert list(costs.values()) == [101 * 730]


def test_a_price_in_many_bills_is_one_cause_and_its_retirement_is_another(api, plan):
    put_price(api, f"{plan}-b", "2025-01-01", 1)
    workloads = [LOAD | {"name": name, "current_price": plan} for name in ("chat", "mail", "tags")]
    hosted = [{"name": f"host {n}", "price": f"{plan}-b", "serves": ["tags"]} for n in range(5)]
    api.ok("PUT", f"/v1/scenarios/{plan}", {"workloads": workloads, "hosted": hosted})
    put_price(api, f"{plan}-b", "2025-06-01", 0.5)
    put_price(api, plan, "2025-06-01", 3)

    assert causes_of_reprice(api, plan)[1] == [
        "Today's price for chat, mail, tags changed: Input went from 2.00 to 3.00 USD per million tokens. "
        "That adds up to 3,000.00 USD a month to each of 6 options.",
        "A price at acme changed: Input went from 1.00 to 0.50 USD per million tokens. "
        "That takes up to 500.00 USD a month off each of 5 options.",
    ]

    api.ok("DELETE", f"/v1/hosted-prices/{plan}")
    repriced, causes = causes_of_reprice(api, plan)
    assert causes == ["Today's price for chat, mail, tags was retired or has ended. Its last rates are used."]
    assert causes_of_reprice(api, plan)[0]["version"] == repriced["version"] == 4


def test_a_reprice_says_when_the_winner_takes_other_workloads(api, plan):
    put_price(api, f"{plan}-b", "2025-01-01", 4)
    workloads = [
        LOAD | {"name": "chat", "current_price": plan},
        LOAD | {"name": "mail", "current_price": f"{plan}-b"},
    ]
    host = {"name": "host", "price": {"input_per_million": 3, "output_per_million": 0}, "serves": "best"}
    api.ok("PUT", f"/v1/scenarios/{plan}", {"workloads": workloads, "hosted": [host]})
    put_price(api, plan, "2025-06-01", 5)
    assert causes_of_reprice(api, plan)[1][1] == "What moves to host went from mail to chat, mail."
