"""An uncached search of every priced accelerator over HTTP, against aiconfigurator's search of one.

Both look for ways to serve Qwen3 32B with 1,024 tokens in, 256 out, TTFT 500 ms and TPOT 30 ms. The two take
turns, on the wall clock. Then the catalog gets ten times the hardware prices, and the search is timed again.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from tests.benchmarks.recommendation import peer_python
from tests.support.service import running_service

LEAST_SPEED_OVER_PEER = 5
MOST_SLOWING_BY_PRICES = 3
PRICE_MULTIPLE = 10
ROUNDS = 3

PEER_SCRIPT = Path(__file__).parents[1] / "support" / "aiconfigurator_search.py"
DAY = "2026-12-25"


@contextlib.contextmanager
def running_peer():
    command, variables = [peer_python(), "-I", PEER_SCRIPT], os.environ | {"HF_HUB_OFFLINE": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, env=variables, **pipes) as peer:

        def seconds_for_a_search():
            print(file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())["seconds"]

        yield seconds_for_a_search


def seconds_for_a_search(client, number):
    """The lengths differ slightly each time, so that nothing is answered from a cache."""
    lengths = {"input_tokens": 1024 + number / 100, "output_tokens": 256}
    workload = lengths | {"requests_per_s": 300, "slo": {"ttft_ms": 500, "tpot_ms": 30}}
    question = {
        "workloads": [workload],
        "search": {"model": "qwen3-32b", "estimates": "always"},
        "as_of": DAY,
    }
    start = time.perf_counter()
    answer = client.ok("POST", "/v1/comparisons", question)
    seconds = time.perf_counter() - start
    assert sum(option["kind"] == "self_hosted" for option in answer["options"]) == 10
    assert "search_cut_short" not in {warning["code"] for warning in answer["warnings"]}
    return seconds


def multiply_prices(client):
    """Copy each price to other regions, some cheaper and some dearer. Returns how many there were."""
    prices = client.ok("GET", f"/v1/hardware-prices?limit=1000&as_of={DAY}")["items"]
    for price in prices:
        kept = {key: price[key] for key in ("billing", "provider", "accelerator", "gpus", "valid_from")}
        for copy in range(1, PRICE_MULTIPLE):
            hourly = round(price["price_per_hour"] * (0.9 + copy / 50), 4)
            client.ok("PUT", f"/v1/hardware-prices/{price['id']}-{copy}", kept | {"price_per_hour": hourly})
    return len(prices)


def main():
    with running_peer() as peer_seconds, running_service() as service:
        client = service.client
        rounds = [(peer_seconds(), seconds_for_a_search(client, number)) for number in range(1 + ROUNDS)]
        theirs, ours = (statistics.median(times[1:]) for times in zip(*rounds, strict=True))
        count = multiply_prices(client)
        with_more = statistics.median(seconds_for_a_search(client, 10 + number) for number in range(ROUNDS))
    speed, slowing = theirs / ours, with_more / ours
    print(f"aiconfigurator: {theirs:.2f} s for one accelerator")
    print(f"breakeven: {ours:.2f} s for {count} prices, and {with_more:.2f} s for {PRICE_MULTIPLE * count}")
    print(f"speed over aiconfigurator: {speed:.1f} times (target: at least {LEAST_SPEED_OVER_PEER})")
    print(f"time with more prices: {slowing:.2f} times (target: at most {MOST_SLOWING_BY_PRICES})")
    return int(speed < LEAST_SPEED_OVER_PEER or slowing > MOST_SLOWING_BY_PRICES)


if __name__ == "__main__":
    sys.exit(main())
