"""A price at which a workload's bill is what its export says was paid."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from breakeven.capacity.workload import Workload
from breakeven.catalog.records import STATED_SPEND
from breakeven.cost.billing.prices import HostedPrice, Tier
from breakeven.cost.billing.terms import AskedApi, HostedTerms
from breakeven.cost.billing.tokens import as_billed_today, token_charges
from breakeven.readers.reading import ModelUsage
from breakeven.values import SECONDS_PER_MONTH, Versioned

_Rates = TypeVar("_Rates", HostedPrice, Tier)

_HIGHEST_RATE = Decimal("1e12")
"""The most that a price may state."""

USUAL_RATIOS = HostedPrice(
    name="Rates from the export's spend",
    input_per_million=Decimal(1),
    output_per_million=Decimal(4),
    cache_read_per_million=Decimal("0.1"),
    batch_discount=Decimal(0),
)
"""For a spend with no price to scale. The ratios are a judgement, and move no total until lengths change."""


def cost_per_request(price: HostedPrice, workload: Workload) -> float:
    charges = token_charges(
        AskedApi(as_billed_today(price, workload), HostedTerms()), workload, "", Decimal(1)
    )
    month = sum(float(charge.unit_price) * quantity for charge, quantity in charges)
    return month / (workload.mean_rate * SECONDS_PER_MONTH)


def paid_per_request(priced: Sequence[tuple[ModelUsage, HostedPrice | None]]) -> float | None:
    """In US dollars, over one workload's models. None if no spend is stated, or a model's cost is unknown.

    A model's rows with no spend are taken to pay the same multiple of its price as its other rows do.
    """
    if not any(usage.billed for usage, _ in priced):
        return None
    paid = requests = 0.0
    for usage, price in priced:
        if (rows := usage.rows) is None:
            continue
        if usage.billed:
            rates = price if price and _month(price, usage.billed) else USUAL_RATIOS
            paid += usage.spend * _month(rates, rows) / _month(rates, usage.billed)
        elif price and price.currency == "USD":
            paid += _month(price, rows)
        else:
            return None
        requests += rows.mean_rate * SECONDS_PER_MONTH
    return paid / requests


def scaled(price: HostedPrice, factor: float, workload: Workload) -> HostedPrice:
    """A copy to give inline, with every rate multiplied. It is named after the price that it came from."""
    multiple = Decimal(f"{factor:.9g}")

    def times(rates: _Rates) -> _Rates:
        amounts: dict[str, Any] = {
            name: min(Decimal(f"{(rate * multiple).normalize():f}"), _HIGHEST_RATE)
            for name, rate in asdict(rates).items()
            if rate and (name.endswith("_per_million") or name == "per_1k_requests")
        }
        return replace(rates, **amounts)

    return replace(
        times(price),
        **dict.fromkeys((*Versioned.__struct_fields__, "valid_from", "valid_to", "notes", "provisioned")),
        name=price.id or price.name,
        currency="USD",
        tiers=tuple(map(times, price.tiers)),
        source=STATED_SPEND,
        source_date=workload.source_date,
    )


def _month(price: HostedPrice, rows: Workload) -> float:
    return cost_per_request(price, rows) * rows.mean_rate * SECONDS_PER_MONTH
