"""What a fleet would roughly cost for many sets of workloads at once, from what each needs by itself.

It takes loads to add up, and leaves out the time that servers take to start, so it is seldom too high.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.cost.fleets.fleet import Fleet
from breakeven.cost.fleets.pool import TODAY, PoolDemand

_Sets = NDArray[np.bool_]
"""A row for each set, and a column for each workload."""


class RoughDemand:
    """Loads are counted in replicas at their safe rate."""

    def __init__(self, pools: Sequence[PoolDemand], *, is_shared: bool) -> None:
        """There is a pool for each workload. Unless they share replicas, each takes whole ones."""
        period = max(len(pool.peak_rates) for pool in pools)
        self.mean_loads = np.array([pool.busy_replicas(TODAY)[0] for pool in pools])
        self.peak_loads = np.array([pool.replicas_used(TODAY)[0] for pool in pools])
        self._may_wait = np.array([bool(pool.wait_hours) for pool in pools])
        loads = np.array(
            [np.resize(pool.safe_rates.replicas_used_by(pool.peak_rates), period) for pool in pools]
        )
        self._hourly_loads = loads * ~self._may_wait[:, None]
        self._hourly_replicas = self._hourly_loads if is_shared else _whole(self._hourly_loads)
        self._peaks: dict[bytes, Floats] = {}

    def costs(self, fleet: Fleet, sets: _Sets, hosted_costs: Floats | None = None) -> Floats:
        """`fleet` says how servers are run and priced. `hosted_costs` are by workload, for an overflow."""
        hour, _, busy = fleet.servers.monthly_prices
        energy = busy * (sets @ self.mean_loads) / fleet.group.replicas
        kept_all_month: Floats = hour * fleet.groups_for(self._peak(sets)) + energy
        if fleet.terms.scaling == "fixed":
            return kept_all_month
        if hosted_costs is None or not fleet.sends_away:
            rented = fleet.peak_servers or fleet.servers
            prices = np.full(len(sets), rented.monthly_prices[0] / rented.group.replicas)
        else:
            prices = np.where(sets, hosted_costs / self.mean_loads, np.inf).min(axis=1)
        return np.minimum(self._with_a_base(fleet, sets, prices), kept_all_month)

    def _peak(self, sets: _Sets) -> Floats:
        """Work that may wait fills the idle replicas, and needs at least those that it would alone."""
        if (key := sets.tobytes()) not in self._peaks:
            hourly, waiting = sets @ self._hourly_replicas, sets & self._may_wait
            filled = hourly.mean(axis=1) + waiting @ self.mean_loads
            self._peaks[key] = _whole(
                np.max([hourly.max(axis=1), filled, (waiting * self.peak_loads).max(axis=1)], axis=0)
            )
        return self._peaks[key]

    def _with_a_base(self, fleet: Fleet, sets: _Sets, prices: Floats) -> Floats:
        """A base is kept all month, and what it cannot take costs `prices` for a replica's month.

        One more replica in the base pays if it is used in over (its price / that price) of the hours.
        """
        hour, per_group = fleet.servers.monthly_prices[0], fleet.group.replicas
        hourly = np.sort(sets @ (self._hourly_loads if fleet.sends_away else self._hourly_replicas), axis=1)
        idle_share = np.clip(1 - hour / per_group / np.maximum(prices, ROUNDING_NOISE), 0, 1)
        worth_keeping = hourly[np.arange(len(sets)), (idle_share * (hourly.shape[1] - 1)).astype(int)]
        more, waiting = fleet.groups_for(_whole(worth_keeping)), (sets & self._may_wait) @ self.mean_loads
        costs = []
        for base in (
            np.zeros(len(sets)),
            np.maximum(more - 1, 0),
            more,
            fleet.groups_for(_whole(hourly.mean(axis=1) + waiting)),
        ):
            excess = np.maximum(hourly - fleet.room(base)[:, None], 0)
            if not fleet.sends_away and not fleet.sleeps:
                size = (fleet.peak_servers or fleet.servers).group.replicas
                excess = _whole(excess / size) * size
            beyond = np.maximum(excess.mean(axis=1), hourly.mean(axis=1) + waiting - fleet.room(base))
            costs.append(hour * base + prices * beyond)
        lowest: Floats = np.min(costs, axis=0)
        return lowest


def _whole(replicas: Floats) -> Floats:
    return np.ceil(replicas * (1 - ROUNDING_NOISE))
