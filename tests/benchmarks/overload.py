"""Cheap requests beside large ones, the cost of reports by their rows, and memory after large traces."""

import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import psutil

from breakeven.api.routes.examples import COMPARISON
from breakeven.local_postgres.folder import Folder
from breakeven.values import MAX_REQUESTS
from tests.benchmarks.serving import check, idle_megabytes, serve
from tests.support.postgres import scratch_folder, sql

REPORTS = "options", "lines", "months", "break-even"
SCENARIOS = 160
SETTLED_MEGABYTES = 550
"""The most that a worker may keep after importing and simulating five of the largest traces."""
PROBE_PAUSE_S = 0.005

RATES = {"input_per_million": 1, "output_per_million": 2}
LARGE_SCENARIO = COMPARISON | {
    "hosted": [{"name": f"api-{n}", "price": RATES} for n in range(9)],
    "horizon": {"months": 31},
}
"""It has about 375 rows in the four reports together."""
COPY_SCENARIO = """
WITH ids AS (SELECT 'copy-' || n AS id FROM generate_series(%s::int, %s::int) AS n),
     made AS (INSERT INTO heads SELECT 'scenarios', id, 1, false, id FROM ids)
INSERT INTO scenarios (id, version, action, written_at, schema_version, body)
SELECT ids.id, 1, 'put', now(), schema_version, body FROM ids, scenarios WHERE scenarios.id = 'large'
"""


def readiness_during(service, work):
    """The p99 of /health/ready in ms for as long as the work runs, and how many replies were not 200."""
    probe, times, failures = HTTPConnection(urlsplit(service.url).netloc), [], 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not running.done():
            start = time.perf_counter()
            probe.request("GET", "/health/ready")
            with probe.getresponse() as reply:
                reply.read()
            times.append(time.perf_counter() - start)
            failures += reply.status != 200
            time.sleep(PROBE_PAUSE_S)
        running.result()
    probe.close()
    return float(np.percentile(times, 99, method="higher")) * 1000, failures


def cheap_requests_stay_quick(service):
    def twenty_reports(format):
        def download(_):
            service.client.get(f"/v1/reports/months?format={format}").raise_for_status()

        with ThreadPoolExecutor(20) as pool:
            list(pool.map(download, range(20)))

    def import_prices(rate):
        rows = "".join(f"bulk,m{n},{rate},2\n" for n in range(20_000))
        table = f"provider,model,input_per_million,output_per_million\n{rows}"
        service.client.post("/v1/imports/hosted-prices", content=table).raise_for_status()

    idle, _ = readiness_during(service, lambda: time.sleep(3))
    for name, work in {
        "20 CSV reports": lambda: twenty_reports("csv"),
        "20 JSON reports": lambda: twenty_reports("json"),
        "an import of 20,000 new prices": lambda: import_prices(1),
        "an import of 20,000 changed prices": lambda: import_prices(3),
    }.items():
        start = time.perf_counter()
        p99, failures = readiness_during(service, work)
        figures = f"{p99:.0f} ms / {idle:.1f} ms, over {time.perf_counter() - start:.1f} s"
        yield check(f"p99 of readiness during {name} / idle ({figures})", p99 / idle, at_most=100)
        yield check("  replies other than 200", failures, at_most=0)


def refresh_cost(service):
    """The rows of the four reports, and the worker's CPU seconds for one refresh of them all."""
    worker = psutil.Process(service.process.pid)

    def refresh():
        return [service.client.get(f"/v1/reports/{name}").raise_for_status().content for name in REPORTS]

    rows, seconds = sum(len(json.loads(report)) for report in refresh()), []
    for _ in range(3):
        before = sum(worker.cpu_times()[:2])
        for _ in range(5):
            refresh()
        seconds.append((sum(worker.cpu_times()[:2]) - before) / 5)
    return rows, statistics.median(seconds)


def reports_cost_in_line_with_their_rows(service, database_url):
    service.client.ok("PUT", "/v1/scenarios/large", LARGE_SCENARIO)
    sql(database_url, COPY_SCENARIO, [2, SCENARIOS // 10])
    few_rows, few = refresh_cost(service)
    sql(database_url, COPY_SCENARIO, [SCENARIOS // 10 + 1, SCENARIOS])
    many_rows, many = refresh_cost(service)
    figures = f"{many_rows:,} rows / {few_rows:,} rows ({many:.3f} s / {few:.3f} s)"
    yield check(f"CPU for a refresh of {figures}", many / few, at_most=12)


def memory_settles(service):
    profile = {"curve": {"type": "step_model", "base_ms": 1}}
    for number in range(5):
        rows = "".join(
            f"{1_767_225_600_000 + 50 * n},{100 + n % 900},{10 + number}\n" for n in range(MAX_REQUESTS)
        )
        log = f"timestamp,input_tokens,output_tokens\n{rows}"
        service.client.ok("POST", f"/v1/imports/workloads?id=trace-{number}", content=log)
    for number in range(5):
        question = {"profile": profile, "batch_size": 8, "workload": f"trace-{number}"}
        service.client.ok("POST", "/v1/simulations", question)
    time.sleep(3)
    what = f"MB a worker, after five traces of {MAX_REQUESTS:,} rows"
    yield check(what, idle_megabytes(service), at_most=SETTLED_MEGABYTES)


def main():
    with scratch_folder() as folder:
        data = folder / "data"
        with serve(data) as (service, _):
            met = [*reports_cost_in_line_with_their_rows(service, Folder.inside(data).url())]
        with serve(data) as (service, _):  # with nothing cached
            met += [*cheap_requests_stay_quick(service), *memory_settles(service)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
