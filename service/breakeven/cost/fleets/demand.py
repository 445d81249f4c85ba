"""How many replicas the workloads need in each hour, at any multiple of today's volume.

Arrays have one column for each multiple, called a scale, and one row for each hour of the period.
An immediate pool serves each hour's traffic in that hour, and a deferred pool's work may wait for idle
replicas.

GPUs that one pool does not need in some hour can serve another pool, and the model charges nothing for that
switch. Static batches must fill in time in the quietest hour, with all the peak's replicas taken to be
still running. That is cautious for `autoscale`, and can force a very small batch.
"""

from collections.abc import Callable, Sequence

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.budget import Budget
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.cost.fleets.deadlines import DeferredWork
from breakeven.cost.fleets.pool import TODAY, PoolDemand
from breakeven.cost.fleets.sized import SizedPool, reasons_of
from breakeven.cost.option import WorkloadMix
from breakeven.cost.work import CELLS_PER_UNIT
from breakeven.values import HOURS_PER_WEEK

_PERIODS = 1, 24, HOURS_PER_WEEK
_CHUNK_CELLS = 100_000
"""Arrays of this size stay in a processor's cache."""
_ARRAYS_IN_USE = 6
"""Pools and deadlines are worked through in turn, so about this many hourly arrays are in use at once."""


class Demand:
    """The needs of all the pools, over the shortest period that repeats: an hour, a day or a week."""

    def __init__(self, mix: WorkloadMix, sized: Sequence[SizedPool], budget: Budget) -> None:
        self.mix, self.sized = mix, sized
        week = np.array([member.hourly_rates for pool in sized for member in pool.members])
        self.period = next(hours for hours in _PERIODS if (week[:, hours:] == week[:, :-hours]).all())
        self.pools = [
            PoolDemand(pool.workload, pool.capacity.safe_rates, self.period, pool.members)
            for pool in sized
            if pool.capacity.safe_rates
        ]
        self.immediate = [index for index, pool in enumerate(self.pools) if not pool.wait_hours]
        self.deferred = [index for index, pool in enumerate(self.pools) if pool.wait_hours]
        self.deferred_workloads = [member for index in self.deferred for member in self.pools[index].members]
        self.is_curved = any(pool.is_curved for pool in self.pools)
        waiting = [self.pools[index] for index in self.deferred]
        self.deferred_work = DeferredWork(waiting) if waiting else None
        deadline_passes = self.deferred_work.passes if self.deferred_work else 0
        self.cells = self.period * (len(self.immediate) + 1 + deadline_passes)
        """The array cells that one scale takes, as a measure of work."""
        self._budget = budget

    def of(self, sized: Sequence[SizedPool]) -> "Demand":
        """The needs of other pools, in the same comparison."""
        return Demand(self.mix, sized, self._budget)

    @cached_property
    def replicas_today(self) -> float:
        return float(self.replicas(TODAY)[0])

    def in_chunks(self, compute: Callable[..., Floats], *columns: Floats, passes: int = 1) -> Floats:
        """Compute hourly arrays for a few scales at a time, and charge the budget for each pass over them."""
        size = max(_CHUNK_CELLS // min(self.cells, _ARRAYS_IN_USE * self.period), 1)
        results = []
        for start in range(0, max(len(columns[0]), 1), size):
            chunk = [column[start : start + size] for column in columns]
            self._budget.spend(len(chunk[0]) * self.cells * passes / CELLS_PER_UNIT)
            results.append(compute(*chunk))
        return np.concatenate(results, axis=-1)

    def immediate_replicas(self, scale: Floats) -> Floats:
        """The replicas that the immediate pools need together in each hour."""
        replicas = np.zeros((self.period, len(scale)))
        for index in self.immediate:
            replicas += self.pools[index].hourly_replicas(scale)
        return replicas

    def immediate_load(self) -> Floats:
        """By hour: the replicas that the immediate pools fill together today, before each is rounded up."""
        used = (self.pools[i].safe_rates.replicas_used_by(self.pools[i].peak_rates) for i in self.immediate)
        return sum(used, np.zeros(self.period))

    def deferred_load(self) -> float:
        """The replicas that the deferred pools fill today, at the lowest steady rates that are in time."""
        return sum(float(self.pools[index].replicas_used(TODAY)[0]) for index in self.deferred)

    def replicas(self, scale: Floats) -> Floats:
        """The fewest replicas, kept all month, that serve every peak and meet every deadline."""

        def fewest(scale: Floats) -> Floats:
            hourly = self.immediate_replicas(scale)
            peak: Floats = hourly.max(axis=0)
            return self.deferred_work.replicas_beside(hourly, scale) if self.deferred_work else peak

        return self.in_chunks(fewest, scale)

    def busy_replicas(self, scale: Floats) -> Floats:
        """The mean load of all the pools, counted in replicas at their safe load."""

        def together(scale: Floats) -> Floats:
            return sum((pool.busy_replicas(scale) for pool in self.pools), np.zeros(len(scale)))

        return self.in_chunks(together, scale) if self.is_curved else together(scale)

    def deferred_scale(self, idle: Floats) -> Floats:
        """The largest scale of the deferred work that these hourly idle replicas finish in time."""
        return self.deferred_work.scale_within(idle) if self.deferred_work else np.full(idle.shape[1], np.inf)

    def steps(self, low: float, high: float, first: int = 0, every: int = 1) -> Floats:
        """The scales at which an immediate pool fills exactly first + k × every replicas in some hour."""
        return np.concatenate([[], *(self.pools[i].steps(low, high, first, every) for i in self.immediate)])

    def step_count(self, low: float, high: float, every: int = 1) -> float:
        """About how many scales `steps` gives, without listing them."""
        count = 0.0
        for pool in (self.pools[index] for index in self.immediate):
            fewest, most = pool.safe_rates.replicas_used_by(np.outer([low, high], pool.distinct_rates))
            count += float((most - fewest).sum()) / every + len(pool.distinct_rates)
        return count

    def curvature(self) -> tuple[float, float]:
        """The most replicas by which the need lies below, and above, that at a large fleet's safe rates."""
        below, above = zip(*(pool.curvature() for pool in self.pools), strict=True)
        return sum(below), sum(above)


class SizedPools:
    """What one profile can do for all of the workloads, whatever its hardware costs."""

    def __init__(self, mix: WorkloadMix, pools: Sequence[SizedPool], budget: Budget) -> None:
        self.mix, self.pools = mix, pools
        self.reasons = reasons_of(mix, pools)
        self.demand = None if self.reasons else Demand(mix, pools, budget)
        errors = (pool.capacity.relative_error for pool in pools)
        self.relative_error = max((error for error in errors if error is not None), default=None)


def left_over(scale: Floats, done: Floats) -> Floats:
    """The scale of deferred work that remains when some has been done. Rounding noise is no remainder."""
    return np.where(scale * (1 - ROUNDING_NOISE) > done, scale - done, 0)
