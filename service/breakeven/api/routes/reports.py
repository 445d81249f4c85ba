"""Flat rows for dashboards, and the workbook."""

import re
from collections.abc import Sequence
from types import GenericAlias
from typing import Annotated, Any, Literal

from litestar import Controller, Response, get
from msgspec import Meta

from breakeven.api.dependencies import Injected
from breakeven.api.operations import Terms
from breakeven.api.request import ServiceRequest
from breakeven.api.responses import JsonResponse
from breakeven.api.routes import examples
from breakeven.catalog.report_formats import FORMATS
from breakeven.catalog.reports import REPORTS
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.moments import moment_of
from breakeven.schemas import REFERENCE_PATTERN
from breakeven.usecases import reports
from breakeven.usecases.context import Context
from breakeven.values import YEAR_PATTERN, Reference, Value, split_reference

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
MAX_SCENARIOS_NAMED = 100
MAX_SCENARIOS_CHARACTERS = 5_000
"""The HTTP parser takes a URL of 65,535 bytes, and an escaped character can take 12 of them."""

Format = Literal["json", "csv"]
References = Annotated[
    str,
    Meta(
        max_length=MAX_SCENARIOS_CHARACTERS,
        description="`id` or `id@version`, or several with commas between. All, by default.",
    ),
]
_AsOf = Annotated[
    str,
    Meta(
        pattern=YEAR_PATTERN,
        max_length=40,
        description="Recompute with this day's prices, without saving. A date, or a timestamp for its day in "
        "UTC: ISO 8601, or Unix time in seconds or milliseconds.",
    ),
]
_TrafficFactor = Annotated[
    float, Meta(ge=0.001, le=1000, description="Recompute with all traffic scaled, without saving.")
]


class ReportQuery(Value, frozen=True, kw_only=True):
    scenario: References | None = None
    format: Format = "json"
    as_of: _AsOf | None = None
    traffic_factor: _TrafficFactor = 1
    versions: Annotated[Literal["latest", "all"], Meta(description="The versions that an id stands for.")] = (
        "latest"
    )
    limit: (
        Annotated[
            int, Meta(ge=1, le=reports.MAX_ROWS, description="A page's rows. A shorter page is the last.")
        ]
        | None
    ) = None
    offset: Annotated[int, Meta(ge=0, le=10**9, description="The rows to skip.")] = 0


class WorkbookQuery(Value, frozen=True, kw_only=True):
    scenario: Annotated[Reference, Meta(description="`id` or `id@version`. It must be given.")] | None = None
    as_of: _AsOf | None = None
    traffic_factor: _TrafficFactor = 1


def report_controller(name: str) -> type[Controller]:
    row = REPORTS[name].row
    table: Any = GenericAlias(list, row)

    class ReportController(Controller):
        path = f"/v1/reports/{name}"
        tags = ("reports",)

        @get(
            operation_id=f"report_{name.replace('-', '_')}",
            summary=f"Report the {name} of saved scenarios, as JSON or CSV",
            opt=Terms(
                access="report",
                text_replies=("text/csv",),
                errors=(422,),
                parameter_examples={"scenario": examples.ID},
            ),
        )
        async def report(
            self, request: ServiceRequest, context: Injected[Context], parameters: Injected[ReportQuery]
        ) -> Response[table]:
            wanted = reports.Selection(
                references=references_in(parameters.scenario or "", "scenario"),
                every_version=parameters.versions == "all",
                what_if=_what_if(parameters),
                offset=parameters.offset,
                limit=parameters.limit,
            )
            saved_rows = request.worker.saved_rows
            content = await reports.render(context, saved_rows, name, FORMATS[parameters.format], wanted)
            return _report_response(content, parameters.format, name)

    return ReportController


class WorkbookController(Controller):
    path = "/v1/reports/workbook"
    tags = ("reports",)

    @get(
        operation_id="report_workbook",
        summary="Report one saved scenario as an Excel workbook",
        opt=Terms(
            access="report", file_replies=(XLSX,), errors=(422,), parameter_examples={"scenario": examples.ID}
        ),
    )
    async def workbook(
        self, context: Injected[Context], parameters: Injected[WorkbookQuery]
    ) -> Response[bytes]:
        if parameters.scenario is None:
            detail = "a workbook is about one scenario: give its id"
            raise InvalidError(detail, field="scenario", code=Code.REQUIRED)
        content = await reports.render_workbook(context, parameters.scenario, _what_if(parameters))
        return _download(content, XLSX, f"{split_reference(parameters.scenario)[0]}.xlsx")


def table_response(format: Format, row_type: type[Value], rows: Sequence[Value], name: str) -> Response[Any]:
    """A report that is computed whole for each request."""
    return _report_response(FORMATS[format].join(row_type, FORMATS[format].encode(rows)), format, name)


def _report_response(content: bytes, format: Format, name: str) -> Response[Any]:
    return JsonResponse(content) if format == "json" else _download(content, "text/csv", f"{name}.csv")


def _download(content: bytes, media_type: str, file_name: str) -> Response[bytes]:
    headers = {"content-disposition": f'attachment; filename="{file_name}"'}
    return Response(content, media_type=media_type, headers=headers)


def references_in(text: str, field: str) -> list[str]:
    """Grafana puts braces around a variable that has several values."""
    names = (name.strip() for name in text.removeprefix("{").removesuffix("}").split(","))
    references = list(dict.fromkeys(filter(None, names)))
    if not all(re.fullmatch(REFERENCE_PATTERN, reference) for reference in references):
        detail = "must be ids of lower-case letters, digits and . _ - with commas between, as in a,b@2"
        raise InvalidError(detail, field=field, code=Code.MALFORMED_ID)
    if len(references) > MAX_SCENARIOS_NAMED:
        detail = f"names over {MAX_SCENARIOS_NAMED} {field}s: name fewer, or leave it out for all"
        raise InvalidError(detail, field=field)
    return references


def _what_if(parameters: ReportQuery | WorkbookQuery) -> reports.WhatIf:
    as_of = moment_of(parameters.as_of, "as_of").date() if parameters.as_of else None
    return reports.WhatIf(as_of, parameters.traffic_factor)
