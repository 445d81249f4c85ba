"""JSON Schemas of the shapes, and violations of them put in plain words."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any, Literal, TypeVar

import jsonschema_rs
import msgspec

from breakeven.errors import InvalidError
from breakeven.values import NO_NUL_PATTERN, YEAR_PATTERN, Value, Versioned

Schema = dict[str, Any]
Side = Literal["request", "response"]

REF_PREFIX = "#/components/schemas/"
_NULL: Schema = {"type": "null"}
_KEEP_BESIDE_UNION = ("default", "description")
_T = TypeVar("_T")

# Fields that the service fills in. A request may echo them, so that a reply can be sent back as it is.
_ECHOED_OBJECT: Schema = {"type": "object", "maxProperties": 100, "description": "Ignored."}
_ECHOED_LIST: Schema = {"type": "array", "items": {}, "maxItems": 100_000, "description": "Ignored."}
_ECHOED_WHOLE = {
    "fit": _ECHOED_OBJECT,
    "result": _ECHOED_OBJECT,
    "changes": _ECHOED_LIST,
    "pins": _ECHOED_LIST,
}
_ECHOED = {*Versioned.__struct_fields__, *_ECHOED_WHOLE}

_PATTERN_CURES = {
    NO_NUL_PATTERN: "must not hold a NUL character",
    YEAR_PATTERN: "must be a date in the years 1000 to 2999, as YYYY-MM-DD",
}

encode = msgspec.json.Encoder(decimal_format="number").encode
"""To JSON, with money as plain numbers."""


def describe(types: Iterable[Any], side: Side) -> tuple[list[Schema], dict[str, Schema]]:
    """Return a schema for each type, and the components that they refer to.

    A request's objects are closed, take null for any optional field, and are named `<Shape>Input`.
    A response's objects are open, so that a new field breaks no client, and always have every field.
    """
    suffix = "Input" if side == "request" else ""
    schemas, components = msgspec.json.schema_components(types, ref_template=REF_PREFIX + "{name}" + suffix)
    shapes = {name + suffix: _shape(name + suffix, _tidy(shape), side) for name, shape in components.items()}
    return [_tidy(schema) for schema in schemas], shapes


def _tidy(schema: Schema) -> Schema:
    """Make Decimals numbers, give enums their type, and flatten nested unions."""
    schema = dict(schema)
    for key in "items", "additionalProperties":
        if isinstance(schema.get(key), dict):
            schema[key] = _tidy(schema[key])
    if "properties" in schema:
        schema["properties"] = {name: _tidy(field) for name, field in schema["properties"].items()}
    if schema.get("format") == "decimal":
        del schema["format"]
        schema["type"] = "number"
        if "default" in schema:
            schema["default"] = float(schema["default"])
    if "enum" in schema:
        schema["type"] = "string"
    if "anyOf" in schema:
        members = [_tidy(member) for member in schema["anyOf"]]
        schema["anyOf"] = [leaf for member in members for leaf in member.get("anyOf", [member])]
        if any("$ref" not in member for member in schema["anyOf"]):
            schema.pop("discriminator", None)
    return schema


def _shape(name: str, shape: Schema, side: Side) -> Schema:
    fields = shape["properties"]
    if side == "request":
        required = [key for key in shape["required"] if key not in _ECHOED]
        fields = {
            key: field if key in required else _nullable(_ECHOED_WHOLE.get(key, field))
            for key, field in fields.items()
        }
        return shape | {"title": name, "properties": fields, "required": required}
    fields = {key: {k: v for k, v in field.items() if k != "default"} for key, field in fields.items()}
    return shape | {"properties": fields, "required": list(fields), "additionalProperties": True}


def _nullable(field: Schema) -> Schema:
    notes = {key: field[key] for key in _KEEP_BESIDE_UNION if field.get(key) is not None}
    rule = {key: value for key, value in field.items() if key not in _KEEP_BESIDE_UNION}
    return {"anyOf": [*without_null(rule).get("anyOf", [without_null(rule)]), _NULL], **notes}


def without_null(field: Schema) -> Schema:
    """The same field, refusing null."""
    if "anyOf" not in field:
        return field
    members = [member for member in field["anyOf"] if member != _NULL]
    notes = {key: field[key] for key in _KEEP_BESIDE_UNION if field.get(key) is not None}
    return (members[0] if len(members) == 1 else {"anyOf": members}) | notes


def references(schema: Any) -> set[str]:
    """The names of the components that a schema refers to itself."""
    return set(re.findall(rf"{REF_PREFIX}(\w+)", encode(schema).decode()))


def reachable(schema: Any, components: dict[str, Schema]) -> dict[str, Schema]:
    """The components that a schema needs, directly or not, by name."""
    needed: set[str] = set()
    reached = references(schema)
    while reached:
        needed |= reached
        reached = references([components[name] for name in reached]) - needed
    return {name: components[name] for name in sorted(needed)}


class Checker:
    """Checks documents against one schema."""

    def __init__(self, schema: Schema, components: dict[str, Schema]) -> None:
        # A validator keeps its own copy of every component that it is given.
        whole = schema | {"components": {"schemas": reachable(schema, components)}}
        self._validator = jsonschema_rs.Draft202012Validator(whole, validate_formats=True, mask="the value")

    def violation(self, document: Any) -> InvalidError | None:
        """The first thing wrong with the document, with its field, or None."""
        try:
            if not self._validator.is_valid(document):
                self._validator.validate(document)
        except jsonschema_rs.ValidationError as error:
            return _explain(error)
        except ValueError:
            return InvalidError("the document nests too deeply")
        return None


def _explain(error: jsonschema_rs.ValidationError) -> InvalidError:
    kind: Any = error.kind
    place = list(error.instance_path)
    match kind.name:
        case "anyOf":
            return _explain_union(kind.context, place)
        case "required":
            return InvalidError("is required", field=field_path([*place, kind.value]))
        case "additionalProperties":
            return InvalidError(
                "is unknown: check its spelling", field=field_path([*place, kind.value[0][:80]])
            )
        case "enum":
            detail = _one_of(kind.value)
        case "format" if kind.value == "date":
            detail = "must be a real date, as YYYY-MM-DD"
        case "pattern":
            detail = _PATTERN_CURES.get(kind.value, f"must match {kind.value}")
        case "minimum":
            detail = f"must be at least {kind.value:,.15g}"
        case "maximum":
            detail = f"must be at most {kind.value:,.15g}"
        case "type":
            detail = _of_type(kind.value)
        case _:
            detail = error.message[:300]
    return InvalidError(detail, field=field_path(place) or "body")


def _explain_union(members: list[list[Any]], place: list[str | int]) -> InvalidError:
    """Blame the member that the sender most likely meant: the right JSON type, then the right tag."""

    def wrong_type(errors: list[Any]) -> list[Any]:
        return [e for e in errors if e.kind.name == "type" and len(e.instance_path) == len(place)]

    def wrong_tag(errors: list[Any]) -> list[Any]:
        own = [e for e in errors if e.kind.name == "enum" and len(e.instance_path) == len(place) + 1]
        return [e for e in own if len(e.kind.value) == 1]

    typed = [errors for errors in members if not wrong_type(errors)]
    if not typed:
        types = [name for errors in members for name in wrong_type(errors)[0].kind.value]
        return InvalidError(_of_type(types), field=field_path(place) or "body")
    if tagged := [errors for errors in typed if not wrong_tag(errors)]:
        errors = min(tagged, key=len)
        # A misspelt field also leaves one missing, and the misspelling is the better clue.
        return _explain(min(errors, key=lambda error: error.kind.name != "additionalProperties"))
    tags = [wrong_tag(errors)[0] for errors in typed]
    return InvalidError(_one_of(tag.kind.value[0] for tag in tags), field=field_path(tags[0].instance_path))


def _one_of(values: Iterable[str]) -> str:
    return f"must be one of {', '.join(values)}"


def _of_type(types: Iterable[str]) -> str:
    return f"must be of type {' or '.join(dict.fromkeys(types))}"


def field_path(steps: Iterable[str | int]) -> str:
    """Spell a place in a document as `workloads[0].slo`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")


