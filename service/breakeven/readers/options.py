"""What a file does not say. Each collection has its own options, and each field is a query parameter."""

from typing import Annotated, Literal

from msgspec import Meta

from breakeven.capacity.profile import Checkpoint, Gib, Precision, Tokens
from breakeven.values import (
    BatchSize,
    Currency,
    Day,
    Gpus,
    Id,
    InputTokens,
    Name,
    OutputTokens,
    Reference,
    Text,
    Utilization,
    Value,
)

_UNLESS_STATED = Meta(description="Where a table does not say.")
_RecordId = Annotated[Id, Meta(description="The record's id; a prefix when the file gives several.")]
_TimeUnit = Annotated[
    Literal["s", "ms", "us", "ns"], Meta(description="Of a table's times, if it does not say.")
]
_Gpus = Annotated[Gpus, Meta(description="Per replica, or per server.")]
_Grouping = Annotated[
    Literal["model", "team", "model,team", "team,model"],
    Meta(description="Gives one workload for each model, team or both."),
]
_Days = Annotated[float, Meta(ge=0.01, le=36_500, description="Keeps only the end of a log or an export.")]
_FIGURE = r" *[0-9]{1,9}(\.[0-9]{1,20})? *"
_MeanPrompts = Annotated[
    str,
    Meta(
        pattern=f"^({_FIGURE}|[^=,]{{1,160}}={_FIGURE}(,[^=,]{{1,160}}={_FIGURE})*)$",
        max_length=10_000,
        description="The mean prompt: one figure, or one for each model as in model-a=1200,model-b=30000.",
    ),
]
_PricePeriod = Literal["second", "minute", "hour", "day", "month", "year", "term"]
_TokenUnit = Annotated[
    Literal["token", "thousand", "million"],
    Meta(description="The tokens that a price is for, where a table does not say."),
]


class ReadingOptions(Value, frozen=True, kw_only=True):
    """What every upload takes, whether or not it goes into a collection."""

    dry_run: Annotated[bool, Meta(description="Read the files, and store nothing.")] = False
    date_order: Annotated[Literal["dmy", "mdy"], Meta(description="Settles 03/04/2026.")] | None = None
    decimal_mark: Annotated[Literal["point", "comma"], Meta(description="Settles 1,234.")] | None = None


class ImportOptions(ReadingOptions, frozen=True, kw_only=True):
    """What every collection of the catalog takes."""

    id: _RecordId | None = None
    name: Name | None = None
    source: Text | None = None
    sync: (
        Annotated[bool, Meta(description="Withdraw the entries of `source` that the files lack.")] | None
    ) = None
    revive: Annotated[bool, Meta(description="Bring back retired ids, which are otherwise skipped.")] = False


class ProfileOptions(ImportOptions, frozen=True, kw_only=True):
    time_unit: _TimeUnit | None = None
    gpus: _Gpus | None = None
    model: Reference | None = None
    accelerator: Reference | None = None
    engine: Name | None = None
    batching: Literal["continuous", "static"] | None = None
    topology: Literal["colocated", "disaggregated"] | None = None
    weight_precision: Precision | None = None
    kv_precision: Precision | None = None
    kv_capacity_tokens: Tokens | None = None
    kv_capacity_gib: Gib | None = None
    gpu_memory_utilization: Utilization | None = None
    max_batch_size: BatchSize | None = None
    max_batched_tokens: Tokens | None = None
    prefix_caching: bool | None = None
    data_parallel_ranks: Gpus | None = None
    data_parallel_attention: bool | None = None
    expert_parallel: bool | None = None
    checkpoint: Checkpoint | None = None
    concurrency: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    input_tokens: InputTokens | None = None
    output_tokens: OutputTokens | None = None


class WorkloadOptions(ImportOptions, frozen=True, kw_only=True):
    time_unit: _TimeUnit | None = None
    group_by: _Grouping | None = None
    last_days: _Days | None = None
    input_tokens: _MeanPrompts | None = None
    output_tokens: OutputTokens | None = None
    provider: Name | None = None


class PriceOptions(ImportOptions, frozen=True, kw_only=True):
    provider: Name | None = None
    currency: Currency | None = None
    valid_from: Day | None = None


class HostedPriceOptions(PriceOptions, frozen=True, kw_only=True):
    model: Reference | None = None
    token_unit: _TokenUnit | None = None


class HardwarePriceOptions(PriceOptions, frozen=True, kw_only=True):
    accelerator: Reference | None = None
    gpus: _Gpus | None = None
    price_per: Annotated[Literal["gpu", "server"], _UNLESS_STATED] | None = None
    price_period: Annotated[_PricePeriod, _UNLESS_STATED] | None = None
    billing: Annotated[Literal["on_demand", "spot", "reserved", "owned"], _UNLESS_STATED] | None = None


class ModelOptions(ImportOptions, frozen=True, kw_only=True):
    parameters: Annotated[int, Meta(ge=1000, le=10**14)] | None = None
    weight_precision: Precision | None = None
