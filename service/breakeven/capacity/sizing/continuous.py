"""The choice of a cap on running requests, for an engine that batches continuously."""

import bisect
import math
from collections.abc import Iterable
from functools import partial

from propcache.api import cached_property

from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.capacity.simulation.outcome import Metric, limits_of
from breakeven.capacity.simulation.simulator import Load
from breakeven.capacity.sizing.fleet_search import FleetAtSize, FleetSearch
from breakeven.capacity.sizing.rate_search import SAFETY_MARGIN
from breakeven.capacity.sizing.size_search import WELL_BEFORE, Choice, SizeSearch
from breakeven.values import MAX_REPLICAS

WAITS: tuple[Metric, ...] = ("ttft", "queue")
"""A smaller cap can only lengthen these. It may shorten the others, by keeping each running request fast."""

_CLIMBING_RATIO = 1.25
"""A cap that raises the safe rate mostly does so over a range of sizes at least this wide."""

_FULL_BATCH_SHARE = 0.98
"""A full batch may take this share of the latency limit. The rest is for the wait to join a step."""

_NEARLY_AS_MUCH = 1 / SAFETY_MARGIN
"""A size with this share of the highest safe rate, 98%, still meets the SLO at that rate."""

_ROUGHLY_AS_MUCH = 0.985
"""Rough runs ask for a little more, so that full runs seldom reject the size that they lead to."""

_NEARLY_AS_QUICK = 1.1
"""A size whose p99 TTFT is within this ratio of the best size's is as good."""

_RARELY_FULL = 0.005
"""A cap that keeps this share of requests waiting is about the smallest that leaves p99 TTFT alone."""

_OFTEN_FULL = 0.02
"""A cap that keeps this share of requests waiting sets p99 TTFT."""

_CLEARLY_AMPLE = 1.05
"""A cap this far above all that a rough run needed keeps too few requests waiting to move p99 TTFT."""

_LONG_ROUGH_RUNS_FROM = 99
"""From this percentile on, a rough run is about as long as a full one is at p95."""

_UNEVEN_ANSWERS_CV = 0.2
"""Answers whose lengths vary this much keep a load from falling into step with the engine."""

_SMALLER_STEP = 0.96
"""The smallest quick size is found to within 4%, since each size that is tried costs a full run."""


