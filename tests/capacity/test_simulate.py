import random

import numpy as np
import pytest

from breakeven.capacity.simulate import simulate, simulate_requests
from breakeven.capacity.simulation.kernels import play_fleet
from breakeven.capacity.simulation.sampling import RandomSampler, RunLength
from breakeven.capacity.simulation.traffic import DrawnTraffic
from breakeven.capacity.workload import ListedRequest
from breakeven.errors import InvalidError
from tests.capacity import plain_loop
from tests.capacity.queueing import codes, power_law, stepped, traced, traffic


def listed(*rows):
    return [ListedRequest(at_ms=at, input_tokens=prompt, output_tokens=output) for at, prompt, output in rows]


def finishes(simulation):
    return [request.finished_ms for request in simulation.requests]


def random_case(seed):
    """Whole milliseconds half of the time, so that arrivals land exactly on steps and windows."""
    chance = random.Random(seed)
    whole = chance.random() < 0.5
    costs = (5, 0, 0) if whole else (chance.uniform(1, 9), chance.random() / 5, chance.random() / 99)
    limits = {
        "max_batched_tokens": chance.choice([None, 1, 3, 16, 70]),
        "kv_capacity_tokens": chance.choice([None, 130, 300]),
    }
    at_ms, mean_gap, rows = 0, chance.choice([3, 40, 400]), []
    for _ in range(chance.randint(1, 60)):
        gap = chance.expovariate(1 / mean_gap) * (chance.random() < 0.8)
        at_ms += 5 * round(gap / 5) if whole else gap
        rows.append((at_ms, chance.randint(1, 90), chance.choice([1, 2, chance.randint(1, 40)])))
    size = chance.choice([1, 2, 5, 32])
    engine = plain_loop.Engine(size, *costs, **{name: limit for name, limit in limits.items() if limit})
    return costs, limits, engine, rows


@pytest.mark.parametrize(
    ("batching", "max_wait_ms"), [("continuous", None), ("static", None), ("static", 0), ("static", 30)]
)
def test_jumping_between_events_equals_taking_every_step(batching, max_wait_ms):
    for seed in range(200):
        costs, limits, engine, rows = random_case(seed)
        profile = stepped(*costs, batching=batching, **limits)
        got = simulate_requests(profile, listed(*rows), batch_size=engine.batch_size, max_wait_ms=max_wait_ms)
        if batching == "static":
            jobs, steps = plain_loop.static(engine, rows, max_wait_ms)
        else:
            jobs, steps = plain_loop.continuous(engine, rows)
        assert finishes(got) == pytest.approx([job.finished_ms for job in jobs]), seed
        assert [each.first_token_ms for each in got.requests] == pytest.approx(
            [job.first_token_ms for job in jobs]
        )
        assert got.queue_ms.mean == pytest.approx(
            np.mean([job.started_ms - job.at_ms for job in jobs]), abs=1e-6
        )
        assert got.slot_utilization == pytest.approx(sum(row[2] for row in rows) / steps / engine.batch_size)


@pytest.mark.parametrize("batching", ["continuous", "static"])
def test_a_cached_prefix_skips_prefill_but_is_still_read(batching):
    at_ms, prompts, outputs = np.arange(40) * 35.0, [100, 20, 180, 60], [9, 30, 1, 4]
    workload = traced(at_ms, prompts, outputs, cache_read_tokens=45)
    profile = stepped(4, 0.1, 0.01, batching=batching, prefix_caching=True, max_batched_tokens=32)
    got = simulate(profile, workload, request_count=None, batch_size=4)
    engine = plain_loop.Engine(4, 4, 0.1, 0.01, max_batched_tokens=32, cached_share=0.5)
    jobs, _ = getattr(plain_loop, batching)(engine, zip(at_ms, prompts * 10, outputs * 10, strict=True))
    assert got.latency_ms.mean == pytest.approx(np.mean([job.finished_ms - job.at_ms for job in jobs]))


