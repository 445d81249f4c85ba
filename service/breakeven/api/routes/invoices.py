"""A cloud's invoices, and how they differ from the plans."""

import asyncio
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from litestar import Controller, Response, get, post
from msgspec import Meta, field

from breakeven.api.bodies import save_files
from breakeven.api.dependencies import Injected
from breakeven.api.operations import Terms
from breakeven.api.request import ServiceRequest
from breakeven.api.routes import examples
from breakeven.api.routes.periods import SPELLINGS
from breakeven.api.routes.reports import Format, References, references_in, table_response
from breakeven.errors import InvalidError
from breakeven.invoices.answers import InvoiceImport, VarianceRow
from breakeven.moments import moment_of
from breakeven.usecases import variance
from breakeven.usecases.context import Context
from breakeven.usecases.invoices import import_invoices
from breakeven.values import YEAR_PATTERN, Value

_From = Annotated[
    str, Meta(pattern=YEAR_PATTERN, max_length=40, description=f"Its month is the first. {SPELLINGS}")
]
_To = Annotated[
    str,
    Meta(
        pattern=YEAR_PATTERN, max_length=40, description=f"Months that start before it are given. {SPELLINGS}"
    ),
]


class InvoiceOptions(Value, frozen=True, kw_only=True):
    dry_run: Annotated[bool, Meta(description="Read the files, and store nothing.")] = False


class VarianceQuery(Value, frozen=True, kw_only=True):
    deployment: References | None = None
    start: _From | None = field(default=None, name="from")
    to: _To | None = None
    whole_months: Annotated[bool, Meta(description="Leave out months that an invoice covers in part.")] = (
        False
    )
    format: Format = "json"

    def months(self) -> variance.Months:
        first = moment_of(self.start, "from").date().replace(day=1) if self.start else date.min
        end = date.max
        if self.to:
            last = (moment_of(self.to, "to") - timedelta(microseconds=1)).date().replace(day=1)
            end = (last + timedelta(31)).replace(day=1)
        if first >= end:
            raise InvalidError("must be before `to`, which is exclusive", field="from")
        return variance.Months(first=first, end=end, only_whole=self.whole_months)


class InvoicesController(Controller):
    path = "/v1/imports/invoices"
    tags = ("imports",)

    @post(
        operation_id="import_invoices",
        summary="Import a cloud's FOCUS export, for the deployments that its rows belong to",
        description="FOCUS 1.0 to 1.3, as CSV, gzipped CSV or Parquet. It replaces what is stored for its "
        "billing accounts and periods, so send all the files of one export together. All or nothing.",
        status_code=200,
        opt=Terms(
            access="write",
            upload=True,
            example=examples.FILES["invoices"],
            parameter_examples={"dry_run": True},
        ),
    )
    async def upload(
        self, request: ServiceRequest, context: Injected[Context], parameters: Injected[InvoiceOptions]
    ) -> InvoiceImport:
        kind = request.headers.get("content-type", "")
        with TemporaryDirectory(prefix="breakeven-") as folder:
            files = await asyncio.to_thread(save_files, kind, request.content, Path(folder))
            request.content = b""  # Its memory is free for the reading.
            return await import_invoices(context, files, dry_run=parameters.dry_run)


class VarianceController(Controller):
    path = "/v1/reports/variance"
    tags = ("reports",)

    @get(
        operation_id="report_variance",
        summary="Report why each month's invoice differs from its plan, as JSON or CSV",
        opt=Terms(
            access="report",
            text_replies=("text/csv",),
            errors=(422,),
            parameter_examples={"from": "2026-12-01"},
        ),
    )
    async def report(
        self, context: Injected[Context], parameters: Injected[VarianceQuery]
    ) -> Response[list[VarianceRow]]:
        references = references_in(parameters.deployment or "", "deployment")
        rows = await variance.report(context, references, parameters.months())
        return table_response(parameters.format, VarianceRow, rows, "variance")
