import json

import pytest

from breakeven.api.routes.examples import FILES
from breakeven.readers.dispatch import READERS
from tests.cli.invoking import LOAD, invoke
from tests.support.service import free_port, serving


@pytest.mark.parametrize("collection", FILES)
def test_a_dry_run_shows_what_each_kind_of_file_holds(run, tmp_path, collection):
    (tmp_path / "file").write_text(FILES[collection])
    holds = {
        "profiles": "3 points",
        "hardware-prices": "8 GPUs",
        "hosted-prices": "0.5 in, 1.5 out",
        "workloads": "833 tokens in",
        "models": "32,768 KV",
        "invoices": "8.00 for disk",
    }
    assert holds[collection] in run("import", collection, tmp_path / "file", "--dry-run").stdout


def test_import_passes_any_query_parameter_on(run, api, tmp_path, new_id):
    (tmp_path / "a b.csv").write_text(FILES["profiles"])
    assert "gpus" in run("import", "profiles", tmp_path / "a b.csv", status=1).stderr
    run("import", "profiles", "--gpus", 4, tmp_path / "a b.csv", f"--id={new_id}", "--max-batch-size", 32)
    profile = api.ok("GET", f"/v1/profiles/{new_id}")
    assert (profile["gpus"], profile["max_batch_size"]) == (4, 32)
    assert "--gpus" in run("import", "profiles", tmp_path / "a b.csv", "--gpu", 4, status=2).stderr
    assert "does not exist" in run("import", "profiles", tmp_path / "absent", status=2).stderr


def test_import_passes_its_flags_on(run, tmp_path):
    (tmp_path / "file").write_text(FILES["profiles"])
    flags = "--dry-run", "--max-batch-size=32", "--json"
    [profile] = json.loads(run("import", "profiles", tmp_path / "file", *flags).stdout)["items"]
    assert (profile["version"], profile["max_batch_size"]) == (None, 32)


def test_the_help_of_import_lists_every_query_parameter(run):
    listed = set(run("import", "--help").stdout.split())
    names = {name for reader in READERS.values() for name in reader.options.__struct_fields__}
    assert {"--" + name.replace("_", "-") for name in names} <= listed


def test_a_flag_for_another_collection_is_refused_with_those_that_fit(run, tmp_path):
    (tmp_path / "file").write_text(FILES["workloads"])
    refusal = run("import", "workloads", tmp_path / "file", "--kv-precision", "fp8", status=1).stderr
    assert all(name in refusal.replace("-", "_") for name in ("kv_precision", "group_by"))


def test_a_long_upload_shows_progress_apart_from_its_json(run, tmp_path):
    rows = "".join(f"{1_767_600_000 + i},1000,100\n" for i in range(60_000))
    (tmp_path / "trace.csv").write_text(f"timestamp,input_tokens,output_tokens\n{rows}")
    result = run("import", "workloads", tmp_path / "trace.csv", "--dry-run", "--json")
    assert json.loads(result.stdout)["items"][0]["trace"]["request_count"] == 60_000
    assert "1.2/1.2 MB" in result.stderr


def test_recommend_says_what_to_run_or_why_nothing_works(run, stored):
    text = run("recommend", "--profile", stored, "--hardware", stored, *LOAD).stdout
    assert text.startswith("Run batch size 10 on 3 replicas")
    assert "It costs USD 4,380.00 a month, on 3 servers" in text  # 2 an hour for 730 hours each
    assert "USD 0.0833 a thousand" in text  # 6 an hour over 72,000 requests
    assert "[slo_unreachable]" in run("recommend", "--profile", stored, *LOAD, "--tpot-ms", 5).stdout
    assert (
        "p99.5 TTFT ms"
        in run("recommend", "--profile", stored, *LOAD, "--ttft-ms", 9000, "--percentile", 99.5).stdout
    )
    assert "finite" in run("recommend", "--profile", stored, *LOAD, "--tpot-ms", "nan", status=2).stderr


def test_compare_saves_a_scenario_and_points_at_its_report(run, api, stored):
    options = "--profile", stored, "--hardware", stored, "--hosted", stored, "--spare-replicas", 1
    text = run("compare", *options, *LOAD, "--months", 6, "--save", stored).stdout
    assert "is cheapest, at 35,040 USD over 6 months" in " ".join(text.split())
    assert "5,840.00" in text  # four servers of 1,460
    assert "52,560.00" in text
    assert f"{api.url}/report#scenario={stored}" in text
    assert api.ok("GET", f"/v1/scenarios/{stored}")["result"]["sensitivity"]


