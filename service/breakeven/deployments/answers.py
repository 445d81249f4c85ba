"""What the service says of a running fleet."""

from datetime import date
from typing import Annotated

from msgspec import Meta

from breakeven.capacity.profile import Basis
from breakeven.catalog.records import ProfileRecord, WorkloadRecord
from breakeven.deployments.windows import ShareRange
from breakeven.values import Amount, Answer, Moment, Notice, Value

_HostedCost = Annotated[Amount, Meta(description="What the same traffic would have cost at `instead_of`.")]
_IdleCost = Annotated[Amount, Meta(description="The servers' cost that the safe load did not need.")]
_PerMillion = Annotated[Amount, Meta(description="Input and output together.")]
_Peak = Annotated[float, Meta(description="That of the busiest window.")]


class RateCard(Value, frozen=True, kw_only=True):
    """Prices that recover the whole cost from the observed tokens, in proportion to their GPU time."""

    input_per_million: Amount
    cache_read_per_million: Amount
    output_per_million: Amount


class DeploymentStatus(Answer, frozen=True, kw_only=True):
    """Every figure covers the observed hours alone. What they do not tell is null."""

    deployment: str
    summary: str = ""
    period_start: Moment
    period_end: Moment
    observed_hours: float
    requests: float
    requests_per_s: float | None
    peak_requests_per_s: _Peak | None
    input_tokens: float | None
    output_tokens: float | None
    cache_read_tokens: float | None
    latency_ms: float | None
    ttft_ms: float | None
    tpot_ms: float | None
    slo_missed_share: ShareRange | None
    """Of the requests, for the limit that most of them missed. Histograms only bracket it."""
    latency_ratio: Annotated[float, Meta(description="Observed latency over the stated profile's.")] | None
    currency: str
    cost: Amount
    cost_per_1k_requests: Amount | None
    cost_per_million_tokens: _PerMillion | None
    idle_cost: _IdleCost
    rate_card: RateCard | None
    hosted_cost: _HostedCost | None
    saving: Amount | None
    replicas: Annotated[int, Meta(description="In the latest window.")] | None
    max_requests_per_s: Annotated[float, Meta(description="What those replicas safely serve.")] | None
    max_requests_per_s_one_lost: float | None
    replicas_needed: Annotated[int, Meta(description="For the peak, or else the expected one.")] | None
    is_fitted: Annotated[bool, Meta(description="False while the headroom is the stated profile's.")]
    basis: Basis
    relative_error: float | None
    runs_out_on: Annotated[date, Meta(description="When the peak's trend reaches the headroom.")] | None
    reasons: Annotated[tuple[Notice, ...], Meta(description="Why no load meets the SLO, if none does.")]


class UsageRow(Value, frozen=True, kw_only=True):
    """One observed day of one deployment."""

    deployment: str
    day: date
    currency: str | None = None
    observed_hours: float | None = None
    requests: float | None = None
    requests_per_s: float | None = None
    peak_requests_per_s: _Peak | None = None
    max_requests_per_s: Annotated[float, Meta(description="Of the replicas that ran at the peak.")] | None = (
        None
    )
    replicas: Annotated[float, Meta(description="The mean.")] | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    cache_read_tokens: float | None = None
    latency_ms: float | None = None
    ttft_ms: float | None = None
    cost: Amount | None = None
    idle_cost: _IdleCost | None = None
    cost_per_million_tokens: _PerMillion | None = None
    hosted_cost: _HostedCost | None = None
    saving: Amount | None = None
    summary: Annotated[str, Meta(description="The whole period's, or why the deployment has no figures.")]


class Learned(Value, frozen=True, kw_only=True):
    """The records that now stand under the deployment's id."""

    profile: ProfileRecord
    workload: WorkloadRecord