class ContinuousSizeSearch(SizeSearch):
    _roomiest_size: int | None = None
    """The size with the most headroom, going by rough runs."""

    def holds_at_any_volume(self) -> bool:
        return self.fleets.knows_every_fleet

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
        lowest = first.batch_size + 1 if first.rate and first.limited_by in WAITS else 1
        highest = largest.usual_peak or largest.batch_size
        sizes = [size for size in self.sizes.carrying(first.rate, up_to=highest) if size >= lowest]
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
            else _middle_first(sorted(sizes))
        )

    def _peaks(self, rates: dict[int, float]) -> set[int]:
        """A smaller cap never slows a token. Noise may hide that, so the smallest that TPOT limits counts."""
        slowed = [size for size in rates if self.fleets.rough(size).found.limited_by == "tpot"]
        return super()._peaks(rates).union(sorted(slowed)[:1])

    def _can_beat(self, size: int, rates: dict[int, float]) -> bool:
        """A smaller cap cannot cure a wait, and a larger one cannot cure a slow token."""
        limits = {other: self.fleets.rough(other).found.limited_by for other, rate in rates.items() if rate}
        return super()._can_beat(size, rates) and not any(
            limit in WAITS if size < other else limit == "tpot" for other, limit in limits.items()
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
        for size in sizes:
            if self._has_room(size, replicas) or self._serves(size, replicas):
                return self._choice(size, replicas, self._limit(size))
        return None

    def _has_room(self, size: int, replicas: int) -> bool:
        """Whether the load is so far under the size's safe rates that it needs no run of its own.

        A lighter load can be slower only if it falls into step with the engine, which uneven answers prevent.
        A trace gives each size of fleet other requests, so it always gets the run.
        """
        settled, workload = self.fleets.settled.get(size), self.replica.workload
        if not (settled and settled.safe_rates and settled.replicas == replicas):
            return False
        is_smooth = workload.output_tokens_cv >= _UNEVEN_ANSWERS_CV and workload.trace is None
        least, own = min(settled.safe_rates.per_replica), settled.safe_rates.served_by(replicas) / replicas
        # Between two simulated fleets the safe rate is interpolated, so only the lower one's is certain.
        return is_smooth and self.peak / replicas <= min(least, float(own) / SAFETY_MARGIN)

    def _preferred_size(self, replicas: int) -> int:
        if not self._minds_the_wait:
            return self._levelled_size(replicas)
        if self._tpot_ceiling and self._limits_only_tpot and self.fits(self._tpot_ceiling, replicas):
            return self._tpot_ceiling
        if self.fleets.are_alike or replicas == self.best.replicas:
            return self._size_with_most_headroom()
        # The fleet is larger than the peak needs, and its replicas may have other safe rates.
        fleets = FleetSearch(self.replica, self.rates, replicas)
        in_this_fleet = ContinuousSizeSearch(self.simulator, self.rates, self.sizes, fleets)
        return (in_this_fleet if in_this_fleet.best.rate else self)._size_with_most_headroom()

    @property
    def _minds_the_wait(self) -> bool:
        return self.replica.slo is not None and not self.replica.workload.volume.is_offline

    @property
    def _limits_only_tpot(self) -> bool:
        return set(limits_of(self.replica.slo)) == {"tpot"}

    def _rate_that_overturns(self, choice: Choice) -> float:
        is_for_headroom = self._minds_the_wait and not self._limits_only_tpot
        return choice.safe_rate / _NEARLY_AS_MUCH if is_for_headroom else math.inf

    def _likely_choice(self, leader: FleetAtSize) -> int:
        if not self._minds_the_wait or self._limits_only_tpot or not leader.rate:
            return leader.batch_size
        size = self._roomiest_size = self._roughly_roomiest(leader)
        return leader.batch_size if self._may_overturn(leader, self.fleets.exact(size)) else size

    def _may_overturn(self, leader: FleetAtSize, chosen: FleetAtSize) -> bool:
        """Whether full runs may show that the leader saves a replica, or has clearly more headroom."""
        if chosen.batch_size == leader.batch_size:
            return False
        # If even full runs seldom hold a request back, no larger size serves more.
        if chosen.found.is_level and chosen.batch_size < leader.batch_size:
            return False
        if self.fleets.are_alike or chosen.safe_rates is None or chosen.replicas is None:
            return True  # Its search takes only two runs, or it is needed anyway.
        fewer = chosen.replicas - 1
        served = float(chosen.safe_rates.served_by(fewer))
        needed_gains = {self.fleets.given_replicas or chosen.replicas: 1 / _NEARLY_AS_MUCH}
        if served:
            needed_gains[fewer] = min(self.peak / served, needed_gains.get(fewer, math.inf))
        return self.fleets.may_gain(leader.batch_size, chosen, needed_gains)

    def _roughly_roomiest(self, leader: FleetAtSize) -> int:
        """Of the sizes that have nearly the leader's safe rate, the smallest whose p99 TTFT at that rate is
        nearly that of the largest."""
        largest, least_rate = self._largest_roughly_reaching(leader), _ROUGHLY_AS_MUCH * leader.rate
        sizes = self.sizes.carrying(least_rate, up_to=largest) or [largest]
        load = Load(largest, leader.rate, self.fleets.only_fleet or leader.replicas or 1)
        return self._smallest_quick_size(sizes, load, leader)

    def _size_with_most_headroom(self) -> int:
        """If full runs reject the size that rough ones chose, this gallops towards the best size, since the
        safe rate rises that way."""
        best = self.best
        size = self._roomiest_size or self._roughly_roomiest(best)
        at, best_at, leap = self.sizes.all.index(size), self.sizes.all.index(best.batch_size), 1
        while at != best_at and not self._serves_nearly_as_much(self.sizes.all[at]):
            at, leap = at + max(-leap, min(leap, best_at - at)), 2 * leap
        return self.sizes.all[at]

    def _serves_nearly_as_much(self, size: int) -> bool:
        """Whether full runs put this size within 2% of the best one, on the replicas given or needed."""
        best = self.best
        if not (best.replicas and self.fleets.exact(size).fits(best.replicas)):
            return False
        count = self.fleets.given_replicas or best.replicas
        served, most = (self.fleets.around(each, count).served_by(count) for each in (size, best.batch_size))
        return bool(served >= _NEARLY_AS_MUCH * most)

    def _smallest_quick_size(self, sizes: list[int], roomiest: Load, leader: FleetAtSize) -> int:
        """If the batches often fill, as they do where the sizes stop short of the ceiling, each slot moves
        TTFT so much that rough runs can tell."""
        if len(sizes) == 1 or _CLEARLY_AMPLE * leader.found.ample_size <= sizes[0]:
            return sizes[0]
        assert self.replica.slo is not None
        reference = self.simulator.run(roomiest, rough=True)
        is_rough_enough = (
            roomiest.batch_size < self.sizes.all[-1]
            or reference.batch_exceeded_by(_OFTEN_FULL) >= roomiest.batch_size
            or self.replica.slo.percentile >= _LONG_ROUGH_RUNS_FROM
        )
        run = partial(self.simulator.run, rough=is_rough_enough)
        reference = reference if is_rough_enough else run(roomiest)

        def is_quick(size: int) -> bool:
            return run(roomiest._replace(batch_size=size)).ttft.p99 <= _NEARLY_AS_QUICK * reference.ttft.p99

        at = min(len(sizes) - 1, bisect.bisect_left(sizes, reference.batch_exceeded_by(_RARELY_FULL)))
        step = max(1, at - bisect.bisect_left(sizes, sizes[at] * _SMALLER_STEP))
        if not is_quick(sizes[at]):
            return next(filter(is_quick, sizes[at::step]), sizes[-1])
        while at >= step and is_quick(sizes[at - step]) and self._roughly_reaches(sizes[at - step], leader):
            at -= step
        return sizes[at]

    def _largest_roughly_reaching(self, leader: FleetAtSize) -> int:
        """Past the best size, the safe rate only falls or stays level."""
        best, largest = leader.batch_size, self.sizes.all[-1]
        if largest == best or self._roughly_reaches(largest, leader):
            return largest
        level_from = self.fleets.rough(largest).found.usual_peak or largest
        sizes = [size for size in self.sizes.all if best < size <= level_from]
        reach = 1  # Most often few of them do, so the search gallops up before it halves.
        while reach <= len(sizes) and self._roughly_reaches(sizes[reach - 1], leader):
            reach *= 2
        between = reach // 2, min(reach - 1, len(sizes))
        reaching = bisect.bisect_left(
            sizes, True, *between, key=lambda size: not self._roughly_reaches(size, leader)
        )
        return sizes[reaching - 1] if reaching else best

    def _roughly_reaches(self, size: int, leader: FleetAtSize) -> bool:
        """Whether this size has nearly the leader's safe rate."""
        share = _ROUGHLY_AS_MUCH * (1 - ROUNDING_NOISE)
        if self.rates.allowed_rate(size) < share * leader.rate:
            return False
        return self.fleets.rough(size).rate >= share * self.fleets.rough(leader.batch_size).rate

    def _limit(self, size: int) -> str:
        """What stops a larger size from serving more."""
        largest = self.sizes.all[-1]
        if size == largest:
            return self.sizes.ceiling_name
        if size == self._tpot_ceiling:
            return "tpot"
        if limit := self.fleets.rough(largest).found.limited_by or self.best.found.limited_by:
            return limit
        is_still_rising = self._size_of_most_capacity == largest and size > WELL_BEFORE * largest
        return self.sizes.ceiling_name if is_still_rising else "throughput"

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


def _middle_first(sizes: list[int]) -> list[int]:
    """The order of a bisection, in which each size that is tried rules out those on one side of it."""
    middle = len(sizes) // 2
    return sizes and [sizes[middle], *_middle_first(sizes[:middle]), *_middle_first(sizes[middle + 1 :])]
