"""A deployment with every reference looked up, and what it was seen to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Generic, TypeVar

from propcache.api import cached_property

from breakeven.capacity.profile import Profile
from breakeven.capacity.workload import Workload
from breakeven.catalog.deployment import Deployment
from breakeven.cost.billing.money import ONE
from breakeven.cost.billing.prices import Hardware, HostedPrice, Quote
from breakeven.deployments.history import History
from breakeven.errors import InvalidError

_Q = TypeVar("_Q", bound=Quote)


@dataclass(frozen=True)
class PriceHistory(Generic[_Q]):
    """A price's entries, each with the day from which it applies, in order.

    A fleet is paid for on every day that it runs. So the first entry also stands for the days before it,
    and an entry that has ended stands until the next.
    """

    entries: Sequence[tuple[date, _Q]]

    def on(self, day: date) -> _Q:
        return next((entry for first, entry in reversed(self.entries) if first <= day), self.entries[0][1])

    @property
    def latest(self) -> _Q:
        return self.entries[-1][1]


@dataclass(frozen=True, kw_only=True)
class RunningFleet:
    deployment: Deployment
    stated_profile: Profile
    stated_workload: Workload
    hardware: PriceHistory[Hardware]
    instead_of: PriceHistory[HostedPrice] | None
    history: History

    @cached_property
    def workload(self) -> Workload:
        """The observed traffic, or the expected one until some is observed."""
        return self.history.workload(self.stated_workload)

    @property
    def currency(self) -> str:
        return self.hardware.latest.currency

    def exchange_rate(self, quote: Quote) -> Decimal:
        """What one unit of a price's currency is worth in the fleet's."""
        if quote.currency == self.currency:
            return ONE
        if rate := (self.deployment.exchange_rates or {}).get(quote.currency):
            return rate
        detail = f"the hardware is priced in {self.currency}: give what one {quote.currency} is worth in it"
        raise InvalidError(detail, field="exchange_rates")
