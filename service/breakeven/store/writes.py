"""Appending versions, the same way for every collection."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from typing import Any, Generic, Self

from msgspec.structs import replace
from sqlalchemy import ARRAY, Date, Text, any_, bindparam, func, literal, select, true, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.catalog.collections import Collection, V
from breakeven.store.reads import standing
from breakeven.store.rows import SCHEMA_VERSION, columns, from_row, to_row, words_of
from breakeven.store.tables import VERSION_TABLES, heads

_ROWS_PER_STATEMENT = 500


class Ledger(Generic[V]):
    """Some ids of one collection, locked until the transaction ends, and the versions to add to them."""

    def __init__(self, connection: AsyncConnection, collection: Collection[V], author: str | None) -> None:
        self._connection = connection
        self._collection = collection
        self._table = VERSION_TABLES[collection.name]
        self._author = author
        self._rows: list[dict[str, Any]] = []
        self._words: dict[str, str] = {}
        self.last_versions: dict[str, int] = {}
        """0 for a new id, which the transaction must then either write or roll back."""
        self.untouched: set[str] = set()
        """The ids that no user has written."""

    async def lock(self, ids: Iterable[str]) -> Self:
        """Locks are taken in id order, so that two writers cannot deadlock."""
        wanted = func.unnest(literal(sorted(set(ids)), ARRAY(Text)))
        fresh = select(literal(self._collection.name), wanted, literal(0), true())
        statement = (
            insert(heads)
            .from_select(["collection", "id", "version", "starter"], fresh)
            .on_conflict_do_update(index_elements=heads.primary_key, set_={"version": heads.c.version})
            .returning(heads.c.id, heads.c.version, heads.c.starter, heads.c.words)
        )
        for record_id, version, starter, words in await self._connection.execute(statement):
            self.last_versions[record_id] = version
            self._words[record_id] = words
            if starter:
                self.untouched.add(record_id)
        return self

    async def standing(self, places: Sequence[tuple[str, date]]) -> dict[tuple[str, date], V]:
        """The value that speaks for each id on each day, where there is one. A price may have expired."""
        ids, days = [record_id for record_id, _ in places], [day for _, day in places]
        asked = (
            func.unnest(literal(ids, ARRAY(Text)), literal(days, ARRAY(Date)))
            .table_valued("id", "day")
            .render_derived("asked")
        )
        row = standing(self._collection, asked.c.id, asked.c.day)
        query = select(*columns(row), asked.c.day).select_from(asked.join(row, true()))
        found = await self._connection.execute(query.where(row.c.action == "put"))
        return {(row["id"], row["day"]): from_row(self._collection, row) for row in found.mappings()}

    async def retirements(self) -> dict[str, int]:
        """The version that last retired each id, where one did."""
        table = self._table
        ours = table.c.id == any_(literal(list(self.last_versions), ARRAY(Text)))
        query = select(table.c.id, func.max(table.c.version)).where(ours, table.c.action == "retire")
        return dict((await self._connection.execute(query.group_by(table.c.id))).all())

    def put(self, record_id: str, value: V) -> V:
        stored = replace(value, **self._append(record_id, "put", to_row(self._collection, value)))
        for text in words_of(self._collection, stored):
            if text not in self._words[record_id]:
                self._words[record_id] += f" {text}"
        return stored

    def retire(self, record_id: str, day: date) -> None:
        self._append(record_id, "retire", {"valid_from": day} if self._collection.dated else {})

    def withdraw(self, record_id: str, version: int) -> None:
        self._append(record_id, "withdraw", {"withdrawn_version": version})

    def _append(self, record_id: str, action: str, cells: dict[str, Any]) -> dict[str, Any]:
        self.last_versions[record_id] += 1
        stamp = {
            "id": record_id,
            "version": self.last_versions[record_id],
            "written_at": datetime.now(UTC),
            "written_by": self._author,
        }
        empty = dict.fromkeys(self._table.c.keys())
        self._rows.append(empty | cells | stamp | {"action": action, "schema_version": SCHEMA_VERSION})
        return stamp

    async def flush(self, *, starter: bool = False) -> None:
        """Write what was appended. Unless it is the `starter` set, those ids are now the users'."""
        move_head = (
            update(heads)
            .where(heads.c.collection == self._collection.name, heads.c.id == bindparam("record_id"))
            .values(version=bindparam("last"), starter=starter, words=bindparam("texts"))
        )
        for start in range(0, len(self._rows), _ROWS_PER_STATEMENT):
            rows = self._rows[start : start + _ROWS_PER_STATEMENT]
            await self._connection.execute(insert(self._table), rows)
            moves = [
                {"record_id": row["id"], "last": row["version"], "texts": self._words[row["id"]]}
                for row in rows
            ]
            await self._connection.execute(move_head, moves)
        self._rows = []
