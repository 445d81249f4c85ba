"""A log as a workload."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from breakeven.arrays import Floats
from breakeven.capacity.workload import Trace, TraceSummary
from breakeven.catalog.records import WorkloadRecord
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.readers.ids import make_id
from breakeven.readers.traffic import arrivals
from breakeven.readers.traffic.layout import TOKEN_FIELDS, Arrays, Clock
from breakeven.readers.traffic.log import ONE_PERIOD, Log
from breakeven.readers.traffic.times import DAY, HOUR, MINUTE, SECOND, UNIX_TIMES
from breakeven.readers.traffic.trend import Trend, trend_of
from breakeven.readers.traffic.typical import with_a_typical_day, with_typical_lengths
from breakeven.values import MAX_CV, MAX_REQUESTS, Notice

_MAX_PEAK_FACTOR = 10_000
_MAX_DURATION = 30 * 365 * DAY
_FEW_REQUESTS = 100  # a Poisson rate is then known to 10%
_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio; odd, so no two products are equal
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Span:
    """The time that a whole log watched. Each group of its rows is spread over all of it."""

    format: str
    clock: Clock
    start: float
    last: float
    """The time of the last row."""
    end: float
    period: float
    """How long a row's period is, or 0 for a log of single requests."""
    watched: float
    """The time that the rows stand for. n requests have n − 1 gaps, so that is their span and one
    gap more."""


@dataclass(frozen=True)
class TrafficSummary:
    workload: WorkloadRecord
    trace: Trace | None
    trend: Trend | None
    warnings: list[Notice]


def in_time_order(log: Log) -> Log:
    order = _time_order(log.arrays)
    return Log(log.format, log.clock, {name: log.arrays.pop(name)[order] for name in list(log.arrays)})


def span_of(log: Log) -> Span:
    """The span of a log that is in time order. Times that were rounded to minutes or more make periods."""
    arrays, times = log.arrays, log.arrays["time"]
    if arrays.get("end", times).max() - times[0] > _MAX_DURATION:
        raise InvalidError(
            "the times span over 30 years: look for a mistyped one, or give the unit of times",
            field="time_unit",
        )
    span = partial(Span, log.format, log.clock, times[0], times[-1])
    if "count" in arrays:
        if arrays["count"].sum() < 1:
            raise InvalidError("the file holds no requests: export a period with traffic")
        period, end = _period_and_end(arrays)
        return span(end, period, end - times[0])
    if times[0] == times[-1]:
        raise InvalidError("a rate takes requests at two or more times: send a longer log")
    tick, tied = float(np.gcd.reduce(np.diff(times).astype(np.int64))), _tied_share(times)
    if tick % MINUTE == 0 and (tied >= 0.5 or (tied and tick <= DAY and len(times) >= _FEW_REQUESTS)):
        return span(times[-1] + tick, tick, times[-1] + tick - times[0])
    if tick % DAY == 0 == times[0] % DAY:
        raise InvalidError(
            "the rows have dates and no times: add the times or a `requests` column, or give the mean "
            "prompt as the input tokens",
            field="input_tokens",
        )
    mean_gap = (times[-1] - times[0]) / (len(times) - 1)
    return span(times[-1] + min(mean_gap, HOUR), 0, mean_gap * len(times))


def summarise(arrays: Arrays, span: Span) -> TrafficSummary:
    """The workload of some or all of a log's rows."""
    trend = trend_of(arrays["time"], arrays.get("count"), span.start, span.end, span.period)
    return (_summarise_periods if span.period else _summarise_requests)(arrays, span, trend)


def _tied_share(times: Floats) -> float:
    return float(np.count_nonzero(times[1:] == times[:-1]) / len(times))


def _time_order(arrays: Arrays) -> np.ndarray:
    """Sort the rows by time. A hash of the lengths breaks ties, so the file's order does not matter."""
    times = arrays["time"]
    order = np.argsort(times, kind="stable")
    same = np.diff(times[order]) == 0
    places = np.flatnonzero(np.append(same, False) | np.append(False, same))
    tied = order[places]
    lengths = (np.minimum(arrays[name][tied], 2**32 - 1).astype(np.uint64) for name in ("input", "output"))
    tied = tied[np.argsort((next(lengths) << np.uint64(32) | next(lengths)) * _MIX)]
    order[places] = tied[np.argsort(times[tied], kind="stable")]
    return order


