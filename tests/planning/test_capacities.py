"""Sizing ahead of need, skipping what cannot win and refusing early change no answer."""

import random
import threading

import pytest

from breakeven.budget import Budget, OverBudgetError
from breakeven.cost.analysis import sensitivity
from breakeven.cost.option import Factors, cheapest
from breakeven.errors import InvalidError, UnavailableError
from breakeven.planning import capacities, replica_setup
from breakeven.planning.builder import PlanBuilder
from breakeven.planning.capacities import Capacities
from tests.cost.cases import SERVER, STEP_PROFILE, api, ask, hours, load, ours, question


def random_terms(seed):
    rng = random.Random(seed)
    shapes = None, [1, 3] * 12, [1 + busy for busy in hours(9, 10)]
    workloads = [
        load(rng.uniform(5, 60), output_tokens=20 + 15 * n, hourly_shape=rng.choice(shapes))
        | {"slo": {"ttft_ms": rng.choice([60, 100, 400]), "tpot_ms": rng.choice([14, 25])}}
        for n in range(rng.choice([1, 2, 3]))
    ]
    fleets = [
        ours(
            name=f"f{n}",
            profile=STEP_PROFILE | {"curve": STEP_PROFILE["curve"] | {"base_ms": base_ms}},
            hardware=SERVER | {"price_per_hour": price},
            max_utilization=0.9,
            pooling="best",
            scaling=rng.choice(["fixed", "fixed", "autoscale"]),
        )
        for n, (base_ms, price) in enumerate([(3, 3), (6, 2.2), (9, 1.5)])
    ]
    hosted = [api(discount=rng.choice([0, 0.8, 0.95]))]
    horizon = rng.choice([None, {"months": 6, "traffic_growth_per_year": 1}])
    return workloads, {"self_hosted": fleets, "hosted": hosted, "horizon": horizon, "sensitivity": {}}


@pytest.mark.parametrize("limit", [1e6, 3e6, 80e6])
@pytest.mark.parametrize("seed", range(3))
def test_the_answer_and_its_work_are_the_same_on_any_number_of_cores(seed, limit, monkeypatch):
    monkeypatch.setattr(capacities, "_WORK_WORTH_A_THREAD", 0)
    workloads, terms = random_terms(seed)

    def answer(helpers):
        monkeypatch.setattr(capacities, "HELPERS", helpers)
        replica_setup._recent.clear()
        try:
            return ask(*workloads, budget=(budget := Budget(limit)), **terms), budget.spent
        except InvalidError as error:
            return str(error)

    assert answer(3) == answer(0)


def test_a_question_that_is_asked_again_sizes_nothing_and_is_charged_the_same(monkeypatch):
    workloads, terms = random_terms(4)
    first = ask(*workloads, budget=(cold := Budget()), **terms)
    monkeypatch.delattr(replica_setup.Sizing, "pool_capacity")
    assert (ask(*workloads, budget=(warm := Budget()), **terms), warm.spent) == (first, cold.spent)


@pytest.mark.parametrize("seed", [3, 4, 5, 7, 8, 10])
def test_an_slo_flips_the_winner_where_sizing_every_fleet_says(seed, monkeypatch):
    workloads, terms = random_terms(seed)
    quick = ask(*workloads, budget=Budget(1e9), **terms).sensitivity

    def sizing_all(prices, factor, costs, incumbent):
        prices.price_all(factor)
        return cheapest(costs(prices.of_all[factor]), incumbent)

    monkeypatch.setattr(sensitivity._SloPrices, "cheapest", sizing_all)
    assert quick == ask(*workloads, budget=Budget(1e9), **terms).sensitivity


@pytest.mark.parametrize("seed", range(10))
def test_shared_replicas_cost_the_same_when_only_their_peak_is_sized(seed):
    rng = random.Random(seed)
    workloads = [
        load(rng.uniform(10, 200), input_tokens=rng.choice([100, 600, 3000]), output_tokens=20 + 30 * n)
        | {"hourly_shape": [1 + rng.choice([1, 4]) * busy for busy in hours(*rng.sample(range(24), 6))]}
        | {"slo": {"ttft_ms": rng.choice([400, 2000]), "tpot_ms": rng.choice([25, 60])}}
        for n in range(3)
    ]
    asked = question(
        *workloads, self_hosted=[ours(profile=STEP_PROFILE, max_utilization=0.9, pooling="shared")]
    )
    whole, peak = (
        PlanBuilder(asked, Budget(), purpose=purpose).self_hosted(asked.self_hosted[0])
        for purpose in ("answer", "costs")
    )
    assert peak.costs(Factors()) == whole.costs(Factors())


@pytest.mark.parametrize(("workloads", "fleets"), [(40, 1), (2, 20)])
def test_sizing_that_will_pass_the_budget_is_refused_before_it_spends_it(workloads, fleets):
    traffic = [load(20, input_tokens=600 + n, slo={"ttft_ms": 100}) for n in range(workloads)]
    options = [
        ours(name=str(n), profile=STEP_PROFILE | {"max_batch_size": 32 + n}, max_utilization=0.9)
        for n in range(fleets)
    ]
    ask(*traffic, self_hosted=options, budget=(whole := Budget()))
    with pytest.raises(InvalidError, match="takes too long"):
        ask(*traffic, self_hosted=options, budget=(half := Budget(whole.spent / 2)))
    assert half.spent < half.limit / 3
    assert ask(*traffic, self_hosted=options, budget=Budget(whole.spent * 1.1)).cheapest


def test_a_horizon_that_will_pass_the_budget_is_refused_before_it_starts():
    hosted = [api(str(n)) for n in range(50)]
    with pytest.raises(InvalidError, match="horizon"):
        ask(load(1), hosted=hosted, horizon={"months": 120}, budget=(budget := Budget(200_000)))
    assert budget.spent < 40_000


def test_only_what_is_asked_for_is_charged_and_a_helper_stops_when_the_caller_leaves(monkeypatch):
    monkeypatch.setattr(capacities, "HELPERS", 1)
    known, running, stopped = Capacities(budget := Budget(100)), threading.Event(), threading.Event()

    def endless(own):
        running.set()
        try:
            while not stopped.wait(0.001):
                own.spend(0)
        except UnavailableError:
            stopped.set()

    known.start({"unneeded": endless})
    known.get("needed", lambda own: own.spend(30))
    assert (running.wait(30), budget.spent) == (True, 30)
    with pytest.raises(OverBudgetError):
        known.get("too long", lambda own: own.spend(71))
    budget.cancel()
    assert stopped.wait(30)
