"""Importing a cloud's invoices, all or nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial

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
from breakeven.usecases.resolver import resolving
from breakeven.usecases.variance import exchange_rate
from breakeven.usecases.writing import writing

_MOST_UNMATCHED = 10


async def import_invoices(context: Context, files: Sequence[bytes], *, dry_run: bool) -> InvoiceImport:
    async with context.turn():
        async with context.database.snapshot() as connection:
            found = await reads.in_force(connection, DEPLOYMENTS, context.today)
        deployments = {str(each.id): each for each in found}
        rules = {name: each.invoice for name, each in deployments.items() if each.invoice}
        export = await context.compute(partial(_read, files, rules))
    totals: dict[str, Decimal] = defaultdict(Decimal)
    for line in export.lines:
        totals[line.deployment] += line.cost
    await _check(context, export, [deployments[name] for name in totals])
    if not dry_run:
        async with writing(context) as connection:
            await invoices.replace_periods(connection, export.periods, export.lines)
    largest = [each for each in export.unmatched[:_MOST_UNMATCHED] if cents(each.cost)]
    return InvoiceImport(
        currency=export.currency,
        rows=export.rows,
        periods=tuple(ImportedPeriod(account=account, start=start) for account, start in export.periods),
        deployments=tuple(
            DeploymentTotal(deployment=name, cost=cents(totals[name])) for name in sorted(totals)
        ),
        unmatched_cost=cents(sum((each.cost for each in export.unmatched), Decimal(0))),
        unmatched=tuple(replace(each, cost=cents(each.cost)) for each in largest),
    )


def _read(files: Sequence[bytes], rules: Mapping[str, InvoiceRows], budget: Budget) -> Export:
    # DuckDB is loaded here, off the event loop, and not in a service that never sees an invoice.
    from breakeven.readers.invoices import read_export

    return read_export(files, rules, budget)


async def _check(context: Context, export: Export, matched: Sequence[Deployment]) -> None:
    """Refuse an export that a plan has no rate for, or that lacks the column that finds a deployment's rows.

    A deployment on another cloud is no reason to refuse, so a column is needed only by one that has lines in
    these billing periods. Every cloud has tags, so those are also needed whenever nothing matched.
    """
    async with resolving(context.database, context.today) as resolver:
        for deployment in matched:
            if deployment.plan:
                scenario = await resolver.get(SCENARIOS, deployment.plan.scenario, "plan.scenario")
                try:
                    await exchange_rate(resolver, deployment, scenario, export.currency)
                except InvalidError as error:
                    raise InvalidError(f"deployment '{deployment.id}': {error.detail}") from error
        billed = await invoices.deployments_in(await resolver.connect(), export.periods)
    billed |= {str(deployment.id) for deployment in matched}
    for name, column in export.lacking.items():
        if name in billed or (column == "Tags" and not matched):
            detail = f"a file lacks {column}, which finds the rows of deployment '{name}'"
            raise InvalidError(f"{detail}: export it again with all of FOCUS's columns")
