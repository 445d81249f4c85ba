"""A scenario's result as flat rows with fixed columns, for dashboards and spreadsheets.

Spreadsheets find a column by its place, so a new column goes at the end of its row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, TypedDict

from msgspec import Meta

from breakeven.codes import Code
from breakeven.cost.chargeback import bill_parts
from breakeven.cost.comparison import Chart, Comparison, Interval, Option, Verdict
from breakeven.values import SECONDS_PER_MONTH, Amount, Notice, Value

_Codes = Annotated[str, Meta(description="Codes, separated by spaces.")]
_Failure = Annotated[
    str,
    Meta(
        description="Empty, except on the row of nulls that stands for a scenario that cannot be recomputed."
    ),
]

# Warnings about the comparison as a whole, which bear on every option's row.
_SHARED_WARNINGS = frozenset(
    {Code.TOO_CLOSE_TO_CALL, Code.DIFFERENT_MODELS, Code.NO_DEADLINE, Code.WINNER_CHANGES_OVER_HORIZON}
)


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What a report is about: one version of a scenario, with its result as saved or as recomputed."""

    id: str
    version: int
    name: str | None
    result: Comparison


class ReportRow(Value, frozen=True, kw_only=True):
    scenario: str
    scenario_version: int
    as_of: date
    currency: str


class OptionRow(ReportRow, frozen=True, kw_only=True):
    """One option of one scenario."""

    option: str
    kind: str
    monthly_cost: Amount | None
    cost_per_1k_requests: Amount | None
    is_cheapest: bool
    requests_per_s: float
    slo_status: str
    basis: str | None
    batch_size: int | None
    replicas: int | None
    servers: int | None
    fleet_utilization: float | None
    scaling: str | None
    billing: str | None
    provider: str | None
    model: str | None
    profile: str | None
    price: str | None
    npv: Annotated[Amount, Meta(description="Null without a horizon.")] | None
    warnings: _Codes
    reasons: _Codes
    title: Annotated[str, Meta(description="The name to show.")]
    scenario_name: str | None
    monthly_saving: Annotated[Amount, Meta(description="Against today's bill, if that is known.")] | None
    cost_per_million_tokens: Annotated[Amount, Meta(description="Input and output together.")] | None
    chance_cheapest: Annotated[float, Meta(description="From 0 to 1. Null without uncertainty.")] | None
    is_cheapest_over_horizon: Annotated[bool, Meta(description="By npv. Null without a horizon.")] | None
    reason_details: Annotated[str, Meta(description="The reasons, in words.")]
    is_winner: Annotated[bool, Meta(description="By the verdict: over the job, the horizon or a month.")]


class LineRow(ReportRow, frozen=True, kw_only=True):
    """One line of one option's monthly bill."""

    option: str | None
    kind: str | None
    code: str | None
    name: str | None
    workload: str | None
    quantity: Amount | None
    unit: str | None
    unit_price: Amount | None
    amount: Amount | None
    price: str | None
    source: str | None
    source_date: date | None
    list_price: Annotated[Amount, Meta(description="The unit price before discounts.")] | None
    discount: Annotated[Amount, Meta(description="The share taken off list_price. Null for none.")] | None
    reasons: _Failure = ""


class TeamRow(ReportRow, frozen=True, kw_only=True):
    """One part of one option's monthly bill. Each of its two amounts adds up to the monthly_cost."""

    option: str | None
    kind: str | None
    team: Annotated[str, Meta(description="Null for idle and common costs, and if none is given.")] | None
    workload: str | None
    cost_type: Annotated[str, Meta(description="workload, idle or common.")] | None
    amount: Amount | None
    reasons: _Failure = ""
    charged_amount: (
        Annotated[
            Amount, Meta(description="With the idle and common parts shared among the workloads that move.")
        ]
        | None
    )


class MonthRow(ReportRow, frozen=True, kw_only=True):
    """One month of one option, for scenarios with a horizon."""

    option: str | None
    kind: str | None
    month: int | None
    month_start: Annotated[date, Meta(description="Month 1 is the calendar month of as_of.")] | None
    requests_per_s: float | None
    servers: int | None
    cash_cost: Amount | None
    amortized_cost: Amount | None
    cumulative_cash_cost: Amount | None
    reasons: _Failure = ""


