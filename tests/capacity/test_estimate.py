import itertools
import math

import numpy as np
import pytest
from msgspec.structs import astuple

from breakeven.capacity.simulate import simulate
from breakeven.errors import InvalidError
from tests.capacity import plain_loop
from tests.capacity.queueing import codes, estimate, measured, power_law, stepped, traced, traffic


def test_static_hand_formulas():
    profile = power_law(100, 0.5, overhead_ms=50, batching="static")
    got, _ = estimate(profile, traffic(6), batch_size=16, replicas=2)
    assert astuple(got.rule_of_thumb) == pytest.approx((16 / 6 * 1000, 4050, 16 / 6 * 1000 + 4050))
    assert got.capacity_requests_per_s == pytest.approx(2 * 16 / 4.05)
    assert got.utilization == pytest.approx(3 * 4.05 / 16)
    assert got.output_tokens_per_s == pytest.approx(1600 / 4.05)
    assert got.saving_vs_unbatched == pytest.approx(1 - 4050 / 16 / 1050)
    assert got.breakdown_ms.overhead == 50
    assert sum(astuple(got.breakdown_ms)) == pytest.approx(got.latency_ms.mean)


@pytest.mark.parametrize("load", [0.2, 0.5, 0.75, 0.9, 0.95])
def test_the_mean_wait_is_close_to_md1(load):
    got, _ = estimate(stepped(10), traffic(load), batch_size=1)
    assert got.queue_ms.mean == pytest.approx(
        1000 * load / (2 * (1 - load)), rel=0.04 if load <= 0.9 else 0.12
    )


def test_exponential_answers_in_several_slots_wait_as_erlang_says():
    slots, busy = 4, 3
    tail = busy**slots / math.factorial(slots) * slots / (slots - busy)
    waits = tail / (tail + sum(busy**k / math.factorial(k) for k in range(slots)))
    got, _ = estimate(stepped(1), traffic(busy, output_tokens=1000, output_tokens_cv=1), batch_size=slots)
    assert got.queue_ms.mean == pytest.approx(1000 * waits / (slots - busy), rel=0.1)


@pytest.mark.parametrize("rate", [2, 2.5])
def test_at_or_over_capacity_there_are_no_latencies(rate):
    got, warnings = estimate(stepped(10), traffic(rate, slo={"latency_ms": 1e9}), batch_size=2)
    assert (got.stable, got.latency_ms, got.breakdown_ms, got.meets_slo) == (False, None, None, False)
    assert "overloaded" in codes(warnings)


def test_latencies_are_for_the_peak_of_the_busiest_hour():
    shaped = traffic(1, hourly_shape=(1,) * 12 + (3,) * 12, peak_factor=2)
    assert estimate(stepped(10), shaped, batch_size=4) == estimate(stepped(10), traffic(3), batch_size=4)


def test_offline_work_is_spread_over_its_deadline():
    nightly = {"kind": "offline", "hourly_shape": (0,) * 23 + (1,), "peak_factor": 3}
    assert traffic(1, **nightly).peak_rate == pytest.approx(72)
    assert traffic(1, deadline_hours=5, **nightly).peak_rate == pytest.approx(24 / 6)
    assert traffic(1, deadline_hours=500, **nightly).peak_rate == pytest.approx(1)


@pytest.mark.parametrize(
    ("batching", "max_batched_tokens", "output_tokens", "cv"),
    list(itertools.product(["continuous", "static"], [None, 96], [3, 40], [0, 0.8])),
)
def test_capacity_is_what_the_plain_loop_serves_under_endless_demand(
    batching, max_batched_tokens, output_tokens, cv
):
    count, chance = 2400, np.random.default_rng(5)
    prompts, outputs = (
        1 + np.round((mean - 1) * chance.gamma(1 / cv**2, cv**2, count)) if cv else np.full(count, mean)
        for mean in (150, output_tokens)
    )
    engine = plain_loop.Engine(8, 5, 0.05, 0.004, max_batched_tokens or math.inf)
    rows = [(0, int(prompt), int(output)) for prompt, output in zip(prompts, outputs, strict=True)]
    jobs, _ = getattr(plain_loop, batching)(engine, rows)
    profile = stepped(5, 0.05, 0.004, batching=batching, max_batched_tokens=max_batched_tokens)
    spreads = {
        "input_tokens_cv": float(prompts.std() / prompts.mean()),
        "output_tokens_cv": float(outputs.std() / outputs.mean()),
    }
    workload = traffic(1e6, float(prompts.mean()), float(outputs.mean()), **spreads)
    got, _ = estimate(profile, workload, batch_size=8)
    served = 1000 * count / max(job.finished_ms for job in jobs)
    assert got.capacity_requests_per_s == pytest.approx(served, rel=0.03)


@pytest.mark.parametrize(
    "limit", [{"kv_capacity_tokens": 1299}, {"max_batch_size": 4}, {"max_batched_tokens": 4}]
)
def test_a_size_past_a_hard_ceiling_runs_at_the_ceiling(limit):
    profile, workload = stepped(10, 0.1, **limit), traffic(0.5, 1, 299)
    (past, warnings), (within, none) = (estimate(profile, workload, batch_size=size) for size in (64, 4))
    assert (past.capacity_requests_per_s, past.latency_ms) == (
        within.capacity_requests_per_s,
        within.latency_ms,
    )
    assert codes(warnings) - codes(none) == {"batch_size_capped"}


