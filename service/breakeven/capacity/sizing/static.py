"""The choice of a size for static batches, which miss an SLO both when overloaded and when slow to fill."""

import bisect
from collections.abc import Iterable

import numpy as np

from breakeven.capacity.safe_rates import replicas_for
from breakeven.capacity.simulation.simulator import Load
from breakeven.capacity.sizing.rate_search import (
    COARSE_STRIDE,
    SAFETY_MARGIN,
    Bracket,
    Checker,
    RateGrid,
    RateSearch,
    find_bracket,
)
from breakeven.capacity.sizing.size_search import Choice, SizeSearch
from breakeven.values import MAX_REPLICAS

_DESCENT = (0, 1, 2, 3, 4, 6, 8, 12, 16, 32, 1000)
"""The coarse strides below the highest rate to try in turn. They are closest where most SLOs give way."""

_CLEAR_RISE = 0.1
_NEAR_MISS = 1
"""A dip in the excess that stays above this between coarse rates does not reach 0 at finer ones."""

_CLIMBING_RATIO = 1.6
"""The safe rate rises and falls once with the size, so the first sizes to try can be far apart."""

_WINDOW_SHARES = (1, 0.7, 0.4)
"""With a window, the slowest rate is at or somewhat below the one that fills a batch just as it closes."""

_SINGLE_STEPS = 8
"""After this many smaller sizes have each filled too slowly, the size is halved at each further step."""


class StaticRateSearch(RateSearch):
    def _rough_bracket(self, size: int, replicas: int, grid: RateGrid, check: Checker) -> Bracket:
        """Descend to the first rate that meets the SLO, which may be only in a dip between two
        coarse ones."""
        if size == 1:
            return super()._rough_bracket(size, replicas, grid, check)
        has_window = self._simulator.replica.max_wait_ms is not None
        closest = grid.last
        for strides in _DESCENT:
            at = max(grid.first, grid.last - strides * COARSE_STRIDE)
            closest = min(closest, at, key=lambda index: check(index).excess)
            past_the_dip = check(at).excess > check(closest).excess + _CLEAR_RISE
            if check(at).met or (past_the_dip and not has_window):
                break
        stride = COARSE_STRIDE
        while stride > COARSE_STRIDE // 4 and 0 < check(closest).excess < _NEAR_MISS:
            stride //= 2
            near = (closest, min(grid.last, closest + stride), max(grid.first, closest - stride))
            closest = min(near, key=lambda index: check(index).excess)
        return (
            find_bracket(grid, check, closest, stride)
            if check(closest).met
            else Bracket(None, closest, stride)
        )


