"""The batch size and the fleet to run, and what fleets of other sizes then safely serve."""

import dataclasses
import math
from functools import partial

from msgspec.structs import asdict, replace
from propcache.api import cached_property

from breakeven.budget import Budget
from breakeven.capacity import warnings
from breakeven.capacity.estimate import estimate_on, warnings_on, with_headroom
from breakeven.capacity.estimates import (
    Candidate,
    Estimate,
    Memory,
    Recommendation,
    Recommended,
    ReplicasRange,
)
from breakeven.capacity.mix import MixedWorkload
from breakeven.capacity.profile import Profile
from breakeven.capacity.safe_rates import PoolCapacity, SafeRates, replicas_for
from breakeven.capacity.simulation.cache_hits import Simulators
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.simulator import Load, Simulator
from breakeven.capacity.sizing import reasons
from breakeven.capacity.sizing.allowed_sizes import AllowedSizes
from breakeven.capacity.sizing.chunking import stall_warnings
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.sizing.refusals import refusal
from breakeven.capacity.sizing.searches import search_for_fleet
from breakeven.capacity.sizing.size_search import Choice, SizeSearch
from breakeven.capacity.workload import Workload
from breakeven.codes import Code
from breakeven.values import MAX_BATCH_SIZE, MAX_REPLICAS, Notice

_KNEE_SAVING = 0.1

_ROOM_FOR_CHUNKS = (1, 1.25, 2)
"""Small chunks take more steps, so they are tried on these multiples of the fleet that ignores stalls."""


