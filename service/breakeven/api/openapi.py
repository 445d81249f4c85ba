"""Builds the contract from the controllers. `make contract` writes it to openapi/openapi.json."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from breakeven import __version__
from breakeven.api.contract import JSON
from breakeven.api.operations import Operation, operations_of
from breakeven.api.problems import PROBLEM_JSON, Problem
from breakeven.api.routes import CONTROLLERS, examples, files
from breakeven.readers.upload import MAX_FILES
from breakeven.schemas import REF_PREFIX, Schema, Side, describe, encode, reachable, references, without_null
from breakeven.values import MAX_BATCH_SIZE, MAX_JSON_BYTES, MAX_POINTS, MAX_REQUESTS, MAX_UPLOAD_BYTES

_DESCRIPTION = f"""\
What batch size should we serve this language model at, and is hosting it cheaper than an API?

Requests are closed: an unknown field or query parameter is refused. Replies are open: expect new fields, \
warning codes and `limited_by` values. Money is a JSON number.

Limits: JSON bodies {MAX_JSON_BYTES // 2**20} MiB; uploads {MAX_UPLOAD_BYTES // 2**20} MiB, also after \
decompression; {MAX_REQUESTS:,} requests in a trace or simulation; {MAX_POINTS:,} points in a profile; \
batch size {MAX_BATCH_SIZE:,}. A request whose dimensions are too large together gets a 422.

On loopback the service is open until the first key is made. After that, send a key as a Bearer token or \
a Basic password. Computing needs a read key, and changing records a write key."""

_MEANINGS = {
    200: "Done.",
    201: "Created.",
    204: "Done.",
    400: "The request breaks this contract.",
    401: "No key, or an unknown or revoked one.",
    403: "The key may not do this, or the request came from another site's page.",
    404: "No such record.",
    408: "The body stopped arriving.",
    409: "Another write came first.",
    412: "If-Match is not the last version, or If-None-Match met an id in use.",
    413: "Too large.",
    415: "The body is not application/json.",
    422: "The request fits this contract but makes no sense, or names an unknown record.",
    500: "A fault in the service.",
    503: "Busy, or the database is away. Try again after Retry-After seconds.",
}
_SECURITY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "basic": {"type": "http", "scheme": "basic", "description": "Any user name, and the key as password."},
    "urlKey": {
        "type": "apiKey",
        "in": "query",
        "name": "key",
        "description": "A read key, for reports only.",
    },
}
_IF_MATCH = {
    "name": "If-Match",
    "in": "header",
    "description": "The ETag that was read, or `*` for any. The write fails if another came between.",
    "schema": {"type": "string", "maxLength": 200},
}
_IF_NONE_MATCH = {
    "name": "If-None-Match",
    "in": "header",
    "description": "`*` creates only: the write fails if the id has ever been used.",
    "schema": {"type": "string", "enum": ["*"]},
}
_ETAG = {
    "description": "The id's last version, for If-Match.",
    "required": True,
    "schema": {"type": "string"},
}
_FILE = {"type": "string", "format": "binary"}
_FILES = {
    "type": "object",
    "properties": {"files": {"type": "array", "items": _FILE, "minItems": 1, "maxItems": MAX_FILES}},
    "required": ["files"],
    "additionalProperties": False,
}


class _Builder:
    def __init__(self) -> None:
        self.components: dict[str, Schema] = {}
        self._replies = json.loads(examples.REPLIES.read_bytes())

    def schema(self, shape: Any, side: Side) -> Schema:
        [schema], components = describe([shape], side)
        for name, component in components.items():
            if self.components.setdefault(name, component) != component:
                raise ValueError(f"two shapes are named {name}")
        return schema

    def operation(self, operation: Operation) -> Schema:
        schemes = {"public": [], "report": list(_SECURITY_SCHEMES)}.get(operation.access, ["bearer", "basic"])
        described: Schema = {
            "operationId": operation.id,
            "tags": [operation.tag],
            "summary": operation.summary,
            "description": operation.description,
            "x-access": operation.access,
            "x-out-of-range-status": operation.out_of_range_status,
            "security": [*({scheme: []} for scheme in schemes), {}] if schemes else [],  # {} while it is open
            "parameters": list(self._parameters(operation)) or None,
            "requestBody": self._body(operation),
            "responses": self._responses(operation),
        }
        return {key: value for key, value in described.items() if value is not None}

    def _parameters(self, operation: Operation) -> Iterator[Schema]:
        places = [
            ("path", name, self.schema(shape, "request")) for name, shape in operation.path_types.items()
        ]
        if operation.query is not None:
            _, shapes = describe([operation.query], "request")
            fields = shapes[f"{operation.query.__name__}Input"]["properties"]
            places += [("query", name, without_null(field)) for name, field in fields.items()]
        for place, name, schema in places:
            parameter = {"name": name, "in": place, "required": place == "path", "schema": schema}
            if "description" in schema:
                parameter["description"] = schema.pop("description")
            if operation.access == "report":
                parameter["allowEmptyValue"] = True  # as a dashboard's empty variable sends
            if name in operation.parameter_examples:
                parameter["example"] = operation.parameter_examples[name]
            yield parameter
        if operation.conditional:
            yield _IF_MATCH
        if operation.method == "PUT":
            yield _IF_NONE_MATCH

    def _body(self, operation: Operation) -> Schema | None:
        if operation.upload:
            content = {
                "application/octet-stream": {"schema": _FILE, "example": operation.example},
                "multipart/form-data": {"schema": _FILES},
            }
            description = "One file as the body, under any content type, or several as multipart `files`."
            return {"required": True, "description": description, "content": content}
        if not operation.body:
            return None
        shapes = [self.schema(shape, "request") for shape in operation.body]
        schema = shapes[0] if len(shapes) == 1 else {"anyOf": shapes}
        if operation.body_requires:
            schema = self._stored(schema, operation.body_requires)
        return {
            "required": operation.body_required,
            "content": {JSON: {"schema": schema, "example": operation.example}},
        }

    def _stored(self, schema: Schema, requires: tuple[str, ...]) -> Schema:
        """The same shapes under the name Stored<Shape>, with more fields required."""
        for name in references(schema):
            shape = self.components[name]
            fields = {k: without_null(f) if k in requires else f for k, f in shape["properties"].items()}
            changes = {
                "title": f"Stored{name}",
                "properties": fields,
                "required": [*shape["required"], *requires],
            }
            self.components[f"Stored{name}"] = shape | changes
        renamed: Schema = json.loads(json.dumps(schema).replace(REF_PREFIX, f"{REF_PREFIX}Stored"))
        return renamed

    def _responses(self, operation: Operation) -> Schema:
        content: Schema = {kind: {"schema": {"type": "string"}} for kind in operation.text_replies}
        content |= {kind: {"schema": _FILE} for kind in operation.file_replies}
        if operation.reply is not None:
            reply = {"schema": self.schema(operation.reply, "response")}
            if operation.id in self._replies:
                reply["example"] = self._replies[operation.id]
            content = {JSON: reply} | content
        parts: Schema = {"content": content} if content else {}
        if operation.versioned_reply:
            parts["headers"] = {"ETag": _ETAG}
        responses: Schema = {
            str(status): {"description": _MEANINGS[status]} | parts for status in operation.statuses
        }
        return responses | {
            str(s): {"$ref": f"#/components/responses/{s}"} for s in _error_statuses(operation)
        }

    def problems(self) -> Schema:
        schema = self.schema(Problem, "response")
        problems: Schema = {}
        for status, error in examples.ERRORS.items():
            example = json.loads(encode(Problem.of(status, [error], examples.REQUEST_ID)))
            content = {PROBLEM_JSON: {"schema": schema, "example": example}}
            problems[str(status)] = {"description": _MEANINGS[status], "content": content}
        problems["503"]["headers"] = {"Retry-After": {"required": True, "schema": {"type": "integer"}}}
        return problems


def _error_statuses(operation: Operation) -> list[int]:
    statuses = {400, 500, *operation.errors}
    if operation.access != "public":
        statuses |= {401, 403, 503}
    if operation.path_types:
        statuses.add(404)
    if operation.conditional:
        statuses.add(412)
    if operation.body or operation.upload:
        statuses |= {408, 413, 422}
    if operation.body:
        statuses.add(415)
    return sorted(statuses)


def operations() -> list[Operation]:
    return [*operations_of(CONTROLLERS), *files.OPERATIONS]


def build() -> Schema:
    builder = _Builder()
    paths: dict[str, Schema] = {}
    for operation in operations():
        paths.setdefault(operation.path, {})[operation.method.lower()] = builder.operation(operation)
    problems = builder.problems()
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Breakeven",
            "version": __version__,
            "description": _DESCRIPTION,
            "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
        },
        "paths": paths,
        "components": {
            "schemas": reachable([paths, problems], builder.components),
            "responses": problems,
            "securitySchemes": _SECURITY_SCHEMES,
        },
    }


def render() -> str:
    return json.dumps(build(), indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(render().encode())
