"""Reading versioned records, the same way for every collection."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cache, reduce
from operator import add
from typing import Any, Generic, Literal

from sqlalchemy import (
    ColumnElement,
    Date,
    FromClause,
    bindparam,
    false,
    func,
    literal_column,
    or_,
    select,
    true,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.catalog.collections import SCENARIOS, Collection, V
from breakeven.store.database import Database
from breakeven.store.remembered import RememberedReads
from breakeven.store.tables import VERSION_TABLES, heads
from breakeven.store.versions import Query, VersionTable, has_action, versions_of
from breakeven.values import Value

PAGE_BYTES = 4 * 2**20
"""A page of documents ends early once it holds this much."""

_RECORDS_PER_PAGE = 500
_LAST_VERSION = heads.c.version.label("last_version")


class Ending(Value, frozen=True, kw_only=True):
    """A version that holds no value: it retires the id, or withdraws one entry of a price."""

    version: int
    action: Literal["retire", "withdraw"]
    withdrawn_version: int | None
    written_at: datetime
    written_by: str | None


@dataclass(frozen=True)
class Filter:
    equal: Mapping[str, str] = field(default_factory=dict)
    """Field values to match, in any letter case."""
    words: Sequence[str] = ()
    """Each must occur in the id or in a searched field."""


@dataclass(frozen=True)
class Slice(Generic[V]):
    items: list[V]
    last: str | None
    """The cursor that the next slice starts after, or None if this is the last."""
    endings: list[Ending] = field(default_factory=list)


@dataclass(frozen=True)
class Stored(Generic[V]):
    value: V
    last_version: int
    """The id's last version, which need not be the value's own."""
    is_withdrawn: bool


@cache
def _in_force(versions: VersionTable[Any]) -> tuple[Query, FromClause]:
    """The query for every record that is in force on :day, and the row that it selects from."""
    day = bindparam("day", type_=Date)
    row = versions.standing(heads.c.id, day)
    query = (
        select(*versions.columns(row))
        .select_from(heads.join(row, true()))
        .where(heads.c.collection == versions.collection.name, has_action(row, "put"))
        .where(versions.is_unexpired(row, day))
    )
    return query, row


@cache
def _one_in_force(versions: VersionTable[Any]) -> Query:
    query, _ = _in_force(versions)
    return query.add_columns(_LAST_VERSION, false().label("is_withdrawn")).where(
        heads.c.id == bindparam("id")
    )


@cache
def _one_version(versions: VersionTable[Any]) -> Query:
    table = versions.table
    return select(
        *versions.columns(table), _LAST_VERSION, versions.is_withdrawn(table).label("is_withdrawn")
    ).where(
        heads.c.collection == versions.collection.name,
        heads.c.id == table.c.id,
        table.c.id == bindparam("id"),
        table.c.version == bindparam("version"),
        has_action(table, "put"),
    )


async def find(
    source: AsyncConnection | RememberedReads,
    collection: Collection[V],
    record_id: str,
    version: int | None,
    day: date,
) -> Stored[V] | None:
    """Find the given version, or else the one in force on the day."""
    versions = versions_of(collection)
    query = _one_in_force(versions) if version is None else _one_version(versions)
    parameters = {"id": record_id, "version": version, "day": day}
    if isinstance(source, RememberedReads):
        rows = await source.fetch(query, **parameters)
    else:
        rows = (await source.execute(query, parameters)).all()
    if not rows:
        return None
    row = rows[0]._mapping
    return Stored(versions.from_row(row), row["last_version"], row["is_withdrawn"])


async def last_version(
    connection: AsyncConnection, collection: Collection[Any], record_id: str
) -> int | None:
    query = select(heads.c.version).where(heads.c.collection == collection.name, heads.c.id == record_id)
    # A writer sees 0 for a new id that it has locked.
    return await connection.scalar(query) or None


async def page(
    connection: AsyncConnection, collection: Collection[V], wanted: Filter, day: date, after: str, limit: int
) -> Slice[V]:
    """The records in force on the day, by id."""
    versions = versions_of(collection)
    query, row = _in_force(versions)
    # Most ids never held the text at all, and ruling those out first saves reading their timelines.
    texts = (*wanted.equal.values(), *wanted.words)
    ever_held = [func.strpos(heads.c.words, text.casefold()) > 0 for text in texts]
    query = query.where(heads.c.id > after, *ever_held, *_conditions(versions, row, wanted))
    query = query.order_by(heads.c.id).params(day=day)
    rows, more = await versions.read_page(connection, query, limit, PAGE_BYTES)
    return Slice([versions.from_row(row) for row in rows], rows[-1]["id"] if more else None)


async def in_force(connection: AsyncConnection, collection: Collection[V], day: date) -> list[V]:
    """Every record that is in force on the day."""
    values: list[V] = []
    after: str | None = ""
    while after is not None:
        found = await page(connection, collection, Filter(), day, after, _RECORDS_PER_PAGE)
        values += found.items
        after = found.last
    return values


def _conditions(
    versions: VersionTable[Any], row: FromClause, wanted: Filter
) -> Iterator[ColumnElement[bool]]:
    for name, value in wanted.equal.items():
        yield versions.text_of(row, name).regexp_match(f"^{_any_case(value)}$")
    searched = [versions.text_of(row, name) for name in ("id", *versions.collection.searched)]
    for word in wanted.words:
        yield or_(*(text.regexp_match(_any_case(word)) for text in searched))


def _any_case(text: str) -> str:
    """A pattern that matches the text in any letter case. The database may fold only ASCII letters."""
    spellings = ({form for form in (c, c.lower(), c.upper()) if len(form) == 1} for c in text)
    return "".join(
        "[" + "".join(f"\\U{ord(form):08x}" for form in sorted(forms)) + "]" for forms in spellings
    )


async def ids_sharing(
    connection: AsyncConnection, collection: Collection[Any], fragments: Sequence[str], day: date, limit: int
) -> Sequence[str]:
    """The ids in force that hold the most of these fragments, and among those the shortest."""
    if not fragments:
        return ()
    shared = reduce(add, (func.sign(func.strpos(heads.c.id, each)) for each in fragments))
    likeliest = (
        select(heads.c.id)
        .where(heads.c.collection == collection.name)
        .order_by(shared.desc(), func.length(heads.c.id), heads.c.id)
        .limit(limit)
        .correlate(None)
    )
    query, _ = _in_force(versions_of(collection))
    query = query.with_only_columns(heads.c.id).where(heads.c.id.in_(likeliest))
    return (await connection.scalars(query, {"day": day})).all()


async def history(
    connection: AsyncConnection, collection: Collection[V], record_id: str, after: int, limit: int
) -> Slice[V]:
    """An id's versions, oldest first."""
    versions = versions_of(collection)
    table = versions.table
    query = select(*versions.columns(table)).where(table.c.id == record_id, table.c.version > after)
    rows, more = await versions.read_page(connection, query.order_by(table.c.version), limit, PAGE_BYTES)
    endings = [
        Ending(
            version=row["version"],
            action=row["action"],
            withdrawn_version=row["withdrawn_version"],
            written_at=row["written_at"].astimezone(UTC),
            written_by=row["written_by"],
        )
        for row in rows
        if row["action"] != "put"
    ]
    values = [versions.from_row(row) for row in rows if row["action"] == "put"]
    return Slice(values, str(rows[-1]["version"]) if more else None, endings)


@cache
def _stamps(of_one_id: bool, of_one_version: bool, every_version: bool) -> Query:
    table = VERSION_TABLES[SCENARIOS.name]
    query = select(table.c.id, table.c.version, table.c.written_at).where(has_action(table, "put"))
    last = query.where(
        heads.c.collection == literal_column(f"'{SCENARIOS.name}'"),
        heads.c.id == table.c.id,
        heads.c.version == table.c.version,
    )
    if of_one_version:
        query = query.where(table.c.version == bindparam("version"))
    else:
        query = query.where(table.c.id.in_(select(last.subquery().c.id))) if every_version else last
    if of_one_id:
        query = query.where(table.c.id == bindparam("id"))
    return query.order_by(table.c.id, table.c.version)


Stamp = tuple[str, int, datetime]
"""An id, a version and when it was written, which tells two versions apart even across a restore."""


async def scenario_stamps(
    database: Database, record_id: str | None, version: int | None, every_version: bool
) -> list[Stamp]:
    """Which saved results a report is about, without loading them: one scenario, or all but the retired."""
    query = _stamps(record_id is not None, version is not None, every_version)
    rows = await database.fetch(query, id=record_id, version=version)
    return [(row[0], row[1], row[2]) for row in rows]
