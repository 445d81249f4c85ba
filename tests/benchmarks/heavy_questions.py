"""Comparisons that combine the slowest features, over HTTP, against aiconfigurator's search of one GPU type.

Each is uncached, and must come back whole. The two take turns on the wall clock, so the ratios need a
machine whose cores are free. The worker's peak memory is checked at the end.
"""

import math
import statistics
import sys
import time
from pathlib import Path

import psutil

from tests.benchmarks.search import DAY, running_peer
from tests.support.service import running_service

LEAST_SPEED_OVER_PEER = 4
MOST_MEMORY_MB = 700
ROUNDS = 3

MODEL = "llama-3.3-70b"
BURSTY = {"arrival_cv": 2, "slo": {"percentile": 99, "ttft_ms": 3000, "tpot_ms": 60}}
STEADY = {"slo": {"ttft_ms": 3000, "tpot_ms": 60}}


def workloads(number, kind):
    """Chat and retrieval peak six hours apart, and coding is flat. Lengths differ slightly in each round."""

    def day(peak_hour):
        return [1 + 0.7 * math.cos((hour - peak_hour) * math.pi / 12) for hour in range(24)]

    return [
        {"requests_per_s": rate, "input_tokens": prompt + number, "output_tokens": answer}
        | {"input_tokens_cv": 0.8, "output_tokens_cv": 0.6, "hourly_shape": shape}
        | kind
        for rate, prompt, answer, shape in (
            (12, 1200, 300, day(15)),
            (4, 4000, 250, day(9)),
            (6, 2000, 600, None),
        )
    ]


def questions(number):
    fleet = {"profile": f"{MODEL}-h200x2-trtllm-fp8", "hardware": "nebius_nvidia-hgx-h200_on-demand"}
    api = {"price": {"input_per_million": 0.6, "output_per_million": 0.8}}
    return {
        "one fleet, three bursty workloads at p99, sensitivity": {
            "workloads": workloads(2 * number, BURSTY),
            "self_hosted": [fleet],
            "hosted": [api],
            "sensitivity": {},
        },
        "a search, three workloads in shared pools": {
            "workloads": workloads(number, STEADY),
            "search": {"model": MODEL, "pooling": "shared"},
        },
        "a search, one bursty workload at p99, sensitivity": {
            "workloads": workloads(2 * number + 1, BURSTY)[:1],
            "search": {"model": MODEL},
            "sensitivity": {},
        },
    }


def seconds_for(client, question):
    start = time.perf_counter()
    answer = client.ok("POST", "/v1/comparisons", question | {"as_of": DAY})
    seconds = time.perf_counter() - start
    assert any(option["kind"] == "self_hosted" and option["monthly_cost"] for option in answer["options"])
    warnings = [*answer["warnings"], *(each for option in answer["options"] for each in option["warnings"])]
    assert not [each for each in warnings if "cut_short" in each["code"] or "one request" in each["detail"]]
    return seconds


def peak_memory_mb(process):
    """The most that the worker has ever held, which Linux keeps as VmHWM."""
    status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def main():
    with running_peer() as peer_seconds, running_service() as service:
        worker, ours, cpu = psutil.Process(service.process.pid), {}, {}
        theirs = []
        for number in range(1 + ROUNDS):
            theirs.append(peer_seconds())
            for name, question in questions(number).items():
                before = sum(worker.cpu_times()[:2])
                ours.setdefault(name, []).append(seconds_for(service.client, question))
                cpu.setdefault(name, []).append(sum(worker.cpu_times()[:2]) - before)
        memory = peak_memory_mb(worker)
    peer = statistics.median(theirs[1:])
    print(f"aiconfigurator: {peer:.2f} s for one accelerator")
    speeds = []
    for name, times in ours.items():
        seconds, busy = statistics.median(times[1:]), statistics.median(cpu[name][1:])
        speeds.append(peer / seconds)
        print(f"{name}: {seconds:.2f} s ({busy:.2f} s of CPU), {speeds[-1]:.1f} times as fast")
    print(f"the slowest: {min(speeds):.1f} times as fast (target: at least {LEAST_SPEED_OVER_PEER})")
    print(f"peak memory: {memory:.0f} MB (target: under {MOST_MEMORY_MB})")
    return int(min(speeds) < LEAST_SPEED_OVER_PEER or memory >= MOST_MEMORY_MB)


if __name__ == "__main__":
    sys.exit(main())
