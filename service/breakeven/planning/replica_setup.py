"""Sizes the pools of a self-hosted option, whatever its hardware costs.

Best cases and forecasts of the sizings are not charged to the request's budget. They take little work, and a
machine with more cores makes more of them, which must not change what is left for the answer.
"""

import math
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial
from typing import NamedTuple

from cachetools import LRUCache
from msgspec.structs import replace

from breakeven.budget import Budget
from breakeven.capacity.estimate import estimate
from breakeven.capacity.estimates import Estimate, Latencies
from breakeven.capacity.mix import parts_of, place_in
from breakeven.capacity.profile import MeasuredCurve, Profile
from breakeven.capacity.recommend import Sizing
from breakeven.capacity.safe_rates import ROUNDING_NOISE, PoolCapacity, SafeRates
from breakeven.capacity.simulation.cache_hits import Simulators
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.simulator import Load, Simulator
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.sizing.refusals import refusal
from breakeven.capacity.sizing.trial import is_shown_to_serve
from breakeven.capacity.workload import TracedWorkload, Workload
from breakeven.cost.fleets.demand import SizedPools
from breakeven.cost.fleets.sized import Member, SizedPool
from breakeven.cost.fleets.terms import AskedFleet, Pooling
from breakeven.cost.option import WorkloadMix
from breakeven.cost.output_length import with_output_times
from breakeven.errors import InvalidError
from breakeven.planning.capacities import Capacities, Size, Sizings
from breakeven.planning.sharing import Exactness, Serves, SharedPoolSizing, busiest_hour
from breakeven.values import HOURS_PER_WEEK, MAX_OUTPUT_TOKENS

_BUDGET_KEPT_FOR_COSTS = 0.2
"""This is less than a search leaves, so that even a long one has the latencies of its best fleets."""


class _Sized(NamedTuple):
    capacity: PoolCapacity
    work: float
    size: int
    """What it and its key hold, counted in measured points of about 300 bytes."""


_LEAST_SIZE, _KEPT_SIZE = 30, 100_000
_recent: LRUCache[Hashable, _Sized] = LRUCache(_KEPT_SIZE, lambda each: min(each.size, _KEPT_SIZE))
"""Sizings of earlier requests, by content. A reprice, or a question with another price, needs the same."""
_recent_lock = threading.Lock()


