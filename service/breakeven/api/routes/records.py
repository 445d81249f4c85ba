"""The routes that all collections share."""

from typing import Annotated, Any

import msgspec
from litestar import Controller, delete, get, put
from litestar.params import FromPath, JSONBody
from msgspec import Meta

from breakeven.api.dependencies import Injected
from breakeven.api.operations import Terms
from breakeven.api.responses import RecordResponse
from breakeven.api.routes import examples
from breakeven.catalog.collections import SCENARIOS, Collection, PriceCollection
from breakeven.catalog.preconditions import Precondition
from breakeven.catalog.requests import AsOf
from breakeven.store.reads import Ending, Filter
from breakeven.usecases import records
from breakeven.usecases.context import Context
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


def records_controller(collection: Collection[Any]) -> type[Controller]:
    noun, snake_noun = collection.noun, collection.noun.replace(" ", "_")
    filters = [(name, kind | None, None) for name, kind in collection.filters.items()]
    items, next_cursor = ("items", collection.many), ("next_cursor", _NextCursor)
    shape: Any = collection.shape
    query: Any = shape_for(collection, "Query", filters, ListQuery)
    page: Any = shape_for(collection, "Page", [items, next_cursor])
    history: Any = shape_for(collection, "History", [items, ("endings", list[Ending]), next_cursor])
    reading = Terms(parameter_examples={"id": examples.STARTER_IDS[collection.name]})
    writing = Terms(access="write", parameter_examples={"id": examples.ID, "version": 1})
    is_price = isinstance(collection, PriceCollection)
    how_it_ends = "It ends today, and earlier days still resolve. " if is_price else ""

    class RecordsController(Controller):
        path = f"/v1/{collection.name}"
        tags = (collection.name,)

        @get(operation_id=f"list_{snake_noun}s", summary=f"List {noun}s")
        async def list_records(self, context: Injected[Context], parameters: Injected[query]) -> page:
            day, cursor = parameters.as_of or context.today, parameters.cursor or ""
            wanted = _filter(collection, parameters)
            found = await records.page(context, collection, wanted, day, cursor, parameters.limit)
            return page(items=found.items, next_cursor=found.last)

        @get("/{id:str}", operation_id=f"get_{snake_noun}", summary=f"Read one {noun}", opt=reading)
        async def get_record(
            self, context: Injected[Context], id: FromPath[Reference], parameters: Injected[DayQuery]
        ) -> RecordResponse[shape]:
            record, last = await records.get(context, collection, id, parameters.as_of or context.today)
            return RecordResponse(record, last)

        @get(
            "/{id:str}/versions",
            operation_id=f"list_{snake_noun}_versions",
            summary=f"List the versions of one {noun}, oldest first",
            opt=reading,
        )
        async def list_versions(
            self, context: Injected[Context], id: FromPath[Id], parameters: Injected[HistoryQuery]
        ) -> history:
            after = int(parameters.cursor or 0)
            found = await records.history(context, collection, id, after, parameters.limit)
            return history(items=found.items, endings=found.endings, next_cursor=found.last)

        @delete(
            "/{id:str}",
            operation_id=f"retire_{snake_noun}",
            summary=f"Retire one {noun}",
            description=f"{how_it_ends}Its versions stay, and saved scenarios still open.",
            opt=writing,
        )
        async def retire(
            self, context: Injected[Context], id: FromPath[Id], precondition: Injected[Precondition]
        ) -> None:
            await records.retire(context, collection, id, precondition)

        if collection is not SCENARIOS:  # a scenario is computed as it is saved, by its own controller

            @put(
                "/{id:str}",
                operation_id=f"put_{snake_noun}",
                summary=f"Create one {noun}, or add a version",
                description="The same content adds no version.",
                opt=writing
                | Terms(
                    body_requires=collection.required_when_stored, example=examples.RECORDS[collection.name]
                ),
            )
            async def put_record(
                self,
                context: Injected[Context],
                id: FromPath[Id],
                data: JSONBody[shape],
                precondition: Injected[Precondition],
            ) -> RecordResponse[shape]:
                stored, last, created = await records.put(context, collection, id, data, precondition)
                return RecordResponse(stored, last, created=created)

        if is_price:

            @delete(
                "/{id:str}/versions/{version:str}",
                operation_id=f"withdraw_{snake_noun}_version",
                summary=f"Withdraw a mistyped entry of one {noun}",
                description="The timeline reads as if the entry had never been made. The history keeps it.",
                opt=writing,
            )
            async def withdraw(
                self,
                context: Injected[Context],
                id: FromPath[Id],
                version: FromPath[Version],
                precondition: Injected[Precondition],
            ) -> None:
                await records.withdraw(context, collection, id, version, precondition)

    return RecordsController


def _filter(collection: Collection[Any], query: ListQuery) -> Filter:
    equal = {name: value for name in collection.filters if (value := getattr(query, name)) is not None}
    equal |= {name: split_reference(equal[name])[0] for name in collection.links if name in equal}
    return Filter(equal, sorted(set((query.q or "").split())))
