"""What the contract says of each operation, read from its handler's decorator and signature."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from litestar import Controller, Response, Router
from litestar.handlers import HTTPRouteHandler
from litestar.routes import HTTPRoute

from breakeven.api.responses import RecordResponse

Access = Literal["public", "read", "report", "write"]
"""The key that an operation needs. "report" is "read", where the key may also stand in the URL."""


class Terms(TypedDict, total=False):
    """What a signature cannot say. A handler or its controller gives these as Litestar's `opt`."""

    access: Access
    """The default is "read"."""
    body: tuple[Any, ...]
    """The JSON shapes that the body may take, for a handler that has no `data`."""
    body_requires: tuple[str, ...]
    """Fields that the shape leaves optional, and this operation does not."""
    upload: bool
    text_replies: tuple[str, ...]
    """The media types of replies that are not JSON."""
    file_replies: tuple[str, ...]
    """The media types of replies that are not text."""
    errors: tuple[int, ...]
    """Statuses beside those that follow from the key, the parameters and the body."""
    out_of_range_status: int
    """In place of 400, for a body whose only mistakes are figures outside their bounds."""
    example: Any
    parameter_examples: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Operation:
    id: str
    method: str
    path: str
    tag: str
    summary: str
    description: str | None = None
    access: Access = "read"
    path_types: Mapping[str, Any] = field(default_factory=dict)
    query: Any = None
    conditional: bool = False
    """Whether If-Match is honoured."""
    body: tuple[Any, ...] = ()
    body_required: bool = True
    body_requires: tuple[str, ...] = ()
    upload: bool = False
    reply: Any = None
    versioned_reply: bool = False
    """Whether the reply has an ETag."""
    text_replies: tuple[str, ...] = ()
    file_replies: tuple[str, ...] = ()
    statuses: tuple[int, ...] = (200,)
    errors: tuple[int, ...] = ()
    out_of_range_status: int | None = None
    example: Any = None
    parameter_examples: Mapping[str, Any] = field(default_factory=dict)


def operations_of(controllers: Sequence[type[Controller]]) -> Iterator[Operation]:
    """Each controller's operations, in the order in which they are written."""
    for controller in controllers:
        handlers = [
            (route, handler)
            for route in Router("/", route_handlers=[controller]).routes
            if isinstance(route, HTTPRoute)
            for handler in route.route_handlers
            if "OPTIONS" not in handler.http_methods  # Litestar adds this one to every route
        ]
        for route, handler in sorted(handlers, key=lambda pair: _place_in_source(pair[1])):
            yield _operation(route, handler)


def _place_in_source(handler: HTTPRouteHandler) -> tuple[str, int]:
    return handler.fn.__code__.co_filename, handler.fn.__code__.co_firstlineno


def _operation(route: HTTPRoute, handler: HTTPRouteHandler) -> Operation:
    if not (isinstance(handler.operation_id, str) and handler.summary):
        raise ValueError(f"{handler} needs an operation_id and a summary")
    [method], [tag] = handler.http_methods, handler.resolve_tags()
    arguments, returned = handler.parsed_fn_signature.parameters, handler.parsed_fn_signature.return_type
    reply = returned.inner_types[0] if returned.is_subclass_of(Response) else returned
    terms = {key: value for layer in handler.ownership_layers for key, value in (layer.opt or {}).items()}
    if data := arguments.get("data"):
        terms |= {"body": (data.annotation,), "body_required": not data.has_default}
    return Operation(
        id=handler.operation_id,
        method=method,
        path=route.path_format,
        tag=tag,
        summary=handler.summary,
        description=handler.description,
        path_types={name: arguments[name].raw for name in route.path_parameters},
        query=arguments["parameters"].annotation if "parameters" in arguments else None,
        conditional="precondition" in arguments,
        reply=None if reply.is_none_type or reply.annotation is bytes else reply.raw,
        versioned_reply=returned.is_subclass_of(RecordResponse),
        statuses=(200, 201) if method == "PUT" else (handler.status_code,),
        **terms,
    )
