"""What an import of invoices and the variance report answer."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta

from breakeven.values import Amount, Value

Cause = Literal["planned", "traffic", "fleet", "price", "unused_commitment", "other", "unexplained"]


class ImportedPeriod(Value, frozen=True, kw_only=True):
    """A billing period of one account. What was stored for it before is replaced."""

    account: str
    start: date


class DeploymentTotal(Value, frozen=True, kw_only=True):
    deployment: str
    cost: Annotated[Amount, Meta(description="With its share of unused commitments.")]
    replaced_cost: Annotated[Amount, Meta(description="What was stored for these periods before.")]


class UnmatchedCost(Value, frozen=True, kw_only=True):
    """What one SKU cost in the rows that belong to no deployment."""

    sku: str
    description: str
    resource_id: Annotated[str, Meta(description="That of its costliest row.")] | None
    cost: Amount


class InvoiceImport(Value, frozen=True, kw_only=True):
    """What a FOCUS export held. Every cost is an EffectiveCost, in the export's currency."""

    currency: str
    rows: int
    periods: tuple[ImportedPeriod, ...]
    deployments: Annotated[
        tuple[DeploymentTotal, ...], Meta(description="Those with a cost in these periods, now or before.")
    ]
    unmatched_cost: Amount
    unmatched: Annotated[tuple[UnmatchedCost, ...], Meta(description="The largest parts of unmatched_cost.")]


class VarianceRow(Value, frozen=True, kw_only=True):
    """One part of a deployment's invoice for one calendar month. A month's parts add up to the invoice."""

    deployment: str
    month_start: date
    currency: Annotated[str, Meta(description="The plan's.")]
    cause: Annotated[
        Cause, Meta(description="unexplained is the whole invoice, where no plan can be held against it.")
    ]
    amount: Amount
    detail: str
    invoiced_amount: Annotated[
        Amount, Meta(description="The month's whole invoice, the same on each of its rows.")
    ]
