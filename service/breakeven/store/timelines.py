"""Finding the prices that change between two days."""

from collections.abc import Collection as Many
from datetime import date
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.catalog.collections import Collection
from breakeven.store.holdings import among
from breakeven.store.tables import VERSION_TABLES


async def change_days(
    connection: AsyncConnection, prices: Collection[Any], ids: Many[str], after: date, until: date
) -> dict[str, list[date]]:
    """For each of these prices that has any: the days on which an entry starts or the price is retired."""
    table = VERSION_TABLES[prices.name]
    query = (
        select(table.c.id, table.c.valid_from)
        .where(among(table.c.id, list(ids)))
        .where(table.c.valid_from > after, table.c.valid_from <= until)
    )
    days: dict[str, list[date]] = {}
    for record_id, day in await connection.execute(query):
        days.setdefault(record_id, []).append(day)
    return days
