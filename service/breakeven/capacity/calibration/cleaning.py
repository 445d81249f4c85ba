"""Benchmark points of every kind, checked and restated as requests in flight against latency."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import numpy as np
from msgspec import structs

from breakeven.capacity.profile import Point
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.values import Notice

SAME_LENGTH = 0.1
"""Mean lengths within this much, in logs, are one length pair: sampled prompts differ from run to run."""

SAME_LOAD = 0.005
_REPEAT_LENGTH = 0.03
"""The mean lengths of two repeats of one run agree within this much, in logs."""

_SUSTAINED = 0.9
"""The share of its load that a healthy run completes, its ramps up and down included."""

_FULL_RUN = 0.8
"""The share of its concurrency that a run of a few waves or more keeps in flight."""

_LONG_QUEUE, _LONG_WAIT_MS = 10, 2000
"""So many requests waiting so long for a first token are a backlog, and not prefill."""

_FEWEST_LATENCIES = 5
_BACKLOG_SHARE = 0.05
"""A run shows that its rate can be sustained if it lasted five latencies, and its TTFT stayed under
5% of one."""

_RUNAWAY = 5
"""Latency this many times the lightest run's is a backlog too, if no other figure says otherwise."""

_DISAGREE = 1.25
"""Figures that should be equal, but differ by more than this ratio, cannot both be right."""

_NOISE = 1.05
_SLOWER = 1.1
"""Repeats of one public run mostly agree within 5%, and nearly always within 10%."""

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
class BenchmarkRun:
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
            Notice(code=code, detail=f"At {_listed(list(loads))}: {_PROBLEMS[code]}.")
            for code, loads in self._loads.items()
        )


def sweeps_of(
    points: Sequence[Point], problems: Problems, *, keep_slow_starts: bool = False
) -> list[list[BenchmarkRun]]:
    """One list of runs for each length pair, lightest first, with one run for each load.

    When other runs start faster than is possible, the slow one was not cold: it alone missed the prefix
    cache.
    """
    runs = [run for point in points if (run := _run(point, problems))]
    if not runs:
        why = " ".join(notice.detail for notice in problems.notices())
        raise InvalidError(
            f"no point tells the latency at a known load. {why} Add a lighter run with its latency",
            field="curve.points",
        )
    sweeps = []
    for same_lengths in _by_length(runs):
        sweep = _merged(_sustained(same_lengths, problems), problems)
        sweep = sweep if keep_slow_starts else _without_cold_run(sweep, problems)
        _check_shape(sweep, problems)
        sweeps.append(sweep)
    return sweeps


def sustained_its_rate(point: Point) -> bool:
    """Whether a request rate set the point's load, and the engine kept up with it."""
    if point.requests_per_s is None:
        return False
    run = _run(point, Problems())
    return run is not None and run.offered_per_s is not None and not run.overloaded


