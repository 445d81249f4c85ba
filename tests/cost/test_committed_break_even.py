"""Break-even against hosted bills that are not a line through zero."""

import random

import numpy as np
import pytest

from breakeven.cost.option import Factors
from tests.cost.cases import (
    PRICE,
    SERVER,
    api,
    ask,
    load,
    ours,
    planned,
    random_fleet,
    random_workloads,
    staff,
)
from tests.planning.todays_bill import ask_billed, billed_question


def ranges(answer):
    [pair] = answer.break_even
    assert pair.unresolved is None
    return [(each.from_requests_per_s, each.to_requests_per_s) for each in pair.cheaper_at]


def test_a_dear_fleet_wins_only_while_it_costs_less_than_the_minimum():
    host = api(discount=0.5) | {"minimum_spend_per_month": 3000}
    assert ranges(ask(load(1), self_hosted=[ours()], hosted=[host])) == [(0, 2)]


def test_a_minimum_worth_thousands_of_servers_is_resolved():
    host = api(discount=0.5) | {"minimum_spend_per_month": 1460 * 5000.5}
    assert ranges(ask(load(1), self_hosted=[ours()], hosted=[host])) == [(0, 5000)]


def test_a_hosted_options_own_staff_count_against_it():
    host = api(discount=0.5) | {"extra_costs": staff(1000)}
    [first, second] = ranges(ask(load(1), self_hosted=[ours()], hosted=[host]))
    assert [*first, *second] == pytest.approx([460 / 985.5, 1, 1920 / 985.5, 2])


def test_a_free_fleet_always_beats_a_minimum_on_free_tokens():
    host = api(discount=1) | {"minimum_spend_per_month": 10}
    fleet = ours(hardware=SERVER | {"price_per_hour": 0})
    assert ranges(ask(load(1), self_hosted=[fleet], hosted=[host])) == [(0, None)]


@pytest.mark.parametrize("seed", range(24))
def test_the_intervals_agree_with_both_bills_at_any_volume(seed):
    rng = random.Random(seed)
    workloads = [w | {"name": f"w{n}", "current_price": PRICE} for n, w in enumerate(random_workloads(rng))]
    units = {"price_per_unit_month": rng.choice([300, 900, 2000]), "tokens_per_minute": 20_000}
    units |= {"min_units": rng.choice([1, 15]), "unit_step": rng.choice([1, 5])}
    host = api("units", provisioned=units) | {
        "provisioning": rng.choice(["none", "peak", "spillover"]),
        "minimum_spend_per_month": rng.choice([0, 4000, 50_000]),
        "extra_costs": staff(rng.choice([0, 3000])),
        "serves": rng.choice([None, ["w0"]]),
    }
    fleet = random_fleet(rng, rng.choice(["fixed", "autoscale"])) | {"serves": rng.choice([None, ["w0"]])}
    terms = {"self_hosted": [fleet], "hosted": [host]}
    answer, asked = ask_billed(*workloads, **terms), billed_question(*workloads, **terms)
    planner = planned(asked)
    scales = np.exp([rng.uniform(-6, 7) for _ in range(400)])
    own, other = (plan.costs(Factors(volume=scales)) for plan in planner.plans)

    def inside(interval):
        rates = scales * answer.requests_per_s
        return (rates > interval.from_requests_per_s) & (rates < (interval.to_requests_per_s or np.inf))

    pair = answer.break_even[0]
    said = sum(map(inside, pair.cheaper_at), np.zeros(len(scales))) > 0
    known = ~inside(pair.unresolved) if pair.unresolved else np.ones(len(scales), dtype=bool)
    assert known.mean() > 0.5
    assert (said == (own < other))[known].all()
