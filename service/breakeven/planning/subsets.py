"""Finds the cheapest set of workloads to move, while pricing only a few sets in full.

A set is a row of booleans, with one for each workload. Its total is the cost of what moves, plus today's cost
of what stays. A rough cost, which is known for many sets at once and is seldom too high, says which sets are
worth pricing.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats

Sets = NDArray[np.bool_]
RoughCosts = Callable[[Any], Floats]
"""Of each of many sets."""

_TRIED_IN_EVERY_WAY = 10
"""This many workloads make 1,024 sets, whose rough costs take about a millisecond."""
_WORTH_PRICING, _PROMISED_WITHIN = 0.005, 0.02
"""A set is priced if it might save the first of these shares. The manual promises the second."""
_MOST_SETS_PRICED = 200
"""Each takes a millisecond or two, if it needs no simulation."""
_NO_SIZE = 1e-30
"""Stands for the size of a workload that is free to move, which cannot be divided by."""


def likely_sets(todays_costs: Floats, sizes: Floats, must_move: Sets, rough: RoughCosts) -> Sets:
    """Every set that is not empty or, of many workloads, those that are likely to be best.

    Many are ordered by today's cost for their size. Each prefix of that order is a set, and the workloads
    around the end of the best prefix are then tried in every way, as in the "core" method for knapsacks.
    """
    free = np.flatnonzero(~must_move)
    order = free[np.argsort(-todays_costs[free] / np.maximum(sizes[free], _NO_SIZE), kind="stable")]
    found, start = np.empty((0, len(must_move)), dtype=bool), 0
    if len(order) > _TRIED_IN_EVERY_WAY:
        found = np.tile(must_move, (len(order), 1))
        found[:, order] = np.tri(len(order), dtype=bool)
        end = int(np.argmin(rough(found) + ~found @ todays_costs)) + 1
        start = min(max(end - _TRIED_IN_EVERY_WAY // 2, 0), len(order) - _TRIED_IN_EVERY_WAY)
    core = order[start : start + _TRIED_IN_EVERY_WAY]
    sets = np.tile(must_move, (2 ** len(core), 1))
    sets[:, order[:start]] = True
    sets[:, core] = _every_set(len(core))
    sets = np.concatenate([sets, found])
    return sets[sets.any(axis=1)]


@cache
def _every_set(count: int) -> Sets:
    sets: Sets = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
    return sets


class CheapestSet:
    """A branch and bound. It says which set to price next, and keeps the best that it is told of."""

    def __init__(self, todays_costs: Floats) -> None:
        self._todays_costs = todays_costs
        self.best: Sets | None = None
        self._best_total = np.inf

    def consider(self, sets: Sets, lowest_costs: Floats) -> None:
        """Choose among these from now on. They must beat the best so far."""
        self._sets, self._lowest, self._staying = sets, lowest_costs, ~sets @ self._todays_costs

    @property
    def is_near_enough(self) -> bool:
        return bool((self._lowest + self._staying).min() * (1 + _PROMISED_WITHIN) >= self._best_total)

    def worth_pricing(self) -> Iterator[Sets]:
        """Again and again, the set with the lowest bound, until not even that could beat the best."""
        for _ in range(_MOST_SETS_PRICED):
            totals = self._lowest + self._staying
            if not totals.min() * (1 + _WORTH_PRICING) < self._best_total:
                return
            yield self._sets[totals.argmin()]

    def learn(self, moved: Sets, cost: float) -> None:
        """This set costs this much, or infinity if it cannot be served. Moving more never costs less."""
        if (total := cost + float(~moved @ self._todays_costs)) < self._best_total:
            self.best, self._best_total = moved, total
        if cost < np.inf:
            self.expect(np.where(self._sets[:, moved].all(axis=1), cost, 0))
        self._lowest[(self._sets == moved).all(axis=1)] = np.inf

    def expect(self, lowest_costs: Floats) -> None:
        self._lowest = np.maximum(self._lowest, lowest_costs)
