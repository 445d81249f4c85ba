import math
import random

import pytest

from tests.cost.cases import (
    PROFILE,
    api,
    ask,
    costs,
    job,
    load,
    ours,
    random_fleet,
    random_workloads,
    scaled,
    staff,
)


def edges(entry):
    return [(i.from_requests_per_s, i.to_requests_per_s) for i in entry.cheaper_at]


def holds(interval, rate):
    return interval.from_requests_per_s < rate < (interval.to_requests_per_s or math.inf)


def test_each_new_server_loses_the_lead_for_a_while():
    [entry] = ask(load(9), self_hosted=[ours(extra_costs=staff(300))], hosted=[api()]).break_even
    starts = [(1460 * servers + 300) / 1971 for servers in (1, 2, 3, 4, 5)]
    assert edges(entry) == [(pytest.approx(s), end) for s, end in zip(starts, (1, 2, 3, None), strict=False)]
    assert entry.unresolved is None


@pytest.mark.parametrize("scaling", ["fixed", "autoscale", "overflow"])
def test_a_host_that_undercuts_a_full_server_is_never_beaten(scaling):
    fleet = ours(scaling=scaling, overflow_to="api" if scaling == "overflow" else None)
    [entry] = ask(load(2), self_hosted=[fleet], hosted=[api(discount=0.3)]).break_even
    assert (entry.cheaper_at, entry.unresolved) == ((), None)


def test_an_equal_price_is_not_cheaper():
    even = ours(hardware={"billing": "on_demand", "gpus": 1, "price_per_hour": 2.7})
    assert ask(load(2), self_hosted=[even], hosted=[api()]).break_even[0].cheaper_at == ()


def test_a_host_that_cannot_serve_is_always_beaten():
    [entry] = ask(load(2), self_hosted=[ours()], hosted=[api(max_context_tokens=100)]).break_even
    assert edges(entry) == [(0, None)]


def test_a_fleet_that_pays_only_for_work_done_wins_from_zero():
    metered = ours(scaling="autoscale", scale_up_minutes=0)
    assert edges(ask(job(2, 24), self_hosted=[metered], hosted=[api()]).break_even[0]) == [(0, None)]


def test_near_parallel_costs_leave_a_stated_range_unresolved():
    close = ours(hardware={"billing": "on_demand", "gpus": 1, "price_per_hour": 2.69973})
    answer = ask(load(2), self_hosted=[close], hosted=[api()])
    [entry] = answer.break_even
    assert len(entry.cheaper_at) == 200
    assert edges(entry)[198] == (pytest.approx(199 * 0.9999), 199)
    assert entry.unresolved.from_requests_per_s == pytest.approx(200 * 0.9999)
    assert edges(entry)[-1] == (entry.unresolved.to_requests_per_s, None)
    assert entry.unresolved.to_requests_per_s == pytest.approx(9999, rel=1e-3)


def test_static_batches_grow_with_the_volume():
    batched = ours(profile=PROFILE | {"max_batch_size": 8}, extra_costs=staff(8395))
    [entry] = ask(load(0.5), self_hosted=[batched], hosted=[api()]).break_even
    assert (edges(entry), entry.approximate) == ([(pytest.approx(5), None)], False)


@pytest.mark.parametrize("scaling", ["fixed", "autoscale", "overflow"])
@pytest.mark.parametrize("seed", range(8))
def test_intervals_agree_with_comparisons_inside_and_outside_them(scaling, seed):
    rng = random.Random(f"{scaling}{seed}")
    workloads, fleet = random_workloads(rng), random_fleet(rng, scaling)
    target = api(input_per_million=rng.choice([1, 3, 9]), batch_discount=rng.choice([None, 0.5]))
    vast = costs(ask(*scaled(workloads, 1e4), self_hosted=[fleet], hosted=[target]))
    lead = float(vast["ours"] / vast["api"]) * rng.uniform(1.05, 1.6)
    rival = api("rival", **{k: v * lead if k.endswith("million") else v for k, v in target["price"].items()})
    answer = ask(*workloads, self_hosted=[fleet], hosted=[target, rival])
    assert answer.break_even[1].cheaper_at

    ends = sorted({rate for entry in answer.break_even for pair in edges(entry) for rate in pair if rate})
    rates = [end * side for end in rng.sample(ends, min(len(ends), 3)) for side in (0.9999, 1.0001)]
    rates += [rng.uniform(0.5 * ends[0], 1.3 * ends[-1]) for _ in range(2)] + [ends[0] / 20, ends[-1] * 20]
    for rate in rates:
        alone = [target] if scaling == "overflow" else []
        there = costs(
            ask(*scaled(workloads, rate / answer.requests_per_s), self_hosted=[fleet], hosted=alone)
        )
        there |= costs(ask(*scaled(workloads, rate / answer.requests_per_s), hosted=[target, rival]))
        for entry in answer.break_even:
            saving = there[entry.hosted] - there["ours"]
            if abs(saving) > 0.05 and not (entry.unresolved and holds(entry.unresolved, rate)):
                assert any(holds(interval, rate) for interval in entry.cheaper_at) == (saving > 0), rate


def test_a_fleet_that_wins_only_while_it_never_scales_has_a_closed_interval():
    """Hours of 0.9 and 1 replica keep one server on. Larger fleets start some every other hour."""
    slow = ours(scaling="autoscale", scale_up_minutes=600)
    answer = ask(load(0.95, hourly_shape=[9, 10] * 12), self_hosted=[slow], hosted=[api()])
    [entry] = answer.break_even
    assert answer.cheapest == "ours"
    assert edges(entry)[0] == pytest.approx((1460 / 1971, 0.95))
    assert edges(entry)[-1][1] is not None
    for rate in 1.02, 1.5, 2.0, 4.7, 5.6, 8.5, 9.4, 30, 300:
        there = ask(load(rate, hourly_shape=[9, 10] * 12), self_hosted=[slow], hosted=[api()])
        assert any(holds(interval, rate) for interval in entry.cheaper_at) == (there.cheapest == "ours")
