"""A table's row of titles, and finding the columns that a tool is known to write."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest

from breakeven.readers.files.titles import (
    MAX_TITLE,
    Match,
    TableColumn,
    Vocabulary,
    best_column,
    by_role,
    words,
)

_STATISTIC = re.compile(r"mean|avg|average|median|min|max|std|p[0-9.]+", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[]?(?:[mμµun]?s|sec|seconds|milliseconds|min|h|t|tok|tokens|tps|req|requests|rps|qps|count|n|users|gpus?"
    r"|utc|usd|eur|gbp|[$€£%#-])(?: ?(?:/|per) ?[\w ]{1,20}){0,2}[)\]]?",
    re.IGNORECASE,
)


def join_rows(titles: Sequence[str], below: Sequence[str]) -> list[str] | None:
    """The titles of a header whose second row holds units or statistics, or None if it holds anything else.

    A title over several statistics, as in a merged cell, goes to each of them.
    """
    if not any(below) or not all(
        _UNIT.fullmatch(cell) or _STATISTIC.fullmatch(cell) for cell in below if cell
    ):
        return None
    joined, spanning = [], ""
    for title, cell in zip_longest(titles, below, fillvalue=""):
        spanning = title or spanning
        if _STATISTIC.fullmatch(cell):
            joined.append(f"{spanning} {cell}")
        else:
            is_news = title and not set(words(cell)) <= set(words(title))
            joined.append(f"{title} ({cell.strip('()[]')})" if is_news else title)
    return joined


class Header:
    def __init__(self, titles: Sequence[str]) -> None:
        self.width = len(titles)
        self._columns = [
            TableColumn(index, unicodedata.normalize("NFKC", title[:MAX_TITLE]))
            for index, title in enumerate(titles)
            if title
        ]
        self._matches: dict[tuple[str, ...], list[Match]] = {}

    def __iter__(self) -> Iterator[TableColumn]:
        return iter(self._columns)

    def has(self, *titles: str) -> bool:
        """Whether a column has any of these titles, with or without brackets after it."""
        return bool(self._ranked(titles))

    def find(self, *titles: str) -> TableColumn | None:
        """The column with the first of these titles. The caller must heed any unit in its brackets."""
        return best_column(self._ranked(titles))

    def _ranked(self, titles: tuple[str, ...]) -> list[Match]:
        if titles not in self._matches:
            self._matches[titles] = by_role(_vocabulary_of(titles).matches(self))["wanted"]
        return self._matches[titles]


@lru_cache(maxsize=1024)
def _vocabulary_of(titles: tuple[str, ...]) -> Vocabulary:
    return Vocabulary({"wanted": titles})
