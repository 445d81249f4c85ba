"""Groups a profile's runs into sweeps of rising load, and merges or leaves out those that disagree."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

import numpy as np

from breakeven.capacity.calibration.runs import DISAGREE, SUSTAINED, LoadRun, Problems, run_of
from breakeven.capacity.profile import Point
from breakeven.codes import Code
from breakeven.errors import InvalidError

SAME_LENGTH = 0.1
"""Mean lengths within this much, in logs, are one length pair: sampled prompts differ from run to run."""

SAME_LOAD = 0.005
_REPEAT_LENGTH = 0.03
"""The mean lengths of two repeats of one run agree within this much, in logs."""

_RUNAWAY = 5
"""Latency this many times the lightest run's is a backlog too, if no other figure says otherwise."""

_NOISE = 1.05
_SLOWER = 1.1
"""Repeats of one public run mostly agree within 5%, and nearly always within 10%."""


def sweeps_of(
    points: Sequence[Point], problems: Problems, *, keep_slow_starts: bool = False
) -> list[list[LoadRun]]:
    """One list of runs for each length pair, lightest first, with one run for each load.

    A first run that is slow to start is taken to be cold, and is left out. `keep_slow_starts` is for profiles
    whose other runs hit the prefix cache, since the slow run is then the only true one.
    """
    runs = [run for point in points if (run := run_of(point, problems))]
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


def _by_length(runs: list[LoadRun]) -> list[list[LoadRun]]:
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


def _sustained(sweep: list[LoadRun], problems: Problems) -> list[LoadRun]:
    """Leave out runs whose queue ran away, and make the others agree on the engine's capacity.

    An overloaded run is raised towards the highest rate that another run provably sustained. A run whose
    offered rate is just above the capacity that overloaded runs show is lowered to that capacity.
    """
    proven = max((run.requests_per_ms for run in sweep if run.kept_up), default=0)
    sweep = [
        replace(
            run, in_flight=max(run.in_flight, min(proven, run.requests_per_ms / SUSTAINED) * run.latency_ms)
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
        elif run.offered_per_s and capacity < run.offered_per_s / 1000 < capacity / SUSTAINED:
            kept.append(replace(run, in_flight=min(run.in_flight, max(1, capacity * run.latency_ms))))
        else:
            kept.append(run)
    return sorted(kept, key=lambda run: run.in_flight)


def _merged(sweep: list[LoadRun], problems: Problems) -> list[LoadRun]:
    levels: list[list[LoadRun]] = []
    for run in sweep:
        if levels and _same_load(levels[-1][0], run):
            levels[-1].append(run)
        else:
            levels.append([run])
    return [_one_run(repeats, problems) if len(repeats) > 1 else repeats[0] for repeats in levels]


def _same_load(lighter: LoadRun, run: LoadRun) -> bool:
    same_rate = run.offered_per_s is not None and run.offered_per_s == lighter.offered_per_s
    return run.in_flight <= lighter.in_flight * (DISAGREE if same_rate else 1 + SAME_LOAD)


def _one_run(repeats: list[LoadRun], problems: Problems) -> LoadRun:
    """The median of the repeats, leaving out those that ran on a cold server."""
    best = min(repeats, key=lambda run: run.ms_per_token)
    warm = [run for run in repeats if not (_slow_to_start(run, best) and _slower(run, best))]
    if len(warm) < len(repeats):
        problems.add(Code.COLD_FIRST_RUN, best.load)
    if any(_slower(run, best) for run in warm):
        problems.add(Code.REPEATS_DISAGREE, best.load)
    return _median_run(warm)


def _slower(run: LoadRun, other: LoadRun) -> bool:
    return run.ms_per_token > _SLOWER * other.ms_per_token


def _slow_to_start(run: LoadRun, other: LoadRun) -> bool:
    return bool(run.ttft_ms and other.ttft_ms and run.ttft_ms > 2 * other.ttft_ms)


def _median_run(repeats: list[LoadRun]) -> LoadRun:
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


def _without_cold_run(sweep: list[LoadRun], problems: Problems) -> list[LoadRun]:
    if len(sweep) < 3:
        return sweep
    first, second = sweep[:2]
    slower = _slower(first, second) and first.latency_ms > second.latency_ms
    if slower or _slow_to_start(first, second):
        problems.add(Code.COLD_FIRST_RUN, first.load)
    return sweep[1:] if slower else sweep


def _check_shape(sweep: list[LoadRun], problems: Problems) -> None:
    best = sweep[0].tokens_per_ms
    for lighter, run in pairwise(sweep):
        if lighter.ms_per_token > _NOISE * run.ms_per_token:
            problems.add(Code.LATENCY_NOT_RISING, lighter.load)
        is_paced = run.offered_per_s and not run.overloaded  # Its rate set its throughput.
        if not is_paced and best > _NOISE * run.tokens_per_ms:
            problems.add(Code.THROUGHPUT_FALLS, run.load)
        best = max(best, run.tokens_per_ms)
