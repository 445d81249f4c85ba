import json
import subprocess
import time

from playwright.sync_api import expect

from tests.support.programs import require_program
from tests.web.browsing import MARKUP, PHONE, dollars

# One replica on one server at $2 an hour, against an API at $1 and $3 a million tokens.
TYPED = {
    "source": "formula",
    "max_batch_size": 16,
    "rate": 0.5,
    "input_tokens": 100,
    "output_tokens": 200,
    "server": "rented",
    "server_gpus": 1,
    "price_per_hour": 2,
    "own_price": "on",
    "input_per_million": 1,
    "output_per_million": 3,
}


def vllm_run(concurrency, tpot_ms):
    duration_s = 10 * (0.05 + 199 * tpot_ms / 1000)
    requests = 10 * concurrency
    run = {
        "backend": "vllm",
        "model_id": "acme/parrot-7b",
        "num_prompts": requests,
        "request_rate": "inf",
        "max_concurrency": concurrency,
        "duration": duration_s,
        "completed": requests,
        "total_input_tokens": 600 * requests,
        "total_output_tokens": 200 * requests,
        "request_throughput": requests / duration_s,
        "output_throughput": 200 * requests / duration_s,
        "mean_ttft_ms": 50,
        "mean_tpot_ms": tpot_ms,
    }
    return json.dumps(run)


SWEEP = {f"c{load}.json": vllm_run(load, tpot_ms) for load, tpot_ms in [(1, 10), (8, 12), (32, 19)]}


def test_the_worked_example_shows_what_the_api_answers(tab, site):
    tab.open()
    question = tab.last_sent("/recommendations")
    sizing = site.ok("POST", "/v1/recommendations", question)
    costs = site.ok("POST", "/v1/comparisons", tab.last_sent("/comparisons"))
    best, sizes = sizing["recommended"], sizing["candidates"]

    assert f"Run batch size {best['batch_size']} on {best['replicas']} replicas" in tab.text("#summary")
    assert f"1,000 requests cost {dollars(best['cost_per_1k_requests'])}" in tab.text("#summary")
    assert f"{costs['cheapest']} is cheapest" in tab.text("#verdict")
    assert {name: cells[-1] for name, cells in tab.rows("Options").items()} == {
        option["name"]: dollars(option["monthly_cost"]) for option in costs["options"]
    }
    assert {option["kind"] for option in costs["options"]} == {"self_hosted", "hosted"}

    cost, latency = tab.chart("Cost against batch size"), tab.chart("p95 latency against batch size")
    assert cost["lines"]["At your load"] == [[s["batch_size"], s["cost_per_1k_requests"]] for s in sizes]
    assert latency["lines"]["p95"] == [[s["batch_size"], s["latency_ms"]["p95"]] for s in sizes]
    assert {mark["label"].split()[0]: mark.get("x", mark.get("y")) for mark in latency["marks"]} == {
        "Run": best["batch_size"],
        "Knee": sizing["knee_batch_size"],
        "Memory": sizing["memory"]["max_sequences"],
        "SLO": question["workload"]["slo"]["latency_ms"],
    }
    assert f"Writing the reply {best['breakdown_ms']['decode'] / 1000:.3g} s" in tab.text("#latency-parts")

    volume = tab.chart("Monthly cost against volume")
    assert {name: [y for _, y in line] for name, line in volume["lines"].items()} == {
        series["option"]: series["monthly_costs"] for series in costs["chart"]["series"]
    }
    assert sizing["warnings"]
    assert all(warning["detail"] in tab.text("#warnings") for warning in sizing["warnings"])
    assert "No spare replica is paid for." in tab.text("#assumptions")


def test_typed_figures_give_the_bills_and_the_break_even_worked_by_hand(tab):
    tab.open(**TYPED)

    # 730 h × $2; and 0.5 × 2,628,000 requests × $0.0007, which reaches $1,460 at 0.79365 a second.
    assert {name: cells[-1] for name, cells in tab.rows("Options").items()} == {
        "Quoted API": "$919.80",
        "Self-hosted, rented": "$1,460.00",
    }
    [ranges] = tab.rows("Self-hosted, rented against each host")["Quoted API"]
    assert ranges.startswith(("From 0.7937 to", "Above 0.7937"))
    assert round(tab.chart("Monthly cost against volume")["bands"][0]["from"], 4) == 0.7937

    tab.page.get_by_text("Staff, spares").click()
    tab.page.get_by_label("API discount").fill("10")
    tab.page.get_by_label("Staff a month").fill("40")
    tab.settled()
    assert [cells[-1] for cells in tab.rows("Options").values()] == ["$827.82", "$1,500.00"]


