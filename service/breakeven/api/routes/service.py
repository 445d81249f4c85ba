"""Health, metrics, the contract and the web pages. None needs a key, and none shows a record."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

from litestar.handlers import HTTPRouteHandler
from msgspec import Meta

from breakeven import __version__, shipped
from breakeven.api import metrics
from breakeven.api.operation import Call, Operation, route
from breakeven.api.reply import JSON, Reply
from breakeven.errors import NotFoundError
from breakeven.usecases.preparing import check_ready
from breakeven.values import Value

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
)


class Health(Value, frozen=True, kw_only=True):
    status: str = "ok"
    service_version: str = __version__


def _public(operation_id: str, path: str, summary: str, **more: Any) -> Operation:
    return Operation(
        id=operation_id, method="GET", path=path, tag="service", summary=summary, access="public", **more
    )


@route(_public("check_live", "/health/live", "Check that the process answers", reply=Health))
async def live(_: Call) -> Health:
    return Health()


@route(
    _public(
        "check_ready", "/health/ready", "Check that it can serve at full speed", reply=Health, errors=(503,)
    )
)
async def ready(call: Call) -> Health:
    await check_ready(call.database)
    return Health()


@route(_public("get_metrics", "/metrics", "Read Prometheus metrics", text_replies=("text/plain",)))
async def read_metrics(_: Call) -> Reply:
    text = await asyncio.to_thread(metrics.exposition)
    return Reply(text, headers={"content-type": "text/plain; version=0.0.4; charset=utf-8"})


@route(_public("get_contract", "/openapi.json", "Read this contract", reply=dict[str, Any]))
async def contract(_: Call) -> Reply:
    return Reply(shipped.CONTRACT.read_bytes(), headers={"content-type": JSON})


def _file(path: Path) -> Reply:
    if path.suffix not in _MEDIA_TYPES or not path.is_file():
        raise NotFoundError("there is no such file")
    headers = {
        "content-type": f"{_MEDIA_TYPES[path.suffix]}; charset=utf-8",
        "content-security-policy": _POLICY,
    }
    return Reply(path.read_bytes(), headers=headers)


def _page(operation_id: str, path: str, summary: str, file: str) -> HTTPRouteHandler:
    @route(_public(operation_id, path, summary, text_replies=("text/html",)))
    async def handle(_: Call) -> Reply:
        return _file(shipped.WEB / file)

    return handle


def _folder(name: str, summary: str, example: str) -> HTTPRouteHandler:
    file_name = Annotated[str, Meta(pattern="^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=80)]

    @route(
        _public(
            f"get_{name}_file",
            f"/{name}/{{file}}",
            summary,
            path_types={"file": file_name},
            text_replies=tuple(_MEDIA_TYPES.values()),
            parameter_examples={"file": example},
        )
    )
    async def handle(call: Call) -> Reply:
        return _file(shipped.WEB / name / call.path["file"])

    return handle


HANDLERS = [
    live,
    ready,
    read_metrics,
    contract,
    _page("open_calculator", "/", "Open the calculator", "index.html"),
    _page("open_report", "/report", "Open a saved scenario's report, as /report#scenario=ID", "report.html"),
    _page("open_docs", "/docs", "Open this contract as a page", "docs.html"),
    _folder("static", "Read a script or style of the pages", "style.css"),
    _folder("vendor", "Read a library that the pages use, or its licence", "swagger-ui.css"),
]
