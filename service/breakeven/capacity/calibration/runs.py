"""One benchmark point of any kind, checked and restated as requests in flight against latency."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from msgspec import structs

from breakeven.capacity.profile import Point
from breakeven.codes import Code
from breakeven.values import Notice, some_of

SUSTAINED = 0.9
"""The share of its load that a healthy run completes, its ramps up and down included."""

_FULL_RUN = 0.8
"""The share of its concurrency that a run of a few waves or more keeps in flight."""

_LONG_QUEUE, _LONG_WAIT_MS = 10, 2000
"""So many requests waiting so long for a first token are a backlog, and not prefill."""

_FEWEST_LATENCIES = 5
_BACKLOG_SHARE = 0.05
"""A run shows that its rate can be sustained if it lasted five latencies, and its TTFT stayed under
5% of one."""

DISAGREE = 1.25
"""Figures that should be equal, but differ by more than this ratio, cannot both be right."""

_MOST_IN_FLIGHT = 1e6

_PROBLEMS = {
    Code.POINT_UNUSABLE: "a request rate and a throughput alone say nothing of latency, so it is left out",
    Code.TTFT_MISSING: "with TPOT alone, latency leaves out the time to the first token",
    Code.INCONSISTENT_POINT: "latency, TTFT, TPOT and throughput disagree, so latency is believed",
    Code.SHORT_BENCHMARK: (
        "throughput × latency is under the load that was asked for. If far under, the run is placed at the "
        "load it really had. Send at least ten times as many requests as run at once"
    ),
    Code.OVERLOADED_RUN: "the offered rate was not sustained, so the run tells capacity only",
    Code.RATE_UNCONFIRMED: (
        "requests queued as if the offered rate was not sustained, so the run is left out. "
        "Give its output_tokens_per_s, which tells capacity"
    ),
    Code.REPEATS_DISAGREE: "repeats of one load differ by over 10%, and their median is used",
    Code.COLD_FIRST_RUN: (
        "the run was slower than a heavier one or a repeat, as on a cold server. It is left out if its whole "
        "latency was over 10% higher. Warm the server up and repeat it"
    ),
    Code.LATENCY_NOT_RISING: "latency is higher than at the next load, so the measurements are noisy",
    Code.THROUGHPUT_FALLS: "throughput is lower than at a lighter load, so a larger batch costs more",
}


@dataclass(frozen=True, kw_only=True)
class LoadRun:
    """A point as the fixed-concurrency run that would have the same latency."""

    input_tokens: float
    output_tokens: float
    cached_tokens: float = 0
    in_flight: float
    latency_ms: float
    ttft_ms: float | None = None
    tpot_ms: float | None = None
    offered_per_s: float | None = None
    """Set when the rate, and not a count of clients, made the load."""
    overloaded: bool = False
    trusted: bool = True
    """False when nothing but latency could show that the offered rate was not sustained."""
    kept_up: bool = False
    """True when its request count shows that the rate was sustained, so capacity is at least that rate."""
    output_cv: float = 0
    inferred: bool = False
    """Not run, but worked out from runs past the plateau."""
    load: str = ""
    """As the user gave it, for messages."""

    @property
    def prompt_tokens(self) -> float:
        """The input tokens that were computed."""
        return max(1, self.input_tokens - self.cached_tokens)

    @property
    def cached_share(self) -> float:
        return self.cached_tokens / self.input_tokens

    @property
    def sent_together(self) -> float:
        """The most prompts that can arrive as one wave."""
        return 1.0 if self.offered_per_s else self.in_flight

    @property
    def requests_per_ms(self) -> float:
        return self.in_flight / self.latency_ms

    @property
    def tokens_per_ms(self) -> float:
        return self.requests_per_ms * self.output_tokens

    @property
    def ms_per_token(self) -> float:
        return self.latency_ms / self.output_tokens


class Problems:
    """Collects the loads that each problem was seen at, to give one warning for each."""

    def __init__(self) -> None:
        self._loads: dict[Code, dict[str, None]] = defaultdict(dict)

    def add(self, code: Code, load: str) -> None:
        self._loads[code][load] = None

    def notices(self) -> tuple[Notice, ...]:
        return tuple(
            Notice(code=code, detail=f"At {some_of(list(loads), 3, ', ')}: {_PROBLEMS[code]}.")
            for code, loads in self._loads.items()
        )


def sustained_its_rate(point: Point) -> bool:
    """Whether a request rate set the point's load, and the engine kept up with it."""
    if point.requests_per_s is None:
        return False
    run = run_of(point, Problems())
    return run is not None and run.offered_per_s is not None and not run.overloaded


def run_of(point: Point, problems: Problems) -> LoadRun | None:
    load = f"concurrency {point.concurrency}" if point.concurrency else f"{point.requests_per_s:g} requests/s"
    load += f" ({point.input_tokens:.0f} in, {point.output_tokens:.0f} out)"
    shape = point.request_shape
    point = structs.replace(
        point,
        output_tokens=shape.timed_output_tokens,
        output_tokens_per_s=None if shape.is_embedding else point.output_tokens_per_s,
    )
    latency = _latency_ms(point)
    if latency is None:
        if point.tpot_ms is None:
            problems.add(Code.POINT_UNUSABLE, load)
            return None
        problems.add(Code.TTFT_MISSING, load)
        latency = point.tpot_ms * point.output_tokens

    ttft, tpot, steps = point.ttft_ms, point.tpot_ms, shape.decode_steps
    if ttft and ttft > latency * (1 + 1e-6):
        problems.add(Code.INCONSISTENT_POINT, load)
        ttft = None
    if tpot and steps:
        parts = ((ttft or 0) + tpot * steps) / latency
        if parts > DISAGREE or (ttft and parts < 1 / DISAGREE):
            problems.add(Code.INCONSISTENT_POINT, load)
            tpot = None
    if not tpot and ttft and steps and ttft < latency:
        tpot = (latency - ttft) / steps
    run = LoadRun(
        input_tokens=point.input_tokens,
        output_tokens=point.output_tokens,
        cached_tokens=point.cache_read_tokens,
        output_cv=point.output_tokens_cv or 0,
        in_flight=point.concurrency or 1,
        latency_ms=latency,
        ttft_ms=ttft or None,
        tpot_ms=tpot if steps else None,
        load=load,
    )
    return _placed(run, point, problems)


