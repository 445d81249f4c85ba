"""The two ways in which a collection's versions lie in its table: as documents, or as price timelines."""

import typing
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, date
from decimal import Decimal
from typing import Any, Generic

import msgspec
from sqlalchemy import (
    ColumnElement,
    FromClause,
    Integer,
    RowMapping,
    Select,
    Text,
    case,
    cast,
    column,
    exists,
    false,
    func,
    literal_column,
    null,
    or_,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.capacity.profile import Accelerator
from breakeven.catalog.collections import (
    COLLECTIONS,
    HARDWARE_PRICES,
    HOSTED_PRICES,
    SCENARIOS,
    WORKLOADS,
    Collection,
    PriceCollection,
    V,
)
from breakeven.errors import UnavailableError
from breakeven.store.tables import VERSION_TABLES
from breakeven.store.upgrades import upgraded_accelerator, upgraded_scenario
from breakeven.values import Versioned

Query = Select[*tuple[Any, ...]]

SCHEMA_VERSION = 3
"""The version of the JSON in a row. A release that adds or changes a field raises it."""

_STAMP = Versioned.__struct_fields__
_BOOKKEEPING = {*_STAMP, "action", "withdrawn_version", "schema_version"}
_DOCUMENTS_PER_FETCH = 25


def has_action(row: FromClause, action: str) -> ColumnElement[bool]:
    # The action is spelled out, not bound, so that every plan can use the partial index.
    return row.c.action == literal_column(f"'{action}'")


class VersionTable(ABC, Generic[V]):
    """All that reads and writes need to know about the kind of a collection."""

    def __init__(self, collection: Collection[V]) -> None:
        self.collection = collection
        self.table = VERSION_TABLES[collection.name]

    def to_row(self, value: V) -> dict[str, Any]:
        """The value's own cells, without its stamp."""
        fields = msgspec.to_builtins(value, builtin_types=(Decimal, date))
        return self._cells({name: field for name, field in fields.items() if name not in _STAMP})

    def from_row(self, row: RowMapping) -> V:
        if row["schema_version"] > SCHEMA_VERSION:
            name = f"{self.collection.noun} {row['id']}"
            raise UnavailableError(f"{name} was written by a newer release: upgrade")
        stamp = {name: row[name] for name in _STAMP} | {"written_at": row["written_at"].astimezone(UTC)}
        return msgspec.structs.replace(self._decode(row), **stamp)

    def text_of(self, row: FromClause, field: str) -> ColumnElement[str]:
        """A field as SQL text. A reference gives its id, without the version."""
        text = row.c.id if field == "id" else self._field_text(row, field)
        return func.split_part(text, "@", 1) if field in self.collection.links else text

    def standing(
        self, record_id: ColumnElement[str], day: ColumnElement[date], without_source: str | None = None
    ) -> FromClause:
        """The one row that stands for an id on a day, as a lateral subquery. It may be a retirement."""
        entry = self.table.alias("entry")
        query = self._by_precedence(entry, day).where(entry.c.id == record_id)
        if without_source is not None:
            query = query.where(self.text_of(entry, "source").is_distinct_from(without_source))
        return query.correlate_except(entry).limit(1).lateral("standing")

    @abstractmethod
    def columns(self, row: FromClause) -> Sequence[ColumnElement[Any]]:
        """What to select for `from_row`."""

    @abstractmethod
    def entries_of(self, source: str) -> Query:
        """The id, the version and the first day of each value of this source that has not been replaced."""

    @abstractmethod
    def retirement(self, day: date) -> dict[str, Any]:
        """The cells of a row that retires an id on this day."""

    @abstractmethod
    def is_unexpired(self, row: FromClause, day: ColumnElement[date]) -> ColumnElement[bool]: ...

    @abstractmethod
    def is_withdrawn(self, row: FromClause) -> ColumnElement[bool]: ...

    @abstractmethod
    async def read_page(
        self, connection: AsyncConnection, query: Query, limit: int, max_bytes: int
    ) -> tuple[Sequence[RowMapping], bool]:
        """Read up to `limit` rows and about `max_bytes`, and say whether there are more."""

    @abstractmethod
    def _cells(self, fields: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def _decode(self, row: RowMapping) -> V: ...

    @abstractmethod
    def _field_text(self, row: FromClause, field: str) -> ColumnElement[Any]: ...

    @abstractmethod
    def _by_precedence(self, entry: FromClause, day: ColumnElement[date]) -> Query:
        """The rows that could stand on the day, with the one that does first."""


class _Documents(VersionTable[V]):
    """Each version is one JSON document, and the last one stands."""

    def columns(self, row: FromClause) -> Sequence[ColumnElement[Any]]:
        # The document comes as text, so that it is parsed only once.
        return [cast(each, Text).label("body") if each.name == "body" else each for each in row.c]

    def entries_of(self, source: str) -> Query:
        table, later = self.table, self.table.alias("later")
        is_replaced = exists().where(
            later.c.id == table.c.id, later.c.version > table.c.version, has_action(later, "put")
        )
        return select(table.c.id, table.c.version, null()).where(
            self.text_of(table, "source") == source, ~is_replaced
        )

    def retirement(self, day: date) -> dict[str, Any]:
        return {}

    def is_unexpired(self, row: FromClause, day: ColumnElement[date]) -> ColumnElement[bool]:
        return true()

    def is_withdrawn(self, row: FromClause) -> ColumnElement[bool]:
        return false()

    async def read_page(
        self, connection: AsyncConnection, query: Query, limit: int, max_bytes: int
    ) -> tuple[Sequence[RowMapping], bool]:
        rows: list[RowMapping] = []
        size = 0
        query = query.limit(limit + 1).execution_options(yield_per=_DOCUMENTS_PER_FETCH)
        async with connection.stream(query) as result:
            async for row in result.mappings():
                if len(rows) == limit or size > max_bytes:
                    return rows, True
                rows.append(row)
                size += len(row["body"] or "")
        return rows, False

    def _cells(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {"body": fields}

    def _decode(self, row: RowMapping) -> V:
        value: V = msgspec.json.decode(row["body"], type=self.collection.shape)
        if isinstance(value, Accelerator):
            return typing.cast(V, upgraded_accelerator(value, row["id"], row["schema_version"]))
        return value

    def _field_text(self, row: FromClause, field: str) -> ColumnElement[Any]:
        text: ColumnElement[str] = row.c.body[field].astext
        return text

    def _by_precedence(self, entry: FromClause, day: ColumnElement[date]) -> Query:
        return select(entry).order_by(entry.c.version.desc())


class _Scenarios(_Documents[V]):
    """A result of an earlier release is upgraded as it is read, from the records that it rested on."""

    def columns(self, row: FromClause) -> Sequence[ColumnElement[Any]]:
        rows = {
            each.name: _rows_used_by(row, each.name) for each in (WORKLOADS, HARDWARE_PRICES, HOSTED_PRICES)
        }
        used = func.jsonb_build_object(*(part for pair in rows.items() for part in pair))
        if_older = case((row.c.schema_version < SCHEMA_VERSION, cast(used, Text)))
        return [*super().columns(row), if_older.label("rows_used")]

    def _decode(self, row: RowMapping) -> V:
        if row["schema_version"] == SCHEMA_VERSION:
            return super()._decode(row)
        body = upgraded_scenario(row["body"], row["schema_version"], row["rows_used"])
        value: V = msgspec.json.decode(body, type=self.collection.shape)
        return value


def _rows_used_by(scenario: FromClause, collection: str) -> ColumnElement[Any]:
    """The rows of this collection that a saved result lists in its `records`, as JSON by `id@version`."""
    table = VERSION_TABLES[collection]
    records = (
        func.jsonb_to_recordset(scenario.c.body["result"]["records"])
        .table_valued(column("collection", Text), column("id", Text), column("version", Integer))
        .render_derived(with_types=True)
    )
    label = func.concat(table.c.id, "@", table.c.version)
    return (
        select(func.jsonb_object_agg(label, func.to_jsonb(table.table_valued())))
        .select_from(
            records.join(table, (table.c.id == records.c.id) & (table.c.version == records.c.version))
        )
        .where(records.c.collection == collection)
        .correlate(scenario)
        .scalar_subquery()
    )


class _Timelines(VersionTable[V]):
    """Each version is a dated entry of a price, with a column for each field."""

    def __init__(self, collection: Collection[V]) -> None:
        super().__init__(collection)
        # SQLAlchemy's column names are of a subclass of str, which msgspec refuses.
        self._fields = [str(each.name) for each in self.table.c if each.name not in _BOOKKEEPING]

    def columns(self, row: FromClause) -> Sequence[ColumnElement[Any]]:
        return list(row.c)

    def entries_of(self, source: str) -> Query:
        table = self.table
        return select(table.c.id, table.c.version, table.c.valid_from).where(
            table.c.source == source, ~self.is_withdrawn(table)
        )

    def retirement(self, day: date) -> dict[str, Any]:
        return {"valid_from": day}

    def is_unexpired(self, row: FromClause, day: ColumnElement[date]) -> ColumnElement[bool]:
        return or_(row.c.valid_to.is_(None), row.c.valid_to > day)

    def is_withdrawn(self, row: FromClause) -> ColumnElement[bool]:
        ending = self.table.alias("withdrawal")
        return exists().where(
            ending.c.id == row.c.id, ~has_action(ending, "put"), ending.c.withdrawn_version == row.c.version
        )

    async def read_page(
        self, connection: AsyncConnection, query: Query, limit: int, max_bytes: int
    ) -> tuple[Sequence[RowMapping], bool]:
        # A price is small, so only the count limits a page, and one round trip reads it.
        rows = (await connection.execute(query.limit(limit + 1))).mappings().all()
        return rows[:limit], len(rows) > limit

    def _cells(self, fields: dict[str, Any]) -> dict[str, Any]:
        return fields

    def _decode(self, row: RowMapping) -> V:
        fields = {name: cell for name in self._fields if (cell := row[name]) is not None}
        value: V = msgspec.convert(fields, self.collection.shape)
        return value

    def _field_text(self, row: FromClause, field: str) -> ColumnElement[Any]:
        cell = row.c[field]
        if isinstance(cell.type, JSONB):
            return cell.op("#>>", return_type=Text)(literal_column("'{}'"))
        return cell

    def _by_precedence(self, entry: FromClause, day: ColumnElement[date]) -> Query:
        """The latest `valid_from` that is not after the day wins, and then the highest version.

        An entry that was withdrawn, or retired before it began, takes no part. The winner may have
        expired, and its action reads "retire" if it was retired by that day.
        """
        ending = self.table.alias("ending")
        ended = exists().where(ending.c.id == entry.c.id, ~has_action(ending, "put")).correlate_except(ending)
        retires = has_action(ending, "retire") & (ending.c.version > entry.c.version)
        cancels = (ending.c.withdrawn_version == entry.c.version) | (
            retires & (ending.c.valid_from <= entry.c.valid_from)
        )
        action = case((ended.where(retires, ending.c.valid_from <= day), "retire"), else_=entry.c.action)
        return (
            select(*(action.label("action") if each is entry.c.action else each for each in entry.c))
            .where(has_action(entry, "put"), entry.c.valid_from <= day, ~ended.where(cancels))
            .order_by(entry.c.valid_from.desc(), entry.c.version.desc())
        )


_TABLES: dict[str, VersionTable[Any]] = {
    name: _Timelines(collection) if isinstance(collection, PriceCollection) else _Documents(collection)
    for name, collection in COLLECTIONS.items()
} | {SCENARIOS.name: _Scenarios(SCENARIOS)}


def versions_of(collection: Collection[V]) -> VersionTable[V]:
    return _TABLES[collection.name]
