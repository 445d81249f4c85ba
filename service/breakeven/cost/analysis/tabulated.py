"""A fleet's costs at very many volumes and prices, from far fewer runs of its hourly arithmetic.

Points that are alike fall into one cell. The fleet is run at each cell's mean, and each point is then
corrected for its own prices, in which the cost is linear while the fleet makes the same choices.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from breakeven.arrays import Floats
from breakeven.cost.fleets.fleet import Fleet
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.option import Factors
from breakeven.cost.plans import Plan

_CHEAP_CELLS = 8
"""A fleet whose hourly arrays are this small is run at every point, which is as quick as sorting them."""
_LOAD_STEPS = 2048
"""A fleet's cost jumps with each server, so the load is cut finely."""
_OVERFLOW_LOAD_STEPS, _PRICE_STEPS = 192, 12
"""A fleet that overflows has smaller jumps in cost, so fewer steps of load will do. But its best base
depends on the ratio of hosted to hardware prices, so that ratio is cut into steps too."""
_SLEEPING_LOAD_STEPS, _THROUGHPUT_STEPS = 512, 8
"""A serverless fleet's cost is a function of the load (volume / throughput) and of the throughput, since
more requests keep it awake longer. At a fixed load no server is added, so the cost is smooth in the
throughput: a few steps will do, with a straight line within each."""
_HELD_STEPS = 256
"""Steps in the log of the servers held: one for each size of a small fleet, and a few percent in a large."""
_NUDGE = 1e-4
"""A price is moved by this share to find the cost's slope: too little to change a choice by much."""


def tabulated(plan: Plan) -> Plan:
    if not isinstance(plan, FleetPlan) or plan.sized_fleet.cells_per_scale <= _CHEAP_CELLS:
        return plan
    return _TabulatedPlan(**{each.name: getattr(plan, each.name) for each in fields(plan)})


class _Cells:
    """Groups the points by the load on the fleet, which is the volume over the throughput."""

    def __init__(self, factors: Factors, fleet: Fleet, held: Floats | None = None) -> None:
        load = np.atleast_1d(np.divide(factors.volume, factors.throughput))
        self.hardware = np.broadcast_to(factors.hardware_prices, load.shape)
        self.hosted = np.broadcast_to(factors.hosted_prices * factors.throughput, load.shape)
        self.throughput = np.broadcast_to(factors.throughput if fleet.sleeps else 1.0, load.shape)
        if fleet.sends_away:
            key = _step(np.log(load), _OVERFLOW_LOAD_STEPS) * _PRICE_STEPS
            key += _step(np.log(self.hosted / self.hardware), _PRICE_STEPS)
        elif np.ptp(self.throughput):
            key = _step(np.log(load), _SLEEPING_LOAD_STEPS) * _THROUGHPUT_STEPS
            key += _step(np.log(self.throughput), _THROUGHPUT_STEPS)
        else:
            key = _step(np.log(load), _LOAD_STEPS)
        if held is not None:
            key = key * _HELD_STEPS + _step(np.log1p(held), _HELD_STEPS)
        counts = np.bincount(key)
        self.of_point = (np.cumsum(counts > 0) - 1)[key]
        self._counts = counts[counts > 0]
        throughput = self.mean(self.throughput)
        self.means = Factors(
            volume=self.mean(load) * throughput,
            throughput=throughput,
            hosted_prices=self.mean(self.hosted),
            hardware_prices=self.mean(self.hardware),
        )

    def mean(self, values: Floats) -> Floats:
        means: Floats = np.bincount(self.of_point, values) / self._counts
        return means

    def nudged(self, name: str) -> Factors:
        """The means with one factor a little higher, at the same load."""
        moving = (name, "volume") if name == "throughput" else (name,)
        return replace(self.means, **{each: getattr(self.means, each) * (1 + _NUDGE) for each in moving})

    def price_ends(self) -> Iterator[Factors]:
        """Each cell at its lowest ratio of hosted to hardware prices, and at its highest."""
        for extreme, start in (np.minimum, np.inf), (np.maximum, 0.0):
            ratios = np.full(len(self._counts), start)
            extreme.at(ratios, self.of_point, self.hosted / self.hardware)
            yield replace(self.means, hosted_prices=ratios * self.means.hardware_prices)


def _step(values: Floats, steps: int) -> np.ndarray:
    """Which of so many equal steps, from the lowest value to the highest, each value is nearest to."""
    lowest, span = values.min(), np.ptp(values)
    nearest: Floats = np.rint((values - lowest) * ((steps - 1) / span if span else 0))
    return nearest.astype(np.intp)


@dataclass(frozen=True, kw_only=True, eq=False)
class _TabulatedPlan(FleetPlan):
    def units(self, factors: Factors) -> Floats:
        """The best base can change within a cell, so each point takes the cheapest of three that span it.

        A base that came out too large in one month would be held for a whole term.
        """
        cells = _Cells(factors, self.sized_fleet)
        if not self.sized_fleet.sends_away or self.asked.terms.base_servers is not None:
            needed: Floats = super().units(cells.means)[cells.of_point]
            return needed
        fewer, more = map(super().units, cells.price_ends())
        group = self.sized_fleet.group.servers
        bases = np.array([fewer, np.floor((fewer + more) / (2 * group)) * group, more])
        best = np.argmin([self._at_own_prices(cells, base) for base in bases], axis=0)
        chosen: Floats = bases[best, cells.of_point]
        return chosen

    def costs(self, factors: Factors) -> Floats:
        return self._at_own_prices(_Cells(factors, self.sized_fleet)) + self.other_costs(factors)

    def cash_costs(self, factors: Factors, held: Floats, rent: Floats) -> Floats:
        cells = _Cells(factors, self.sized_fleet, held)
        return (
            self._at_own_prices(cells, np.rint(cells.mean(held)), paid=0) + rent + self.other_costs(factors)
        )

    def _at_own_prices(self, cells: _Cells, held: Floats | None = None, paid: float | None = None) -> Floats:
        """The fleet's cost at each point, with these servers held in each cell."""
        at_means = self.moved_costs(cells.means, held, paid)
        costs: Floats = at_means[cells.of_point]
        own_factors = {"hardware_prices": cells.hardware}
        if self.sized_fleet.sends_away:
            own_factors["hosted_prices"] = cells.hosted
        if self.sized_fleet.sleeps:
            own_factors["throughput"] = cells.throughput
        for name, own in own_factors.items():
            mean = getattr(cells.means, name)
            nudged = self.moved_costs(cells.nudged(name), held, paid)
            slope = (nudged - at_means) / (mean * _NUDGE)
            costs += slope[cells.of_point] * (own - mean[cells.of_point])
        return costs
