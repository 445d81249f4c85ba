"""The traffic to serve, and the latency that it is owed."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray
from propcache.api import cached_property

from breakeven.capacity.request_shape import RequestShape
from breakeven.capacity.volume import Job, SteadyTraffic, Volume
from breakeven.errors import InvalidError
from breakeven.values import (
    HOURS_PER_MONTH,
    HOURS_PER_WEEK,
    MAX_INPUT_TOKENS,
    MAX_OUTPUT_TOKENS,
    MAX_REQUESTS,
    SECONDS_PER_MONTH,
    Cv,
    InputTokens,
    Milliseconds,
    Name,
    OutputTokens,
    PartTokens,
    PositiveMilliseconds,
    Record,
    RequestRate,
    Value,
)

VOLUME_FIELDS = "requests_per_s", "requests_per_month", "total_requests"
"""A workload gives exactly one of these."""

TYPICAL: dict[str, Any] = {
    "input_tokens_cv": 0.96,
    "output_tokens_cv": 0.77,
    "hourly_shape": tuple(round(1 + 0.7 * math.cos((hour - 15) * math.pi / 12), 6) for hour in range(24)),
}
"""What is assumed of traffic that is known only by its totals. The spreads are those of Azure's trace of
conversations. The day, whose busiest hour is 1.7 times its mean, is a judgement."""

_Assumed = Annotated[
    tuple[Literal["input_tokens_cv", "output_tokens_cv", "hourly_shape"], ...],
    Meta(max_length=3, description="The fields that an import gave typical values, as its file had none."),
]
_Requests = Annotated[float, Meta(ge=1, le=2.628e12)]
_Weight = Annotated[float, Meta(ge=0, le=1e12)]
_Shape = Annotated[
    tuple[_Weight, ...],
    Meta(min_length=24, max_length=168, description="24 or 168 relative weights, from Monday 00:00 UTC."),
]


class Slo(Value, frozen=True, kw_only=True):
    """Limits that the given percentile of requests must stay within."""

    percentile: Annotated[
        float, Meta(ge=50, le=99.9, description="The percentile that the SLO holds at: 95 by default.")
    ] = 95
    latency_ms: (
        Annotated[PositiveMilliseconds, Meta(description="The SLO on a request, or an agent's whole task.")]
        | None
    ) = None
    ttft_ms: Annotated[PositiveMilliseconds, Meta(description="The SLO on time to first token.")] | None = (
        None
    )
    tpot_ms: Annotated[PositiveMilliseconds, Meta(description="The SLO on time per output token.")] | None = (
        None
    )
    queue_ms: (
        Annotated[Milliseconds, Meta(description="The SLO on the wait for a place in a batch.")] | None
    ) = None
    first_answer_ms: (
        Annotated[PositiveMilliseconds, Meta(description="The SLO on time to the end of the reasoning.")]
        | None
    ) = None
    stall_ms: (
        Annotated[PositiveMilliseconds, Meta(description="The SLO on the longest gap between two tokens.")]
        | None
    ) = None


LIMIT_NAMES = {
    "latency_ms": "latency",
    "ttft_ms": "time to the first token",
    "tpot_ms": "time per token",
    "queue_ms": "time in the queue",
    "first_answer_ms": "time to the first answer",
    "stall_ms": "longest stall",
}
"""What messages call each limit of an SLO."""


class ListedRequest(Value, frozen=True, kw_only=True):
    """One request to simulate."""

    at_ms: Annotated[float, Meta(ge=0, le=1e13, description="When it arrives, on any clock.")]
    input_tokens: Annotated[int, Meta(ge=1, le=MAX_INPUT_TOKENS)]
    output_tokens: Annotated[int, Meta(ge=0, le=MAX_OUTPUT_TOKENS)]


class TraceSummary(Value, frozen=True, kw_only=True):
    """Names an imported trace, which is stored beside its workload."""

    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$", max_length=64)]
    request_count: Annotated[int, Meta(ge=1, le=MAX_REQUESTS)]
    duration_s: Annotated[float, Meta(ge=0, le=1e10)]


class Workload(Record, frozen=True, kw_only=True, dict=True):
    """Rates and token counts are means, per model call."""

    requests_per_s: Annotated[RequestRate, Meta(description="The mean rate.")] | None = None
    requests_per_month: Annotated[_Requests, Meta(description="The volume, in place of a rate.")] | None = (
        None
    )
    total_requests: Annotated[_Requests, Meta(description="A one-off job, in place of a rate.")] | None = None
    input_tokens: Annotated[InputTokens, Meta(description="The mean prompt length.")]
    output_tokens: Annotated[OutputTokens, Meta(description="The mean answer length: 0 for embeddings.")]
    input_tokens_cv: Annotated[Cv, Meta(description="Standard deviation over mean, of prompt lengths.")] = 0
    output_tokens_cv: Annotated[Cv, Meta(description="Standard deviation over mean, of answer lengths.")] = 0
    max_input_tokens: (
        Annotated[int, Meta(ge=1, le=MAX_INPUT_TOKENS, description="No prompt is longer.")] | None
    ) = None
    max_output_tokens: (
        Annotated[int, Meta(ge=1, le=MAX_OUTPUT_TOKENS, description="No answer is longer.")] | None
    ) = None
    arrival_cv: Annotated[Cv, Meta(description="How bursty arrivals are: 1 is Poisson, and 0 is even.")] = 1
    hourly_shape: _Shape | None = None
    peak_factor: Annotated[float, Meta(ge=1, le=10_000, description="Peak over mean within an hour.")] = 1
    cache_read_tokens: Annotated[PartTokens, Meta(description="Input tokens that a cache could supply.")] = 0
    cache_write_tokens: Annotated[PartTokens, Meta(description="Input tokens written to the cache.")] = 0
    cache_write_1h_tokens: Annotated[
        PartTokens, Meta(description="The part of the cache writes that is kept for an hour.")
    ] = 0
    shared_prefix_tokens: Annotated[
        PartTokens, Meta(description="The part of the cache reads that all requests share.")
    ] = 0
    cache_reads_are_hits: Annotated[
        bool, Meta(description="The cache reads were seen on a fleet, so every fleet gets them in full.")
    ] = False
    reasoning_tokens: Annotated[PartTokens, Meta(description="Output tokens that are reasoning.")] = 0
    kind: Annotated[Literal["interactive", "agent", "offline"], Meta(description="The kind of work.")] = (
        "interactive"
    )
    steps: Annotated[int, Meta(ge=1, le=1000, description="An agent's calls in sequence.")] = 1
    think_time_s: Annotated[
        float, Meta(ge=0, le=1e6, description="The time between a conversation's calls: 30 if 0.")
    ] = 0
    deadline_hours: (
        Annotated[
            float, Meta(ge=0.01, le=8760, description="The time within which offline work must finish.")
        ]
        | None
    ) = None
    slo: Slo | None = None
    trace: TraceSummary | None = None
    assumed: _Assumed = ()
    team: Annotated[Name, Meta(description="Who the workload is billed to in reports.")] | None = None

    def __post_init__(self) -> None:
        if (self.requests_per_s, self.requests_per_month, self.total_requests).count(None) != 2:
            raise InvalidError(
                "give exactly one of requests_per_s and requests_per_month, or total_requests for a job"
            )
        if self.total_requests is not None:
            self._check_job()
        for part, whole in (
            ("cache_write_1h_tokens", "cache_write_tokens"),
            ("shared_prefix_tokens", "cache_read_tokens"),
        ):
            if getattr(self, part) > getattr(self, whole) * (1 + 1e-12):
                raise InvalidError(
                    f"is a part of the {whole.replace('_', ' ')}: lower it, or raise them to cover it",
                    field=part,
                )
        for mean, most, field_name in (
            (self.input_tokens, self.max_input_tokens, "input_tokens"),
            (self.output_tokens, self.max_output_tokens, "output_tokens"),
        ):
            if most is not None and most < mean:
                detail = f"is below the mean: raise it to at least {math.ceil(mean):,}, or lower the mean"
                raise InvalidError(detail, field=f"max_{field_name}")
        if self.cache_read_tokens + self.cache_write_tokens > self.input_tokens * (1 + 1e-12):
            raise InvalidError(
                "must cover the tokens that are read from the cache and written to it", field="input_tokens"
            )
        if self.reasoning_tokens > self.output_tokens:
            raise InvalidError("must cover the reasoning tokens, which are part of it", field="output_tokens")
        if self.hourly_shape is not None and (
            len(self.hourly_shape) not in (24, 168) or max(self.hourly_shape) < 1e-9
        ):
            raise InvalidError("give 24 or 168 weights, not all zero", field="hourly_shape")

    def _check_job(self) -> None:
        if self.deadline_hours is None or self.deadline_hours > HOURS_PER_MONTH:
            detail = (
                f"a job needs one, of at most {HOURS_PER_MONTH}: give the hours within which it must finish"
            )
            raise InvalidError(detail, field="deadline_hours")
        if self.kind == "agent":
            raise InvalidError(
                "a job is offline work: choose that kind, and count every call among the job's requests",
                field="kind",
            )
        for name, is_given in (
            ("hourly_shape", self.hourly_shape),
            ("peak_factor", self.peak_factor != 1),
            ("trace", self.trace),
        ):
            if is_given:
                raise InvalidError("a job is all there at the start, so leave this out", field=name)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """Those of the `assumed` fields that nobody has changed since."""
        return tuple(name for name in dict.fromkeys(self.assumed) if getattr(self, name) == TYPICAL[name])

    @cached_property
    def volume(self) -> Volume:
        """Steady traffic or a job. No other code tells the two apart by the fields above."""
        if self.total_requests and self.deadline_hours:
            return Job(self.total_requests, self.deadline_hours)
        rates = self.hourly_rates[: len(self.hourly_shape or (1,))]
        return SteadyTraffic(rates, self.peak_factor, self.deadline_hours, is_offline=self.kind == "offline")

    @property
    def request_shape(self) -> RequestShape:
        return RequestShape(self.input_tokens, self.output_tokens)

    @property
    def conversation_tokens(self) -> float:
        """The cache reads that a fleet may miss, since they belong to one conversation."""
        return 0 if self.cache_reads_are_hits else max(0, self.cache_read_tokens - self.shared_prefix_tokens)

    @property
    def calls_per_task(self) -> int:
        """`steps`, which counts only for an agent."""
        return self.steps if self.kind == "agent" else 1

    @property
    def mean_rate(self) -> float:
        """Requests a second, over the month. A job counts as if it ran once a month."""
        return (
            self.requests_per_s or (self.requests_per_month or self.total_requests or 0) / SECONDS_PER_MONTH
        )

    @property
    def hourly_rates(self) -> tuple[float, ...]:
        """The mean requests a second in each of the week's 168 hours, before `peak_factor`."""
        shape = self.hourly_shape or (1.0,)
        scale = self.mean_rate * len(shape) / sum(shape)
        return tuple(weight * scale for weight in shape) * (HOURS_PER_WEEK // len(shape))

    @property
    def peak_rate(self) -> float:
        """The requests a second to size for."""
        return self.volume.peak_rate


@dataclass(frozen=True)
class Trace:
    """Requests in order of arrival, the first at 0. Equal when the digests are."""

    sha256: str
    at_ms: NDArray[np.float64] = field(compare=False)
    input_tokens: NDArray[np.int32] = field(compare=False)
    output_tokens: NDArray[np.int32] = field(compare=False)


class TracedWorkload(Workload, frozen=True, kw_only=True):
    """A workload with its trace loaded. It never goes on the wire."""

    requests: Trace
