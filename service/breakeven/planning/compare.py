"""Answers a comparison: the bills, the winner, break-even, and what was asked beyond them."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import localcontext

from msgspec.structs import replace

from breakeven.budget import Budget, OverBudgetError
from breakeven.cost.analysis.break_even import break_even
from breakeven.cost.analysis.chart import chart
from breakeven.cost.analysis.horizon import project
from breakeven.cost.analysis.risk import RiskAnalysis
from breakeven.cost.analysis.sensitivity import SensitivityAnalysis
from breakeven.cost.billing.money import EXACT
from breakeven.cost.comparison import Comparison
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.option import cheapest
from breakeven.cost.plans import TODAY
from breakeven.errors import InvalidError
from breakeven.planning.checks import check_question
from breakeven.planning.comparison_warnings import (
    close_call_warnings,
    gathered_warnings,
    horizon_warnings,
    overall_warnings,
    unscored_winner_warnings,
)
from breakeven.planning.names import with_names
from breakeven.planning.planner import Planner
from breakeven.planning.question import Question
from breakeven.planning.search import Shortlist, shortlist
from breakeven.planning.summaries import summaries, workload_totals
from breakeven.planning.verdict import UNDECIDED, verdict_on

_MAX_LINES = 10_000
"""This limits the size of an answer, which a scenario stores, to a few megabytes."""

_WHAT_TO_CUT = {
    "self_hosted": "give fewer profiles or workloads, or lower their largest batch",
    "search": "give fewer workloads or options, or list the options yourself",
    "workloads": "give fewer workloads or options, and above all fewer overflow fleets",
    "horizon": "give fewer months, or ask for the horizon on a shortlist of the options",
    "uncertainty": "give fewer months or options, or give each overflow or blend the servers in its base",
    "sensitivity": "leave out sensitivity, or ask for it on a shortlist of the options",
}


def compare(question: Question, budget: Budget) -> Comparison:
    question = with_names(question)
    check_question(question)
    today = [None] if question.knows_todays_bill else []
    with localcontext(EXACT):
        planner = Planner(question, budget)
        with _if_over_budget("self_hosted" if question.self_hosted else "workloads"):
            for asked in *question.self_hosted, *question.hosted, *today:
                planner.add(asked)
        found = Shortlist([], [])
        if question.found:
            with _if_over_budget("search"):
                found = shortlist(planner.builder, question.found, [plan.name for plan in planner.plans])
            planner.add_found(found.plans)
        return _answer(planner, found)


def _answer(planner: Planner, found: Shortlist) -> Comparison:
    question, budget, mix, plans = planner.question, planner.budget, planner.builder.mix, planner.plans
    terms, rate = question.terms, mix.requests_per_s
    if sum(plan.line_count for plan in plans) > _MAX_LINES:
        detail = f"these options' bills would have over {_MAX_LINES:,} lines; give fewer options or workloads"
        raise InvalidError(detail, field="workloads")
    fleets = [plan for plan in plans if isinstance(plan, FleetPlan)]
    hosts = [plan for plan in plans if not isinstance(plan, FleetPlan)]

    with _if_over_budget("workloads"):
        options = summaries(plans, mix)
        pairs = break_even(fleets, hosts, rate, budget)
        cost_chart = chart(plans, pairs, rate)
    # Moving is not worth a saving of nothing, so a tie goes to today's bill.
    winner = cheapest(
        {o.name: o.monthly_cost for o in options}, TODAY if question.knows_todays_bill else None
    )
    projection = sensitivity = risk = None
    if terms.horizon:
        with _if_over_budget("horizon"):
            projection = project(terms.horizon, planner.projections, rate, winner)
    if terms.uncertainty:
        with _if_over_budget("uncertainty"):
            draws = RiskAnalysis(
                terms.uncertainty, plans, {o.name: o.relative_error for o in options}, budget
            )
            risk = draws.over(terms.horizon, planner.projections) if terms.horizon else draws.of_one_month()
    if terms.sensitivity:
        with _if_over_budget("sensitivity"):
            in_the_end = projection.cheapest if projection else None
            analysis = SensitivityAnalysis(
                terms.sensitivity, planner, winner, terms.horizon, in_the_end, budget
            )
            sensitivity = analysis.inputs(mix, pairs, planner.for_workloads)

    rates = sorted((terms.exchange_rates or {}).items())
    answer = Comparison(
        verdict=UNDECIDED,
        as_of=question.as_of,
        currency=terms.currency,
        exchange_rates={currency: rate for currency, rate in rates if currency in planner.currencies},
        requests_per_s=float(f"{rate:.12g}"),
        options=options,
        cheapest=winner,
        break_even=pairs,
        chart=cost_chart,
        horizon=projection,
        sensitivity=sensitivity,
        uncertainty=risk,
        workloads=workload_totals(mix),
        warnings=(
            *(horizon_warnings(projection, options, winner, terms.currency) if projection else ()),
            *planner.warnings,
            *overall_warnings(question, mix, options, pairs),
            *found.warnings,
            *gathered_warnings(options),
        ),
    )
    verdict = verdict_on(answer, is_job=mix.workloads[0].volume.period == "job")
    doubts = (
        *unscored_winner_warnings(options, verdict.option, fleets, terms.currency),
        *close_call_warnings(verdict),
    )
    return replace(answer, verdict=verdict, warnings=(*doubts, *answer.warnings))


@contextmanager
def _if_over_budget(field: str) -> Iterator[None]:
    """Refuse the request, and name the field whose work ran out of budget."""
    try:
        yield
    except OverBudgetError:
        detail = f"this comparison takes too long for one request; {_WHAT_TO_CUT[field]}"
        raise InvalidError(detail, field=field) from None
