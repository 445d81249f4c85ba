"""Making a database ready to serve from: migrations, then the starter set."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import structlog
from msgspec.structs import replace
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.capacity.curves import summarize
from breakeven.catalog.collections import COLLECTIONS, Collection, PriceCollection
from breakeven.catalog.records import ProfileRecord
from breakeven.catalog.starter import STARTER_EDITION, starter_records
from breakeven.cost.billing.prices import Quote
from breakeven.errors import InvalidError, SetupError, UnavailableError
from breakeven.store import holdings, migrate
from breakeven.store.database import Database, DiskFullError
from breakeven.store.timelines import change_days
from breakeven.store.writes import Ledger
from breakeven.usecases.resolver import Resolver
from breakeven.values import Record

_log = structlog.get_logger()


async def prepare(database: Database, today: date) -> None:
    """Migrate and load the starter set in one transaction, which replicas take in turn."""
    try:
        async with database.transaction() as connection:
            await migrate.upgrade(connection)
            if await migrate.claim_starter_edition(connection, STARTER_EDITION):
                for name, values in starter_records().items():
                    await load_starter(connection, COLLECTIONS[name], values, today)
    except (UnavailableError, DBAPIError) as error:
        if isinstance(error, DiskFullError):
            raise SetupError(error.detail) from error
        cause = str(getattr(error.__cause__, "orig", error.__cause__)).partition("\n")[0]
        detail = f"check that the server is up, and that this user may create tables there ({cause})"
        raise SetupError(detail, field="DATABASE_URL") from error


async def load_starter(
    connection: AsyncConnection, collection: Collection[Any], values: tuple[Record, ...], today: date
) -> None:
    """Add or update the starter records that no user has written."""

    async def connect() -> AsyncConnection:
        return connection

    resolver = Resolver(connect, today)
    ready = []
    for value in values:
        try:
            value = await resolver.pin(collection, value)
            if isinstance(value, ProfileRecord):
                value = replace(value, fit=summarize(await resolver.profile(value, "profile")))
            ready.append(value)
        except InvalidError as error:
            # A user has retired or rewritten what it refers to.
            _log.warning("starter_record_skipped", id=value.id, cause=str(error))
    ledger = await Ledger(connection, collection, None).lock(str(value.id) for value in ready)
    untouched = [value for value in ready if value.id in ledger.untouched]
    if isinstance(collection, PriceCollection):
        for entry in await _superseded_entries(connection, collection, untouched):
            ledger.withdraw(str(entry.id), entry.version or 0)
    await ledger.put_changed(untouched, today)
    await ledger.flush(starter=True)


async def _superseded_entries(
    connection: AsyncConnection, collection: PriceCollection[Any], prices: Sequence[Any]
) -> list[Quote]:
    """The changes of these prices that an older set announced and this one lacks. They would override it."""
    days: dict[str, set[date]] = {}
    for price in prices:
        days.setdefault(price.id, set()).add(price.valid_from)
    stored = await change_days(connection, collection, days, date.min, date.max)
    lacking = [
        (price_id, day)
        for price_id, stored_days in stored.items()
        for day in set(stored_days) - days[price_id]
        if day > min(days[price_id])
    ]
    standing = await holdings.standing(connection, collection, lacking)
    return [entry for (_, day), entry in standing.items() if entry.valid_from == day]


async def check_ready(database: Database) -> None:
    if await migrate.current_revision(database) != migrate.revisions()[0]:
        raise UnavailableError("another release has migrated the database: upgrade this replica")
