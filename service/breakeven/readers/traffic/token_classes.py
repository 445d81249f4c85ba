"""A file's classes of tokens as ours, in which the cache is part of the input, and reasoning of the output.

Providers differ on that. A row's total tells if it has one, and otherwise the titles do.

Without a total, Anthropic's and Bedrock's cache, Gemini's thoughts and Langfuse's `usageDetails` are
beside, and so is any class that often exceeds its whole.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.codes import Code
from breakeven.readers.files.titles import TableColumn, key
from breakeven.readers.traffic.layout import Arrays, Layout
from breakeven.readers.traffic.titles import UNCACHED, leaf
from breakeven.values import Notice

_UNCACHED = frozenset(map(key, UNCACHED))
_MOST_MISTYPED = 0.05  # One row in twenty is too many to be typing errors.
_UNEXPLAINED = 0.02  # of the total; rounded figures differ by less


class _Place(IntEnum):
    """Where a part stands, with respect to the column of its whole."""

    UNKNOWN = 0
    INSIDE = 1
    BESIDE = 2
    CERTAINLY_BESIDE = 3


def one_array_for_each_class(layout: Layout, cells: Mapping[str, Sequence[Floats]]) -> Arrays:
    """`cells` has an array for each of the layout's columns of tokens, with NaN for an empty cell.

    `cache_place` and `reasoning_place` say what the titles of each row's filled columns imply.
    """
    arrays: Arrays = {}
    sources = {}
    for name, columns in cells.items():
        if len(columns) == 1:
            arrays[name], sources[name] = np.nan_to_num(columns[0]), np.zeros(len(columns[0]), np.int8)
            continue
        stacked = np.array(columns)
        # An embedding's 0 output tokens count, while a gateway writes 0 under every name that it does
        # not use.
        sources[name] = (~np.isnan(stacked) if name == "output" else np.nan_to_num(stacked) != 0).argmax(
            axis=0
        )
        arrays[name] = np.nan_to_num(np.take_along_axis(stacked, sources[name][None], axis=0)[0])
    arrays.setdefault("output", np.zeros(len(arrays["input"])))
    if "tool_input" in arrays:
        arrays["input"] += arrays.pop("tool_input")
    if "cache_write_5m" in arrays or "cache_write_1h" in arrays:
        by_lifetime = arrays.pop("cache_write_5m", 0) + arrays.get("cache_write_1h", 0)
        arrays["cache_write"] = np.maximum(arrays.get("cache_write", 0), by_lifetime)
    if not (layout.count or layout.is_by_period):
        # A request that does not state its input is damaged, and its cache must not pass for all of it.
        is_stated = ~np.isnan(cells["input"]).all(axis=0)
        for name in arrays.keys() & {"input", "cache_read", "cache_write"}:
            arrays[name] *= is_stated
    if caches := [name for name in cells if name.startswith("cache")]:
        arrays["cache_place"] = _cache_places(layout, caches, sources, arrays)
    if "reasoning" in cells:
        places = np.array(
            [_reasoning_place(layout, column) for column in layout.tokens["reasoning"]], np.int8
        )
        arrays["reasoning_place"] = places[sources["reasoning"]]
    return arrays


def _cache_places(
    layout: Layout, caches: Sequence[str], sources: Mapping[str, NDArray[np.integer]], arrays: Arrays
) -> NDArray[np.int8]:
    """By the title of the row's input or, if that is a plain `input_tokens`, by those of its cache."""
    inputs = layout.tokens["input"]
    places: NDArray[np.int8] = np.array([_place_by_input(column, layout) for column in inputs], np.int8)[
        sources["input"]
    ]
    for must_be_filled in True, False:
        for name in caches:
            by_title = np.array(list(map(_place_by_cache, layout.tokens[name])), np.int8)[sources[name]]
            is_open = (places == _Place.UNKNOWN) & ((arrays.get(name, 0) != 0) | (not must_be_filled))
            places = np.where(is_open, by_title, places)
    return places


def _place_by_input(column: TableColumn, layout: Layout) -> _Place:
    if leaf(column) in _UNCACHED:
        return _Place.CERTAINLY_BESIDE
    has_uncached_part = any(leaf(other) in _UNCACHED for other in layout.tokens["input"])
    if layout.has_whole_input or has_uncached_part or "prompt" in leaf(column) or "total" in column.words:
        return _Place.INSIDE
    return _Place.BESIDE if _is_langfuse(column) else _Place.UNKNOWN


