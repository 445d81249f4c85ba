"""An autoscaled fleet whose last replicas stop when no request has come for a while."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.cost.comparison import Option
from breakeven.cost.fleets.autoscaled import AutoscaledFleet, mean_rise
from breakeven.cost.fleets.cold_starts import ColdStarts
from breakeven.cost.fleets.fleet import AS_GIVEN, Conditions, CostBounds, FleetUsage
from breakeven.cost.fleets.piecewise import ApproximatedFleet
from breakeven.values import Notice


class ServerlessFleet(ApproximatedFleet, AutoscaledFleet):
    """Each pool's first replica sleeps and wakes with its own requests. The others scale by the hour.

    Spares never sleep, so a fleet with a spare has no cold start.
    """

    sleeps = True

    @property
    def cells_per_scale(self) -> float:
        return self.demand.cells * self._passes

    @cached_property
    def least_scale(self) -> float:
        """Less traffic has more cold starts, which may then break an SLO that holds today."""
        return 0 if self.spares else max((c.least_volume() for c in self._cold_starts.values()), default=0)

    def reasons(self) -> Iterator[Notice]:
        if not self.spares:
            for cold_starts in self._cold_starts.values():
                yield from cold_starts.reasons(self.demand.mix)

    def usage(self, scale: Floats, groups: Floats, at: Conditions = AS_GIVEN) -> FleetUsage:
        columns = np.broadcast_arrays(scale, scale * at.throughput)
        return self._usage(columns[0], *self.demand.in_chunks(self._rows, *columns, passes=self._passes))

    def cost_bounds(self) -> CostBounds:
        """Sleep saves at most the groups of the pools' first replicas, and their starts."""
        bounds, (running, starting, _) = super().cost_bounds(), self.servers.monthly_prices
        first_groups = np.ceil(len(self.demand.immediate) / self.group.replicas)
        return bounds._replace(
            floor=bounds.floor - first_groups * (running + starting),
            ceiling=bounds.ceiling + first_groups * (running + starting),
        )

    def described(self, option: Option) -> Option:
        cold = sum(each.share() * each.rates.mean() for each in self._cold_starts.values())
        share = 0 if self.spares else cold / self.demand.mix.requests_per_s
        return replace(option, cold_start_share=round(float(share), 6))

    @cached_property
    def _cold_starts(self) -> dict[int, ColdStarts]:
        demand = self.demand
        return {i: ColdStarts(demand.sized[i], self.terms, demand.period) for i in demand.immediate}

    @property
    def _passes(self) -> int:
        return 2 + min(len(self.demand.immediate), self.group.replicas)

    def _rows(self, scale: Floats, volume: Floats) -> Floats:
        """Three rows: the mean groups, the groups started in an hour, and the deferred scale that is done."""
        demand = self.demand
        replicas, beyond_first = np.zeros((2, demand.period, len(scale)))
        awake = []
        for index, cold_starts in self._cold_starts.items():
            needed = demand.pools[index].hourly_replicas(scale)
            replicas += needed
            beyond_first += np.maximum(needed - 1, 0)
            awake.append(cold_starts.paid_share(volume))
        paid = _mean_groups(beyond_first + self.spares, awake, self.group.replicas)
        # A first replica's start is its cold start, which its paid share includes.
        starts = mean_rise(self.groups_for(beyond_first + len(awake)))
        idle = (self.room(self.groups_for(replicas)) - replicas) * np.prod(awake, axis=0)
        return np.array(
            [paid.mean(axis=0), starts, demand.deferred_scale(idle) if demand.deferred else scale]
        )


def _mean_groups(steady: Floats, awake: list[Floats], per_group: int) -> Floats:
    """The mean of ⌈(steady + X) / per_group⌉, where X counts replicas that are awake with these chances.

    That is (steady + mean of X + mean empty places) / per_group. The empty places depend only on
    X modulo per_group, whose distribution is built up one independent replica at a time.
    """
    chances = np.zeros((min(len(awake) + 1, per_group), *steady.shape))
    chances[0] = 1
    for chance in awake:
        chances += (np.roll(chances, 1, axis=0) - chances) * chance
    empty = sum(chance * np.mod(-steady - count, per_group) for count, chance in enumerate(chances))
    mean: Floats = (steady + sum(awake) + empty) / per_group
    return mean
