"""A fixed base of servers, with the excess sent to a hosted option."""

from functools import partial

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.cost.billing.money import to_decimal
from breakeven.cost.fleets.base import FleetWithBase
from breakeven.cost.fleets.demand import left_over
from breakeven.cost.fleets.fleet import AS_GIVEN, Conditions, CostBounds, FleetUsage, cut
from breakeven.cost.option import CostSegments
from breakeven.values import HOURS_PER_MONTH

_Order = tuple[int, ...]
"""The immediate pools, in the order in which they take replicas."""

_SEGMENTS_PER_RUN = 16
"""Every base is priced once for this many segments, to find the few that can be cheapest in them."""
_CONTENDING_BASES = 5
"""About this many can be, or one base in this many in a large fleet. It only estimates work."""
_SHARING_PASSES = 3
"""Sharing out a base takes about this many times as long as counting the replicas that the pools need."""
_FEW_GROUPS, _MOST_EXACT_CELLS = 8, 100_000_000
"""If exact segments over so few groups take a sixtieth of the budget, they are approximated instead."""
_PRICINGS_PER_SEGMENT = 4
"""A segment is cut in two where deferred work outgrows the base, and each part is priced twice."""


class OverflowFleet(FleetWithBase):
    """In each hour the immediate pools take replicas in turn, and deferred work takes the idle ones.

    A pool keeps (what its replicas safely serve) / peak_factor of the hour's mean rate. That is the
    cautious case, in which all of the hour's traffic arrives at its peak rate.
    """

    @property
    def smallest_base(self) -> float:
        return float(self.groups_for(np.ones(1))[0])

    @property
    def cells_per_scale(self) -> float:
        return self.demand.cells * len(self._orders) * self.bases_tried * _SHARING_PASSES

    @cached_property
    def scale_per_group(self) -> float:
        """A fixed base never grows, so the whole of it counts as one step of volume."""
        return super().scale_per_group * (self.fixed_base or 1)

    def usage(self, scale: Floats, groups: Floats, at: Conditions = AS_GIVEN) -> FleetUsage:
        first, *others = (self._usage(order, scale, groups) for order in self._orders)
        if not others:
            return first
        keep = self.cost_of(first) <= self.cost_of(others[0])
        pairs = zip(first[:-1], others[0][:-1], strict=True)
        server_hours, starts, busy_hours, sent = (np.where(keep, a, b) for a, b in pairs)
        return FleetUsage(server_hours, starts, busy_hours, sent)

    def cost_bounds(self) -> CostBounds:
        """Over a fixed base, more traffic in the end costs just what the host charges for it."""
        if (base := self.fixed_base) is None:
            return super().cost_bounds()
        running, _, busy = self.servers.monthly_prices
        return CostBounds(
            float(self.hosted_costs.sum()),
            floor=base * running - self._most_saved_from_sending(base),
            ceiling=base * (running + busy),
            straight_from=self._scale_that_saturates(base),
        )

    def segments(self, low: float, high: float) -> CostSegments:
        if self._is_approximated(low, high):
            return super().segments(low, high)
        cut_up = self._cut_where_hours_outgrow_the_base if self._has_one_pool else self._cut_at_each_replica
        start, end, bases = cut_up(low, high)
        by_order = [self._segments(order, start, end, bases) for order in self._orders]
        return CostSegments(*np.concatenate(by_order, axis=1))

    def segments_work(self, low: float, high: float) -> tuple[float, float]:
        if self._is_approximated(low, high):
            return super().segments_work(low, high)
        return self._exact_work(low, high)

    def segments_are_coarse(self, low: float, high: float) -> bool:
        return self._is_approximated(low, high) and super().segments_are_coarse(low, high)

    def _is_approximated(self, low: float, high: float) -> bool:
        count, cells = self._exact_work(low, min(high, low + _FEW_GROUPS * self.scale_per_group))
        return not self._has_one_pool and count * cells > _MOST_EXACT_CELLS

    def _exact_work(self, low: float, high: float) -> tuple[float, float]:
        edges = len(self._bends(low, high)) + 1
        if self._has_one_pool:
            bases = (high - low) / self.scale_per_group + 2
            count = bases * (len(self.demand.pools[0].distinct_rates) + edges)
        else:
            bases = high / self.scale_per_group + len(self.demand.pools)
            contending = max(min(bases, _CONTENDING_BASES), bases / _CONTENDING_BASES)
            count = contending * (self.demand.step_count(low, high) + edges)
        return count * len(self._orders), _PRICINGS_PER_SEGMENT * self.demand.cells

    @cached_property
    def _orders(self) -> list[_Order]:
        """Two orders are tried, and the cheaper is kept: by the hosted bill per replica, and by the whole.

        The first suits pools that fill their replicas. The second suits pools that need less than one
        replica, since each of those takes a whole one all the same.
        """
        replicas = [pool.peak_rates.mean() / pool.large_fleet_rate for pool in self.demand.pools]
        bills = np.array([self.hosted_costs[pool.members].sum() for pool in self.demand.pools])
        savings = bills / replicas, bills
        # Rounding leaves equal values in the order given, whatever noise the volume puts in them.
        keys = ([-to_decimal(saving) for saving in each] for each in savings)
        return list(dict.fromkeys(tuple(sorted(self.demand.immediate, key=key.__getitem__)) for key in keys))

    @property
    def _has_one_pool(self) -> bool:
        """With one pool, which is immediate, the best base never shrinks as the volume grows."""
        return len(self.demand.pools) == len(self.demand.immediate) == 1

    def _shared_out(self, order: _Order, scale: Floats, groups: Floats) -> Floats:
        """A row for the scale that each workload sends away, and then two more rows.

        Those are the busy replicas, and the scale of deferred work that the idle ones can finish.
        """
        return self.demand.in_chunks(partial(self._share_out, order), scale, groups, passes=_SHARING_PASSES)

    def _share_out(self, order: _Order, scale: Floats, groups: Floats) -> Floats:
        demand = self.demand
        sent, busy = np.zeros((len(self.hosted_costs), len(scale))), np.zeros(len(scale))
        free = self.room(groups)[None, :]
        for index in order:
            pool = demand.pools[index]
            rates, served = pool.peak_rates[:, None] * scale, pool.safe_rates.served_by(free)
            excess = rates - served
            excess *= excess > served * ROUNDING_NOISE
            sent[pool.members] = pool.scales_sent(excess)
            if pool.is_curved:
                busy += pool.safe_rates.replicas_used_by(rates - excess).mean(axis=0) / pool.peak_factor
            else:
                busy += pool.busy_replicas(np.maximum(scale - excess.sum(axis=0) / pool.peak_rates.sum(), 0))
            if demand.deferred or index != order[-1]:
                free = np.maximum(free - pool.safe_rates.replicas_for(rates), 0)
        fits = demand.deferred_scale(np.broadcast_to(free, (demand.period, len(scale))))
        if demand.deferred_work:
            sent[demand.deferred_workloads] = left_over(scale, fits)
            busy += demand.deferred_work.busy_replicas(np.minimum(scale, fits))
        return np.vstack([sent, busy, fits])

    def _usage(self, order: _Order, scale: Floats, groups: Floats) -> FleetUsage:
        rows = self._shared_out(order, scale, groups)
        server_hours = groups * (self.group.servers * HOURS_PER_MONTH)
        return FleetUsage(server_hours, np.zeros_like(groups), self.group.server_hours(rows[-2]), rows[:-2])

    def _cut_where_hours_outgrow_the_base(self, low: float, high: float) -> tuple[Floats, Floats, Floats]:
        [pool] = self.demand.pools
        fewest, most = sorted(self.groups(np.array([low, high])))
        bases = np.arange(fewest, most + 1)
        with np.errstate(over="ignore"):
            outgrown = np.divide.outer(pool.safe_rates.served_by(self.room(bases)), pool.distinct_rates)
        common = np.tile(np.append([low, high], self._bends(low, high)), (len(bases), 1))
        edges = np.sort(np.hstack([common, np.clip(outgrown, low, high)]))
        return edges[:, :-1].ravel(), edges[:, 1:].ravel(), np.repeat(bases, edges.shape[1] - 1)

    def _cut_at_each_replica(self, low: float, high: float) -> tuple[Floats, Floats, Floats]:
        """Pair each segment with the bases that can be cheapest in it.

        A base's cost rises with volume. So one that costs more at the start of a run of segments than
        another does at the end cannot be the cheapest anywhere in the run.
        """
        start, end = cut(low, high, self.demand.steps(low, high), self._bends(low, high))
        if self.fixed_base is not None:
            return start, end, np.full(len(start), self.fixed_base)
        most = max(float(self.groups_for(self.demand.replicas(np.array([high])))[0]), self.smallest_base)
        bases = np.arange(self.smallest_base, most + 1)
        marks = np.append(start[::_SEGMENTS_PER_RUN], high)
        usage = self.usage(np.repeat(marks, len(bases)), np.tile(bases, len(marks)))
        costs = self.cost_of(usage).reshape(len(marks), -1)
        best_at_end = costs[1:].min(axis=1, keepdims=True)
        contends = np.minimum(costs[:-1], costs[1:]) <= best_at_end
        segment, base = np.nonzero(contends[np.arange(len(start)) // _SEGMENTS_PER_RUN])
        return start[segment], end[segment], bases[base]

    def _segments(self, order: _Order, start: Floats, end: Floats, groups: Floats) -> CostSegments:
        if self.demand.deferred:
            # The cost also bends where the deferred work outgrows the idle replicas.
            fits = self._shared_out(order, end, groups)[-1]
            bend = np.clip(fits, start, end)
            start, end, groups = np.append(start, bend), np.append(bend, end), np.tile(groups, 2)
        start, end, groups = (column[end > start] for column in (start, end, groups))
        # The cost can jump at a segment's start, so it is found there from the middle and the end.
        middle_cost, end_cost = (
            self.cost_of(self._usage(order, s, groups)) for s in ((start + end) / 2, end)
        )
        return CostSegments(start, end, 2 * middle_cost - end_cost, end_cost)
