"""Finds a refused request's other mistakes, so that its sender can correct them all at once."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from itertools import islice
from typing import Any

from litestar.types import Scope
from msgspec import inspect
from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.api.problems import status_of
from breakeven.catalog import collections
from breakeven.catalog.collections import COLLECTIONS, Collection
from breakeven.codes import Code
from breakeven.errors import BreakevenError, InvalidError, UnavailableError
from breakeven.schemas import ECHOED, MAX_MISTAKES, REFERENCE_PATTERN, field_path, load
from breakeven.store import reads
from breakeven.usecases.unknown_ids import absence, advice, nearest_ids
from breakeven.values import split_reference

_Path = tuple[str | int, ...]

_MAX_LOOKUPS = 250
_MAX_SEARCHES = 10
"""Nearest ids are looked for this many times in one request, since each search reads every id."""
_TARGETS: Mapping[str, Collection[Any]] = {
    "accelerator": collections.ACCELERATORS,
    "accelerators": collections.ACCELERATORS,
    "current_price": collections.HOSTED_PRICES,
    "deployment": collections.DEPLOYMENTS,
    "hardware": collections.HARDWARE_PRICES,
    "instead_of": collections.HOSTED_PRICES,
    "model": collections.MODELS,
    "peak_hardware": collections.HARDWARE_PRICES,
    "price": collections.HOSTED_PRICES,
    "profile": collections.PROFILES,
    "scenario": collections.SCENARIOS,
    "workload": collections.WORKLOADS,
    "workloads": collections.WORKLOADS,
}
"""Where a reference points, by the name of its field."""

_type_info = cache(inspect.type_info)


@dataclass
class Sent:
    """What a caller whose key was accepted sent."""

    parameters: Mapping[str, str]
    document: Any = None
    """Its JSON body, unless that is too large to look through."""


async def find_all_mistakes(error: Exception, scope: Scope) -> None:
    """Leave them in the request's state, for `problem_response`. The error's own mistake stays first."""
    sent: Sent | None = scope["state"].get("sent")
    if sent is None or not isinstance(error, BreakevenError) or status_of(error) not in (400, 422):
        return
    mistakes = [error, *error.others]
    document, shape = _body(scope, sent.document, status_of(error))
    parts = list(_parts(_type_info(shape), document, ())) if shape else []
    for path, kind, value in parts:
        # At the limit, some parts may not have been checked against the contract.
        if len(mistakes) >= MAX_MISTAKES:
            break
        if isinstance(kind, inspect.StructType) and path and not _holds_one_of(path, mistakes):
            mistakes += _nonsense(path, kind, value)
    references = {
        field_path(path): (target, value)
        for path, kind, value in parts
        if isinstance(kind, inspect.StrType) and (target := _TARGETS.get(_last_name(path)))
    }
    malformed = {mistake.field for mistake in mistakes if mistake.code is Code.MALFORMED_ID}
    for name, text in sent.parameters.items():
        if name in malformed and (target := _target_of_parameter(scope, name)):
            references[name] = target, text
    if references:
        with suppress(UnavailableError):
            async with scope["app"].state["worker"].database.snapshot() as connection:
                await _check_references(connection, references, mistakes, datetime.now(UTC).date())
    scope["state"]["mistakes"] = mistakes[:MAX_MISTAKES]


def _body(scope: Scope, document: Any, status: int) -> tuple[Any, Any]:
    """The document that the error's field is a path into, and its shape."""
    handler: Any = scope["route_handler"]
    if data := handler.parsed_fn_signature.parameters.get("data"):
        return document, data.annotation
    if not (isinstance(document, dict) and (shapes := handler.opt.get("body"))):
        return None, None
    if "request" not in document:
        return document, shapes[0]
    # A saved comparison is checked against the contract whole, and then computed from its request alone.
    return (document, shapes[1]) if status == 400 else (document["request"], shapes[0])


def _parts(kind: inspect.Type, value: Any, path: _Path) -> Iterator[tuple[_Path, inspect.Type, Any]]:
    """Each reference and each object in a document, inner ones first. What has the wrong type is left out."""
    match kind:
        case inspect.Metadata():
            yield from _parts(kind.type, value, path)
        case inspect.UnionType():
            for member in kind.types:
                yield from _parts(member, value, path)
        case inspect.CollectionType() if isinstance(value, list):
            for index, item in enumerate(value):
                yield from _parts(kind.item_type, item, (*path, index))
        case inspect.StructType() if isinstance(value, dict) and value.get(kind.tag_field) == kind.tag:
            for field in kind.fields:
                if field.encode_name in value and field.name not in ECHOED:
                    yield from _parts(field.type, value[field.encode_name], (*path, field.encode_name))
            yield path, kind, value
        case inspect.StrType() if isinstance(value, str) and kind.pattern == REFERENCE_PATTERN:
            yield path, kind, value


def _last_name(path: _Path) -> str:
    return next(step for step in reversed(path) if isinstance(step, str))


def _holds_one_of(path: _Path, mistakes: list[BreakevenError]) -> bool:
    place = field_path(path)
    return any(f"{mistake.field}.".startswith((f"{place}.", f"{place}[")) for mistake in mistakes)


def _nonsense(path: _Path, kind: inspect.StructType, value: Any) -> Iterator[InvalidError]:
    """The breach of a rule that spans an object's fields, if there is one."""
    try:
        load(value, kind.cls, path)
    except InvalidError as error:
        yield error
    except RecursionError:
        return


def _target_of_parameter(scope: Any, name: str) -> Collection[Any] | None:
    if name != "id":
        return _TARGETS.get(name)
    # A PUT and an import may name a new id, which should not be like a stored one.
    return None if scope["method"] == "PUT" else COLLECTIONS.get(scope["path"].split("/")[2])


async def _check_references(
    connection: AsyncConnection,
    references: Mapping[str, tuple[Collection[Any], str]],
    mistakes: list[BreakevenError],
    today: date,
) -> None:
    """Add each unknown id to the mistakes, and give each malformed one its nearest ids."""
    places = {mistake.field: place for place, mistake in enumerate(mistakes)}
    searches = 0
    for field, (collection, text) in islice(references.items(), _MAX_LOOKUPS):
        if searches == _MAX_SEARCHES:
            return
        if field in places and mistakes[places[field]].code is Code.MALFORMED_ID:
            nearest = await nearest_ids(connection, collection, text, today)
            detail = f"is not an id: {advice(collection, nearest)}"
            mistakes[places[field]] = InvalidError(
                detail, field=field, code=Code.MALFORMED_ID, choices=nearest
            )
            searches += 1
        elif (
            field not in places
            and re.fullmatch(REFERENCE_PATTERN, text)
            and await reads.last_version(connection, collection, split_reference(text)[0]) is None
        ):
            mistakes.append(await absence(InvalidError, connection, collection, text, today, field))
            searches += 1
