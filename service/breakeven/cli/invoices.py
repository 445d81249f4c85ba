"""Invoices in print: what an import held, and a month against its plan."""

from decimal import Decimal
from functools import partial

import click
import httpx

from breakeven.cli.client import Service
from breakeven.cli.printing import count, money, notices, paragraph, section, table
from breakeven.cli.replies import decode
from breakeven.invoices.answers import InvoiceImport, VarianceRow
from breakeven.values import some_of


def show_invoices(service: Service, reply: httpx.Response, *, is_dry_run: bool) -> None:
    service.show(reply, InvoiceImport, partial(_print_import, "Read" if is_dry_run else "Imported"))


def _print_import(done: str, outcome: InvoiceImport) -> None:
    periods = some_of([f"{period.account} from {period.start}" for period in outcome.periods])
    paragraph(f"{done} {count(outcome.rows, 'row')}, for the billing periods of {periods}.")
    totals = [(each.deployment, money(each.cost)) for each in outcome.deployments]
    table(["Deployment", outcome.currency], [*totals, ("No deployment", money(outcome.unmatched_cost))])
    largest = [
        " ".join(filter(None, [f"{money(each.cost)} for", each.sku or "rows with no SKU", each.description]))
        + (f", such as {each.resource_id}" if each.resource_id else "")
        for each in outcome.unmatched
    ]
    section("The largest costs of no deployment", largest)
    notices("Warnings", outcome.warnings)


def check_last_month(service: Service, deployment: str, max_increase: Decimal) -> bool:
    """Whether the last month that the invoice covers whole stayed within so many percent of its plan."""
    reply = service.get("/v1/reports/variance", deployment=deployment, whole_months="true")
    rows = decode(reply.content, list[VarianceRow])
    if len({row.deployment for row in rows}) > 1:
        raise click.BadParameter("name one deployment", param_hint="--deployment")
    if not rows:
        raise click.ClickException(
            f"no invoice of {deployment} covers a whole month: import one with `breakeven import invoices`"
        )
    month = [row for row in rows if row.month_start == rows[-1].month_start]
    billed, planned = sum(row.amount for row in month), sum(r.amount for r in month if r.cause == "planned")
    passed = billed * 100 <= planned * (100 + max_increase)

    def print_month(_: list[VarianceRow]) -> None:
        change = f" ({billed / planned - 1:+.1%})" if planned else ""
        paragraph(
            f"{'Passed' if passed else 'Failed'}: {month[0].month_start:%B %Y} cost {billed:,.2f} "
            f"{month[0].currency} against a plan of {planned:,.2f}{change}, "
            f"{'within' if passed else 'past'} the {max_increase.normalize():f}% allowed."
        )
        section("Why", [f"{row.cause} {money(row.amount)}: {row.detail}" for row in month if row.amount])

    service.show(reply, list[VarianceRow], print_month)
    return passed
