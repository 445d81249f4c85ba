"""The choice of a cap on running requests, for an engine that batches continuously."""

import bisect
from collections.abc import Iterable
from functools import cached_property

from breakeven.capacity.simulation.outcome import limits_of
from breakeven.capacity.simulation.simulator import Load
from breakeven.capacity.sizing.size_search import Choice, SizeSearch
from breakeven.values import MAX_REPLICAS

_WAITS = ("ttft", "queue")
"""A smaller cap can only lengthen these. It may shorten the others, by keeping each running request fast."""

_CLIMBING_RATIO = 1.25
"""A cap that raises the safe rate mostly does so over a range of sizes at least this wide."""

_FULL_BATCH_SHARE = 0.98
"""A full batch may take this share of the latency limit. The rest is for the wait to join a step."""

_NEARLY_AS_QUICK = 1.1
"""A size whose p99 TTFT is within this ratio of the best size's is as good."""

_RARELY_FULL = 0.005
"""A cap that keeps this share of requests waiting is about the smallest that leaves p99 TTFT alone."""

_SMALLER_STEP = 0.96
"""The smallest quick size is found to within 4%, since each size that is tried costs a full run."""


class ContinuousSizeSearch(SizeSearch):
    def holds_at_any_volume(self) -> bool:
        return self.fleets.are_alike or self.replica.balancer.evens_the_load

    def _contenders(self) -> Iterable[int]:
        if self._tpot_ceiling:
            # Its rate is easy to guess, and then guides the searches at other sizes.
            self._rough_rate(self._tpot_ceiling)
        first = self.fleets.rough(self._size_of_most_capacity).found
        if first.limited_by is None:
            return [first.batch_size, *self._if_settled_lower(first.batch_size)]
        largest = self.fleets.rough(self.sizes.all[-1]).found
        if not first.rate and not self._rough_rate(self.sizes.all[0]):
            return {first.batch_size, largest.batch_size, self.sizes.all[0]}
        lowest = first.batch_size + 1 if first.rate and first.limited_by in _WAITS else 1
        highest = largest.usual_peak or largest.batch_size
        sizes = [size for size in self.sizes.carrying(first.rate) if lowest <= size <= highest]
        seeds = [size for size in (self._tpot_ceiling, self._latency_ceiling, *self.sizes.shown) if size]
        return {first.batch_size, largest.batch_size, *self._climb(sizes, _CLIMBING_RATIO, seeds)}

    def _if_settled_lower(self, size: int) -> Iterable[int]:
        """A full run may find that the SLO binds just below where a rough one reached `max_utilization`."""
        if self.fleets.exact(size).found.limited_by is None:
            return ()
        return [size for size in (self.sizes.all[-1], self._tpot_ceiling, self._latency_ceiling) if size]

    def _in_order_to_try(self, sizes: set[int]) -> list[int]:
        """The best size is often at or just above the TPOT ceiling, and then rules out most others."""
        ceiling = self._tpot_ceiling
        return (
            sorted(sizes, key=lambda size: (size < ceiling, abs(size - ceiling)))
            if ceiling
            else super()._in_order_to_try(sizes)
        )

    def _can_beat(self, size: int, rates: dict[int, float]) -> bool:
        """A smaller cap cannot cure a wait, and a larger one cannot cure a slow token."""
        limits = {other: self.fleets.rough(other).found.limited_by for other, rate in rates.items() if rate}
        return super()._can_beat(size, rates) and not any(
            limit in _WAITS if size < other else limit == "tpot" for other, limit in limits.items()
        )

    def _choose_fewest(self) -> Choice | None:
        size, replicas = self.best.batch_size, self.best.replicas
        if replicas and replicas > MAX_REPLICAS:
            return self._choice(size, replicas, self.sizes.ceiling_name)
        if replicas and (choice := self._choose_on(replicas)):
            return choice
        replicas = replicas and self._first_confirmed(size, replicas)
        return self._choice(size, replicas, self._limit(size)) if replicas else None

    def _choose_on(self, replicas: int) -> Choice | None:
        """Safe rates keep a margin, so a fleet that is too small for them may still meet the SLO."""
        best, largest = self.best.batch_size, self.sizes.all[-1]
        sizes = [largest, best]
        if self.best.fits(replicas):
            preferred = self._preferred_size(replicas)
            sizes = [preferred if self.fleets.exact(preferred).fits(replicas) else best, best, largest]
        size = next((size for size in sizes if self._serves(size, replicas)), None)
        return self._choice(size, replicas, self._limit(size)) if size else None

    def _preferred_size(self, replicas: int) -> int:
        if not self._minds_the_wait:
            return self._levelled_size(replicas)
        ceiling = self._tpot_ceiling
        if ceiling and set(limits_of(self.replica.slo)) == {"tpot"} and self.fits(ceiling, replicas):
            return ceiling
        return self._smallest_quick_size(replicas)

    @property
    def _minds_the_wait(self) -> bool:
        return self.replica.slo is not None and not self.replica.workload.volume.is_offline

    def _smallest_quick_size(self, replicas: int) -> int:
        """Of the sizes that fit the replicas, the smallest whose p99 TTFT is nearly that of the largest."""
        rate, largest = self.peak / replicas, self._largest_fitting(replicas)
        roomiest = self.simulator.run(Load(largest, rate, replicas))
        sizes = [size for size in self.sizes.carrying(rate) if size <= largest] or [largest]

        def is_quick(size: int) -> bool:
            p99_ms = self.simulator.run(Load(size, rate, replicas)).ttft.p99
            return p99_ms <= _NEARLY_AS_QUICK * roomiest.ttft.p99

        at = min(len(sizes) - 1, bisect.bisect_left(sizes, roomiest.batch_exceeded_by(_RARELY_FULL)))
        step = max(1, at - bisect.bisect_left(sizes, sizes[at] * _SMALLER_STEP))
        if is_quick(sizes[at]):
            while at >= step and self.fits(sizes[at - step], replicas) and is_quick(sizes[at - step]):
                at -= step
        for size in sizes[at::step]:
            if is_quick(size) and self.fits(size, replicas) and self.fleets.exact(size).fits(replicas):
                return size
        return largest

    def _largest_fitting(self, replicas: int) -> int:
        best, largest = self.best.batch_size, self.sizes.all[-1]
        if self.fits(largest, replicas):
            return largest
        known = max(
            size
            for size in (best, *self.sizes.shown)
            if size == best or (size > best and self.fits(size, replicas))
        )
        beyond = min(self.fleets.rough(largest).found.usual_peak or largest, 2 * known)
        sizes = [size for size in self.sizes.all if known < size <= beyond]
        reach = 1  # Most often few of them fit, so the search gallops up before it halves.
        while reach <= len(sizes) and self.fits(sizes[reach - 1], replicas):
            reach *= 2
        fitting = bisect.bisect_left(
            sizes,
            True,
            reach // 2,
            min(reach - 1, len(sizes)),
            key=lambda size: not self.fits(size, replicas),
        )
        return sizes[fitting - 1] if fitting else known

    def _limit(self, size: int) -> str:
        if size == self.sizes.all[-1]:
            return self.sizes.ceiling_name
        if size == self._tpot_ceiling:
            return "tpot"
        limit = self.fleets.rough(self.sizes.all[-1]).found.limited_by or self.best.found.limited_by
        return limit or ("load" if self._minds_the_wait else "throughput")

    @cached_property
    def _tpot_ceiling(self) -> int | None:
        """The largest size whose full batch meets `slo.tpot_ms`, which it then does even in overload."""
        slo, full_tpot_ms = self.replica.slo, self.replica.batching.full_tpot_ms
        if slo is None or slo.tpot_ms is None or full_tpot_ms is None:
            return None
        return self.sizes.last_within(full_tpot_ms, slo.tpot_ms)

    @cached_property
    def _latency_ceiling(self) -> int | None:
        """The same for `slo.latency_ms`. With answers of one length, the safe rate often spikes there."""
        slo, calls = self.replica.slo, self.replica.workload.calls_per_task
        if slo is None or slo.latency_ms is None:
            return None
        return self.sizes.last_within(
            self.replica.batching.full_latency_ms, _FULL_BATCH_SHARE * slo.latency_ms / calls
        )