def test_saving_again_reprices_only_if_something_moved(run, api, stored):
    command = "compare", "--hosted", stored, *LOAD, "--save", stored
    assert ["version 1" in run(*command).stdout for _ in range(2)] == [True, True]
    path = f"/v1/hosted-prices/{stored}"
    api.ok("PUT", path, api.ok("GET", path) | {"input_per_million": 2})
    text = run(*command).stdout
    assert ("version 2" in text, "105,120.00" in text) == (True, True)


def test_a_request_file_is_read_as_powershell_saves_it_and_names_stay_text(run, stored):
    request = {"hosted": [{"name": "[red]a\x1b[2Jb", "price": stored}]}
    text = run("compare", "--request", "-", *LOAD, input=json.dumps(request).encode("utf-16")).stdout
    assert text.count("[red]a [2Jb") >= 2


def test_a_missing_service_or_key_comes_with_its_cure(database_url):
    search = "compare", "--search", "gpt-oss-120b", *LOAD
    assert "breakeven serve" in invoke(f"http://127.0.0.1:{free_port()}", *search).stderr
    with serving(database_url, bootstrap_key="k" * 24) as api:
        assert "BREAKEVEN_API_KEY" in invoke(api.url, *search).stderr
        assert "is cheapest" in invoke(api.url, *search, key="k" * 24).stdout


def test_flags_change_a_stored_workload_for_one_question(run, api, stored):
    traffic = {"requests_per_s": 20, "input_tokens": 1000, "output_tokens": 100, "slo": {"tpot_ms": 5}}
    api.ok("PUT", f"/v1/workloads/{stored}", traffic)
    asked = "recommend", "--profile", stored, "--workload", stored
    assert run(*asked, "--requests-per-s", 40).stdout.startswith("No batch size works")
    assert "on 5 replicas" in run(*asked, "--requests-per-s", 40, "--tpot-ms", 11).stdout  # 40 over 9


def test_all_mistakes_come_at_once_each_with_its_flag(run):
    flags = "--profile", "gpt-oss-120b-b200x1-vlm-fp4", *LOAD, "--percentile", 120, "--peak-factor", 0
    text = run("recommend", *flags, status=1).stderr
    for words in "(--percentile)", "(--peak-factor)", "(--profile)", "gpt-oss-120b-b200x1-vllm-fp4":
        assert words in text


def test_a_search_gives_its_verdict_first_in_100_columns_and_the_rest_on_request(run):
    asked = "compare", "--search", "qwen3-32b", "--accelerator", "h200-sxm", *LOAD
    answer = json.loads(run(*asked, "--json").stdout)
    short, long = run(*asked).stdout, run(*asked, "--details").stdout
    assert " ".join(short.split()).startswith(answer["verdict"]["summary"])
    for warning in answer["warnings"]:
        assert (warning["detail"] in " ".join(short.split())) == (warning["severity"] == "decisive")
        assert warning["detail"] in " ".join(long.split())
    assert max(map(len, short.splitlines())) <= 100
    assert "vllm serve" in short
    assert ("Assumed:" in short, "Assumed:" in long) == (False, True)
    assert "=none" not in long
    assert "search.billings (spot servers are searched only for offline work)" in " ".join(long.split())
    assert all(option["name"] in " ".join(long.split()) for option in answer["options"] if option["lines"])


def test_with_a_horizon_the_verdict_is_the_horizons(run, stored):
    fleet = {
        "name": "Ours",
        "profile": stored,
        "hardware": stored,
        "extra_costs": [{"name": "Move", "once": 200_000}],
    }
    request = {"self_hosted": [fleet], "hosted": [{"name": "Theirs", "price": stored}]}
    text = run("compare", "--request", "-", *LOAD, "--months", 2, input=json.dumps(request)).stdout
    assert text.startswith("Theirs is cheapest, at 105,120 USD over 2 months")
    assert "winner_changes_over_horizon" in text


def test_a_jobs_table_shows_the_one_off_cost_that_ranks_it(run, stored):
    move = [{"name": "Move", "once": 200_000}]
    request = {
        "workloads": [
            {"total_requests": 1e6, "deadline_hours": 24, "input_tokens": 600, "output_tokens": 50}
        ],
        "self_hosted": [{"name": "Ours", "profile": stored, "hardware": stored, "extra_costs": move}],
        "hosted": [{"name": "Theirs", "price": stored}],
    }
    text = run("compare", "--request", "-", input=json.dumps(request)).stdout
    assert text.startswith("Theirs is cheapest")
    assert "Paid once" in text
    assert "200,000.00" in next(line for line in text.splitlines() if line.strip().startswith("Ours"))


