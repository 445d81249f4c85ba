"""The peak memory of `breakeven observe`, as it reads a week of 100 pods from a real Prometheus.

The pods are scraped every two minutes, and export the counters, the gauges and the sums of the histograms.
Two of them also export the buckets, which keeps the samples to 9 million. Prometheus sums over the pods, so
the command's answers are as large as they would be with every bucket.
"""

import subprocess
import sys
import time
from dataclasses import replace

import psutil

from tests.deployments.plain import NOVEMBER, PLAIN
from tests.deployments.scrapes import Exporter, steady
from tests.support.prometheus import running_prometheus
from tests.support.service import PROGRAM, environment, running_service

MOST_MB = 300
PODS, WEEK_S, RATE = 100, 7 * 86_400, 0.1


def lines():
    one = Exporter('pod="p0"', steady(RATE, WEEK_S + 300), range(-113, WEEK_S + 120, 120))
    every = list(replace(one, cached_tokens=500).lines())
    plain = [line for line in every if "_bucket" not in line]
    for number in range(PODS):
        yield from (line.replace('"p0"', f'"p{number}"') for line in (every if number < 2 else plain))


def main():
    with running_prometheus(lines()) as address, running_service() as service:
        workload = PLAIN["workload"] | {"slo": {"ttft_ms": 500, "tpot_ms": 50, "latency_ms": 10_000}}
        service.client.ok("PUT", "/v1/deployments/d", PLAIN | {"workload": workload})
        command = [
            PROGRAM,
            "observe",
            address,
            "--deployment",
            "d",
            "--from",
            "2026-11-02",
            "--to",
            "2026-11-09",
        ]
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment(BREAKEVEN_URL=service.url))
        peak_mb = peak_memory_mb(process)
        seconds = time.perf_counter() - start
        status = service.client.ok("GET", f"/v1/deployments/d/status?{NOVEMBER}")
    assert (process.returncode, status["observed_hours"], status["replicas"]) == (0, 168, PODS), status
    assert abs(status["requests_per_s"] / (PODS * RATE) - 1) < 0.01, status
    print(f"a week of {PODS} pods: {seconds:.1f} s, and {peak_mb:.0f} MB at the peak (target: {MOST_MB})")
    return int(peak_mb >= MOST_MB)


def peak_memory_mb(process):
    """It is sampled, since the kernel's peak for a child includes its parent's memory at the fork."""
    watched, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        peak = max(peak, watched.memory_info().rss)
        time.sleep(0.02)
    return peak / 1e6


if __name__ == "__main__":
    sys.exit(main())