def test_with_varying_lengths_memory_sets_capacity_request_by_request():
    profile, workload = stepped(10, kv_capacity_tokens=4000), traffic(1000, output_tokens_cv=1)
    got, _ = estimate(profile, workload, batch_size=256)
    flooded = simulate(profile, workload, request_count=100_000, batch_size=256, seed=1)
    assert got.capacity_requests_per_s == pytest.approx(flooded.requests_per_s, rel=0.03)
    assert got.capacity_requests_per_s < 4000 / 400  # a running answer is twice the mean length


def test_a_request_that_cannot_run_is_refused():
    with pytest.raises(InvalidError, match="request_does_not_fit"):
        estimate(stepped(10, kv_capacity_tokens=299), traffic(1), batch_size=1)


def test_one_token_answers_have_no_tpot():
    got, _ = estimate(stepped(10), traffic(1, output_tokens=1, slo={"tpot_ms": 1}), batch_size=4)
    assert (got.tpot_ms, got.tokens_per_s_per_user, got.meets_slo) == (None, None, True)
    assert got.latency_ms == got.ttft_ms


def test_cached_tokens_help_only_an_engine_that_caches():
    workload = traffic(0.001, 1000, cache_read_tokens=900)
    plain, warnings = estimate(stepped(10, 0.1), workload, batch_size=4)
    caching, none = estimate(stepped(10, 0.1, prefix_caching=True), workload, batch_size=4)
    assert (plain.ttft_ms.p50, caching.ttft_ms.p50) == pytest.approx((110, 20))
    assert codes(warnings) - codes(none) == {"prefix_caching_off"}


def test_an_agents_task_averages_out_its_steps():
    workload = traffic(0.01, output_tokens_cv=1, kind="agent", steps=16)
    got, _ = estimate(stepped(10), workload, batch_size=64)
    assert got.task_latency_ms.mean == pytest.approx(16_000, rel=0.01)
    assert got.task_latency_ms.p95 == pytest.approx(23_097, rel=0.03)  # of a gamma with shape 16


@pytest.mark.parametrize("in_flight", [4, 16, 48])
def test_requests_that_are_only_delayed_still_count_as_load(in_flight):
    """A third of the latency comes before the first token, on another server."""
    latencies = {n: 1500 + 20 * n for n in (1, 2, 4, 8, 16, 32, 64, 128)}
    profile = measured(latencies, ttft_ms=500, topology="disaggregated")
    latency_ms = 1500 + 20 * in_flight
    got, _ = estimate(profile, traffic(1000 * (in_flight - 1) / latency_ms), batch_size=128)
    assert got.latency_ms.mean == pytest.approx(latency_ms, rel=0.01)


def test_capacity_past_the_measurements_is_marked():
    profile = measured({1: 1000, 2: 1050, 4: 1150, 8: 1350})
    (within, none), (past, warnings) = (estimate(profile, traffic(2), batch_size=size) for size in (8, 64))
    assert within.basis in ("measured", "interpolated")
    assert past.basis == "extrapolated"
    assert codes(warnings) - codes(none) == {"beyond_measured_range"}


def test_a_traces_peak_is_counted_once():
    at_ms = np.cumsum(np.random.default_rng(3).gamma(0.2, 2500, 30_000))
    replayed = simulate(stepped(10), traced(at_ms), request_count=None, batch_size=8)
    got, warnings = estimate(stepped(10), traced(at_ms, peak_factor=5, arrival_cv=2.2), batch_size=8)
    assert got.latency_ms.p95 == pytest.approx(replayed.latency_ms.p95, rel=0.005)
    assert got.utilization > 1
    assert "overloaded" in codes(warnings)


@pytest.mark.parametrize(
    ("code", "profile", "workload", "settings"),
    [
        ("prefill_not_chunked", stepped(10, 0.1), traffic(0.1, 8000), {}),
        (
            "long_requests_do_not_fit",
            stepped(10, kv_capacity_tokens=600),
            traffic(0.1, output_tokens_cv=1),
            {},
        ),
        ("steps_ignored", stepped(10), traffic(1, slo={"latency_ms": 9000}, steps=3), {}),
        ("short_run", stepped(10), traffic(1.999), {}),
        (
            "deadline_missed",
            stepped(1, batching="static"),
            traffic(1e-4, kind="offline", deadline_hours=1),
            {},
        ),
    ],
)
def test_a_doubtful_setup_is_warned_of(code, profile, workload, settings):
    assert code in codes(estimate(profile, workload, batch_size=2, **settings)[1])


def test_what_is_harmless_is_not_warned_of():
    """The prompt stalls the others for 16 ms, and neither the steps nor the window change anything."""
    assert estimate(stepped(2, 0.002), traffic(0.1, 8000, steps=3), batch_size=2, max_wait_ms=5)[1] == ()


def test_a_plain_setup_is_not():
    profile = stepped(10, 0.1, max_batched_tokens=512, kv_capacity_tokens=100_000)
    assert estimate(profile, traffic(0.1, 8000, output_tokens_cv=1), batch_size=2)[1] == ()
