"""The simulator on one core: against a plain step-by-step loop, at ten times the size, and in memory."""

import itertools
import resource
import statistics
import sys
import time
from functools import partial
from unittest import mock

from breakeven.capacity.simulate import simulate, warm_up
from breakeven.capacity.simulation.outcome import Outcome
from breakeven.capacity.simulation.sampling import RandomSampler, RunLength
from breakeven.capacity.simulation.traffic import DrawnTraffic
from tests.capacity import plain_loop
from tests.capacity.queueing import recommend, stepped, traffic

SPEEDUP_TARGET = 150
SCALING_TARGET = 12
MEMORY_TARGET_MB = 500
UNUSED_TARGET = 1.05

COSTS = (7, 0.03, 0.00004)
LIMITS = {"max_batched_tokens": 2048, "kv_capacity_tokens": 200_000}
BATCH_SIZE = 128
WORKLOAD = traffic(10, 1024, 256, input_tokens_cv=0.6, output_tokens_cv=0.8)


def least_cpu_seconds(compute, rounds):
    def once():
        start = time.process_time()
        compute()
        return time.process_time() - start

    return min(once() for _ in range(rounds))


def simulator_seconds(count):
    """All of a simulation: drawing the requests, playing them, and the percentiles.

    Each round has its own seed, since a short run's requests would otherwise come from a cache.
    """
    profile, seeds = stepped(*COSTS, **LIMITS), itertools.count()
    return least_cpu_seconds(
        lambda: simulate(profile, WORKLOAD, request_count=count, batch_size=BATCH_SIZE, seed=next(seeds)), 7
    )


def plain_loop_seconds(count):
    drawn = DrawnTraffic(WORKLOAD, RandomSampler(0)).at_replica(
        WORKLOAD.peak_rate, 1, RunLength(count, 0), rough=False
    )
    rows = list(
        zip(drawn.at_ms.tolist(), drawn.input_tokens.tolist(), drawn.output_tokens.tolist(), strict=True)
    )
    engine = plain_loop.Engine(BATCH_SIZE, *COSTS, **LIMITS)
    return least_cpu_seconds(lambda: plain_loop.continuous(engine, rows), 3)


def peak_memory_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def cost_of_unused_results():
    """A plain recommendation over one that reads no stalls or first answers from its runs. The two take
    turns."""
    workload, spread = traffic(100, 1024, 256, {"ttft_ms": 500, "tpot_ms": 30}), Outcome.spread

    def without(run, metric):
        return None if metric in ("stall", "first_answer") else spread(run, metric)

    seconds = {spread: [], without: []}
    for number in range(120):
        reading = (spread, without)[number % 2]
        with mock.patch.object(Outcome, "spread", reading):
            profile = stepped(20 + number * 1e-6, 0.1, 0.0001, max_batch_size=128)
            seconds[reading].append(least_cpu_seconds(partial(recommend, profile, workload), 1))
    return statistics.median(seconds[spread]) / statistics.median(seconds[without])


def main():
    warm_up()
    plain, small, large = plain_loop_seconds(5000), simulator_seconds(200_000), simulator_seconds(2_000_000)
    speedup, scaling = (2_000_000 / large) / (5000 / plain), large / small
    peak_mb, unused = peak_memory_mb(), cost_of_unused_results()
    print(f"requests a second: simulator {2_000_000 / large:,.0f}, plain loop {5000 / plain:,.0f}")
    print(f"speed over the plain loop: {speedup:,.0f} times (target: at least {SPEEDUP_TARGET})")
    print(f"time for ten times the requests: {scaling:.1f} times (target: at most {SCALING_TARGET})")
    print(f"process memory at 2 million requests: {peak_mb:.0f} MB (target: under {MEMORY_TARGET_MB})")
    print(f"time with stalls and first answers read: {unused:.3f} times (target: at most {UNUSED_TARGET})")
    return int(
        unused > UNUSED_TARGET
        or speedup < SPEEDUP_TARGET
        or scaling > SCALING_TARGET
        or peak_mb >= MEMORY_TARGET_MB
    )


if __name__ == "__main__":
    sys.exit(main())
