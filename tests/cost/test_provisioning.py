import random
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

from breakeven.budget import Budget
from breakeven.capacity.workload import Workload
from breakeven.cost.billing.hosted import HostedBill
from breakeven.cost.billing.money import total
from breakeven.cost.option import Factors, WorkloadMix
from breakeven.errors import InvalidError
from tests.cost.cases import amounts, api, codes, decoded, job, load, options, random_workloads

# A request weighs 600 + 8 × 50 tokens, so a unit serves one a second, which costs 1,971 by the token.
UNITS = {"price_per_unit_month": 1500, "tokens_per_minute": 60_000, "output_weight": 8}


def host(*workloads, provisioning="peak", minimum=0, units=None, **price):
    terms = {"provisioning": provisioning, "minimum_spend_per_month": minimum}
    [given] = options([], [api(provisioned=UNITS | (units or {}), **price) | terms])["hosted"]
    names = tuple(f"w{index}" for index in range(len(workloads)))
    mix = WorkloadMix(decoded(workloads, tuple[Workload, ...]), names, date(2026, 6, 1))
    return HostedBill(given, mix, Decimal(1), Budget())


@pytest.mark.parametrize(
    ("workload", "units", "count"),
    [
        (load(3), {}, 3),
        (load(0.1 + 0.2, peak_factor=10), {}, 3),
        (load(3.001), {}, 4),
        (load(2, hourly_shape=[1, 3] * 12, peak_factor=2), {}, 6),
        (load(4, cache_read_tokens=500), {}, 2),
        (load(4, cache_read_tokens=500), {"cache_read_weight": 0.5}, 3),
        (load(0.01), {"min_units": 15, "unit_step": 5}, 15),
        (load(16), {"min_units": 15, "unit_step": 5}, 20),
        ({"total_requests": 36_000, "deadline_hours": 2, "input_tokens": 600, "output_tokens": 50}, {}, 5),
    ],
)
def test_units_for_the_peak_cover_the_busiest_moment(workload, units, count):
    option = host(workload, units=units).summary()
    assert (option.provisioned_units, amounts(option)) == (count, {"provisioned_units": 1500 * count})


def test_batch_work_is_paid_by_the_token_beside_the_units():
    option = host(load(1), job(10, 24), batch_discount=0.5).summary()
    assert (option.provisioned_units, option.monthly_cost) == (1, 1500 + 9855)


@pytest.mark.parametrize(("unit_price", "count", "cost"), [(900, 3, 2700), (1500, 1, 3471), (2000, 0, 3942)])
def test_spillover_buys_the_units_that_are_busy_enough_to_pay(unit_price, count, cost):
    day = load(2, hourly_shape=[1, 3] * 12)
    option = host(day, provisioning="spillover", units={"price_per_unit_month": unit_price}).summary()
    assert (option.provisioned_units, option.monthly_cost) == (count, cost)


@pytest.mark.parametrize(
    ("provisioning", "exceeded"), [("none", True), ("spillover", False), ("peak", False)]
)
def test_rate_limits_hold_only_what_is_paid_by_the_token(provisioning, exceeded):
    option = host(load(2, hourly_shape=[1, 3] * 12), provisioning=provisioning, max_requests_per_minute=120)
    assert ("rate_limit_exceeded" in codes(option.summary().warnings)) == exceeded


def test_signed_units_are_kept_at_their_price_when_traffic_and_prices_fall():
    option, fallen = host(load(4)), Factors(volume=0.25, hosted_prices=0.5)
    for signed, cost in ((), 750), ((4,), 3000), ((4, 1), 6000):
        assert total(option.lines(fallen, *signed)) == option.costs(fallen, *signed)[0] == cost


def test_a_shortfall_brings_the_bill_up_to_the_minimum_at_any_price():
    option = host(load(1), provisioning="none", minimum=2000)
    assert amounts(option.summary())["shortfall"] == 29
    assert total(option.lines(Factors(hosted_prices=0.5))) == 2000
    assert "shortfall" not in {line.code for line in option.lines(Factors(volume=2))}


def test_units_cannot_be_bought_at_a_price_that_sells_none():
    with pytest.raises(InvalidError, match="add provisioned") as refusal:
        options([], [api() | {"provisioning": "peak"}])
    assert refusal.value.field == "provisioning"


def slow_cost(workloads, scale, sold, provisioning):
    """Try every number of units that is on sale, hour by hour."""
    loads, costs = np.zeros(168), np.zeros(168)
    for each in decoded(workloads, tuple[Workload, ...]):
        rates = np.array(each.hourly_rates) * scale
        loads += rates * each.peak_factor * (each.input_tokens + 8 * each.output_tokens) / 1000
        costs += rates * 730 * 3600 / 168 * (each.input_tokens + 3 * each.output_tokens) / 1e6
    least, step, unit_price = sold["min_units"], sold["unit_step"], sold["price_per_unit_month"]
    on_sale = [least, *(n for n in range(0, int(loads.max()) + 2 * step, step) if n > least)]
    if provisioning == "peak":
        return unit_price * min(n for n in on_sale if n >= loads.max())
    counts = [0, *on_sale] if provisioning == "spillover" else [0]
    return min(unit_price * n + costs @ np.maximum(1 - n / np.maximum(loads, 1e-9), 0) for n in counts)


@pytest.mark.parametrize("seed", range(60))
def test_bills_costs_segments_and_bounds_all_agree_with_a_plain_search(seed):
    rng = random.Random(seed)
    workloads, provisioning = random_workloads(rng), rng.choice(["none", "peak", "spillover", "spillover"])
    sold = {"price_per_unit_month": rng.uniform(100, 2200), "min_units": rng.choice([1, 3, 15])}
    sold["unit_step"], minimum = rng.choice([1, 2, 5]), rng.choice([0, 0, 9000])
    option = host(*workloads, provisioning=provisioning, minimum=minimum, units=sold)
    low, high = rng.choice([0, 0.37]), 4
    start, end, start_cost, end_cost = option.segments(low, high)
    assert (start[0], end[-1], list(start[1:])) == (low, high, list(end[:-1]))
    assert len(start) <= option.segment_count(low, high)
    slope, floor, ceiling = option.cost_bounds()
    for scale in (rng.uniform(low, high) for _ in range(25)):
        expected = max(slow_cost(workloads, scale, sold, provisioning), minimum)
        at = np.searchsorted(end, scale)
        assert np.interp(scale, (start[at], end[at]), (start_cost[at], end_cost[at])) == pytest.approx(
            expected
        )
        assert option.costs(Factors(volume=scale))[0] == pytest.approx(expected)
        assert float(total(option.lines(Factors(volume=scale)))) == pytest.approx(expected, abs=0.05)
        assert floor - 1e-6 <= expected - slope * scale <= ceiling + 1e-6
