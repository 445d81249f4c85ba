"""The edits that lead from one request to another. The items of a list are matched by name, not by place."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from breakeven.catalog.requests import ComparisonRequest
from breakeven.values import split_reference

Path = tuple[str | int, ...]


class Edit(NamedTuple):
    """A value that is missing on one side is None there."""

    path: Path
    """In the later request or, for an item that was removed, in the earlier one."""
    before: Any
    after: Any


def edits(before: ComparisonRequest, after: ComparisonRequest) -> Iterator[Edit]:
    """The date and the currency are left out, since the answers state them."""
    requests = (replace(each, as_of=None, currency="USD") for each in (before, after))
    old, new = (msgspec.to_builtins(each, builtin_types=(Decimal,)) for each in requests)
    return _differences((), old, new)


def _differences(path: Path, before: Any, after: Any) -> Iterator[Edit]:
    """The smallest parts that differ. A list of plain values, such as a shape, is one part."""
    if before == after or (Decimal in (type(before), type(after)) and _is_same_number(before, after)):
        return
    if path and str(path[-1]).endswith("_overrides"):
        before, after = before or {}, after or {}
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences((*path, key), before.get(key), after.get(key))
    elif isinstance(before, tuple) and isinstance(after, tuple) and _has_items(path, before + after):
        matches = _matched(before, after)
        for old, new in matches.items():
            if new is None:
                yield Edit((*path, old), before[old], None)
            else:
                yield from _differences((*path, new), before[old], after[new])
        yield from (Edit((*path, i), None, item) for i, item in enumerate(after) if i not in matches.values())
    else:
        yield Edit(path, before, after)


def _is_same_number(*values: Any) -> bool:
    """A default may be a float where a stated value is a Decimal."""
    return len({Decimal(str(each)) if isinstance(each, float) else each for each in values}) == 1


def _has_items(path: Path, values: Sequence[Any]) -> bool:
    """A profile's measurements have no names, and may run to thousands, so they are one part."""
    return path == ("workloads",) or (path[-1] != "points" and all(isinstance(v, dict) for v in values))


def _matched(before: Sequence[Any], after: Sequence[Any]) -> dict[int, int | None]:
    """For each earlier item, the index of the later one that it became. The surest matches are made first."""
    rules: list[Callable[[Any, Any], bool]] = [
        lambda old, new: old == new,
        lambda old, new: _name(old) is not None and _name(old) == _name(new),
        lambda old, new: _differing_keys(old, new) == {"name"},
        lambda old, new: _name(old) is None and _name(new) is None,
    ]
    matches: dict[int, int | None] = dict.fromkeys(range(len(before)))
    free = set(range(len(after)))
    for is_same in rules:
        left = [old for old, new in matches.items() if new is None]
        pairs = [(old, new) for old in left for new in sorted(free) if is_same(before[old], after[new])]
        for old, new in sorted(pairs, key=lambda pair: len(_differing_keys(before[pair[0]], after[pair[1]]))):
            if matches[old] is None and new in free:
                matches[old] = new
                free.remove(new)
    return matches


def _name(item: Any) -> str | None:
    """An API that has no name is known by its stored price."""
    if isinstance(item, str):
        return split_reference(item)[0]
    price = item.get("price")
    return item.get("id") or item.get("name") or (_name(price) if isinstance(price, str) else None)


def _differing_keys(before: Any, after: Any) -> set[str]:
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return set()
    return {key for key in before | after if before.get(key) != after.get(key)}
