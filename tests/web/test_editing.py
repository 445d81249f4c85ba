"""What the user gave stays, whatever else is done in the calculator."""

from tests.web.questions import OURS, QUESTION, SWEEP, TRAFFIC, vllm_run

USAGE = "timestamp,model,input_tokens,output_tokens\n" + "".join(
    f"2026-11-02T{hour:02}:{minute:02}:00Z,gpt-4o,1000,100\n" for hour in range(24) for minute in range(60)
)


def test_files_add_up_and_change_nothing_that_was_typed(tab):
    tab.expected_statuses = {400, 422}
    page = tab.open()
    tab.control("output_tokens").fill("250")
    tab.field("Benchmark").check()
    tab.type(gpus="4")

    tab.drop(SWEEP)
    tab.field("I rent").check()
    tab.press("Type an API price")
    tab.type(price_per_hour="10", input_per_million="0.5", output_per_million="1.5")

    # The files' 600 tokens in and the typed 250 out cost $0.000675, and 5 a second are 13,140,000 a month.
    expected = ["$7,300.00", "$8,869.50"]
    assert list(tab.costs().values()) == expected
    assert tab.text(".upload-summary") == "Using 3 runs of parrot-7b, vllm."

    tab.drop({"c16.json": vllm_run(16, 14), "c1.json": SWEEP["c1.json"]})
    assert tab.text(".upload-summary") == "Using 4 runs of parrot-7b, vllm."

    tab.drop({"c2.json": vllm_run(2, 10.2), "holiday.txt": "Dear all"})
    assert "“holiday.txt”" in tab.text(".upload .error")
    usage = {"name": "usage.csv", "mimeType": "text/csv", "buffer": USAGE.encode()}
    tab.field("Choose or drop benchmark files").set_input_files(usage)
    tab.settled()
    assert "“usage.csv” holds usage, not a benchmark" in tab.text(".upload .error")
    assert tab.programmers_words(".upload") == []
    assert tab.text(".upload-summary") == "Using 5 runs of parrot-7b, vllm."

    tab.drop({"other.json": vllm_run(4, 30, "acme/macaw-70b")})
    tab.choose(decimal_mark="point")
    assert tab.text(".upload-summary") == "Using 5 runs of parrot-7b, vllm."
    choices = tab.field("The files hold several setups")
    for wanted in "macaw", "parrot":
        choices.select_option(choices.locator("option", has_text=wanted).get_attribute("value"))
        assert wanted in tab.text(".upload-summary")

    tab.field("Formula").check()
    page.reload()
    tab.settled()
    tab.field("Benchmark").check()
    tab.drop({"c4.json": vllm_run(4, 11)})
    assert tab.text(".upload-summary") == "Using 6 runs of parrot-7b, vllm."
    assert [tab.field(label).input_value() for label in ("GPUs per replica", "Output tokens")] == ["4", "250"]
    assert list(tab.costs().values()) == expected


def test_a_usage_export_gives_todays_bill_in_one_step(tab):
    tab.expected_statuses = {400, 422}
    tab.ask({"workloads": [TRAFFIC | {"$guessed": list(TRAFFIC), "slo": {"ttft_ms": 900}}]})

    tab.drop({"usage.csv": USAGE})

    # One request a minute is 43,800 a month, each at $2.50 and $10 a million tokens.
    [cost] = tab.costs().values()
    assert abs(float(cost.lstrip("$")) - 43_800 * 0.0035) < 0.2
    [workload] = tab.last_sent("/comparisons")["workloads"]
    assert workload["slo"] == {"ttft_ms": 900}


def test_choices_and_targets_stay_when_the_profile_or_the_workload_changes(tab, site):
    nightly = {
        "requests_per_s": 0.2,
        "input_tokens": 300,
        "output_tokens": 50,
        "kind": "offline",
        "deadline_hours": 8,
    }
    site.ok("PUT", "/v1/workloads/nightly", nightly)
    for name in "one", "two":
        site.ok("PUT", f"/v1/profiles/{name}", OURS["profile"])
    server = site.ok("GET", "/v1/hardware-prices")["items"][0]["id"]
    example_target = {"slo": {"latency_ms": 30_000, "$guessed": ["latency_ms"]}}
    fleet = {"profile": "one", "hardware": server}
    tab.ask(QUESTION | {"workloads": [TRAFFIC | example_target], "self_hosted": [fleet]})
    first = tab.last_sent("/comparisons")

    tab.choose(profile="two")
    tab.choose(profile="one")
    assert tab.last_sent("/comparisons") == first

    tab.choose(**{"$from": "nightly"})
    assert tab.last_sent("/comparisons")["workloads"] == ["nightly"]
    assert tab.field("Input tokens").input_value() == "300"

    tab.choose(**{"$from": ""})
    tab.type(ttft_ms="9000")
    assert tab.last_sent("/comparisons")["workloads"] == [TRAFFIC | {"slo": {"ttft_ms": 9000}}]
    tab.choose(**{"$from": "nightly"})
    [sent] = tab.last_sent("/comparisons")["workloads"]
    assert sent.items() >= (nightly | {"slo": {"ttft_ms": 9000}}).items()


def test_a_table_that_leaves_out_its_lengths_can_be_completed(tab):
    tab.expected_statuses = {400, 422}
    tab.ask(QUESTION)
    table = b"concurrency,tpot_ms,ttft_ms\n1,10,50\n8,12,60\n"

    tab.field("Benchmark files").set_input_files(
        {"name": "runs.csv", "mimeType": "text/csv", "buffer": table}
    )
    tab.settled()
    assert "give the input tokens" in tab.text(".upload .error")
    assert tab.costs()["Ours"] == "$1,460.00"

    tab.type(**{"reading.input_tokens": "300"})
    # Each digit makes the table readable, and the first moves the field from the start to the setup.
    tab.control("reading.output_tokens").focus()
    heights = set()
    for digit in "150":
        heights.add(round(tab.page.locator("input:focus").bounding_box()["y"]))
        tab.page.keyboard.type(digit)
        tab.settled()
    assert max(heights) - min(heights) <= 1
    assert tab.text(".upload-summary").startswith("Using 2 runs")
    tab.type(gpus="1")
    [fleet] = tab.last_sent("/comparisons")["self_hosted"]
    assert [run["output_tokens"] for run in fleet["profile"]["curve"]["points"]] == [150, 150]
