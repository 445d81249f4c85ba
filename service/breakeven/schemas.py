"""JSON Schemas of the shapes, and violations of them put in plain words."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, reduce
from itertools import islice
from operator import getitem
from typing import Any, Literal, TypeVar, get_args

import jsonschema_rs
import msgspec
from propcache.api import cached_property

from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.values import NO_NUL_PATTERN, YEAR_PATTERN, Currency, Id, Reference, Value, Versioned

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
    "causes": _ECHOED_LIST,
    "changes": _ECHOED_LIST,
    "pins": _ECHOED_LIST,
}
ECHOED = {*Versioned.__struct_fields__, *_ECHOED_WHOLE}

MAX_MISTAKES = 100

_ID_PATTERN, REFERENCE_PATTERN, _CURRENCY_PATTERN = (
    get_args(t)[1].pattern for t in (Id, Reference, Currency)
)
_ID_RULE = "must be an id of lower-case letters, digits and . _ - that starts with a letter or a digit"
_PATTERN_CURES = {
    NO_NUL_PATTERN: "must not hold a NUL character",
    YEAR_PATTERN: "must be a date in the years 1000 to 2999, as YYYY-MM-DD",
    _ID_PATTERN: _ID_RULE,
    REFERENCE_PATTERN: _ID_RULE,
    _CURRENCY_PATTERN: "must be three capital letters, such as USD or EUR",
}
_COUNTED = {"Items": "items", "Length": "characters", "Properties": "fields"}
"""What the keywords minItems, maxLength and the like count."""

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


def _map_children(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    schema = dict(schema)
    for key in "items", "additionalProperties":
        if isinstance(schema.get(key), dict):
            schema[key] = change(schema[key])
    if "properties" in schema:
        schema["properties"] = {name: change(field) for name, field in schema["properties"].items()}
    if "anyOf" in schema:
        schema["anyOf"] = [change(member) for member in schema["anyOf"]]
    return schema


def _tidy(schema: Schema) -> Schema:
    """Make Decimals numbers, give enums their type, and flatten nested unions."""
    schema = _map_children(schema, _tidy)
    if schema.get("format") == "decimal":
        del schema["format"]
        schema["type"] = "number"
        if "default" in schema:
            schema["default"] = float(schema["default"])
    if "enum" in schema:
        schema["type"] = "string"
    if "anyOf" in schema:
        schema["anyOf"] = [leaf for member in schema["anyOf"] for leaf in member.get("anyOf", [member])]
        if any("$ref" not in member for member in schema["anyOf"]):
            schema.pop("discriminator", None)
    return schema


def _shape(name: str, shape: Schema, side: Side) -> Schema:
    fields = shape["properties"]
    if side == "request":
        # Elsewhere, an `id` or a `version` names a record and is no echo.
        is_stored = fields.keys() >= set(Versioned.__struct_fields__)
        required = [key for key in shape["required"] if not (is_stored and key in ECHOED)]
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
        self._schema = schema
        # A validator keeps its own copy of every component that it is given.
        self._components = reachable(schema, components)

    @cached_property
    def _validator(self) -> jsonschema_rs.Draft202012Validator:
        """It is compiled at first use, since those of the whole contract would take tens of megabytes."""
        return _validator(_with_components(self._schema, self._components))

    @cached_property
    def _branched(self) -> Schema:
        components = {name: _branching(shape, self._components) for name, shape in self._components.items()}
        return _with_components(_branching(self._schema, self._components), components)

    @cached_property
    def _explainer(self) -> jsonschema_rs.Draft202012Validator:
        return _validator(self._branched)

    def violation(self, document: Any, *, with_others: bool = False) -> InvalidError | None:
        """The first thing wrong with the document, with its field, or None.

        Ask for the others only of a small document: finding them takes memory for each.
        """
        try:
            if self._validator.is_valid(document):
                return None
            if not with_others:
                self._explainer.validate(document)
            # A value may break several rules, such as a length and a pattern.
            errors = list(islice(self._explainer.iter_errors(document), 4 * MAX_MISTAKES))
        except jsonschema_rs.ValidationError as error:
            errors = [error]
        except ValueError:
            return InvalidError("nests too deeply", field="body")
        by_field: dict[str | None, InvalidError] = {}
        for each in errors:
            for mistake in _explain(each, self._branched):
                by_field.setdefault(mistake.field, mistake)
        first, *others = by_field.values() or [InvalidError("does not fit its schema", field="body")]
        return first.along_with(others)


def _with_components(schema: Schema, components: dict[str, Schema]) -> Schema:
    return schema | {"components": {"schemas": components}}


def _validator(schema: Schema) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(schema, validate_formats=True, mask="the value")


def _branching(schema: Schema, components: dict[str, Schema]) -> Schema:
    """The same rules, with each union turned into a choice of the member that the sender meant.

    A failed union would report every fault under every member: no help, and gigabytes for a large body.
    """
    schema = _map_children(schema, lambda child: _branching(child, components))
    if "anyOf" not in schema:
        return schema
    members = schema["anyOf"]
    shapes = [components[m["$ref"].removeprefix(REF_PREFIX)] if "$ref" in m else m for m in members]
    tags = [_tag(shape) for shape in shapes]
    rules: list[Schema] = [{"type": list(dict.fromkeys(shape["type"] for shape in shapes))}]
    if tagged := [tag for tag in tags if tag]:
        name = tagged[0][0]
        rules.append({"required": [name], "properties": {name: {"enum": [value for _, value in tagged]}}})
    # The first member of a type is meant, unless a later one has its tag or all its required fields.
    choice: Schema = {}
    seen = set()
    for member, shape, tag in zip(members, shapes, tags, strict=True):
        sign: Schema = {"type": shape["type"]}
        if tag:
            sign["properties"] = {tag[0]: {"const": tag[1]}}
        elif shape["type"] in seen:
            sign["required"] = shape["required"]
        seen.add(shape["type"])
        choice = {"if": sign, "then": member, "else": choice}
    return {"allOf": [*rules, choice]}


def _tag(shape: Schema) -> tuple[str, str] | None:
    """The field and the value that mark a member of a tagged union."""
    fields = shape.get("properties", {}).items()
    return next(((name, field["enum"][0]) for name, field in fields if len(field.get("enum", ())) == 1), None)


def _explain(error: jsonschema_rs.ValidationError, schema: Schema) -> Iterator[InvalidError]:
    kind: Any = error.kind
    place = list(error.instance_path)
    if kind.name == "required":
        yield InvalidError("is required", field=field_path([*place, kind.value]), code=Code.REQUIRED)
    elif kind.name == "additionalProperties":
        for name in kind.value[:MAX_MISTAKES]:
            field = field_path([*place, name[:80]])
            yield InvalidError("is unknown: check its spelling", field=field, code=Code.UNKNOWN_FIELD)
    else:
        steps: list[Any] = error.schema_path[:-1]
        yield _breach(error, reduce(getitem, steps, schema), field_path(place) or "body")


def _breach(error: jsonschema_rs.ValidationError, rules: Schema, field: str) -> InvalidError:
    """A value's breach of one of its field's `rules`, with the limits on both sides."""
    kind: Any = error.kind
    keyword = str(error.schema_path[-1])
    side = "at least" if keyword.startswith("min") else "at most"
    match keyword:
        case "enum":
            detail = f"must be one of {', '.join(kind.value)}"
            return InvalidError(detail, field=field, code=Code.NOT_A_CHOICE, choices=kind.value)
        case "format" if kind.value == "date":
            return InvalidError("must be a real date, as YYYY-MM-DD", field=field, code=Code.WRONG_FORMAT)
        case "pattern":
            code = Code.MALFORMED_ID if kind.value in (_ID_PATTERN, REFERENCE_PATTERN) else Code.WRONG_FORMAT
            return InvalidError(
                _PATTERN_CURES.get(kind.value, "is not in the form that the contract gives"),
                field=field,
                code=code,
            )
        case "type":
            return InvalidError(
                f"must be of type {' or '.join(kind.value)}", field=field, code=Code.WRONG_TYPE
            )
        case "minimum" | "maximum":
            return InvalidError(
                f"must be {side} {kind.value:,.15g}",
                field=field,
                code=Code.OUT_OF_RANGE,
                minimum=rules.get("minimum"),
                maximum=rules.get("maximum"),
            )
        case _ if (counted := keyword[len("min") :]) in _COUNTED:
            limit = rules[keyword]
            return InvalidError(
                "must not be empty"
                if (side, limit) == ("at least", 1)
                else f"must have {side} {limit:,} {_COUNTED[counted]}",
                field=field,
                code=Code.WRONG_LENGTH,
                minimum=rules.get(f"min{counted}"),
                maximum=rules.get(f"max{counted}"),
            )
    return InvalidError(error.message[:300], field=field, code=Code.WRONG_FORMAT)


def field_path(steps: Iterable[str | int]) -> str:
    """Spell a place in a document as `workloads[0].slo`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")


