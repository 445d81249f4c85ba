"""The lines of invoices: replacing those of whole billing periods, and reading a deployment's."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal

import msgspec
from sqlalchemy import (
    ColumnElement,
    Text,
    cast,
    delete,
    func,
    insert,
    literal,
    literal_column,
    select,
    tuple_,
)
from sqlalchemy.dialects.postgresql import JSON
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.invoices.lines import BillingPeriod, InvoiceLine
from breakeven.store.tables import invoice_lines

_LINES_PER_STATEMENT = 5000


async def replace_periods(
    connection: AsyncConnection, periods: Sequence[BillingPeriod], lines: Sequence[InvoiceLine]
) -> None:
    """Imports take turns. Otherwise two of the same month would each keep the other's lines."""
    await connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended("invoices", 0))))
    await connection.execute(delete(invoice_lines).where(_is_in(periods)))
    names = invoice_lines.c.keys()
    for start in range(0, len(lines), _LINES_PER_STATEMENT):
        document = msgspec.json.encode(lines[start : start + _LINES_PER_STATEMENT]).decode()
        recordset = func.json_populate_recordset(
            literal_column("NULL::invoice_lines"), cast(literal(document, Text), JSON)
        )
        await connection.execute(
            insert(invoice_lines).from_select(names, select(recordset.table_valued(*names)))
        )


async def totals_in(connection: AsyncConnection, periods: Sequence[BillingPeriod]) -> dict[str, Decimal]:
    """The stored cost of each deployment that has lines in these periods."""
    name = invoice_lines.c.deployment
    query = select(name, func.sum(invoice_lines.c.cost)).where(_is_in(periods)).group_by(name)
    return dict((await connection.execute(query)).all())


def _is_in(periods: Sequence[BillingPeriod]) -> ColumnElement[bool]:
    """An account's id matches in any letter case, since Azure does not keep to one.

    The column's collation folds only ASCII letters, as `bytes.lower` does.
    """
    stored = tuple_(func.lower(invoice_lines.c.account), invoice_lines.c.period_start)
    return stored.in_([(account.encode().lower().decode(), start) for account, start in periods])


async def lines_of(connection: AsyncConnection, deployment: str, start: date, end: date) -> list[InvoiceLine]:
    """Those from `start` up to, but not including, `end`."""
    day = invoice_lines.c.day
    query = select(invoice_lines).where(invoice_lines.c.deployment == deployment, day >= start, day < end)
    return [InvoiceLine(**row) for row in (await connection.execute(query)).mappings()]
