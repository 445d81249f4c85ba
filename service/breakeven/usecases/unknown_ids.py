"""Why a reference finds no record, and which ids its writer may have meant."""

import re
from datetime import date
from difflib import SequenceMatcher
from typing import Any, TypeVar

from sqlalchemy.ext.asyncio import AsyncConnection

from breakeven.catalog.collections import Collection
from breakeven.codes import Code
from breakeven.errors import BreakevenError
from breakeven.store import reads
from breakeven.values import split_reference

_E = TypeVar("_E", bound=BreakevenError)

_SUGGESTIONS = 3
_CANDIDATES = 50
_LEAST_LIKENESS = 0.6
"""The cut-off that difflib uses for close matches."""
_LONGEST_NAME = 128
_MOST_FRAGMENTS = 40


async def absence(
    kind: type[_E],
    connection: AsyncConnection,
    collection: Collection[Any],
    reference: str,
    day: date,
    field: str | None = None,
) -> _E:
    """An error of this kind, which says why the reference finds nothing and what to do."""
    record_id, version = split_reference(reference)
    if await reads.last_version(connection, collection, record_id) is None:
        nearest = await nearest_ids(connection, collection, record_id, day)
        detail = f"there is no {collection.noun} '{record_id}': {advice(collection, nearest)}"
        return kind(detail, field=field, code=Code.UNKNOWN_ID, choices=nearest)
    if version is not None:
        detail = f"{collection.noun} '{record_id}' has no value at version {version}: name another"
        return kind(detail, field=field, code=Code.UNKNOWN_ID)
    return kind(collection.why_not_in_force(record_id, day), field=field, code=Code.UNKNOWN_ID)


def advice(collection: Collection[Any], nearest: list[str]) -> str:
    if not nearest:
        return f"no stored id is like it, so choose from the list of {collection.name}"
    return f"the nearest {'ids are' if len(nearest) > 1 else 'id is'} {', '.join(nearest)}"


async def nearest_ids(
    connection: AsyncConnection, collection: Collection[Any], text: str, day: date
) -> list[str]:
    """The ids in force that are most like a mistyped id, or like a name such as `Qwen/Qwen3-32B`."""
    name = text[:_LONGEST_NAME].casefold().partition("@")[0]
    spellings = {_plain(name), _plain(name.rpartition("/")[2])} - {""}
    fragments = sorted({word[i : i + 2] for word in _plain(name).split("-") for i in range(len(word) - 1)})
    candidates = await reads.ids_sharing(
        connection, collection, fragments[:_MOST_FRAGMENTS], day, _CANDIDATES
    )
    likeness = {each: max(_likeness(spelling, _plain(each)) for spelling in spellings) for each in candidates}
    ranked = sorted(candidates, key=lambda each: (-likeness[each], each))
    return [each for each in ranked[:_SUGGESTIONS] if likeness[each] >= _LEAST_LIKENESS]


def _plain(name: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", name))


def _likeness(typed: str, stored: str) -> float:
    """From 0 to 1. A stored id that holds every typed word is close, however much more it holds."""
    ratio = SequenceMatcher(None, typed, stored).ratio()
    if all(word in stored for word in typed.split("-")):
        return _LEAST_LIKENESS + (1 - _LEAST_LIKENESS) * ratio
    return ratio
