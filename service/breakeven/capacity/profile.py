"""A model on some hardware under some engine, and how its speed scales with load."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Literal, get_args

from msgspec import Meta

from breakeven.capacity.request_shape import RequestShape
from breakeven.errors import InvalidError
from breakeven.values import (
    MAX_POINTS,
    BatchSize,
    Cv,
    Gpus,
    InputTokens,
    Milliseconds,
    Name,
    OutputTokens,
    PartTokens,
    PositiveMilliseconds,
    Record,
    Reference,
    RequestRate,
    TokenRate,
    Utilization,
    Value,
)

Precision = Literal["fp32", "bf16", "fp16", "fp8", "int8", "fp6", "fp4", "mxfp4", "nvfp4", "int4"]
Basis = Literal["measured", "interpolated", "extrapolated", "estimated"]

_ENGINE_FAMILIES = {
    "vllm": "vllm",
    "sglang": "sglang",
    "trtllm": "trtllm",
    "tensorrt": "trtllm",
    "llamacpp": "llama_cpp",
    "llamaserver": "llama_cpp",
}
"""By the letters that an engine's name holds, however it is punctuated."""

_BASES = get_args(Basis)

MAX_DRIFT = 10


def weakest(bases: Iterable[Basis]) -> Basis:
    return max(bases, key=_BASES.index)


_Bytes = Annotated[int, Meta(ge=0, le=10**11)]
_Parameters = Annotated[int, Meta(ge=1000, le=10**14)]
_Count = Annotated[int, Meta(ge=1, le=100_000)]
Tokens = Annotated[int, Meta(ge=1, le=10**10)]
_Tflops = Annotated[float, Meta(ge=0.01, le=1e7)]
_Capability = Annotated[float, Meta(ge=1, le=100)]
_StepMs = Annotated[float, Meta(ge=0, le=1e6)]
Gib = Annotated[float, Meta(ge=0.01, le=100_000)]
Checkpoint = Annotated[
    str,
    Meta(
        pattern="^[A-Za-z0-9/][A-Za-z0-9/._-]*$",
        max_length=300,
        description="The repository or path that an engine loads the weights from.",
    ),
]


class Model(Record, frozen=True, kw_only=True):
    """A language model's size. KV bytes are at 16 bits, summed over layers."""

    parameters: _Parameters
    kv_bytes_per_token: Annotated[_Bytes, Meta(description="Full-attention layers only.")]
    sliding_kv_bytes_per_token: _Bytes = 0
    sliding_window: Tokens | None = None
    recurrent_state_bytes: Annotated[_Bytes, Meta(description="Per sequence, whatever its length.")] = 0
    latent_attention: Annotated[bool, Meta(description="Each GPU keeps a full copy of the KV cache.")] = False
    kv_heads: _Count | None = None
    layers: _Count | None = None
    active_parameters: Annotated[_Parameters, Meta(description="Used for one token.")] | None = None
    experts: _Count | None = None
    experts_per_token: _Count | None = None
    weight_precision: Annotated[Precision, Meta(description="As published; a profile's wins.")] | None = None
    max_context_tokens: Tokens | None = None
    attention_heads: _Count | None = None
    hidden_size: Annotated[int, Meta(ge=1, le=10**7)] | None = None
    vocabulary_size: Annotated[int, Meta(ge=1, le=10**8)] | None = None
    unquantized_parameters: (
        Annotated[
            int,
            Meta(ge=0, le=10**14, description="Those that stay at 16 bits when the rest are quantized."),
        ]
        | None
    ) = None
    checkpoint: Checkpoint | None = None
    min_compute_capability: (
        Annotated[_Capability, Meta(description="Of an NVIDIA GPU that has the kernels for its attention.")]
        | None
    ) = None
    checkpoint_bytes: (
        Annotated[int, Meta(ge=1, le=10**15, description="The weights' size at this weight_precision.")]
        | None
    ) = None
    shares_profiles_with: (
        Annotated[
            Reference,
            Meta(description="A model of the same architecture, whose profiles a search also uses."),
        ]
        | None
    ) = None

    def __post_init__(self) -> None:
        if self.sliding_kv_bytes_per_token and self.sliding_window is None:
            raise InvalidError("give it along with sliding_kv_bytes_per_token", field="sliding_window")
        for part in "active_parameters", "unquantized_parameters":
            if (getattr(self, part) or 0) > self.parameters:
                raise InvalidError("must be at most parameters", field=part)


