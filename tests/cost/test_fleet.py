import math
import random
from collections import deque

import pytest

from tests.capacity.queueing import recommend
from tests.cost.cases import (
    PROFILE,
    SERVER,
    STEP_PROFILE,
    amounts,
    api,
    ask,
    codes,
    hours,
    job,
    load,
    money,
    ours,
    question,
    random_workloads,
)

# 1.2 requests a second for 16 hours, and 4.8 for 8: 2 replicas, then 5.
DAY = load(2.4, hourly_shape=[1] * 16 + [4] * 8)
OVERFLOW = {"scaling": "overflow", "overflow_to": "api"}


def fleet(*workloads, hosted=None, **terms):
    return ask(*workloads, self_hosted=[ours(**terms)], hosted=[hosted or api()]).options[0]


@pytest.mark.parametrize(
    ("replica_gpus", "server_gpus", "spares", "servers"),
    [(1, 1, 0, 5), (1, 1, 2, 7), (2, 8, 0, 2), (2, 8, 4, 3), (3, 8, 0, 3), (12, 8, 1, 12)],
)
def test_a_fixed_fleet_pays_for_the_peak_in_whole_servers(replica_gpus, server_gpus, spares, servers):
    profile, hardware = PROFILE | {"gpus": replica_gpus}, SERVER | {"gpus": server_gpus}
    option = fleet(DAY, profile=profile, hardware=hardware, spare_replicas=spares)
    assert (option.replicas, option.servers, option.monthly_cost) == (5, servers, servers * 1460)
    assert "replica_spans_servers" not in codes(option.warnings)


def test_a_replica_pieced_together_from_small_servers_is_flagged():
    assert "replica_spans_servers" in codes(fleet(DAY, profile=PROFILE | {"gpus": 2}).warnings)


@pytest.mark.parametrize(
    ("rate", "peak", "replicas"), [(0.1 + 0.2, 10, 3), (3.0000000001, 1, 3), (3.00001, 1, 4)]
)
def test_float_noise_buys_no_replica(rate, peak, replicas):
    assert fleet(load(rate, peak_factor=peak)).replicas == replicas


def test_pools_round_up_apart_and_share_servers_across_hours():
    assert fleet(load(0.2), load(0.2)).servers == 2
    assert fleet(load(1.5, hourly_shape=[1, 0] * 12), load(1, hourly_shape=[0, 1] * 12)).servers == 3


def test_autoscaling_pays_for_each_hour_and_each_start():
    option = fleet(DAY, scaling="autoscale", scale_up_minutes=24)
    assert amounts(option) == {"server_hours": 3 * 1460, "scale_up": 73}  # 3 starts a day × 0.4 h × 2
    assert option.servers == 5


def test_autoscaling_goes_to_zero_but_keeps_its_spares():
    office = load(0.25, hourly_shape=hours(*range(9, 15)))
    assert fleet(office, scaling="autoscale", scale_up_minutes=0).monthly_cost == 365
    assert fleet(office, scaling="autoscale", scale_up_minutes=0, spare_replicas=1).monthly_cost == 1825


def test_autoscaling_starts_servers_only_for_offline_work_that_finds_no_free_place():
    terms = {"hardware": SERVER | {"gpus": 4}, "scaling": "autoscale", "scale_up_minutes": 0}
    assert fleet(load(1), job(3, 24), **terms).monthly_cost == 1460
    assert fleet(load(1), job(5, 24), **terms).monthly_cost == 1460 * 1.5


def test_a_small_nightly_job_pays_for_one_start_a_night():
    option = fleet(job(1e-4, 8, hourly_shape=hours(1, 2)), scaling="autoscale", scale_up_minutes=60)
    assert float(amounts(option)["scale_up"]) == pytest.approx(2 * 730 / 24, rel=1e-3)


def test_spot_pays_for_interrupted_hours():
    spot = SERVER | {"billing": "spot"}
    assert "interruptions_left_out" in codes(fleet(load(1), hardware=spot).warnings)
    option = fleet(load(1), hardware=spot | {"interruption_allowance": 0.1})
    assert amounts(option) == {"server_hours": 1460, "interruptions": 146}


def test_an_upfront_price_is_spread_over_the_term():
    reserved = SERVER | {"billing": "reserved", "term_months": 12, "upfront_price": 1000}
    assert amounts(fleet(load(2), hardware=reserved)) == {"server_hours": 2920, "upfront": money("166.67")}


