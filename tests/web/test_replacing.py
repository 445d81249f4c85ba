"""What a new file, start, profile or unit does to the question that was there."""

from tests.web.browsing import PHONE
from tests.web.questions import FORMULA, OURS, QUESTION, RENTED, TRAFFIC, export, sweep

MODEL = "llama-3.1-8b"
STAFF = "self_hosted[0].extra_costs[0].per_month"
SELLER = {"provider": "acme", "valid_from": "2025-01-01"}


def asked(tab):
    tab.settled()
    return next(each for each in reversed(tab.requests) if "/comparisons" in each.url).post_data_json


def prompts(tab):
    return [workload["input_tokens"] for workload in asked(tab)["workloads"]]


def reopen(tab, scenario):
    tab.page.goto("about:blank")
    tab.open(scenario=scenario)


def test_an_export_replaces_the_last_unless_it_is_added_and_each_can_be_removed(tab):
    tab.expected_statuses = {400, 422}
    page = tab.ask(QUESTION)
    tab.type(ttft_ms="9000")
    tab.drop({"a.csv": export("gpt-4o", 1000)})
    assert "has no effect" not in page.text_content("main")  # The user did not ask for teams.
    page.reload()
    tab.settled()

    tab.drop({"a.csv": export("gpt-4o", 1200)})
    assert prompts(tab) == [1200]
    tab.drop({"b.csv": export("gpt-4o-mini", 500)})
    assert prompts(tab) == [500]
    assert "This replaced a.csv." in tab.text(".replaced")
    tab.press("Add to it instead")
    assert sorted(prompts(tab)) == [500, 1200]

    tab.save_as("exports")
    tab.report()
    reopen(tab, "exports")
    tab.drop({"c.csv": export("gpt-4o", 700), "d.csv": export("gpt-4.1", 800)})
    assert sorted(prompts(tab)) == [700, 800]
    assert [workload["slo"]["ttft_ms"] for workload in asked(tab)["workloads"]] == [9000, 9000]
    tab.press("Remove c.csv")
    assert prompts(tab) == [800]
    page.reload()
    tab.press("Remove d.csv")
    assert "The traffic is the page's guess" in tab.settled().inner_text("#summary")


def test_another_machines_sweep_is_another_setup_even_after_a_reload(tab):
    def step_times():
        return [run["tpot_ms"] for run in asked(tab)["self_hosted"][0]["profile"]["curve"]["points"]]

    tab.expected_statuses = {400, 422}
    page = tab.ask(QUESTION)
    tab.drop(sweep(2))
    tab.type(gpus="1")
    first = step_times()
    setups = tab.field("The files hold several setups").locator("option")

    tab.drop(sweep(1))
    assert (setups.count(), step_times()) == (2, first)
    page.get_by_text("6 files").click()
    for name in sweep(1):
        tab.press(f"Remove {name}")
        tab.settled()
    assert (setups.count(), step_times()) == (0, first)

    page.reload()
    tab.settled()
    tab.drop(sweep(1))
    assert (setups.count(), step_times()) == (2, first)


def test_a_start_replaces_the_last_one_unless_both_are_kept(tab):
    tab.expected_statuses = {400, 422}
    tab.ask(QUESTION)

    tab.press("A model")
    tab.choose(**{"search.model": MODEL})
    assert asked(tab)["self_hosted"] == []
    tab.press("A formula")
    tab.type(price_per_hour="2")
    assert "search" not in asked(tab)
    tab.press("Keep both")
    assert (asked(tab)["search"]["model"], len(asked(tab)["self_hosted"])) == (MODEL, 1)
    tab.drop(sweep(1))
    tab.type(gpus="1")
    assert "search" not in asked(tab)
    assert asked(tab)["hosted"] == QUESTION["hosted"]


def test_a_reopened_search_keeps_its_answer_and_its_prices_until_it_is_repriced(tab, site):
    def put_price(price_id, rate_in, rate_out):
        rates = {"input_per_million": rate_in, "output_per_million": rate_out, "source": "The list"}
        offer = {"name": price_id, "provider_model": "m", "model": "own-model"}
        site.ok("PUT", f"/v1/hosted-prices/{price_id}", SELLER | offer | rates)

    model = site.ok("GET", f"/v1/models/{MODEL}")
    site.ok("PUT", "/v1/models/own-model", model | {"shares_profiles_with": None})
    put_price("found", 1, 3)
    search = {"model": "own-model", "estimates": "never"}
    site.ok("PUT", "/v1/scenarios/searched", {"workloads": [TRAFFIC], "search": search})
    site.ok("PUT", "/v1/scenarios/listed", {"workloads": [TRAFFIC], "hosted": [{"price": "found"}]})
    put_price("found", 10, 30)
    put_price("newcomer", 0.1, 0.3)

    tab.open(scenario="searched")
    assert tab.costs() == {"found at acme": "$919.80"}
    assert not [each for each in tab.requests if "/comparisons" in each.url]
    tab.type(requests_per_s="1")
    assert tab.costs() == {"found at acme": "$1,839.60"}
    tab.press("Reprice")
    tab.settled()
    assert tab.costs() == {"newcomer at acme": "$183.96", "found at acme": "$18,396.00"}

    # A month has 131.4 million tokens in and 262.8 million out.
    reopen(tab, "listed")
    tab.type(input_per_million="2")
    assert asked(tab)["hosted"][0]["price_overrides"] == {"input_per_million": 2}
    assert tab.field("Output price").input_value() == "3"
    assert list(tab.costs().values()) == ["$1,051.20"]
    tab.save_as("listed")
    tab.report()
    reopen(tab, "listed")
    tab.press("Reprice")
    assert "Typed: input per million 2, in place of 10" in tab.settled().text_content("#answer")
    assert list(tab.costs().values()) == ["$8,146.80"]
    tab.type(input_per_million="")
    assert list(tab.costs().values()) == ["$9,198.00"]