class StaticSizeSearch(SizeSearch):
    """A larger batch waits longer to fill, so only the sizes that gain capacity are of any use."""

    def holds_at_any_volume(self) -> bool:
        """Every rate up to the best needs some size, and gaps between sizes open first at either end."""
        if self.replica.slo is None or not self.sizes.all:
            return True
        if not self.fleets.are_alike or not self.best.rate:
            return self.fleets.are_alike
        sizes = [size for size in self.sizes.gaining_capacity if size <= self.best.batch_size]
        pairs = (pair for pair in (sizes[:2], sizes[-2:]) if len(pair) == 2)
        return all(
            (rate := self.fleets.exact(smaller).rate) and self._fills(larger, rate, 1)
            for smaller, larger in pairs
        )

    @property
    def _size_of_most_capacity(self) -> int:
        return self.sizes.gaining_capacity[-1]

    def _contenders(self) -> Iterable[int]:
        sizes, slo = self.sizes.gaining_capacity, self.replica.slo
        if slo and slo.latency_ms and self.replica.max_wait_ms is None:
            # A batch of mean lengths that takes twice the limit leaves no doubt.
            task_ms = (
                self.replica.timing.latency_ms(np.array(sizes, dtype=float))
                * self.replica.workload.calls_per_task
            )
            sizes = sizes[: max(1, int(np.count_nonzero(task_ms <= 2 * slo.latency_ms)))]
        return self._climb(sizes, _CLIMBING_RATIO, self.sizes.shown) or {sizes[0]}

    def _rough_rate(self, size: int) -> float:
        """A size counts only if its batches still fill in the quietest hour."""
        found = self.fleets.rough(size)
        is_flat = self.replica.traffic.quiet_share == 1
        return (
            found.rate if found.replicas and (is_flat or self._fills(size, found.rate, found.replicas)) else 0
        )

    def _choose_fewest(self) -> Choice | None:
        """Thin traffic cannot fill the best size's batches, and then needs a smaller size on more
        replicas."""
        fleet, attempts = self.best, 0
        if fleet.replicas and fleet.replicas > MAX_REPLICAS:
            return self._choice(fleet.batch_size, fleet.replicas, self.sizes.ceiling_name)
        while True:
            size = fleet.batch_size
            if fleet.replicas and fleet.replicas <= MAX_REPLICAS:
                size = self._preferred_size(fleet.replicas, size)
                if self._serves(size, fleet.replicas):
                    return self._choice(size, fleet.replicas, "fill_time" if attempts else self._limit(size))
            at, attempts = self.sizes.gaining_capacity.index(size), attempts + 1
            if at == 0:
                replicas = fleet.replicas and self._first_confirmed(size, fleet.replicas)
                return self._choice(size, replicas, "fill_time") if replicas else None
            fleet = self.fleets.exact(
                self.sizes.gaining_capacity[at - 1 if attempts <= _SINGLE_STEPS else at // 2]
            )

    def _choose_on(self, replicas: int) -> Choice | None:
        """Safe rates keep a margin, so a fleet that is too small for them may still meet the SLO."""
        sizes = [size for size in self.sizes.carrying(self.peak / replicas) if size in self.sizes.shown]
        sizes.insert(0, self.best.batch_size)
        if self.best.fits(replicas):
            sizes.insert(0, self._preferred_size(replicas, self.best.batch_size))
        size = next((size for size in sizes if self._serves(size, replicas)), None)
        return self._choice(size, replicas, self._limit(size)) if size else None

    def _preferred_size(self, replicas: int, fitting: int) -> int:
        """Offline work takes the cheapest size, and other work the smallest, whose batches fill soonest."""
        if self.replica.workload.volume.is_offline and fitting == self.best.batch_size:
            size = self._levelled_size(replicas)
            if size in self.sizes.gaining_capacity and self._serves(size, replicas):
                return size
        carrying = set(self.sizes.carrying(self.peak / replicas))
        sizes = [size for size in self.sizes.gaining_capacity if size < fitting and size in carrying]
        if sizes and self.fleets.exact(sizes[0]).fits(replicas):
            return sizes[0]
        at = bisect.bisect_left(sizes, True, key=lambda size: self.fleets.exact(size).fits(replicas))
        return sizes[at] if at < len(sizes) else fitting

    def _serves(self, size: int, replicas: int, *, rough: bool = False) -> bool:
        return super()._serves(size, replicas, rough=rough) and self._fills(
            size, self.peak / replicas, replicas, rough=rough
        )

    def _first_confirmed(self, size: int, replicas: int, *, rough: bool = False) -> int | None:
        """More replicas slow the filling, until there are so many that a window starts every batch early."""
        if size == 1:
            return super()._first_confirmed(size, replicas, rough=rough)
        if replicas <= MAX_REPLICAS and self._serves(size, replicas, rough=rough):
            return replicas
        if not self.replica.max_wait_ms:
            return (
                None
                if self.replica.max_wait_ms is None
                else super()._first_confirmed(size, replicas, rough=rough)
            )
        too_slow = min(self.peak / replicas, 1000 * size / self.replica.max_wait_ms)
        trickle = self.rates.highest(size, replicas, below=too_slow / SAFETY_MARGIN).rate
        return (
            super()._first_confirmed(size, replicas_for(self.peak, trickle), rough=rough) if trickle else None
        )

    def _fills(self, size: int, rate: float, replicas: int, *, rough: bool = False) -> bool:
        """Whether a replica that peaks at this rate also meets the SLO in every quieter hour."""
        if self.replica.slo is None or size == 1:
            return True
        quietest = rate * self.replica.traffic.quiet_share / SAFETY_MARGIN
        window_ms = self.replica.max_wait_ms
        slowest = [1000 * size / window_ms * share for share in _WINDOW_SHARES] if window_ms else []
        rates = [quietest, *(each for each in slowest if quietest < each < rate)]
        return all(self.simulator.check(Load(size, each, replicas), rough=rough).met for each in rates)

    def _limit(self, size: int) -> str:
        if size == self.sizes.all[-1]:
            return self.sizes.ceiling_name
        if size < self.best.batch_size:
            return "throughput" if self.replica.workload.volume.is_offline else "load"
        larger = [other for other in self.sizes.gaining_capacity if other > size]
        if not larger:
            return "throughput"
        found = self.fleets.rough(larger[0])
        if found.rate and not self._rough_rate(larger[0]):
            return "fill_time"
        return self.best.found.limited_by or found.found.limited_by or "throughput"
