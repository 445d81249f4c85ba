"""What a request may say about any option, hosted or not."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta

from breakeven.values import Money, Name, Value

MAX_WORKLOADS = 50
MAX_HORIZON_MONTHS = 120

WorkloadNames = Annotated[tuple[Name, ...], Meta(min_length=1, max_length=MAX_WORKLOADS)]


class ExtraCost(Value, frozen=True, kw_only=True):
    """A cost beside the servers or the tokens, in the comparison's currency."""

    name: Name
    per_month: Money = Decimal(0)
    once: Annotated[Money, Meta(description="Cash in month 1. It appears only in the horizon.")] = Decimal(0)

    @property
    def is_monthly(self) -> bool:
        """Whether it has a line in the monthly bill.
        A cost of nothing has one, to show that it was stated."""
        return bool(self.per_month) or not self.once


class OptionTerms(Value, frozen=True, kw_only=True):
    name: Name | None = None
    serves: (
        Annotated[
            WorkloadNames,
            Meta(
                description="The ids or names of the workloads that move. The others stay at their "
                "current_price, in this option's bill. All move by default."
            ),
        ]
        | Annotated[Literal["best"], Meta(description="Move the workloads that give the lowest total.")]
        | None
    ) = None
    starts_in_month: Annotated[
        int,
        Meta(ge=1, le=MAX_HORIZON_MONTHS, description="In the horizon, it pays today's bill until then."),
    ] = 1
    extra_costs: Annotated[tuple[ExtraCost, ...], Meta(max_length=20)] = ()


@dataclass(frozen=True, kw_only=True)
class AskedOption:
    """An option as it was asked for, with its records looked up. It is named when the comparison starts."""

    name: str = ""
    field: str = "search"
    """Where the request lists it, such as `hosted[0]`."""

    @property
    def found_by_search(self) -> bool:
        return self.field == "search"