@cache
def _checker(shape: type[Value]) -> Checker:
    [schema], components = describe([shape], "request")
    return Checker(schema, components)


def check(value: Value) -> None:
    """Raise InvalidError unless a value built in code keeps the bounds that a request would have to."""
    try:
        document = msgspec.json.decode(encode(value))
    except (msgspec.DecodeError, UnicodeEncodeError) as error:
        raise InvalidError("holds a number that is not finite, or text that is not Unicode") from error
    if violation := _checker(type(value)).violation(document):
        raise violation


def load(document: Any, shape: type[_T]) -> _T:
    """Turn a request that has passed its schema into a value, or raise InvalidError if it makes no sense."""
    try:
        return msgspec.convert(_stated(document), shape, strict=False)
    except msgspec.ValidationError as error:
        cause = error.__cause__
        detail, _, place = str(error).partition(" - at `$")
        steps = [place.rstrip("`").removeprefix(".")]
        if isinstance(cause, InvalidError):
            detail, steps = cause.detail, [*steps, cause.field or ""]
        raise InvalidError(detail, field=field_path(filter(None, steps)) or "body") from error


def _stated(document: Any) -> Any:
    """Drop nulls, which stand for the default, and echoed fields."""
    if isinstance(document, dict):
        return {k: _stated(v) for k, v in document.items() if v is not None and k not in _ECHOED}
    if isinstance(document, list):
        return [_stated(item) for item in document]
    return document
