"""Finds the cheapest set of workloads to move, while pricing only a few sets in full.

A set is a row of booleans, with one for each workload. Its total is the cost of what moves, plus today's cost
of what stays. A rough cost, which is known for many sets at once and is seldom too high, says which sets are
worth pricing.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats

Sets = NDArray[np.bool_]
RoughCosts = Callable[[Sets], Floats]

_TRIED_IN_EVERY_WAY = 10
"""This many workloads make 1,024 sets, whose rough costs take about a millisecond."""
_CLOSE_ENOUGH = 0.002
"""A set is not priced unless it might save this share of the best total so far."""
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
    """A branch and bound over the given sets. `alone` is what each workload costs if it alone moves.

    Moving more never costs less, so each set that is priced raises the bounds of those that hold it.
    """

    def __init__(self, sets: Sets, todays_costs: Floats, rough_costs: Floats, alone: Floats) -> None:
        self._sets, self._todays_costs = sets, todays_costs
        self._staying = ~sets @ todays_costs
        self._lowest = np.maximum(rough_costs, (sets * alone).max(axis=1))
        self.best: Sets | None = None
        self._best_total = np.inf

    def next_to_price(self) -> Sets | None:
        """The set with the lowest bound, unless not even that could beat the best."""
        totals = self._lowest + self._staying
        index = int(totals.argmin())
        return self._sets[index] if totals[index] < self._best_total * (1 - _CLOSE_ENOUGH) else None

    def offer(self, moved: Sets, cost: float) -> None:
        """This set can be moved at this cost, or perhaps at less."""
        if (total := cost + float(~moved @ self._todays_costs)) < self._best_total:
            self.best, self._best_total = moved, total

    def learn(self, moved: Sets, cost: float) -> None:
        """This set costs exactly this much, which is infinite if it cannot be served."""
        self.offer(moved, cost)
        if cost < np.inf:
            self._lowest = np.maximum(self._lowest, cost * self._sets[:, moved].all(axis=1))
        self._lowest[(self._sets == moved).all(axis=1)] = np.inf
