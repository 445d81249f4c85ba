"""What a running fleet can safely take, learned from its own latencies.

The windows are fitted as any benchmark is, and the fitted profile is sized as any other is. Production seldom
reaches the limit, so the safe rate is nearly always an extrapolation, and the plain fit errs on the hopeful
side. Six rules make it one to act on:

- It is divided by 1 + the fit's relative error, taken at the batch that sets the tail at that rate.
- It leaves room for a tail that is slower than predicted: by 12%, since the fit sees only means, and by the
  fit's own error in those means, added in quadrature. That costs little where latency climbs steeply with
  load, and much where a small error would move the rate far.
- It allows for a curve that steepens. The fit expects each further request to add less to a step than the
  last did, so the replica is also sized as if each added as much. If that straight line gives a lower rate,
  the unseen part of the curve matters, and the safe rate stays under the line's by twice the gap, in logs.
- It goes past the heaviest observed load by no more than twice the range of loads that was observed.
- It is no lower than a load that the fleet has carried, if the SLO probably held there. Serving a load does
  not prove that, but it tells the means, so only the part of the tail above the mean needs its 12% of room.
- It is lower than the loads at which the engine's own histograms show that the SLO was missed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from breakeven.arrays import Floats
from breakeven.budget import Budget
from breakeven.capacity.curves import timing_of
from breakeven.capacity.latency.request import mean_request
from breakeven.capacity.profile import Basis, Profile, StepModelCurve
from breakeven.capacity.recommend import Sizing
from breakeven.capacity.safe_rates import PoolCapacity, SafeRates
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.simulator import Load, Simulator
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.sizing.rate_search import SAFETY_MARGIN
from breakeven.capacity.workload import LIMIT_NAMES, Workload
from breakeven.codes import Code
from breakeven.deployments.fleet import RunningFleet
from breakeven.deployments.history import Sums, workload_of
from breakeven.deployments.points import fitted_profile, has_slowed, load_groups, weighted_quantile
from breakeven.values import Notice
from breakeven.wording import figure

_BUSY_BATCH = 1.25
"""The batch that sets the tail, over the typical one."""
_ERROR_WITHOUT_A_BAND = 0.15
"""For a fit of one or two points, which cannot tell its own error."""
_TAIL_ERROR = 0.12
"""Chosen on 96 simulated engines, of which one with a nearly flat p99 TPOT needed this much."""
_PEAK_OVER_HEAVIEST = 1.08
"""The heaviest point is a mean of loads up to 12% apart, so the fleet may have carried this much more."""
_COUNTING_ERRORS = 2
"""The heaviest point holds the windows whose counts came out high, by up to this many standard errors."""
_LEAST_SHARE_OF_FIT = 0.5
"""A limit that is barely met on an idle replica leaves a slower tail no room at any load. A load that was
carried then still counts, up to this share of the plain fit's rate."""
_LAST_STRETCH = 1.5
"""The slope of latency is taken between the largest observed batch and one this many times smaller."""
_REACH, _LEAST_REACH = 2, 0.2
"""A safe rate lies past the heaviest load by at most this many ranges of load, or this share of that load."""
_QUANTILES = 0.1, 0.3, 0.5, 0.7, 0.9
"""The loads, by their share of the requests, at which the stated profile is held against the observed."""

_SLOWED = Notice(
    code=Code.FLEET_HAS_SLOWED,
    detail="The last day was over 10% slower than earlier ones at the same loads, so the headroom rests "
    "on that day alone. If the engine or the model changed, start the period after the change.",
)


@dataclass(frozen=True, kw_only=True)
class Headroom:
    safe_rates: SafeRates | None
    """None if no load meets the SLO. `reasons` then says why."""
    basis: Basis
    relative_error: float | None
    reasons: tuple[Notice, ...]
    warnings: tuple[Notice, ...]

    def served_by(self, replicas: float) -> float:
        return float(self.safe_rates.served_by(max(0, replicas))) if self.safe_rates else 0

    def replicas_for(self, requests_per_s: float) -> int | None:
        return int(self.safe_rates.replicas_for(requests_per_s)) if self.safe_rates else None


