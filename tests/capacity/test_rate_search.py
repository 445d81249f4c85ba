"""The shortcuts of the searches, against formulas and against trying every rate or size."""

import math
import random

import pytest

from breakeven.budget import Budget
from breakeven.capacity.simulation.outcome import SloCheck
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.simulator import Load, Simulator
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.sizing.rate_search import RateGrid, find_bracket
from breakeven.capacity.sizing.trial import is_shown_to_serve
from tests.capacity.queueing import estimate, stepped, traffic


@pytest.mark.parametrize("seed", range(40))
def test_every_start_leads_to_the_two_rates_around_the_first_miss(seed):
    chance, grid, tried = random.Random(seed), RateGrid(0.01, 100), []
    zeros = {metric: chance.uniform(grid.first + 20, grid.last - 20) for metric in ("ttft", "tpot")}
    bend = chance.choice([20, 100, 1000])

    def check(index):
        tried.append(index)
        excesses = {metric: 0.3 * math.tanh((index - zero) / bend) for metric, zero in zeros.items()}
        return SloCheck(excesses, max(excesses.values()), 0, 0, 0)

    met = math.floor(min(zeros.values()) / 8) * 8
    for start in range(grid.first, grid.last + 1, 56):
        tried.clear()
        assert find_bracket(grid, check, start, 8) == (met, met + 8, 8)
        assert len(set(tried)) <= 20


@pytest.mark.parametrize(("first_size", "rate"), [(27, 15.5), (34, 15.5), (44, 15.5), (31, 16), (34, 17)])
def test_a_fleet_is_shown_to_serve_if_a_nearby_batch_size_does(first_size, rate):
    profile = stepped(10, 0.3, max_batch_size=64)
    workload = traffic(rate, 20, 80, {"ttft_ms": 400, "tpot_ms": 23}, output_tokens_cv=0.5)
    serving = [size for size in range(1, 65) if estimate(profile, workload, size)[0].meets_slo]
    assert first_size == 34 or first_size not in serving
    simulator = Simulator(Replica(profile, workload), Budget())
    assert is_shown_to_serve(simulator, Constraints(max_utilization=0.99), Load(first_size, rate)) == bool(
        serving
    )