def _latency_ms(point: Point) -> float | None:
    if point.latency_ms is not None:
        return point.latency_ms
    if point.tpot_ms is not None and point.ttft_ms:
        return point.ttft_ms + point.tpot_ms * (point.output_tokens - 1)
    if point.output_tokens_per_s is None or point.concurrency is None:
        return None
    completed_per_s = point.output_tokens_per_s / point.output_tokens
    if point.requests_per_s is not None and completed_per_s >= SUSTAINED * point.requests_per_s:
        return None  # The rate set the pace, and not the concurrency.
    return 1000 * point.concurrency / completed_per_s


def _placed(run: LoadRun, point: Point, problems: Problems) -> LoadRun | None:
    """Little's law: requests in flight = requests a second × latency."""
    seconds = run.latency_ms / 1000
    completed = _completed_per_s(run, point) * seconds
    offered = point.requests_per_s * seconds if point.requests_per_s else math.inf
    if point.concurrency is not None and offered >= point.concurrency:
        if completed and completed > DISAGREE * point.concurrency:
            problems.add(Code.INCONSISTENT_POINT, run.load)
        elif completed and completed < SUSTAINED * point.concurrency and point.concurrency > 1:
            problems.add(Code.SHORT_BENCHMARK, run.load)
            if completed < _FULL_RUN * point.concurrency:
                return replace(run, in_flight=max(1, completed))
        return run
    queued = run.ttft_ms is None or run.ttft_ms > run.latency_ms / 3
    if not completed:
        waiting = offered * (run.ttft_ms or 0) / run.latency_ms
        if queued and waiting > _LONG_QUEUE and (run.ttft_ms or 0) > _LONG_WAIT_MS:
            problems.add(Code.RATE_UNCONFIRMED, run.load)
            return None
    elif _kept_up(run, point):
        return replace(_at_rate(run, offered, point), kept_up=True)
    elif completed < SUSTAINED * offered and offered > 1:
        problems.add(Code.OVERLOADED_RUN if queued else Code.SHORT_BENCHMARK, run.load)
        if not queued:
            return _at_rate(run, completed, point)
        in_flight = min(max(1, completed), _MOST_IN_FLIGHT)
        return replace(run, in_flight=in_flight, offered_per_s=point.requests_per_s, overloaded=True)
    return replace(_at_rate(run, offered, point), trusted=bool(completed or run.tpot_ms))


def _completed_per_s(run: LoadRun, point: Point) -> float:
    """The requests a second while the engine was at its full load, or 0 if the point has no throughput.

    A benchmark divides by its whole duration. Its ramp and its drain together waste about half a decode time.
    """
    reported = (point.output_tokens_per_s or 0) / point.output_tokens
    if not reported or point.request_count is None or run.ttft_ms is None:
        return reported
    duration_s, wasted_s = point.request_count / reported, (run.latency_ms - run.ttft_ms) / 2000
    return point.request_count / max(duration_s - wasted_s, _FULL_RUN * duration_s)


def _kept_up(run: LoadRun, point: Point) -> bool:
    """Whether a run of several latencies ended one latency after its last arrival, with no backlog."""
    if not (point.request_count and point.output_tokens_per_s and point.requests_per_s and run.ttft_ms):
        return False
    duration_s, latency_s = (
        point.request_count * point.output_tokens / point.output_tokens_per_s,
        run.latency_ms / 1000,
    )
    if duration_s < _FEWEST_LATENCIES * latency_s or run.ttft_ms > _BACKLOG_SHARE * run.latency_ms:
        return False
    return point.request_count / (duration_s - latency_s) >= SUSTAINED * point.requests_per_s


def _at_rate(run: LoadRun, mean_in_flight: float, point: Point) -> LoadRun:
    """A request shares the engine with more requests than the mean in flight.

    It is one more for Poisson arrivals, which is exact on a straight latency curve, none for even ones,
    and (1 + cv²) / 2 for bursts. An arrival at a busy engine also waits half a step to join it, which is
    queueing and no part of the curve.
    """
    crowding = min(point.arrival_cv**2, (1 + point.arrival_cv**2) / 2)
    step_ms = min(run.tpot_ms or math.inf, run.ms_per_token, run.ttft_ms or math.inf)
    wait_ms = step_ms / 2 * -math.expm1(-mean_in_flight) if point.request_shape.decode_steps else 0
    running = 1 - wait_ms / run.latency_ms
    in_flight = min(mean_in_flight * running + crowding, point.concurrency or _MOST_IN_FLIGHT)
    return replace(
        run,
        in_flight=max(1, in_flight),
        latency_ms=run.latency_ms - wait_ms,
        ttft_ms=run.ttft_ms and run.ttft_ms - wait_ms,
        offered_per_s=point.requests_per_s,
    )