def _place_by_cache(column: TableColumn) -> _Place:
    """OpenAI counts cached tokens inside the input. Anthropic and Bedrock, known by their titles, do not."""
    if any(mark in leaf(column) for mark in ("readinputtoken", "creationinputtoken", "writeinputtokenc")):
        return _Place.BESIDE
    return _Place.INSIDE if "cached" in column.words or "details" in column.words else _Place.UNKNOWN


def _reasoning_place(layout: Layout, column: TableColumn) -> _Place:
    """Gemini, which calls it thoughts, and Langfuse count reasoning beside the output."""
    outputs = layout.tokens.get("output", ())
    is_gemini = "thought" in leaf(column) or (len(outputs) == 1 and "candidates" in outputs[0].words)
    is_langfuse = _is_langfuse(column) or leaf(column) == "outputreasoning"
    return _Place.BESIDE if is_gemini or is_langfuse else _Place.INSIDE


def _is_langfuse(column: TableColumn) -> bool:
    return key(column.title).startswith("usagedetails")


def add_parts_that_stand_apart(arrays: Arrays, layout: Layout) -> list[Notice]:
    """Make `input` and `output` whole, and drop the arrays that told how."""
    none = np.zeros(1)
    cached = arrays.get("cache_read", none) + arrays.get("cache_write", none)
    reasoning, total = arrays.get("reasoning", none), arrays.pop("total", None)
    extra = None if total is None else np.where(total > 0, total - arrays["input"] - arrays["output"], np.nan)
    warnings = []
    if (by_title := arrays.pop("cache_place", None)) is not None:
        is_beside, is_assumed = _stands_apart(cached, arrays["input"], by_title, extra, reasoning)
        arrays["input"] += cached * is_beside
        if is_assumed.any():
            verb = "added to" if is_beside[is_assumed].any() else "part of"
            detail = (
                f"Cached tokens were read as {verb} {layout.input.label}. "
                "Title it `Total input tokens` or `Uncached input tokens` to settle that."
            )
            warnings.append(Notice(code=Code.CACHED_TOKENS_ASSUMED, detail=detail))
    if (by_title := arrays.pop("reasoning_place", None)) is not None:
        is_beside, is_assumed = _stands_apart(reasoning, arrays["output"], by_title, extra, cached)
        arrays["output"] += reasoning * is_beside
        if is_assumed.any():
            detail = (
                f"{layout.tokens['reasoning'][0].label} is often above the output, so it was added to it. "
                "Add a column of total tokens to settle that."
            )
            warnings.append(Notice(code=Code.REASONING_TOKENS_ASSUMED, detail=detail[0].upper() + detail[1:]))
    if total is not None and total.any():
        unexplained = np.maximum(total - arrays["input"] - arrays["output"], 0).sum() / total.sum()
        if unexplained > _UNEXPLAINED:
            detail = (
                f"{unexplained:.0%} of {layout.tokens['total'][0].label} is in neither the input nor the "
                "output, and was left out. If that is reasoning, add it as a column `reasoning_tokens`."
            )
            warnings.append(Notice(code=Code.TOKEN_FIELDS_NOT_READ, detail=detail))
    return warnings


def _stands_apart(
    part: Floats, whole: Floats, by_title: NDArray[np.int8], extra: Floats | None, other_part: Floats
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The rows in which the part stands beside its whole, and those for which that was a guess.

    `extra` is the total less the input and the output: nothing, this part, the other part, or both.
    A total may also leave the cache out, so a part that is often larger than its whole outranks it.
    """
    places = by_title
    if extra is not None:
        is_counted = _equal(extra, part) | _equal(extra, part + other_part)
        is_not_counted = _equal(extra, 0) | _equal(extra, other_part)
        tells = (is_counted != is_not_counted) & (by_title != _Place.CERTAINLY_BESIDE)
        places = np.where(tells, np.where(is_counted, _Place.BESIDE, _Place.INSIDE).astype(np.int8), by_title)
    is_beside, is_assumed = places >= _Place.BESIDE, (places == _Place.UNKNOWN) & (part > 0)
    for title in _Place.UNKNOWN, _Place.INSIDE, _Place.BESIDE:
        rows = (by_title == title) & ~is_beside & (part > 0)
        if np.count_nonzero(rows & (part > whole)) > _MOST_MISTYPED * np.count_nonzero(rows):
            is_beside |= rows
            is_assumed |= rows & (title != _Place.BESIDE)
    return is_beside, is_assumed


def _equal(tokens: Floats, other: Floats | float) -> NDArray[np.bool_]:
    return np.abs(tokens - other) < 0.5
