"""`breakeven observe` against a real Prometheus, in which each namespace holds one kind of fleet."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from breakeven.observing import reading
from tests.cli.invoking import invoke
from tests.deployments import fleets
from tests.deployments.plain import MONDAY, PLAIN
from tests.deployments.scrapes import SGLANG, START, TRTLLM, VLLM, Exporter, steady
from tests.support.prometheus import running_prometheus
from tests.support.service import free_port

HOUR = 3600
CACHED = fleets.ENGINES["cached prompts"]
SECRET = "s3cr3t-of-prometheus"


def pod(namespace, name="a", rate=2, *, every=30, begins=-60, ends=HOUR + 60, labels="", **more):
    """Its scrapes are 7 seconds off the windows' edges."""
    labels = ",".join(filter(None, [f'namespace="{namespace}",pod="{name}"', labels]))
    labels += "" if "model_name" in labels else ',model_name="m"'
    return Exporter(labels, steady(rate, ends), range(begins + 7, ends, every), **more)


def sglang_pod(name):
    """Two data-parallel ranks of two GPUs, whose gauges repeat on each GPU and again by priority."""
    whole = pod("sglang", name, names=SGLANG, prefix="sglang_", cached_tokens=600)
    yield whole.without("running", "waiting", "ttft_ms")
    yield whole.only("ttft_ms", labels='is_streaming="true"')
    yield replace(whole, served=steady(2, HOUR, ttft_s=1.2)).only("ttft_ms", labels='is_streaming="false"')
    rank = replace(whole, served=steady(1, HOUR, latency_s=3))
    for gpu in range(4):
        for priority in "", ',priority="1"':
            yield rank.only("running", "waiting", labels=f'dp_rank="{gpu // 2}",tp_rank="{gpu}"{priority}')


def exporters():
    for name in "ab":
        yield pod("vllm", name, cached_tokens=600, edge_format="g" if name == "a" else ".3f")
        old = VLLM | {"cached": "prefix_cache_hits_total"}
        yield pod("kserve", name, names=old, prefix="kserve_vllm:", cached_tokens=600, every=60)
        yield pod("bare", name, prefix="", cached_tokens=600, every=15)
        yield pod("trtllm", name, names=TRTLLM, prefix="trtllm_", cached_tokens=600)
        yield from sglang_pod(name)
        for rank in range(4):
            yield pod("ranks", name, 0.5, labels=f'engine="{rank}"', cached_tokens=600)
        yield pod("restart", name, cached_tokens=600, restarts_at=1000 if name == "a" else 2500)
        yield pod("models", name, labels=f'model_name="model-{name}"').only("requests", "prompt", "generated")
    failing = pod("failing")
    yield failing.without("requests", "prompt")
    yield failing.only("requests", labels='finished_reason="stop"')
    yield pod("failing", rate=1).only("requests", labels='finished_reason="error"')
    yield pod("failing", rate=3).only("prompt")
    yield from (pod("shrinks", "a"), pod("shrinks", "b", ends=1500))
    yield from (pod("gap", ends=1200), pod("gap", "b", begins=2400))
    yield replace(pod("idle", names=SGLANG, prefix="sglang:"), served=steady(1, 500))
    yield from (pod("twice", labels=f'job="{job}"') for job in ("pods", "services"))
    yield from (pod("prefixes", prefix=prefix) for prefix in ("vllm:", "vllm_"))
    yield pod("llama", names={"prompt": "prompt_tokens_total"}, prefix="llamacpp:")
    yield pod("database", names={"running": "connections"}, prefix="pg_")
    for seed in range(2):
        times = fleets.arrivals(lambda at: 5.1 * (0.15 + 0.65 * at / (3 * HOUR)), 3 * HOUR, seed)
        labels = f'namespace="simulated",pod="p{seed}"'
        yield Exporter(labels, CACHED.serve(times, seed), range(0, 3 * HOUR + 1, 60), cached_tokens=4200)


@pytest.fixture(scope="module")
def prometheus():
    with running_prometheus(line for each in exporters() for line in each.lines()) as address:
        yield address


def after(seconds):
    return (MONDAY + timedelta(seconds=seconds)).isoformat()


FIRST_HOUR = "--from", after(0), "--to", after(HOUR)


