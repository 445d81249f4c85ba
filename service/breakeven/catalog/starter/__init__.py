"""The records that a new database starts with, read from the TOML files beside this module.

A file is a list of groups. A group's `records` maps ids to fields, and its other keys are fields
that all those records share. One id in two groups is two entries of a price's timeline.
A file may end with `aliases`, which tell imports the names of its records and are never stored.
"""

import tomllib
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

import msgspec

from breakeven.catalog.collections import COLLECTIONS, DEPLOYMENTS, SCENARIOS
from breakeven.values import Record

STARTER_EDITION = 2
"""It rises whenever a record changes, so that a database can tell that it holds an older set."""

_T = TypeVar("_T")
_POINT_COLUMNS = ("input_tokens", "output_tokens", "concurrency", "ttft_ms", "tpot_ms")


def starter_records() -> dict[str, tuple[Record, ...]]:
    """Each collection's records. A collection comes after those that it refers to."""
    return {name: _records(name) for name in COLLECTIONS if name not in (SCENARIOS.name, DEPLOYMENTS.name)}


def starter_ids(collection: str) -> list[str]:
    return [record_id for group in _read(collection)["group"] for record_id in group["records"]]


def starter_aliases(collection: str, shape: type[_T]) -> dict[str, _T]:
    """The file's `aliases`, by the id that each stands for."""
    aliases = _read(collection)["aliases"]
    return {record_id: msgspec.convert(alias, shape) for record_id, alias in aliases.items()}


def _read(collection: str) -> dict[str, Any]:
    text = (files(__name__) / f"{collection}.toml").read_text(encoding="utf-8")
    return tomllib.loads(text, parse_float=Decimal)


@cache
def _records(collection: str) -> tuple[Record, ...]:
    return tuple(
        msgspec.convert(fields, COLLECTIONS[collection].shape)
        for group in _read(collection)["group"]
        for fields in _expand(group)
    )


def _expand(group: dict[str, Any]) -> Iterator[dict[str, Any]]:
    shared = {key: value for key, value in group.items() if key != "records"}
    for record_id, own in group["records"].items():
        fields = shared | own | {"id": record_id}
        if "notes" in shared and "notes" in own:
            fields["notes"] = f"{shared['notes']} {own['notes']}"
        if rows := fields.pop("points", None):
            points = [dict(zip(_POINT_COLUMNS, row, strict=True)) for row in rows]
            fields["curve"] = {"type": "measured", "points": points}
        yield fields