class FleetSizing:
    """One running fleet's replica: as it is stated, and as it was seen to be."""

    def __init__(self, fleet: RunningFleet, budget: Budget) -> None:
        self._fleet, self._budget, deployment = fleet, budget, fleet.deployment
        self.workload = fleet.workload
        self._stated, self.profile = fleet.history.profile(fleet.stated_profile), fitted_profile(fleet)
        self.is_fitted = self.profile.curve is not self._stated.curve
        self._groups = load_groups(fleet.history.cells)
        self.replica = self._replica_of(self.profile, self.workload)
        self.batch_size = max(1, min(deployment.batch_size, *self.replica.ceilings.values()))
        self._constraints = Constraints(
            max_utilization=deployment.max_utilization,
            max_wait_ms=deployment.max_wait_ms,
            routing=deployment.routing,
            extrapolate=True,
            batch_sizes=(self.batch_size,),
        )
        self.latency_ratio = self._latency_ratio()
        self.headroom = self._headroom()

    @property
    def safe_batch(self) -> int:
        """About how many requests run at once at the safe load."""
        if rates := self.headroom.safe_rates:
            return self.replica.batching.typical_batch(self.batch_size, max(rates.per_replica))
        return self.batch_size

    def _replica_of(self, profile: Profile, workload: Workload) -> Replica:
        return Replica(profile, workload, self._fleet.deployment.max_wait_ms, self._fleet.deployment.routing)

    def _capacity_of(self, profile: Profile, workload: Workload) -> PoolCapacity:
        return Sizing(profile, workload, self._constraints, self._budget).pool_capacity()

    def _rates_of(self, profile: Profile, workload: Workload, fleet_sizes: Floats) -> Floats:
        """One replica's safe rate in each of these fleets, or 0 if no load meets the SLO."""
        rates = self._capacity_of(profile, workload).safe_rates
        return rates.served_by(fleet_sizes) / fleet_sizes if rates else np.zeros(len(fleet_sizes))

    def _headroom(self) -> Headroom:
        plain = self._capacity_of(self.profile, self.workload)
        if self.is_fitted and plain.safe_rates:
            return self._cautious(plain, plain.safe_rates)
        safe_rates = plain.safe_rates
        if safe_rates and (slowdown := self.latency_ratio or 1) > 1:
            safe_rates = _with_rates(safe_rates, [rate / slowdown for rate in safe_rates.per_replica])
        return Headroom(
            safe_rates=safe_rates,
            basis=plain.basis,
            relative_error=plain.relative_error,
            reasons=plain.reasons,
            warnings=self._about_the_fleet(plain.warnings),
        )

    def _cautious(self, plain: PoolCapacity, rates: SafeRates) -> Headroom:
        batch = self.replica.batching.typical_batch(self.batch_size, max(rates.per_replica))
        timing = self.replica.timing
        error = timing.relative_error(min(self.batch_size, _BUSY_BATCH * batch)) or _ERROR_WITHOUT_A_BAND
        loads = sorted((self._load_at_mean_lengths(group), group) for group in self._groups)
        lightest, heaviest = loads[0][0], loads[-1][0]
        reach = heaviest + max(_REACH * (heaviest - lightest), _LEAST_REACH * heaviest)
        fitted, sizes = np.array(rates.per_replica), np.array(rates.fleet_sizes)
        straight = self._rates_of(self._straightened(loads[-1][1]), self.workload, sizes)
        tighter = _with_tighter_slo(self.workload, math.hypot(_TAIL_ERROR, error), known=Sums())
        with_room = self._rates_of(self.profile, tighter, sizes)
        predicted = np.min([fitted / (1 + error), with_room, straight * (straight / fitted) ** 2], axis=0)
        carried = np.minimum(_carried(*loads[-1], straight), self._probably_met(loads[-1][1], fitted, sizes))
        most = min(reach, self._limit_proven_by_misses(loads))
        safe = np.minimum(np.maximum(predicted, carried), most).tolist()
        warnings = self._about_the_fleet(plain.warnings)
        if max(safe) == reach:
            detail = (
                f"A replica's load hardly varied, and never held above {figure(heaviest)} requests a second, "
                f"so only {figure(reach)} is counted on. To learn more, run fewer replicas for a quiet hour."
            )
            warnings += (Notice(code=Code.LOAD_HARDLY_VARIED, detail=detail),)
        return Headroom(
            safe_rates=_with_rates(rates, safe),
            basis="extrapolated" if max(safe) > heaviest else "interpolated",
            relative_error=error,
            reasons=(),
            warnings=warnings,
        )

    def _probably_met(self, heaviest: Sums, fitted: Floats, fleet_sizes: Floats) -> Floats:
        """The rates up to which the SLO holds with a slower tail, given the means at the heaviest load."""
        tighter = _with_tighter_slo(self.workload, _TAIL_ERROR, known=heaviest)
        rates = self._rates_of(self.profile, tighter, fleet_sizes)
        return np.clip(rates, _LEAST_SHARE_OF_FIT * fitted, fitted / SAFETY_MARGIN)

    def _straightened(self, heaviest: Sums) -> Profile:
        """The step model whose latency is the fit's at the heaviest load, and rises as steeply.

        Latency = steps × base + running requests × work. Prompts take as much of that work as TTFT allows,
        since they hold up the answers that are running, and KV reads take the rest.
        """
        request, costs = self.replica.request, self.replica.batching.step_costs
        running = max(self._running(heaviest), _LAST_STRETCH) / np.array([_LAST_STRETCH, 1])
        latency_ms = self.replica.timing.latency_ms(running)
        work_ms = float(np.ptp(latency_ms) / np.ptp(running))
        tokens = request.prompt_tokens + request.decode_steps
        prefill_ms = costs.per_prompt_token_ms + costs.first_token_delay_ms / request.prompt_tokens
        reads = request.decode_context_tokens
        per_token_ms = min(prefill_ms, work_ms / tokens) if reads else work_ms / tokens
        curve = StepModelCurve(
            base_ms=max(1e-3, float(((latency_ms - running * work_ms) / request.steps(running))[1])),
            per_token_ms=per_token_ms,
            per_context_token_ms=max(0, work_ms - per_token_ms * tokens) / reads if reads else 0,
        )
        return replace(self.profile, curve=curve)

    def _running(self, group: Sums) -> float:
        """A request ran beside as many others as were in flight: by Little's law, rate × latency."""
        return min(self.batch_size, 1 + group.load * (group.mean_latency_ms or 0) / 1000)

    def _load_at_mean_lengths(self, group: Sums) -> float:
        """The rate at which requests of the period's mean lengths are as much work as the group's were."""
        running = np.array([self._running(group)])
        lengths = group.mean_input_tokens, max(1, group.mean_output_tokens), group.mean_cache_read_tokens
        own = timing_of(self.profile, mean_request(self.profile, *lengths))
        return group.load * float(own.latency_ms(running)[0] / self.replica.timing.latency_ms(running)[0])

    def _limit_proven_by_misses(self, loads: Sequence[tuple[float, Sums]]) -> float:
        """The heaviest load that may have met the SLO, if every heavier one surely missed it."""
        allowed = 1 - self.workload.slo.percentile / 100 if self.workload.slo else 1
        missed = [group.least_missed > allowed * group.slo_requests for _, group in loads]
        if not missed[-1]:
            return np.inf
        met = [load for (load, _), was_missed in zip(loads, missed, strict=True) if not was_missed]
        return max(met, default=loads[0][0] / (1 + _ERROR_WITHOUT_A_BAND))

    def _about_the_fleet(self, warnings: tuple[Notice, ...]) -> tuple[Notice, ...]:
        """The advice on running benchmarks does not apply to windows."""
        if not self.is_fitted:
            return warnings
        about_runs = {Code.BEYOND_MEASURED_RANGE, *(each.code for each in self.replica.timing.warnings)}
        kept = tuple(each for each in warnings if each.code not in about_runs)
        return (_SLOWED, *kept) if has_slowed(self._fleet.history.cells) else kept

    def _latency_ratio(self) -> float | None:
        """The observed mean latency over the stated profile's, at the same loads and lengths.

        A load that the stated profile could not carry has no predicted latency, and is left out.
        """
        if not self._groups:
            return None
        picked = [weighted_quantile(self._groups, share) for share in _QUANTILES]
        predicted = {
            group: self._latency_ms(
                self._stated,
                workload_of(group, self.workload),
                group.load,
                max(1, round(group.replica_seconds / group.seconds)),
                rough=True,
            )
            for group in set(picked)
        }
        pairs = [(group.mean_latency_ms or 0, ms) for group in picked if (ms := predicted[group])]
        return sum(seen for seen, _ in pairs) / sum(ms for _, ms in pairs) if pairs else None

    def in_flight(self, load: float, replicas: int) -> float | None:
        """The requests that run or wait on one replica at this load: by Little's law, rate × latency."""
        latency_ms = self._latency_ms(self.profile, self.workload, load, replicas, rough=False)
        return latency_ms and load * latency_ms / 1000

    def _latency_ms(
        self, profile: Profile, workload: Workload, load: float, replicas: int, *, rough: bool
    ) -> float | None:
        simulator = Simulator(self._replica_of(profile, workload), self._budget)
        offered = Load(self._fleet.deployment.batch_size, load, replicas)
        return simulator.run(offered, rough=rough).latency.mean if simulator.is_stable(offered) else None


