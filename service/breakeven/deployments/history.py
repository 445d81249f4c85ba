"""A period's windows once the database has summed them, and the workload that they show.

A window counts in the period, the day and the hour in which it starts. All of those are in UTC.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from msgspec.structs import asdict, replace
from propcache.api import cached_property

from breakeven.capacity.profile import Profile
from breakeven.capacity.workload import Workload
from breakeven.values import HOURS_PER_WEEK, MAX_CV

DEFAULT_SPAN = timedelta(days=30)

LOAD_STEPS_A_DOUBLING = 6
"""Windows are grouped by their requests a second for each replica, in steps of 12%."""

LEAST_RATE, _MOST_PEAK_FACTOR = 1e-7, 10_000
"""A workload's own bounds."""


class Period(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime


class Sums(NamedTuple):
    """Sums over some windows. Those of two sets of windows add up to the sums of both."""

    seconds: float = 0
    replica_seconds: float = 0
    requests: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    cache_read_tokens: float = 0
    input_squares: float = 0
    """The sum over requests of the square of the length, from which the spread follows."""
    output_squares: float = 0
    latency_ms: float = 0
    latency_requests: float = 0
    """The requests of the windows that state a latency. The other counts below are of the same kind."""
    ttft_ms: float = 0
    ttft_requests: float = 0
    tpot_ms: float = 0
    tpot_requests: float = 0
    least_missed: float = 0
    most_missed: float = 0
    slo_requests: float = 0

    @classmethod
    def of(cls, parts: Iterable["Sums"]) -> "Sums":
        return cls(*map(math.fsum, zip(*parts, strict=True)))

    @property
    def hours(self) -> float:
        return self.seconds / 3600

    @property
    def rate(self) -> float:
        return self.requests / self.seconds

    @property
    def load(self) -> float:
        """Requests a second for each replica."""
        return self.requests / self.replica_seconds

    @property
    def mean_input_tokens(self) -> float:
        return max(1, self.input_tokens / self.requests)

    @property
    def mean_output_tokens(self) -> float:
        return self.output_tokens / self.requests

    @property
    def mean_cache_read_tokens(self) -> float:
        return min(self.cache_read_tokens / self.requests, self.mean_input_tokens)

    @property
    def mean_latency_ms(self) -> float | None:
        return self.latency_ms / self.latency_requests if self.latency_requests else None

    @property
    def mean_ttft_ms(self) -> float | None:
        return self.ttft_ms / self.ttft_requests if self.ttft_requests else None

    @property
    def mean_tpot_ms(self) -> float | None:
        return self.tpot_ms / self.tpot_requests if self.tpot_requests else None

    @property
    def input_tokens_cv(self) -> float:
        return self._cv(self.input_tokens, self.input_squares)

    @property
    def output_tokens_cv(self) -> float:
        return self._cv(self.output_tokens, self.output_squares)

    def _cv(self, tokens: float, squares: float) -> float:
        """cv² = E[x²] / E[x]² − 1. Rounding keeps lengths that never vary at exactly 0."""
        if tokens <= self.requests:
            return 0
        return min(MAX_CV, round(math.sqrt(max(0, squares * self.requests / tokens**2 - 1)), 3))


class ObservedDay(NamedTuple):
    day: date
    peak_rate: float
    """That of the day's busiest window."""
    replicas_at_peak: float
    sums: Sums


class Stretch(NamedTuple):
    """The windows of one day that ran as many whole replicas, at about the same load."""

    day: date
    replicas: int
    seconds: float
    requests: float


class Cell(NamedTuple):
    """The windows with a latency that had about the same lengths, load and speed."""

    lengths: tuple[int, ...]
    """Equal for cells whose lengths are alike."""
    load_step: int
    is_recent: bool
    """Whether they are within a day of the period's latest window."""
    sums: Sums


@dataclass(frozen=True, kw_only=True)
class History:
    period: Period
    days: Sequence[ObservedDay] = ()
    """Those with any window, in order."""
    stretches: Sequence[Stretch] = ()
    hours_of_week: Mapping[int, tuple[float, float]]
    """The seconds and the requests in each hour of the week that was seen, from Monday 00:00."""
    cells: Sequence[Cell] = ()
    latest_replicas: float | None = None

    @cached_property
    def sums(self) -> Sums:
        return Sums.of(day.sums for day in self.days)

    @property
    def peak_rate(self) -> float:
        return max((day.peak_rate for day in self.days), default=0)

    def profile(self, stated: Profile) -> Profile:
        """Observed cache hits prove that the engine caches prefixes, whatever its profile says."""
        return replace(stated, prefix_caching=True) if self.sums.cache_read_tokens else stated

    def workload(self, stated: Workload) -> Workload:
        """The traffic that was observed, with its week and its peak. With no requests, the stated one."""
        if not self.sums.requests:
            return stated
        shape = self._hourly_shape()
        busiest_hour = self.sums.rate * (max(shape) * len(shape) / sum(shape) if shape else 1)
        peak_factor = min(max(1, self.peak_rate / busiest_hour), _MOST_PEAK_FACTOR)
        return workload_of(self.sums, stated, shape, peak_factor)

    def _hourly_shape(self) -> tuple[float, ...] | None:
        """The week if all of it was seen, or else the day. An hour that was not seen is not a quiet one."""
        for hours in HOURS_PER_WEEK, 24:
            seconds, requests = [0.0] * hours, [0.0] * hours
            for hour, (its_seconds, its_requests) in self.hours_of_week.items():
                seconds[hour % hours] += its_seconds
                requests[hour % hours] += its_requests
            if all(seconds):
                rates = [count / time for count, time in zip(requests, seconds, strict=True)]
                return tuple(rate / max(rates) for rate in rates)
        return None


def workload_of(
    sums: Sums, stated: Workload, hourly_shape: tuple[float, ...] | None = None, peak_factor: float = 1
) -> Workload:
    """The rate and the lengths of some windows that served requests. What engines do not export, such as
    the SLO and the share of reasoning, is as stated."""
    prompt, answer, cached = sums.mean_input_tokens, sums.mean_output_tokens, sums.mean_cache_read_tokens
    written = min(stated.cache_write_tokens * prompt / stated.input_tokens, prompt - cached)
    reasoning_share = stated.reasoning_tokens / stated.output_tokens if stated.output_tokens else 0
    as_stated = "arrival_cv", "kind", "steps", "think_time_s", "deadline_hours", "slo", "team"
    return Workload(
        **{name: value for name, value in asdict(stated).items() if name in as_stated},
        requests_per_s=max(LEAST_RATE, sums.rate),
        hourly_shape=hourly_shape,
        peak_factor=peak_factor,
        input_tokens=prompt,
        output_tokens=answer,
        input_tokens_cv=sums.input_tokens_cv,
        output_tokens_cv=sums.output_tokens_cv,
        max_input_tokens=_bound(stated.max_input_tokens, prompt),
        max_output_tokens=_bound(stated.max_output_tokens, answer),
        cache_read_tokens=cached,
        cache_reads_are_hits=cached > 0,
        shared_prefix_tokens=min(stated.shared_prefix_tokens, cached),
        cache_write_tokens=written,
        cache_write_1h_tokens=min(stated.cache_write_1h_tokens, written),
        reasoning_tokens=reasoning_share * answer,
    )


def _bound(stated: int | None, mean: float) -> int | None:
    """A stated bound on a length, unless the observed mean proves it wrong."""
    return stated if stated and stated >= mean else None
