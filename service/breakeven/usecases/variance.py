"""Holding deployments' invoices against their plans."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as with_fields
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, localcontext
from typing import Any

from msgspec.structs import asdict, replace

from breakeven.budget import Budget, OverBudgetError
from breakeven.catalog.collections import COLLECTIONS, SCENARIOS
from breakeven.catalog.deployment import Deployment
from breakeven.catalog.records import ProfileRecord
from breakeven.catalog.requests import SelfHostedChoice
from breakeven.catalog.scenario import Scenario
from breakeven.cost.billing.money import EXACT, ONE
from breakeven.cost.comparison import Option
from breakeven.deployments.history import Period
from breakeven.errors import InvalidError
from breakeven.invoices.answers import VarianceRow
from breakeven.invoices.lines import InvoiceLine
from breakeven.invoices.planned import FleetForecast, check_is_rented
from breakeven.invoices.servers import by_month, covered_days, is_whole_month
from breakeven.invoices.variance import unexplained_rows, variance_rows
from breakeven.planning.names import moved_workloads, with_names
from breakeven.planning.question import Question
from breakeven.store import invoices, observations
from breakeven.usecases.context import Context
from breakeven.usecases.deployments import reported
from breakeven.usecases.questions import QuestionResolver
from breakeven.usecases.resolver import Resolver, pins_of, resolving
from breakeven.usecases.running_fleets import running_fleet
from breakeven.values import split_reference


@dataclass(frozen=True, kw_only=True)
class Months:
    """Which calendar months are wanted."""

    first: date
    end: date
    """The first day of the month after the last."""
    only_whole: bool


async def report(context: Context, references: Sequence[str], months: Months) -> list[VarianceRow]:
    """With no references, every deployment.

    A plan that cannot explain an invoice is refused if its deployment was asked for alone. Otherwise it must
    neither hide the other deployments, nor let its cost drop out of a dashboard.
    """
    rows: list[VarianceRow] = []
    is_alone = len(references) == 1
    async for deployment in reported(context, references):
        async with context.database.snapshot() as connection:
            lines = await invoices.lines_of(connection, str(deployment.id), months.first, months.end)
        if months.only_whole:
            lines = [line for month in by_month(lines).values() if is_whole_month(month) for line in month]
        if not (lines or is_alone):
            continue
        try:
            async with context.turn():
                rows += await _explained(context, deployment, lines)
        except InvalidError as error:
            if is_alone:
                raise InvalidError(f"'{deployment.id}': {error.detail}", field="deployment") from error
            rows += unexplained_rows(lines, error.detail)
    return rows


async def _explained(
    context: Context, deployment: Deployment, lines: Sequence[InvoiceLine]
) -> list[VarianceRow]:
    if deployment.plan is None:
        raise InvalidError("it has no plan: give it the saved scenario and the option that it carries out")
    async with resolving(context.database, context.today) as resolver:
        scenario = await resolver.get(SCENARIOS, deployment.plan.scenario, "plan.scenario")
        [option] = (each for each in scenario.result.options if each.name == deployment.plan.option)
        check_is_rented(option)
        currencies = sorted({line.currency for line in lines})
        rates = {each: await exchange_rate(resolver, deployment, scenario, each) for each in currencies}
    question = await _question(context, scenario, option)
    currency = scenario.result.currency
    months = by_month(
        with_fields(line, cost=EXACT.multiply(line.cost, rates[line.currency]), currency=currency)
        for line in lines
    ).values()
    stated = question.workloads[moved_workloads(question.workloads, option.serves)[0]]
    async with context.database.snapshot() as connection:
        histories = [
            await observations.history(connection, str(deployment.id), _covered(month), stated)
            for month in months
        ]
    server_skus = deployment.invoice.server_skus if deployment.invoice else None

    def explain(budget: Budget) -> list[VarianceRow]:
        forecast, rows = FleetForecast(question, option, budget), list[VarianceRow]()
        with localcontext(EXACT):
            for month, history in zip(months, histories, strict=True):
                rows += variance_rows(month, server_skus, forecast, history)
        return rows

    try:
        return await context.compute(explain)
    except OverBudgetError:
        detail = "its plan takes too long to size for so many months: ask for fewer, with from and to"
        raise InvalidError(detail) from None


def _covered(month: Sequence[InvoiceLine]) -> Period:
    days, eve = covered_days(month), datetime.combine(month[0].month_start, time(), UTC) - timedelta(1)
    return Period(eve + timedelta(days.start), eve + timedelta(days.stop))


async def exchange_rate(
    resolver: Resolver, deployment: Deployment, scenario: Scenario, currency: str
) -> Decimal:
    """What one unit of an invoice's currency is worth in the plan's.

    The deployment's own rates come first, since the plan's are fixed. They lead to its hardware's currency.
    """
    planned = scenario.result.currency
    in_plan = {**(scenario.request.exchange_rates or {}), planned: ONE}
    if currency != planned and (own := (deployment.exchange_rates or {}).get(currency)):
        hardware = (await running_fleet(resolver, deployment, None)).hardware.latest
        if hardware.currency in in_plan and hardware.currency != currency:
            return own * in_plan[hardware.currency]
    if currency in in_plan:
        return in_plan[currency]
    raise InvalidError(
        f"its invoice is in {currency} and its plan is in {planned}. Add the rate of {currency} to the "
        "exchange_rates of the deployment, or of its plan's scenario"
    )


async def _question(context: Context, scenario: Scenario, option: Option) -> Question:
    """The scenario's question about this one fleet, with the records that it pinned and what it chose."""
    request = replace(scenario.request, search=None, sensitivity=None, uncertainty=None)
    if option.found_by_search:
        request = replace(request, self_hosted=(_as_listed(scenario, option),))
    pins = pins_of(scenario.pins, COLLECTIONS)
    async with resolving(context.database, scenario.result.as_of, pins) as resolver:
        question = with_names(await QuestionResolver(resolver, scenario).question(request))
    [asked] = (each for each in question.self_hosted if each.name == option.name)
    terms = replace(asked.terms, serves=option.serves, **_chosen(option))
    return with_fields(question, self_hosted=(with_fields(asked, terms=terms),))


def _as_listed(scenario: Scenario, option: Option) -> SelfHostedChoice:
    """A fleet that a search found, as a request would list it."""
    assert scenario.request.search is not None
    terms: dict[str, Any] = asdict(scenario.request.search.fleet_terms) | {"name": option.name}
    return SelfHostedChoice(
        **terms | _chosen(option),
        profile=ProfileRecord(**asdict(option.setup)) if option.setup else str(option.profile),
        hardware=split_reference(str(option.price))[0],
        peak_hardware=split_reference(option.peak_price)[0] if option.peak_price else None,
    )


def _chosen(option: Option) -> dict[str, Any]:
    """How the plan runs its fleet. Other traffic must not lead to another choice."""
    return {name: value for name in ("scaling", "routing", "pooling") if (value := getattr(option, name))}
