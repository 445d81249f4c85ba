"""Stalls, reasoning, requests with no output, agents, jobs and bounded lengths."""

import numpy as np
import pytest
from msgspec.structs import replace

from breakeven.capacity.lengths import lengths_with
from breakeven.capacity.profile import Accelerator, MeasuredCurve, Model, Point, Profile, RooflineCurve
from breakeven.capacity.simulate import simulate, simulate_requests
from breakeven.capacity.simulation.sampling import RandomSampler, RunLength
from breakeven.capacity.simulation.traffic import DrawnTraffic
from breakeven.capacity.workload import Slo, Workload
from breakeven.errors import InvalidError
from tests.capacity import plain_loop
from tests.capacity.queueing import codes, estimate, recommend, stepped, traced, traffic
from tests.capacity.test_simulate import finishes, listed, random_case


@pytest.mark.parametrize("batching", ["continuous", "static"])
def test_stalls_and_first_answers_equal_the_plain_loop(batching):
    for seed in range(150):
        costs, limits, engine, rows = random_case(seed)
        if rows[-1][0] - rows[0][0] < len(rows):
            continue
        at_ms, inputs, outputs = zip(*rows, strict=True)
        workload, share = traced(at_ms, inputs, outputs), (0, 0.3, 1)[seed % 3]
        workload = replace(workload, reasoning_tokens=share * workload.output_tokens)
        profile = stepped(*costs, batching=batching, **limits)
        got = simulate(profile, workload, request_count=None, batch_size=engine.batch_size)
        engine.records_tokens = True
        jobs, _ = getattr(plain_loop, batching)(engine, rows)
        waits = [
            job.token_ms[min(int(job.output_tokens * share + 0.5), job.output_tokens - 1)] - job.at_ms
            for job in jobs
        ]
        stalls = [np.diff(job.token_ms).max() for job in jobs if job.output_tokens > 1]
        assert got.first_answer_ms.mean == pytest.approx(np.mean(waits)), seed
        assert (got.stall_ms and got.stall_ms.mean) == (pytest.approx(np.mean(stalls)) if stalls else None), (
            seed
        )


def test_a_limit_on_the_first_answer_covers_the_reasoning():
    thinking = traffic(1, 10, 1100, {"ttft_ms": 2000}, reasoning_tokens=1000)
    assert "reasoning_delays_answer" in codes(recommend(stepped(10), thinking).warnings)
    [reason] = recommend(
        stepped(10), replace(thinking, slo=replace(thinking.slo, first_answer_ms=9000))
    ).reasons
    assert (reason.field, reason.minimum) == ("slo.first_answer_ms", 11_100)


def test_the_cure_for_stalls_is_the_largest_chunk_that_meets_the_limit():
    """A step takes 10 ms and 0.1 ms a token, so 900 tokens take the 100 ms."""
    profile, workload = stepped(10, 0.1, max_batch_size=32), traffic(0.3, 10_000, 1000, {"stall_ms": 100})
    [reason] = recommend(profile, workload, replicas=1).reasons
    alone = recommend(profile, workload)
    [warning] = [each for each in alone.warnings if each.code == "stalls_need_chunking"]
    assert 880 < reason.maximum == warning.maximum <= 900
    chunked = recommend(replace(profile, max_batched_tokens=int(reason.maximum)), workload).recommended
    assert chunked.replicas == 1 < alone.recommended.replicas


def test_a_request_with_no_output_ends_with_its_prompt_and_keeps_no_cache():
    profile, workload = stepped(10, 0.1, kv_capacity_tokens=100, max_batch_size=64), traffic(0.01, 500, 0)
    got, _ = estimate(profile, workload, batch_size=64)
    assert got.latency_ms == got.ttft_ms
    assert (got.latency_ms.p50, got.tpot_ms, got.stall_ms, got.output_tokens_per_s) == (60, None, None, 0)
    assert got.capacity_requests_per_s == pytest.approx(64 / 3.21)
    assert recommend(profile, workload).memory is None
    assert finishes(simulate_requests(profile, listed((0, 500, 0)), batch_size=1)) == [60]


def test_a_benchmark_with_no_output_is_reproduced():
    points = tuple(
        Point(input_tokens=500, output_tokens=0, concurrency=n, latency_ms=10 + 5 * n) for n in (1, 4, 16, 64)
    )
    got, _ = estimate(Profile(curve=MeasuredCurve(points=points)), traffic(1, 500, 0), batch_size=16)
    assert got.capacity_requests_per_s == pytest.approx(16 / 0.09, rel=0.005)


def test_a_shared_prefix_is_stored_once_on_a_replica():
    profile = stepped(10, kv_capacity_tokens=100_000, prefix_caching=True)
    workload = traffic(1e3, 20_000, 400, cache_read_tokens=18_000, shared_prefix_tokens=18_000)
    assert recommend(profile, workload).memory.max_sequences == 82_000 // 2400
    flooded = simulate(profile, workload, request_count=5000, batch_size=256)
    assert flooded.requests_per_s == pytest.approx(34 / 4, rel=0.01)
    assert recommend(replace(profile, prefix_caching=False), workload).memory.max_sequences == 4


