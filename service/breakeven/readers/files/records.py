"""JSON records as a table, with a column for each field. A nested field's title is its path."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from breakeven.readers.files.cell_arrays import Cells
from breakeven.readers.files.sheets import Exact, Grid, NumberedRow, RowBlock, cell_array

Record = dict[str, Any]
Path = tuple[str, ...]

MAX_FIELDS = 100  # at the top, and as many again in nested objects
MAX_LISTS = 20
_MAX_DEPTH = 5
# Objects that only group fields, and add nothing to their meaning.
_GROUPS = (
    "args",
    "config",
    "data",
    "metrics",
    "parameters",
    "params",
    "result",
    "results",
    "stats",
    "summary",
)
# Beside a list, these describe the list itself and none of its records.
_OF_THE_LIST = ("id", "name", "description", "count", "total", "type", "object", "version")


@dataclass(frozen=True, kw_only=True)
class RecordBlock(RowBlock):
    numbers: Sequence[int]
    records: Sequence[Record]
    paths: Sequence[Path]
    shared: Sequence[str] = ()
    """Cells that end every row."""

    @property
    def line_numbers(self) -> Sequence[int]:
        return self.numbers

    def rows(self, only: Container[int] | None = None) -> Iterator[NumberedRow]:
        for number, record in zip(self.numbers, self.records, strict=True):
            if only is None or number in only:
                yield number, [*(_cell(_values([record], path)[0]) for path in self.paths), *self.shared]

    def columns(self, width: int, wanted: Sequence[int]) -> list[Cells] | None:
        if self.shared:
            return None
        return [_column(_values(self.records, self.paths[index])) for index in wanted]


def _values(records: Sequence[Record], path: Path) -> list[Any]:
    values = [record.get(path[0]) for record in records]
    for step in path[1:]:
        values = [value.get(step) if type(value) is dict else None for value in values]
    return values


def _column(values: list[Any]) -> Cells:
    if set(map(type, values)) == {int} and max(map(abs, values)) < 10**30:
        return np.array(list(map(str, values)), dtype=np.bytes_)
    return cell_array(list(map(_cell, values)))


def _cell(value: object) -> str:
    if isinstance(value, float | Decimal | Exact):
        return Exact(value)
    if isinstance(value, str):
        return value.strip()
    if value is None or isinstance(value, dict):  # An object's fields have columns of their own.
        return ""
    return str(value) if isinstance(value, int) else "?"


def paths_of(records: Sequence[Record], is_wanted: Callable[[str], object] = bool) -> list[Path]:
    """The records' own fields, and then the nested ones that are wanted, by their dotted paths.

    An object gets no column, so `time` cannot take the role of its own `time.created`.
    """
    paths = _leaves(records, ())
    return list(
        islice((path for path in paths if len(path) == 1 or is_wanted(".".join(path))), 2 * MAX_FIELDS)
    )


def _leaves(objects: Sequence[Record], parents: Path) -> Iterator[Path]:
    children: dict[str, list[Record]] = defaultdict(list)
    if len(parents) < _MAX_DEPTH and dict in set(map(type, chain.from_iterable(map(dict.values, objects)))):
        for each in objects:
            for name, value in each.items():
                if type(value) is dict:
                    children[name].append(value)
    for name, uses in islice(Counter(chain.from_iterable(objects)).items(), MAX_FIELDS):
        if 2 * len(children.get(name, ())) <= uses:
            yield (*parents, name)
    for name, of_name in islice(children.items(), MAX_FIELDS):
        yield from _leaves(of_name, (*parents, name))


class Listed(NamedTuple):
    """Records under some key of an object, with the plain fields beside them, such as a currency."""

    name: str | None
    records: list[Record]
    beside: Record


def lists_in(wrapper: Record, depth: int = 0) -> Iterator[Listed]:
    beside = _plain_fields(wrapper)
    for name, value in wrapper.items():
        if isinstance(value, list) and _are_records(value):
            yield Listed(name, value, beside)
        elif isinstance(value, dict) and depth < 2:
            for inner in lists_in(value, depth + 1):
                yield Listed(f"{name}.{inner.name}", inner.records, beside | inner.beside)


def _maps_in(wrapper: Record) -> Iterator[Listed]:
    """The object, and each one in it, that maps ids to records. An id is that of a model or of a GPU."""
    beside = _plain_fields(wrapper)
    for name, value in ((None, wrapper), *wrapper.items()):
        if isinstance(value, dict) and _are_records(value.values()):
            yield Listed(name, [{"model": id} | record for id, record in value.items()], beside)


def _are_records(values: Collection[object]) -> bool:
    return bool(values) and all(type(each) is dict for each in values)


def _plain_fields(wrapper: Record) -> Record:
    return {
        name: value
        for name, value in islice(wrapper.items(), MAX_FIELDS)
        if not isinstance(value, dict | list) and name not in _OF_THE_LIST
    }


def grids(values: Sequence[Any], prefix: str) -> list[Grid]:
    """The ways to read a file's top-level values as a table, the likeliest first.

    Records under a key are named by it, as a workbook's sheets are, since other keys may hold more.
    """
    if values and all(type(value) is list for value in values):
        rows = [(number, list(map(_cell, row))) for number, row in enumerate(values, 1)]
        return [Grid(prefix, None, [RowBlock(lines=rows)].__iter__, "record")]
    whole = Listed(None, [value if type(value) is dict else {} for value in values], {})
    wrapper = whole.records[0] if len(values) == 1 else {}
    lists, maps = (list(islice(each(wrapper), MAX_LISTS + 1)) for each in (lists_in, _maps_in))
    has_several = sum(each.name is not None for each in (*lists, *maps)) > 1
    return [_grid(each, prefix, has_several=has_several) for each in (*lists, whole, *maps)]


def _grid(listed: Listed, prefix: str, *, has_several: bool) -> Grid:
    name, records, beside = listed
    if name and has_several:
        prefix = f"{prefix}key {name[:60]!a}, "
    paths = paths_of(records)
    shared = {field: _cell(value) for field, value in beside.items() if (field,) not in paths}
    titles = [".".join(step for step in path if step not in _GROUPS) or path[-1] for path in paths]
    header = RowBlock(lines=[(0, [*titles, *shared])])
    body = RecordBlock(
        numbers=range(1, len(records) + 1), records=records, paths=paths, shared=[*shared.values()]
    )
    return Grid(prefix, None, ([header, body] if paths else []).__iter__, "record", name)
