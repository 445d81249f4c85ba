"""Where one table ends and the next begins, on a page that someone wrote or that a tool printed."""

import re
from collections.abc import Callable, Iterator, Sequence

from breakeven.readers.files.sheets import Grid, NumberedRow
from breakeven.readers.files.table import RULE

_MAX_TYPED_CELLS = 100_000  # A larger sheet is an export, and holds one table.
_MAX_PAGE_TITLES = 20
_FIGURE = re.compile(r"\W{0,3}[0-9][0-9.,]*\s?\S{0,8}")


def upright_parts(sheet: Grid, header_line: int, is_header: Callable[[list[str]], bool]) -> list[Grid]:
    """The sheet, cut above each further header that a blank line or prose parts from the table before it.

    Each part starts with what stands above the first header, since that may give the units of all.
    """
    rows = _typed_rows(sheet)
    above = [row for row in rows if row[0] < header_line]
    parts = [above.copy()]
    prose: list[NumberedRow] = []
    last_line, width = header_line, 0
    for line, cells in rows[len(above) :]:
        if width and not _is_rule(cells) and (sum(map(bool, cells)) == 1 or 2 * len(cells) <= width):
            prose.append((line, cells))
            continue
        if width and _is_rule(cells):
            last_line += line == last_line + 1
            continue
        if line > last_line + 1 and not any(map(_FIGURE.fullmatch, cells)) and is_header(cells):
            parts.append([row for row in above[:_MAX_PAGE_TITLES] if sum(map(bool, row[1])) == 1])
        parts[-1] += [*prose, (line, cells)]
        prose, last_line, width = [], line, len(cells)
    parts[-1] += prose
    return [sheet.with_rows(part) for part in parts] if len(parts) > 1 else [sheet]


def turned_parts(sheet: Grid) -> Iterator[Grid]:
    """Each list of keys and values on the sheet, turned so that its keys are a header.

    A list ends where its first key comes again. In a drawn box or in Markdown, any other line ends it too.
    """
    part: list[NumberedRow] = []
    last_line = 0
    for line, cells in _typed_rows(sheet):
        is_listed = sum(map(bool, cells)) > 1 and not _is_rule(cells)
        is_prose = len(cells) == 1 and not _is_rule(cells)
        is_interrupted = sheet.delimiter == "|" and (line > last_line + 1 or is_prose)
        if part and (is_interrupted or (is_listed and _key(cells) == _key(part[0][1]))):
            yield _turned(sheet, part)
            part = []
        part += [(line, cells)] if is_listed else []
        last_line = line
    if part:
        yield _turned(sheet, part)


def _turned(sheet: Grid, rows: Sequence[NumberedRow]) -> Grid:
    """The keys come first, also where they were typed after their values."""
    if 2 * sum(bool(_FIGURE.fullmatch(_key(cells))) for _, cells in rows) > len(rows):
        rows = [(line, cells[::-1]) for line, cells in rows]
    return sheet.with_rows(rows).transposed()


def _typed_rows(sheet: Grid) -> list[NumberedRow]:
    """All the rows, or none if there are too many to have been typed."""
    rows, cells = [], 0
    for row in sheet.rows():
        rows.append(row)
        if (cells := cells + len(row[1])) > _MAX_TYPED_CELLS:
            return []
    return rows


def _is_rule(cells: Sequence[str]) -> bool:
    return RULE.fullmatch("".join(cells)) is not None


def _key(cells: Sequence[str]) -> str:
    return next(filter(None, cells), "")