class Accelerator(Record, frozen=True, kw_only=True):
    """One GPU. FLOPS are dense."""

    memory_gib: Annotated[float, Meta(ge=0.1, le=100_000)]
    bandwidth_gb_per_s: Annotated[float, Meta(ge=1, le=1e7)] | None = None
    bf16_tflops: _Tflops | None = None
    fp8_tflops: _Tflops | None = None
    fp4_tflops: _Tflops | None = None
    power_w: Annotated[float, Meta(ge=1, le=100_000)] | None = None
    compute_capability: Annotated[_Capability, Meta(description="NVIDIA's, such as 9.0.")] | None = None
    link_gb_per_s: (
        Annotated[float, Meta(ge=0.1, le=1e7, description="To the server's other GPUs, in one direction.")]
        | None
    ) = None
    time_factor: Annotated[
        float, Meta(ge=0.01, le=100, description="Real latency over the roofline's, which scales estimates.")
    ] = 1
    relative_error: (
        Annotated[float, Meta(ge=0, le=10, description="Of estimates on it. Null if none was ever scored.")]
        | None
    ) = None


class Percentiles(Value, frozen=True, kw_only=True):
    """Any of a run's percentiles of one time, in ms."""

    p50: Milliseconds | None = None
    p90: Milliseconds | None = None
    p95: Milliseconds | None = None
    p99: Milliseconds | None = None

    def __post_init__(self) -> None:
        for (lower, lower_ms), (higher, higher_ms) in pairwise(self.known.items()):
            if higher_ms < lower_ms:
                detail = f"must be at least p{lower}, which is {lower_ms:g}: are the columns swapped?"
                raise InvalidError(detail, field=f"p{higher}")

    @property
    def known(self) -> dict[int, float]:
        """The time at each percentile that is given, in rising order."""
        times = {50: self.p50, 90: self.p90, 95: self.p95, 99: self.p99}
        return {percentile: ms for percentile, ms in times.items() if ms is not None}


class PointPercentiles(Value, frozen=True, kw_only=True):
    ttft_ms: Percentiles | None = None
    tpot_ms: Percentiles | None = None
    latency_ms: Percentiles | None = None


class Point(Value, frozen=True, kw_only=True):
    """One benchmark run on one replica. Lengths and times are means."""

    input_tokens: InputTokens
    output_tokens: OutputTokens
    concurrency: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    requests_per_s: Annotated[RequestRate, Meta(description="The offered rate.")] | None = None
    arrival_cv: Cv = 1
    latency_ms: PositiveMilliseconds | None = None
    ttft_ms: Milliseconds | None = None
    tpot_ms: PositiveMilliseconds | None = None
    output_tokens_per_s: TokenRate | None = None
    request_count: (
        Annotated[int, Meta(ge=1, le=10**10, description="The requests that completed.")] | None
    ) = None
    input_tokens_cv: Cv | None = None
    output_tokens_cv: Cv | None = None
    cache_read_tokens: Annotated[PartTokens, Meta(description="The part of the prompt that was cached.")] = 0
    percentiles: PointPercentiles | None = None

    def __post_init__(self) -> None:
        if self.cache_read_tokens > self.input_tokens:
            raise InvalidError(
                "must be at most input_tokens, of which it is a part", field="cache_read_tokens"
            )
        if self.concurrency is None and self.requests_per_s is None:
            raise InvalidError("give the load, as concurrency or requests_per_s")
        if self.latency_ms is None and self.tpot_ms is None and self.output_tokens_per_s is None:
            raise InvalidError("give at least one of latency_ms, tpot_ms and output_tokens_per_s")

    @property
    def request_shape(self) -> RequestShape:
        return RequestShape(self.input_tokens, self.output_tokens)


class MeasuredCurve(Value, frozen=True, kw_only=True, tag="measured"):
    points: Annotated[tuple[Point, ...], Meta(min_length=1, max_length=MAX_POINTS)]
    drift: Annotated[
        float,
        Meta(
            ge=0,
            le=MAX_DRIFT,
            description="How far one load's latency moved between the start of the measurement and its end, "
            "as a share. It widens the error band.",
        ),
    ] = 0
    timed_by: Annotated[
        Literal["client", "server"], Meta(description="A server's own times leave out the network.")
    ] = "client"


