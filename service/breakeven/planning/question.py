"""What a comparison is asked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import Annotated

import msgspec
from msgspec import Meta
from propcache.api import cached_property

from breakeven.capacity.workload import VOLUME_FIELDS, Workload
from breakeven.cost.analysis.terms import Horizon, Sensitivity, Uncertainty
from breakeven.cost.billing.money import ONE
from breakeven.cost.billing.prices import HostedPrice, Quote
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.planning.candidates import SearchCandidates
from breakeven.planning.timelines import Timelines
from breakeven.values import Currency, Value, number

_NEGLIGIBLE_SHARE = 0.01

ExchangeRates = Annotated[
    dict[Currency, Annotated[Decimal, number(minimum=1e-9, maximum=1e9)]],
    Meta(max_length=50, description="What one unit of each other currency is worth in `currency`."),
]


class ComparisonTerms(Value, frozen=True, kw_only=True):
    """The part of a comparison that never holds a reference."""

    currency: Currency = "USD"
    exchange_rates: ExchangeRates | None = None
    horizon: Horizon | None = None
    sensitivity: Sensitivity | None = None
    uncertainty: Uncertainty | None = None


@dataclass(frozen=True, kw_only=True)
class Question:
    """A comparison with every reference looked up."""

    terms: ComparisonTerms
    as_of: date
    workloads: tuple[Workload, ...]
    self_hosted: tuple[AskedFleet, ...] = ()
    hosted: tuple[AskedApi, ...] = ()
    found: SearchCandidates | None = None
    current_prices: Mapping[int, HostedPrice] = field(default_factory=dict)
    """By the workload's index."""
    timelines: Timelines = field(default_factory=Timelines)
    gone: Mapping[str, str] = field(default_factory=dict)
    """In a reprice: what has ended, as in `hosted[0]` or `self_hosted[0].profile`, each with the cause."""
    model_names: Mapping[str, str] = field(default_factory=dict)
    """Of the models that hosted prices refer to, by id."""

    @property
    def is_job(self) -> bool:
        """A comparison takes one job, or any number of steady workloads."""
        return self.workloads[0].volume.period == "job"

    @property
    def horizon(self) -> Horizon | None:
        """The months over which the bills recur. A job is paid once, so it has none."""
        return None if self.is_job else self.terms.horizon

    @cached_property
    def unpriced_share(self) -> float:
        """Of all the tokens, those of the workloads that have no current price."""
        tokens = [each.mean_rate * (each.input_tokens + each.output_tokens) for each in self.workloads]
        return sum(count for i, count in enumerate(tokens) if i not in self.current_prices) / sum(tokens)

    @property
    def knows_todays_bill(self) -> bool:
        """It may leave out workloads that have no price, if they are too small to matter."""
        return self.unpriced_share < _NEGLIGIBLE_SHARE

    def exchange_rate(self, quote: Quote) -> Decimal | None:
        """What one unit of the price's currency is worth in the comparison's, if that is known."""
        if quote.currency == self.terms.currency:
            return ONE
        return (self.terms.exchange_rates or {}).get(quote.currency)

    def with_traffic_times(self, factor: float) -> "Question":
        return replace(self, workloads=tuple(_scaled(workload, factor) for workload in self.workloads))


def _scaled(workload: Workload, factor: float) -> Workload:
    given = (name for name in VOLUME_FIELDS if getattr(workload, name) is not None)
    return msgspec.structs.replace(workload, **{name: getattr(workload, name) * factor for name in given})
