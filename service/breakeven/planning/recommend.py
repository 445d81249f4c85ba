"""Estimates and recommendations with their prices."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import TypeVar

from msgspec.structs import asdict, replace

from breakeven.budget import Budget
from breakeven.capacity.estimate import estimate as estimate_capacity
from breakeven.capacity.estimates import Estimate, EstimateAnswer, Recommendation
from breakeven.capacity.profile import Profile
from breakeven.capacity.recommend import Sizing
from breakeven.capacity.safe_rates import SafeRates
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.workload import Workload
from breakeven.cost.billing.prices import Hardware, OwnedHardware
from breakeven.cost.fleets.hardware import ServerGroup, check_hardware, hardware_warnings
from breakeven.cost.fleets.replicas import price_replicas
from breakeven.engines.commands import engine_flags, serve_command
from breakeven.values import Notice

_E = TypeVar("_E", bound=Estimate)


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
        recommended=answer.recommended and _priced(answer.recommended, question, sizing.safe_load),
        candidates=tuple(_priced(each, question, sizing.safe_load) for each in answer.candidates),
        warnings=answer.warnings + _hardware_warnings(question),
    )


def estimate(question: SizingQuestion, batch_size: int, replicas: int, budget: Budget) -> EstimateAnswer:
    profile, workload, constraints = question.profile, question.workload, question.constraints
    answer, warnings = estimate_capacity(profile, workload, constraints, budget, batch_size, replicas)
    answer = _priced(
        answer, question, lambda size: Sizing(profile, workload, constraints, budget).safe_load(size)
    )
    return EstimateAnswer(**asdict(answer), warnings=warnings + _hardware_warnings(question))


def _priced(estimate: _E, question: SizingQuestion, safe_load: Callable[[int], SafeRates]) -> _E:
    """Only an owned server's energy depends on the safe load, which takes a search to find."""
    hardware, capacity = question.hardware, estimate.capacity_requests_per_s
    if hardware is None:
        return estimate
    pays_for_energy = (
        isinstance(hardware, OwnedHardware) and hardware.energy_price_per_kwh and estimate.stable
    )
    safe_rates = safe_load(estimate.batch_size) if pays_for_energy else None
    job_hours = estimate.job_hours
    if job_hours:  # As in a comparison, a job uses every place on the servers that it pays for.
        group = ServerGroup.of(question.profile, hardware)
        job_hours *= estimate.replicas / (math.ceil(estimate.replicas / group.replicas) * group.replicas)
    price = price_replicas(
        question.profile,
        hardware,
        question.workload,
        replicas=estimate.replicas,
        safe_rates=safe_rates,
        job_hours=job_hours,
    )
    return replace(
        estimate,
        servers=price.servers,
        idle_gpus=price.idle_gpus,
        job_hours=job_hours,
        currency=hardware.currency,
        monthly_cost=price.monthly_cost,
        cost_per_1k_requests=price.cost_per_1k_requests if estimate.stable and capacity else None,
        cost_per_1k_requests_at_capacity=price.cost_per_1k_requests_at_capacity(capacity)
        if capacity
        else None,
    )


def _hardware_warnings(question: SizingQuestion) -> tuple[Notice, ...]:
    return hardware_warnings(question.profile, question.hardware, question.as_of) if question.hardware else ()
