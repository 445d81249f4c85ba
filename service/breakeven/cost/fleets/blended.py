"""A base of servers that is kept all month, under a peak that is rented by the hour."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.cost.fleets.autoscaled import AutoscaledFleet, mean_rise
from breakeven.cost.fleets.base import FleetWithBase
from breakeven.cost.fleets.demand import left_over
from breakeven.cost.fleets.fleet import AS_GIVEN, Conditions, CostBounds, FleetUsage, RentedPeak
from breakeven.cost.fleets.pool import PoolDemand
from breakeven.cost.option import Factor
from breakeven.values import HOURS_PER_MONTH

_PASSES, _PASSES_WHEN_SENDING = 2, 30
"""Pricing one base takes this many times as long as counting the replicas that the pools need."""


class _Need(NamedTuple):
    """What an immediate pool asks for, by hour and scale."""

    pool: PoolDemand
    rates: Floats
    replicas: Floats


class _Served(NamedTuple):
    """What the immediate pools make of some rented groups. All but `sent` are by hour and scale."""

    rented: Floats
    load: Floats
    idle: Floats
    sending_cost: Floats
    sent: Floats


class BlendedFleet(FleetWithBase):
    """The base takes the spares and the first replicas of each hour. Deferred work fills what is idle.

    With `overflow_to`, each hour rents only the servers that cost less than sending their traffic away.
    That choice is blind to the cost of starts, so it is kept only if its month is cheaper than one that
    always rents, and than one that never does.
    """

    @property
    def smallest_base(self) -> float:
        return 0

    @property
    def cells_per_scale(self) -> float:
        return self.demand.cells * self._passes * self.bases_tried

    def usage(self, scale: Floats, groups: Floats, at: Conditions = AS_GIVEN) -> FleetUsage:
        scale, groups, hardware, hosted = np.broadcast_arrays(scale, groups, at.hardware, at.hosted)
        rows = self.demand.in_chunks(
            self._cheapest_plan, scale, groups, hardware, hosted, passes=self._passes
        )
        return self._usage_from(rows, groups)

    def cost_of(self, usage: FleetUsage, at: Conditions = AS_GIVEN, paid: Factor | None = None) -> Floats:
        assert usage.rented is not None
        rent = self._peak.servers.cost(*usage.rented[:3], at.hardware)
        return super().cost_of(usage, at, paid) + rent

    def utilization(self, usage: FleetUsage) -> float:
        assert usage.rented is not None
        base, peak = (group.replicas / group.servers for group in (self.group, self._peak.group))
        paid_for = usage.server_hours[0] * base + usage.rented.server_hours[0] * peak
        busy = usage.busy_hours[0] * base + usage.rented.busy_hours[0] * peak
        return float(busy / paid_for) if paid_for else 0

    def working_places(self, groups: Floats, usage: FleetUsage) -> int:
        assert usage.rented is not None
        rented = usage.rented.servers[0] / self._peak.group.servers * self._peak.group.replicas
        return int(self.room(groups)[0] + rented)

    def cost_bounds(self) -> CostBounds:
        """Rounding and curved safe rates move a few replicas, each worth at most the dearer kind of server.

        A fixed base is lost in a vast fleet. It adds its own cost, and saves at most the rent of as many.
        """
        peak, demand, base = self._peak, self.demand, self.fixed_base or 0
        vast = np.array([self._vast_scale])
        usage = self.usage(vast, self.groups(vast) - base)
        slope = float(self.cost_of(usage)[0] / vast[0])
        rent = sum(peak.servers.monthly_prices) / peak.group.replicas
        dearer = max(rent, sum(self.servers.monthly_prices) / self.group.replicas)
        rounding = len(demand.pools) + self.group.replicas + peak.group.replicas
        fewer, more = demand.curvature()
        running, _, busy = self.servers.monthly_prices
        floor = base * (running - self.group.replicas * rent) - fewer * dearer
        ceiling = base * (running + busy) + (self.spares + rounding + more + fewer) * dearer
        if usage.sent.min() < vast[0] * (1 - ROUNDING_NOISE):
            return CostBounds(slope, floor - (rounding + more) * dearer, ceiling)
        # No full server beats the host. A part-filled one cannot either, so rounding saves nothing.
        is_straight = self.fixed_base is not None and not demand.is_curved
        straight_from = self._scale_that_saturates(base + 1) if is_straight else np.inf
        return CostBounds(slope, floor, ceiling, straight_from)

    @cached_property
    def _peak(self) -> AutoscaledFleet:
        assert self.peak_servers is not None, "a blend without peak_hardware is refused"
        return AutoscaledFleet(self.demand, self.terms, self.peak_servers, None, np.empty(0))

    @property
    def _passes(self) -> int:
        return _PASSES_WHEN_SENDING if self.sends_away else _PASSES

    @property
    def replicas_between_steps(self) -> int:
        """With one pool, only a replica that may open a group of either kind is a step in the cost."""
        return math.gcd(self.group.replicas, self._peak.group.replicas) if len(self.demand.pools) == 1 else 1

    @cached_property
    def _immediate_pools(self) -> list[PoolDemand]:
        """Those whose replicas save most come first."""
        pools = [self.demand.pools[index] for index in self.demand.immediate]
        if self.sends_away:
            pools.sort(key=lambda p: -p.large_fleet_rate * float(p.sending_prices(self.hosted_costs).max()))
        return pools

    def _usage_from(self, rows: Floats, groups: Floats) -> FleetUsage:
        """The rows are those of a `RentedPeak`, the base's busy hours, and what each workload sends."""
        server_hours = groups * (self.group.servers * HOURS_PER_MONTH)
        return FleetUsage(server_hours, np.zeros_like(groups), rows[4], rows[5:], RentedPeak(*rows[:4]))

    def _cheapest_plan(self, scale: Floats, groups: Floats, hardware: Floats, hosted: Floats) -> Floats:
        at = Conditions(hardware, hosted)
        first, *others = (
            rows
            for served in self._ways_to_rent(scale, groups, at)
            for rows in self._plans(served, scale, groups)
        )
        if not others:
            return first
        plans = np.array([first, *others])
        costs = [self.cost_of(self._usage_from(rows, groups), at) for rows in plans]
        cheapest: Floats = plans[np.argmin(costs, axis=0), :, np.arange(len(scale))].T
        return cheapest

    def _ways_to_rent(self, scale: Floats, groups: Floats, at: Conditions) -> Iterator[_Served]:
        room, per_group = self.room(groups), self._peak.group.replicas
        nothing = np.zeros((self.demand.period, len(scale)))
        rates = [np.outer(pool.peak_rates, scale) for pool in self._immediate_pools]
        needs = [
            _Need(pool, each, pool.safe_rates.replicas_for(each))
            for pool, each in zip(self._immediate_pools, rates, strict=True)
        ]

        def rented_for(replicas: Floats) -> Floats:
            return np.ceil(np.maximum(replicas - room, 0) / per_group)

        needed = sum((need.replicas for need in needs), nothing)
        load = sum((n.pool.safe_rates.replicas_used_by(n.rates) / n.pool.peak_factor for n in needs), nothing)
        enough, unsent = rented_for(needed), np.zeros((len(self.demand.mix.workloads), len(scale)))
        yield _Served(enough, load, room + enough * per_group - needed, nothing, unsent)
        if not self.sends_away:
            return

        rent = self._peak.servers.monthly_prices[0] / self.demand.period * at.hardware
        wanted = [self._worth_renting(need, rent / per_group, at.hosted) for need in needs]

        def serving(rented: Floats) -> _Served:
            return self._shared_out(needs, wanted, rented, room + rented * per_group)

        fewest, upper = rented_for(nothing), rented_for(sum(wanted, nothing))
        lower = np.maximum(upper - 1, fewest)
        saved = (serving(lower).sending_cost - serving(upper).sending_cost) * at.hosted
        yield serving(np.where(saved >= rent, upper, lower))
        yield serving(fewest)

    def _worth_renting(self, need: _Need, rent_per_replica: Factor, hosted: Factor) -> Floats:
        """The replicas to rent in each hour: all that the pool needs, only the full ones, or none.

        Each full replica saves about the same in hosted bills for the same rent, so either all of them pay
        or none does. Only the last one, which is part-filled, saves less and needs a decision of its own.
        """
        prices = need.pool.sending_prices(self.hosted_costs)[:, None] * hosted
        full = np.maximum(need.replicas - 1, 0)
        gain_of_full = need.pool.safe_rates.served_by(full) * prices - full * rent_per_replica
        gain_of_all = need.rates * prices - need.replicas * rent_per_replica
        return np.where(gain_of_all >= np.maximum(gain_of_full, 0), need.replicas, full * (gain_of_full > 0))

    def _shared_out(self, needs: list[_Need], wanted: list[Floats], rented: Floats, free: Floats) -> _Served:
        """Each pool takes the replicas that are worth their rent. The rest go where they save most."""
        firsts = []
        for replicas in wanted:
            firsts.append(np.minimum(replicas, free))
            free = free - firsts[-1]
        seconds = self._rest_shared_out(needs, firsts, free)
        load, sending_cost = np.zeros((2, *free.shape))
        sent = np.zeros((len(self.hosted_costs), free.shape[1]))
        for (pool, rates, replicas), first, second in zip(needs, firsts, seconds, strict=True):
            free = free - second
            excess = (rates - pool.safe_rates.served_by(first + second)) * (first + second < replicas)
            load += pool.safe_rates.replicas_used_by(rates - excess) / pool.peak_factor
            sending_cost += excess * pool.sending_prices(self.hosted_costs)[:, None]
            sent[pool.members] = pool.scales_sent(excess)
        return _Served(rented, load, free, sending_cost, sent)

    def _rest_shared_out(self, needs: list[_Need], firsts: list[Floats], free: Floats) -> Floats:
        """By pool, the free replicas that it takes, in the order of what one saves in that hour."""
        lacking = np.array([need.replicas - first for need, first in zip(needs, firsts, strict=True)])
        if len(needs) < 2:
            return np.minimum(lacking, free) if needs else lacking
        unserved_costs = [
            (rates - pool.safe_rates.served_by(first)) * pool.sending_prices(self.hosted_costs)[:, None]
            for (pool, rates, _), first in zip(needs, firsts, strict=True)
        ]
        order = np.argsort(-np.array(unserved_costs) / np.maximum(lacking, 1), axis=0)
        in_order = np.take_along_axis(lacking, order, axis=0)
        taken = np.clip(free - (np.cumsum(in_order, axis=0) - in_order), 0, in_order)
        np.put_along_axis(lacking, order, taken, axis=0)
        return lacking

    def _plans(self, served: _Served, scale: Floats, groups: Floats) -> Iterator[Floats]:
        """Deferred work that finds no idle place runs on more rented servers, or else is sent away."""
        demand, peak, work = self.demand, self._peak, self.demand.deferred_work
        done = demand.deferred_scale(served.idle) if work else scale
        places = groups * self.group.replicas
        busy_on_base = np.minimum(served.load, places).mean(axis=0)
        if work:
            busy_on_base = np.minimum(busy_on_base + work.busy_replicas(np.minimum(scale, done)), places)
        for kept in [scale, np.minimum(scale, done)] if work and self.sends_away else [scale]:
            busy = served.load.mean(axis=0) + (work.busy_replicas(kept) if work else 0)
            sent = served.sent.copy()
            sent[demand.deferred_workloads] = left_over(scale, kept)
            yield np.vstack(
                [
                    *peak.hours_and_starts(kept, served.rented.mean(axis=0), mean_rise(served.rented), done),
                    peak.group.server_hours(busy - busy_on_base),
                    peak.most_groups(served.rented, kept, done) * peak.group.servers,
                    self.group.server_hours(busy_on_base),
                    sent,
                ]
            )
