"""What the headings and labels above a table of rents say of all its rows: the GPU, and the terms."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from breakeven.readers.files.table import Table
from breakeven.readers.prices.gpu_counts import gpu_named_in
from breakeven.readers.prices.units import Unit, unit_of

_MAX_LENGTH = 200
_DENIES_SPOT = re.compile(r"\b(?:no|non|not|without|excluding)\W+spot", re.IGNORECASE)


class Caption(NamedTuple):
    gpu: str | None
    terms: Unit
    doubtful_heading: str | None
    """One that mentions spot among other words, where nothing else states the billing."""


def captions_of(tables: Sequence[Table]) -> Iterator[Caption]:
    """Each table's caption, given the tables of a file in their order.

    A Markdown heading holds until the next of its own level or a higher one. A plain line holds until the
    next heading, but the one right above a table gives way to the next table's own lines. What stands above
    the first heading holds throughout. Headings in a row count as one, since they may be a file's comments.
    """
    preface: list[str] = []
    lines: list[str] = []
    for before, table in zip((None, *tables), tables, strict=False):
        follows = before and before.sheet.name == table.sheet.name and before.first_line < table.first_line
        own = table.titles_below(before.first_line) if before and follows else table.titles_above
        if not follows:
            first_heading = next((n for n, line in enumerate(own) if _level(line)), 0)
            preface, own, lines = own[:first_heading], own[first_heading:], []
        elif own and lines and not _level(lines[-1]):
            lines.pop()
        for above, line in pairwise(("", *own)):
            if (level := _level(line)) and level != _level(above):
                lines = [each for each in lines if 0 < _level(each) < level]
            lines.append(line)
        yield _caption((preface + lines)[::-1], table.sheet.name or "")


def _caption(nearest_first: Sequence[str], sheet_name: str) -> Caption:
    """A label names only a GPU or terms, as `H100 spot prices` does. Prose states no terms."""
    headings = [line for line in nearest_first if _level(line)]
    lines = [*nearest_first, sheet_name]
    labels = map(_said, filter(_is_label, lines))
    terms = next((said for said in labels if said.billing or said.term_months), Unit())
    doubtful = (
        line
        for line in (*headings, sheet_name)
        if _said(line).billing == "spot" and not _DENIES_SPOT.search(line)
    )
    return Caption(
        _gpu([line for line in lines if not headings or _level(line) or _is_label(line)]),
        terms if terms.billing != "owned" else Unit(),
        None if terms.billing or terms.term_months else next(doubtful, None),
    )


def _gpu(nearest_first: Sequence[str]) -> str | None:
    """A line that is no label may name a GPU that is not known here, so the search stops at it."""
    for line in nearest_first:
        if (gpu := gpu_named_in(line)) or not _is_label(line):
            return gpu
    return None


def _level(line: str) -> int:
    """Of a Markdown heading. Any other line has 0."""
    return len(line) - len(line.lstrip("#"))


def _said(line: str) -> Unit:
    return unit_of(line[:_MAX_LENGTH].strip("# ").replace(gpu_named_in(line) or "", ""))


def _is_label(line: str) -> bool:
    return set(_said(line).rest) <= {"instances", "servers"}
