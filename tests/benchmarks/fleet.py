"""A fleet behind a least-loaded balancer: against aiconfigurator's search, at ten times the size, and in
memory."""

import statistics
import sys
import time

from breakeven.capacity.simulate import simulate, warm_up
from tests.benchmarks.recommendation import keep_to_one_core, running_peer
from tests.benchmarks.simulator import least_cpu_seconds, peak_memory_mb
from tests.capacity.queueing import stepped, traffic
from tests.support.service import running_service

PEER_TARGET, PEER_GOAL = 1.5, 3
SCALING_TARGET = 3
MEMORY_TARGET_MB = 500
ROUNDS, WARM_UP_ROUNDS = 21, 2

LENGTHS = {"input_tokens": 2048, "output_tokens": 128, "output_tokens_cv": 0.8}
RATE_A_REPLICA = 2.4
REQUESTS = 500_000


def unseen_question(number):
    curve = {
        "type": "step_model",
        "base_ms": 12 + number * 1e-6,
        "per_token_ms": 0.05,
        "per_context_token_ms": 0.0005,
    }
    workload = LENGTHS | {"requests_per_s": 60, "slo": {"ttft_ms": 300, "tpot_ms": 36}}
    return {"profile": {"curve": curve}, "workload": workload, "routing": "least_loaded"}


def speed_over_peers():
    ours, theirs = [], []
    with running_peer() as ask_peer, running_service() as service:
        ask_peer()
        for number in range(WARM_UP_ROUNDS + ROUNDS):
            theirs.append(ask_peer()["seconds"])
            start = time.perf_counter()
            best = service.client.ok("POST", "/v1/recommendations", unseen_question(number))["recommended"]
            ours.append(time.perf_counter() - start)
    ours_ms, theirs_ms = (1000 * statistics.median(times[WARM_UP_ROUNDS:]) for times in (ours, theirs))
    print(f"breakeven: {ours_ms:.0f} ms for {best['replicas']} replicas; aiconfigurator: {theirs_ms:.0f} ms")
    return theirs_ms / ours_ms


def seconds_for(replicas):
    """The lead-in is a tenth of the run or less at each size, so the times are for nearly equal requests."""
    workload = traffic(RATE_A_REPLICA * replicas, **LENGTHS)
    fleet = {"batch_size": 48, "replicas": replicas, "routing": "least_loaded"}
    return least_cpu_seconds(
        lambda: simulate(stepped(12, 0.05, 0.0005), workload, request_count=REQUESTS, **fleet), 3
    )


def main():
    keep_to_one_core()
    ratio = speed_over_peers()
    warm_up()
    ten, hundred, thousand = map(seconds_for, (10, 100, 1000))
    scaling, peak_mb = max(hundred / ten, thousand / hundred), peak_memory_mb()
    print(f"speed over aiconfigurator: {ratio:.2f} times (target: {PEER_TARGET}; goal: {PEER_GOAL})")
    print(f"time for ten times the replicas: {scaling:.2f} times (target: at most {SCALING_TARGET})")
    print(f"process memory with 1,000 replicas: {peak_mb:.0f} MB (target: under {MEMORY_TARGET_MB})")
    return int(ratio < PEER_TARGET or scaling > SCALING_TARGET or peak_mb >= MEMORY_TARGET_MB)


if __name__ == "__main__":
    sys.exit(main())