def _run(point: Point, problems: Problems) -> BenchmarkRun | None:
    load = f"concurrency {point.concurrency}" if point.concurrency else f"{point.requests_per_s:g} requests/s"
    load += f" ({point.input_tokens:.0f} in, {point.output_tokens:.0f} out)"
    if point.output_tokens < 1:  # A request with no output ends where one with a single token would.
        point = structs.replace(
            point,
            output_tokens=1,
            output_tokens_per_s=point.output_tokens_per_s if point.output_tokens else None,
        )
    latency = _latency_ms(point)
    if latency is None:
        if point.tpot_ms is None:
            problems.add(Code.POINT_UNUSABLE, load)
            return None
        problems.add(Code.TTFT_MISSING, load)
        latency = point.tpot_ms * point.output_tokens

    ttft, tpot, steps = point.ttft_ms, point.tpot_ms, point.output_tokens - 1
    if ttft and ttft > latency * (1 + 1e-6):
        problems.add(Code.INCONSISTENT_POINT, load)
        ttft = None
    if tpot and steps:
        parts = ((ttft or 0) + tpot * steps) / latency
        if parts > _DISAGREE or (ttft and parts < 1 / _DISAGREE):
            problems.add(Code.INCONSISTENT_POINT, load)
            tpot = None
    if not tpot and ttft and steps and ttft < latency:
        tpot = (latency - ttft) / steps
    run = BenchmarkRun(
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
    if point.requests_per_s is not None and completed_per_s >= _SUSTAINED * point.requests_per_s:
        return None  # The rate set the pace, and not the concurrency.
    return 1000 * point.concurrency / completed_per_s


def _placed(run: BenchmarkRun, point: Point, problems: Problems) -> BenchmarkRun | None:
    """Little's law: requests in flight = requests a second × latency."""
    seconds = run.latency_ms / 1000
    completed = _completed_per_s(run, point) * seconds
    offered = point.requests_per_s * seconds if point.requests_per_s else math.inf
    if point.concurrency is not None and offered >= point.concurrency:
        if completed and completed > _DISAGREE * point.concurrency:
            problems.add(Code.INCONSISTENT_POINT, run.load)
        elif completed and completed < _SUSTAINED * point.concurrency and point.concurrency > 1:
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
    elif completed < _SUSTAINED * offered and offered > 1:
        problems.add(Code.OVERLOADED_RUN if queued else Code.SHORT_BENCHMARK, run.load)
        if not queued:
            return _at_rate(run, completed, point)
        in_flight = min(max(1, completed), _MOST_IN_FLIGHT)
        return replace(run, in_flight=in_flight, offered_per_s=point.requests_per_s, overloaded=True)
    return replace(_at_rate(run, offered, point), trusted=bool(completed or run.tpot_ms))


def _completed_per_s(run: BenchmarkRun, point: Point) -> float:
    """The requests a second while the engine was at its full load, or 0 if the point has no throughput.

    A benchmark divides by its whole duration. Its ramp and its drain together waste about half a decode time.
    """
    reported = (point.output_tokens_per_s or 0) / point.output_tokens
    if not reported or point.request_count is None or run.ttft_ms is None:
        return reported
    duration_s, wasted_s = point.request_count / reported, (run.latency_ms - run.ttft_ms) / 2000
    return point.request_count / max(duration_s - wasted_s, _FULL_RUN * duration_s)


def _kept_up(run: BenchmarkRun, point: Point) -> bool:
    """Whether a run of several latencies ended one latency after its last arrival, with no backlog."""
    if not (point.request_count and point.output_tokens_per_s and point.requests_per_s and run.ttft_ms):
        return False
    duration_s, latency_s = (
        point.request_count * point.output_tokens / point.output_tokens_per_s,
        run.latency_ms / 1000,
    )
    if duration_s < _FEWEST_LATENCIES * latency_s or run.ttft_ms > _BACKLOG_SHARE * run.latency_ms:
        return False
    return point.request_count / (duration_s - latency_s) >= _SUSTAINED * point.requests_per_s


def _at_rate(run: BenchmarkRun, mean_in_flight: float, point: Point) -> BenchmarkRun:
    """A request shares the engine with more requests than the mean in flight.

    It is one more for Poisson arrivals, which is exact on a straight latency curve, none for even ones,
    and (1 + cv²) / 2 for bursts. An arrival at a busy engine also waits half a step to join it, which is
    queueing and no part of the curve.
    """
    crowding = min(point.arrival_cv**2, (1 + point.arrival_cv**2) / 2)
    step_ms = min(run.tpot_ms or math.inf, run.ms_per_token, run.ttft_ms or math.inf)
    wait_ms = step_ms / 2 * -math.expm1(-mean_in_flight) if run.output_tokens > 1 else 0
    running = 1 - wait_ms / run.latency_ms
    in_flight = min(mean_in_flight * running + crowding, point.concurrency or _MOST_IN_FLIGHT)
    return replace(
        run,
        in_flight=max(1, in_flight),
        latency_ms=run.latency_ms - wait_ms,
        ttft_ms=run.ttft_ms and run.ttft_ms - wait_ms,
        offered_per_s=point.requests_per_s,
    )


def _by_length(runs: list[BenchmarkRun]) -> list[list[BenchmarkRun]]:
    runs = sorted(runs, key=lambda run: (run.input_tokens, run.output_tokens, run.in_flight, run.latency_ms))
    lengths = np.array(
        [(math.log(run.input_tokens), math.log(run.output_tokens), run.cached_share) for run in runs]
    )
    loads = np.array([run.offered_per_s or run.in_flight for run in runs])
    left, groups = np.arange(len(runs)), []
    while len(left):
        distances = np.abs(lengths[left] - lengths[left[0]]).max(axis=1)
        same = distances <= 2 * SAME_LENGTH
        near = set(loads[left[distances <= _REPEAT_LENGTH]])
        if near.intersection(loads[left[same & (distances > _REPEAT_LENGTH)]]):
            same = distances <= _REPEAT_LENGTH  # One load was run at both, so they were meant to differ.
        groups.append(sorted((runs[at] for at in left[same]), key=lambda run: run.in_flight))
        left = left[~same]
    return groups


def _sustained(sweep: list[BenchmarkRun], problems: Problems) -> list[BenchmarkRun]:
    """Leave out runaway runs. A rate that was provably sustained is a lower bound on capacity, and no other
    run is credited with a rate just above what an overloaded one reached."""
    proven = max((run.requests_per_ms for run in sweep if run.kept_up), default=0)
    sweep = [
        replace(
            run, in_flight=max(run.in_flight, min(proven, run.requests_per_ms / _SUSTAINED) * run.latency_ms)
        )
        if run.overloaded
        else run
        for run in sweep
    ]
    capacity = max((run.requests_per_ms for run in sweep if run.overloaded), default=math.inf)
    kept = []
    for run in sweep:
        if not run.trusted and run.ms_per_token > _RUNAWAY * sweep[0].ms_per_token:
            problems.add(Code.RATE_UNCONFIRMED, run.load)
        elif run.offered_per_s and capacity < run.offered_per_s / 1000 < capacity / _SUSTAINED:
            kept.append(replace(run, in_flight=min(run.in_flight, max(1, capacity * run.latency_ms))))
        else:
            kept.append(run)
    return sorted(kept, key=lambda run: run.in_flight)


def _merged(sweep: list[BenchmarkRun], problems: Problems) -> list[BenchmarkRun]:
    levels: list[list[BenchmarkRun]] = []
    for run in sweep:
        if levels and _same_load(levels[-1][0], run):
            levels[-1].append(run)
        else:
            levels.append([run])
    return [_one_run(repeats, problems) if len(repeats) > 1 else repeats[0] for repeats in levels]


def _same_load(lighter: BenchmarkRun, run: BenchmarkRun) -> bool:
    same_rate = run.offered_per_s is not None and run.offered_per_s == lighter.offered_per_s
    return run.in_flight <= lighter.in_flight * (_DISAGREE if same_rate else 1 + SAME_LOAD)


def _one_run(repeats: list[BenchmarkRun], problems: Problems) -> BenchmarkRun:
    """The median of the repeats, but for any that was slow only to start."""
    best = min(repeats, key=lambda run: run.ms_per_token)
    warm = [run for run in repeats if not (_slow_to_start(run, best) and _slower(run, best))]
    if len(warm) < len(repeats):
        problems.add(Code.COLD_FIRST_RUN, best.load)
    if any(_slower(run, best) for run in warm):
        problems.add(Code.REPEATS_DISAGREE, best.load)
    return _median_run(warm)


def _slower(run: BenchmarkRun, other: BenchmarkRun) -> bool:
    return run.ms_per_token > _SLOWER * other.ms_per_token


def _slow_to_start(run: BenchmarkRun, other: BenchmarkRun) -> bool:
    return bool(run.ttft_ms and other.ttft_ms and run.ttft_ms > 2 * other.ttft_ms)


def _median_run(repeats: list[BenchmarkRun]) -> BenchmarkRun:
    output_tokens = median(run.output_tokens for run in repeats)
    return replace(
        repeats[0],
        input_tokens=median(run.input_tokens for run in repeats),
        output_tokens=output_tokens,
        in_flight=median(run.in_flight for run in repeats),
        latency_ms=median(run.ms_per_token for run in repeats) * output_tokens,
        ttft_ms=_median_of_known(run.ttft_ms for run in repeats),
        tpot_ms=_median_of_known(run.tpot_ms for run in repeats),
    )


def _median_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value]
    return median(known) if known else None


def _without_cold_run(sweep: list[BenchmarkRun], problems: Problems) -> list[BenchmarkRun]:
    if len(sweep) < 3:
        return sweep
    first, second = sweep[:2]
    slower = _slower(first, second) and first.latency_ms > second.latency_ms
    if slower or _slow_to_start(first, second):
        problems.add(Code.COLD_FIRST_RUN, first.load)
    return sweep[1:] if slower else sweep


def _check_shape(sweep: list[BenchmarkRun], problems: Problems) -> None:
    best = sweep[0].tokens_per_ms
    for lighter, run in pairwise(sweep):
        if lighter.ms_per_token > _NOISE * run.ms_per_token:
            problems.add(Code.LATENCY_NOT_RISING, lighter.load)
        is_paced = run.offered_per_s and not run.overloaded  # Its rate set its throughput.
        if not is_paced and best > _NOISE * run.tokens_per_ms:
            problems.add(Code.THROUGHPUT_FALLS, run.load)
        best = max(best, run.tokens_per_ms)


def _listed(loads: list[str]) -> str:
    return ", ".join(loads[:3]) + (f" and {len(loads) - 3} more" if len(loads) > 3 else "")
