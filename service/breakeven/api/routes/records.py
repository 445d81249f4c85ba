"""The routes that all seven collections share."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from litestar.handlers import HTTPRouteHandler
from msgspec import Meta

from breakeven.api.operation import Call, Operation, route
from breakeven.api.reply import Reply, json_reply
from breakeven.api.routes import examples
from breakeven.catalog.collections import COLLECTIONS, SCENARIOS, Collection
from breakeven.catalog.requests import AsOf
from breakeven.store.reads import Ending, Filter
from breakeven.usecases import records
from breakeven.usecases.records import Precondition
from breakeven.values import Id, Name, Reference, Value, Version, split_reference

_Limit = Annotated[int, Meta(ge=1, le=1000, description="A page of large records may end sooner.")]
_CURSOR = Meta(description="The `next_cursor` of the page before.")
_NextCursor = Annotated[str, Meta(description="Null on the last page.")] | None


class DayQuery(Value, frozen=True, kw_only=True):
    as_of: AsOf | None = None


class ListQuery(DayQuery, frozen=True, kw_only=True):
    q: Annotated[Name, Meta(description="Words that must all occur in the id or the names.")] | None = None
    limit: _Limit = 100
    cursor: Annotated[Id, _CURSOR] | None = None


class HistoryQuery(Value, frozen=True, kw_only=True):
    limit: _Limit = 100
    cursor: Annotated[str, Meta(pattern="^[0-9]{1,9}$", max_length=9), _CURSOR] | None = None


def shape_for(collection: Collection[Any], suffix: str, fields: list[Any], base: type[Value] = Value) -> Any:
    """A Struct named after the collection, such as HostedPricePage."""
    name = collection.noun.title().replace(" ", "") + suffix
    return msgspec.defstruct(name, fields, bases=(base,), frozen=True, kw_only=True)


def operation_on(collection: Collection[Any], verb: str, path: str, summary: str, **more: Any) -> Operation:
    """`verb` and `summary` hold {} where the collection's noun goes."""
    return Operation(
        id=verb.format(collection.noun.replace(" ", "_")),
        path=f"/v1/{collection.name}{path}",
        tag=collection.name,
        summary=summary.format(collection.noun),
        **more,
    )


def record_reply(record: object, last_version: int | None, *, created: bool = False) -> Reply:
    """The ETag is the id's last version, which for a price need not be the one in force."""
    return json_reply(record, 201 if created else 200, etag=f'"{last_version}"')


def precondition(call: Call) -> Precondition:
    match = call.headers.get("if-match")
    # A proxy that compresses replies may have weakened the tag.
    tags = None if match is None else {tag.strip().removeprefix("W/").strip('"') for tag in match.split(",")}
    return Precondition(tags, must_be_new=call.headers.get("if-none-match") == "*")


def _list(collection: Collection[Any]) -> HTTPRouteHandler:
    query = shape_for(
        collection,
        "Query",
        [(name, kind | None, None) for name, kind in collection.filters.items()],
        ListQuery,
    )
    page = shape_for(collection, "Page", [("items", collection.many), ("next_cursor", _NextCursor)])

    @route(operation_on(collection, "list_{}s", "", "List {}s", method="GET", query=query, reply=page))
    async def handle(call: Call) -> object:
        asked, context = call.query(query), call.context
        equal = {name: value for name in collection.filters if (value := getattr(asked, name)) is not None}
        equal |= {name: split_reference(equal[name])[0] for name in collection.links if name in equal}
        wanted = Filter(equal, sorted(set((asked.q or "").split())))
        day = asked.as_of or context.today
        found = await records.page(context, collection, wanted, day, asked.cursor or "", asked.limit)
        return page(items=found.items, next_cursor=found.last)

    return handle


