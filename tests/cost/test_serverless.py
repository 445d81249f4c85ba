"""Fleets that fall to no server, against a simulation of idle timeouts. A request takes 0.25 s."""

import itertools
import math
import random

import pytest

from tests.cost.cases import SERVER, api, ask, codes, hours, load, ours


def serverless(*workloads, **terms):
    return ask(*workloads, self_hosted=[ours(scaling="serverless", **terms)]).options[0]


def simulated(rate, cold_start, idle_timeout, count=60_000):
    """The share of the time that the server is on, and each request's wait for it."""
    rng = random.Random(1)
    now = ready = stops = asleep = 0
    waits = []
    for _ in range(count):
        now += rng.expovariate(rate)
        if now > stops:
            asleep, ready = asleep + now - stops, now + cold_start
        waits.append(max(ready - now, 0))
        stops = max(now, ready) + 0.25 + idle_timeout
    return 1 - asleep / now, waits


@pytest.mark.parametrize(
    ("rate", "cold_start", "idle_timeout", "most_over"),
    [
        (0.0001, 30, 60, 0.02),
        (0.003, 30, 60, 0.08),
        (0.015, 30, 60, 0.14),
        (0.1, 30, 60, 0.01),
        (0.004, 5, 300, 0.03),
    ],
)
def test_the_bill_and_the_cold_starts_follow_a_simulated_server(rate, cold_start, idle_timeout, most_over):
    option = serverless(load(rate), cold_start_s=cold_start, idle_timeout_s=idle_timeout)
    on_share, waits = simulated(rate, cold_start, idle_timeout)
    assert 0.99 <= float(option.monthly_cost) / (1460 * on_share) <= 1 + most_over
    assert option.cold_start_share == pytest.approx(sum(wait > 0 for wait in waits) / len(waits), abs=0.01)


def test_hours_with_no_traffic_cost_nothing_and_further_servers_scale_by_the_hour():
    option = serverless(load(3 / 24, hourly_shape=hours(9)), scale_up_minutes=30)
    assert float(option.monthly_cost) == pytest.approx(1460 * (3 + 2 * 0.5) / 24, abs=0.01)


@pytest.mark.parametrize("gpus", [1, 2, 4])
def test_each_workloads_replica_sleeps_by_itself(gpus):
    rates = 0.002, 0.005, 0.02
    awake = [1 - math.exp(-rate * 90.25) for rate in rates]
    servers = sum(
        math.ceil(sum(states) / gpus)
        * math.prod(p if on else 1 - p for p, on in zip(awake, states, strict=True))
        for states in itertools.product([0, 1], repeat=3)
    )
    option = serverless(*map(load, rates), hardware=SERVER | {"gpus": gpus})
    assert float(option.monthly_cost) == pytest.approx(1460 * servers, rel=1e-3)


def test_the_idle_timeout_that_a_reason_names_is_the_least_that_works():
    workload = load(0.01, slo={"latency_ms": 10_250})
    [reason] = serverless(workload).reasons
    assert reason.code == "slo_unreachable"
    assert f"idle timeout of {reason.minimum} seconds" in reason.detail
    assert not serverless(workload, idle_timeout_s=reason.minimum).reasons
    assert serverless(workload, idle_timeout_s=reason.minimum - 1).reasons
    _, waits = simulated(0.01, 30, reason.minimum)
    assert sum(wait > 10 for wait in waits) / len(waits) == pytest.approx(0.05, abs=0.005)


def test_cold_starts_are_allowed_by_an_slo_that_has_room_for_them():
    assert not serverless(load(0.001, slo={"latency_ms": 31_000})).reasons
    assert not serverless(load(0.001, slo={"tpot_ms": 50})).reasons


def test_traffic_too_rare_for_any_timeout_is_told_to_keep_a_server():
    [reason] = serverless(load(1e-5, slo={"ttft_ms": 2000})).reasons
    assert "a fixed fleet" in reason.detail
    assert reason.field == "scaling"