class PowerLawCurve(Value, frozen=True, kw_only=True, tag="power_law"):
    """Aggregate speed is single_request_tokens_per_s × batch size ^ exponent."""

    single_request_tokens_per_s: TokenRate
    exponent: Annotated[float, Meta(ge=0, le=1)]
    overhead_ms: Milliseconds = 0


class StepModelCurve(Value, frozen=True, kw_only=True, tag="step_model"):
    """A step takes base_ms + per_token_ms × tokens computed + per_context_token_ms × tokens cached."""

    base_ms: Annotated[float, Meta(ge=1e-3, le=1e6)]
    per_token_ms: _StepMs = 0
    per_context_token_ms: _StepMs = 0


class RooflineCurve(Value, frozen=True, kw_only=True, tag="roofline"):
    """An estimate from the profile's model and accelerator alone."""

    time_factor: Annotated[
        float, Meta(ge=0.01, le=100, description="Multiplies every time: measured over estimated elsewhere.")
    ] = 1


Curve = MeasuredCurve | PowerLawCurve | StepModelCurve | RooflineCurve


class Serving(Record, frozen=True, kw_only=True):
    """How a replica is run: the part of a profile that never holds a reference."""

    curve: Curve
    batching: Literal["continuous", "static"] = "continuous"
    engine: Name | None = None
    topology: Literal["colocated", "disaggregated"] = "colocated"
    prefill_gpus: (
        Annotated[Gpus, Meta(description="The part of a disaggregated profile's gpus that computes prompts.")]
        | None
    ) = None
    prefix_caching: bool = False
    weight_precision: Precision | None = None
    kv_precision: Precision = "bf16"
    gpu_memory_utilization: Utilization = 0.9
    kv_capacity_tokens: Tokens | None = None
    max_batch_size: BatchSize | None = None
    max_batched_tokens: Tokens | None = None
    kv_capacity_gib: Annotated[Gib, Meta(description="The KV memory of one GPU.")] | None = None
    kv_sliding_tokens: (
        Annotated[Tokens, Meta(description="The pool that SGLang keeps apart for sliding-window layers.")]
        | None
    ) = None
    data_parallel_ranks: Annotated[
        Gpus, Meta(description="The schedulers that share a replica's gpus. Its limits are their totals.")
    ] = 1
    data_parallel_attention: Annotated[
        bool, Meta(description="The ranks split only attention, as with SGLang's --attn-dp-size.")
    ] = False
    expert_parallel: Annotated[
        bool, Meta(description="Each GPU holds some of the experts whole, and not a slice of every expert.")
    ] = False
    checkpoint: Checkpoint | None = None

    def __post_init__(self) -> None:
        if self.prefill_gpus is None:
            return
        if self.topology != "disaggregated":
            raise InvalidError(
                'applies only with "topology": "disaggregated"; set that, or drop it', field="prefill_gpus"
            )
        gpus = getattr(self, "gpus", None) or 1  # Each subclass has its own kind of this field.
        if self.prefill_gpus >= gpus:
            detail = f"leaves none of the {gpus:,} gpus to decode: lower it, or count both pools in gpus"
            raise InvalidError(detail, field="prefill_gpus")


class Profile(Serving, frozen=True, kw_only=True):
    gpus: Gpus = 1
    model: Model | None = None
    accelerator: Accelerator | None = None

    @property
    def engine_family(self) -> str | None:
        """One name for each engine whose settings are known here, and "other" for the rest."""
        if self.engine is None:
            return None
        letters = "".join(filter(str.isalpha, self.engine.lower()))
        return next((family for name, family in _ENGINE_FAMILIES.items() if name in letters), "other")

    @property
    def decode_gpus(self) -> int:
        """The GPUs that hold the running requests' KV cache."""
        return self.gpus - (self.prefill_gpus or 0)

    @property
    def gpus_per_rank(self) -> int:
        """The size of a tensor-parallel group among the decode GPUs."""
        return max(1, self.decode_gpus // self.data_parallel_ranks)


class Setup(Serving, frozen=True, kw_only=True):
    """A profile that a search found. Sent back as an option's profile, it gives the same cost."""

    gpus: Gpus
    model: Reference | Model
    accelerator: Reference | Accelerator
