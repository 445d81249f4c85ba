"""What a fleet would roughly cost for many sets of workloads at once, from what each needs by itself.

It takes loads to add up, and leaves out the time that servers take to start, so it is seldom too high.
Sets have a row each, with a column for each workload: 1 if it moves, or more to scale its load, and else 0.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.cost.fleets.demand import Demand
from breakeven.cost.fleets.fleet import Fleet
from breakeven.cost.fleets.pool import TODAY, PoolDemand

_Sets = NDArray[np.bool_] | Floats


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
        self._waiting_loads = self.mean_loads * self._may_wait
        self._hourly_replicas = self._hourly_loads if is_shared else _whole(self._hourly_loads)
        self._peaks: dict[bytes, Floats] = {}

    def busiest_load(self, moved: NDArray[np.bool_]) -> float:
        """Of the work in one set that cannot wait."""
        return float((moved @ self._hourly_loads).max())

    def mix_changes(self, moved: NDArray[np.bool_]) -> bool:
        """Whether the proportions of one set's workloads differ from hour to hour."""
        return bool(np.linalg.matrix_rank(self._hourly_loads[moved]) > 1)

    def excess_of(self, real: Demand, moved: NDArray[np.bool_]) -> float:
        """The share by which one set's real demand is higher than its rough one."""
        hourly = real.immediate_load()
        return float(max(hourly.max(), hourly.mean() + real.deferred_load()) / self._peak(moved[None])[0] - 1)

    def _peak(self, sets: _Sets) -> Floats:
        """The replicas to keep all month, as a fraction.

        Work that may wait fills the idle ones, and needs at least those that it would alone.
        """
        if (key := sets.tobytes()) not in self._peaks:
            hourly = sets @ self._hourly_replicas
            filled = hourly.mean(axis=1) + sets @ self._waiting_loads
            alone = (sets * (self.peak_loads * self._may_wait)).max(axis=1)
            self._peaks[key] = np.max([hourly.max(axis=1), filled, alone], axis=0)
        return self._peaks[key]

    def costs(self, fleet: Fleet, sets: _Sets, hosted_costs: Floats | None = None) -> Floats:
        """`fleet` says how servers are run and priced. `hosted_costs` are by workload, for an overflow."""
        hour, _, busy = fleet.servers.monthly_prices
        groups = fleet.groups_for(_whole(self._peak(sets)))
        kept_all_month: Floats = hour * groups + busy * (sets @ self.mean_loads) / fleet.group.replicas
        if fleet.terms.scaling == "fixed":
            return kept_all_month
        if hosted_costs is None or not fleet.sends_away:
            rented = fleet.peak_servers or fleet.servers
            layers, prices = sets[None], np.array([rented.monthly_prices[0] / rented.group.replicas])
        else:
            # The base keeps the workloads that are dearest to send. A layer is the dearest few of a set, and
            # what the base cannot take of it costs the step in price down to the next workload.
            values = hosted_costs / (self._hourly_loads.mean(axis=1) + self._waiting_loads)
            dearest_first = np.sort(values)[::-1]
            layers, prices = (
                sets * (values >= dearest_first[:, None, None]),
                -np.diff(dearest_first, append=0),
            )
        return np.minimum(self._with_a_base(fleet, layers, prices, groups), kept_all_month)

    def _with_a_base(self, fleet: Fleet, layers: _Sets, prices: Floats, most: Floats) -> Floats:
        """A base of up to `most` groups is kept, and each layer pays its price for each replica beyond it.

        That cost is convex in the base, but for rounding up to whole servers, so bisection finds its least.
        """
        hourly = layers @ (self._hourly_loads if fleet.sends_away else self._hourly_replicas)
        steady = hourly.mean(axis=2) + layers @ self._waiting_loads

        def cost(base: Floats, *, rounds_up: bool = False) -> Floats:
            room = np.maximum(fleet.room(base), 0) if fleet.sends_away else fleet.room(base)
            excess = np.maximum(hourly - room[:, None], 0)
            if rounds_up and not (fleet.sends_away or fleet.sleeps):
                size = (fleet.peak_servers or fleet.servers).group.replicas
                excess = _whole(excess / size) * size
            beyond = np.maximum(excess.mean(axis=2), steady - room)
            total: Floats = fleet.servers.monthly_prices[0] * base + prices @ beyond
            return total

        low, high = np.zeros_like(most), most
        for _ in range(int(most.max()).bit_length()):
            middle = np.floor((low + high) / 2)
            is_enough = cost(middle) <= cost(middle + 1)
            low, high = (
                np.where(is_enough, low, np.minimum(middle + 1, high)),
                np.where(is_enough, middle, high),
            )
        lowest: Floats = np.min([cost(base, rounds_up=True) for base in (0 * low, low, low + 1)], axis=0)
        return lowest


def _whole(replicas: Floats) -> Floats:
    return np.ceil(replicas * (1 - ROUNDING_NOISE))