def test_an_slo_out_of_reach_gives_the_reasons_and_the_cure(tab, site):
    tab.open(**TYPED, latency_ms=10)

    [reason] = site.ok("POST", "/v1/recommendations", tab.last_sent("/recommendations"))["reasons"]
    assert "No batch size works" in tab.text("#summary")
    assert reason["detail"] in tab.text("#summary")
    assert tab.rows("Options")["Self-hosted, rented"][-1] == "–"


def test_the_curl_commands_give_the_same_answers_and_names_stay_text(tab, site):
    require_program("curl")
    page = tab.open(**TYPED, price_name=MARKUP)

    assert MARKUP in tab.rows("Options")
    assert page.locator("main img").count() == 0
    for title, path in [("Recommendation", "/recommendations"), ("Comparison", "/comparisons")]:
        command = page.get_by_role("group", name=title).inner_text()
        ran = subprocess.run(["sh", "-c", f"no_proxy='*' {command}"], capture_output=True, check=True)
        assert json.loads(ran.stdout) == site.ok("POST", f"/v1{path}", tab.last_sent(path))


def test_a_refusal_stands_beside_its_field_and_takes_the_old_answer_away(tab):
    tab.expected_statuses = {400, 422}
    page = tab.open(**TYPED, hosts="groq_llama-3.3-70b-versatile")

    for field, wrong, words in [
        ("#exponent", "3", "at most 1"),
        ("#latency_ms", "1,000", "plain number"),
        ("#output_per_million", "-1", "at least 0"),
        ("#rate", "", "Fill this in"),
    ]:
        right = page.input_value(field)
        page.fill(field, wrong)
        tab.settled()
        assert words in tab.text(f"#{page.get_attribute(field, 'aria-describedby')}")
        assert page.locator("[aria-invalid]").count() == 1
        assert page.locator(".verdict, canvas").count() == 0
        page.fill(field, right)
    tab.settled()
    assert page.locator(".error:visible").count() == 0
    assert "Run batch size" in tab.text("#summary")


def test_a_link_to_a_missing_record_says_so_and_puts_no_other_in_its_place(tab):
    tab.expected_statuses = {422}
    tab.open(profile="gone")

    assert "gone" in tab.text("#profile-error")


def test_a_slow_reply_never_replaces_a_newer_one(tab):
    page = tab.open(**TYPED)
    # Holds back the reply for 1 request a second, and delivers it even though it was aborted.
    page.evaluate(
        """() => {
            const real = fetch;
            const released = new Promise(resolve => { window.release = resolve; });
            window.held = [];
            window.fetch = (url, { signal, ...options }) => {
                if (!options.body.includes('"requests_per_s":1,')) return real(url, options);
                const reply = real(url, options).then(response => response.json());
                const late = released.then(() => reply);
                held.push(late);
                return Promise.resolve({ ok: true, json: () => late });
            };
        }"""
    )

    page.fill("#rate", "1")
    page.wait_for_function("() => held.length === 2")
    assert page.eval_on_selector(
        "#answer", "answer => answer.inert && getComputedStyle(answer).opacity < 0.5"
    )
    expect(page.get_by_role("status")).to_have_text("Working it out…")
    page.fill("#rate", "0.25")
    tab.settled()
    page.evaluate("async () => { release(); await Promise.all(held); await new Promise(setTimeout); }")

    assert tab.rows("Options")["Quoted API"][-1] == "$459.90"


def test_a_busy_service_is_asked_again_after_the_wait_that_it_names(tab):
    tab.expected_statuses = {503}
    asked_at = []

    def busy_once(route):
        asked_at.append(time.monotonic())
        if len(asked_at) > 1:
            return route.continue_()
        return route.fulfill(status=503, headers={"Retry-After": "1"}, json={"detail": "busy"})

    tab.page.route("**/v1/comparisons", busy_once)
    tab.open(**TYPED)

    assert tab.rows("Options")["Quoted API"][-1] == "$919.80"
    first, second = asked_at
    assert second - first >= 1


def test_prices_follow_the_profile_and_a_link_keeps_the_whole_question(tab, site, new_tab):
    page = tab.open()
    page.get_by_label("Profile", exact=True).select_option("gpt-oss-120b-h200x1-trtllm-fp4")
    page.get_by_text("Peaks, variation").click()
    page.get_by_label("Copy a stored workload").select_option("chat")
    page.get_by_label("Latency (ms)").fill("")
    page.get_by_role("searchbox").fill("openai gpt-5-mini")
    page.locator("#host-list input[value='openai_gpt-5-mini']").check()
    tab.settled()

    asked = tab.last_sent("/comparisons")
    models = [site.ok("GET", f"/v1/hosted-prices/{each['price']}")["model"] for each in asked["hosted"]]
    assert set(models) == {"gpt-oss-120b@1", None}
    assert asked["workloads"][0]["hourly_shape"] == site.ok("GET", "/v1/workloads/chat")["hourly_shape"]
    other = new_tab(site)
    other.open(page.url)
    assert other.last_sent("/comparisons") == asked
    assert asked["as_of"]
    assert other.text("#answer") == tab.text("#answer")


