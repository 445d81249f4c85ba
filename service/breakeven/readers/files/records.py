"""JSON records as a table, with a column for each field. A nested field's title is its path."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from typing import Any

import numpy as np

from breakeven.readers.files.cell_arrays import Cells
from breakeven.readers.files.sheets import Exact, Grid, NumberedRow, RowBlock, cell_array

Record = dict[str, Any]
Path = tuple[str, ...]

MAX_FIELDS = 100  # at the top, and as many again in nested objects
_MAX_DEPTH = 5
_MAX_LISTS = 10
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


def lists_in(wrapper: Record, depth: int = 0) -> Iterator[tuple[list[Record], Record]]:
    """Each list of records under some key, with the plain fields beside it, such as a currency."""
    beside = {
        name: value
        for name, value in islice(wrapper.items(), MAX_FIELDS)
        if not isinstance(value, dict | list) and name not in _OF_THE_LIST
    }
    for value in wrapper.values():
        if isinstance(value, list) and value and all(type(each) is dict for each in value):
            yield value, beside
        elif isinstance(value, dict) and depth < 2:
            yield from ((records, beside | nearer) for records, nearer in lists_in(value, depth + 1))


def grids(values: Sequence[Any], prefix: str) -> list[Grid]:
    """The ways to read a file's top-level values as a table, the likeliest first."""
    if values and all(type(value) is list for value in values):
        rows = [(number, list(map(_cell, row))) for number, row in enumerate(values, 1)]
        return [Grid(prefix, None, [RowBlock(lines=rows)].__iter__, "record")]
    records = [value if type(value) is dict else {} for value in values]
    listed = islice(lists_in(records[0]), _MAX_LISTS) if len(records) == 1 else ()
    return [_grid(each, beside, prefix) for each, beside in (*listed, (records, {}))]


def _grid(records: Sequence[Record], beside: Record, prefix: str) -> Grid:
    paths = paths_of(records)
    shared = {name: _cell(value) for name, value in beside.items() if (name,) not in paths}
    titles = [".".join(step for step in path if step not in _GROUPS) or path[-1] for path in paths]
    header = RowBlock(lines=[(0, [*titles, *shared])])
    body = RecordBlock(
        numbers=range(1, len(records) + 1), records=records, paths=paths, shared=[*shared.values()]
    )
    return Grid(prefix, None, ([header, body] if paths else []).__iter__, "record")
