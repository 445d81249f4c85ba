"""The committed contract, compiled into checks of requests and replies."""

import codecs
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import msgspec
from litestar.exceptions import NotFoundException

from breakeven.api.operations import Access
from breakeven.api.problems import RefusalError
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.schemas import Checker, Schema

JSON = "application/json"
LARGE_REPLY_BYTES = 2**18
"""Checking a larger reply takes several milliseconds, so it is done in parts, beside the event loop."""
_ROWS_PER_CHECK = 200
SMALL_BODY_BYTES = 2**17
"""A larger body is refused for its first mistake alone, since it could hold a million."""

_STATIC_DEPTH = 2
"""A file of the pages may lie in one folder."""
_LISTS_OF_IDS = "scenario", "deployment"
_NUMBER_TYPES = {"integer": int, "number": float}


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


class BrokenContractError(Exception):
    """The service made a reply that the contract does not allow."""


class Rules:
    """What the contract says of one operation."""

    def __init__(self, path: str, spec: Schema, checker: Callable[[Schema], Checker], shared: Schema) -> None:
        self.path = path
        self.access: Access = spec["x-access"]
        self._parameters = {
            place: {p["name"]: p["schema"] for p in spec.get("parameters", ()) if p["in"] == place}
            for place in ("path", "query", "header")
        }
        self._parameter_checkers = {
            place: checker({"properties": schemas}) for place, schemas in self._parameters.items() if schemas
        }
        body = spec.get("requestBody", {})
        self._out_of_range_status: int = spec.get("x-out-of-range-status", 400)
        self._body_required = body.get("required", False)
        self._body = checker(body["content"][JSON]["schema"]) if JSON in body.get("content", ()) else None
        self.takes_json = self._body is not None
        self.takes_upload = bool(body) and not self.takes_json
        self.takes_headers = bool(self._parameters["header"])
        self.takes_dry_run = "dry_run" in self._parameters["query"]
        self._replies: dict[int, dict[str, Checker | None]] = {}
        for status, response in spec["responses"].items():
            content = (shared[status] if "$ref" in response else response).get("content", {})
            self._replies[int(status)] = {
                kind: checker(described["schema"]) if kind.endswith("json") else None
                for kind, described in content.items()
            }

    def path_parameters(self, matched: Mapping[str, Any]) -> dict[str, Any]:
        if "file_path" not in matched:
            return self._checked("path", matched.items())
        # Litestar's static files router matches all the rest of the path. Each name in it is checked.
        names = str(matched["file_path"]).removeprefix("/").split("/")
        if len(names) > _STATIC_DEPTH or ".." in names:
            raise NotFoundException
        for name in names:
            self._checked("path", [("file", name)])
        return dict(matched)

    def query_parameters(self, given: Iterable[tuple[str, str]]) -> dict[str, Any]:
        if self.access == "report":
            given = _as_dashboards_mean_them(given)
        return self._checked("query", given)

    def _checked(self, place: str, given: Iterable[tuple[str, str]]) -> dict[str, Any]:
        """Check the parameters of the path, the query or the headers, and give them their types."""
        schemas = self._parameters[place]
        values: dict[str, Any] = {}
        breaches = []
        for name, text in given:
            if name not in schemas:
                cure = f"use {', '.join(schemas)}" if schemas else "this route takes none"
                detail, field = f"is not a query parameter here: {cure}", name[:40] or "query"
                breaches.append(
                    InvalidError(detail, field=field, code=Code.UNKNOWN_FIELD, choices=[*schemas])
                )
            elif name in values:
                breaches.append(InvalidError("is given twice: give it once", field=name))
            else:
                values[name] = _typed(text, schemas[name].get("type"))
        if values and (violation := self._parameter_checkers[place].violation(values, with_others=True)):
            breaches.append(violation)
        if breaches:
            raise RefusalError.for_breach(*breaches)
        return values

    def check_headers(self, headers: Mapping[str, str]) -> None:
        declared = self._parameters["header"]
        self._checked("header", [(n, headers[n.lower()]) for n in declared if n.lower() in headers])

    def parse(self, content_type: str, body: bytes) -> Any:
        """A JSON body, or None if there is none."""
        if self._body is None or not (body or self._body_required):
            return None
        if media_type(content_type) != JSON and (body or content_type):
            raise RefusalError(415, f"must be {JSON}", field="Content-Type")
        try:
            return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8))
        except RecursionError:
            raise RefusalError(400, "nests too deeply", field="body") from None
        except ValueError as error:
            raise RefusalError(
                400, f"must be JSON in UTF-8, with finite numbers: {error}", field="body"
            ) from None

    def check_document(self, document: Any, size: int) -> None:
        """Check what `parse` made of a body of this many bytes."""
        if self._body is None or not (size or self._body_required):
            return
        if violation := self._body.violation(document, with_others=size <= SMALL_BODY_BYTES):
            only_figures = all(each.code is Code.OUT_OF_RANGE for each in (violation, *violation.others))
            status = self._out_of_range_status if only_figures else 400
            raise RefusalError.for_breach(violation, status=status)

    def check_reply(self, status: int, content_type: str, body: bytes) -> None:
        content = self._replies.get(status)
        if content is None:
            raise BrokenContractError(f"status {status} is not declared")
        if not (content or body):
            return
        kind = media_type(content_type)
        if kind not in content:
            raise BrokenContractError(f"{kind} is not declared for status {status}")
        if checker := content[kind]:
            for document in _in_parts(body) if len(body) > LARGE_REPLY_BYTES else [msgspec.json.decode(body)]:
                if violation := checker.violation(document):
                    raise BrokenContractError(str(violation))