def test_the_uncached_tail_of_a_prompt_attends_to_all_before_it():
    profile = Profile(
        curve=RooflineCurve(),
        model=Model(parameters=8 * 10**9, kv_bytes_per_token=131_072, layers=32),
        accelerator=Accelerator(memory_gib=80, bandwidth_gb_per_s=3350, bf16_tflops=989),
        prefix_caching=True,
    )

    def ttft_ms(prompt, cached=0):
        return estimate(profile, traffic(1e-4, prompt, 10, cache_read_tokens=cached), 1)[0].ttft_ms.p50

    assert ttft_ms(60_000, 54_000) == pytest.approx(ttft_ms(60_000) - ttft_ms(54_000), rel=0.04)


def test_a_job_gets_the_fewest_replicas_that_finish_in_time():
    """A replica safely serves 9 requests a second, which is 777,600 in a day."""
    job = Workload(total_requests=2_000_000, input_tokens=10, output_tokens=100, deadline_hours=24)
    best = recommend(stepped(10, max_batch_size=10), job).recommended
    assert (best.batch_size, best.replicas) == (10, 3)
    assert best.job_hours == pytest.approx(2e6 / 27 / 3600)


@pytest.mark.parametrize(
    ("mean", "cv", "most"), [(300, 0.5, 500), (360, 0.6, 512), (40, 2, 400), (90, 0.1, 95)]
)
def test_bounded_lengths_keep_their_mean_and_spread(mean, cv, most):
    workload = traffic(1, output_tokens=mean, output_tokens_cv=cv, max_output_tokens=most)
    drawn = (
        DrawnTraffic(workload, RandomSampler(1))
        .at_replica(1, 1, RunLength(200_000, 0), rough=False)
        .output_tokens
    )
    assert (drawn.mean(), drawn.std() / mean) == pytest.approx((mean, cv), rel=0.02)
    assert drawn.max() == most
    assert lengths_with(mean, cv, most).share_above(mean + 0.5) == pytest.approx(
        np.mean(drawn > mean), abs=0.02
    )


def test_a_spread_that_the_bound_cannot_hold_still_keeps_the_mean():
    workload = traffic(0.01, output_tokens=450, output_tokens_cv=3, max_output_tokens=500)
    got = estimate(stepped(10), workload, 64)[0].latency_ms
    assert (got.mean, got.p99) == pytest.approx((4500, 5000), rel=0.01)


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"total_requests": 5}, "deadline_hours"),
        ({"total_requests": 5, "deadline_hours": 731}, "deadline_hours"),
        ({"total_requests": 5, "deadline_hours": 3, "peak_factor": 2}, "peak_factor"),
        ({"requests_per_s": 1, "max_output_tokens": 99}, "max_output_tokens"),
        ({"requests_per_s": 1, "max_input_tokens": 9}, "max_input_tokens"),
        ({"requests_per_s": 1, "cache_read_tokens": 4, "shared_prefix_tokens": 5}, "shared_prefix_tokens"),
    ],
)
def test_a_bad_combination_names_its_field(fields, field):
    with pytest.raises(InvalidError) as refused:
        Workload(input_tokens=10, output_tokens=100, **fields)
    assert refused.value.field == field


def test_every_row_of_a_job_runs_at_the_utilization_that_was_asked_for():
    """A request takes a second, so a replica serves half its batch size each second."""
    job = Workload(total_requests=2_000_000, input_tokens=10, output_tokens=100, deadline_hours=24)
    answer = recommend(stepped(10, max_batch_size=10), job, max_utilization=0.5)
    for row in answer.recommended, *answer.candidates:
        assert row.job_hours == pytest.approx(2e6 / (row.replicas * row.batch_size / 2) / 3600)


def test_a_job_with_an_slo_takes_as_long_in_an_estimate_as_in_its_recommendation():
    job = Workload(
        total_requests=2e6, input_tokens=10, output_tokens=100, deadline_hours=24, slo=Slo(ttft_ms=50)
    )
    profile = stepped(10, max_batch_size=10)
    best = recommend(profile, job).recommended
    assert best.safe_requests_per_s < 7
    assert best.job_hours == pytest.approx(2e6 / (best.replicas * best.safe_requests_per_s) / 3600)
    assert estimate(profile, job, best.batch_size, best.replicas)[0].job_hours == best.job_hours


def test_each_rank_stores_the_shared_prefix():
    """Four prefixes leave 60,000 tokens, and a request needs 1,000 more."""
    profile = stepped(10, kv_capacity_tokens=100_000, prefix_caching=True, gpus=4, data_parallel_ranks=4)
    workload = traffic(1, 10_900, cache_read_tokens=10_000, shared_prefix_tokens=10_000)
    assert recommend(profile, workload).memory.max_sequences == 60