def test_the_saving_on_todays_bill_is_in_the_verdict(run, stored):
    text = run("compare", "--profile", stored, "--hardware", stored, *LOAD, "--current-price", stored).stdout
    assert "48,180 USD (92%) less than today's bill" in " ".join(
        text.split()
    )  # 52,560 less three servers of 1,460


def test_a_pattern_stands_for_the_stored_workloads_and_only_what_pays_moves(run, api, stored):
    for team, price in ("dear", stored), ("cheap", {"input_per_million": 0.001, "output_per_million": 0.001}):
        traffic = {"requests_per_s": 20, "input_tokens": 1000, "output_tokens": 100, "current_price": price}
        api.ok("PUT", f"/v1/workloads/{stored}-{team}", traffic | {"team": team})
    asked = "compare", "--profile", stored, "--hardware", stored, "--workload", f"{stored}-*"
    for serves in "best", f"{stored}-d*":
        words = " ".join(run(*asked, "--workload", f"{stored}-dear", "--serves", serves).stdout.split())
        assert f"if {stored}-dear moves to it and {stored}-cheap stays" in words
        assert "52,560.00 4,380.00 -48,180.00" in words
    assert "no stored workload matches" in run("compare", "--workload", "nothing-*", status=2).stderr


def test_check_fails_on_a_rise_past_the_limit_or_a_new_winner_and_stores_nothing(run, api, stored):
    run("compare", "--profile", stored, "--hardware", stored, "--hosted", stored, *LOAD, "--save", stored)
    path = f"/v1/hardware-prices/{stored}"
    api.ok("PUT", path, api.ok("GET", path) | {"price_per_hour": 2.4})
    assert run("check", stored).stdout.startswith("Passed")
    run("check", stored, "--max-increase", "20%")
    assert "+20.0%" in run("check", stored, "--max-increase", 19.9, status=3).stdout
    api.ok("PUT", path, api.ok("GET", path) | {"price_per_hour": 25})
    assert "the winner changed" in run("check", stored, status=3).stdout
    assert api.ok("GET", f"/v1/scenarios/{stored}")["version"] == 1
    run("check", "no-such-scenario", status=1)


@pytest.mark.parametrize(
    "collection",
    ["accelerators", "models", "hardware-prices", "hosted-prices", "profiles", "workloads", "scenarios"],
)
def test_list_gives_each_id_whole_at_the_start_of_a_line(run, api, collection):
    ids = [item["id"] for item in api.ok("GET", f"/v1/{collection}?limit=100")["items"]]
    assert [line.split()[0] for line in run("list", collection).stdout.splitlines()] == ids


def test_list_narrows_by_words_and_says_when_there_is_more(run):
    assert run("list", "models", "qwen3", "32b").stdout.startswith("qwen3-32b ")
    assert "--cursor" in run("list", "models", "--limit", 1).stderr


def test_an_import_says_what_it_changed(run, tmp_path, new_id):
    (tmp_path / "file").write_text(FILES["profiles"])
    command = "import", "profiles", tmp_path / "file", "--gpus", 1, "--id", new_id
    assert "Changes if imported: 1 added" in run(*command, "--dry-run").stdout
    assert ["1 added" in run(*command).stdout, "1 unchanged" in run(*command).stdout] == [True, True]


def test_a_job_shows_its_cost_and_its_hours(run, stored):
    job = "--total-requests", 324_000, "--deadline-hours", 11, "--scale-up-minutes", 0, *LOAD[2:]
    text = run("compare", "--profile", stored, "--hardware", stored, "--hosted", stored, *job).stdout
    words = " ".join(text.split())
    assert "at 20 USD for the job" in words  # 9 a second takes 10 hours, at 2 an hour
    assert "for 10.0 hours" in words


def test_a_warning_that_the_reply_and_the_fit_share_is_printed_once(run, tmp_path):
    rows = "".join(f"{n},8000,100,40,{20 + n}\n" for n in (1, 2, 4))  # 8,000 tokens in 40 ms
    (tmp_path / "file").write_text(f"concurrency,input_tokens,output_tokens,ttft_ms,tpot_ms\n{rows}")
    setup = "--gpus", 1, "--model", "qwen3-32b", "--accelerator", "h200-sxm", "--dry-run"
    assert run("import", "profiles", tmp_path / "file", *setup).stdout.count("[faster_than_possible]") == 1
