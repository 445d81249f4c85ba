"""`measure` and `verify` from end to end. Each run ends on a count of requests, and never on the clock."""

import json
import shlex
import signal

import pytest

from breakeven.capacity.profile import Profile, StepModelCurve
from breakeven.capacity.workload import Workload
from breakeven.engines.commands import measure_command
from breakeven.measuring import runs_file
from tests.cli.invoking import invoke
from tests.measuring.stand_in import StandIn
from tests.support.service import free_port, serving

LENGTHS = "--input-tokens", 100, "--output-tokens", 4
KEY = "the-endpoints-own-key"


@pytest.fixture(autouse=True)
def short_runs(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, value in {
        "sweep.MAX_BATCH_SIZE": 2,
        "sweep._ENOUGH_REQUESTS": 4,
        "sweep.MOST_AT_A_RATE": 12,
        "verification.MOST_REQUESTS": 40,
        # A busy machine must not pass for a slow client, or for a growing queue.
        "run._TIMER_NOISE_MS": 1e9,
        "run._GROWING_QUEUE": 1e9,
    }.items():
        monkeypatch.setattr(f"breakeven.measuring.{name}", value)


@pytest.fixture
def server():
    with StandIn(key=KEY, prefill_s=0.01, chunk_s=0.002).in_thread() as stand_in:
        yield stand_in


def measuring(server, profile_id, *more):
    return "measure", server.url, "--id", profile_id, "--gpus", 2, "--endpoint-key", KEY, *more


def import_line(result):
    return shlex.split(result.stderr.partition("To store them:\n")[2].splitlines()[0])[1:]


def test_a_stored_workload_is_measured_into_a_profile_and_neither_key_strays(server, database_url, tmp_path):
    service_key = "s" * 24
    with serving(database_url, bootstrap_key=service_key) as api:
        traffic = {"requests_per_s": 1, "input_tokens": 900, "output_tokens": 4, "cache_read_tokens": 100}
        api.ok("PUT", "/v1/workloads/mine", traffic)
        flags = "--workload", "mine", "--input-tokens", 200, "--model", "llama-3.3-70b"
        result = invoke(api.url, *measuring(server, "mine", *flags), key=service_key)
        assert result.exit_code == 0, result.output
        profile = api.ok("GET", "/v1/profiles/mine")
    assert (profile["gpus"], profile["engine"], profile["prefix_caching"]) == (2, "vllm", True)
    assert profile["model"].startswith("llama-3.3-70b@")
    points = profile["curve"]["points"]
    assert [point["concurrency"] for point in points] == [1, 2, None, None]
    for point in points:
        assert (point["input_tokens"], point["cache_read_tokens"]) == pytest.approx((200, 100), rel=0.05)
        assert point["percentiles"]["ttft_ms"]["p95"] >= 9
    [file] = tmp_path.glob("mine-*.runs.jsonl")
    assert KEY not in result.output + file.read_text() + json.dumps(profile)
    assert {each.headers["Authorization"] for each in server.received} == {f"Bearer {KEY}"}


def test_runs_made_while_the_service_is_away_are_stored_by_the_line_that_is_printed(server, run, api, new_id):
    result = invoke(f"http://127.0.0.1:{free_port()}", *measuring(server, new_id, *LENGTHS))
    assert result.exit_code == 1
    run(*import_line(result))
    assert len(api.ok("GET", f"/v1/profiles/{new_id}")["curve"]["points"]) == 4


def test_the_printed_command_stores_every_setting_with_the_engine_and_the_drift(server, run, api, new_id):
    settings = {
        "gpus": 4,
        "weight_precision": "fp8",
        "kv_precision": "fp8",
        "max_batched_tokens": 4096,
        "prefix_caching": True,
        "gpu_memory_utilization": 0.85,
        "kv_capacity_gib": 20.5,
        "data_parallel_ranks": 2,
        "data_parallel_attention": True,
        "expert_parallel": True,
        "checkpoint": "acme/8b",
    }
    workload = Workload(requests_per_s=1, input_tokens=100, output_tokens=4)
    line = measure_command(Profile(curve=StepModelCurve(base_ms=1), **settings), workload, 32, new_id)
    server.owned_by = "tensorrt_llm"
    run("measure", server.url, "--endpoint-key", KEY, *shlex.split(line)[3:])
    stored = api.ok("GET", f"/v1/profiles/{new_id}")
    assert {name: stored[name] for name in settings} == settings
    assert (stored["max_batch_size"], stored["engine"]) == (32, "tensorrt-llm")
    assert stored["curve"]["drift"] > 0


def test_drift_widens_the_error_band_by_as_much(api):
    points = [
        {"input_tokens": 100, "output_tokens": 10, "concurrency": n, "latency_ms": 100 + 10 * n}
        for n in (1, 2, 4, 8)
    ]

    def error(drift):
        profile = {"curve": {"type": "measured", "points": points, "drift": drift}}
        question = {"profile": profile, "input_tokens": 100, "output_tokens": 10, "concurrency": [4]}
        return api.ok("POST", "/v1/curves", question)["points"][0]["relative_error"]

    assert error(0.25) == pytest.approx(error(0) + 0.25, abs=1e-3)


def test_ctrl_c_keeps_the_finished_runs(server, run, api, new_id, monkeypatch):
    append = runs_file.append

    def interrupt_after_two(path, line):
        append(path, line)
        if line.point.concurrency == 2:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(runs_file, "append", interrupt_after_two)
    run(*import_line(run(*measuring(server, new_id, *LENGTHS), status=130)))
    assert [each["concurrency"] for each in api.ok("GET", f"/v1/profiles/{new_id}")["curve"]["points"]] == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (("--model", "no-such-model", *LENGTHS), 1, "no-such-model"),
        (("--id", "../Not An Id", *LENGTHS), 1, "--id"),
        (("--output", "older", *LENGTHS), 1, "name a new --output"),
        (("--input-tokens", 100), 2, "--output-tokens"),
        (("--input-tokens", 0, "--output-tokens", 4), 2, "--input-tokens"),
        (("--cache-read-tokens", 101, *LENGTHS), 2, "--input-tokens: must cover"),
    ],
)
def test_a_mistake_is_found_before_any_load_is_sent(server, run, new_id, tmp_path, flags, status, words):
    (tmp_path / "older").write_text("kept")
    assert words in run(*measuring(server, new_id, *flags), status=status).stderr
    assert (server.received, [file.read_text() for file in tmp_path.iterdir()]) == ([], ["kept"])


