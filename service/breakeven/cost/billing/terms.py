"""What a request says about a hosted option."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta

from breakeven.cost.billing.prices import HostedPrice
from breakeven.cost.output_length import OutputMultiplier
from breakeven.cost.terms import AskedOption, OptionTerms
from breakeven.errors import InvalidError
from breakeven.values import Money, Share, number

Provisioning = Annotated[
    Literal["none", "peak", "spillover"],
    Meta(
        description="Buy the price's provisioned units for the busiest moment, "
        "or the cheapest number of them with the rest paid by the token."
    ),
]


class HostedTerms(OptionTerms, frozen=True, kw_only=True):
    """How a hosted price is paid."""

    discount: Share = Decimal(0)
    token_multiplier: Annotated[Decimal, number(minimum=0.1, maximum=10)] = Decimal(1)
    output_multiplier: OutputMultiplier = Decimal(1)
    provisioning: Provisioning = "none"
    minimum_spend_per_month: Annotated[
        Money, Meta(description="On tokens and units together, in the comparison's currency.")
    ] = Decimal(0)

    @property
    def is_by_the_token(self) -> bool:
        """Nothing is committed, so the bill is in proportion to the volume."""
        return self.provisioning == "none" and not self.minimum_spend_per_month


@dataclass(frozen=True)
class AskedApi(AskedOption):
    price: HostedPrice
    terms: HostedTerms

    def __post_init__(self) -> None:
        if self.terms.provisioning != "none" and self.price.provisioned is None:
            detail = 'the price sells no units: add provisioned to it, or use "none"'
            raise InvalidError(detail, field="provisioning")