def _get(collection: Collection[Any]) -> HTTPRouteHandler:
    @route(
        operation_on(
            collection,
            "get_{}",
            "/{id}",
            "Read one {}",
            method="GET",
            path_types={"id": Reference},
            query=DayQuery,
            reply=collection.shape,
            versioned_reply=True,
            parameter_examples={"id": examples.STARTER_IDS[collection.name]},
        )
    )
    async def handle(call: Call) -> Reply:
        context = call.context
        day = call.query(DayQuery).as_of or context.today
        return record_reply(*await records.get(context, collection, call.path["id"], day))

    return handle


def _history(collection: Collection[Any]) -> HTTPRouteHandler:
    fields = [("items", collection.many), ("endings", list[Ending]), ("next_cursor", _NextCursor)]
    history = shape_for(collection, "History", fields)

    @route(
        operation_on(
            collection,
            "list_{}_versions",
            "/{id}/versions",
            "List the versions of one {}, oldest first",
            method="GET",
            path_types={"id": Id},
            query=HistoryQuery,
            reply=history,
            parameter_examples={"id": examples.STARTER_IDS[collection.name]},
        )
    )
    async def handle(call: Call) -> object:
        asked = call.query(HistoryQuery)
        found = await records.history(
            call.context, collection, call.path["id"], int(asked.cursor or 0), asked.limit
        )
        return history(items=found.items, endings=found.endings, next_cursor=found.last)

    return handle


def _put(collection: Collection[Any]) -> HTTPRouteHandler:
    @route(
        operation_on(
            collection,
            "put_{}",
            "/{id}",
            "Create one {}, or add a version",
            description="The same content adds no version.",
            method="PUT",
            access="write",
            path_types={"id": Id},
            conditional=True,
            body=(collection.shape,),
            body_requires=collection.required_when_stored,
            reply=collection.shape,
            versioned_reply=True,
            statuses=(200, 201),
            example=examples.RECORDS[collection.name],
            parameter_examples={"id": examples.ID},
        )
    )
    async def handle(call: Call) -> Reply:
        value = call.body(collection.shape)
        stored, last, created = await records.put(
            call.context, collection, call.path["id"], value, precondition(call)
        )
        return record_reply(stored, last, created=created)

    return handle


def _retire(collection: Collection[Any]) -> HTTPRouteHandler:
    ends = "It ends today, and earlier days still resolve. " if collection.dated else ""

    @route(
        operation_on(
            collection,
            "retire_{}",
            "/{id}",
            "Retire one {}",
            description=f"{ends}Its versions stay, and saved scenarios still open.",
            method="DELETE",
            access="write",
            path_types={"id": Id},
            conditional=True,
            statuses=(204,),
            parameter_examples={"id": examples.ID},
        )
    )
    async def handle(call: Call) -> Reply:
        await records.retire(call.context, collection, call.path["id"], precondition(call))
        return Reply(status=204)

    return handle


def _withdraw(collection: Collection[Any]) -> HTTPRouteHandler:
    @route(
        operation_on(
            collection,
            "withdraw_{}_version",
            "/{id}/versions/{version}",
            "Withdraw a mistyped entry of one {}",
            description="The timeline reads as if the entry had never been made. The history keeps it.",
            method="DELETE",
            access="write",
            path_types={"id": Id, "version": Version},
            conditional=True,
            statuses=(204,),
            parameter_examples={"id": examples.ID, "version": 1},
        )
    )
    async def handle(call: Call) -> Reply:
        await records.withdraw(
            call.context, collection, call.path["id"], call.path["version"], precondition(call)
        )
        return Reply(status=204)

    return handle


def _handlers(collection: Collection[Any]) -> Iterator[HTTPRouteHandler]:
    yield from (_list(collection), _get(collection), _history(collection), _retire(collection))
    if collection is not SCENARIOS:
        yield _put(collection)
    if collection.dated:
        yield _withdraw(collection)


HANDLERS = [handler for collection in COLLECTIONS.values() for handler in _handlers(collection)]
