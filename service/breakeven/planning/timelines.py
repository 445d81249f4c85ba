"""Which entry of a price is in force in each month of a horizon."""

from calendar import monthrange
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TypeVar, cast

from breakeven.cost.billing.prices import HostedPrice, Quote

_Q = TypeVar("_Q", bound=Quote)


@dataclass(frozen=True)
class Timelines:
    """A price's entries from the one in force on `as_of`, by rising `valid_from`."""

    hosted: Mapping[str, Sequence[Quote]] = field(default_factory=dict)
    hardware: Mapping[str, Sequence[Quote]] = field(default_factory=dict)
    by_field: Mapping[str, Sequence[Quote]] = field(default_factory=dict)
    """For the request's fields that name one version of a price, or that override some of its figures."""

    def entries(self, quote: _Q, field: str) -> Sequence[_Q]:
        """The entries that follow from the price in this field of the request."""
        if quote.id is None:
            return [quote]
        if field in self.by_field:
            return cast(Sequence[_Q], self.by_field[field])
        by_id = self.hosted if isinstance(quote, HostedPrice) else self.hardware
        return cast(Sequence[_Q], by_id.get(quote.id, [quote]))


def month_days(as_of: date, months: int) -> list[date]:
    """The day that prices each month: the same day of the month as `as_of`, or the last of a shorter one."""
    days = []
    for gone in range(months):
        year, month = divmod(as_of.year * 12 + as_of.month - 1 + gone, 12)
        days.append(date(year, month + 1, min(as_of.day, monthrange(year, month + 1)[1])))
    return days


def last_begun(entries: Sequence[_Q], day: date) -> _Q:
    """The entry in force on the day, or else the last one that was."""
    return next((each for each in reversed(entries) if (each.valid_from or day) <= day), entries[0])
