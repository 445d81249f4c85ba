"""Fleets that keep a base of servers all month, and serve the rest of the traffic in another way.

Every base is tried for a small fleet. For a larger one, a coarse grid is tried and then refined. That can
narrowly miss the best base when there are several workloads, or when the safe rate depends on the pool's
size.
"""

from abc import abstractmethod

import numpy as np
from msgspec.structs import replace

from breakeven.arrays import Floats
from breakeven.cost.comparison import Option
from breakeven.cost.fleets.fleet import AS_GIVEN, Conditions
from breakeven.cost.fleets.piecewise import ApproximatedFleet
from breakeven.cost.fleets.pool import TODAY
from breakeven.values import HOURS_PER_WEEK

_ALL_BASES_UP_TO = 48
"""Trying this many bases takes about as long as the coarse-to-fine search of a large fleet."""
_BASES_PER_ROUND = 13
"""A round of that search keeps the two gaps around its best base, which is a sixth of the range."""
_MANY_CELLS, _BASES_PER_ROUND_OF_MANY, _ROUNDS_OF_MANY = 5 * HOURS_PER_WEEK, 7, 3
"""With five weekly workloads or more, the cost is smooth in the base, so shorter rounds will do."""
_SAME_BASE_WITHIN = 1e-12
"""Past 2^53 a float cannot step by one, so the search stops when its ends differ by this share."""


class FleetWithBase(ApproximatedFleet):
    """Its groups are those of the base: the cheapest number, unless `base_servers` fixes them."""

    @property
    @abstractmethod
    def smallest_base(self) -> float:
        """The fewest groups that the search may choose."""

    @property
    def fixed_base(self) -> float | None:
        given = self.terms.base_servers
        return None if given is None else given / self.group.servers

    @property
    def bases_tried(self) -> int:
        """About how many bases are priced for one scale."""
        if self.fixed_base is not None:
            return 1
        if self._has_many_cells:
            return _BASES_PER_ROUND_OF_MANY * _ROUNDS_OF_MANY
        at_twice_today = 2 * self.demand.replicas_today / self.group.replicas
        return int(np.clip(at_twice_today, _BASES_PER_ROUND, _ALL_BASES_UP_TO))

    def groups(self, scale: Floats, at: Conditions = AS_GIVEN) -> Floats:
        """Find the cheapest base: by trying each in a small fleet, and coarse to fine in a large one."""
        scale, *factors = np.broadcast_arrays(scale, *at)
        if self.fixed_base is not None:
            return np.full(len(scale), self.fixed_base)
        low = np.full(len(scale), self.smallest_base)
        high = np.maximum(super().groups(scale), low)
        most_tried = np.where(high - low < _ALL_BASES_UP_TO, _ALL_BASES_UP_TO, _BASES_PER_ROUND)
        if self._has_many_cells:
            most_tried = np.where(high - low < _BASES_PER_ROUND, _BASES_PER_ROUND, _BASES_PER_ROUND_OF_MANY)
        while (unsettled := np.flatnonzero(low < high)).size:
            # The bases to try for all the unsettled scales are laid end to end, and priced at once.
            span = high[unsettled] - low[unsettled]
            counts = np.minimum(span + 1, most_tried[unsettled]).astype(np.int64)
            firsts = np.cumsum(counts) - counts
            column, place = np.repeat(unsettled, counts), np.arange(counts.sum()) - np.repeat(firsts, counts)
            bases = low[column] + np.rint(place * np.repeat(span / (counts - 1), counts))
            tried = Conditions(*(factor[column] for factor in factors))
            costs = self.cost_of(self.usage(scale[column], bases, tried), tried)
            best = np.lexsort((costs, column))[firsts]
            settled = (counts > span) | (span < _SAME_BASE_WITHIN * high[unsettled])
            low[unsettled] = bases[np.where(settled, best, np.maximum(best - 1, firsts))]
            high[unsettled] = bases[np.where(settled, best, np.minimum(best + 1, firsts + counts - 1))]
        return low

    def described(self, option: Option) -> Option:
        return replace(option, base_servers=int(self.groups(TODAY)[0]) * self.group.servers)

    @property
    def _has_many_cells(self) -> bool:
        return self.demand.period * len(self.demand.pools) >= _MANY_CELLS

    def _scale_that_saturates(self, base: float) -> float:
        """From this scale on, any one pool could fill the whole base in each hour that it has traffic."""
        places = base * self.group.replicas
        return max(
            places * max(pool.safe_rates.per_replica) / float(pool.rates[pool.rates > 0].min())
            for pool in self.demand.pools
        )

    def _most_saved_from_sending(self, base: float) -> float:
        """A base saves no more than if it were always full of the traffic that is dearest to send."""
        saved_by_a_replica = (
            max(pool.safe_rates.per_replica) * pool.peak_factor * pool.sending_prices(self.hosted_costs).max()
            for pool in self.demand.pools
        )
        return base * self.group.replicas * self.demand.period * float(max(saved_by_a_replica))
