"""Running totals, which are not the usage of their own row.

A log may have them beside each call's own usage, and they are then left out. An export of a server's metrics
has only them, and each row's usage is then the rise since the row before.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, permutations
from math import nan

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.readers.files.table import Row, Table
from breakeven.readers.files.titles import TableColumn
from breakeven.readers.traffic.layout import TOKEN_FIELDS, Arrays, Layout
from breakeven.readers.traffic.times import DAY
from breakeven.readers.traffic.titles import is_cumulative, path_of
from breakeven.values import Notice

_SAMPLED_ROWS = 200
_MOST_ROWS = 0.9  # of those that could show a running sum; a log may lose or garble a few
_ADDITIVE = ("count", "spend", "total", *TOKEN_FIELDS)
_RISES_FOR_EACH_RESET = 3
_STEPS_SINCE_A_RESET = 3  # A counter that was just reset holds one step's traffic, and steps vary.


def running_sums(table: Table, layout: Layout) -> set[str]:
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


def differenced(arrays: Arrays, layout: Layout, warnings: list[Notice]) -> tuple[Arrays, Layout]:
    """Each row's own usage, if the input's title marks it as a counter and it falls only at a reset."""
    is_declared = is_cumulative(layout.input)
    if not is_marked(layout.input):
        return arrays, layout
    order, is_first = _in_series(arrays)
    values = arrays["input"][order]
    rises, is_reset = _rises(values, is_first)
    if not _counts_up(values, rises[~is_first & ~is_reset], is_reset):
        if is_declared:
            raise InvalidError(
                f"{layout.input.label} is titled as a running total, but it does not keep rising: "
                "send one series at a time, or the usage of each row"
            )
        return arrays, layout
    rows = {name: array[order] for name, array in arrays.items()}
    restarts = is_first | is_reset
    has_plain_count = layout.count and not (is_declared or is_marked(layout.count))
    if (
        has_plain_count
        and _may_merely_grow(rows["time"])
        and _counts_along(rows["count"], values, rises, restarts)
    ):
        return arrays, layout
    for name in rows.keys() & _ADDITIVE:
        column = layout.count if name == "count" else layout.tokens.get(name, (layout.spend,))[0]
        is_counter = is_marked(column) and name != "total"
        if is_counter or _counts_along(rows[name], values, rises, restarts):
            rows[name] = np.where(restarts, rows[name], np.diff(rows[name], prepend=0))
    starts = np.roll(rows["time"], 1)
    if layout.count or len(np.unique((rows["time"] - starts)[~is_first])) == 1:
        if "end" not in rows:
            rows["time"], rows["end"] = starts, rows["time"]
        layout, kept = replace(layout, is_by_period=True), ~is_first
    else:
        # Each row is a call. The first is one too, unless its total holds calls from before the log.
        kept = (rises > 0) & (rises <= _STEPS_SINCE_A_RESET * rises[~is_first].max())
    detail = (
        f"The rows were read as running totals, since {layout.input.label} is titled like a counter and "
        "keeps rising. If each row holds only its own usage, title it `Total input tokens`."
    )
    warnings += [] if is_declared else [Notice(code=Code.RUNNING_TOTALS_ASSUMED, detail=detail)]
    return {name: array[kept] for name, array in rows.items()}, layout


def is_marked(column: TableColumn | None) -> bool:
    """Prometheus ends a counter's name in `_total`. `Total input tokens` only sums one period's requests."""
    return column is not None and (is_cumulative(column) or path_of(column)[-1].lower().endswith("total"))


def _may_merely_grow(times: Floats) -> bool:
    """Traffic can rise once, or from each day to the next. It does not rise all through the day and night."""
    steps = np.diff(np.unique(times[~np.isnan(times)]))
    return len(steps) < 2 or bool(np.median(steps) >= DAY)


def _in_series(arrays: Arrays) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The rows series by series in time order, and which of them start a series.

    Each model, team and named server has a series. Rows that share all these and a time are taken for those
    of several servers, in the same order each time. A reading of nothing, once a counter has started, is a
    gap in the readings.
    """
    order = np.lexsort((arrays["time"], arrays["origin"]))
    is_new = (np.diff(arrays["time"][order], prepend=nan) != 0) | (
        np.diff(arrays["origin"][order], prepend=-1) != 0
    )
    places = np.arange(len(order))
    server = places - np.maximum.accumulate(places * is_new)
    series = arrays["origin"][order].astype(np.int64) * len(order) + server
    by_series = np.argsort(series, kind="stable")
    order, is_first = order[by_series], np.diff(series[by_series], prepend=-1) != 0
    is_read = arrays["input"][order] > 0
    has_started = np.maximum.accumulate(np.where(is_read, places, -1)) >= np.maximum.accumulate(
        places * is_first
    )
    kept = is_read | ~has_started
    return order[kept], is_first[kept]


def _rises(values: Floats, is_first: NDArray[np.bool_]) -> tuple[Floats, NDArray[np.bool_]]:
    """What each row added, and whether the counter fell there. After a fall it has counted from 0."""
    steps = np.diff(values, prepend=0)
    is_reset = (steps < 0) & ~is_first
    return np.where(is_first | is_reset, values, steps), is_reset


def _counts_up(values: Floats, steps: Floats, is_reset: NDArray[np.bool_]) -> bool:
    """Whether falls are rare, and each goes back to about nothing. Plain traffic falls often, and less."""
    steps = steps[steps > 0]
    if len(steps) < max(1, _RISES_FOR_EACH_RESET * is_reset.sum()):
        return False
    return bool((values[is_reset] <= _STEPS_SINCE_A_RESET * np.quantile(steps, 0.75)).all())


def _counts_along(values: Floats, totals: Floats, rises: Floats, restarts: NDArray[np.bool_]) -> bool:
    """Whether another column is a counter too: it never falls between resets, and keeps in better proportion
    to the input's totals than to their rises."""
    if (np.diff(values, prepend=0)[~restarts] < 0).any():
        return False
    telling = ~restarts & (values > 0) & (rises > 0)
    to_totals, to_rises = (np.log(each[telling] / values[telling]) for each in (totals, rises))
    return not telling.any() or bool(to_totals.std() <= to_rises.std())
