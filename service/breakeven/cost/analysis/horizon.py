"""Costs month by month and to the cent, under traffic growth, announced prices and price trends."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import zip_longest
from typing import Literal

from msgspec.structs import replace

from breakeven.cost.analysis.projection import Commitment, Forecast, PlanProjection, compounded
from breakeven.cost.analysis.terms import Horizon
from breakeven.cost.billing.money import cents, to_decimal, total
from breakeven.cost.comparison import CashFlow, Month, Option, Payback, Projection
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.option import Factors, cheapest


def project(
    horizon: Horizon, projections: Sequence[PlanProjection], requests_per_s: float, cheapest_month: str | None
) -> Projection:
    """A tie in NPV goes to the option with the cheapest month. One that starts after the end cannot win."""
    forecast = Forecast.of(horizon, Factors())
    flows = {
        projection.plan.name: _cash_flow(projection, horizon, forecast, requests_per_s)
        for projection in projections
    }
    fleets = [projection for projection in projections if isinstance(projection.plan, FleetPlan)]
    hosts = [projection for projection in projections if not isinstance(projection.plan, FleetPlan)]
    committed = [projection for projection in fleets if projection.plan.commitment_terms]
    rented = [projection for projection in fleets if not projection.plan.commitment_terms]
    too_late = {projection.plan.name for projection in projections if projection.start >= horizon.months}
    npvs = {name: flow.npv for name, flow in flows.items() if name not in too_late}
    return Projection(
        cheapest=cheapest(npvs, cheapest_month),
        options=tuple(flows.values()),
        payback=(
            *(_payback(own, host, "hosted", flows) for own in fleets for host in hosts),
            *(_payback(own, other, "rented", flows) for own in committed for other in rented),
        ),
    )


def project_job(
    horizon: Horizon, options: Sequence[Option], requests_per_s: float, cheapest_bill: str | None
) -> Projection:
    """A job is run once, so its bill and the one-off costs fall in the first month, and nothing after it."""
    flows, nothing = {}, cents(0)
    for option in options:
        if (bill := option.monthly_cost) is not None:
            paid = bill + (option.one_off_cost or 0)
            first = Month(
                month=1,
                requests_per_s=requests_per_s,
                servers=option.servers,
                cash_cost=paid,
                amortized_cost=bill,
                cumulative_cash_cost=paid,
            )
            idle = replace(
                first,
                requests_per_s=0,
                servers=option.servers and 0,
                cash_cost=nothing,
                amortized_cost=nothing,
            )
            flows[option.name] = CashFlow(
                option=option.name,
                total_cash_cost=paid,
                total_amortized_cost=bill,
                residual_value=nothing,
                npv=paid,
                months=(first, *(replace(idle, month=month) for month in range(2, horizon.months + 1))),
            )
    npvs = {name: flow.npv for name, flow in flows.items()}
    fleets, hosts = (
        [o.name for o in options if o.name in npvs and o.kind == kind] for kind in ("self_hosted", "hosted")
    )
    paybacks = (
        Payback(
            self_hosted=own,
            hosted=host,
            payback_month=1 if npvs[own] <= npvs[host] else None,
            npv_saving=npvs[host] - npvs[own],
        )
        for own in fleets
        for host in hosts
    )
    return Projection(
        cheapest=cheapest(npvs, cheapest_bill), options=tuple(flows.values()), payback=tuple(paybacks)
    )


def _cash_flow(
    projection: PlanProjection, horizon: Horizon, forecast: Forecast, requests_per_s: float
) -> CashFlow:
    """Payments fall at the start of their month, and the residual value at the end of the last."""
    end, commitments = horizon.months, projection.commitments(forecast)
    growth = compounded(float(horizon.discount_rate_per_year), end)[:, 0]
    discounts = [to_decimal(1 / factor) for factor in growth]
    months = list(_months(projection, forecast, commitments, requests_per_s, discounts))
    present = sum(month.cash_cost * discounts[month.month - 1] for month in months)
    running = [each for each in commitments if each.end > end]
    residual = cents(sum(_worth(projection, each, end, forecast) for each in running))
    return CashFlow(
        option=projection.plan.name,
        total_cash_cost=months[-1].cumulative_cash_cost,
        total_amortized_cost=sum((month.amortized_cost for month in months), cents(0)),
        residual_value=residual,
        npv=cents(present - residual * discounts[end]),
        months=tuple(months),
        remaining_commitment=cents(sum(_at_price(e, e.terms.rent) * (e.end - end) for e in running)),
    )


def _months(
    projection: PlanProjection,
    forecast: Forecast,
    commitments: Sequence[Commitment],
    requests_per_s: float,
    discounts: Sequence[Decimal],
) -> Iterator[Month]:
    signs_for_servers = isinstance(projection.plan, FleetPlan) and bool(projection.plan.commitment_terms)
    paid = cents(0)
    for month, plan in enumerate(projection.months):
        factors = forecast.month(month)
        held = [each for each in commitments if each.month <= month < each.end]
        units = float(sum(each.units[0] for each in held)) if plan.commitment_terms else None
        if units is None:
            cash = total(plan.lines(factors))
        else:
            rent = sum((_at_price(each, each.terms.rent) for each in held), Decimal(0))
            cash = plan.cash_cost(factors, units, rent)
        # Each write-off is one line of the bill, so it is rounded once for all the servers.
        write_offs = ([_at_price(each, amount) for amount in each.terms.write_offs] for each in held)
        amortized = cash + sum(cents(sum(line)) for line in zip_longest(*write_offs, fillvalue=Decimal(0)))
        if month == 0:
            cash += projection.plan.one_off_cost
        for each in held:
            if each.month == month:
                cash += cents(_at_price(each, each.terms.prepaid))
            if each.end == month + 1:
                cash -= cents(_worth(projection, each, each.end, forecast))
        paid += cash
        signed = sum(each.units[0] for each in held if each.month == month)
        yield Month(
            month=month + 1,
            requests_per_s=float(f"{requests_per_s * factors.volume:.9g}"),
            servers=plan.servers(factors, units),
            cash_cost=cash,
            amortized_cost=amortized,
            cumulative_cash_cost=paid,
            new_servers=round(signed) if signs_for_servers else None,
            discount_factor=float(discounts[month]),
        )


def _at_price(commitment: Commitment, each_unit: Decimal) -> Decimal:
    return each_unit * Decimal(commitment.units[0]) * to_decimal(commitment.price[0])


def _worth(projection: PlanProjection, commitment: Commitment, month: int, forecast: Forecast) -> Decimal:
    factor = to_decimal(projection.resale_factor(commitment, month, forecast)[0])
    return commitment.book_value(month) * Decimal(commitment.units[0]) * factor


def _payback(
    own: PlanProjection,
    other: PlanProjection,
    against: Literal["hosted", "rented"],
    flows: dict[str, CashFlow],
) -> Payback:
    """The month, from its move on, in which `own` catches up in cash. It must again if it falls behind.

    Prepaying for a renewal or another server is not falling behind, while the amortized costs lead.
    """
    ours, theirs = flows[own.plan.name], flows[other.plan.name]
    month, amortized_lead = None, other.plan.one_off_cost - own.plan.one_off_cost
    for mine, rival in zip(ours.months, theirs.months, strict=True):
        amortized_lead += rival.amortized_cost - mine.amortized_cost
        if mine.month <= own.start:
            continue
        if mine.cumulative_cash_cost <= rival.cumulative_cash_cost:
            month = month or mine.month
        elif amortized_lead < 0:
            month = None
    return Payback(
        self_hosted=ours.option,
        hosted=theirs.option,
        against=against,
        payback_month=month,
        npv_saving=theirs.npv - ours.npv,
    )