class Sizing:
    """One question about a profile and a workload. Every route gets its fleet from here, so they agree."""

    def __init__(
        self,
        profile: Profile,
        workload: Workload,
        constraints: Constraints,
        budget: Budget,
        replicas: int | None = None,
    ) -> None:
        replica = Replica(profile, workload, constraints.max_wait_ms, constraints.routing)
        self._simulators = Simulators(replica, budget)
        self._constraints, self._given_replicas = constraints, replicas

    @property
    def most_requests_per_s(self) -> float:
        """An upper bound on one replica's safe rate that takes no simulation. It is 0 if no request fits."""
        sizes = AllowedSizes(self._simulators.with_all_hits.replica, self._constraints)
        return self._constraints.max_utilization * float(sizes.capacities.max(initial=0))

    @cached_property
    def _search(self) -> SizeSearch:
        """It has the cache hits of the safe rate. A lighter load may get more."""
        # Requests that are refused have no safe rate, so no search for their hits is spent on them.
        self._simulators.can_miss = self._simulators.can_miss and self._refusal is None
        return search_for_fleet(self._simulators, self._constraints, self._given_replicas)

    @property
    def _simulator(self) -> Simulator:
        return self._search.simulator

    @property
    def _replica(self) -> Replica:
        return self._search.replica

    @property
    def _hits_need_one_replica(self) -> bool:
        """Whether each further replica lowers the cache hits."""
        return self._simulators.can_miss and self._replica.balancer.chance_of_same_replica(2) < 1

    def pool_capacity(self) -> PoolCapacity:
        """What fleets of each size safely serve. At the peak rate, that gives the recommended replicas."""
        replica, choice = self._replica, self._decision
        if isinstance(choice, Notice):
            return PoolCapacity(
                safe_rates=None,
                batch_size=None,
                basis=replica.timing.basis(1),
                relative_error=None,
                holds_at_any_volume=choice.code != Code.OVERLOADED and self._holds_at_any_volume(),
                reasons=(choice,),
                warnings=warnings.about_inputs(replica),
            )
        choice = self._search.at_other_volumes(choice)
        size, load = choice.batch_size, self._load(choice)
        at_peak = self._at_peak(choice.replicas)
        basis, relative_error = at_peak.replica.reliability(size, load.rate)
        found = self._warnings(choice) + warnings.about_size(replica, size)
        found += warnings.about_deadline(replica, float(replica.batching.full_latency_ms[size - 1]))
        at_peak.keep_latencies(load)
        return PoolCapacity(
            safe_rates=self._search.safe_rates_of_every_fleet(choice),
            batch_size=size,
            basis=basis,
            relative_error=relative_error,
            batch_size_at_safe_rate=choice.size_at_safe_rate,
            safe_rates_at_batch_size=self._search.fleets.exact(size).safe_rates,
            cache_hit_shares=at_peak.replica.cache_hit_shares,
            cache_hit_shares_at_safe_rate=replica.cache_hit_shares,
            holds_at_any_volume=self._holds_at_any_volume(),
            warnings=found,
        )

    def recommendation(self) -> Recommendation:
        """The choice and the other sizes beside it. Costs and commands are left empty."""
        replica, choice = self._replica, self._decision
        chosen = recommended = None
        found = warnings.about_inputs(replica)
        if isinstance(choice, Choice):
            size, replicas, search = choice.batch_size, choice.replicas, self._search
            chosen = estimate_on(self._at_peak(replicas), search, size, replicas)
            whole = with_headroom(chosen, search)
            recommended = Recommended(
                **asdict(whole),
                limited_by="prefix_cache"
                if choice.safe_rate >= search.rates.most_rate
                else choice.limited_by,
                safe_requests_per_s=whole.max_requests_per_s / choice.replicas or choice.safe_rate,
                replicas_range=self._replicas_range(choice, chosen.relative_error),
            )
            found = self._warnings(choice) + warnings_on(self._at_peak(replicas), whole)
            found += (warnings.SLO_AT_RISK,) if chosen.meets_slo is False else ()
        return Recommendation(
            recommended=recommended,
            reasons=(choice,) if isinstance(choice, Notice) else (),
            candidates=self._candidates(chosen),
            knee_batch_size=self._knee(),
            engine_flags=None,
            memory=self._memory(),
            warnings=tuple(dict.fromkeys(found)),
        )

    def safe_load(self, batch_size: int) -> SafeRates:
        """The load at which a server of this batch size counts as fully busy.

        Every size that fits the recommended replicas gets the choice's, so that one fleet has one price.
        """
        search, choice = self._search, self._decision
        size = self._replica.running_limit(batch_size)
        if isinstance(choice, Choice) and (size == choice.batch_size or search.fits(size, choice.replicas)):
            return search.at_other_volumes(choice).safe_rates
        return search.fleets.exact(size).safe_rates or SafeRates.constant(search.rates.allowed_rate(size))

    @cached_property
    def _refusal(self) -> Notice | None:
        replica = self._simulators.with_all_hits.replica
        return refusal(replica.profile, replica.workload)

    @cached_property
    def _decision(self) -> Choice | Notice:
        if self._refusal:
            return self._refusal
        choice = self._search.choose(self._given_replicas)
        if choice is None:
            on_any_fleet = self._search
            if self._given_replicas and self._hits_need_one_replica:
                on_any_fleet = search_for_fleet(self._simulators, self._constraints, None)
            return reasons.why_not(self._search, self._given_replicas, on_any_fleet)
        return reasons.too_many_replicas(choice) if choice.replicas > MAX_REPLICAS else choice

    def _holds_at_any_volume(self) -> bool:
        return not self._hits_need_one_replica and self._search.holds_at_any_volume()

    def _at_peak(self, replicas: int) -> Simulator:
        return self._simulators.at(self._search.peak / replicas, replicas)

    def _load(self, choice: Choice) -> Load:
        return Load(choice.batch_size, self._search.peak / choice.replicas, choice.replicas)

    def _warnings(self, choice: Choice) -> tuple[Notice, ...]:
        replica, simulator = self._replica, self._simulator
        found = warnings.about_inputs(replica) + warnings.about_memory(replica, choice.batch_size)
        is_rough = simulator.is_cut_short or (replica.slo and simulator.is_too_noisy(self._load(choice)))
        return (
            found
            + ((warnings.SHORT_RUN,) if is_rough else ())
            + reasons.near_floor_warnings(self._search)
            + self._stall_warnings(choice)
        )

    def _stall_warnings(self, choice: Choice) -> tuple[Notice, ...]:
        """Running each request alone meets any limit on stalls, but chunked prompts need fewer replicas."""
        replica, slo = self._replica, self._replica.slo
        if slo is None or slo.stall_ms is None or isinstance(replica.workload, MixedWorkload):
            return ()
        relaxed = replace(replica.workload, slo=replace(slo, stall_ms=None))
        other = Sizing(replica.profile, relaxed, self._constraints, self._simulator.budget)._decision
        if isinstance(other, Notice):
            return ()
        counts = sorted({math.ceil(other.replicas * room) for room in _ROOM_FOR_CHUNKS})
        loads = (
            Load(other.batch_size, self._search.peak / count, count)
            for count in counts
            if count < choice.replicas
        )
        return next(filter(None, (stall_warnings(self._simulator, load) for load in loads)), ())

    def _replicas_range(self, choice: Choice, relative_error: float | None) -> ReplicasRange | None:
        """An engine that takes 1 + e times as long serves 1 / (1 + e) of the rate."""
        if relative_error is None:
            return None
        safe_rates = self._search.best.safe_rates if self._given_replicas else choice.safe_rates
        peaks = self._search.peak / (1 + relative_error), self._search.peak * (1 + relative_error)
        low, high = (safe_rates or choice.safe_rates).replicas_for(peaks).tolist()
        return ReplicasRange(low=int(low), high=int(high))

    def _candidates(self, chosen: Estimate | None) -> tuple[Candidate, ...]:
        search, given = self._search, self._given_replicas
        fewest = chosen.replicas if chosen and not given else (search.sizes.all and search.best.replicas) or 1
        candidates: list[Candidate] = []
        for size in sorted({*search.sizes.shown, *([chosen.batch_size] if chosen else [])}):
            is_chosen = chosen is not None and size == chosen.batch_size
            needed = fewest if is_chosen and not given else self._replicas_for_slo(size, fewest)
            carrying = min(
                MAX_REPLICAS, max(fewest, replicas_for(search.peak, search.rates.allowed_rate(size)))
            )
            replicas = given or needed or carrying
            row_for = partial(estimate_on, self._at_peak(replicas), search, size, replicas)
            rough = bool(given) or (needed != fewest and not self._hits_differ_by_size)
            row = chosen if chosen and is_chosen else row_for(rough=rough)
            if needed and not given and row.meets_slo is False:
                row = row_for(rough=False)  # It was a full run that confirmed this fleet.
            gain = (
                self._simulator.capacity(size) / self._simulator.capacity(candidates[-1].batch_size) - 1
                if candidates
                else None
            )
            candidates.append(Candidate(**asdict(row), throughput_gain=gain, replicas_for_slo=needed))
        return tuple(candidates)

    @property
    def _hits_differ_by_size(self) -> bool:
        """Where requests miss the cache, each size has its own fleet and hits, so it is searched alone."""
        return self._simulator is not self._simulators.with_all_hits or self._hits_need_one_replica

    def _replicas_for_slo(self, size: int, fewest: int) -> int | None:
        if not self._hits_differ_by_size:
            return self._search.replicas_for_slo(size, fewest)
        alone = dataclasses.replace(self._constraints, batch_sizes=(size,))
        choice = search_for_fleet(self._simulators, alone, None).choose()
        return max(fewest, choice.replicas) if choice and choice.replicas <= MAX_REPLICAS else None

    def _memory(self) -> Memory | None:
        budget, ceilings = self._replica.whole_kv_budget, self._replica.ceilings
        return (
            Memory(kv_capacity_tokens=budget.capacity_tokens, max_sequences=ceilings["memory"])
            if budget
            else None
        )

    def _knee(self) -> int | None:
        """The first size whose doubling saves under 10% of a request's cost, as far as the curve is known."""
        timing, capacities = self._replica.timing, self._replica.batching.capacities
        known = MAX_BATCH_SIZE if self._constraints.extrapolate else timing.measured_up_to or MAX_BATCH_SIZE
        for size in self._search.sizes.shown:
            doubled = min(2 * size, timing.plateau or 2 * size)
            if doubled > min(known, len(capacities)):
                break
            if 1 - capacities[size - 1] / capacities[doubled - 1] < _KNEE_SAVING:
                return size
        return None
