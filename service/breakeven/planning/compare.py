"""Answers a comparison: the bills, the winner, break-even, and what was asked beyond them."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from decimal import localcontext
from functools import partial

import numpy as np
from msgspec.structs import replace

from breakeven.arrays import Floats
from breakeven.budget import Budget, OverBudgetError
from breakeven.cost.analysis.break_even import break_even
from breakeven.cost.analysis.chart import chart
from breakeven.cost.analysis.horizon import project, project_job
from breakeven.cost.analysis.projection import Forecast
from breakeven.cost.analysis.swap import nearest_swap
from breakeven.cost.billing.money import EXACT
from breakeven.cost.comparison import BreakEven, Comparison
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.option import Factors, cheapest
from breakeven.cost.plans import TODAY
from breakeven.cost.work import WORK_PER_LINE
from breakeven.errors import InvalidError
from breakeven.planning.checks import check_question
from breakeven.planning.comparison_warnings import (
    close_call_warnings,
    gathered_warnings,
    horizon_warnings,
    overall_warnings,
)
from breakeven.planning.names import with_names
from breakeven.planning.optional_analyses import OptionalAnalyses
from breakeven.planning.planner import Planner
from breakeven.planning.question import Question
from breakeven.planning.search import Shortlist, shortlist
from breakeven.planning.summaries import summaries, workload_totals
from breakeven.planning.verdict import UNDECIDED, edges_of, job_costs, verdict_on

_MAX_LINES = 10_000
"""This limits the size of an answer, which a scenario stores, to a few megabytes."""

_EDGES_TRIED = 4
"""Two on each side of today's volume, as a rule."""

_WHAT_TO_CUT = {
    "self_hosted": "give fewer profiles or workloads, or lower their largest batch",
    "search": "give fewer workloads or options, or list the options yourself",
    "workloads": "give fewer workloads or options, and above all fewer overflow fleets",
    "horizon": "give fewer months, or ask for the horizon on a shortlist of the options",
}


def compare(question: Question, budget: Budget) -> Comparison:
    question = with_names(question)
    check_question(question)
    today = [None] if question.knows_todays_bill else []
    planner = Planner(question, budget)
    with localcontext(EXACT), closing(planner.builder.capacities):
        with _if_over_budget("self_hosted" if question.self_hosted else "workloads"):
            planner.builder.refuse_if_too_many([o for o in question.self_hosted if o.terms.serves is None])
            if len(question.self_hosted) > 1:
                planner.prepare(question.self_hosted)
            for asked in *question.self_hosted, *question.hosted, *today:
                planner.add(asked)
        found = Shortlist([], [])
        if question.found:
            with _if_over_budget("search"):
                found = shortlist(planner, question.found)
            planner.add_found(found.plans)
        return _answer(planner, found)


def _answer(planner: Planner, found: Shortlist) -> Comparison:
    question, budget, mix, plans = planner.question, planner.budget, planner.builder.mix, planner.plans
    terms, horizon, rate = question.terms, question.horizon, mix.requests_per_s
    if sum(plan.line_count for plan in plans) > _MAX_LINES:
        detail = f"these options' bills would have over {_MAX_LINES:,} lines; give fewer options or workloads"
        raise InvalidError(detail, field="workloads")
    fleets = [plan for plan in plans if isinstance(plan, FleetPlan)]
    hosts = [plan for plan in plans if not isinstance(plan, FleetPlan)]

    with _if_over_budget("workloads"):
        options = tuple(summaries(planner))
        pairs = break_even(fleets, hosts, rate, budget)
        cost_chart = chart(plans, pairs, rate)
    # Moving is not worth a saving of nothing, so a tie goes to today's bill.
    winner = cheapest(
        {o.name: o.monthly_cost for o in options}, TODAY if question.knows_todays_bill else None
    )
    projection = None
    if horizon:
        with _if_over_budget("horizon"):
            months = (plan for each in planner.projections for plan in each.months)
            budget.require(WORK_PER_LINE * sum(plan.line_count - len(plan.monthly_extras) for plan in months))
            projection = project(horizon, planner.projections, rate, winner)
    elif terms.horizon:
        projection = project_job(terms.horizon, options, float(f"{rate:.9g}"), winner)
    analyses = OptionalAnalyses(planner)
    risk = analyses.risk(options)
    to_beat = cheapest(job_costs(options), winner) if question.is_job else winner
    sensitivity = analyses.sensitivity(to_beat, projection.cheapest if projection else None, pairs)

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
            *(
                horizon_warnings(projection, options, winner, terms.currency)
                if projection and horizon
                else ()
            ),
            *planner.warnings,
            *overall_warnings(question, mix, options),
            *found.warnings,
            *analyses.warnings,
        ),
    )
    own_names = [workload.name for workload in mix.workloads]
    verdict = verdict_on(answer, own_names, is_job=question.is_job, find_swap=partial(_swap, planner, pairs))
    warnings = *close_call_warnings(verdict), *answer.warnings, *gathered_warnings(options, verdict)
    return replace(answer, verdict=verdict, warnings=warnings)


def _swap(planner: Planner, pairs: Sequence[BreakEven], winner: str, baseline: str) -> float | None:
    """The requests a second at which these two swap, by their cost over the verdict's period."""
    question, rate = planner.question, planner.builder.mix.requests_per_s

    def costs(name: str, scales: Floats) -> Floats:
        [plan], factors = (each for each in planner.plans if each.name == name), Factors(volume=scales)
        if horizon := question.horizon:
            [projection] = (each for each in planner.projections if each.plan is plan)
            found = projection.npv(horizon, Forecast.of(horizon, factors))
        else:
            found = plan.costs(factors) + float(plan.one_off_cost) * question.is_job
        return np.where(scales < plan.least_volume, np.inf, found)

    # Where they swap for one month, they often do over the horizon too, and probes could step over that.
    edges = [
        e for pair in pairs if {pair.self_hosted, pair.hosted} == {winner, baseline} for e in edges_of(pair)
    ]
    nearest = sorted(edges, key=lambda edge: abs(edge - rate))[:_EDGES_TRIED]
    hints = np.outer(nearest, [0.9999 / rate, 1.0001 / rate]).ravel()
    try:
        scale = nearest_swap(partial(costs, winner), partial(costs, baseline), hints)
    except OverBudgetError:
        return None
    return scale and float(f"{scale * rate:.4g}")


@contextmanager
def _if_over_budget(field: str) -> Iterator[None]:
    """Refuse the request, and name the field whose work ran out of budget."""
    try:
        yield
    except OverBudgetError:
        detail = f"this comparison takes too long for one request; {_WHAT_TO_CUT[field]}"
        raise InvalidError(detail, field=field) from None