def test_answers_keep_the_order_and_the_clock_of_the_list():
    epoch = 1.7e12
    rows = (epoch + 90, 1, 2), (epoch, 1, 5), (epoch, 1, 1)
    got = simulate_requests(stepped(10), listed(*rows), batch_size=1)
    assert finishes(got) == [epoch + 110, epoch + 50, epoch + 60]
    assert got.requests_per_s == pytest.approx(3 / 0.110)


def test_overhead_holds_a_static_worker_but_not_a_continuous_slot():
    requests = listed((0, 1, 10), (0, 1, 10))
    for batching, expected in ("static", [130, 260]), ("continuous", [130, 230]):
        profile = power_law(100, 1, overhead_ms=30, batching=batching)
        assert finishes(simulate_requests(profile, requests, batch_size=1)) == pytest.approx(expected)


def test_replicas_share_a_list_at_random():
    requests = listed(*[(0, 1, 1)] * 4000)
    got = simulate_requests(stepped(1), requests, batch_size=1, replicas=4, seed=3)
    assert 1000 < max(finishes(got)) < 1100
    assert finishes(got).count(1) == 4


def test_a_listed_request_too_long_for_memory_is_named():
    with pytest.raises(InvalidError, match=r"requests\[1\]: request_does_not_fit"):
        simulate_requests(stepped(1, kv_capacity_tokens=100), listed((0, 1, 1), (0, 99, 2)), batch_size=2)


@pytest.mark.parametrize("batching", ["continuous", "static"])
@pytest.mark.parametrize("load", [0.3, 0.8])
def test_one_slot_is_an_md1_queue(batching, load):
    got = simulate(stepped(10, batching=batching), traffic(load), request_count=400_000, batch_size=1)
    assert got.queue_ms.mean == pytest.approx(1000 * load / (2 * (1 - load)), rel=0.03)


def test_varying_lengths_follow_pollaczek_khinchine():
    got = simulate(stepped(10), traffic(0.6, output_tokens_cv=1.5), request_count=600_000, batch_size=1)
    assert got.queue_ms.mean == pytest.approx(1000 * 0.6 * (1 + 1.5**2) / (2 * 0.4), rel=0.04)


def test_a_static_batch_waits_half_its_filling_time():
    got = simulate(stepped(1, batching="static"), traffic(2), request_count=90_000, batch_size=9)
    assert got.queue_ms.mean == pytest.approx(1000 * (9 - 1) / (2 * 2), rel=0.01)


def test_requests_in_flight_obey_littles_law():
    at_ms = np.cumsum(np.random.default_rng(1).exponential(100, 20_000))
    got = simulate_requests(stepped(10, 0.02), listed(*[(at, 200, 100) for at in at_ms]), batch_size=14)
    instants = np.linspace(at_ms[0], at_ms[-1], 50_000)
    in_flight = np.searchsorted(at_ms, instants) - np.searchsorted(np.sort(finishes(got)), instants)
    assert in_flight.mean() == pytest.approx(got.requests_per_s * got.latency_ms.mean / 1000, rel=0.005)


@pytest.mark.parametrize(("cv", "replicas"), [(0, 1), (0, 4), (3, 1), (3, 8), (1, 5)])
def test_splitting_at_random_brings_arrivals_closer_to_poisson(cv, replicas):
    drawn = DrawnTraffic(traffic(1, arrival_cv=cv), RandomSampler(2)).at_replica(
        4, replicas, RunLength(200_000, 0), rough=False
    )
    gaps = np.diff(drawn.at_ms)
    assert gaps.mean() == pytest.approx(250, rel=1e-3)
    assert (gaps.std() / gaps.mean()) ** 2 == pytest.approx(1 + (cv**2 - 1) / replicas, rel=0.04, abs=1e-9)


