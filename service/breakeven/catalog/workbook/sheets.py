"""The workbook's sheets, and the formulas that lead from its lines and months to its totals.

Formulas find an option's rows by its number. By name, SUMIF would ignore case and read `*` as a wildcard.
"""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from breakeven.catalog.reports import Subject, break_even_rows, month_start
from breakeven.catalog.requests import ComparisonRequest
from breakeven.catalog.workbook.cells import (
    COUNT,
    DAY,
    MONEY,
    PERCENT,
    PRICE,
    Book,
    Cell,
    Column,
    Formula,
    Sheet,
)
from breakeven.catalog.workbook.inputs import input_rows
from breakeven.cost.billing.money import EXACT
from breakeven.cost.chargeback import bill_parts
from breakeven.cost.comparison import CashFlow, Comparison, Flip, Line, Option
from breakeven.cost.plans import TODAY
from breakeven.values import Value

_OPTION = Column("No.", 6, "0"), Column("Option", 34)
_VERDICT = (
    *_OPTION,
    Column("Monthly cost", 17, MONEY),
    Column("Saving a month", 15, MONEY),
    Column("Per million tokens", 12, "#,##0.00##"),
    Column("Cash over the horizon", 16, MONEY),
    Column("Residual value", 14, MONEY),
    Column("NPV", 16, MONEY),
    Column("Owed after the horizon", 14, MONEY),
    Column("Chance cheapest", 10, PERCENT),
    Column("Latency targets", 11),
    Column("Why it has no cost", 48),
)
_INPUTS = Column("From", 56), Column("Field", 52), Column("Value", 60)
_LINES = (
    *_OPTION,
    Column("Item", 32),
    Column("Workload", 20),
    Column("Quantity", 18, PRICE),
    Column("Unit", 17),
    Column("Unit price", 14, PRICE),
    Column("Amount", 16, MONEY),
    Column("List price", 14, PRICE),
    Column("Discount", 11, PERCENT),
    Column("Price", 56),
    Column("Price dated", 13, DAY),
)
_TEAMS = (
    *_OPTION,
    Column("Team", 24),
    Column("Workload", 30),
    Column("Type", 14),
    Column("Amount", 16, MONEY),
    Column("Charged", 16, MONEY),
)
_TEAM_TOTALS = (
    Column("Team", 24),
    *(Column(title, 17, MONEY) for title in ("Today", "Under the winner", "Difference")),
    Column("What moves", 60),
)
_MONTHS = (
    *_OPTION,
    Column("Month", 8, "0"),
    Column("Starts", 12, DAY),
    Column("Requests a second", 12, "#,##0.00##"),
    Column("Servers", 9, COUNT),
    Column("Amortized cost", 16, MONEY),
    Column("Cash cost", 16, MONEY),
    Column("Cash so far", 16, MONEY),
    Column("Present value", 16, MONEY),
    Column("Servers bought or reserved", 12, COUNT),
)
_BREAK_EVEN = (
    Column("Self-hosted", 34),
    Column("Against", 34),
    Column("Self-hosting is", 17),
    Column("From requests a month", 24, COUNT),
    Column("To requests a month", 24, COUNT),
    Column("Approximate", 16),
    Column("Payback month", 12, "0"),
    Column("NPV saving", 16, MONEY),
)
_RISK = (
    *_OPTION,
    Column("Chance cheapest", 12, PERCENT),
    *(Column(f"Cost, {percentile}", 17, MONEY) for percentile in ("p10", "p50", "p90")),
    Column("Loss against the best, p90", 17, MONEY),
)
_SENSITIVITY = (
    Column("Input", 20),
    *(
        column
        for verdict in ("A month's", "The horizon's")
        for side in ("below", "above")
        for column in (Column(f"{verdict} winner changes {side}", 17, '0.000"×"'), Column("To", 24))
    ),
)
_WARNINGS = Column("Code", 34), Column("Warning", 120), Column("Severity", 12)

_TARGET_STATUSES = {"met": "Met", "missed": "Missed", "unknown": "Not known", "none": "None set"}
_INPUT_NAMES = {
    "slo": "Latency targets",
    "throughput": "GPU throughput",
    "extra_costs": "Staff and other costs",
}

_DOUBLE_NOISE = Decimal("1e-14")
"""The share by which a spreadsheet's product of two numbers may be off, since it keeps 15 digits."""


class _Facts(NamedTuple):
    """The addresses of the verdict's cells that other formulas use."""

    tokens: str
    months: str = ""
    discount_rate: str = ""


