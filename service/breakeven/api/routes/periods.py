"""The period that a query asks about."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, field

from breakeven.deployments.history import DEFAULT_SPAN, Period
from breakeven.errors import InvalidError
from breakeven.moments import moment_of
from breakeven.values import YEAR_PATTERN, Value

SPELLINGS = "A date or a timestamp, in UTC unless it has a zone, or Unix time."
_From = Annotated[
    str,
    Meta(pattern=YEAR_PATTERN, max_length=40, description=f"30 days before `to` by default. {SPELLINGS}"),
]
To = Annotated[
    str, Meta(pattern=YEAR_PATTERN, max_length=40, description=f"Exclusive, and now by default. {SPELLINGS}")
]


class PeriodQuery(Value, frozen=True, kw_only=True):
    start: _From | None = field(default=None, name="from")
    to: To | None = None

    def period(self) -> Period:
        end = moment_of(self.to, "to") if self.to else datetime.now(UTC).replace(microsecond=0)
        start = moment_of(self.start, "from") if self.start else end - DEFAULT_SPAN
        if start >= end:
            raise InvalidError(f"must be before `to`, which is {end.isoformat()} and exclusive", field="from")
        return Period(start, end)
