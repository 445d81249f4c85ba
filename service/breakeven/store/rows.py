"""How a value lies in a row: prices in columns of their own, and everything else as one document."""

from collections.abc import Sequence
from datetime import UTC, date
from decimal import Decimal
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, FromClause, RowMapping, Text, cast, func, literal_column
from sqlalchemy.dialects.postgresql import JSONB

from breakeven.catalog.collections import Collection, V
from breakeven.errors import UnavailableError
from breakeven.values import Versioned

SCHEMA_VERSION = 1
"""Of the JSON in a row. A release that adds or changes a field raises this, and upgrades in `from_row`."""

_STAMP = Versioned.__struct_fields__
_BOOKKEEPING = {*_STAMP, "action", "withdrawn_version", "schema_version", "head", "day"}


def to_row(collection: Collection[V], value: V) -> dict[str, Any]:
    """The value's own columns, without its stamp."""
    fields = msgspec.to_builtins(value, builtin_types=(Decimal, date))
    fields = {name: field for name, field in fields.items() if name not in _STAMP}
    return fields if collection.dated else {"body": fields}


def columns(table: FromClause) -> Sequence[ColumnElement[Any]]:
    """What `from_row` needs. A document comes as text, so that it is parsed once."""
    return [cast(column, Text).label("body") if column.name == "body" else column for column in table.c]


def from_row(collection: Collection[V], row: RowMapping) -> V:
    if row["schema_version"] > SCHEMA_VERSION:
        raise UnavailableError(f"{collection.noun} {row['id']} was written by a newer release: upgrade")
    value: V
    if collection.dated:
        # SQLAlchemy's column names are of a subclass of str, which msgspec refuses.
        fields = {
            str(name): cell for name, cell in row.items() if cell is not None and name not in _BOOKKEEPING
        }
        value = msgspec.convert(fields, collection.shape)
    else:
        value = msgspec.json.decode(row["body"], type=collection.shape)
    stamp = {name: row[name] for name in _STAMP} | {"written_at": row["written_at"].astimezone(UTC)}
    return msgspec.structs.replace(value, **stamp)


def words_of(collection: Collection[V], value: V) -> list[str]:
    """The texts that a filter or a search could find a value by, for `heads.words`."""
    config = value.__struct_config__
    fields = msgspec.structs.asdict(value) | {config.tag_field: config.tag}
    texts = (fields[name] for name in ("id", *collection.searched, *collection.filters))
    return [text.casefold() for text in texts if isinstance(text, str)]


def text_of(collection: Collection[Any], table: FromClause, field: str) -> ColumnElement[str]:
    """A field as SQL text. A reference gives its id, without the version."""
    found: ColumnElement[Any]
    if field == "id" or collection.dated:
        found = table.c[field]
        if isinstance(found.type, JSONB):
            found = found.op("#>>", return_type=Text)(literal_column("'{}'"))
    else:
        found = table.c.body[field].astext
    return func.split_part(found, "@", 1) if field in collection.links else found
