"""Asks the capacity model what one replica can serve."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from breakeven.capacity import replicas_for, safe_rate
from breakeven.capacity.answers import SafeRate
from breakeven.capacity.profile import Profile
from breakeven.capacity.workload import Workload
from breakeven.cost.demand import Demand
from breakeven.cost.question import SelfHosted
from breakeven.values import MAX_REPLICAS


@dataclass(frozen=True)
class Sizing:
    """What one profile can do for the workloads, whatever its hardware costs."""

    safe_rates: Sequence[SafeRate]
    demand: Demand | None
    """None when some workload cannot be served."""


@dataclass(frozen=True)
class Deployment:
    """The part of a self-hosted option that its safe rates depend on."""

    profile: Profile
    max_utilization: float
    max_wait_ms: float | None
    extrapolate: bool

    @classmethod
    def of(cls, terms: SelfHosted) -> "Deployment":
        return cls(terms.profile, terms.max_utilization, terms.max_wait_ms, terms.extrapolate)

    def size(self, workloads: Sequence[Workload], *, only_peak_matters: bool) -> Sizing:
        pairs = [self._rates(workload, only_peak_matters) for workload in workloads]
        works = not any(safe.reasons for safe, _ in pairs)
        demand = Demand(workloads, [rate for _, rate in pairs]) if works else None
        return Sizing([safe for safe, _ in pairs], demand)

    def _safe_rate(self, workload: Workload) -> SafeRate:
        return safe_rate(
            self.profile,
            workload,
            max_utilization=self.max_utilization,
            max_wait_ms=self.max_wait_ms,
            extrapolate=self.extrapolate,
        )

    def _rates(self, workload: Workload, only_peak_matters: bool) -> tuple[SafeRate, float]:
        """What to run today, and the rate that sizes the pool at any volume.

        Static batching is given the smallest batch that today's traffic needs, whose rate would
        overstate the fleet at a higher volume. So take the rate of a very large fleet, as long as it
        gives the same replicas today. Outside the peak hour that takes its batch size too.
        """
        today = self._safe_rate(workload)
        if today.holds_at_any_volume or today.reasons or self.profile.batching != "static":
            return today, today.requests_per_s
        peak = workload.peak_rate
        vast = workload.mean_rate * today.requests_per_s / peak * MAX_REPLICAS / 2
        full = self._safe_rate(replace(workload, requests_per_s=vast, requests_per_month=None))
        if (
            full.reasons
            or replicas_for(peak, full.requests_per_s) != replicas_for(peak, today.requests_per_s)
            or (full.min_requests_per_s and not only_peak_matters)
        ):
            return today, today.requests_per_s
        chosen = today if only_peak_matters else full
        return replace(chosen, holds_at_any_volume=workload.slo is None), full.requests_per_s