@pytest.mark.parametrize(("mean", "cv"), [(300, 0.8), (3, 2), (12.25, 0)])
def test_whole_lengths_keep_their_mean_and_spread(mean, cv):
    workload = traffic(1, output_tokens=mean, output_tokens_cv=cv)
    lengths = (
        DrawnTraffic(workload, RandomSampler(2))
        .at_replica(1, 1, RunLength(200_000, 0), rough=False)
        .output_tokens
    )
    assert lengths.min() >= 1
    assert lengths.mean() == pytest.approx(mean, rel=1e-4)
    assert lengths.std() / mean == pytest.approx(cv, rel=0.04, abs=0.04)


def test_few_requests_on_many_replicas_still_meet_a_busy_engine():
    profile = stepped(10, 0.05)
    alone = simulate(profile, traffic(40), request_count=100_000, batch_size=256)
    fleet = simulate(profile, traffic(40 * 20_000), request_count=5000, batch_size=256, replicas=20_000)
    assert fleet.latency_ms.mean == pytest.approx(alone.latency_ms.mean, rel=0.03)
    assert fleet.completed == 5000
    assert "short_run" in codes(fleet.warnings) - codes(alone.warnings)


def test_an_overloaded_run_says_so_and_completes_at_capacity():
    got = simulate(stepped(10), traffic(9), request_count=20_000, batch_size=2, replicas=3)
    assert "overloaded" in codes(got.warnings)
    assert got.requests_per_s == pytest.approx(6, rel=0.01)


def test_the_seed_alone_decides_the_draw():
    def run(seed):
        return simulate(stepped(10), traffic(3), request_count=2000, batch_size=4, seed=seed)

    assert run(5) == run(5) != run(6)


def test_a_trace_is_replayed_as_it_came_or_at_the_workloads_rate():
    at_ms = np.cumsum(np.random.default_rng(4).gamma(0.3, 900, 500))
    for speed in 1, 2:
        workload = traced(at_ms, [50, 400], [10, 90, 30], speed=speed, peak_factor=7)
        trace = workload.requests
        stretch = 1 if speed == 1 else 499 / 500 / speed
        rows = zip(trace.at_ms * stretch, trace.input_tokens, trace.output_tokens, strict=True)
        jobs, _ = plain_loop.continuous(plain_loop.Engine(4, 10, 0.05), rows)
        got = simulate(stepped(10, 0.05), workload, request_count=None, batch_size=4)
        assert got.completed == 500
        assert got.latency_ms.mean == pytest.approx(np.mean([job.finished_ms - job.at_ms for job in jobs]))


def test_a_trace_is_cut_or_repeated_to_the_count_asked_for():
    workload = traced([0, 5000, 10_000], output_tokens=[10, 20, 60])
    for count, mean_ms in (2, 150), (7, 1900 / 7):
        got = simulate(stepped(10), workload, request_count=count, batch_size=4)
        assert got.latency_ms.mean == pytest.approx(mean_ms, rel=0.01)


def test_a_prompt_in_ten_million_chunks_is_one_jump():
    profile = stepped(1, 0, 0.001, max_batched_tokens=1)
    got = simulate_requests(profile, listed(*[(0, 10**7, 1)] * 1000), batch_size=8)
    assert got.requests[0].finished_ms == pytest.approx(1e7 + 0.001 * 1e7 * (1e7 - 1) / 2)


def test_rare_requests_lose_nothing_to_rounding():
    got = simulate(stepped(0.001), traffic(1e-7), request_count=50_000, batch_size=4, replicas=1_000_000)
    assert got.latency_ms.mean == pytest.approx(0.1)


def test_no_input_makes_the_kernels_compile_again():
    simulate(stepped(1, max_batched_tokens=9), traced([0, 7], 5, 5), request_count=None, batch_size=2)
    simulate(power_law(9, 1, batching="static"), traffic(1), request_count=9, batch_size=2, max_wait_ms=1)
    assert len(play_fleet.signatures) == 1