class BreakEvenRow(ReportRow, frozen=True, kw_only=True):
    """One range of volume for one pair of options. A pair with no range has one row, with status never."""

    self_hosted: str | None
    hosted: str | None
    status: Annotated[str, Meta(description="cheaper, unresolved or never.")] | None
    from_requests_per_s: float | None
    to_requests_per_s: float | None
    from_requests_per_month: float | None
    to_requests_per_month: float | None
    requests_per_s: Annotated[float, Meta(description="The scenario's own volume.")] | None
    approximate: bool | None
    payback_month: Annotated[int, Meta(description="Null for never, and without a horizon.")] | None
    npv_saving: Annotated[Amount, Meta(description="Null without a horizon.")] | None
    reasons: _Failure = ""


class _FirstColumns(TypedDict):
    scenario: str
    scenario_version: int
    as_of: date
    currency: str


def _first_columns(subject: Subject) -> _FirstColumns:
    return _FirstColumns(
        scenario=subject.id,
        scenario_version=subject.version,
        as_of=subject.result.as_of,
        currency=subject.result.currency,
    )


@dataclass(frozen=True)
class Report:
    row: type[ReportRow]
    _make_rows: Callable[[Subject], Iterator[ReportRow]]

    def rows(self, subject: Subject) -> list[ReportRow]:
        """A failed scenario has at least one row, so that it cannot drop out of a dashboard unnoticed."""
        rows = list(self._make_rows(subject))
        if rows or all(each.code != Code.CANNOT_BE_RECOMPUTED for each in subject.result.warnings):
            return rows
        blank: dict[str, Any] = dict.fromkeys(self.row.__struct_fields__)
        blank.update(_first_columns(subject), reasons=Code.CANNOT_BE_RECOMPUTED)
        return [self.row(**blank)]


def failed_result(saved: Comparison, as_of: date, traffic_factor: float, detail: str) -> Comparison:
    """What stands for a result that cannot be recomputed: its options, each with a reason and no figure."""
    reasons = (Notice(code=Code.CANNOT_BE_RECOMPUTED, detail=detail),)
    options = (
        Option(
            name=option.name,
            kind=option.kind,
            title=option.title,
            monthly_cost=None,
            cost_per_1k_requests=None,
            slo_status="unknown",
            reasons=reasons,
        )
        for option in saved.options
    )
    return Comparison(
        verdict=Verdict(option=None, period=saved.verdict.period, summary=detail),
        as_of=as_of,
        currency=saved.currency,
        exchange_rates={},
        requests_per_s=saved.requests_per_s * traffic_factor,
        options=tuple(options),
        cheapest=None,
        break_even=(),
        chart=Chart(requests_per_s=(), series=()),
        warnings=reasons,
    )


def month_start(as_of: date, month: int) -> date:
    """Month 1 is the calendar month of `as_of`."""
    years, month_of_year = divmod(as_of.month + month - 2, 12)
    return date(as_of.year + years, month_of_year + 1, 1)


def _option_rows(subject: Subject) -> Iterator[OptionRow]:
    scenario, result = _first_columns(subject), subject.result
    risks = result.uncertainty.options if result.uncertainty else ()
    chances = {risk.option: risk.chance_cheapest for risk in risks}
    npvs = {flow.option: flow.npv for flow in result.horizon.options} if result.horizon else {}
    shared = {warning.code for warning in result.warnings} & _SHARED_WARNINGS
    for option in result.options:
        yield OptionRow(
            **scenario,
            option=option.name,
            kind=option.kind,
            monthly_cost=option.monthly_cost,
            cost_per_1k_requests=option.cost_per_1k_requests,
            is_cheapest=option.name == result.cheapest,
            requests_per_s=result.requests_per_s,
            slo_status=option.slo_status,
            basis=option.basis,
            batch_size=option.batch_size,
            replicas=option.replicas,
            servers=option.servers,
            fleet_utilization=option.fleet_utilization,
            scaling=option.scaling,
            billing=option.billing,
            provider=option.provider,
            model=option.model,
            profile=option.profile,
            price=option.price,
            npv=npvs.get(option.name),
            warnings=" ".join(sorted(shared | {warning.code for warning in option.warnings})),
            reasons=" ".join(sorted({reason.code for reason in option.reasons})),
            title=option.title,
            scenario_name=subject.name,
            monthly_saving=option.monthly_saving,
            cost_per_million_tokens=option.cost_per_million_tokens,
            chance_cheapest=chances.get(option.name),
            is_cheapest_over_horizon=option.name == result.horizon.cheapest if result.horizon else None,
            reason_details=" ".join(reason.detail for reason in option.reasons),
            is_winner=option.name == result.verdict.option,
        )


