"""Uploading files."""

import asyncio
from typing import Any, cast

from litestar import Controller, post

from breakeven.api.bodies import files_in
from breakeven.api.dependencies import Injected
from breakeven.api.operations import Terms
from breakeven.api.request import ServiceRequest
from breakeven.api.routes import examples
from breakeven.api.routes.records import shape_for
from breakeven.catalog.collections import Collection
from breakeven.catalog.import_plan import ImportChanges
from breakeven.catalog.records import Importable
from breakeven.readers.dispatch import READERS
from breakeven.readers.reading import Skipped
from breakeven.usecases.context import Context
from breakeven.usecases.imports import import_files
from breakeven.values import Notice


def import_controller(collection: Collection[Any]) -> type[Controller]:
    fields = [
        ("format", str),
        ("items", collection.many),
        ("skipped", list[Skipped]),
        ("warnings", list[Notice]),
        ("changes", ImportChanges),
    ]
    outcome: Any = shape_for(collection, "Import", fields)
    options: Any = READERS[cast(Importable, collection.name)].options

    class ImportController(Controller):
        path = f"/v1/imports/{collection.name}"
        tags = ("imports",)

        @post(
            operation_id=f"import_{collection.name.replace('-', '_')}",
            summary=f"Import {collection.noun}s from files",
            description="The format is told from the content. All or nothing, but for the rows in `skipped`. "
            "A stored record keeps the fields that the files do not state.",
            status_code=200,
            opt=Terms(
                access="write",
                upload=True,
                example=examples.FILES[collection.name],
                parameter_examples={"dry_run": True},
            ),
        )
        async def upload(
            self, request: ServiceRequest, context: Injected[Context], parameters: Injected[options]
        ) -> outcome:
            files = await asyncio.to_thread(
                files_in, request.headers.get("content-type", ""), request.content
            )
            read, changes = await import_files(context, collection, files, parameters)
            return outcome(
                format=read.format,
                items=read.items,
                skipped=read.skipped,
                warnings=read.warnings,
                changes=changes,
            )

    return ImportController