def test_an_endpoint_that_is_down_or_is_another_server_gets_one_line_and_leaves_no_file(
    run, api, new_id, tmp_path
):
    for endpoint in f"http://127.0.0.1:{free_port()}", api.url:
        [line] = run("measure", endpoint, "--id", new_id, "--gpus", 1, *LENGTHS, status=1).stderr.splitlines()
        assert endpoint in line
    assert not list(tmp_path.iterdir())
    api.refused(404, "GET", f"/v1/profiles/{new_id}")


def verifying(server, profile_id, *more):
    return "verify", server.url, "--profile", profile_id, "--endpoint-key", KEY, *LENGTHS, *more


@pytest.mark.parametrize(
    ("ttft_ms", "status", "verdict"), [(60_000, 0, "The SLO held"), (5, 3, "The SLO did not hold")]
)
def test_verify_prints_predicted_beside_measured_and_exits_with_the_verdict(
    server, run, stored, ttft_ms, status, verdict
):
    text = run(
        *verifying(server, stored, "--requests-per-s", 100, "--ttft-ms", ttft_ms), status=status
    ).stdout
    assert text.startswith(verdict)
    [row] = [line.split() for line in text.splitlines() if line.startswith("TPOT, mean")]
    assert row[2] == "10.0"  # the profile's every step
    assert float(row[3].replace(",", "")) > 0


def test_one_replica_gets_its_share_and_failures_leave_the_verdict_open(server, run, stored):
    server.fault = lambda number: 429 if number > 5 and number % 4 == 0 else None
    flags = "--requests-per-s", 400, "--replicas", 4, "--one-replica", "--ttft-ms", 60_000, "--json"
    answer = json.loads(run(*verifying(server, stored, *flags), status=1).stdout)
    assert (answer["outcome"], answer["requests_per_s"]) == ("unknown", 100)
    assert "HTTP 429" in answer["reason"]


def test_verify_sends_nothing_when_the_time_allows_too_few_requests(server, run, stored):
    result = run(*verifying(server, stored, "--requests-per-s", 1, "--max-seconds", 20), status=1)
    assert "under 30 requests" in result.stderr
    assert not server.received
