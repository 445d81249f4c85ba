"""Putting one worker together."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import structlog
from litestar import Litestar, Request, Response

from breakeven import capacity, shipped
from breakeven.api.contract import Contract
from breakeven.api.gateway import REQUEST_ID, Gateway
from breakeven.api.guard import Guard
from breakeven.api.problems import problem_reply
from breakeven.api.routes import HANDLERS
from breakeven.settings import Settings
from breakeven.store.database import Database
from breakeven.usecases.keys import Keyring
from breakeven.usecases.pool import ComputePool


def create_app(settings: Settings, database_url: str) -> Gateway:
    """The database must have been prepared. The worker takes no request until it is at full speed."""
    database = Database(database_url, settings.database_pool_size)
    pool = ComputePool(settings.compute_threads, settings.compute_queue)

    @asynccontextmanager
    async def lifespan(_: Litestar) -> AsyncIterator[None]:
        await asyncio.to_thread(capacity.warm_up)
        gc.freeze()  # or each full collection would walk all of Numba and SciPy, for tens of milliseconds
        structlog.get_logger().info("ready", host=settings.host, port=settings.port)
        yield
        pool.close()
        await database.close()

    app = Litestar(
        HANDLERS,
        lifespan=[lifespan],
        exception_handlers={Exception: _as_problem},
        openapi_config=None,
        logging_config=None,
    )
    guard = Guard(settings, Keyring(database, settings.bootstrap_key))
    return Gateway(app, Contract(shipped.CONTRACT.read_bytes()), guard, database, pool)


def _as_problem(request: Request[Any, Any, Any], error: Exception) -> Response[bytes]:
    reply = problem_reply(error, request.scope["state"][REQUEST_ID])
    return Response(reply.body, status_code=reply.status, headers=reply.headers)
