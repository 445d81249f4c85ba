"""The choice of a batch size and a number of replicas."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from breakeven.capacity.kernels import Ints
from breakeven.capacity.rates import MARGIN, Edge, RateSearch, replicas_for
from breakeven.capacity.replica import Replica
from breakeven.capacity.traffic import TracedTraffic
from breakeven.values import MAX_REPLICAS

_LEVEL = 0.99
"""A rate has levelled off at this share of its best, if that comes well before the size with the best."""

_WELL_BEFORE = 0.75


@dataclass(frozen=True)
class Choice:
    batch_size: int
    replicas: int
    safe_rate: float
    limited_by: str


class Sizing:
    """One question: which of the allowed sizes, on how many replicas?"""

    def __init__(
        self,
        replica: Replica,
        *,
        replicas: int | None = None,
        batch_sizes: Sequence[int] | None = None,
        max_utilization: float,
        extrapolate: bool,
    ) -> None:
        self.replica, self.replicas, self.extrapolate = replica, replicas, extrapolate
        self.rates = RateSearch(replica, max_utilization, replicas)
        self.peak = self.rates.peak
        ceilings = dict(replica.ceilings)
        if replica.timing.measured_up_to and not extrapolate:
            ceilings["measured_range"] = replica.timing.measured_up_to
        self.ceiling = min(ceilings, key=ceilings.__getitem__)
        self.largest = ceilings[self.ceiling]
        asked = np.unique(batch_sizes) if batch_sizes else replica.sizes
        self.runnable: Ints = asked[asked <= self.largest]
        if batch_sizes and asked[-1] < self.largest:
            self.ceiling = "batch_sizes"
        self.allowed = self.runnable
        if replica.slo and replica.slo.tpot_ms and replica.full_tpot_ms is not None:
            too_slow = replica.full_tpot_ms[self.runnable - 1] > replica.slo.tpot_ms * (1 + 1e-9)
            if too_slow.any():
                self.allowed, self.ceiling = self.runnable[: too_slow.argmax()], "tpot"

    @cached_property
    def quiet_share(self) -> float:
        """The quietest hour with any traffic, over the peak. A trace's runs hold its quiet hours already."""
        workload = self.replica.workload
        if isinstance(self.replica.traffic, TracedTraffic):
            return 1
        return min(1, min(rate for rate in workload.hourly_rates if rate > 0) / self.peak)

    @cached_property
    def best(self) -> Edge:
        """The size with the highest safe rate."""
        if self.replica.static and self.replica.slo:
            return self._best_static()
        edge = self.rates.highest(self._useful[-1])
        return edge if edge.verdict is None or not edge.rate else self._best_continuous(edge)

    def fullest(self, choice: Choice) -> Edge:
        """The highest safe rate that still calls for the chosen replicas, with its size."""
        if self.best.rate > choice.safe_rate and replicas_for(self.peak, self.best.rate) == choice.replicas:
            return self.best
        return Edge(choice.batch_size, choice.safe_rate)

    def holds_at_any_volume(self) -> bool:
        """Static batches need a size for every rate up to the best, and gaps open first at either end."""
        replica = self.replica
        if replica.slo is None or not len(self.allowed):
            return True
        if not replica.traffic.poisson or not replica.static:
            return replica.traffic.poisson
        if not self.best.rate:
            return True
        sizes = self._useful[: self._useful.index(self.best.batch_size) + 1]
        neighbours = (pair for pair in (sizes[:2], sizes[-2:]) if len(pair) == 2)
        return all(
            self.rates.lowest(self.rates.highest(larger))
            <= self.rates.highest(smaller).rate * self.quiet_share
            for smaller, larger in neighbours
        )

    def unfixed(self) -> "Sizing":
        """The same question, with the number of replicas left open."""
        sizes, utilization = self.runnable.tolist(), self.rates.max_utilization
        return Sizing(
            self.replica, batch_sizes=sizes, max_utilization=utilization, extrapolate=self.extrapolate
        )

    def choose(self) -> Choice | None:
        if not len(self.allowed):
            return None
        choice = self._choose_static() if self.replica.static else self._choose(self.best)
        if choice is None:
            return self._try_directly(self.replicas or 1)
        return self._confirm(choice)

    @cached_property
    def _useful(self) -> list[int]:
        """The allowed sizes that have more capacity than every smaller one, up to where it levels off."""
        sizes, capacities = self.allowed, self.replica.capacities[self.allowed - 1]
        if not len(sizes):
            return []
        gains = np.r_[True, capacities[1:] > np.maximum.accumulate(capacities)[:-1] * (1 + 1e-9)]
        sizes, capacities = sizes[gains], capacities[gains]
        level = int(np.argmax(capacities >= _LEVEL * capacities[-1]))
        useful: list[int] = (
            sizes[: level + 1] if sizes[level] <= _WELL_BEFORE * sizes[-1] else sizes
        ).tolist()
        return useful

    def _carrying(self, rate: float) -> list[int]:
        """The useful sizes with the capacity for this rate."""
        at = bisect.bisect_left(self._useful, rate * (1 - 1e-9), key=self.rates.allowed_rate)
        return self._useful[at:]

    def _best_continuous(self, largest: Edge) -> Edge:
        """The SLO binds at the largest size. A smaller one can do better, by keeping each request fast."""
        assert largest.verdict is not None
        sizes = self._carrying(largest.rate)
        sizes = sizes[: bisect.bisect_left(sizes, largest.verdict.busiest) + 1]
        best = largest
        if sizes[-1] < largest.batch_size:  # the batch never fills, so the rate has levelled off
            best = largest._replace(batch_size=sizes[-1])
            if not self.rates.verdict(sizes[-1], largest.rate).met:
                best = max(largest, self.rates.highest(sizes[-1]), key=lambda edge: edge.rate)
        if largest.verdict.part not in ("tpot", "latency"):
            return best

        def challenger(size: int, record: float) -> Edge:
            higher = record * MARGIN**2
            if (
                self.rates.allowed_rate(size) < higher
                or self.rates.verdict(size, higher, rough=True).excess > 0.1
            ):
                return Edge(size, 0)
            edge = self.rates.highest(size)
            return edge if edge.rate > record * MARGIN else Edge(size, 0)

        return _summit(sizes, challenger, best, resolution=1.15)

    def _best_static(self) -> Edge:
        """A size counts only if its batches still fill in time in the quietest hour."""
        replica, sizes = self.replica, self._useful
        if replica.slo and replica.slo.latency_ms and replica.max_wait_ms is None:
            batch_ms = replica.timing.latency_ms(np.array(sizes, dtype=float)) * replica.steps
            sizes = sizes[: max(1, int(np.count_nonzero(batch_ms <= 2 * replica.slo.latency_ms)))]

        def challenger(size: int, record: float) -> Edge:
            if self.rates.allowed_rate(size) <= record:
                return Edge(size, 0)
            edge = self.rates.highest(size)
            if (
                edge.rate > record
                and self.quiet_share < 1
                and self.rates.lowest(edge) > edge.rate * self.quiet_share
            ):
                return Edge(size, 0)
            return edge

        return _summit(sizes, challenger, challenger(sizes[0], 0), resolution=1.04)

    def _choose(self, edge: Edge, limited_by: str | None = None) -> Choice | None:
        if not edge.rate:
            return None
        replicas = self.replicas or replicas_for(self.peak, edge.rate)
        if (
            replicas_for(self.peak, edge.rate) > replicas
            or self.rates.lowest(edge) > self.peak * self.quiet_share / replicas
        ):
            return None
        return Choice(edge.batch_size, replicas, edge.rate, limited_by or self._limit(edge))

    def _choose_static(self) -> Choice | None:
        """The fewest replicas, and then the smallest size. Thin traffic needs a smaller one, on more."""
        best = self.best
        if self.replica.workload.kind == "offline" and (choice := self._choose(best)):
            return choice
        edge, limited_by = best, None
        for attempt in range(16):
            if not edge.rate:
                break
            rate = self.peak / (self.replicas or replicas_for(self.peak, edge.rate))
            smallest = self._smallest(rate, edge)
            if smallest.batch_size < best.batch_size:
                limited_by = "fill_time" if attempt else "load"
            choice = self._choose(smallest, limited_by)
            at = self._useful.index(smallest.batch_size)
            if choice or self.replicas or not at:
                return choice
            edge = self.rates.highest(self._useful[at - 1 if attempt < 4 else at // 2])
        return None

    def _smallest(self, rate: float, enough: Edge) -> Edge:
        """The smallest size that is safe at this rate; `enough` is known to be."""
        sizes = [size for size in self._carrying(rate) if size < enough.batch_size]

        def is_safe(size: int) -> bool:
            return replicas_for(rate, self.rates.highest(size).rate or rate / 2) == 1

        at = 0 if sizes and is_safe(sizes[0]) else bisect.bisect_left(sizes, True, key=is_safe)
        return self.rates.highest(sizes[at]) if at < len(sizes) else enough

    def _try_directly(self, replicas: int) -> Choice | None:
        """Safe rates keep a margin, so before refusing a fleet, run it at its real load."""
        rate = self.peak / replicas
        sizes = self._carrying(rate)
        if not sizes or not self.replica.slo:
            return None
        tried = _rungs(sizes, 9) if self.replica.static else sizes[-1:]
        loads = (rate, rate * self.quiet_share) if self.replica.static else (rate,)
        for size in tried:
            if all(self.rates.verdict(size, load, replicas).met for load in loads):
                return Choice(
                    size,
                    replicas,
                    rate,
                    self.rates.verdict(size, rate, replicas).part,
                )
        return None

    def _confirm(self, choice: Choice) -> Choice | None:
        """Unless traffic is Poisson, what a replica sees changes with their number: run the fleet itself."""
        if self.replica.traffic.poisson or not self.replica.slo or choice.replicas > MAX_REPLICAS:
            return choice
        size, replicas = choice.batch_size, choice.replicas

        def is_met(count: int, margin: float = 1) -> bool:
            return self.rates.verdict(size, self.peak / count * margin, count).met

        if self.replicas:
            return choice if is_met(replicas) else self._try_directly(replicas)
        fewest = replicas_for(self.peak, self.rates.allowed_rate(size))
        smooth = next((count for count in range(fewest, min(replicas, 4)) if is_met(count, MARGIN)), None)
        tries = (replicas + (0, 1, 2, 4, 8, 16)[step] * max(1, replicas // 50) for step in range(6))
        count = smooth or next(filter(is_met, tries), None)
        if count is None:
            return None
        return choice if count == replicas else replace(choice, replicas=count, safe_rate=self.peak / count)

    def _limit(self, edge: Edge) -> str:
        if edge.batch_size == self.allowed[-1]:
            return self.ceiling
        if edge.verdict:
            return edge.verdict.part
        if edge.batch_size == self._useful[-1]:
            return "throughput"
        larger = self.rates.highest(self._useful[self._useful.index(edge.batch_size) + 1])
        return larger.verdict.part if larger.verdict else "fill_time" if self.replica.static else "throughput"


def _rungs(sizes: Sequence[int], count: int) -> list[int]:
    """Up to `count` of the sizes, the first and the last among them, evenly spread on a log scale."""
    first, ratio = sizes[0], sizes[-1] / sizes[0]
    wanted = (round(first * ratio ** (at / (count - 1))) for at in range(count))
    return sorted({sizes[bisect.bisect_left(sizes, size)] for size in wanted})


def _summit(
    sizes: list[int], challenger: Callable[[int, float], Edge], best: Edge, *, resolution: float
) -> Edge:
    """The best edge, if safe rates rise with size and then fall: try a few, then look around the best."""
    tried = {best.batch_size}
    while len(sizes) > 1 and (untried := [size for size in _rungs(sizes, 5) if size not in tried]):
        for size in reversed(untried):
            best = max(best, challenger(size, best.rate), key=lambda edge: edge.rate)
        tried.update(untried)
        low = max((size for size in tried if size < best.batch_size), default=0)
        high = min((size for size in tried if size > best.batch_size), default=sizes[-1])
        sizes = [size for size in sizes if low < size <= high and size not in tried]
        if high <= low * resolution:
            break
    return best