def test_a_dropped_benchmark_leads_to_a_saved_and_printed_report(tab, site, new_tab):
    page = tab.open()
    tab.drop(SWEEP)

    expect(page.locator("#gpus-error")).to_contain_text("How many GPUs")
    assert [page.input_value(f"#{side}_tokens") for side in ("input", "output")] == ["600", "200"]
    page.locator("#gpus").fill("2")
    tab.settled()
    assert "choose a server and a hosted API" in tab.text("#summary")  # The example's are for another model.

    page.get_by_label("GPU", exact=True).select_option("h100-sxm")
    page.get_by_label("Model", exact=True).select_option("llama-3.1-8b")
    tab.settled()
    other = new_tab(site)
    other.open(page.url)
    assert other.text("#answer") == tab.text("#answer")
    options = tab.rows("Options")

    tab.save_as("Parrot, Q3")
    page.wait_for_url("**/report#scenario=parrot-q3")
    tab.settled()
    saved = site.ok("GET", "/v1/scenarios/parrot-q3")
    profile = saved["request"]["self_hosted"][0]["profile"]
    assert profile["gpus"] == 2
    assert [point["concurrency"] for point in profile["curve"]["points"]] == [1, 8, 32]
    assert saved["result"]["horizon"]
    assert saved["result"]["sensitivity"]
    assert tab.rows("Options") == options
    assert "3 benchmark runs, on 2 GPUs" in tab.text("#inputs")
    assert 2 <= tab.printed_pages() <= 6


def test_a_file_that_cannot_be_read_is_refused_and_can_be_completed(tab):
    tab.expected_statuses = {422}
    page = tab.open(**TYPED)
    table = b"concurrency,tpot_ms,ttft_ms\n1,10,50\n8,12,60\n"

    page.set_input_files("#files", {"name": "runs.csv", "mimeType": "text/csv", "buffer": table})
    expect(page.locator("#problem")).to_contain_text("input_tokens")
    assert page.locator(".verdict").count() == 0
    for side, tokens in [("Input", "300"), ("Output", "150")]:
        page.get_by_label(f"{side} tokens a run").fill(tokens)
        page.keyboard.press("Tab")

    expect(page.locator("#upload-summary")).to_contain_text("2 runs")
    assert page.input_value("#output_tokens") == "150"


def test_saving_under_a_name_in_use_asks_first(tab, site):
    theirs = {"workloads": ["chat"], "hosted": [{"price": "groq_llama-3.3-70b-versatile"}]}
    site.ok("PUT", "/v1/scenarios/taken", theirs)
    tab.expected_statuses = {412}
    page = tab.open(**TYPED)

    tab.save_as("taken")
    expect(page.get_by_role("alert")).to_contain_text("already a scenario")
    assert site.ok("GET", "/v1/scenarios/taken")["version"] == 1
    page.get_by_role("button", name="Add a version").click()
    page.wait_for_url("**/report#scenario=taken")
    assert site.ok("GET", "/v1/scenarios/taken")["version"] == 2

    page = tab.open(**TYPED)
    tab.save_as("taken")
    page.get_by_role("button", name="Add a version").click()
    page.wait_for_url("**/report#scenario=taken")
    assert site.ok("GET", "/v1/scenarios/taken")["version"] == 3


def test_the_keyboard_alone_changes_the_question_and_saves_it(tab, site):
    page = tab.open(**TYPED)

    def tab_to(selector):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        raise AssertionError(f"Tab never reaches {selector}")

    tab_to("[name=source]")
    page.keyboard.press("ArrowLeft")
    tab_to("#files")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("ArrowRight")
    tab_to("#rate")
    page.keyboard.type("0.25")
    tab.settled()
    tab_to("#answer .primary")
    page.keyboard.press("Enter")
    page.keyboard.type("by-keys\n")
    page.wait_for_url("**/report#scenario=by-keys")

    assert site.ok("GET", "/v1/scenarios/by-keys")["result"]["requests_per_s"] == 0.25


def test_a_phone_needs_no_sideways_scroll_and_everything_has_a_label(site, new_tab):
    tab = new_tab(site, viewport=PHONE)
    page = tab.open(own_price="on", input_per_million=1, output_per_million=1, price_name="x" * 200)
    page.eval_on_selector_all("details", "all => all.forEach(details => { details.open = true; })")

    assert tab.sideways_scroll() == 0
    unlabelled = "all => all.filter(control => !control.labels[0]?.textContent).map(control => control.id)"
    assert page.eval_on_selector_all("input:not([type=hidden]), select", unlabelled) == []
    assert page.get_by_role("img", name="table").count() == page.locator("canvas").count() == 3