def test_a_server_is_chosen_again_for_another_gpu_and_comes_back_with_its_own(tab, site):
    for gpu in "h100-sxm", "b200":
        site.ok("PUT", f"/v1/profiles/on-{gpu}", FORMULA | {"accelerator": gpu})
    tab.ask(QUESTION | {"self_hosted": [{"profile": "on-h100-sxm", "hardware": RENTED}]})

    tab.choose(profile="on-b200")
    server = site.ok("GET", f"/v1/hardware-prices/{asked(tab)['self_hosted'][0]['hardware']}")
    assert server["accelerator"].startswith("b200@")
    assert "Your server was for the NVIDIA H100" in tab.text("#question")
    tab.choose(profile="on-h100-sxm")
    assert asked(tab)["self_hosted"][0]["hardware"] == RENTED


def test_another_unit_or_currency_converts_what_was_typed_in_the_browsers_locale(site, new_tab):
    tab = new_tab(site, locale="de-DE")
    tab.expected_statuses = {400, 422}
    tab.ask(QUESTION)
    assert tab.field("Requests").input_value() == "0,5"

    tab.choose(**{"$rate": "requests_per_month"})
    assert (tab.field("Requests").input_value(), tab.costs()["API"]) == ("1314000", "$919.80")
    tab.type(requests_per_month="30.000", price_per_hour="$1,125", **{STAFF: "1.000"})
    assert tab.costs() == {"API": "$21.00", "Ours": "$1,821.25"}
    tab.choose(**{"$rate": "total_requests"})
    assert tab.marks()["Requests"] == "Fill this in."
    tab.press("I meant 30000")
    tab.choose(**{"$rate": "requests_per_month"})
    tab.press("I meant 30000 per month")

    tab.field("Currency").select_option("EUR")
    tab.type(USD="0,8")
    assert tab.costs() == {"API": "€16.80", "Ours": "€1,457.00"}
    tab.press("I meant them in EUR")
    tab.settled()
    assert tab.costs() == {"API": "€21.00", "Ours": "€1,821.25"}


def test_a_field_keeps_its_focus_and_its_place_while_it_is_cleared_and_typed_again(site, new_tab):
    tab = new_tab(site, viewport=PHONE)
    tab.expected_statuses = {400, 422}
    fleets = [OURS | {"spare_replicas": 3}, OURS | {"name": "Theirs", "spare_replicas": 1}]
    page = tab.ask(QUESTION | {"workloads": [TRAFFIC | {"deadline_hours": 5}], "self_hosted": fleets})

    # The deadline is shown only while it has a value, and the spares are alike after their first digit.
    for name in "workloads[0].deadline_hours", "self_hosted[0].spare_replicas":
        control = tab.control(name)
        control.focus()
        height = control.bounding_box()["y"]
        for key in "Control+a", "Backspace", "1", "2":
            page.keyboard.press(key)
            tab.settled()
            assert page.evaluate("document.activeElement.name") == name
            assert abs(control.bounding_box()["y"] - height) <= 1
    assert asked(tab)["workloads"][0]["deadline_hours"] == 12
    assert [fleet["spare_replicas"] for fleet in asked(tab)["self_hosted"]] == [12, 1]


def test_a_wrong_file_a_mistake_in_a_setup_and_an_impossible_target_are_shown(site, new_tab):
    tab = new_tab(site, viewport=PHONE)
    tab.expected_statuses = {400, 422}
    page = tab.ask(QUESTION | {"self_hosted": [{"profile": FORMULA | {"max_batch_size": 1.5}}]})
    assert tab.marks() == {"Largest batch": "Type a whole number."}
    assert tab.is_in_view("#question .error")

    tab.press("A model")
    tab.choose(**{"search.model": MODEL, "accelerators": "h100-sxm"})
    tab.type(ttft_ms="1")
    assert list(tab.marks()) == ["First token, TTFT (ms)"]
    assert "first token" in tab.text("#headline .verdict")

    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    tab.drop({"holiday.txt": "Dear all"})
    assert tab.is_in_view(".upload .error")
    assert tab.accessibility_faults() == []


def test_a_search_takes_several_models_and_the_workloads_that_may_move(tab):
    today = TRAFFIC | {"current_price": {"input_per_million": 10, "output_per_million": 30}}
    search = {"model": MODEL, "limit": 1, "accelerators": ["h100-sxm"]}
    tab.ask({"workloads": [today | {"name": "chat"}, today | {"name": "legal"}], "search": search})
    assert asked(tab)["search"] == search

    tab.choose(**{"model[1]": "qwen3-32b", "billings": "spot"})
    tab.page.get_by_text("Which workloads may move").click()
    tab.field("May move legal").uncheck()
    tab.type(**{"workloads[0].name": "support"})

    wider = {"model": [MODEL, "qwen3-32b"], "billings": ["spot"], "serves": ["support"]}
    assert asked(tab)["search"] == search | wider
