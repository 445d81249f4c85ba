"""What a fleet was seen to do, as it is sent and stored."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta

from breakeven.capacity.workload import Slo
from breakeven.errors import InvalidError
from breakeven.values import (
    MAX_REPLICAS,
    YEAR_PATTERN,
    Cv,
    Moment,
    OutputTokens,
    PartTokens,
    PositiveMilliseconds,
    Value,
)

MAX_WINDOWS = 20_000
LONGEST_WINDOW_S = 86_400

_LEAST_REQUESTS, _LEAST_REPLICAS = 0.001, 0.001
_MOST_REQUESTS_PER_S = 1e6

_Share = Annotated[float, Meta(ge=0, le=1)]


class ShareRange(Value, frozen=True, kw_only=True):
    """The least and the most that a share can be."""

    low: _Share
    high: _Share

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise InvalidError("must be at most high", field="low")


class Window(Value, frozen=True, kw_only=True):
    """A stretch of time in a fleet's past. Lengths and times are means over its requests."""

    start: Annotated[Moment, Meta(extra_json_schema={"pattern": YEAR_PATTERN})]
    seconds: Annotated[float, Meta(ge=1, le=LONGEST_WINDOW_S)]
    replicas: Annotated[float, Meta(ge=0, le=MAX_REPLICAS, description="The mean number that ran.")]
    requests: Annotated[float, Meta(ge=0, le=1e12, description="Those that were served, by all replicas.")]
    input_tokens: Annotated[PartTokens, Meta(description="Cached tokens included.")] | None = None
    output_tokens: OutputTokens | None = None
    cache_read_tokens: Annotated[PartTokens, Meta(description="The input that really hit the cache.")] = 0
    input_tokens_cv: Cv | None = None
    output_tokens_cv: Cv | None = None
    ttft_ms: PositiveMilliseconds | None = None
    tpot_ms: PositiveMilliseconds | None = None
    latency_ms: PositiveMilliseconds | None = None
    slo_missed_share: ShareRange | None = None

    def __post_init__(self) -> None:
        if not self.requests:
            return
        if not _LEAST_REQUESTS <= self.requests <= _MOST_REQUESTS_PER_S * self.seconds:
            detail = f"must be 0, or from {_LEAST_REQUESTS} up to {_MOST_REQUESTS_PER_S:,.0f} a second"
            raise InvalidError(detail, field="requests")
        if self.replicas < _LEAST_REPLICAS:
            raise InvalidError("must be above 0 where requests were served", field="replicas")
        if self.input_tokens is None or self.input_tokens < 1:
            raise InvalidError("give the mean length of a prompt, which is at least 1", field="input_tokens")
        if self.output_tokens is None:
            raise InvalidError("give the mean length of an answer: 0 for embeddings", field="output_tokens")
        if self.cache_read_tokens > self.input_tokens:
            raise InvalidError("is a part of input_tokens, so it cannot be more", field="cache_read_tokens")
        for part in "ttft_ms", "tpot_ms":
            if self.latency_ms and (getattr(self, part) or 0) > self.latency_ms:
                raise InvalidError("is a part of latency_ms, so it cannot be more", field=part)

    @property
    def end(self) -> datetime:
        return self.start + timedelta(seconds=self.seconds)


class MetricNames(Value, frozen=True, kw_only=True):
    """How a fleet's metrics are named in Prometheus."""

    engine: Literal["vllm", "sglang", "trtllm"]
    prefix: Annotated[
        str, Meta(pattern="^([a-zA-Z_:][a-zA-Z0-9_:]*)?$", max_length=100, description="Such as `vllm:`.")
    ]


class Observations(Value, frozen=True, kw_only=True):
    """Each window replaces the stored ones that it overlaps."""

    windows: Annotated[tuple[Window, ...], Meta(max_length=MAX_WINDOWS)]
    metric_names: MetricNames | None = None
    slo: Slo | None = None
    """The limits that the windows' `slo_missed_share` was counted against."""

    def __post_init__(self) -> None:
        in_order = sorted(enumerate(self.windows), key=lambda pair: pair[1].start)
        for (earlier_index, earlier), (index, window) in pairwise(in_order):
            if window.start < earlier.end:
                detail = f"lies inside windows[{earlier_index}]: send each stretch of time once"
                raise InvalidError(detail, field=f"windows[{index}].start")
        if self.slo is None and any(window.slo_missed_share for window in self.windows):
            raise InvalidError("give the limits that slo_missed_share was counted against", field="slo")


class StoredObservations(Value, frozen=True, kw_only=True):
    stored: int
    replaced: Annotated[int, Meta(description="The stored windows that the new ones overlapped.")]


class WindowPage(Value, frozen=True, kw_only=True):
    """The latest windows first. For the page after this one, set `to` to the last one's start."""

    items: tuple[Window, ...]
