"""Decoding the service's replies into its own Structs."""

from decimal import Decimal
from typing import Any, TypeVar

import click
import msgspec
from msgspec import inspect

_T = TypeVar("_T")

_parse = msgspec.json.Decoder(float_hook=Decimal).decode


def decode(reply: bytes, shape: type[_T]) -> _T:
    try:
        return convert(_parse(reply), shape)
    except msgspec.DecodeError as error:
        detail = f"cannot read the reply ({error}): install the service's release, or use --json"
        raise click.ClickException(detail) from error


def convert(value: Any, shape: type[_T]) -> _T:
    """The Structs refuse unknown fields, so those that the shape does not have are dropped first."""
    return msgspec.convert(_known_part(value, inspect.type_info(shape)), shape)


def _known_part(value: Any, kind: inspect.Type) -> Any:
    match kind, value:
        case inspect.Metadata(), _:
            return _known_part(value, kind.type)
        case inspect.UnionType(), _:
            for member in kind.types:  # at most one of them matches a case below
                value = _known_part(value, member)
        case inspect.CollectionType(), list():
            return [_known_part(item, kind.item_type) for item in value]
        case inspect.DictType(), dict():
            return {key: _known_part(item, kind.value_type) for key, item in value.items()}
        case inspect.StructType(), dict() if value.get(kind.tag_field) == kind.tag:
            tag = {kind.tag_field: kind.tag} if kind.tag_field else {}
            fields = {field.encode_name: field.type for field in kind.fields}
            return tag | {key: _known_part(item, fields[key]) for key, item in value.items() if key in fields}
    return value
