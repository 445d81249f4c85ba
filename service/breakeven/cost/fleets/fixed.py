"""A fleet that keeps enough servers for the peak, all month."""

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.cost.fleets.fleet import AS_GIVEN, Conditions, Fleet, FleetUsage
from breakeven.cost.fleets.pool import TODAY
from breakeven.cost.option import CostSegments
from breakeven.values import HOURS_PER_MONTH

_BISECTIONS = 40
"""These narrow a range of a few replicas to a thousandth of the rounding noise."""


class FixedFleet(Fleet):
    def usage(self, scale: Floats, groups: Floats, at: Conditions = AS_GIVEN) -> FleetUsage:
        return self._serving_all(
            scale, groups * (self.group.servers * HOURS_PER_MONTH), np.zeros_like(groups)
        )

    def steps_near_today(self, count: int) -> Floats:
        scales = self._highest_scales(self.groups(TODAY) + np.arange(-count, count + 1))
        return scales[scales > 0]

    def segments(self, low: float, high: float) -> CostSegments:
        fewest, most = self.groups(np.array([low, high]))
        steps = np.clip(self._highest_scales(np.arange(fewest, most)), low, high)
        end = np.sort(np.concatenate([steps, self._bends(low, high), [high]]))
        start = np.append(low, end[:-1])
        groups = fewest + np.searchsorted(steps, start, side="right")
        start_cost, end_cost = (self.cost_of(self.usage(scale, groups)) for scale in (start, end))
        return CostSegments(start, end, start_cost, end_cost)

    def segments_work(self, low: float, high: float) -> tuple[float, float]:
        pools = len(self.demand.pools)
        count = (high - low) / self.scale_per_group + pools + len(self._bends(low, high))
        return count, self.demand.cells * (1 if pools == 1 else _BISECTIONS)

    def _highest_scales(self, groups: Floats) -> Floats:
        """The most traffic that each number of groups serves."""
        room, pools = np.maximum(self.room(groups), 0), self.demand.pools
        if len(pools) == 1:
            return pools[0].safe_rates.served_by(room) / pools[0].sizing_rate
        # Each pool rounds up by less than a replica, which brackets the answer.
        per_replica = self.scale_per_group / self.group.replicas * (1 - ROUNDING_NOISE)
        fewer, more = self.demand.curvature()
        low: Floats = np.maximum(room - len(pools) - more, 0) * per_replica
        high = (room + fewer) * per_replica
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            fits = self.demand.replicas(middle) <= room
            low, high = np.where(fits, middle, low), np.where(fits, high, middle)
        return low