@dataclass(frozen=True)
class ReplicaSetup:
    """The part of a self-hosted option that its safe rates depend on."""

    profile: Profile
    constraints: Constraints
    pooling: Pooling
    output_multiplier: Decimal
    exactness: Exactness = "every hour"

    @classmethod
    def of(cls, option: AskedFleet) -> "ReplicaSetup":
        terms = option.terms
        constraints = Constraints(
            max_utilization=terms.max_utilization,
            max_wait_ms=terms.max_wait_ms,
            routing=terms.routing,
            extrapolate=terms.extrapolate,
        )
        return cls(option.profile, constraints, terms.pooling, terms.output_multiplier)

    def pools(self, mix: WorkloadMix, budget: Budget, known: Capacities) -> SizedPools:
        if self.pooling != "shared":
            known.get_all(self.sizings(mix, known))
        elif known.gains_from_helpers:
            known.start(self.sizings(mix, known))
        return self._pools(
            mix, budget, known, partial(self._known_capacity, known=known), partial(self._serves, budget)
        )

    def hoped_for_pools(self, mix: WorkloadMix, budget: Budget, known: Capacities) -> SizedPools:
        """As `pools`, if no SLO held back the workloads that are not sized yet. It simulates nothing."""
        return self._pools(mix, budget, known, partial(self._hoped_for_capacity, known=known))

    def sizings(self, mix: WorkloadMix, known: Capacities) -> Sizings:
        """Those that `pools` needs. For shared replicas it is a forecast, since each may lead to another."""
        wanted = self._shared_mixes(mix, known) if self.pooling == "shared" else self._served(mix)
        return self._sizings_of(wanted)

    def heaviest_first(self, mix: WorkloadMix, known: Capacities) -> Sizings:
        """Each workload by itself, from the one that fills the most replicas at best."""

        def replicas(workload: Workload) -> float:
            rate = self._most_requests_per_s(workload, known)
            return workload.peak_rate / rate if rate else math.inf

        return self._sizings_of(sorted(self._served(mix), key=replicas, reverse=True))

    def _sizings_of(self, workloads: Sequence[Workload]) -> Sizings:
        return {self._key(workload): self._size(workload) for workload in workloads}

    def busiest_hour_alone(self, mix: WorkloadMix, budget: Budget, known: Capacities) -> SizedPools:
        """A lower bound on shared replicas, which takes only the first of the sizings that they need."""
        first = self._shared_mixes(mix, known)[0]
        hour = replace(
            first,
            requests_per_s=first.peak_rate / HOURS_PER_WEEK,
            requests_per_month=None,
            hourly_shape=(1.0, *[0.0] * (HOURS_PER_WEEK - 1)),
            peak_factor=1,
            deadline_hours=None,
        )
        pool = self._pool(hour, self._known_capacity(first, known), _alone(0, hour), budget)
        return SizedPools(mix, [pool], budget)

    def _shared_mixes(self, mix: WorkloadMix, known: Capacities) -> list[Workload]:
        """What a run of `pools` asks to have sized, in order, when it is given best cases."""
        asked_for = []

        def noted(workload: Workload) -> PoolCapacity:
            asked_for.append(workload)
            return self._hoped_for_capacity(workload, known)

        self._pools(mix, Budget(), known, noted)
        return asked_for

    def _pools(
        self,
        mix: WorkloadMix,
        budget: Budget,
        known: Capacities,
        capacity: Callable[[Workload], PoolCapacity],
        serves: Serves = lambda *_: True,
    ) -> SizedPools:
        """On shared replicas, work that may wait fills the idle ones, unless joining the mix needs fewer."""
        workloads = dict(enumerate(self._served(mix)))
        shares = self.pooling == "shared" and len(workloads) > 1
        most_rates = (
            {i: self._most_requests_per_s(each, known) for i, each in workloads.items()} if shares else {}
        )

        def sized(workload: Workload, members: tuple[Member, ...]) -> SizedPool:
            return self._pool(workload, capacity(workload), members, budget)

        def sharing(together: dict[int, Workload]) -> SizedPools:
            pools = (
                [SharedPoolSizing(together, most_rates, sized).pool(self.exactness, serves)]
                if together
                else []
            )
            pools += [sized(each, _alone(i, each)) for i, each in workloads.items() if i not in together]
            return SizedPools(mix, pools, budget)

        if not (shares and all(most_rates.values())):
            return sharing({})
        immediate = {index: each for index, each in workloads.items() if not each.volume.wait_hours}
        filling = sharing(immediate if len(immediate) > 1 else {})
        if (demand := filling.demand) is None or not demand.deferred:
            return filling
        if (
            demand.immediate_load().max() + demand.deferred_load()
            > demand.replicas_today - 1 + ROUNDING_NOISE
        ):
            return filling
        mixed = sharing(workloads)
        return mixed if mixed.demand and mixed.demand.replicas_today < demand.replicas_today else filling

    def best_case(self, mix: WorkloadMix, known: Capacities) -> SizedPools | None:
        """Pools that need no more replicas than any simulation would. None if some request does not fit.

        Shared replicas are at least those that the busiest hour's mix needs, or any one workload by itself.
        """
        workloads = self._served(mix)
        rates = [self._most_requests_per_s(workload, known) for workload in workloads]
        if not all(rates):
            return None
        bounds, budget = list(zip(range(len(workloads)), workloads, rates, strict=True)), Budget()
        if self.pooling == "shared":
            if (busiest := busiest_hour(workloads, rates)) and (
                rate := self._most_requests_per_s(busiest, known)
            ):
                bounds.append((0, busiest, rate))
            bounds = [max(bounds, key=lambda bound: bound[1].peak_rate / bound[2])]
        pools = [
            self._pool(each, _at_best(rate), _alone(index, each), budget) for index, each, rate in bounds
        ]
        return SizedPools(mix, pools, budget)

    def busiest_load(self, mix: WorkloadMix, budget: Budget, known: Capacities) -> float | None:
        """The shared replicas that the busiest hour fills. It is quicker to find than a week's pools."""
        workloads = self._served(mix)
        hour = busiest_hour(workloads, [self._most_requests_per_s(each, known) for each in workloads])
        safe_rates = hour and self._known_capacity(hour, known).safe_rates
        return float(safe_rates.replicas_used_by(hour.peak_rate)) if hour and safe_rates else None

    def _known_capacity(self, workload: Workload, known: Capacities) -> PoolCapacity:
        return known.get(self._key(workload), self._size(workload))

    def _hoped_for_capacity(self, workload: Workload, known: Capacities) -> PoolCapacity:
        if self._key(workload) not in known.sized and (rate := self._most_requests_per_s(workload, known)):
            return _at_best(rate)
        return self._known_capacity(workload, known)

    def _serves(self, budget: Budget, workload: Workload, batch_size: int, replicas: int) -> bool:
        load = Load(batch_size, workload.peak_rate / replicas, replicas)
        return is_shown_to_serve(self._simulator(workload, load, budget), self.constraints, load)

    def _simulator(self, workload: Workload, load: Load, budget: Budget) -> Simulator:
        """It has the cache hits that this load gets."""
        replica = Replica(self.profile, workload, self.constraints.max_wait_ms, self.constraints.routing)
        return Simulators(replica, budget).at(load.rate, load.replicas)

    def _size(self, workload: Workload) -> Size:
        return partial(self.capacity, workload)

    def _key(self, workload: Workload) -> Hashable:
        return self.profile, self.constraints, replace(workload, id=None, name=None)

    def capacity(self, workload: Workload, budget: Budget) -> PoolCapacity:
        if reason := refusal(self.profile, workload):
            basis = Replica(self.profile, workload, self.constraints.max_wait_ms).timing.basis(1)
            return PoolCapacity(
                safe_rates=None, batch_size=None, basis=basis, relative_error=None, reasons=(reason,)
            )
        key = self._key(workload)
        with _recent_lock:
            recent = _recent.get(key)
        if recent:
            budget.spend(recent.work)
            return recent.capacity
        before, found = budget.spent, Sizing(self.profile, workload, self.constraints, budget).pool_capacity()
        points = len(self.profile.curve.points) if isinstance(self.profile.curve, MeasuredCurve) else 0
        if not isinstance(workload, TracedWorkload):  # Its key would keep the whole trace in memory.
            with _recent_lock:
                _recent[key] = _Sized(
                    found, budget.spent - before, _LEAST_SIZE + points + len(parts_of(workload))
                )
        return found

    def _served(self, mix: WorkloadMix) -> list[Workload]:
        longest = max(workload.output_tokens for workload in mix.workloads)
        if longest * float(self.output_multiplier) > MAX_OUTPUT_TOKENS:
            detail = (
                f"makes a mean answer of over {MAX_OUTPUT_TOKENS:,} tokens; lower it, or the output tokens"
            )
            raise InvalidError(detail, field="output_multiplier")
        return [with_output_times(workload, self.output_multiplier) for workload in mix.workloads]

    def _pool(
        self, workload: Workload, capacity: PoolCapacity, members: tuple[Member, ...], budget: Budget
    ) -> SizedPool:
        at_peak = cache(partial(self._at_peak, workload, capacity, budget))
        return SizedPool(
            workload, capacity, members, at_peak, cache(partial(self._latencies, workload, members, budget))
        )

    def _latencies(
        self,
        workload: Workload,
        members: Sequence[Member],
        budget: Budget,
        batch_size: int,
        rate: float,
        replicas: int,
    ) -> list[Latencies | None]:
        """They change no cost, so they are left out once the budget is needed for what does."""
        load = Load(batch_size, rate, replicas)
        simulator = self._simulator(workload, load, budget)
        if budget.remaining < budget.limit * _BUDGET_KEPT_FOR_COSTS or not simulator.is_stable(load):
            return [None] * len(members)
        by_part = simulator.latencies(load)
        places = [0] if len(members) == 1 else [place_in(workload, each.workload) for each in members]
        return [None if place is None else by_part[place] for place in places]

    def _at_peak(self, workload: Workload, capacity: PoolCapacity, budget: Budget) -> Estimate:
        assert capacity.safe_rates is not None, "only a pool without reasons is run"
        replicas = int(capacity.safe_rates.replicas_for(workload.peak_rate))
        return estimate(self.profile, workload, self.constraints, budget, capacity.batch_size or 1, replicas)[
            0
        ]

    def _most_requests_per_s(self, workload: Workload, known: Capacities) -> float:
        """An upper bound on one replica's safe rate that takes no simulation. It is 0 if no request fits."""
        if (key := self._key(workload)) not in known.most_rates:
            known.most_rates[key] = (
                0
                if refusal(self.profile, workload)
                else Sizing(self.profile, workload, self.constraints, Budget()).most_requests_per_s
            )
        return known.most_rates[key]


def _at_best(requests_per_s: float) -> PoolCapacity:
    safe_rates = SafeRates.constant(requests_per_s)
    return PoolCapacity(safe_rates=safe_rates, batch_size=None, basis="estimated", relative_error=None)


def _alone(index: int, workload: Workload) -> tuple[Member, ...]:
    return (Member(index, workload, workload.hourly_rates),)