class Watched:
    """A stored deployment, and the commands about it."""

    def __init__(self, api, address, name, namespace, **fields):
        self.api, self.address, self.name, self.path = api, address, name, f"/v1/deployments/{name}"
        api.ok("PUT", self.path, PLAIN | {"selector": f'namespace="{namespace}"'} | fields)

    def observe(self, *flags, span=FIRST_HOUR, status=0):
        result = invoke(self.api.url, "observe", self.address, "--deployment", self.name, *span, *flags)
        assert result.exit_code == status, result.output
        return result

    def status(self, *flags, **more):
        return json.loads(self.observe("--json", *flags, **more).stdout)

    def refusal(self, *flags, **more):
        [line] = self.observe(*flags, status=1, **more).output.splitlines()
        assert self.windows() == []
        return line

    def windows(self):
        return self.api.ok("GET", f"{self.path}/observations")["items"][::-1]


@pytest.fixture
def watch(api, prometheus, new_id):
    return lambda namespace, address=prometheus, **fields: Watched(api, address, new_id, namespace, **fields)


@pytest.mark.parametrize("namespace", ["vllm", "kserve", "bare", "trtllm", "sglang", "ranks", "restart"])
def test_every_engine_prefix_and_layout_gives_the_same_fleet(watch, namespace):
    """Two pods serve 2 requests a second each."""
    status = watch(namespace).status()
    expected = {"observed_hours": 1, "cost": 6, "replicas": 2, "requests_per_s": 4}
    expected |= {"input_tokens": 1000, "cache_read_tokens": 600, "output_tokens": 101}
    expected |= {"ttft_ms": 200, "tpot_ms": 20, "latency_ms": 2200}
    assert {name: status[name] for name in expected} == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("namespace", "in_flight"), [("kserve", 8), ("sglang", 12)])
def test_the_autoscalers_query_counts_each_request_once_under_the_prefix_that_was_found(
    watch, api, prometheus, namespace, in_flight
):
    """Each of two pods has 4 requests in flight, or two ranks with 3 each."""
    fleet = watch(namespace)
    fleet.observe()
    watch(namespace, notes="stored again")
    printed = invoke(api.url, "autoscaler", fleet.name, "--prometheus-url", prometheus).stdout
    trigger = json.loads(printed)["spec"]["triggers"][0]["metadata"]

    def asked(at):
        query = {"query": trigger["query"], "time": START + at}
        return httpx.get(f"{trigger['serverAddress']}/api/v1/query", params=query).json()["data"]["result"]

    assert [float(each["value"][1]) for each in asked(1800)] == [in_flight]
    assert (asked(2 * HOUR), trigger["ignoreNullValues"]) == ([], "false")


def test_failed_requests_are_not_served_ones_and_aborted_prompts_do_not_lengthen_the_rest(watch):
    status = watch("failing").status()
    assert (status["requests_per_s"], status["input_tokens"]) == pytest.approx((2, 1000), rel=0.005)


def test_a_dead_pod_stops_counting_at_once(watch):
    fleet = watch("shrinks")
    fleet.observe()
    assert [each["replicas"] for each in fleet.windows()] == [2] * 5 + [1] * 7


def test_a_time_with_no_scrapes_stays_unknown(watch):
    status = watch("gap").status()
    assert (status["observed_hours"], status["requests_per_s"]) == pytest.approx((2 / 3, 2), rel=0.02)


def test_an_idle_replica_is_paid_for_though_its_means_are_not_numbers(watch):
    fleet = watch("idle")
    assert fleet.status()["cost"] == 3
    assert [each["requests"] for each in fleet.windows()[2:]] == [0] * 10


@pytest.mark.parametrize(
    ("slo", "low", "high"), [({"ttft_ms": 250}, 0, 0), ({"latency_ms": 2000}, 0, 1), ({"tpot_ms": 9}, 1, 1)]
)
def test_buckets_bracket_the_share_that_missed_the_slo(watch, slo, low, high):
    status = watch("vllm", workload=PLAIN["workload"] | {"slo": slo}).status()
    assert status["slo_missed_share"] == pytest.approx({"low": low, "high": high})
    assert ("slo_was_missed" in [each["code"] for each in status["warnings"]]) == bool(low)


def test_the_headroom_and_the_spreads_of_a_simulated_fleet_are_learned(watch, api):
    """The stated profile and lengths are far off, and the stated profile has no cache."""
    fleet = watch(
        "simulated", batch_size=96, max_utilization=0.9, workload=PLAIN["workload"] | {"slo": CACHED.slo}
    )
    status = fleet.status(span=("--from", after(0), "--to", after(3 * HOUR)))
    assert 0.8 <= status["max_requests_per_s"] / 2 / fleets.true_safe_rate("cached prompts") <= 1.03
    learned = api.ok("POST", f"{fleet.path}/learn?from=2026-11-02&to=2026-11-03")
    assert learned["workload"]["output_tokens_cv"] == pytest.approx(CACHED.cv, abs=0.05)
    assert learned["workload"]["cache_read_tokens"] == pytest.approx(4200, rel=0.01)


