"""Flat rows for dashboards."""

from types import GenericAlias
from typing import Annotated, Literal

from litestar.handlers import HTTPRouteHandler
from msgspec import Meta

from breakeven.api.operation import Call, Operation, route
from breakeven.api.reply import Reply
from breakeven.api.routes import examples
from breakeven.catalog.reports import REPORTS, to_csv
from breakeven.usecases import reports
from breakeven.values import Day, Reference, Value


class ReportQuery(Value, frozen=True, kw_only=True):
    scenario: Annotated[Reference, Meta(description="`id` or `id@version`. All, by default.")] | None = None
    format: Literal["json", "csv"] = "json"
    as_of: Annotated[Day, Meta(description="Recompute with this day's prices, without saving.")] | None = None
    traffic_factor: Annotated[
        float, Meta(ge=0.001, le=1000, description="Recompute with all traffic scaled, without saving.")
    ] = 1


def _report(name: str) -> HTTPRouteHandler:
    row = REPORTS[name].row

    @route(
        Operation(
            id=f"report_{name.replace('-', '_')}",
            method="GET",
            path=f"/v1/reports/{name}",
            tag="reports",
            summary=f"Report the {name} of saved scenarios, as JSON or CSV",
            access="report",
            query=ReportQuery,
            reply=GenericAlias(list, row),
            text_replies=("text/csv",),
            errors=(422,),
            parameter_examples={"scenario": examples.ID},
        )
    )
    async def handle(call: Call) -> object:
        asked = call.query(ReportQuery)
        rows = await reports.rows(call.context, name, asked.scenario, asked.as_of, asked.traffic_factor)
        if asked.format == "json":
            return rows
        headers = {
            "content-type": "text/csv; charset=utf-8",
            "content-disposition": f'attachment; filename="{name}.csv"',
        }
        return Reply(to_csv(row, rows), headers=headers)

    return handle


HANDLERS = [_report(name) for name in REPORTS]
