"""The shapes in which the capacity model answers."""

from typing import Annotated, Literal

from msgspec import Meta

from breakeven.capacity.profile import Basis
from breakeven.values import Amount, Answer, Assumption, Notice, RecordVersion, Value


class CurvePoint(Value, frozen=True, kw_only=True):
    """What a fixed-concurrency benchmark would read."""

    concurrency: int
    latency_ms: float
    ttft_ms: float
    tpot_ms: float | None
    output_tokens_per_s: float
    basis: Basis
    relative_error: Annotated[float, Meta(description="Half-width of a 90% band on latency.")] | None


class CurveAnswer(Answer, frozen=True, kw_only=True):
    points: tuple[CurvePoint, ...]


class FitSummary(Value, frozen=True, kw_only=True):
    """How well a measured profile predicts its own points."""

    leave_one_out_error: Annotated[float, Meta(description="Median relative error in latency.")] | None
    exponent: Annotated[float, Meta(description="Of the power law that fits throughput best.")] | None
    warnings: tuple[Notice, ...] = ()


TailBasis = Annotated[
    Literal["calibrated", "simulated"], Meta(description="Whether percentiles were scaled to measured ones.")
]


CacheHitShare = Annotated[
    float, Meta(description="The part of cache_read_tokens that the fleet finds cached, at the peak.")
]
MaxRate = Annotated[float, Meta(description="The highest peak that the replicas serve within the SLO.")]
MaxRateOneLost = Annotated[float, Meta(description="The same, with one replica down.")]


class Spread(Value, frozen=True, kw_only=True):
    mean: float
    p50: float
    p90: float
    p95: float
    p99: float


class Latencies(Value, frozen=True, kw_only=True):
    """The times that one percentile of the requests stays within."""

    percentile: Annotated[float, Meta(description="The SLO's, or 95 without one.")]
    ttft_ms: float
    tpot_ms: float | None
    latency_ms: Annotated[float, Meta(description="For an agent, of all its steps.")]


class Breakdown(Value, frozen=True, kw_only=True):
    """Sums to the mean latency."""

    queue: float
    prefill: float
    decode: float
    overhead: float


class RuleOfThumb(Value, frozen=True, kw_only=True):
    """The usual hand formulas for static batching. The spreads hold the truth."""

    fill_wait_ms: float
    batch_time_ms: float
    latency_ms: float


class Estimate(Value, frozen=True, kw_only=True):
    """One batch size on one number of replicas. Latencies are null when it is not stable."""

    batch_size: int
    replicas: int
    requests_per_s: Annotated[float, Meta(description="The peak rate that the latencies are for.")]
    stable: Annotated[bool, Meta(description="False when the queue grows without end.")]
    utilization: Annotated[float, Meta(description="The peak rate over capacity.")]
    capacity_requests_per_s: Annotated[float, Meta(description="All replicas, with batches full.")]
    output_tokens_per_s: Annotated[float, Meta(description="One replica, with batches full.")]
    tokens_per_s_per_user: Annotated[float, Meta(description="One over the mean TPOT.")] | None
    latency_ms: Spread | None
    ttft_ms: Spread | None
    tpot_ms: Spread | None
    queue_ms: Spread | None
    breakdown_ms: Breakdown | None
    basis: Basis
    relative_error: float | None
    saving_vs_unbatched: Annotated[float, Meta(description="A share of the cost at capacity.")]
    task_latency_ms: Annotated[Spread, Meta(description="An agent's steps in sequence.")] | None = None
    meets_slo: Annotated[bool, Meta(description="Null without an SLO.")] | None = None
    first_answer_ms: (
        Annotated[Spread, Meta(description="Until the first token after the reasoning.")] | None
    ) = None
    stall_ms: Annotated[Spread, Meta(description="A request's longest gap between two tokens.")] | None = None
    at_percentile: Latencies | None = None
    tail_basis: TailBasis = "simulated"
    cache_hit_share: CacheHitShare | None = None
    job_hours: Annotated[float, Meta(description="How long a job takes on these replicas.")] | None = None
    rule_of_thumb: RuleOfThumb | None = None
    servers: int | None = None
    idle_gpus: Annotated[int, Meta(description="GPUs that are paid for and hold no replica.")] | None = None
    currency: str | None = None
    monthly_cost: (
        Annotated[Amount, Meta(description="Of the servers. For a job, it is the job's cost.")] | None
    ) = None
    cost_per_1k_requests: Amount | None = None
    cost_per_1k_requests_at_capacity: Amount | None = None


class EstimateWithHeadroom(Estimate, frozen=True, kw_only=True):
    max_requests_per_s: MaxRate
    max_requests_per_s_one_lost: MaxRateOneLost


class EstimateAnswer(EstimateWithHeadroom, frozen=True, kw_only=True):
    """One batch size on one number of replicas. Latencies are null when it is not stable."""

    # These are the fields of Answer, since a Struct cannot have two bases with fields.
    warnings: tuple[Notice, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    records: tuple[RecordVersion, ...] = ()
    service_version: str = ""


class Candidate(Estimate, frozen=True, kw_only=True):
    """A batch size on the fleet that it needs for the SLO, or on the replicas that the request gives.

    When no fleet meets the SLO, it is on the fewest replicas that carry the peak.
    """

    throughput_gain: Annotated[float, Meta(description="Over the candidate before, as a share.")] | None
    replicas_for_slo: Annotated[int, Meta(description="Null if no fleet meets the SLO at this size.")] | None


class ReplicasRange(Value, frozen=True, kw_only=True):
    """The replicas needed if the engine is as fast, or as slow, as the profile's 90% error band allows."""

    low: int
    high: int


class Recommended(EstimateWithHeadroom, frozen=True, kw_only=True):
    limited_by: Annotated[str, Meta(description="What stops a larger size from serving more: an open set.")]
    safe_requests_per_s: Annotated[float, Meta(description="What one replica serves within the SLO.")]
    replicas_range: ReplicasRange | None = None


class Memory(Value, frozen=True, kw_only=True):
    kv_capacity_tokens: int
    max_sequences: int


class EngineFlags(Value, frozen=True, kw_only=True):
    """The recommended batch size in each engine's own settings."""

    vllm: str
    sglang: str
    triton: Annotated[str, Meta(description="Lines of config.pbtxt.")]
    llama_cpp: Annotated[str, Meta(description="Null past 256, the most slots that it accepts.")] | None
    trtllm: Annotated[str, Meta(description="Flags of trtllm-serve.")] | None = None


class Recommendation(Answer, frozen=True, kw_only=True):
    recommended: Recommended | None
    reasons: tuple[Notice, ...]
    candidates: tuple[Candidate, ...]
    knee_batch_size: int | None
    engine_flags: EngineFlags | None
    memory: Memory | None
    serve_command: (
        Annotated[str, Meta(description="The line that starts one replica as this answer assumes.")] | None
    ) = None


class RequestTimes(Value, frozen=True, kw_only=True):
    first_token_ms: float
    finished_ms: float


class Simulation(Answer, frozen=True, kw_only=True):
    completed: int
    requests_per_s: float
    latency_ms: Spread
    ttft_ms: Spread
    tpot_ms: Spread | None
    queue_ms: Spread
    slot_utilization: Annotated[float, Meta(description="Output tokens over batch size × steps run.")]
    basis: Basis
    first_answer_ms: Spread | None = None
    stall_ms: Spread | None = None
    tail_basis: TailBasis = "simulated"
    cache_hit_share: CacheHitShare | None = None
    requests: tuple[RequestTimes, ...] | None = None