def workbook(
    subject: Subject, request: ComparisonRequest, records: Mapping[str, Value], traffic_factor: float
) -> bytes:
    """`records` are the stored records to show among the inputs, each under its heading."""
    book, result = Book(), subject.result
    verdict = book.sheet("Verdict", _VERDICT)
    facts = _write_summary(verdict, subject, request, traffic_factor)
    _write_options(verdict, result, facts)
    book.sheet("Inputs", _INPUTS).table(input_rows(request, records, result))
    lines = book.sheet("Lines", _LINES)
    lines.table(_line_rows(lines, result))
    book.sheet("Teams", _TEAMS).table(_team_rows(result))
    totals = book.sheet("Team totals", _TEAM_TOTALS)
    totals.table(_team_total_rows(totals, result))
    months = book.sheet("Months", _MONTHS)
    if request.horizon:
        rate = float(request.horizon.discount_rate_per_year)
        months.table(_month_rows(months, result, rate, facts), sortable=False)
    else:
        months.paragraph("This scenario has no horizon. Give it one to see its costs month by month.")
    book.sheet("Break-even", _BREAK_EVEN).table(_break_even_rows(subject))
    _write_risk(book.sheet("Risk", _RISK), result)
    if result.sensitivity:
        book.sheet("Sensitivity", _SENSITIVITY).table(_sensitivity_rows(result), sortable=False)
    book.sheet("Warnings", _WARNINGS).table(_warning_rows(request, result))
    return book.finished()


def _warning_rows(request: ComparisonRequest, result: Comparison) -> Iterator[tuple[str | None, str, str]]:
    """The calculator keeps what an import said of its files in the notes of the profile or the workload."""
    yield from ((each.code, each.detail, str(each.severity)) for each in result.warnings)
    given = *(choice.profile for choice in request.self_hosted), *request.workloads
    notes = (each.notes for each in given if not isinstance(each, str) and each.notes)
    for line in dict.fromkeys(line for text in notes for line in text.splitlines()):
        yield None, f"About the files: {line}", "decisive"


def _write_summary(
    sheet: Sheet, subject: Subject, request: ComparisonRequest, traffic_factor: float
) -> _Facts:
    result = subject.result
    sheet.paragraph(subject.name or subject.id, size=16, bold=True)
    scaled = "" if traffic_factor == 1 else f", with its traffic multiplied by {traffic_factor:g}"
    sheet.paragraph(
        f"Scenario {subject.id}, version {subject.version}, at the prices of {result.as_of}{scaled}. "
        f"Amounts are in {result.currency}."
    )
    sheet.row(())
    sheet.paragraph(result.verdict.summary, size=12, bold=True)
    for _, detail, severity in _warning_rows(request, result):
        if severity == "decisive":
            sheet.paragraph(detail)
    sheet.row(())
    sheet.fact("Requests a month", sum(workload.requests for workload in result.workloads), COUNT)
    tokens = sum(workload.input_tokens + workload.output_tokens for workload in result.workloads)
    facts = _Facts(sheet.fact("Tokens a month", tokens, COUNT))
    if horizon := request.horizon:
        facts = facts._replace(
            months=sheet.fact("Months in the horizon", horizon.months, "0"),
            discount_rate=sheet.fact("Discount rate a year", horizon.discount_rate_per_year, "0.00%"),
        )
    sheet.row(())
    return facts


def _write_options(sheet: Sheet, result: Comparison, facts: _Facts) -> None:
    sheet.header()
    flows = {flow.option: flow for flow in result.horizon.options} if result.horizon else {}
    risks = result.uncertainty.options if result.uncertainty else ()
    chances = {risk.option: risk.chance_cheapest for risk in risks}
    rows = {option.name: sheet.next_row + index for index, option in enumerate(result.options)}
    for number, option in enumerate(result.options, 1):
        row = sheet.next_row
        sheet.row(
            (
                number,
                option.title,
                *_monthly_totals(option, row, rows.get(TODAY), facts),
                *_horizon_totals(flows.get(option.name), row, facts),
                chances.get(option.name),
                _TARGET_STATUSES[option.slo_status],
                " ".join(reason.detail for reason in option.reasons) or None,
            )
        )
    sheet.row(())
    sheet.paragraph(
        "The totals are formulas. A month's cost follows the Lines sheet, and the NPV follows the Months "
        "sheet and the discount rate. The verdict, the months' costs and the other sheets are values: "
        "to change an input, save the scenario again."
    )


def _monthly_totals(option: Option, row: int, todays_row: int | None, facts: _Facts) -> tuple[Cell, ...]:
    if option.monthly_cost is None:
        return "no cost", None, None
    saving = option.monthly_saving
    return (
        Formula(f"=ROUND(SUMIF(Lines!$A:$A,A{row},Lines!$H:$H),2)", option.monthly_cost),
        None if saving is None else Formula(f"=ROUND($C${todays_row}-C{row},2)", saving),
        Formula(f"=C{row}/{facts.tokens}*1000000", option.cost_per_million_tokens or 0),
    )


def _horizon_totals(flow: CashFlow | None, row: int, facts: _Facts) -> tuple[Cell, ...]:
    if flow is None:
        return None, None, None, None
    residual = f"G{row}*{_discount(facts, facts.months)}"
    return (
        Formula(f"=ROUND(SUMIF(Months!$A:$A,A{row},Months!$H:$H),2)", flow.total_cash_cost),
        flow.residual_value,
        Formula(f"=ROUND(SUMIF(Months!$A:$A,A{row},Months!$J:$J)-{residual},2)", flow.npv),
        flow.remaining_commitment,
    )


