"""The questions that clients ask. Each names its records by reference, or gives them inline."""

from typing import Annotated

from msgspec import Meta

from breakeven.capacity.sizing.constraints import DEFAULT_MAX_UTILIZATION
from breakeven.capacity.workload import ListedRequest
from breakeven.catalog.overrides import WorkloadOverrides
from breakeven.catalog.price_overrides import HardwareOverrides, HostedPriceOverrides
from breakeven.catalog.records import ProfileRecord, WorkloadRecord
from breakeven.cost.billing.prices import Hardware, HostedPrice
from breakeven.cost.billing.terms import HostedTerms
from breakeven.cost.fleets.terms import FleetTerms
from breakeven.cost.terms import MAX_WORKLOADS
from breakeven.errors import InvalidError
from breakeven.planning.candidates import Search
from breakeven.planning.question import ComparisonTerms
from breakeven.values import (
    MAX_BATCH_SIZE,
    MAX_REQUESTS,
    BatchSize,
    Day,
    InputTokens,
    Milliseconds,
    Name,
    OutputTokens,
    Reference,
    Replicas,
    Routing,
    Utilization,
    Value,
)

AsOf = Annotated[Day, Meta(description="The day whose prices apply. Today, in UTC, by default.")]
_MaxWait = Annotated[Milliseconds, Meta(description="How long a static batch waits to fill.")]
_BatchSizes = Annotated[tuple[BatchSize, ...], Meta(min_length=1, max_length=MAX_BATCH_SIZE)]


class CurveRequest(Value, frozen=True, kw_only=True):
    profile: Reference | ProfileRecord
    input_tokens: InputTokens
    output_tokens: OutputTokens
    concurrency: _BatchSizes


class SizingRequest(Value, frozen=True, kw_only=True):
    """What estimates and recommendations share."""

    profile: Reference | ProfileRecord
    workload: Reference | WorkloadRecord
    workload_overrides: WorkloadOverrides | None = None
    hardware: Reference | Hardware | None = None
    hardware_overrides: HardwareOverrides | None = None
    max_wait_ms: _MaxWait | None = None
    routing: Routing | None = None
    as_of: AsOf | None = None

    def __post_init__(self) -> None:
        if self.hardware_overrides and self.hardware is None:
            raise InvalidError("name the server whose figures these replace", field="hardware_overrides")


class EstimateRequest(SizingRequest, frozen=True, kw_only=True):
    batch_size: BatchSize
    replicas: Replicas = 1


class RecommendationRequest(SizingRequest, frozen=True, kw_only=True):
    replicas: Annotated[Replicas, Meta(description="Keep the fleet at this size.")] | None = None
    batch_sizes: Annotated[_BatchSizes, Meta(description="Choose among these only.")] | None = None
    max_utilization: Utilization = DEFAULT_MAX_UTILIZATION
    extrapolate: Annotated[bool, Meta(description="Allow batch sizes past the measured range.")] = False


class SimulationRequest(Value, frozen=True, kw_only=True):
    """Give a workload, or a list of requests."""

    profile: Reference | ProfileRecord
    batch_size: BatchSize
    replicas: Replicas = 1
    max_wait_ms: _MaxWait | None = None
    routing: Routing | None = None
    seed: Annotated[int, Meta(ge=0, le=2**53 - 1)] = 0
    workload: Reference | WorkloadRecord | None = None
    workload_overrides: WorkloadOverrides | None = None
    request_count: Annotated[int, Meta(ge=1, le=MAX_REQUESTS)] | None = None
    requests: Annotated[tuple[ListedRequest, ...], Meta(min_length=1, max_length=50_000)] | None = None

    def __post_init__(self) -> None:
        if (self.workload is None) == (self.requests is None):
            raise InvalidError("give exactly one of workload and requests")
        for field in "request_count", "workload_overrides":
            if self.requests is not None and getattr(self, field) is not None:
                raise InvalidError("goes with a workload: leave it out beside requests", field=field)


class SelfHostedChoice(FleetTerms, frozen=True, kw_only=True):
    profile: Reference | ProfileRecord
    hardware: Reference | Hardware
    hardware_overrides: HardwareOverrides | None = None
    peak_hardware: (
        Annotated[Reference | Hardware, Meta(description="What a blend rents by the hour above its base.")]
        | None
    ) = None
    peak_hardware_overrides: HardwareOverrides | None = None


class HostedChoice(HostedTerms, frozen=True, kw_only=True):
    price: Reference | HostedPrice
    price_overrides: HostedPriceOverrides | None = None


class ComparisonRequest(ComparisonTerms, frozen=True, kw_only=True):
    name: Annotated[Name, Meta(description="A title for the question. It changes no figure.")] | None = None
    workloads: Annotated[tuple[Reference | WorkloadRecord, ...], Meta(min_length=1, max_length=MAX_WORKLOADS)]
    workload_overrides: Annotated[WorkloadOverrides, Meta(description="For every workload.")] | None = None
    self_hosted: Annotated[tuple[SelfHostedChoice, ...], Meta(max_length=20)] = ()
    hosted: Annotated[tuple[HostedChoice, ...], Meta(max_length=100)] = ()
    search: Search | None = None
    as_of: AsOf | None = None
