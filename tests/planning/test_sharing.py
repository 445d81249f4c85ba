"""Workloads on shared replicas. With `PROFILE`, a replica safely serves 50 output tokens a second."""

import math
import random

import pytest

from breakeven.budget import Budget
from breakeven.capacity.estimate import estimate
from breakeven.capacity.mix import mix_of
from breakeven.capacity.safe_rates import PoolCapacity, SafeRates
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.cost.fleets.sized import SizedPool
from breakeven.cost.option import Factors
from breakeven.planning import builder
from breakeven.planning.builder import PlanBuilder
from breakeven.planning.sharing import SharedPoolSizing
from tests.capacity.queueing import recommend
from tests.cost.cases import (
    SERVER,
    STEP_PROFILE,
    api,
    ask,
    codes,
    costs,
    hours,
    job,
    load,
    ours,
    question,
    random_fleet,
    random_workloads,
)

NIGHT, DAY = hours(*range(12)), hours(*range(12, 24))


def shared(*workloads, **terms):
    return ask(*workloads, self_hosted=[ours(pooling="shared", **terms)], hosted=[api()]).options[0]


def test_small_workloads_fill_one_replica_and_each_has_its_share():
    option = shared(load(0.5), load(0.1, output_tokens=100), load(0.1))
    assert (option.replicas, option.monthly_cost) == (1, 1460)
    assert [pool.capacity_share for pool in option.pools] == pytest.approx([0.5, 0.2, 0.1], rel=0.02)


@pytest.mark.parametrize(
    ("rate", "hardware", "pooling", "servers"),
    [(0.4, SERVER, "shared", 1), (0.9, SERVER, "separate", 2), (0.4, SERVER | {"gpus": 2}, "separate", 1)],
)
def test_the_best_pooling_shares_only_if_that_saves_a_server(rate, hardware, pooling, servers):
    [option] = ask(load(rate), load(rate), self_hosted=[ours(hardware=hardware, pooling="best")]).options
    assert (option.pooling, option.servers) == (pooling, servers)


def test_the_best_pooling_looks_over_the_horizon():
    """Either way takes two replicas today. When the traffic has halved, shared ones are down to one."""
    horizon = {"months": 24, "traffic_growth_per_year": -0.5}
    [option] = ask(load(0.9), load(0.9), self_hosted=[ours(pooling="best")], horizon=horizon).options
    assert option.pooling == "shared"


def test_separate_pools_are_kept_if_there_is_no_time_to_size_a_shared_one(monkeypatch):
    monkeypatch.setattr(builder, "_BUDGET_FOR_SHARING", 0)
    [option] = ask(load(0.4), load(0.4), self_hosted=[ours(pooling="best")]).options
    assert (option.pooling, option.servers) == ("separate", 2)
    assert "cut_short" in codes(option.warnings)


@pytest.mark.parametrize("seed", range(20))
def test_an_explicit_pooling_never_beats_the_default(seed):
    rng = random.Random(seed)
    workloads = [
        *random_workloads(rng),
        load(rng.uniform(0.1, 1), slo={"latency_ms": rng.choice([700, 5000])}),
    ]
    fleet = random_fleet(rng, rng.choice(["fixed", "fixed", "autoscale", "overflow"]))
    if seed % 4 == 0:
        fleet |= {"profile": STEP_PROFILE, "max_utilization": 0.9}
    del fleet["pooling"]
    explicit = [fleet | {"name": way, "pooling": way} for way in ("separate", "shared")]
    found = costs(answer := ask(*workloads, self_hosted=[fleet, *explicit], hosted=[api()]))
    assert found["ours"] == found[answer.options[0].pooling] == min(found["separate"], found["shared"])


def test_each_hour_is_sized_for_its_own_mix():
    """The night needs 2.8 replicas for short answers, and the day 4.8 for long ones."""
    night, day = load(1.4, hourly_shape=NIGHT), load(0.6, output_tokens=200, hourly_shape=DAY)
    assert shared(night, day).replicas == 5
    assert shared(night, day, scaling="autoscale", scale_up_minutes=0).monthly_cost == 4 * 1460


def test_a_strict_slo_outside_the_busiest_hour_is_still_met():
    strict = load(0.4, hourly_shape=NIGHT, slo={"latency_ms": 260, "percentile": 99})
    alone = ask(strict, self_hosted=[ours()]).options[0].replicas
    assert shared(strict, load(1, hourly_shape=DAY)).replicas == alone > 2


def test_only_the_workloads_of_the_busy_hours_overflow():
    night, day = load(0.25, hourly_shape=NIGHT, input_tokens=6000), load(1, hourly_shape=DAY)
    option = shared(night, day, scaling="overflow", overflow_to="api", base_servers=1)
    assert [pool.overflow_share for pool in option.pools] == pytest.approx([0, 0.5])
    assert float(option.monthly_cost) == pytest.approx(1460 + 1971 / 2)


def test_work_that_may_wait_joins_the_mix_or_fills_idle_hours_whichever_needs_fewer():
    assert shared(load(0.4), job(0.4, 24)).replicas == 1
    option = shared(load(1, hourly_shape=DAY), job(1, 24))
    assert (option.replicas, option.pools[1].fills_idle_hours) == (2, True)


