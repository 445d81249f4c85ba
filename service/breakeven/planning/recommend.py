"""Estimates and recommendations with their prices."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from msgspec.structs import asdict, replace

from breakeven.budget import Budget
from breakeven.capacity.estimate import estimate as estimate_capacity
from breakeven.capacity.estimates import Estimate, EstimateAnswer, Recommendation
from breakeven.capacity.profile import Profile
from breakeven.capacity.recommend import Sizing
from breakeven.capacity.safe_rates import SafeRates
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.workload import Workload
from breakeven.cost.billing.prices import Hardware
from breakeven.cost.fleets.hardware import ServerGroup, check_hardware, hardware_warnings
from breakeven.cost.fleets.headroom import about_idle_places, gains_from_more_replicas
from breakeven.cost.option import WorkloadMix
from breakeven.engines.commands import engine_flags, serve_command
from breakeven.planning.estimate_bills import EstimateBills
from breakeven.values import Notice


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
    answer, billed = sizing.recommendation(), _billing(question, sizing.safe_load)
    if chosen := answer.recommended:
        answer = replace(
            answer,
            engine_flags=engine_flags(profile, workload, chosen, constraints.max_wait_ms),
            serve_command=serve_command(profile, [workload], chosen.batch_size),
        )
    return replace(
        answer,
        recommended=answer.recommended and billed(answer.recommended),
        candidates=tuple(map(billed, answer.candidates)),
        warnings=answer.warnings + _hardware_warnings(question, chosen),
    )


def estimate(question: SizingQuestion, batch_size: int, replicas: int, budget: Budget) -> EstimateAnswer:
    profile, workload, constraints = question.profile, question.workload, question.constraints
    answer, warnings = estimate_capacity(profile, workload, constraints, budget, batch_size, replicas)
    billed = _billing(question, lambda size: Sizing(profile, workload, constraints, budget).safe_load(size))
    return EstimateAnswer(**asdict(billed(answer)), warnings=warnings + _hardware_warnings(question, answer))


def _billing(
    question: SizingQuestion, safe_load: Callable[[int], SafeRates]
) -> Callable[[Estimate], Estimate]:
    if question.hardware is None:
        return lambda estimate: estimate
    mix = WorkloadMix((question.workload,), ("workload",), question.as_of)
    return EstimateBills(question.profile, question.hardware, mix, safe_load).added_to


def _hardware_warnings(question: SizingQuestion, fleet: Estimate | None) -> tuple[Notice, ...]:
    profile, hardware = question.profile, question.hardware
    if hardware is None:
        return ()
    found = hardware_warnings(profile, hardware, question.as_of)
    gains = gains_from_more_replicas(profile, [question.workload], question.constraints.routing)
    if fleet is None or question.workload.volume.period == "job" or not gains:
        return found
    group = ServerGroup.of(profile, hardware)
    places = group.replicas_on(group.servers_for(fleet.replicas))
    return (*found, *about_idle_places(fleet.replicas, places))
