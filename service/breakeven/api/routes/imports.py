"""Uploading files."""

import asyncio
from typing import Annotated, Any, get_args

from litestar.handlers import HTTPRouteHandler
from msgspec import Meta

from breakeven.api.bodies import files_in
from breakeven.api.operation import Call, Operation, route
from breakeven.api.routes import examples
from breakeven.api.routes.records import shape_for
from breakeven.catalog.collections import COLLECTIONS, Collection
from breakeven.catalog.records import Importable
from breakeven.readers.reading import ImportOptions, Skipped
from breakeven.usecases.imports import import_files
from breakeven.usecases.resolver import recast
from breakeven.values import Notice


class ImportQuery(ImportOptions, frozen=True, kw_only=True):
    dry_run: Annotated[bool, Meta(description="Read the files, and store nothing.")] = False


def _import(collection: Collection[Any]) -> HTTPRouteHandler:
    fields = [
        ("format", str),
        ("items", collection.many),
        ("skipped", list[Skipped]),
        ("warnings", list[Notice]),
    ]
    outcome = shape_for(collection, "Import", fields)

    @route(
        Operation(
            id=f"import_{collection.name.replace('-', '_')}",
            method="POST",
            path=f"/v1/imports/{collection.name}",
            tag="imports",
            summary=f"Import {collection.noun}s from files",
            description="The format is told from the content. All or nothing, but for the rows in `skipped`.",
            access="write",
            query=ImportQuery,
            upload=True,
            reply=outcome,
            example=examples.FILES[collection.name],
            parameter_examples={"dry_run": True},
        )
    )
    async def handle(call: Call) -> object:
        asked = call.query(ImportQuery)
        files = await asyncio.to_thread(files_in, call.headers.get("content-type", ""), call.upload)
        reading = await import_files(
            call.context, collection, files, recast(asked, ImportOptions), asked.dry_run
        )
        return recast(reading, outcome)

    return handle


HANDLERS = [_import(COLLECTIONS[name]) for name in get_args(Importable)]
