"""Counters, as in an export of a server's metrics. Each row's usage is the rise since the row before.

A title such as `prompt_tokens_total` may also head each period's own usage, so the figures have to decide.
A file whose figures fit both readings is refused.
"""

from dataclasses import replace
from math import nan

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.readers.files.titles import TableColumn
from breakeven.readers.traffic.layout import TOKEN_FIELDS, Arrays, Layout
from breakeven.readers.traffic.mixed_counters import mixes_counters, sums_counters
from breakeven.readers.traffic.times import DAY
from breakeven.readers.traffic.titles import is_cumulative, path_of
from breakeven.values import Notice

_ADDITIVE = ("count", "spend", "total", *TOKEN_FIELDS)
_RISES_FOR_EACH_RESET = 3
_STEPS_SINCE_A_RESET = 3  # A counter that was just reset holds one step's traffic, and steps vary.
_IF_NOT_COUNTERS = "If each row holds only its own usage, title that column `Total input tokens`"


def differenced(arrays: Arrays, layout: Layout, warnings: list[Notice]) -> tuple[Arrays, Layout]:
    """Each row's own usage, if the input's title marks it as a counter and it falls only at a reset."""
    is_declared = is_cumulative(layout.input)
    if not is_marked(layout.input):
        return arrays, layout
    order, is_first = _in_series(arrays)
    values = arrays["input"][order]
    rises, is_reset = _rises(values, is_first)
    rows = {name: array[order] for name, array in arrays.items()}
    counts_up = _counts_up(values, rises[~is_first & ~is_reset], is_reset)
    has_periods = "end" in rows  # A row that says how long it lasts is a period, which may hold growth.
    if mixes_counters(rows, is_reset) or (not (counts_up or has_periods) and sums_counters(rows, is_first)):
        raise InvalidError(
            f"{layout.input.label} seems to mix the running totals of several servers: give each its own "
            f"rows, and name it in an `instance` column. {_IF_NOT_COUNTERS}"
        )
    if not counts_up:
        if is_declared:
            raise InvalidError(
                f"{layout.input.label} is titled as a running total, but it does not keep rising: "
                "send one series at a time, or the usage of each row"
            )
        return arrays, layout
    restarts = is_first | is_reset
    if (
        layout.count
        and not (is_declared or is_marked(layout.count))
        and _may_merely_grow(rows["time"])
        and _counts_along(rows["count"], values, rises, restarts)
    ):
        if has_periods:
            return arrays, layout
        raise InvalidError(
            f"{layout.input.label} and {layout.count.label} keep rising, so they may be running totals or "
            f"traffic that grows. {_IF_NOT_COUNTERS}. If they are running totals, title the requests "
            "`requests_total`"
        )
    for name in rows.keys() & _ADDITIVE:
        column = layout.count if name == "count" else layout.tokens.get(name, (layout.spend,))[0]
        is_counter = is_marked(column) and name != "total"
        if is_counter or _counts_along(rows[name], values, rises, restarts):
            rows[name] = np.where(restarts, rows[name], np.diff(rows[name], prepend=0))
    starts = np.roll(rows["time"], 1)
    if layout.count or len(np.unique((rows["time"] - starts)[~is_first])) == 1:
        if not has_periods:
            rows["time"], rows["end"] = starts, rows["time"]
        layout, kept = replace(layout, is_by_period=True), ~is_first
    else:
        # Each row is a call. The first is one too, unless its total holds calls from before the log.
        kept = (rises > 0) & (rises <= _STEPS_SINCE_A_RESET * rises[~is_first].max())
    detail = (
        f"The rows were read as running totals, since {layout.input.label} is titled like a counter and "
        f"keeps rising. {_IF_NOT_COUNTERS}."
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
    gap in the readings, and so is one with an empty cell.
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
    kept = (is_read | ~has_started) & ~_lacks_a_figure(arrays, order, is_first)
    return order[kept], np.diff(series[by_series][kept], prepend=-1) != 0


def _lacks_a_figure(
    arrays: Arrays, order: NDArray[np.intp], is_first: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The rows whose input rose with no requests or no output, although their series counts those."""
    series = np.cumsum(is_first)
    lacks = np.zeros(len(order), dtype=bool)
    for name in arrays.keys() & ("count", "output"):
        values = arrays[name][order]
        lacks |= (values == 0) & (np.bincount(series, values)[series] > 0)
    return lacks & (_rises(arrays["input"][order], is_first)[0] > 0)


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
