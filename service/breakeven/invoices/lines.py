"""The part of a cloud's invoice that is kept for a deployment."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

from breakeven.invoices.answers import UnmatchedCost

Meter = Literal["hours", "gpu_hours", "host", "usage", "unused_commitment", "not_usage"]
"""What a line charges for.

`hours` is the time of whole machines, or of anything else that is billed by time. Google Cloud bills a
server in parts instead: `gpu_hours` for each GPU, and `host` for the cores and memory around them. `usage` is
billed in any other unit. `not_usage` is a purchase, a credit, a tax or an adjustment.
"""


class BillingPeriod(NamedTuple):
    """What a provider restates as a whole, and so what an import replaces."""

    account: str
    start: date


@dataclass(frozen=True, kw_only=True, slots=True)
class InvoiceLine:
    """The sum of a deployment's charges for one SKU on one day."""

    deployment: str
    account: str
    period_start: date
    day: date
    """The first day of the charges, which decides their month."""
    last_day: date
    """It is later than `day` only where a provider gives one row for several days."""
    export_first_day: date
    export_last_day: date
    """The first and the last day on which anything in the same billing period began to be used."""
    sku: str
    """The description, for a row that has no SKU."""
    description: str
    meter: Meter
    is_compute: bool
    is_correction: bool
    hours: Decimal
    cost: Decimal
    currency: str

    @property
    def month_start(self) -> date:
        return self.day.replace(day=1)


@dataclass(frozen=True, kw_only=True)
class Export:
    """All the files of one import. Its lines and its unmatched costs add up to the files' EffectiveCost."""

    currency: str
    rows: int
    periods: list[BillingPeriod]
    lines: list[InvoiceLine]
    unmatched: list[UnmatchedCost]
    """Not rounded."""
    lacking: dict[str, str]
    """The deployments that are matched by a column which a file does not have, each with that column."""
