"""Small reads that are answered from memory, for as long as nothing has been written to the database."""

from collections.abc import Hashable

from cachetools import LRUCache
from sqlalchemy import Executable, text

from breakeven.store.database import Database, Rows

# Two reads on one running server see the same rows if their snapshots are equal.
_STATE = text("SELECT concat(pg_postmaster_start_time(), current_database(), pg_current_snapshot())")

_KEPT_CHARACTERS = 4_000_000
_CHARACTERS_OF_AN_ENTRY = 2000
"""What an entry takes beside its text."""


def _size(rows: Rows) -> int:
    characters = sum(len(cell) for row in rows for cell in row if isinstance(cell, str))
    return min(_CHARACTERS_OF_AN_ENTRY + characters, _KEPT_CHARACTERS)


_remembered: LRUCache[Hashable, Rows] = LRUCache(_KEPT_CHARACTERS, _size)


class RememberedReads:
    """One request's reads. They see all that was committed before the first, and mostly take one round trip
    between them. Only the event loop's thread may use it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._state: str | None = None

    async def fetch(self, query: Executable, **parameters: Hashable) -> Rows:
        """Build `query` once, because it is recognized by its identity."""
        if self._state is None:
            [[self._state]] = await self._database.fetch(_STATE)
        key = (self._state, query, *parameters.items())
        if (rows := _remembered.get(key)) is None:
            rows = _remembered[key] = await self._database.fetch(query, **parameters)
        return rows