def _discount(facts: _Facts, months_gone: str) -> str:
    """(1 + yearly rate) ^ (−months / 12), to the 12 digits that the horizon keeps."""
    return f"ROUND((1+{facts.discount_rate})^(-{months_gone}/12),12)"


def _line_rows(sheet: Sheet, result: Comparison) -> Iterator[tuple[Cell, ...]]:
    for number, option in enumerate(result.options, 1):
        for line in option.lines:
            yield (
                *(number, option.title, line.name, line.workload),
                *(line.quantity, line.unit, line.unit_price, _amount(line, sheet.next_row)),
                *(line.list_price, line.discount, line.price, line.source_date),
            )


def _amount(line: Line, row: int) -> Cell:
    """A product a hair below half a cent stays a value, since a spreadsheet would round it up."""
    in_cents = EXACT.multiply(line.quantity, line.unit_price).scaleb(2, EXACT)
    short_of_half = EXACT.subtract(Decimal("0.5"), EXACT.remainder(in_cents, 1))
    if 0 < short_of_half < in_cents * _DOUBLE_NOISE:
        return line.amount
    return Formula(f"=ROUND(E{row}*G{row},2)", line.amount)


def _team_rows(result: Comparison) -> Iterator[tuple[Cell, ...]]:
    for number, option in enumerate(result.options, 1):
        for cost_type, workload, amount, charged in bill_parts(option, result.workloads):
            team, name = (workload.team, workload.name) if workload else (None, None)
            yield number, option.title, team, name, cost_type, amount, charged


def _team_total_rows(sheet: Sheet, result: Comparison) -> Iterator[tuple[Cell, ...]]:
    for each in result.verdict.teams:
        row = sheet.next_row
        difference = None if each.difference is None else Formula(f"=ROUND(C{row}-B{row},2)", each.difference)
        yield each.team or "No team", each.today, each.under_winner, difference, ", ".join(each.moves) or None


def _month_rows(sheet: Sheet, result: Comparison, rate: float, facts: _Facts) -> Iterator[tuple[Cell, ...]]:
    labels = _option_labels(result)
    for flow in result.horizon.options if result.horizon else ():
        for month in flow.months:
            row = sheet.next_row
            so_far = f"=H{row}" if month.month == 1 else f"=I{row - 1}+H{row}"
            present_value = float(month.cash_cost) * (1 + rate) ** ((1 - month.month) / 12)
            yield (
                *(*labels[flow.option], month.month, month_start(result.as_of, month.month)),
                *(month.requests_per_s, month.servers, month.amortized_cost, month.cash_cost),
                Formula(so_far, month.cumulative_cash_cost),
                Formula(f"=H{row}*{_discount(facts, f'(C{row}-1)')}", present_value),
                month.new_servers,
            )


def _break_even_rows(subject: Subject) -> Iterator[tuple[Cell, ...]]:
    words = {"never": "never cheaper", "unresolved": "about equal"}
    titles: dict[str | None, str] = {option.name: option.title for option in subject.result.options}
    for row in break_even_rows(subject):
        yield (
            *(titles[row.self_hosted], titles[row.hosted], words.get(row.status or "", row.status)),
            *(row.from_requests_per_month, row.to_requests_per_month, row.approximate),
            *(row.payback_month, row.npv_saving),
        )


def _write_risk(sheet: Sheet, result: Comparison) -> None:
    if result.uncertainty is None:
        sheet.paragraph("This scenario has no uncertainty. Give it ranges to see each option's chances.")
        return
    labels = _option_labels(result)
    sheet.header()
    for risk in result.uncertainty.options:
        costs = risk.cost.p10, risk.cost.p50, risk.cost.p90
        sheet.row((*labels[risk.option], risk.chance_cheapest, *costs, risk.loss_p90))
    sheet.row(())
    cost = {"job": "the whole job's", "horizon": "the NPV", "month": "one month's"}[result.verdict.period]
    sheet.paragraph(f"A cost is {cost}, over {result.uncertainty.draws:,} draws of the uncertain inputs.")


def _sensitivity_rows(result: Comparison) -> Iterator[tuple[Cell, ...]]:
    titles: dict[str | None, str] = {option.name: option.title for option in result.options}

    def cells(flip: Flip | None) -> tuple[Cell, Cell]:
        return (flip.factor, titles.get(flip.cheapest, "no option")) if flip else (None, None)

    for each in result.sensitivity or ():
        flips = each.flip_below, each.flip_above, each.horizon_flip_below, each.horizon_flip_above
        name = _INPUT_NAMES.get(each.input, each.input.replace("_", " ").capitalize())
        yield name, *(cell for flip in flips for cell in cells(flip))


def _option_labels(result: Comparison) -> dict[str, tuple[int, str]]:
    """Each option's number and title, by its name."""
    return {option.name: (number, option.title) for number, option in enumerate(result.options, 1)}