def _line_rows(subject: Subject) -> Iterator[LineRow]:
    scenario, result = _first_columns(subject), subject.result
    for option in result.options:
        for line in option.lines:
            yield LineRow(
                **scenario,
                option=option.name,
                kind=option.kind,
                code=line.code,
                name=line.name,
                workload=line.workload,
                quantity=line.quantity,
                unit=line.unit,
                unit_price=line.unit_price,
                amount=line.amount,
                price=line.price,
                source=line.source,
                source_date=line.source_date,
                list_price=line.list_price,
                discount=line.discount,
            )


def _team_rows(subject: Subject) -> Iterator[TeamRow]:
    scenario, result = _first_columns(subject), subject.result
    for option in result.options:
        for cost_type, workload, amount, charged_amount in bill_parts(option, result.workloads):
            yield TeamRow(
                **scenario,
                option=option.name,
                kind=option.kind,
                team=workload.team if workload else None,
                workload=workload.name if workload else None,
                cost_type=cost_type,
                amount=amount,
                charged_amount=charged_amount,
            )


def _month_rows(subject: Subject) -> Iterator[MonthRow]:
    scenario, result = _first_columns(subject), subject.result
    kinds = {option.name: option.kind for option in result.options}
    for flow in result.horizon.options if result.horizon else ():
        for month in flow.months:
            yield MonthRow(
                **scenario,
                option=flow.option,
                kind=kinds[flow.option],
                month=month.month,
                month_start=month_start(result.as_of, month.month),
                requests_per_s=month.requests_per_s,
                servers=month.servers,
                cash_cost=month.cash_cost,
                amortized_cost=month.amortized_cost,
                cumulative_cash_cost=month.cumulative_cash_cost,
            )


def break_even_rows(subject: Subject) -> Iterator[BreakEvenRow]:
    scenario, result = _first_columns(subject), subject.result
    paybacks = {(p.self_hosted, p.hosted): p for p in result.horizon.payback} if result.horizon else {}
    for entry in result.break_even:
        ranges: list[tuple[str, Interval | None]] = [("cheaper", interval) for interval in entry.cheaper_at]
        if entry.unresolved:
            start = entry.unresolved.from_requests_per_s
            below = sum(interval.from_requests_per_s < start for interval in entry.cheaper_at)
            ranges.insert(below, ("unresolved", entry.unresolved))
        payback = paybacks.get((entry.self_hosted, entry.hosted))
        for status, interval in ranges or [("never", None)]:
            low, high = (
                (interval.from_requests_per_s, interval.to_requests_per_s) if interval else (None, None)
            )
            yield BreakEvenRow(
                **scenario,
                self_hosted=entry.self_hosted,
                hosted=entry.hosted,
                status=status,
                from_requests_per_s=low,
                to_requests_per_s=high,
                from_requests_per_month=_per_month(low),
                to_requests_per_month=_per_month(high),
                requests_per_s=result.requests_per_s,
                approximate=entry.approximate,
                payback_month=payback.payback_month if payback else None,
                npv_saving=payback.npv_saving if payback else None,
            )


def _per_month(requests_per_s: float | None) -> float | None:
    return None if requests_per_s is None else float(f"{requests_per_s * SECONDS_PER_MONTH:.7g}")


REPORTS: dict[str, Report] = {
    "options": Report(OptionRow, _option_rows),
    "lines": Report(LineRow, _line_rows),
    "months": Report(MonthRow, _month_rows),
    "break-even": Report(BreakEvenRow, break_even_rows),
    "teams": Report(TeamRow, _team_rows),
}
