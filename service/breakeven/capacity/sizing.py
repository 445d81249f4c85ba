"""The choice of a batch size and a number of replicas."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from breakeven.capacity.kernels import Ints
from breakeven.capacity.rates import MARGIN, Edge, RateSearch, replicas_for
from breakeven.capacity.replica import Replica
from breakeven.capacity.traffic import TracedTraffic
from breakeven.values import MAX_REPLICAS

_LEVEL = 0.99
"""A rate has levelled off at this share of its best, if that comes well before the size with the best."""

_WELL_BEFORE = 0.75
"""Closer to a ceiling than this, the last 1% is worth the few more slots, and the ceiling decides."""

_FULL_BATCH_SHARE = 0.98
"""Of the latency limit. The rest is for the wait to join a step, and for prefills that bunch."""

_ROUGH_DOUBT = 0.1
"""A size whose rough run has more excess than this gets no full run."""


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
        self._too_slow_to_fill: list[Edge] = []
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
        """The size with the highest safe rate. A smaller one can win by keeping each request fast."""
        replica, sizes = self.replica, self._useful
        if replica.static and replica.slo:
            if replica.slo.latency_ms and replica.max_wait_ms is None:
                batch_ms = replica.timing.latency_ms(np.array(sizes, dtype=float)) * replica.steps
                sizes = sizes[: max(1, int(np.count_nonzero(batch_ms <= 2 * replica.slo.latency_ms)))]
            return _summit(sizes, self._better, Edge(sizes[0], 0), resolution=1.03)
        largest = self._trimmed(self.rates.highest(sizes[-1]))
        if not largest.rate:
            alone = self.rates.highest(sizes[0])
            return _summit(sizes, self._better, alone, resolution=1.1) if alone.rate else alone
        if largest.verdict is None or largest.verdict.part in ("ttft", "queue"):
            return self._roomier(largest)
        sizes = [size for size in self._carrying(largest.rate) if size <= largest.batch_size]
        spike = self._fast_when_full(sizes)
        if spike and (edge := self._better(spike, largest)) != largest:
            near = [size for size in self._carrying(edge.rate) if size <= spike + 1]
            return _summit(near, self._better, edge, resolution=1.1)
        return self._roomier(_summit(sizes, self._better, largest, resolution=1.1))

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
        if choice:
            return self._confirm(choice)
        # A window lets a large batch serve a trickle too, below the rates at which it fills too slowly.
        trickle = self.replica.static and self.replica.max_wait_ms is not None and self.allowed[0] > 1
        return self._try_directly(self.replicas or 1) if self.replicas or trickle else None

    @cached_property
    def _useful(self) -> list[int]:
        """The allowed sizes that have more capacity than every smaller one, up to where it levels off."""
        sizes, capacities = self.allowed, self.replica.capacities[self.allowed - 1]
        if not len(sizes):
            return []
        gains = np.r_[True, capacities[1:] > np.maximum.accumulate(capacities)[:-1] * (1 + 1e-9)]
        sizes, capacities = sizes[gains], capacities[gains]
        level = int(np.argmax(capacities >= _LEVEL * capacities[-1]))
        if sizes[level] <= _WELL_BEFORE * sizes[-1]:
            sizes = sizes[: level + 1]
        useful: list[int] = sizes.tolist()
        return useful

    def _carrying(self, rate: float) -> list[int]:
        """The useful sizes with the capacity for this rate."""
        at = bisect.bisect_left(self._useful, rate * (1 - 1e-9), key=self.rates.allowed_rate)
        return self._useful[at:]

    def _better(self, size: int, best: Edge) -> Edge:
        """This size's edge if it beats the best, and its batches still fill in the quietest hour."""
        smaller = size < best.batch_size
        bar = best.rate * (MARGIN if smaller else 1)
        if best.rate and (size == best.batch_size or (best.levelled and not smaller)):
            return best
        if self.rates.allowed_rate(size) <= bar:
            return best
        if smaller and self.rates.verdict(size, bar * MARGIN, rough=True).excess > _ROUGH_DOUBT:
            return best
        edge = self.rates.highest(size)
        if edge.rate <= bar:
            return best
        if self.quiet_share < 1 and not self._fills(edge, edge.rate):
            self._too_slow_to_fill.append(edge)
            return best
        return self._trimmed(edge)

    def _fast_when_full(self, sizes: list[int]) -> int | None:
        """The largest size whose full batch meets `slo.latency_ms`.

        With answers of one length the safe rate often spikes there, too narrowly for a climb to find.
        """
        replica = self.replica
        if not replica.slo or not replica.slo.latency_ms or replica.traffic.output_cv:
            return None
        limit_ms = _FULL_BATCH_SHARE * replica.slo.latency_ms / replica.steps
        return max((size for size in sizes if replica.full_latency_ms[size - 1] <= limit_ms), default=None)

    def _roomier(self, edge: Edge) -> Edge:
        """Past the size with the most capacity, more slots still spare requests the wait for one."""
        if edge.batch_size != self._useful[-1]:
            return edge
        tried = edge
        for size in _rungs(self.allowed[self.allowed >= edge.batch_size].tolist(), 1.3)[1:]:
            verdict = tried.verdict
            if verdict is None or verdict.part == "tpot" or verdict.busiest < tried.batch_size:
                break
            if self.rates.allowed_rate(size) * _LEVEL > edge.rate:
                tried = self.rates.highest(size)
                if tried.rate * MARGIN**2 < edge.rate:
                    break
                edge = tried if tried.rate * _LEVEL > edge.rate else edge
        return edge

    def _fills(self, edge: Edge, rate: float) -> bool:
        """Whether a replica that peaks at this rate still meets the SLO in the quietest hour."""
        return self.rates.lowest(edge) <= rate * self.quiet_share

    def _trimmed(self, edge: Edge) -> Edge:
        """Where the batch never fills, the rate has levelled off: its busiest moment's size will do."""
        if edge.verdict is None or not edge.rate:
            return edge
        size = next((size for size in self._carrying(edge.rate) if size >= edge.verdict.busiest), None)
        if size and size < edge.batch_size and self.rates.verdict(size, edge.rate).met:
            return edge._replace(batch_size=size, levelled=True)
        return edge

    def _choose(self, edge: Edge, limited_by: str | None = None) -> Choice | None:
        if not edge.rate:
            return None
        replicas = self.replicas or replicas_for(self.peak, edge.rate)
        if replicas_for(self.peak, edge.rate) > replicas or not self._fills(edge, self.peak / replicas):
            return None
        return Choice(edge.batch_size, replicas, edge.rate, limited_by or self._limit(edge))

    def _choose_static(self) -> Choice | None:
        """The fewest replicas, and then the smallest size. Thin traffic needs a smaller one, on more."""
        best = self.best
        if self.replica.workload.kind == "offline" and (choice := self._choose(best)):
            return choice
        edge, attempt = best, 0
        while True:
            if edge.rate:
                edge = self._smallest(self.peak / (self.replicas or replicas_for(self.peak, edge.rate)), edge)
                choice = self._choose(edge, "fill_time" if attempt else None if edge == best else "load")
                if choice or self.replicas:
                    return choice
            at, attempt = self._useful.index(edge.batch_size), attempt + 1
            if not at:
                return None
            edge = self.rates.highest(self._useful[at - 1 if attempt <= 3 else at // 2])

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
        tried = _rungs(sizes, 1.3) if self.replica.static else sizes[-1:]
        loads = (rate, rate * self.quiet_share) if self.replica.static else (rate,)
        for size in tried:
            rough = (self.rates.verdict(size, load, replicas, rough=True) for load in loads)
            if any(verdict.excess > _ROUGH_DOUBT for verdict in rough):
                continue
            if all(self.rates.verdict(size, load, replicas).met for load in loads):
                return Choice(size, replicas, rate, self.rates.verdict(size, rate, replicas).part)
        return None

    def _confirm(self, choice: Choice) -> Choice | None:
        """Unless traffic is Poisson, what a replica sees changes with their number: run the fleet itself."""
        if self.replica.traffic.poisson or not self.replica.slo or choice.replicas > MAX_REPLICAS:
            return choice
        size, replicas = choice.batch_size, choice.replicas

        def is_met(count: int, margin: float = 1) -> bool:
            return self.rates.judge(size, self.peak / count * margin, count).met

        if self.replicas:
            return choice if is_met(replicas) else self._try_directly(replicas)
        fewest = replicas_for(self.peak, self.rates.allowed_rate(size))
        smoother = [count for count in range(fewest, min(replicas, 4)) if is_met(count, MARGIN)]
        more = [replicas + steps * max(1, replicas // 50) for steps in (0, 1, 2, 4, 8, 16)]
        count = next(filter(is_met, smoother + more), None)
        if count is None:
            return None
        return choice if count == replicas else replace(choice, replicas=count, safe_rate=self.peak / count)

    def _limit(self, edge: Edge) -> str:
        if edge.batch_size == self.allowed[-1]:
            return self.ceiling
        if any(other.rate > edge.rate for other in self._too_slow_to_fill):
            return "fill_time"
        if edge.verdict:
            return edge.verdict.part
        if edge.batch_size >= self._useful[-1]:
            return "throughput"
        larger = self.rates.highest(self._useful[self._useful.index(edge.batch_size) + 1])
        return larger.verdict.part if larger.verdict else "fill_time" if self.replica.static else "throughput"


def _rungs(sizes: list[int], factor: float) -> list[int]:
    """The first of the sizes, the last, and enough others to climb by about this factor."""
    count = max(1, math.ceil(math.log(sizes[-1] / sizes[0], factor)))
    wanted = (round(sizes[0] * (sizes[-1] / sizes[0]) ** (at / count)) for at in range(count + 1))
    return sorted({sizes[bisect.bisect_left(sizes, size)] for size in wanted})


def _summit(sizes: list[int], better: Callable[[int, Edge], Edge], best: Edge, *, resolution: float) -> Edge:
    """The best edge: try sizes from the largest down, then halve the gaps on either side of the best."""
    tried: set[int] = set()
    wanted = _rungs(sizes, 1.6)
    while wanted:
        for size in reversed(wanted):
            best = better(size, best)
        tried.update(wanted, [best.batch_size])
        known = sorted(tried)
        at = known.index(best.batch_size)
        wanted = []
        for low, high in pairwise(known[max(0, at - 1) : at + 2]):
            between = sizes[bisect.bisect_right(sizes, low) : bisect.bisect_left(sizes, high)]
            if between and high > low * resolution:
                wanted.append(between[len(between) // 2])
    return best