@pytest.mark.parametrize(
    ("namespace", "fields", "words"),
    [
        ("models", {}, ["model-a, model-b"]),
        ("twice", {}, ["job (pods, services)"]),
        ("prefixes", {}, ["'vllm:', 'vllm_'", "--prefix"]),
        ("llama", {}, ["llamacpp:prompt_tokens_total", "llama.cpp"]),
        ("database", {}, ['{namespace="database"}', "pg_connections"]),
        ("misspelt", {}, ['{namespace="misspelt"}', "request_success_total"]),
        ("vllm", {"replica_label": "instance"}, ["no label instance"]),
        ("vllm", {"selector": 'pod=~"("'}, ["refused a query"]),
    ],
)
def test_a_selector_that_would_count_wrongly_gets_one_line(watch, namespace, fields, words):
    line = watch(namespace, **fields).refusal()
    assert [word for word in words if word not in line] == [], line


def test_one_of_several_prefixes_can_be_chosen(watch):
    assert watch("prefixes").status("--prefix", "vllm_")["requests_per_s"] == pytest.approx(2, rel=0.005)


def test_an_interrupted_run_keeps_its_pages_and_the_next_goes_on_from_there(watch, monkeypatch):
    fleet, windows_of, read = watch("vllm"), reading.Page.windows, []

    def interrupted_once(page):
        read.append(page)
        if len(read) == 3:
            raise KeyboardInterrupt
        return windows_of(page)

    monkeypatch.setattr(reading, "_PAGE_WINDOWS", 4)
    monkeypatch.setattr(reading.Page, "windows", interrupted_once)
    assert "Go on with --from 2026-11-02T00:40Z" in fleet.observe(status=1).output
    assert len(fleet.windows()) == 8
    assert "Stored 4 windows" in fleet.observe(span=("--to", after(HOUR + 100))).output
    assert len(fleet.windows()) == 12
    assert "No window has ended" in fleet.observe(span=("--to", after(HOUR + 100))).output


def test_with_nothing_stored_it_takes_the_last_week_and_prints_the_status(watch):
    result = watch("vllm").observe(span=("--to", after(7 * 24 * HOUR + 1800)))
    assert "(7 of 7)" in result.stderr
    assert "In 0.5 observed hours the fleet served 7,200 requests for USD 3.00" in result.stdout


@contextmanager
def answering(status, body=b"", **headers):
    """A server that gives one answer to everything. Yields its host, and the requests that it got."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def test_credentials_and_headers_reach_prometheus_and_are_never_printed(watch):
    with answering(401, SECRET.encode()) as (host, asked):
        flags = "--prometheus-key", SECRET, "--header", "X-Scope-OrgID: team-a"
        lines = [watch("vllm", f"http://{host}/prom/").refusal(*flags)]
        lines += [watch("vllm", f"http://me:{SECRET}@{host}").refusal()]
    assert all("refused access (401)" in line and SECRET not in line for line in lines)
    first, address = asked[0].headers, urlsplit(asked[0].path)
    assert (first["Authorization"], first["X-Scope-OrgID"]) == (f"Bearer {SECRET}", "team-a")
    assert address.path.startswith("/prom/api/v1/")
    assert parse_qs(address.query)["partial_response"] == ["false"]
    assert asked[1].headers["Authorization"].startswith("Basic ")
    assert SECRET not in watch("vllm").observe("--header", f"Bearer {SECRET}", status=2).output


def test_a_prometheus_that_is_down_or_is_something_else_gets_one_line(watch):
    line = watch("vllm", f"http://me:{SECRET}@127.0.0.1:{free_port()}").refusal()
    assert "cannot reach Prometheus" in line
    assert SECRET not in line
    with answering(200, b"<html>Grafana</html>") as (host, _):
        assert "not as Prometheus does" in watch("vllm", host).refusal()


def test_a_redirect_is_not_followed(watch):
    with answering(200) as (elsewhere, reached), answering(302, Location=f"http://{elsewhere}/") as (host, _):
        assert "answered 302" in watch("vllm", host).refusal()
    assert reached == []
