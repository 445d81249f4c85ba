"""Splits a month's invoice into its plan, and the reasons why it differs.

With p the plan's price of a server-hour, the invoice is reached in six steps:

    planned            the planned server-hours × p
    traffic            those needed at the observed traffic × p
    fleet              those billed × p
    price              the servers' cost
    unused_commitment  that, and the deployment's share of unused commitments
    other              the whole invoice

Each step is rounded to the cent, and a cause is the difference from the step before. The causes therefore add
up to the invoice exactly, and a cause that is nothing shows as 0.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from breakeven.cost.billing.money import cents
from breakeven.deployments.history import History
from breakeven.errors import InvalidError
from breakeven.invoices.answers import Cause, VarianceRow
from breakeven.invoices.lines import InvoiceLine
from breakeven.invoices.planned import FleetForecast
from breakeven.invoices.servers import BilledMonth, cost_of
from breakeven.values import HOURS_PER_MONTH, some_of

_MOST_SKUS_NAMED = 5
_LONGEST_DESCRIPTION = 80


def variance_rows(
    lines: Sequence[InvoiceLine], server_skus: Sequence[str] | None, forecast: FleetForecast, history: History
) -> Iterator[VarianceRow]:
    """The lines are those of one month, in the plan's currency. `history` is of the days that they cover."""
    plan = forecast.planned(lines[0].month_start)
    month = BilledMonth.of(lines, plan.price, forecast.gpus_per_server, server_skus)
    planned = plan.hours * 24 * len(month.covered_days) / HOURS_PER_MONTH
    needed, about_traffic = _needed(month, forecast, history, planned)
    billed, servers = month.server_hours, cost_of(month.servers)
    unused = cost_of([line for line in month.lines if line.meter == "unused_commitment"])
    about_fleet = f"{_figure(billed)} server-hours were billed, and {_figure(needed)} were needed."
    about_unused = "Its share of commitments that went unused." if unused else "It has no unused commitment."
    steps: list[tuple[Cause, Decimal, str]] = [
        ("planned", planned * plan.price, _about_plan(month, forecast, planned, plan.price)),
        ("traffic", needed * plan.price, about_traffic),
        ("fleet", billed * plan.price, about_fleet),
        ("price", servers, _about_price(month, plan.price)),
        ("unused_commitment", servers + unused, about_unused),
        ("other", cost_of(month.lines), _about_others(month.others)),
    ]
    reached, first, invoiced = cents(0), month.lines[0], _to_cents(cost_of(month.lines))
    for cause, total, detail in steps:
        yield VarianceRow(
            deployment=first.deployment,
            month_start=month.start,
            currency=first.currency,
            cause=cause,
            amount=_to_cents(total) - reached,
            detail=detail,
            invoiced_amount=invoiced,
        )
        reached = _to_cents(total)


def unexplained_rows(lines: Sequence[InvoiceLine], reason: str) -> Iterator[VarianceRow]:
    """The whole invoice of each month, in its own currency."""
    months = defaultdict(list)
    for line in lines:
        months[line.month_start, line.currency].append(line)
    for (start, currency), its_lines in sorted(months.items()):
        invoiced = _to_cents(cost_of(its_lines))
        yield VarianceRow(
            deployment=lines[0].deployment,
            month_start=start,
            currency=currency,
            cause="unexplained",
            amount=invoiced,
            detail=f"{reason[:1].upper()}{reason[1:]}.",
            invoiced_amount=invoiced,
        )


def _to_cents(amount: Decimal) -> Decimal:
    """A division can leave a half cent a hair short, so the noise is dropped before rounding."""
    return cents(Decimal(f"{amount:.14f}"))


def _needed(
    month: BilledMonth, forecast: FleetForecast, history: History, planned: Decimal
) -> tuple[Decimal, str]:
    """The observed hours stand for all that the invoice covers, since a gap is unknown and not idle."""
    hours = 24 * len(month.covered_days)
    if not forecast.has_begun(month.start):
        return planned, "The plan had not moved any traffic yet."
    if not history.days:
        return planned, "No traffic was observed in these days, so it is taken to be as planned."
    seen = history.sums
    traffic = f"{_figure(seen.rate)} requests a second, with a peak of {_figure(history.peak_rate)}"
    if seen.requests:
        lengths = _figure(seen.mean_input_tokens), _figure(seen.mean_output_tokens)
        traffic += f" and {lengths[0]} input and {lengths[1]} output tokens each"
    observed = f"{_figure(seen.hours)} of the {hours} hours were observed, at {traffic}."
    try:
        needed = forecast.needed(history) * hours / HOURS_PER_MONTH
    except InvalidError as error:
        return (
            planned,
            f"{observed} The plan cannot be sized for that, so no cost is put on it. {error.detail}",
        )
    return needed, f"{observed} The plan needs {_figure(needed)} server-hours for that."


def _about_plan(month: BilledMonth, forecast: FleetForecast, planned: Decimal, price: Decimal) -> str:
    days = month.covered_days
    if not days:
        return "The invoice covers no day of this month: it holds only corrections or charges for no use."
    if not forecast.has_begun(month.start):
        return "The plan starts in a later month."
    span = f"days {days[0]} to {days[-1]}" if len(days) > 1 else f"day {days[0]}"
    return f"The plan has {_figure(planned)} server-hours at {_price(price)}, for {span} of the month."


def _about_price(month: BilledMonth, price: Decimal) -> str:
    if not month.servers:
        return "No row looks like the fleet's servers. Name their SKUs in invoice.server_skus."
    skus = some_of([name for name, _ in _by_sku(month.servers)], _MOST_SKUS_NAMED)
    if not month.server_hours:
        return f"The servers were billed for no hours: {skus}."
    paid = cost_of(month.servers) / month.server_hours
    return f"A server-hour cost {_price(paid)}, against {_price(price)} in the plan. The servers are {skus}."


def _about_others(lines: Sequence[InvoiceLine]) -> str:
    parts = [f"{cents(cost):,} for {name}" for name, cost in _by_sku(lines) if cents(cost)]
    return f"The rest is {some_of(parts, _MOST_SKUS_NAMED)}." if parts else "There are no other costs."


def _by_sku(lines: Sequence[InvoiceLine]) -> list[tuple[str, Decimal]]:
    """Each SKU's name and cost, the largest first."""
    skus = defaultdict(list)
    for line in lines:
        skus[line.sku].append(line)
    named = []
    for sku, its_lines in skus.items():
        description = max(its_lines, key=lambda line: (abs(line.cost), line.description)).description
        name = f"{sku} ({description[:_LONGEST_DESCRIPTION]})" if description not in ("", sku) else sku
        named.append((name or "rows with no SKU", cost_of(its_lines)))
    return sorted(named, key=lambda pair: (-abs(pair[1]), pair[0]))


def _figure(number: Decimal | float) -> str:
    return f"{number:,.2f}".rstrip("0").removesuffix(".")


def _price(price: Decimal) -> str:
    return f"{price:,.4f}".removesuffix("0").removesuffix("0")