def _as_dashboards_mean_them(given: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """An empty variable means the default, and one with several values may repeat its parameter."""
    stated = [(name, text) for name, text in given if name != "key" and text.strip()]
    lists = {each: ",".join(text for name, text in stated if name == each) for each in _LISTS_OF_IDS}
    others = [(name, text) for name, text in stated if name not in lists]
    return [*((name, ids) for name, ids in lists.items() if ids), *others]


def _in_parts(body: bytes) -> Iterator[Any]:
    """The same document several times over, each with a few of its rows or `items`.

    Parsing and checking hold the interpreter until they end, so only small parts let other threads run.
    """
    top = msgspec.json.decode(body, type=list[msgspec.Raw] | dict[str, msgspec.Raw])
    if isinstance(top, list):
        yield from _parsed_in_batches(top)
    elif "items" in top:
        items = msgspec.json.decode(top.pop("items"), type=list[msgspec.Raw])
        rest = {name: msgspec.json.decode(value) for name, value in top.items()}
        yield rest | {"items": []}
        rest = _without_elements(rest)
        yield from (rest | {"items": batch} for batch in _parsed_in_batches(items))
    else:
        yield msgspec.json.decode(body)


def _parsed_in_batches(rows: list[msgspec.Raw]) -> Iterator[list[Any]]:
    for start in range(0, len(rows), _ROWS_PER_CHECK):
        yield [msgspec.json.decode(row) for row in rows[start : start + _ROWS_PER_CHECK]]


def _without_elements(value: Any) -> Any:
    """The value with every list emptied, so that what has been checked once is not checked again."""
    if isinstance(value, dict):
        return {name: _without_elements(field) for name, field in value.items()}
    return [] if isinstance(value, list) else value


def _typed(text: str, kind: str | None) -> Any:
    """Text that is no value of the type stays text, for the schema to refuse."""
    if kind == "boolean":
        return {"true": True, "false": False}.get(text.lower(), text)
    if kind not in _NUMBER_TYPES:
        return text
    try:
        number: float = msgspec.convert(text, _NUMBER_TYPES[kind], strict=False)
        return number if math.isfinite(number) else text
    except (msgspec.ValidationError, OverflowError):
        return text


class Contract:
    def __init__(self, text: bytes) -> None:
        spec = msgspec.json.decode(text)

        @cache
        def compiled(schema: bytes) -> Checker:
            return Checker(msgspec.json.decode(schema), spec["components"]["schemas"])

        def checker(schema: Schema) -> Checker:
            return compiled(msgspec.json.encode(schema))

        self._rules = {
            (method.upper(), path.replace("{file}", "{file_path}")): Rules(
                path, operation, checker, spec["components"]["responses"]
            )
            for path, methods in spec["paths"].items()
            for method, operation in methods.items()
        }

    def rules(self, method: str, path_template: str) -> Rules:
        """The rules of the operation that Litestar matched."""
        return self._rules[method, path_template]
