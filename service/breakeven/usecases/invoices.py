"""Importing a cloud's invoices, all or nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from breakeven.budget import Budget
from breakeven.catalog.collections import DEPLOYMENTS, SCENARIOS
from breakeven.catalog.deployment import Deployment, InvoiceRows
from breakeven.cost.billing.money import cents
from breakeven.errors import InvalidError
from breakeven.invoices.answers import DeploymentTotal, ImportedPeriod, InvoiceImport
from breakeven.invoices.lines import Export
from breakeven.store import invoices, reads
from breakeven.usecases.context import Context
from breakeven.usecases.resolver import Resolver, resolving
from breakeven.usecases.variance import exchange_rate
from breakeven.usecases.writing import writing

_MOST_UNMATCHED = 10


async def import_invoices(context: Context, files: Sequence[Path], *, dry_run: bool) -> InvoiceImport:
    async with context.turn():
        async with context.database.snapshot() as connection:
            found = await reads.in_force(connection, DEPLOYMENTS, context.today)
        deployments = {str(each.id): each for each in found}
        rules = {name: each.invoice for name, each in deployments.items() if each.invoice}
        export = await context.compute(partial(_read, files, rules))
    totals: dict[str, Decimal] = defaultdict(Decimal)
    for line in export.lines:
        totals[line.deployment] += line.cost
    async with resolving(context.database, context.today) as resolver:
        for name in totals:
            await _check_currency(resolver, deployments[name], export.currency)
        before = await invoices.totals_in(await resolver.connect(), export.periods)
    _check_columns(export, totals.keys() | before.keys(), len(rules))
    if not dry_run:
        async with writing(context) as connection:
            await invoices.replace_periods(connection, export.periods, export.lines)
    largest = [each for each in export.unmatched[:_MOST_UNMATCHED] if cents(each.cost)]
    return InvoiceImport(
        currency=export.currency,
        rows=export.rows,
        periods=tuple(ImportedPeriod(account=account, start=start) for account, start in export.periods),
        deployments=tuple(
            DeploymentTotal(
                deployment=name, cost=cents(totals.get(name, 0)), replaced_cost=cents(before.get(name, 0))
            )
            for name in sorted(totals.keys() | before.keys())
        ),
        unmatched_cost=cents(sum((each.cost for each in export.unmatched), Decimal(0))),
        unmatched=tuple(replace(each, cost=cents(each.cost)) for each in largest),
    )


def _read(files: Sequence[Path], rules: Mapping[str, InvoiceRows], budget: Budget) -> Export:
    # DuckDB is loaded here, off the event loop, and not in a service that never sees an invoice.
    from breakeven.readers.invoices import read_export

    return read_export(files, rules, budget)


async def _check_currency(resolver: Resolver, deployment: Deployment, currency: str) -> None:
    if deployment.plan:
        scenario = await resolver.get(SCENARIOS, deployment.plan.scenario, "plan.scenario")
        try:
            await exchange_rate(resolver, deployment, scenario, currency)
        except InvalidError as error:
            raise InvalidError(f"deployment '{deployment.id}': {error.detail}") from error


def _check_columns(export: Export, billed: Set[str], rule_count: int) -> None:
    """Refuse an export that lacks the column by which a deployment's rows are found.

    A deployment on another cloud is no reason to refuse, so it counts only if these periods bill it, or if
    the export could match no deployment at all. Every cloud has tags, so those are missed sooner.
    """
    for name, column in export.lacking.items():
        is_useless = not export.lines and (column == "Tags" or len(export.lacking) == rule_count)
        if name in billed or is_useless:
            detail = f"a file lacks {column}, which finds the rows of deployment '{name}'"
            raise InvalidError(f"{detail}: export it again with all of FOCUS's columns")
