"""Reading, saving and retiring records."""

from datetime import date
from typing import Any

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.capacity.curves import summarize
from breakeven.capacity.workload import Workload
from breakeven.catalog.collections import Collection, V
from breakeven.catalog.deployment import Deployment
from breakeven.catalog.preconditions import Precondition
from breakeven.catalog.records import ProfileRecord
from breakeven.errors import NotFoundError
from breakeven.store import holdings, reads
from breakeven.store.writes import Ledger
from breakeven.usecases.context import Context
from breakeven.usecases.resolver import resolving
from breakeven.usecases.running_fleets import check_references, checked_plan
from breakeven.usecases.unknown_ids import absence
from breakeven.usecases.writing import writing
from breakeven.values import split_reference


async def get(context: Context, collection: Collection[V], reference: str, day: date) -> tuple[V, int]:
    """Return the record, and its id's last version."""
    async with context.database.snapshot() as connection:
        found = await reads.find(connection, collection, *split_reference(reference), day)
        if found is None:
            raise await absence(NotFoundError, connection, collection, reference, day)
    return found.value, found.last_version


async def page(
    context: Context, collection: Collection[V], wanted: reads.Filter, day: date, after: str, limit: int
) -> reads.Slice[V]:
    async with context.database.snapshot() as connection:
        return await reads.page(connection, collection, wanted, day, after, limit)


async def history(
    context: Context, collection: Collection[V], record_id: str, after: int, limit: int
) -> reads.Slice[V]:
    async with context.database.snapshot() as connection:
        if await reads.last_version(connection, collection, record_id) is None:
            raise await absence(NotFoundError, connection, collection, record_id, context.today)
        return await reads.history(connection, collection, record_id, after, limit)


async def put(
    context: Context, collection: Collection[V], record_id: str, value: V, precondition: Precondition
) -> tuple[V, int, bool]:
    """Return the stored record, its id's last version, and whether the id is new."""
    async with resolving(context.database, context.today) as resolver:
        value = await resolver.pin(collection, value)
        if isinstance(value, Workload) and value.trace is not None:
            await resolver.trace(value.trace.sha256, "trace")
        if isinstance(value, Deployment):
            await check_references(resolver, value)
            value = replace(value, plan=value.plan and await checked_plan(resolver, value.plan))
        profile = await resolver.profile(value, "body") if isinstance(value, ProfileRecord) else None
    if profile is not None:
        async with context.turn():
            value = replace(value, fit=await context.pool.run(summarize, profile))
    async with writing(context) as connection:
        ledger = await lock(connection, context, collection, record_id, precondition)
        created = ledger.last_versions[record_id] == 0
        [stored] = await ledger.put_changed([replace(value, id=record_id)], context.today)
        await ledger.flush()
    return stored, ledger.last_versions[record_id], created


async def retire(
    context: Context, collection: Collection[Any], record_id: str, precondition: Precondition
) -> None:
    """End a record. A price ends today, along with any entries for later days."""
    async with writing(context) as connection:
        ledger = await lock(connection, context, collection, record_id, precondition)
        if not await holdings.standing(connection, collection, [(record_id, date.max)]):
            if not ledger.last_versions[record_id]:
                raise await absence(NotFoundError, connection, collection, record_id, context.today)
            raise NotFoundError(f"{collection.noun} '{record_id}' is retired already")
        ledger.retire(record_id, context.today)
        await ledger.flush()


async def withdraw(
    context: Context, collection: Collection[Any], record_id: str, version: int, precondition: Precondition
) -> None:
    """Take one entry out of a price's timeline, as if it had never been made."""
    async with writing(context) as connection:
        ledger = await lock(connection, context, collection, record_id, precondition)
        found = await reads.find(connection, collection, record_id, version, context.today)
        if found is None or found.is_withdrawn:
            raise NotFoundError(f"{collection.noun} '{record_id}' has no standing entry at version {version}")
        ledger.withdraw(record_id, version)
        await ledger.flush()


async def lock(
    connection: AsyncConnection,
    context: Context,
    collection: Collection[V],
    record_id: str,
    precondition: Precondition,
) -> Ledger[V]:
    ledger = await Ledger(connection, collection, context.author).lock([record_id])
    precondition.check(f"{collection.noun} '{record_id}'", ledger.last_versions[record_id])
    return ledger
