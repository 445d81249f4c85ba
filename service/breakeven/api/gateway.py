"""The one ASGI wrapper around the app: request id, key, contract on the way in and out, log and metrics."""

import re
import secrets
import time
from contextlib import nullcontext
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

import structlog
from litestar.enums import ScopeType
from litestar.types import ASGIApp, HTTPScope, Message, Receive, Scope, Send

from breakeven.api import metrics
from breakeven.api.bodies import Intake, has_hung_up
from breakeven.api.contract import Contract, Rules
from breakeven.api.guard import Guard
from breakeven.api.operation import CALL, Call
from breakeven.api.problems import RefusalError, problem_reply
from breakeven.api.reply import Reply
from breakeven.store.database import Database
from breakeven.usecases.pool import ComputePool

_log = structlog.get_logger()

REQUEST_ID = "breakeven.request_id"
_CALLERS_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_EVERY_REPLY = {
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


class Gateway:
    def __init__(
        self, app: ASGIApp, contract: Contract, guard: Guard, database: Database, pool: ComputePool
    ) -> None:
        self._app = app
        self._contract = contract
        self._guard = guard
        self._database = database
        self._pool = pool
        self._documents, self._uploads = Intake.for_json(), Intake.for_uploads()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != ScopeType.HTTP:
            return await self._app(scope, receive, send)
        http: HTTPScope = scope
        started = time.perf_counter()
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        request_id = headers.get("x-request-id", "")
        request_id = request_id if _CALLERS_ID.fullmatch(request_id) else secrets.token_hex(8)
        scope.setdefault("state", {})[REQUEST_ID] = request_id
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(request_id=request_id)

        if http["method"] == "HEAD":
            http = http | {"method": "GET"}  # the server leaves the body out
        method, route = "OTHER", "unmatched"
        try:
            rules, in_path = self._contract.find(http["method"], http["path"])
            method, route = http["method"], rules.path
            reply = await self._answer(http, receive, headers, rules, in_path)
            rules.check_reply(reply)
        except Exception as error:
            reply = problem_reply(error, request_id)

        seconds = time.perf_counter() - started
        metrics.observe(method, route, reply.status, seconds)
        # The route, never the URL, which may hold a key.
        _log.info(
            "request", method=method, route=route, status=reply.status, duration_ms=round(seconds * 1e3, 2)
        )
        return await _send(send, reply, request_id)

    async def _answer(
        self,
        scope: HTTPScope,
        receive: Receive,
        headers: dict[str, str],
        rules: Rules,
        in_path: list[tuple[str, str]],
    ) -> Reply:
        in_query = _query(scope["query_string"])
        url_key = None
        if rules.access == "report":
            url_key = dict(in_query).get("key")
            in_query = [(name, text) for name, text in in_query if name != "key"]
        # A dry run only computes, so a read key will do.
        dry_run = rules.takes_upload and dict(in_query).get("dry_run", "").lower() == "true"
        author = await self._guard.admit("read" if dry_run else rules.access, headers, url_key)
        if author is not None:
            structlog.contextvars.bind_contextvars(key_name=author)
        path = rules.parameters("path", in_path)
        parameters = rules.parameters("query", in_query)
        rules.check_headers(headers)

        intake = self._uploads if rules.takes_upload else self._documents
        async with (
            intake.body(receive, headers)
            if rules.takes_upload or rules.takes_json
            else nullcontext(b"") as body
        ):
            document = rules.document(headers.get("content-type", ""), body)
            upload = body if rules.takes_upload else b""
            call = Call(
                self._database,
                self._pool,
                author,
                headers,
                path,
                parameters,
                document,
                upload,
                partial(has_hung_up, receive),
            )
            scope["state"][CALL] = call
            try:
                return await self._run_app(scope, receive)
            finally:
                del scope["state"][CALL]  # an idle connection keeps its last scope

    async def _run_app(self, scope: HTTPScope, receive: Receive) -> Reply:
        messages: list[Any] = []

        async def collect(message: Message) -> None:
            messages.append(message)

        await self._app(scope, receive, collect)
        start, *chunks = messages
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in start["headers"]}
        return Reply(b"".join(chunk["body"] for chunk in chunks), start["status"], headers)


def _query(raw: bytes) -> list[tuple[str, str]]:
    if not raw:
        return []
    try:
        return parse_qsl(raw.decode(), keep_blank_values=True, errors="strict", max_num_fields=100)
    except ValueError:
        raise RefusalError(400, "must be UTF-8, with at most 100 parameters", field="query") from None


async def _send(send: Send, reply: Reply, request_id: str) -> None:
    headers = _EVERY_REPLY | reply.headers | {"x-request-id": request_id}
    if reply.status != 204:
        headers["content-length"] = str(len(reply.body))
    pairs = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": reply.status, "headers": pairs})
    await send({"type": "http.response.body", "body": reply.body, "more_body": False})