def test_owning_costs_more_than_depreciation():
    bare = {"billing": "owned", "gpus": 4, "purchase_price": 100_000, "life_months": 40}
    assert {"power_left_out", "ownership_costs_left_out"} <= codes(fleet(load(1), hardware=bare).warnings)
    full = bare | {"resale_value": 20_000, "cost_of_capital_per_year": 0.08, "running_cost_per_month": 50}
    full |= {"support_per_month": 300, "rack_space_per_month": 200}
    full |= {"power_kw": 4, "pue": 1.5, "idle_power_share": 0.2, "energy_price_per_kwh": 0.1}
    option = fleet(load(1), hardware=full, extra_costs=[{"name": "On call", "per_month": 900}])
    assert amounts(option) == {
        "depreciation": 2000,
        "cost_of_capital": 400,
        "running_cost": 50,
        "support": 300,
        "rack_space": 200,
        "energy": money("175.20"),  # 6 kW × (0.2 + 0.8 × 1/4 busy) × 730 h × 0.1
        "extra_cost": 900,
    }
    assert option.fleet_utilization == 0.25
    assert not {"power_left_out", "ownership_costs_left_out"} & codes(option.warnings)


@pytest.mark.parametrize(
    ("deadline", "replicas"), [(None, 24), (0.9, 24), (1, 12), (5, 4), (23, 1), (999, 1)]
)
def test_a_burst_of_offline_work_spreads_up_to_its_deadline(deadline, replicas):
    assert fleet(job(1, deadline, hourly_shape=hours(3))).replicas == replicas


def test_offline_work_is_free_until_the_idle_hours_run_out():
    assert [fleet(DAY, job(rate, 24)).servers for rate in (2, 2.001)] == [5, 6]
    assert fleet(DAY, job(0.1, 2)).servers == 6  # it cannot wait out the eight busy hours
    assert fleet(load(1), job(1e-7, 24)).servers == 2


def hourly_needs(workloads):
    """By workload: replica-hours of work in each hour of a week, and the whole hours that it may wait."""
    for workload in question(*workloads).workloads:
        wait = int(workload.deadline_hours or 0)
        peak = 1 if wait else workload.peak_factor
        yield [rate * peak * workload.output_tokens / 50 for rate in workload.hourly_rates], wait


def meets_deadlines(workloads, replicas):
    """Run the queues hour by hour, earliest deadline first, and see that the backlog does not grow."""
    needs = list(hourly_needs(workloads))
    idle = [replicas - sum(math.ceil(w[h] - 1e-9) for w, wait in needs if not wait) for h in range(168)]
    deferred = [(work, wait, deque()) for work, wait in needs if wait]
    if min(idle) < 0 or sum(sum(work) for work, _, _ in deferred) > sum(idle):
        return False
    for hour in range(3 * 168):
        for work, wait, queue in deferred:
            queue.append([hour + wait, work[hour % 168]])
        free = idle[hour % 168]
        while waiting := [queue for _, _, queue in deferred if queue]:
            queue = min(waiting, key=lambda queue: queue[0][0])
            if queue[0][1] > free + 1e-9:
                queue[0][1] -= free
                break
            free -= queue.popleft()[1]
        if any(queue and queue[0][0] <= hour for _, _, queue in deferred):
            return False
    return True


@pytest.mark.parametrize("seed", range(25))
def test_a_fixed_fleet_is_the_smallest_that_an_hourly_schedule_can_use(seed):
    workloads = random_workloads(random.Random(seed))
    workloads.append(job(seed / 10 + 0.1, seed % 30 + 1, hourly_shape=hours(seed % 24, 5)))
    replicas = fleet(*workloads).replicas
    assert meets_deadlines(workloads, replicas)
    assert not meets_deadlines(workloads, replicas - 1)


@pytest.mark.parametrize("seed", range(30))
def test_overflow_picks_the_base_that_a_loop_over_bases_picks(seed):
    rng = random.Random(seed)
    workload = load(
        rng.choice([0.3, 4, 90]), hourly_shape=[rng.uniform(0, 4) for _ in range(24)], peak_factor=1.25
    )
    price = rng.choice([0.5, 1.5, 4])
    rates = question(workload).workloads[0].hourly_rates[:24]
    per_rate = (600 * price + 150) * 2.628

    def cost(base):
        return base * 1460 + sum(max(0, rate - base / 1.25) for rate in rates) / 24 * per_rate

    option = fleet(workload, hosted=api(input_per_million=price), **OVERFLOW)
    assert float(option.monthly_cost) == pytest.approx(min(map(cost, range(1, 400))), abs=0.02)


