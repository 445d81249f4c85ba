"""Connections. Losing the database becomes UnavailableError, and finding it again needs no help."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from decimal import Decimal
from typing import Any, TypeVar

import msgspec
import psycopg
import structlog
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Executable, Row, exc
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from breakeven.errors import SetupError, UnavailableError
from breakeven.schemas import encode

_log = structlog.get_logger()
_T = TypeVar("_T")
_Rows = Sequence[Row[*tuple[Any, ...]]]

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
        parameters = _CONNECTION_DEFAULTS | given
        self._transactions = _engine(parameters, pool_size, pool_pre_ping=True)
        self._statements = _engine(parameters, pool_size, isolation_level="AUTOCOMMIT")

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        """Commits on leaving, unless by an exception."""
        with _unavailable_when_lost():
            async with self._transactions.begin() as connection:
                yield connection

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[AsyncConnection]:
        """Every read sees the database as the first one did."""
        with _unavailable_when_lost():
            async with self._transactions.connect() as connection:
                yield await connection.execution_options(
                    isolation_level="REPEATABLE READ", postgresql_readonly=True
                )

    async def fetch(self, query: Executable, parameters: Mapping[str, Any] | None = None) -> _Rows:
        """One read in one round trip, on a pool of its own, so that it never waits behind a long write."""
        with _unavailable_when_lost():
            try:
                return await self._fetch(query, parameters)
            except exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
            # The pooled connection had outlived its server, which may be back.
            return await self._fetch(query, parameters)

    async def _fetch(self, query: Executable, parameters: Mapping[str, Any] | None) -> _Rows:
        async with self._statements.connect() as connection:
            return (await connection.execute(query, parameters)).all()

    async def close(self) -> None:
        await self._transactions.dispose()
        await self._statements.dispose()


async def promptly(query: asyncio.Task[_T]) -> _T:
    """Give up on a database that hangs. The query goes on, since cancelling it would hang too."""
    await asyncio.wait([query], timeout=_PATIENCE_S)
    if not query.done():
        query.add_done_callback(lambda late: late.cancelled() or late.exception())
        raise UnavailableError(_AWAY)
    return query.result()


def _engine(parameters: dict[str, Any], pool_size: int, **options: Any) -> AsyncEngine:
    return create_async_engine(
        "postgresql+psycopg://",
        connect_args=parameters,
        pool_size=pool_size,
        max_overflow=0,
        pool_timeout=10,
        hide_parameters=True,
        json_serializer=encode,
        json_deserializer=msgspec.json.Decoder(float_hook=Decimal).decode,
        **options,
    )


@contextmanager
def _unavailable_when_lost() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, psycopg.OperationalError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        _log.warning("database_unavailable", cause=cause)
        raise UnavailableError(_AWAY) from error