def _carried(load: float, heaviest: Sums, straight: Floats) -> Floats:
    """The load that the fleet has carried. A count of n requests has a standard error of √n.

    What lies above the load that was surely seen is an extrapolation, so the straight line must allow it.
    """
    surely_seen = load * (1 - _COUNTING_ERRORS / math.sqrt(heaviest.requests))
    return np.clip(straight, surely_seen, _PEAK_OVER_HEAVIEST * load)


def _with_tighter_slo(workload: Workload, error: float, *, known: Sums) -> Workload:
    """The workload with limits that the predicted tail must meet for a slower one to meet the real limits.

    Only the part of a tail above a known mean is in doubt, so each limit becomes
    mean + (limit − mean) / (1 + error). A mean that `known` does not hold counts as 0.
    """
    if (slo := workload.slo) is None:
        return workload
    means = {
        "ttft_ms": known.mean_ttft_ms,
        "tpot_ms": known.mean_tpot_ms,
        "latency_ms": known.mean_latency_ms,
    }
    limits = {}
    for name in LIMIT_NAMES:
        if limit := getattr(slo, name):
            mean = min(means.get(name) or 0, limit)
            limits[name] = mean + (limit - mean) / (1 + error)
    return replace(workload, slo=replace(slo, **limits))


def _with_rates(safe_rates: SafeRates, per_replica: Sequence[float]) -> SafeRates:
    return SafeRates(safe_rates.fleet_sizes, tuple(per_replica))