def is_given(document: Any, path: str) -> bool:
    """Whether a request gives a field, such as `workloads[0].slo`, or leaves it to its default."""
    found = document
    for index, name in re.findall(r"\[(\d+)\]|(\w+)", path):
        if index:
            found = found[int(index)]
        elif not isinstance(found, dict) or (found := found.get(name)) is None:
            return False
    return True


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


def load(document: Any, shape: type[_T], path: Iterable[str | int] = ()) -> _T:
    """Turn a request that has passed its schema into a value, or raise InvalidError if it makes no sense.

    `path` is where the document lies in a larger one.
    """
    try:
        return msgspec.convert(_stated(document), shape, strict=False)
    except msgspec.ValidationError as error:
        detail, _, place = str(error).partition(" - at `$")
        cause = error.__cause__ if isinstance(error.__cause__, InvalidError) else InvalidError(detail)
        field = (field_path(path) + place.rstrip("`") + (f".{cause.field}" if cause.field else "")).lstrip(
            "."
        )
        raise InvalidError(
            cause.detail,
            field=field or "body",
            code=cause.code,
            minimum=cause.minimum,
            maximum=cause.maximum,
            choices=cause.choices,
        ) from error


def _stated(document: Any) -> Any:
    """Drop nulls, which stand for the default, and echoed fields."""
    if isinstance(document, dict):
        return {k: _stated(v) for k, v in document.items() if v is not None and k not in ECHOED}
    if isinstance(document, list):
        return [_stated(item) for item in document]
    return document
