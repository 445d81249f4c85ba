"""Declaring an operation once, for both Litestar and the contract."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

import msgspec
from litestar import Request, Response
from litestar.handlers import HTTPRouteHandler

from breakeven.api.reply import Reply, json_reply
from breakeven.errors import InvalidError
from breakeven.schemas import load
from breakeven.store.database import Database
from breakeven.usecases.context import Context
from breakeven.usecases.pool import ComputePool

_T = TypeVar("_T")

Access = Literal["public", "read", "report", "write"]
"""The key that an operation needs. "report" is "read", where the key may also stand in the URL."""

CALL = "breakeven.call"
"""Where the contract wrapper leaves the Call in the ASGI scope."""


@dataclass(frozen=True, kw_only=True)
class Operation:
    id: str
    method: Literal["GET", "POST", "PUT", "DELETE"]
    path: str
    tag: str
    summary: str
    description: str | None = None
    access: Access = "read"
    path_types: Mapping[str, Any] = field(default_factory=dict)
    query: type[msgspec.Struct] | None = None
    conditional: bool = False
    """Whether If-Match is honoured."""
    body: tuple[Any, ...] = ()
    """The JSON shapes that the body may take."""
    body_required: bool = True
    body_requires: tuple[str, ...] = ()
    """Fields that the shape leaves optional, and this operation does not."""
    upload: bool = False
    reply: Any = None
    versioned_reply: bool = False
    """Whether the reply has an ETag."""
    text_replies: tuple[str, ...] = ()
    """The media types of replies that are not JSON."""
    statuses: tuple[int, ...] = (200,)
    errors: tuple[int, ...] = ()
    """Beside those that follow from the fields above."""
    example: Any = None
    parameter_examples: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Call:
    """A request that has passed the key check and the contract."""

    database: Database
    pool: ComputePool
    author: str | None
    headers: Mapping[str, str]
    path: Mapping[str, Any]
    parameters: Mapping[str, Any]
    document: Any
    upload: bytes
    has_hung_up: Callable[[], Awaitable[bool]]

    @property
    def context(self) -> Context:
        return Context(
            self.database, self.pool, datetime.now(UTC).date(), self.author, self._states, self.has_hung_up
        )

    def body(self, shape: type[_T]) -> _T:
        return load(self.document or {}, shape)

    def query(self, shape: type[_T]) -> _T:
        try:
            return msgspec.convert(self.parameters, shape)
        except msgspec.ValidationError as error:
            raise InvalidError(str(error), field="query") from error

    def _states(self, path: str) -> bool:
        found = self.document
        for index, name in re.findall(r"\[(\d+)\]|(\w+)", path):
            if index:
                found = found[int(index)]
            elif not isinstance(found, dict) or (found := found.get(name)) is None:
                return False
        return True


Handler = Callable[[Call], Awaitable[object]]


def route(operation: Operation) -> Callable[[Handler], HTTPRouteHandler]:
    """A handler returns a Reply, or a value to send as JSON."""

    def register(handler: Handler) -> HTTPRouteHandler:
        async def handle(request: Request[Any, Any, Any]) -> Response[bytes]:
            result = await handler(request.scope["state"][CALL])
            reply = result if isinstance(result, Reply) else json_reply(result)
            return Response(reply.body, status_code=reply.status, headers=reply.headers)

        path = re.sub(r"\{(\w+)\}", r"{\1:str}", operation.path)
        options = {"operation": operation}
        return HTTPRouteHandler(
            path, http_method=operation.method, name=operation.id, status_code=200, opt=options
        )(handle)

    return register
