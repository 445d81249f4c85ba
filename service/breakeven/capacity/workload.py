"""The traffic to serve, and the latency that it is owed."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from breakeven.errors import InvalidError
from breakeven.values import (
    HOURS_PER_WEEK,
    MAX_INPUT_TOKENS,
    MAX_OUTPUT_TOKENS,
    MAX_REQUESTS,
    SECONDS_PER_MONTH,
    Cv,
    InputTokens,
    Milliseconds,
    OutputTokens,
    PositiveMilliseconds,
    Record,
    RequestRate,
    Value,
)

_PartTokens = Annotated[float, Meta(ge=0, le=MAX_INPUT_TOKENS)]
_Weight = Annotated[float, Meta(ge=0, le=1e12)]
_Shape = Annotated[
    tuple[_Weight, ...],
    Meta(min_length=24, max_length=168, description="24 or 168 relative weights, from Monday 00:00 UTC."),
]


class Slo(Value, frozen=True, kw_only=True):
    """Limits that the given percentile of requests must stay within."""

    percentile: Annotated[float, Meta(ge=50, le=99.9)] = 95
    latency_ms: PositiveMilliseconds | None = None
    ttft_ms: PositiveMilliseconds | None = None
    tpot_ms: PositiveMilliseconds | None = None
    queue_ms: Milliseconds | None = None


class ListedRequest(Value, frozen=True, kw_only=True):
    """One request to simulate."""

    at_ms: Annotated[float, Meta(ge=0, le=1e13, description="When it arrives, on any clock.")]
    input_tokens: Annotated[int, Meta(ge=1, le=MAX_INPUT_TOKENS)]
    output_tokens: Annotated[int, Meta(ge=1, le=MAX_OUTPUT_TOKENS)]


class TraceSummary(Value, frozen=True, kw_only=True):
    """Names an imported trace, which is stored beside its workload."""

    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$", max_length=64)]
    request_count: Annotated[int, Meta(ge=1, le=MAX_REQUESTS)]
    duration_s: Annotated[float, Meta(ge=0, le=1e10)]


class Workload(Record, frozen=True, kw_only=True):
    """Rates and token counts are means, per model call."""

    requests_per_s: RequestRate | None = None
    requests_per_month: Annotated[float, Meta(ge=1, le=2.628e12)] | None = None
    input_tokens: InputTokens
    output_tokens: OutputTokens
    input_tokens_cv: Cv = 0
    output_tokens_cv: Cv = 0
    arrival_cv: Cv = 1
    hourly_shape: _Shape | None = None
    peak_factor: Annotated[float, Meta(ge=1, le=10_000, description="Peak over mean within an hour.")] = 1
    cache_read_tokens: Annotated[_PartTokens, Meta(description="Part of input_tokens.")] = 0
    cache_write_tokens: Annotated[_PartTokens, Meta(description="Part of input_tokens.")] = 0
    reasoning_tokens: Annotated[_PartTokens, Meta(description="Part of output_tokens.")] = 0
    kind: Literal["interactive", "agent", "offline"] = "interactive"
    steps: Annotated[int, Meta(ge=1, le=1000, description="An agent's calls in sequence.")] = 1
    deadline_hours: Annotated[float, Meta(ge=0.01, le=8760)] | None = None
    slo: Slo | None = None
    trace: TraceSummary | None = None

    def __post_init__(self) -> None:
        if (self.requests_per_s is None) == (self.requests_per_month is None):
            raise InvalidError("give exactly one of requests_per_s and requests_per_month")
        if self.cache_read_tokens + self.cache_write_tokens > self.input_tokens * (1 + 1e-12):
            raise InvalidError("must cover cache_read_tokens plus cache_write_tokens", field="input_tokens")
        if self.reasoning_tokens > self.output_tokens:
            raise InvalidError("must cover reasoning_tokens, which are part of it", field="output_tokens")
        if self.hourly_shape is not None and (
            len(self.hourly_shape) not in (24, 168) or max(self.hourly_shape) < 1e-9
        ):
            raise InvalidError("give 24 or 168 weights, not all zero", field="hourly_shape")

    @property
    def calls_per_task(self) -> int:
        """`steps`, which counts only for an agent."""
        return self.steps if self.kind == "agent" else 1

    @property
    def mean_rate(self) -> float:
        """Requests a second, over the month."""
        return self.requests_per_s or (self.requests_per_month or 0) / SECONDS_PER_MONTH

    @property
    def hourly_rates(self) -> tuple[float, ...]:
        """The mean requests a second in each of the week's 168 hours, before `peak_factor`."""
        shape = self.hourly_shape or (1.0,)
        scale = self.mean_rate * len(shape) / sum(shape)
        return tuple(weight * scale for weight in shape) * (HOURS_PER_WEEK // len(shape))

    @property
    def peak_rate(self) -> float:
        """The requests a second to size for: the busiest hour, times `peak_factor`.

        Offline work may wait for the whole hours of its deadline. It then needs the lowest steady rate that
        finishes every run of hours in time: the most, over runs, of work / (hours in the run + deadline).
        """
        rates, wait_hours = self.hourly_rates, int(self.deadline_hours or 0)
        if self.kind != "offline" or not wait_hours:
            return max(rates) * self.peak_factor
        starts = np.arange(len(self.hourly_shape or (1,)))
        total = np.cumsum((0, *rates, *rates))
        work = (total[starts[:, None] + starts + 1] - total[starts, None]).max(axis=0)
        return max(self.mean_rate, float((work / (starts + 1 + wait_hours)).max()))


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
