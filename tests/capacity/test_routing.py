import math
import random
from functools import partial

import numpy as np
import pytest

from breakeven.budget import Budget
from breakeven.capacity.simulate import simulate, simulate_requests
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.simulator import Load, Simulator
from tests.capacity import plain_loop
from tests.capacity.queueing import estimate, pool_capacity, recommend, stepped, traced, traffic
from tests.capacity.test_simulate import finishes, listed, random_case

SERVER = stepped(12, 0.05, 0.0005)


@pytest.mark.parametrize("routing", ["round_robin", "least_loaded"])
@pytest.mark.parametrize(
    ("batching", "max_wait_ms"), [("continuous", None), ("static", None), ("static", 0), ("static", 30)]
)
def test_a_routed_fleet_equals_the_plain_loop(routing, batching, max_wait_ms):
    for seed in range(100):
        costs, limits, engine, rows = random_case(seed)
        rows, replicas = rows[:30], random.Random(seed).choice([2, 3, 5])
        fleet = {"batch_size": engine.batch_size, "replicas": replicas, "max_wait_ms": max_wait_ms}
        got = simulate_requests(
            stepped(*costs, batching=batching, **limits), listed(*rows), routing=routing, **fleet
        )
        window = {"max_wait_ms": max_wait_ms} if batching == "static" else {}
        play = partial(getattr(plain_loop, batching), engine, **window)
        jobs = plain_loop.fleet(play, rows, replicas, routing)
        assert finishes(got) == pytest.approx([job.finished_ms for job in jobs]), seed


def test_least_loaded_counts_the_requests_in_a_replicas_prefill_pool():
    """Replica 0 is still computing a prompt of one second, so the third request goes to replica 1."""
    profile = stepped(1, 0.1, topology="disaggregated")
    rows = (0, 10_000, 1), (1, 10, 1), (500, 10, 1)
    got = simulate_requests(profile, listed(*rows), batch_size=8, replicas=2, routing="least_loaded")
    assert finishes(got) == pytest.approx([1001, 3, 502])


@pytest.mark.parametrize("rate", [1.0, 1.6, 2.2])
def test_a_least_loaded_run_knows_whether_its_full_batch_held_a_request_back(rate):
    """The size that is just ample fills, and plays as a far larger one does. One slot fewer does not."""
    replica = Replica(SERVER, traffic(rate * 8, 2048, 128, output_tokens_cv=0.8), routing="least_loaded")

    def run(size):
        return Simulator(replica, Budget()).run(Load(size, rate, 8), rough=True)

    roomy = run(1000)
    size = roomy.busiest
    just_ample, too_small = run(size), run(size - 1)
    assert just_ample.busiest == just_ample.ample_size == size
    assert np.array_equal(just_ample.latency_ms, roomy.latency_ms)
    assert too_small.ample_size > size - 1
    assert not np.array_equal(too_small.latency_ms, roomy.latency_ms)


def test_round_robin_gives_one_slot_the_wait_of_erlang_arrivals():
    """E2/M/1 at 70% load waits σ / (1 − σ) services, where σ = (1.4 / (2.4 − σ))²."""
    sigma = 0.5
    for _ in range(200):
        sigma = (1.4 / (2.4 - sigma)) ** 2
    workload = traffic(1.4, output_tokens=1000, output_tokens_cv=1)
    got = simulate(
        stepped(1), workload, request_count=400_000, batch_size=1, replicas=2, routing="round_robin"
    )
    assert got.queue_ms.mean == pytest.approx(1000 * sigma / (1 - sigma), rel=0.04)


@pytest.mark.parametrize("routing", ["round_robin", "least_loaded"])
def test_drawn_traffic_gives_what_the_same_kind_of_trace_does(routing):
    chance = np.random.default_rng(2)
    outputs = 1 + np.round(chance.exponential(255, 100_000))
    trace = traced(np.cumsum(chance.exponential(1000 / 3.6, 100_000)), 128, outputs)
    fleet = {"batch_size": 4, "replicas": 4, "routing": routing}
    replayed = simulate(SERVER, trace, request_count=None, **fleet)
    for workload in traffic(3.6, 128, 256, output_tokens_cv=1), trace:
        assert estimate(SERVER, workload, **fleet)[0].latency_ms.p95 == pytest.approx(
            replayed.latency_ms.p95, rel=0.06
        )


@pytest.mark.parametrize("routing", ["round_robin", "least_loaded"])
def test_a_balancer_that_evens_the_load_needs_fewer_replicas_and_wastes_few(routing):
    workload = traffic(60, 2048, 128, {"ttft_ms": 300, "tpot_ms": 36}, output_tokens_cv=0.8)
    best = recommend(SERVER, workload, routing=routing).recommended
    assert best.replicas < 0.8 * recommend(SERVER, workload).recommended.replicas

    def is_met(replicas):
        fleet = {"batch_size": best.batch_size, "replicas": replicas, "routing": routing}
        run = simulate(SERVER, workload, request_count=200_000, seed=5, **fleet)
        return run.ttft_ms.p95 <= 300 and run.tpot_ms.p95 <= 36

    assert is_met(best.replicas)
    assert not is_met(best.replicas - 2)


@pytest.mark.parametrize("routing", ["round_robin", "least_loaded"])
def test_one_function_sizes_every_volume(routing):
    profile, slo = stepped(10, max_batch_size=4), {"queue_ms": 100}
    pool = pool_capacity(profile, traffic(10, slo=slo), routing=routing)
    assert pool.holds_at_any_volume
    assert pool.safe_rates.per_replica[-1] > 1.5 * pool.safe_rates.per_replica[0]
    for rate in 1, 7, 30, 200, 2000:
        best = recommend(profile, traffic(rate, slo=slo), routing=routing).recommended
        assert best.replicas == pool.safe_rates.replicas_for(rate)


def test_a_million_replicas_are_simulated_as_a_part_of_the_fleet():
    got = simulate(
        stepped(10),
        traffic(2e6 / 2),
        request_count=5000,
        batch_size=4,
        replicas=10**6,
        routing="least_loaded",
    )
    assert math.isclose(got.latency_ms.p50, 1000, rel_tol=0.01)
