"""Which column of a traffic table holds what."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from numpy.typing import NDArray

from breakeven.readers.files.titles import TableColumn

Arrays = dict[str, NDArray[Any]]
"""A table's columns as arrays of one length, under the names of what they hold."""

# The fields of a Layout that name columns of times.
TIME_FIELDS = ("time", "date", "end")
# The arrays of a Log that hold tokens. The last four are parts of the first two.
TOKEN_FIELDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h", "reasoning")


class Clock(IntEnum):
    """What a time counts from."""

    NUMBER = 0  # not known yet, nor its unit
    ELAPSED = 1  # any start
    MIDNIGHT = 2  # of an unknown day
    CALENDAR = 3  # 1970-01-01 00:00 UTC


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A row is one request or, with a `count`, all the requests of one period."""

    time: TableColumn
    tokens: Mapping[str, tuple[TableColumn, ...]]
    """The columns of each class of tokens, the likeliest first. A log may have one for each provider.

    The classes are those of TOKEN_FIELDS, with `cache_write_5m`, `tool_input` and `total`.
    There is always an `input`.
    """
    date: TableColumn | None = None
    """Completes a `time` that is only a time of day."""
    end: TableColumn | None = None
    count: TableColumn | None = None
    count_per: float | None = None
    """If `count` is a rate, the microseconds that it is for."""
    is_by_period: bool = False
    """Whether the format's rows are periods although it has no `count`."""
    has_whole_input: bool = False
    """Whether the format defines its input to include the cache. Otherwise the titles and totals tell."""
    totals: bool | None = True
    """Whether a period's tokens are totals, and not means; None if the titles do not tell."""
    time_unit: str | None = None
    """The unit that the format defines for numbers that are too small to be Unix times."""
    clock: Clock = Clock.ELAPSED
    """What those numbers count from."""
    labels: Mapping[str, tuple[TableColumn, ...]] = field(default_factory=dict)
    """The columns that give each field of a row's Origin, the likeliest first."""
    seller: str | None = None
    """The provider that bills every row, if the format says."""
    request_id: TableColumn | None = None
    spend: TableColumn | None = None
    currency: TableColumn | None = None
    """Of the spend, which counts only if it is in US dollars."""
    unread: tuple[TableColumn, ...] = ()
    """Columns whose titles say that they count tokens of no known class."""

    @property
    def input(self) -> TableColumn:
        return self.tokens["input"][0]
