"""The committed contract, compiled into checks of requests and replies."""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec

from breakeven.api.operation import Access
from breakeven.api.problems import RefusalError
from breakeven.api.reply import JSON, Reply, media_type
from breakeven.schemas import Checker, Schema

_NUMERALS = {
    "integer": re.compile(r"-?[0-9]{1,30}"),
    "number": re.compile(r"-?[0-9]{1,400}(\.[0-9]{1,400})?([eE][-+]?[0-9]{1,3})?"),
}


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
        self._body_required = body.get("required", False)
        self._body = checker(body["content"][JSON]["schema"]) if JSON in body.get("content", ()) else None
        self.takes_json = self._body is not None
        self.takes_upload = bool(body) and not self.takes_json
        self._replies: dict[int, dict[str, Checker | None]] = {}
        for status, response in spec["responses"].items():
            content = (shared[status] if "$ref" in response else response).get("content", {})
            self._replies[int(status)] = {
                kind: checker(described["schema"]) if kind.endswith("json") else None
                for kind, described in content.items()
            }

    def parameters(self, place: str, given: Sequence[tuple[str, str]]) -> dict[str, Any]:
        """Check the parameters of the path or the query, and give them their types."""
        schemas = self._parameters[place]
        values: dict[str, Any] = {}
        for name, text in given:
            if name not in schemas:
                cure = f"use {', '.join(schemas)}" if schemas else "this route takes none"
                raise RefusalError(400, f"is not a query parameter here: {cure}", field=name[:40] or "query")
            if name in values:
                raise RefusalError(400, "is given twice: give it once", field=name)
            values[name] = _typed(text, schemas[name].get("type"))
        if values and (violation := self._parameter_checkers[place].violation(values)):
            raise RefusalError(400, violation.detail, field=violation.field)
        return values

    def check_headers(self, headers: Mapping[str, str]) -> None:
        declared = self._parameters["header"]
        self.parameters("header", [(n, headers[n.lower()]) for n in declared if n.lower() in headers])

    def document(self, content_type: str, body: bytes) -> Any:
        """Check a JSON body, and return it parsed."""
        if self._body is None or not (body or self._body_required):
            return None
        if media_type(content_type) != JSON and (body or content_type):
            raise RefusalError(415, f"must be {JSON}", field="Content-Type")
        try:
            document = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8))
        except RecursionError:
            raise RefusalError(400, "nests too deeply", field="body") from None
        except ValueError as error:
            raise RefusalError(
                400, f"must be JSON in UTF-8, with finite numbers: {error}", field="body"
            ) from None
        if violation := self._body.violation(document):
            raise RefusalError(400, violation.detail, field=violation.field)
        return document

    def check_reply(self, reply: Reply) -> None:
        content = self._replies.get(reply.status)
        if content is None:
            raise BrokenContractError(f"status {reply.status} is not declared")
        if not (content or reply.body):
            return
        kind = media_type(reply.headers.get("content-type", ""))
        if kind not in content:
            raise BrokenContractError(f"{kind} is not declared for status {reply.status}")
        if (checker := content[kind]) and (violation := checker.violation(msgspec.json.decode(reply.body))):
            raise BrokenContractError(str(violation))


def _typed(text: str, kind: str | None) -> Any:
    """Text that is no value of the type stays text, for the schema to refuse."""
    if kind == "boolean":
        return {"true": True, "false": False}.get(text.lower(), text)
    if kind in _NUMERALS and _NUMERALS[kind].fullmatch(text):
        number = int(text) if kind == "integer" else float(text)
        return number if abs(number) < 1e300 else text
    return text


class Contract:
    def __init__(self, text: bytes) -> None:
        spec = msgspec.json.decode(text)

        @cache
        def compiled(schema: bytes) -> Checker:
            return Checker(msgspec.json.decode(schema), spec["components"]["schemas"])

        def checker(schema: Schema) -> Checker:
            return compiled(msgspec.json.encode(schema))

        self._fixed: dict[str, dict[str, Rules]] = {}
        self._templated: list[tuple[re.Pattern[str], dict[str, Rules]]] = []
        for path, methods in spec["paths"].items():
            shared = spec["components"]["responses"]
            rules = {method.upper(): Rules(path, one, checker, shared) for method, one in methods.items()}
            if "{" in path:
                self._templated.append((re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path)), rules))
            else:
                self._fixed[path] = rules

    def find(self, method: str, path: str) -> tuple[Rules, list[tuple[str, str]]]:
        """Return an operation's rules, and its path parameters as text."""
        methods, given = self._fixed.get(path), []
        if methods is None:
            for pattern, candidates in self._templated:
                if match := pattern.fullmatch(path):
                    methods, given = candidates, list(match.groupdict().items())
                    break
            else:
                raise RefusalError(404, "there is no such route: see /docs")
        if method not in methods:
            allowed = ", ".join(methods)
            raise RefusalError(405, f"this route takes {allowed}", allow=allowed)
        return methods[method], given