def test_a_spare_never_sleeps_and_takes_the_cold_requests():
    option = serverless(load(0.001, slo={"latency_ms": 2000}), spare_servers=1)
    assert (codes(option.reasons), option.cold_start_share) == (set(), 0)
    assert float(option.monthly_cost) == pytest.approx(1460 * (2 - math.exp(-0.09025)), rel=1e-4)


def test_faster_replicas_do_not_shorten_the_idle_timeout():
    answer = ask(load(0.001), self_hosted=[ours(scaling="serverless")], sensitivity={})
    swings = {each.input: each.options[0].swing for each in answer.sensitivity}
    assert swings["throughput"] == 0 < swings["volume"]


def test_a_dear_host_is_beaten_from_where_the_curve_crosses_its_line():
    """The root of 1,460 × (1 − exp(−90.25 r)) = 39,420 r."""
    dear = api(input_per_million=20, output_per_million=60)
    [entry] = ask(load(0.001), self_hosted=[ours(scaling="serverless")], hosted=[dear]).break_even
    [interval] = entry.cheaper_at
    rate = interval.from_requests_per_s
    assert rate > 0.03
    assert 1460 * (1 - math.exp(-90.25 * rate)) == pytest.approx(39_420 * rate, rel=1e-4)


def test_a_rare_workload_on_shared_replicas_is_judged_by_its_own_cold_starts():
    """By night the chat is alone, at 0.001 a second, so (1 + 0.001 × 28) / (0.03 + e^0.06) = 94% are late."""
    by_day = load(0.25, hourly_shape=hours(*range(8, 20)))
    chat = load(0.001 / 24, name="chat", hourly_shape=hours(2), slo={"latency_ms": 2250})
    [reason] = serverless(by_day, chat, pooling="shared").reasons
    assert reason.detail.startswith("For chat: Cold starts make 94.")
    assert not serverless(by_day, chat, pooling="shared", idle_timeout_s=reason.minimum).reasons
    assert not serverless(by_day, chat | {"hourly_shape": hours(9)}, pooling="shared").reasons


@pytest.mark.parametrize("rate", [0.001, 0.5])
def test_break_even_starts_where_the_traffic_keeps_the_server_warm_enough(rate):
    """The root of (1 + 20 r) / (30 r + exp(60.25 r)) = 0.05 is r = 0.06247, whatever today's rate."""
    dearest = api(input_per_million=2000, output_per_million=6000)
    workload = load(rate, slo={"latency_ms": 10_250})
    [entry] = ask(workload, self_hosted=[ours(scaling="serverless")], hosted=[dearest]).break_even
    [interval] = entry.cheaper_at
    assert interval.from_requests_per_s == pytest.approx(0.06247, rel=2e-3)


def test_the_winner_flips_where_cold_starts_break_the_slo():
    terms = {"self_hosted": [ours(scaling="serverless")], "hosted": [api(input_per_million=2000)]}
    workload = load(0.07, slo={"latency_ms": 10_250})
    answer = ask(workload, sensitivity={}, horizon={"months": 2}, **terms)
    volume = answer.sensitivity[0]
    assert (answer.cheapest, volume.low_cheapest, volume.flip_below.cheapest) == ("ours", "api", "api")
    assert volume.horizon_flip_below.value == pytest.approx(volume.flip_below.value, rel=1e-5)
    assert ask(workload | {"requests_per_s": volume.flip_below.value}, **terms).cheapest == "api"
    assert "safe_rate_depends_on_volume" in codes(answer.warnings)


@pytest.mark.parametrize(("percentile", "fits"), [(99, True), (99.9, False)])
def test_a_cold_start_must_fit_beside_the_latency_at_the_slos_own_percentile(percentile, fits):
    # Answers are exponential with a mean of 0.25 s, so p99 is 0.25 ln 100 = 1.15 s and p99.9 is 1.73 s.
    # Nearly every request starts cold, and the 30 s of that leave 1.45 s.
    workload = load(1e-4, output_tokens_cv=1, slo={"latency_ms": 31_450, "percentile": percentile})
    assert (not serverless(workload).reasons) == fits
