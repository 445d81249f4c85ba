"""The request as guards and dependencies see it, and the state of the worker that it came to."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from litestar import Request
from litestar.connection.base import empty_receive, empty_send
from litestar.types import Receive, Scope, Send
from propcache.api import cached_property

from breakeven.api.bodies import Intake
from breakeven.api.contract import Contract, Rules
from breakeven.api.problems import RefusalError
from breakeven.schemas import is_given, load
from breakeven.settings import Settings
from breakeven.store.database import Database
from breakeven.usecases.keys import Keyring
from breakeven.usecases.pool import ComputePool
from breakeven.usecases.reports import SavedRows

_MAX_QUERY_PARAMETERS = 100


@dataclass(frozen=True, kw_only=True)
class Worker:
    """What the requests of one process share. The app's lifespan keeps it in `app.state.worker`."""

    settings: Settings
    contract: Contract
    database: Database
    pool: ComputePool
    keyring: Keyring
    saved_rows: SavedRows
    json_intake: Intake
    upload_intake: Intake


class ServiceRequest(Request[Any, Any, Any]):
    """`guards` fills in these attributes, so Litestar hands a handler only what has passed the contract."""

    author: str | None = None
    """The name of the caller's key."""
    parameters: Mapping[str, Any]
    """The query, with the types that the contract gives it."""
    content: bytes = b""
    document: Any = None
    """A JSON body, parsed."""

    def __init__(self, scope: Scope, receive: Receive = empty_receive, send: Send = empty_send) -> None:
        super().__init__(scope, receive, send)
        self.worker: Worker = self.app.state["worker"]

    @cached_property
    def rules(self) -> Rules:
        return self.worker.contract.rules(self.method, self.scope["path_template"])

    @cached_property
    def query_pairs(self) -> list[tuple[str, str]]:
        """Like `query_params`, but it refuses text that is not UTF-8 where Litestar would mend it."""
        if not (query := self.scope["query_string"]):
            return []
        try:
            return parse_qsl(
                query.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_QUERY_PARAMETERS
            )
        except ValueError:
            detail = f"must be UTF-8, with at most {_MAX_QUERY_PARAMETERS} parameters"
            raise RefusalError(400, detail, field="query") from None

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Any:
        """The handler's `data`. It is built here so that a fault is a 422 that names its field."""
        return load(self.document, self.route_handler.parsed_fn_signature.parameters["data"].annotation)

    def states(self, path: str) -> bool:
        return is_given(self.document, path)

    async def has_hung_up(self) -> bool:
        """Whether the caller has gone. The body has been read by now, so this takes nothing from it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(0):
                return (await self.receive())["type"] == "http.disconnect"
        return False