def test_the_shared_fleet_meets_every_slo_when_its_peak_is_simulated():
    chat = load(12, input_tokens=200, output_tokens=200, slo={"tpot_ms": 14})
    documents = load(3, input_tokens=6000, slo={"ttft_ms": 2000})
    option = shared(chat, documents, profile=STEP_PROFILE, max_utilization=0.9)
    asked = question(chat, documents, self_hosted=[ours(profile=STEP_PROFILE)])
    profile, mix = asked.self_hosted[0].profile, mix_of(asked.workloads, [12, 3])
    meets = [
        estimate(profile, mix, Constraints(), Budget(), option.batch_size, replicas)[0].meets_slo
        for replicas in (option.replicas, option.replicas // 2)
    ]
    assert meets == [True, False]


@pytest.mark.parametrize("rates", [(131, 87.7), (272, 150)])
def test_the_hour_that_decides_the_fleet_is_simulated(rates):
    """By the nearest of four mixes, the first fleet would be 4% too small, and the second too large."""
    workloads = [
        load(rate, input_tokens=prompt, output_tokens=answer, slo={"ttft_ms": 400, "tpot_ms": 25})
        | {"hourly_shape": [1 + 0.8 * math.cos((hour - peak) * math.pi / 12) for hour in range(24)]}
        for rate, (prompt, answer, peak) in zip(rates, [(100, 80, 15), (3000, 20, 9)], strict=True)
    ]
    asked = question(*workloads, self_hosted=[ours(profile=STEP_PROFILE)])
    mixes = (
        mix_of(asked.workloads, [each.hourly_rates[hour] for each in asked.workloads]) for hour in range(24)
    )
    most = max(recommend(asked.self_hosted[0].profile, mix).recommended.replicas for mix in mixes)
    assert shared(*workloads, profile=STEP_PROFILE, max_utilization=0.9).replicas == most


def test_break_even_is_approximate_where_work_that_may_wait_could_join_the_mix():
    def is_approximate(second):
        answer = ask(load(0.4), second, self_hosted=[ours(pooling="shared")], hosted=[api()])
        return answer.break_even[0].approximate

    assert is_approximate(job(0.4, 24))
    assert not is_approximate(load(0.4))


def bound_and_cost(workloads, fleet):
    asked = question(*workloads, self_hosted=[fleet | {"pooling": "shared"}])
    plans, [given] = PlanBuilder(asked, Budget()), asked.self_hosted
    bound = plans.lowest_cost(given)
    return bound, plans.self_hosted(given).costs(Factors())[0]


def test_the_lower_bound_of_shared_replicas_counts_every_workload_of_the_busiest_hour():
    """The day needs 2.4 + 2 × 1.2 replicas, and the night 3."""
    day = load(1.2, hourly_shape=DAY), load(0.6, output_tokens=100, hourly_shape=DAY)
    assert bound_and_cost([*day, load(1.5, hourly_shape=NIGHT)], ours()) == (5 * 1460, 5 * 1460)


@pytest.mark.parametrize("seed", range(8))
def test_shared_replicas_never_cost_less_than_their_lower_bound(seed):
    rng = random.Random(seed)
    bound, cost = bound_and_cost([*random_workloads(rng), load(2)], random_fleet(rng, "fixed"))
    assert 0 < bound <= cost * (1 + 1e-9)


@pytest.mark.parametrize("exactness", ["every hour", "the peak's load", "the peak's replicas"])
def test_an_hour_is_not_cleared_on_more_replicas_than_the_fleet_ends_up_with(exactness):
    """Hour 4 seems to need 4.06 replicas, going by hour 3, until it is sized. Hour 5 fits five, not four."""
    rates = [{0: 3.6, 3: 2.73, 4: 3.2}, {0: 0.4, 3: 0.77, 4: 0.75}, {1: 3.8}, {2: 3.7}, {5: 3}]
    needs_by_total_rate = {4: 3.9, 3.8: 1, 3.7: 1, 3.5: 3.6, 3.95: 3.98, 3: 4.8}
    days = [[each.get(hour, 0) for hour in range(24)] for each in rates]
    asked = question(*(load(sum(d) / 24, input_tokens=600 + n, hourly_shape=d) for n, d in enumerate(days)))

    def size(mix, members):
        safe_rates = SafeRates.constant(mix.peak_rate / needs_by_total_rate[round(mix.peak_rate, 2)])
        capacity = PoolCapacity(safe_rates=safe_rates, batch_size=1, basis="estimated", relative_error=None)
        return SizedPool(mix, capacity, members, None, None)

    def last_hour_is_served(mix, _, replicas):
        return mix.peak_rate / 3 * 4.8 <= replicas

    sizing = SharedPoolSizing(dict(enumerate(asked.workloads)), dict.fromkeys(range(5), 1), size)
    pool = sizing.pool(exactness, last_hour_is_served)
    assert pool.capacity.safe_rates.replicas_for(pool.workload.peak_rate) == 5