def test_overflow_keeps_the_workload_that_is_dearest_to_send_away():
    small, large = load(0.05, name="small", input_tokens=700), load(0.9, name="large")
    option = fleet(small, large, **OVERFLOW)
    assert [pool.overflow_share for pool in option.pools] == [1, 0]
    assert option.monthly_cost == 1460 + money("111.69")


def test_offline_work_that_finds_no_idle_hours_overflows_at_the_batch_price():
    option = fleet(
        load(1), job(2, 24), hardware=SERVER | {"gpus": 2}, hosted=api(batch_discount=0.5), **OVERFLOW
    )
    assert (option.servers, option.pools[1].overflow_share, option.monthly_cost) == (1, 0.5, money("2445.50"))


def test_overflow_answers_for_the_latency_and_limits_of_its_host():
    chat = DAY | {"slo": {"latency_ms": 60_000}}
    assert fleet(chat, **OVERFLOW).slo_status == "unknown"
    assert codes(fleet(chat, hosted=api(ttft_ms=90_000, tpot_ms=1), **OVERFLOW).reasons) == {
        "overflow_unavailable"
    }
    for limit, exceeded in (228, False), (227, True):  # a base of 1 leaves 3.8 a second
        option = fleet(DAY, hosted=api(max_requests_per_minute=limit), **OVERFLOW)
        assert ("rate_limit_exceeded" in codes(option.warnings)) == exceeded


@pytest.mark.parametrize("profile", [STEP_PROFILE, STEP_PROFILE | {"batching": "static"}])
@pytest.mark.parametrize(
    "workload",
    [
        load(3),
        load(70, slo={"latency_ms": 2500}, hourly_shape=[1, 2] * 12, peak_factor=1.5),
        job(40, 6, hourly_shape=hours(0, 1), peak_factor=3),
    ],
)
def test_the_fleet_is_the_one_that_a_recommendation_gives(profile, workload):
    asked = question(workload, self_hosted=[ours(profile=profile)])
    best = recommend(asked.self_hosted[0].profile, asked.workloads[0], max_utilization=0.25).recommended
    option = fleet(workload, profile=profile)
    assert (option.batch_size, option.replicas) == (best.batch_size, best.replicas)


@pytest.mark.parametrize(
    ("pools", "terms"),
    [(2, {}), (1, {"scaling": "autoscale"}), (1, {"scaling": "overflow", "overflow_to": "api"})],
)
def test_thin_traffic_gets_a_static_batch_that_it_can_fill(pools, terms):
    batched = ours(profile=PROFILE | {"max_batch_size": 8}, **terms)
    option = ask(*[load(0.1)] * pools, self_hosted=[batched], hosted=[api()]).options[0]
    assert [(pool.batch_size, pool.safe_requests_per_s) for pool in option.pools] == [(1, 8)] * pools
    assert "batch_size_varies" not in codes(option.warnings)


@pytest.mark.parametrize(("scaling", "varies"), [("fixed", False), ("autoscale", True)])
def test_static_batches_must_grow_in_hours_with_fuller_replicas(scaling, varies):
    """10 requests a second take two replicas with batches of 5, and 8 take one with batches of 8."""
    workload = load(9, hourly_shape=[8, 10] * 12)
    option = fleet(workload, profile=PROFILE | {"max_batch_size": 8}, scaling=scaling)
    assert (option.batch_size, "batch_size_varies" in codes(option.warnings)) == (5, varies)


def test_a_fleet_that_cannot_meet_the_slo_has_reasons_and_no_cost():
    answer = ask(load(1, slo={"latency_ms": 10}), self_hosted=[ours()], hosted=[api()], horizon={"months": 2})
    option = answer.options[0]
    assert (option.monthly_cost, option.slo_status, option.lines) == (None, "missed", ())
    assert codes(option.reasons) == {"slo_unreachable"}
    assert (answer.cheapest, answer.break_even[0].cheaper_at, answer.horizon.payback) == ("api", (), ())
