"""Estimates and recommendations with their prices."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal, localcontext
from typing import TypeVar

import numpy as np
from msgspec.structs import asdict, replace

from breakeven.budget import Budget
from breakeven.capacity.estimate import estimate as estimate_capacity
from breakeven.capacity.estimates import Estimate, EstimateAnswer, Recommendation
from breakeven.capacity.profile import Profile
from breakeven.capacity.recommend import Sizing
from breakeven.capacity.safe_rates import PoolCapacity, SafeRates
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.workload import Workload
from breakeven.cost.billing.money import EXACT, per_1k_requests, total
from breakeven.cost.billing.prices import Hardware, OwnedHardware
from breakeven.cost.fleets.demand import Demand
from breakeven.cost.fleets.hardware import check_hardware, hardware_warnings
from breakeven.cost.fleets.kinds import fleet_for
from breakeven.cost.fleets.pool import TODAY
from breakeven.cost.fleets.sized import Member, SizedPool
from breakeven.cost.fleets.terms import AskedFleet, FleetTerms
from breakeven.cost.option import WorkloadMix
from breakeven.engines.commands import engine_flags, serve_command
from breakeven.values import HOURS_PER_MONTH, Notice

_E = TypeVar("_E", bound=Estimate)
_SafeLoad = Callable[[int], SafeRates]
"""The safe rates at a batch size."""

_WITHOUT_START_TIME = FleetTerms(scale_up_minutes=Decimal(0))


@dataclass(frozen=True, kw_only=True)
class SizingQuestion:
    """A request for an estimate or a recommendation, with every reference looked up."""

    profile: Profile
    workload: Workload
    hardware: Hardware | None = None
    as_of: date
    constraints: Constraints

    def __post_init__(self) -> None:
        if self.hardware:
            check_hardware(self.profile, self.hardware)


def recommend(question: SizingQuestion, replicas: int | None, budget: Budget) -> Recommendation:
    profile, workload, constraints = question.profile, question.workload, question.constraints
    sizing = Sizing(profile, workload, constraints, budget, replicas)
    answer = sizing.recommendation()
    if chosen := answer.recommended:
        answer = replace(
            answer,
            engine_flags=engine_flags(profile, workload, chosen, constraints.max_wait_ms),
            serve_command=serve_command(profile, [workload], chosen.batch_size),
        )
    return replace(
        answer,
        recommended=answer.recommended and _billed(answer.recommended, question, sizing.safe_load, budget),
        candidates=tuple(_billed(each, question, sizing.safe_load, budget) for each in answer.candidates),
        warnings=answer.warnings + _hardware_warnings(question),
    )


def estimate(question: SizingQuestion, batch_size: int, replicas: int, budget: Budget) -> EstimateAnswer:
    profile, workload, constraints = question.profile, question.workload, question.constraints
    answer, warnings = estimate_capacity(profile, workload, constraints, budget, batch_size, replicas)
    answer = _billed(
        answer, question, lambda size: Sizing(profile, workload, constraints, budget).safe_load(size), budget
    )
    return EstimateAnswer(**asdict(answer), warnings=warnings + _hardware_warnings(question))


def _billed(estimate: _E, question: SizingQuestion, safe_load: _SafeLoad, budget: Budget) -> _E:
    """Add the bill of a comparison's fleet that holds the servers for the estimate's replicas."""
    hardware, capacity = question.hardware, estimate.capacity_requests_per_s
    if hardware is None:
        return estimate
    asked = AskedFleet(question.profile, hardware, _WITHOUT_START_TIME)
    fleet = fleet_for(asked, _demand(estimate, question, _safe_rates(estimate, question, safe_load), budget))
    groups = fleet.groups_for(np.array([estimate.replicas]))
    usage, servers = fleet.usage(TODAY, groups), int(groups[0]) * fleet.group.servers
    own_hours = fleet.group.server_hours(float(estimate.replicas))
    with localcontext(EXACT):
        cost = total(fleet.servers.lines(usage.server_hours[0], 0, min(usage.busy_hours[0], own_hours)))
        # The replicas' own share of their servers, as if the other places on them were as busy.
        cost_at_full_load = total(fleet.servers.lines(own_hours, 0, own_hours))
        per_1k = per_1k_requests(cost, question.workload.mean_rate)
    return replace(
        estimate,
        servers=servers,
        idle_gpus=servers * hardware.gpus - estimate.replicas * question.profile.gpus,
        job_hours=fleet.hours_to_finish(groups),
        currency=hardware.currency,
        monthly_cost=cost,
        cost_per_1k_requests=per_1k if estimate.stable and capacity else None,
        cost_per_1k_requests_at_capacity=per_1k_requests(cost_at_full_load, capacity) if capacity else None,
    )


def _safe_rates(estimate: Estimate, question: SizingQuestion, safe_load: _SafeLoad) -> SafeRates:
    """The safe rates take a search to find, which is left out where the bill does not depend on it."""
    hardware, mean_rate = question.hardware, question.workload.mean_rate
    if estimate.job_hours:
        return SafeRates.constant(mean_rate * HOURS_PER_MONTH / (estimate.job_hours * estimate.replicas))
    if isinstance(hardware, OwnedHardware) and hardware.energy_price_per_kwh and estimate.stable:
        return safe_load(estimate.batch_size)
    # At this rate every replica is fully loaded, as it is when the load is not stable.
    return SafeRates.constant(mean_rate / estimate.replicas)


def _demand(estimate: Estimate, question: SizingQuestion, safe_rates: SafeRates, budget: Budget) -> Demand:
    workload = question.workload
    capacity = PoolCapacity(
        safe_rates=safe_rates, batch_size=estimate.batch_size, basis=estimate.basis, relative_error=None
    )
    pool = SizedPool(workload, capacity, (Member(0, workload, workload.hourly_rates),), lambda: estimate)
    return Demand(WorkloadMix((workload,), ("",), question.as_of), [pool], budget)


def _hardware_warnings(question: SizingQuestion) -> tuple[Notice, ...]:
    return hardware_warnings(question.profile, question.hardware, question.as_of) if question.hardware else ()
