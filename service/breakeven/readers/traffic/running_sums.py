"""Running sums that a log keeps beside each call's own usage. They are left out."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, permutations
from math import nan

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.errors import InvalidError
from breakeven.readers.files.table import Row, Table
from breakeven.readers.files.titles import TableColumn
from breakeven.readers.traffic.layout import Layout
from breakeven.readers.traffic.titles import is_cumulative, path_of

_SAMPLED_ROWS = 200
_MOST_ROWS = 0.9  # of those that could show a running sum; a log may lose or garble a few


def titles_in(table: Table, layout: Layout) -> set[str]:
    """The titles of the columns that the first rows show to be running sums of others.

    The input and the output must both show it, since a conversation's prompt is the running sum of its
    uncached tokens.
    """
    tokens = layout.tokens
    if len(tokens["input"]) < 2 and "total" not in tokens:
        return set()
    rows = list(islice(table.rows(table.sheet.rows()), _SAMPLED_ROWS))
    values = {column: _sample(rows, column) for columns in tokens.values() for column in columns}
    pairs = {
        name: [(a, b) for a, b in permutations(columns, 2) if _is_running_sum(values[a], values[b])]
        for name, columns in tokens.items()
    }
    if pairs["input"] and ("output" not in pairs or pairs["output"]):
        sums = {column.title for found in pairs.values() for column, _ in found}
        running, own = (path_of(column)[:-1] for column in pairs["input"][0])
        # A class that is 0 in the first rows shows nothing, but it stands in the same object.
        return sums | {
            column.title for column in table.header if own != running == path_of(column)[:-1] != []
        }
    used = sum(values[tokens[name][0]] for name in ("input", "output") if name in tokens)
    return {column.title for column in tokens.get("total", ()) if _is_running_sum(values[column], used)}


def _sample(rows: Sequence[Row], column: TableColumn) -> Floats:
    values = np.full(len(rows), nan)
    for index, row in enumerate(rows):
        with suppress(InvalidError):
            values[index] = row.number(column, whole=True)
    return values


def _is_running_sum(sums: Floats, parts: Floats | int) -> bool:
    """Whether a sum less its part is another row's sum, which holds in any order and across sessions."""
    before = sums - parts
    later = before[before != 0]
    later = later[~np.isnan(later)]
    return len(later) > 0 and np.isin(later, sums[sums > 0]).sum() >= max(1, _MOST_ROWS * len(later) - 1)


def without_columns(layout: Layout, titles: set[str]) -> Layout:
    """The layout without these running sums, or those that say so beside a plain column.

    The running sum of the input stays as `running_input`, which tells a repeated row from a new call.
    """
    if not is_cumulative(layout.input):
        every = (*(each for columns in layout.tokens.values() for each in columns), *layout.unread)
        titles = titles | {column.title for column in every if is_cumulative(column)}
    tokens = {
        name: tuple(c for c in columns if c.title not in titles) for name, columns in layout.tokens.items()
    }
    if not titles or not tokens["input"]:
        return layout
    tokens["running_input"] = tuple(column for column in layout.tokens["input"] if column.title in titles)[:1]
    return replace(
        layout,
        tokens={name: columns for name, columns in tokens.items() if columns},
        unread=tuple(column for column in layout.unread if column.title not in titles),
        spend=None if layout.spend and layout.spend.title in titles else layout.spend,
    )


def advancing_rows(running: Floats) -> NDArray[np.bool_]:
    """All but the rows that leave the running sum where it was, which only repeat the last call's usage."""
    return np.asarray((np.diff(running, prepend=0) != 0) | (running == 0))
