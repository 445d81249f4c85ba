"""Reading, saving and retiring records."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from msgspec.structs import replace
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.capacity.curves import summarize
from breakeven.capacity.workload import Workload
from breakeven.catalog.collections import Collection, V
from breakeven.catalog.records import ProfileRecord
from breakeven.errors import NotFoundError, StaleVersionError
from breakeven.store import reads
from breakeven.store.writes import Ledger
from breakeven.usecases.context import Context
from breakeven.usecases.resolver import resolving, why_absent
from breakeven.values import Versioned, split_reference

_NOT_CONTENT = (*Versioned.__struct_fields__, "fit")
_NOT_PRICE = (*_NOT_CONTENT, "valid_from", "name", "source", "source_date", "notes")


@dataclass(frozen=True)
class Precondition:
    """What a writer expects to find."""

    versions: set[str] | None = None
    """The id's last version must be one of these; `*` is any."""
    must_be_new: bool = False

    def check(self, name: str, last_version: int) -> None:
        if self.must_be_new and last_version:
            raise StaleVersionError(f"{name} exists already: choose another id", field="If-None-Match")
        if self.versions is None:
            return
        if not last_version:
            raise StaleVersionError(f"{name} does not exist yet", field="If-Match")
        if self.versions.isdisjoint(("*", str(last_version))):
            detail = f"{name} is at version {last_version}: GET it again, and send its ETag"
            raise StaleVersionError(detail, field="If-Match")


async def get(context: Context, collection: Collection[V], reference: str, day: date) -> tuple[V, int]:
    """Return the record, and its id's last version."""
    async with context.database.snapshot() as connection:
        found = await reads.find(connection, collection, *split_reference(reference), day)
        if found is None:
            raise NotFoundError(await why_absent(connection, collection, reference, day))
    return found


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
            raise NotFoundError(await why_absent(connection, collection, record_id, context.today))
        return await reads.history(connection, collection, record_id, after, limit)


async def put(
    context: Context, collection: Collection[V], record_id: str, value: V, precondition: Precondition
) -> tuple[V, int, bool]:
    """Return the stored record, its id's last version, and whether the id is new."""
    async with resolving(context.database, context.today) as resolver:
        value = await resolver.pin(collection, value)
        if isinstance(value, Workload) and value.trace is not None:
            await resolver.trace(value.trace.sha256, "trace")
        profile = await resolver.profile(value, "body") if isinstance(value, ProfileRecord) else None
    if profile is not None:
        async with context.turn():
            value = replace(value, fit=await context.pool.run(summarize, profile))
    async with context.database.transaction() as connection:
        ledger = await lock(connection, context, collection, record_id, precondition)
        created = ledger.last_versions[record_id] == 0
        [stored] = await append_changed(ledger, collection, [replace(value, id=record_id)], context.today)
        await ledger.flush()
    return stored, ledger.last_versions[record_id], created


async def retire(
    context: Context, collection: Collection[Any], record_id: str, precondition: Precondition
) -> None:
    """End a record. A price ends today, along with any entries for later days."""
    async with context.database.transaction() as connection:
        ledger = await lock(connection, context, collection, record_id, precondition)
        if not await ledger.standing([(record_id, date.max)]):
            raise NotFoundError(f"there is no {collection.noun} '{record_id}', or it is retired already")
        ledger.retire(record_id, context.today)
        await ledger.flush()


async def withdraw(
    context: Context, collection: Collection[Any], record_id: str, version: int, precondition: Precondition
) -> None:
    """Take one entry out of a price's timeline, as if it had never been made."""
    async with context.database.transaction() as connection:
        ledger = await lock(connection, context, collection, record_id, precondition)
        found = await reads.find(connection, collection, record_id, version, context.today)
        if found is None or await reads.is_withdrawn(connection, collection, record_id, version):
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


async def append_changed(
    ledger: Ledger[V], collection: Collection[V], values: Sequence[V], today: date
) -> list[V]:
    """Append each value that differs from what stands for its id, and return them all as stored.

    A price is set against the entry for its own first day. One with no date starts today, and counts as
    different only if its figures are. Whatever was written before a retirement counts as different.
    """
    places = [(str(value.id), getattr(value, "valid_from", None) or today) for value in values]
    standing = await ledger.standing(places)
    retirements = await ledger.retirements()
    stored = []
    for value, (record_id, day) in zip(values, places, strict=True):
        before = standing.get((record_id, day))
        undated = collection.dated and getattr(value, "valid_from") is None  # noqa: B009
        ignored = _NOT_PRICE if undated else _NOT_CONTENT
        if before and (before.version or 0) > retirements.get(record_id, 0) and _same(before, value, ignored):
            stored.append(before)
        else:
            stored.append(ledger.put(record_id, replace(value, valid_from=day) if undated else value))
    return stored


def same_price(one: Versioned, other: Versioned) -> bool:
    """Whether two entries charge the same, whenever they start and whoever reported them."""
    return _same(one, other, _NOT_PRICE)


def _same(one: Versioned, other: Versioned, ignored: Sequence[str]) -> bool:
    fields = (field for field in one.__struct_fields__ if field not in ignored)
    return type(one) is type(other) and all(getattr(one, f) == getattr(other, f) for f in fields)
