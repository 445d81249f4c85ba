"""Connections. Losing the database becomes UnavailableError, and finding it again needs no help."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
import psycopg
import structlog
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import namedtuple_row
from sqlalchemy import ClauseElement, exc, make_url
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from breakeven.errors import SetupError, UnavailableError
from breakeven.schemas import encode

_log = structlog.get_logger()
_T = TypeVar("_T")

_AWAY = "the database is not answering: try again shortly"
_PATIENCE_S = 5

# Notice a silent peer within about 15 seconds. The URL's own parameters win.
_CONNECTION_DEFAULTS = {
    "application_name": "breakeven",
    "client_encoding": "utf8",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}


class Database:
    def __init__(self, url: str, pool_size: int = 1) -> None:
        try:
            given = conninfo_to_dict(url.replace("+psycopg://", "://", 1))
        except psycopg.ProgrammingError:
            # libpq's message may quote the password.
            detail = "is not a valid PostgreSQL URL: check its parameters, and percent-encode the password"
            raise SetupError(detail, field="DATABASE_URL") from None
        self._parameters: dict[str, Any] = _CONNECTION_DEFAULTS | given
        self._engine = create_async_engine(
            "postgresql+psycopg://",
            connect_args=self._parameters,
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=10,
            pool_pre_ping=True,
            hide_parameters=True,
            json_serializer=encode,
            json_deserializer=msgspec.json.Decoder(float_hook=Decimal).decode,
        )
        self._quick: psycopg.AsyncConnection[Any] | None = None
        self._connecting: asyncio.Task[psycopg.AsyncConnection[Any]] | None = None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        """Commits on leaving, unless by an exception."""
        with _unavailable_when_lost():
            async with self._engine.begin() as connection:
                yield connection

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        """Every read sees the database as the first one did."""
        with _unavailable_when_lost():
            async with self._engine.connect() as connection:
                yield await connection.execution_options(
                    isolation_level="REPEATABLE READ", postgresql_readonly=True
                )

    async def fetch(self, query: ClauseElement, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        """One small read, of a constant query, as named tuples.

        It has a plain connection of its own, so it never waits behind a long write, and it skips the pool
        and the transaction, which would take most of a saved report's time.
        """
        with _unavailable_when_lost():
            if self._quick is not None and not self._quick.closed:
                # The connection may have outlived its server, and the server may be back.
                with suppress(psycopg.OperationalError):
                    return await (await self._quick.execute(_sql(query), parameters)).fetchall()
            return await (await (await self._reconnect()).execute(_sql(query), parameters)).fetchall()

    async def _reconnect(self) -> psycopg.AsyncConnection[Any]:
        """Callers share one attempt."""
        if self._quick is None or self._quick.closed:
            if self._connecting is None or self._connecting.done():
                self._connecting = asyncio.create_task(
                    psycopg.AsyncConnection.connect(
                        autocommit=True, row_factory=namedtuple_row, **self._parameters
                    )
                )
            self._quick = await asyncio.shield(self._connecting)
        return self._quick

    async def close(self) -> None:
        await self._engine.dispose()
        if self._quick is not None:
            await self._quick.close()


@lru_cache
def _sql(query: ClauseElement) -> bytes:
    return str(query.compile(dialect=make_url("postgresql+psycopg://").get_dialect()())).encode()


async def promptly(query: asyncio.Task[_T]) -> _T:
    """Give up on a database that hangs. The query goes on, since cancelling it would hang too."""
    await asyncio.wait([query], timeout=_PATIENCE_S)
    if not query.done():
        query.add_done_callback(lambda late: late.cancelled() or late.exception())
        raise UnavailableError(_AWAY)
    return query.result()


@contextmanager
def _unavailable_when_lost() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, psycopg.OperationalError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        _log.warning("database_unavailable", cause=cause)
        raise UnavailableError(_AWAY) from error