def _summarise_requests(arrays: Arrays, span: Span, trend: Trend | None) -> TrafficSummary:
    times = arrays["time"]
    has_shape = span.end - span.start >= DAY - 5 * MINUTE
    shape = arrivals.hourly_shape(times, None, span.start, span.end, span.clock) if has_shape else None
    peak = arrivals.busiest(times, 1 / trend.level(times) if trend else None, MINUTE) / MINUTE
    trace = _trace(arrays)
    workload = _workload(arrays, span, trace.sha256, peak, shape)
    if times[0] == times[-1]:  # A group may have one request, and so no gaps.
        return TrafficSummary(workload, None, trend, [])
    cv, kept = arrivals.gap_cv(times, shape), len(trace.at_ms)
    summary = TraceSummary(sha256=trace.sha256, request_count=kept, duration_s=float(trace.at_ms[-1] / 1000))
    warnings = []
    if cv > MAX_CV:
        detail = (
            f"The gaps have a cv of {cv:.0f}, and a workload's arrival CV stops at {MAX_CV}. The trace "
            "keeps its gaps."
        )
        warnings.append(Notice(code=Code.ARRIVAL_CV_CAPPED, detail=detail))
    if kept < len(times):
        detail = (
            f"The figures come from all {len(times):,} requests. The trace keeps the {kept:,} in a row that "
            f"came fastest, over {_duration_text(1000 * trace.at_ms[-1])}."
        )
        warnings.append(Notice(code=Code.TRACE_SHORTENED, detail=detail))
    return TrafficSummary(
        replace(workload, arrival_cv=min(cv, MAX_CV), trace=summary), trace, trend, warnings
    )


def _trace(arrays: Arrays) -> Trace:
    """All the requests or, of more than MAX_REQUESTS, that many in a row which took the least time."""
    times, size = arrays["time"], min(len(arrays["time"]), MAX_REQUESTS)
    first = int((times[size - 1 :] - times[: len(times) - size + 1]).argmin())
    rows = slice(first, first + size)
    at_ms = (times[rows] - times[first]) / 1000
    lengths = arrays["input"][rows].astype("<i4"), arrays["output"][rows].astype("<i4")
    return Trace(_digest(at_ms.astype("<f8", copy=False), *lengths), at_ms, *lengths)


def _period_and_end(arrays: Arrays) -> tuple[float, float]:
    """How long a row's period is, and when the last one ends."""
    times = arrays["time"]
    if "end" in arrays:
        return float(np.median(arrays["end"] - times)), float(arrays["end"].max())
    steps = np.diff(times)
    if not steps.any():
        raise InvalidError(ONE_PERIOD)
    period = float(steps[steps > 0].min())
    if 28 * DAY <= period <= 31 * DAY and 0 < times[-1] < UNIX_TIMES[1]:
        last = _EPOCH + timedelta(microseconds=times[-1])
        next_month = (last.replace(day=1) + timedelta(days=32)).replace(day=1)
        return period, times[-1] + (next_month - last.replace(day=1)).days * DAY
    return period, times[-1] + period


def _summarise_periods(arrays: Arrays, span: Span, trend: Trend | None) -> TrafficSummary:
    """Requests that are known only by period, and taken as Poisson within each."""
    times, period, end = arrays["time"], span.period, span.end
    counts = arrays.get("count", np.ones(len(times)))
    has_shape = period <= HOUR and end - span.start >= DAY
    shape = arrivals.hourly_shape(times, counts, span.start, end, span.clock) if has_shape else None
    starts = np.flatnonzero(np.append(True, np.diff(times) > 0))
    widths = arrays["end"] - times if "end" in arrays else np.minimum(period, end - times)
    if period >= 28 * DAY and "end" not in arrays:
        widths = np.repeat(np.diff(times[starts], append=end), np.diff(starts, append=len(times)))
        widths = np.where(widths < 2 * period, widths, period)  # A group may have no row for some months.
    levelled = counts / trend.level(times + widths / 2) if trend else counts
    peak = float(np.add.reduceat(levelled / widths, starts).max())
    if period < MINUTE:
        peak = arrivals.busiest(times, levelled, MINUTE) / MINUTE
    digest = _digest(times - times[0], counts, arrays["input"], arrays["output"])
    workload = _workload(arrays, span, digest, peak, shape)
    if "count" in arrays:
        workload = with_typical_lengths(workload)
    if period > HOUR:
        workload = with_a_typical_day(workload, peak_is_within_a_day=period < DAY)
    return TrafficSummary(workload, None, trend, [])


