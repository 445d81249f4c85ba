"""What hardware and hosted models cost, as their sellers quote it."""

from collections.abc import Set
from datetime import date
from decimal import Decimal
from typing import Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from breakeven.capacity.profile import Accelerator, Model, Precision
from breakeven.errors import InvalidError
from breakeven.values import (
    Currency,
    Day,
    Gpus,
    Money,
    Name,
    PositiveMilliseconds,
    Record,
    Reference,
    Share,
    Value,
    Versioned,
    number,
)

_Months = Annotated[int, Meta(ge=1, le=600)]
_PerMinute = Annotated[float, Meta(ge=1, le=1e15)]
_Tokens = Annotated[int, Meta(ge=1, le=10**10)]
_Units = Annotated[int, Meta(ge=1, le=1_000_000)]
_Weight = Annotated[
    float, Meta(ge=0, le=1000, description="What one such token counts for, in input tokens.")
]
_HourLongWrite = Annotated[Money, Meta(description="For cache writes that are kept for an hour.")]
_BatchRead = Annotated[
    Money, Meta(description="For cache reads in a batch, where batch_discount does not apply to them.")
]

_OWN_FIELDS = (*Versioned.__struct_fields__, "valid_from")
_PROVENANCE = ("source", "source_date")
_LABELS = (
    *("name", "notes", "provider", "region", "sku", "gpu_name", "accelerator"),
    *("provider_model", "model", "weight_precision", "withdrawn_on"),
)


class Quote(Record, frozen=True, kw_only=True):
    """A price from a seller, for the days from `valid_from` up to, but not including, `valid_to`."""

    provider: Name | None = None
    region: Name | None = None
    currency: Currency = "USD"
    valid_from: Day | None = None
    valid_to: Day | None = None

    def __post_init__(self) -> None:
        if self.valid_from and self.valid_to and self.valid_to <= self.valid_from:
            raise InvalidError("is exclusive, so give a day after valid_from", field="valid_to")

    def completed_from(self, stored: "Quote", stated: Set[str]) -> Self:
        """This imported entry, with the stored one's value in each field that its file does not state.

        Amounts in another currency or for another kind of billing are not carried over, and new figures
        do not take the source of the old ones.
        """
        unstated = [name for name in self.__struct_fields__ if name not in stated and name not in _OWN_FIELDS]
        is_alike = type(stored) is type(self) and (
            "currency" not in stated or stored.currency == self.currency
        )
        kept = {name: getattr(stored, name) for name in unstated if is_alike or name in _LABELS}
        figures = (name for name in stated if name not in (*_OWN_FIELDS, *_LABELS, *_PROVENANCE))
        if not is_alike or any(getattr(self, name) != getattr(stored, name) for name in figures):
            kept = {name: value for name, value in kept.items() if name not in _PROVENANCE}
        if self.valid_from and stored.valid_to and stored.valid_to <= self.valid_from:
            kept.pop("valid_to", None)
        return replace(self, **kept)


class Server(Quote, frozen=True, kw_only=True, tag_field="billing"):
    """Prices are for the whole server."""

    gpus: Gpus
    accelerator: Reference | Accelerator | None = None
    gpu_name: Annotated[Name, Meta(description="The seller's name for the accelerator.")] | None = None
    sku: Name | None = None

    @property
    def billing(self) -> str:
        return str(self.__struct_config__.tag)


class OnDemandHardware(Server, frozen=True, kw_only=True, tag="on_demand"):
    price_per_hour: Money


class SpotHardware(Server, frozen=True, kw_only=True, tag="spot"):
    price_per_hour: Money
    interruption_allowance: Annotated[Share, Meta(description="Extra hours paid, as a share.")] = Decimal(0)


