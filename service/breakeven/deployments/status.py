"""A running fleet's status over a period, and its usage day by day."""

from decimal import Decimal, localcontext
from typing import TypedDict

from msgspec.structs import replace

from breakeven.budget import Budget
from breakeven.codes import Code
from breakeven.cost.billing.money import EXACT, cents, to_decimal
from breakeven.deployments.answers import DeploymentStatus, UsageRow
from breakeven.deployments.bills import DayBill, day_bills, rate_card, unit_cost
from breakeven.deployments.fleet import RunningFleet
from breakeven.deployments.growth import runs_out_on
from breakeven.deployments.headroom import FleetSizing
from breakeven.deployments.history import Sums
from breakeven.deployments.summary import summary_of
from breakeven.deployments.windows import ShareRange
from breakeven.values import Notice


class _Figures(TypedDict):
    """What a day and a whole period both report."""

    observed_hours: float
    requests: float
    requests_per_s: float | None
    input_tokens: float | None
    output_tokens: float | None
    cache_read_tokens: float | None
    latency_ms: float | None
    ttft_ms: float | None
    cost: Decimal
    idle_cost: Decimal
    cost_per_million_tokens: Decimal | None
    hosted_cost: Decimal | None
    saving: Decimal | None


def status_and_usage(fleet: RunningFleet, budget: Budget) -> tuple[DeploymentStatus, list[UsageRow]]:
    with localcontext(EXACT):
        sizing = FleetSizing(fleet, budget)
        bills = day_bills(fleet, sizing.headroom.safe_rates)
        status = _status(fleet, sizing, bills)
        status = replace(status, summary=summary_of(status))
        return status, [
            UsageRow(
                deployment=status.deployment,
                day=each.day,
                currency=status.currency,
                peak_requests_per_s=each.peak_rate,
                max_requests_per_s=sizing.headroom.served_by(round(each.replicas_at_peak)),
                replicas=each.sums.replica_seconds / each.sums.seconds,
                summary=status.summary,
                **_figures(each.sums, bill),
            )
            for each, bill in zip(fleet.history.days, bills, strict=True)
        ]


def _status(fleet: RunningFleet, sizing: FleetSizing, bills: list[DayBill]) -> DeploymentStatus:
    history, sums, headroom = fleet.history, fleet.history.sums, sizing.headroom
    has_api = bool(fleet.instead_of and bills)
    bill = DayBill(
        cost=sum((each.cost for each in bills), cents(0)),
        idle_cost=sum((each.idle_cost for each in bills), cents(0)),
        hosted_cost=sum((each.hosted_cost or cents(0) for each in bills), cents(0)) if has_api else None,
    )
    replicas = None if history.latest_replicas is None else round(history.latest_replicas)
    most = None if replicas is None else headroom.served_by(replicas)
    missed = _missed_share(sums)
    return DeploymentStatus(
        deployment=str(fleet.deployment.id),
        period_start=history.period.start,
        period_end=history.period.end,
        peak_requests_per_s=history.peak_rate if history.days else None,
        tpot_ms=sums.mean_tpot_ms,
        slo_missed_share=missed,
        latency_ratio=sizing.latency_ratio,
        currency=fleet.currency,
        cost_per_1k_requests=unit_cost(bill.cost, sums.requests / 1000),
        rate_card=rate_card(bill.cost, sums, sizing.replica, sizing.safe_batch) if sums.requests else None,
        replicas=replicas,
        max_requests_per_s=most,
        max_requests_per_s_one_lost=None if replicas is None else headroom.served_by(replicas - 1),
        replicas_needed=headroom.replicas_for(
            history.peak_rate if history.days else fleet.workload.peak_rate
        ),
        is_fitted=sizing.is_fitted,
        basis=headroom.basis,
        relative_error=headroom.relative_error,
        runs_out_on=runs_out_on(history.days, most or 0),
        reasons=headroom.reasons,
        warnings=(*_slo_warnings(fleet, missed), *headroom.warnings),
        **_figures(sums, bill),
    )


def _figures(sums: Sums, bill: DayBill) -> _Figures:
    served = bool(sums.requests)
    return _Figures(
        observed_hours=_tidy(sums.hours),
        requests=_tidy(sums.requests),
        requests_per_s=_tidy(sums.rate) if sums.seconds else None,
        input_tokens=_tidy(sums.mean_input_tokens) if served else None,
        output_tokens=_tidy(sums.mean_output_tokens) if served else None,
        cache_read_tokens=_tidy(sums.mean_cache_read_tokens) if served else None,
        latency_ms=sums.mean_latency_ms,
        ttft_ms=sums.mean_ttft_ms,
        cost=bill.cost,
        idle_cost=bill.idle_cost,
        cost_per_million_tokens=unit_cost(bill.cost, (sums.input_tokens + sums.output_tokens) / 1e6),
        hosted_cost=bill.hosted_cost,
        saving=None if bill.hosted_cost is None else bill.hosted_cost - bill.cost,
    )


def _tidy(figure: float) -> float:
    """Without the noise that summing in binary leaves."""
    return float(to_decimal(figure))


def _missed_share(sums: Sums) -> ShareRange | None:
    if not sums.slo_requests:
        return None
    low, high = (min(1, missed / sums.slo_requests) for missed in (sums.least_missed, sums.most_missed))
    return ShareRange(low=min(low, high), high=high)


def _slo_warnings(fleet: RunningFleet, missed: ShareRange | None) -> list[Notice]:
    slo = fleet.workload.slo
    if not (slo and missed and 100 * missed.low > 100 - slo.percentile):
        return []
    detail = (
        f"At least {missed.low:.1%} of the requests missed a limit of the SLO, which allows "
        f"{100 - slo.percentile:g}%. The usage report shows on which days the load passed the headroom."
    )
    return [Notice(code=Code.SLO_WAS_MISSED, detail=detail)]
