"""Each plan as the answer shows it, with what stays behind and what it saves."""

from collections.abc import Iterator
from decimal import Decimal

from msgspec.structs import replace

from breakeven.cost.analysis.projection import Forecast
from breakeven.cost.billing.money import cents, per_1k_requests, shown, to_decimal, total
from breakeven.cost.comparison import Option, SloStatus, WorkloadTotals
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.option import Factors, WorkloadMix
from breakeven.cost.plans import TODAY, HostedPlan, Plan
from breakeven.planning.descriptions import described, distinct_titles
from breakeven.planning.names import moved_workloads
from breakeven.planning.planner import Planner
from breakeven.values import SECONDS_PER_MONTH

_WORST_FIRST: tuple[SloStatus, ...] = "missed", "unknown", "met"


def workload_totals(mix: WorkloadMix) -> tuple[WorkloadTotals, ...]:
    return tuple(
        WorkloadTotals(
            name=name,
            team=workload.team,
            requests=float(to_decimal(requests := workload.mean_rate * SECONDS_PER_MONTH)),
            input_tokens=float(to_decimal(requests * workload.input_tokens)),
            output_tokens=float(to_decimal(requests * workload.output_tokens)),
        )
        for name, workload in zip(mix.names, mix.workloads, strict=True)
    )


def summaries(planner: Planner) -> Iterator[Option]:
    plans, mix = planner.plans, planner.builder.mix
    todays_bill = next((total(plan.lines(Factors())) for plan in plans if type(plan) is Plan), None)
    millions = to_decimal(sum(each.input_tokens + each.output_tokens for each in workload_totals(mix)) / 1e6)
    for plan, title in zip(plans, distinct_titles(plans, planner.question.model_names), strict=True):
        moved = moved_workloads(mix.workloads, plan.terms.serves)
        option = _moved_part(plan, mix.only(moved))
        option = replace(
            option,
            title=title,
            slo_status=option.slo_status if any(mix.workloads[index].slo for index in moved) else "none",
            serves=tuple(mix.names[index] for index in moved) if plan.terms.serves else None,
            starts_in_month=plan.terms.starts_in_month,
            one_off_cost=plan.one_off_cost or None,
        )
        if not plan.reasons:
            option = replace(_with_whole_bill(option, plan), commitment=_commitment(plan, planner))
        yield _with_ratios(option, mix.requests_per_s, millions, todays_bill)


def _moved_part(plan: Plan, mix: WorkloadMix) -> Option:
    if not isinstance(plan, FleetPlan | HostedPlan):
        return _today(plan)
    option = described(plan, mix)
    if plan.gone is None:
        return option
    return Option(
        name=option.name,
        kind=option.kind,
        monthly_cost=None,
        cost_per_1k_requests=None,
        slo_status="unknown",
        provider=option.provider,
        reasons=(plan.gone,),
    )


def _commitment(plan: Plan, planner: Planner) -> Decimal:
    """Units × (prepaid + monthly rent × the term's months). With no set term, nothing is owed.

    An option that starts later in the horizon signs then, for that month's traffic and at its prices.
    """
    if (terms := plan.commitment_terms) is None:
        return cents(0)
    units = plan.units(Factors())[0]
    if (horizon := planner.question.horizon) and plan.terms.starts_in_month > 1:
        [projection] = (each for each in planner.projections if each.plan is plan)
        for first in projection.commitments(Forecast.of(horizon, Factors()))[:1]:
            terms, units = first.terms, first.units[0] * first.price[0]
    return cents(to_decimal(units) * (terms.prepaid + terms.rent * (terms.months or 0)))


def _today(plan: Plan) -> Option:
    """Nothing moves. It names a provider or a price only if all of the workloads have the same."""
    parts = [part.summary() for part in plan.staying]

    def common(field: str) -> str | None:
        values: set[str | None] = {getattr(part, field) for part in parts}
        return values.pop() if len(values) == 1 else None

    return Option(
        name=TODAY,
        kind="hosted",
        monthly_cost=None,
        cost_per_1k_requests=None,
        slo_status=min((part.slo_status for part in parts), key=_WORST_FIRST.index),
        provider=common("provider"),
        model=common("model"),
        price=common("price"),
    )


def _with_whole_bill(option: Option, plan: Plan) -> Option:
    """What stays is being paid for already, so it keeps its cost even where it falls short, and warns."""
    lines = list(option.lines) if isinstance(plan, FleetPlan) else plan.lines(Factors())
    parts = [part.summary() for part in plan.staying]
    notices = (notice for part in parts for notice in (*part.reasons, *part.warnings))
    return replace(
        option, monthly_cost=total(lines), lines=tuple(lines), warnings=(*option.warnings, *notices)
    )


def _with_ratios(
    option: Option, requests_per_s: float, million_tokens: Decimal, todays_bill: Decimal | None
) -> Option:
    if (cost := option.monthly_cost) is None:
        return option
    return replace(
        option,
        cost_per_1k_requests=per_1k_requests(cost, requests_per_s),
        cost_per_million_tokens=shown(cost / million_tokens),
        monthly_saving=None if todays_bill is None else todays_bill - cost,
    )
