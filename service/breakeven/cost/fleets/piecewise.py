"""Straight segments that follow a fleet's cost, where its corners have no formula or are too many to list."""

import numpy as np

from breakeven.arrays import Floats
from breakeven.cost.fleets.fleet import Fleet, cut, just_above
from breakeven.cost.option import CostSegments

_STRAIGHT_WITHIN = 1e-6
"""A segment may miss the cost at its middle by this share, which is a cent in ten thousand."""
_MOST_HALVINGS = 20
"""These place a jump in the cost to a millionth of the range that holds it."""
_TIE_MARGIN = 1e-11
"""A fleet that sends everything to a host costs the same as it, and float error must not make that a win."""
_CELLS_PER_GROUP, _MOST_CELLS = 15_000_000, 80_000_000
"""The work allowed grows with the groups of servers in the range, up to about 1% of a request's budget."""
_PRICINGS_FOR_ANY_RANGE, _FEWEST_PRICINGS, _MOST_PRICINGS = 8, 64, 60_000
"""Fewer would leave parts of a wide range over a fifth of their volume apart, and more would fill memory."""
_PRICINGS_PER_STEP = 4
"""The ends and the middle of each step take three. With fewer than this, the steps are not listed."""
_WIDEST_RATIO, _CUTS_BESIDE_STEPS = 300, 24
"""Cuts at equal ratios run from high / _WIDEST_RATIO to high. All below them starts as one range."""


class ApproximatedFleet(Fleet):
    """A fleet whose cost segments are found by pricing it at many volumes, and not from a formula."""

    def segments(self, low: float, high: float) -> CostSegments:
        """Halve each range of scale until the cost at its middle lies on the line between its ends.

        The ranges start as the steps at which an hour needs another replica. Where those are too many, each
        is a small part of the cost, and the ranges start at equal ratios. The most bent are halved first.
        """
        left = int(self._pricings_allowed(low, high))
        if self._lists_every_step(low, high):
            steps = self.demand.steps(low, high, -self.spares, self.replicas_between_steps)
            others = _at_equal_ratios(low, high, min(_CUTS_BESIDE_STEPS, left // 8))
            start, end = cut(low, high, steps, others)
            start_cost, end_cost = self.costs(just_above(start, end)), self.costs(end)
            left -= 2 * len(start)
        else:
            start, end = cut(low, high, _at_equal_ratios(low, high, left // 2))
            costs = self.costs(np.append(just_above(start, end)[:1], end))
            start_cost, end_cost, left = costs[:-1], costs[1:], left - len(costs)
        ranges = np.array([start, end, start_cost, end_cost, np.full(len(start), np.inf)])
        for _ in range(_MOST_HALVINGS):
            most_bent = np.argsort(-ranges[4], kind="stable")
            count = min(int((ranges[4] > _STRAIGHT_WITHIN).sum()), max(left, 0))
            if not count:
                break
            halves = _halved(self, ranges[:, most_bent[:count]])
            ranges, left = np.hstack([ranges[:, most_bent[count:]], halves]), left - count
        return CostSegments(ranges[0], ranges[1], *(ranges[2:4] * (1 + _TIE_MARGIN)))

    def segments_work(self, low: float, high: float) -> tuple[float, float]:
        return self._pricings_allowed(low, high), self.cells_per_scale

    def segments_are_coarse(self, low: float, high: float) -> bool:
        return not self._lists_every_step(low, high)

    def _pricings_allowed(self, low: float, high: float) -> float:
        """The most volumes at which the fleet is priced between these two scales."""
        groups = max((high - low) / self.scale_per_group, 1)
        # Several narrow ranges get about as much together as one range of the widest ratio.
        breadth = np.log(high / max(low, high / _WIDEST_RATIO)) / np.log(_WIDEST_RATIO)
        cells = min(groups * _CELLS_PER_GROUP, _MOST_CELLS * breadth)
        fewest = _PRICINGS_FOR_ANY_RANGE + _FEWEST_PRICINGS * breadth
        return float(np.clip(cells / self.cells_per_scale, fewest, _MOST_PRICINGS))

    def _lists_every_step(self, low: float, high: float) -> bool:
        steps = self.demand.step_count(low, high, self.replicas_between_steps)
        return steps * _PRICINGS_PER_STEP < self._pricings_allowed(low, high)


def _at_equal_ratios(low: float, high: float, count: int) -> Floats:
    return np.geomspace(max(low, high / _WIDEST_RATIO), high, count)


def _halved(fleet: Fleet, ranges: Floats) -> Floats:
    """The rows are those of `CostSegments`, and then how far from straight the whole range was."""
    start, end, start_cost, end_cost, _ = ranges
    middle = (start + end) / 2
    cost = fleet.costs(middle)
    bend = np.abs(cost - (start_cost + end_cost) / 2) / np.where(cost > 0, cost, 1)
    return np.hstack([[start, middle, start_cost, cost, bend], [middle, end, cost, end_cost, bend]])