class ReservedHardware(Server, frozen=True, kw_only=True, tag="reserved"):
    price_per_hour: Money
    term_months: _Months | None = None
    upfront_price: Money = Decimal(0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.upfront_price and self.term_months is None:
            raise InvalidError("give the term that the upfront price pays for", field="term_months")


class OwnedHardware(Server, frozen=True, kw_only=True, tag="owned"):
    purchase_price: Money
    life_months: _Months
    resale_value: Money = Decimal(0)
    cost_of_capital_per_year: Share = Decimal(0)
    running_cost_per_month: Money = Decimal(0)
    support_per_month: Money = Decimal(0)
    rack_space_per_month: Money = Decimal(0)
    power_kw: Annotated[Decimal, number(minimum=0, maximum=10_000)] = Decimal(0)
    idle_power_share: Annotated[Share, Meta(description="Of power_kw, drawn when idle.")] = Decimal(0)
    pue: Annotated[Decimal, number(minimum=1, maximum=5)] = Decimal(1)
    energy_price_per_kwh: Money = Decimal(0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resale_value > self.purchase_price:
            raise InvalidError("must be at most the purchase price", field="resale_value")


Hardware = OnDemandHardware | SpotHardware | ReservedHardware | OwnedHardware


class Tier(Value, frozen=True, kw_only=True):
    """Rates for the whole of a request whose input, cached tokens included, is above the threshold."""

    above_input_tokens: Annotated[int, Meta(ge=1, le=100_000_000)]
    input_per_million: Money
    output_per_million: Money
    cache_read_per_million: Money | None = None
    cache_write_per_million: Money | None = None
    cache_write_1h_per_million: _HourLongWrite | None = None
    batch_cache_read_per_million: _BatchRead | None = None
    applies_to_batches: bool = True


class Provisioned(Value, frozen=True, kw_only=True):
    """Throughput that is bought by the unit, such as Azure's PTUs and Vertex AI's GSUs."""

    price_per_unit_month: Money
    tokens_per_minute: Annotated[_PerMinute, Meta(description="The input tokens that one unit serves.")]
    output_weight: _Weight = 1
    cache_read_weight: _Weight = 0
    min_units: _Units = 1
    unit_step: Annotated[_Units, Meta(description="Above min_units, units come in multiples of this.")] = 1
    term_months: (
        Annotated[_Months, Meta(description="How long units are signed for. Null for the whole horizon.")]
        | None
    ) = None


class HostedPrice(Quote, frozen=True, kw_only=True):
    provider_model: Annotated[Name, Meta(description="The provider's name for the model.")] | None = None
    model: Annotated[Reference, Meta(description="The open model that this is, in `models`.")] | None = None
    weight_precision: Annotated[Precision, Meta(description="As the provider serves it.")] | None = None
    withdrawn_on: (
        Annotated[Day, Meta(description="No search offers it after this day. It still bills when named.")]
        | None
    ) = None
    input_per_million: Money
    output_per_million: Money
    cache_read_per_million: Money | None = None
    cache_write_per_million: Money | None = None
    cache_write_1h_per_million: _HourLongWrite | None = None
    min_cache_tokens: Annotated[_Tokens, Meta(description="A shorter prefix is not cached.")] | None = None
    per_1k_requests: Annotated[Money, Meta(description="A fee on top of the tokens.")] | None = None
    batch_discount: Share | None = None
    batch_cache_read_per_million: _BatchRead | None = None
    tiers: Annotated[tuple[Tier, ...], Meta(max_length=16)] = ()
    provisioned: Provisioned | None = None
    max_requests_per_minute: _PerMinute | None = None
    max_tokens_per_minute: _PerMinute | None = None
    cache_reads_count_towards_limits: bool = True
    max_context_tokens: _Tokens | None = None
    max_input_tokens: Annotated[_Tokens, Meta(description="A limit on the prompt alone.")] | None = None
    max_output_tokens: (
        Annotated[int, Meta(ge=0, le=10**10, description="0 for a model that writes no text.")] | None
    ) = None
    ttft_ms: Annotated[PositiveMilliseconds, Meta(description="At the SLO's percentile.")] | None = None
    tpot_ms: Annotated[PositiveMilliseconds, Meta(description="At the SLO's percentile.")] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({tier.above_input_tokens for tier in self.tiers}) < len(self.tiers):
            raise InvalidError("start each tier at a different number of input tokens", field="tiers")

    def is_sold_on(self, day: date) -> bool:
        return self.withdrawn_on is None or day <= self.withdrawn_on

    def held_to(self, model: Model) -> Self:
        """A host that states no limit of its own is not counted on to take more than its model does."""
        if self.max_context_tokens or self.max_input_tokens:
            return self
        return replace(self, max_context_tokens=model.max_context_tokens)

    def completed_from(self, stored: Quote, stated: Set[str]) -> Self:
        """A model that has gained a price for output does not stay marked as writing none."""
        if self.output_per_million and getattr(stored, "max_output_tokens", None) == 0:
            stated = {*stated, "max_output_tokens"}
        return super().completed_from(stored, stated)