def mean_tokens(arrays: Arrays, count: float) -> dict[str, float]:
    """A workload's fields for the classes of tokens that the log has."""
    return {f"{name}_tokens": float(arrays[name].sum() / count) for name in TOKEN_FIELDS if name in arrays}


def _workload(arrays: Arrays, span: Span, digest: str, peak: float, shape: Floats | None) -> WorkloadRecord:
    """Rates are per microsecond. peak_factor lifts the busiest hour of the shape, or the mean, to `peak`."""
    count = _requests(arrays)
    rate = count / span.watched
    means: dict[str, Any] = mean_tokens(arrays, count)

    def cv(name: str) -> float:
        mean = means[f"{name}_tokens"]
        return min(float(arrays[name].std()) / mean, MAX_CV) if mean and "count" not in arrays else 0

    is_dated = span.clock == Clock.CALENDAR and 0 < span.last < UNIX_TIMES[1]
    return WorkloadRecord(
        id=make_id("traffic", digest[:12]),
        name=f"{count:,.0f} requests over {_duration_text(span.watched)}",
        source=f"Imported from {span.format}",
        source_date=(_EPOCH + timedelta(microseconds=span.last)).date() if is_dated else None,
        requests_per_s=float(rate * SECOND),
        input_tokens_cv=cv("input"),
        output_tokens_cv=cv("output"),
        hourly_shape=None if shape is None else tuple(shape.round(6).tolist()),
        peak_factor=float(np.clip(peak / rate / (1 if shape is None else shape.max()), 1, _MAX_PEAK_FACTOR)),
        **means,
    )


def _requests(arrays: Arrays) -> float:
    return float(arrays["count"].sum()) if "count" in arrays else len(arrays["time"])


def log_warnings(arrays: Arrays, span: Span, *, has_shape: bool) -> Iterator[Notice]:
    """What the whole log is too short, too broken or too coarse to tell."""
    yield from _coverage_warnings(arrays, span, has_shape)
    if not span.period:
        yield from _spacing_warnings(arrays["time"])


def _spacing_warnings(times: Floats) -> Iterator[Notice]:
    first_gap = times[1] - times[0]
    if len(times) > 2 and first_gap % MINUTE == 0 and (np.diff(times) == first_gap).all():
        detail = (
            f"The rows are exactly {_duration_text(first_gap)} apart, and each was read as one request. "
            "If they are periods, add a `requests` column."
        )
        yield Notice(code=Code.ROWS_READ_AS_REQUESTS, detail=detail)
    if (tied := _tied_share(times)) > 0.2:
        detail = (
            f"{tied:.0%} of the requests share their time with the one before. "
            "If the log rounds its times, the traffic is less bursty than it looks."
        )
        yield Notice(code=Code.COARSE_TIMES, detail=detail)


def _coverage_warnings(arrays: Arrays, span: Span, has_shape: bool) -> Iterator[Notice]:
    times, count = arrays["time"], _requests(arrays)
    duration = arrays.get("end", times).max() - times[0]
    if count < _FEW_REQUESTS:
        yield Notice(
            code=Code.FEW_REQUESTS, detail=f"{count:.0f} requests say little of the rate or the lengths."
        )
    longest = np.diff(times).max(initial=0)
    if longest > duration / 2 and np.count_nonzero(np.diff(times)) >= 10:
        detail = (
            f"Nothing arrives for {_duration_text(longest)}, most of the log, and that lowers the mean rate. "
            "Look for a mistyped time or a missing file."
        )
        yield Notice(code=Code.LONG_GAP, detail=detail)
    if not has_shape and duration < DAY:
        detail = "The log is shorter than a day, so its rate is taken to hold at every hour of the month."
        yield Notice(code=Code.UNDER_A_DAY, detail=detail)
    if has_shape and span.clock == Clock.ELAPSED:
        detail = "The log has no time of day, so the hourly shape takes its time 0 as midnight."
        yield Notice(code=Code.NO_TIME_OF_DAY, detail=detail)


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.data)
    return digest.hexdigest()


def _duration_text(microseconds: float) -> str:
    units = (DAY, "d"), (HOUR, "h"), (MINUTE, "min")
    size, unit = next((each for each in units if microseconds >= each[0]), (SECOND, "s"))
    return f"{round(microseconds / size, 1):g} {unit}"
