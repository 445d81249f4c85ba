"""Invoices on the command line: importing an export, and checking a month against its plan."""

import gzip
import shutil
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from breakeven.cli.client import Service
from breakeven.cli.printing import money, paragraph, say, section, table
from breakeven.cli.replies import decode
from breakeven.invoices.answers import InvoiceImport, VarianceRow
from breakeven.values import MAX_UPLOAD_BYTES, some_of
from breakeven.wording import count

_PACKED_ALREADY = b"\x1f\x8b", b"PAR1"
"""How gzip and Parquet start."""


def import_invoices(service: Service, files: Sequence[Path], parameters: Mapping[str, str]) -> None:
    """An export must go whole, so one that is too large as plain CSV is compressed first."""
    with TemporaryDirectory(prefix="breakeven-") as folder:
        if _is_too_large(files):
            files = [_packed(file, Path(folder, str(number))) for number, file in enumerate(files)]
        if _is_too_large(files):
            raise click.ClickException(
                f"the files are over {MAX_UPLOAD_BYTES >> 20} MiB, even compressed: send one month of one "
                "billing account at a time, or export it by day and not by hour"
            )
        reply = service.upload("/v1/imports/invoices", parameters, files)
    done = "Read" if "dry_run" in parameters else "Imported"
    service.show(reply, InvoiceImport, partial(_print_import, done))


def _is_too_large(files: Sequence[Path]) -> bool:
    return sum(file.stat().st_size for file in files) > MAX_UPLOAD_BYTES


def _packed(file: Path, copy: Path) -> Path:
    with file.open("rb") as source:
        if source.peek().startswith(_PACKED_ALREADY):
            return file
        # With no name or time in it, a file that is given twice still gives the same bytes.
        with copy.open("wb") as raw, gzip.GzipFile("", "wb", 6, raw, mtime=0) as packed:
            shutil.copyfileobj(source, packed)
    return copy


def _print_import(done: str, outcome: InvoiceImport) -> None:
    periods = some_of([f"{period.account} from {period.start}" for period in outcome.periods])
    paragraph(f"{done} {count(outcome.rows, 'row')}, for the billing periods of {periods}.")
    totals = [(each.deployment, money(each.cost), money(each.replaced_cost)) for each in outcome.deployments]
    rest = "No deployment", money(outcome.unmatched_cost), None
    table(["Deployment", f"Cost, {outcome.currency}", "In place of"], [*totals, rest])
    largest = [
        " ".join(filter(None, [f"{money(each.cost)} for", each.sku or "rows with no SKU", each.description]))
        + (f", such as {each.resource_id}" if each.resource_id else "")
        for each in outcome.unmatched
    ]
    section("The largest costs of no deployment", largest)
    if not any(each.cost for each in outcome.deployments):
        say()
        paragraph("No cost belongs to a deployment. Give one `invoice.tags`, and import the export again.")


def check_last_month(service: Service, deployment: str, max_increase: Decimal, as_json: bool) -> bool:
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
    billed, planned = month[0].invoiced_amount, sum(r.amount for r in month if r.cause == "planned")
    passed = billed * 100 <= planned * (100 + max_increase)
    if as_json:
        click.echo(reply.text)
    else:
        change = f" ({billed / planned - 1:+.1%})" if planned else ""
        paragraph(
            f"{'Passed' if passed else 'Failed'}: {month[0].month_start:%B %Y} cost {billed:,.2f} "
            f"{month[0].currency} against a plan of {planned:,.2f}{change}, "
            f"{'within' if passed else 'past'} the {max_increase.normalize():f}% allowed."
        )
        section("Why", [f"{row.cause} {money(row.amount)}: {row.detail}" for row in month if row.amount])
    return passed
