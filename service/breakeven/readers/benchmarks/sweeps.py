"""Tells apart the sweeps of different servers, when their files state the same setup.

Most tools do not record the GPU, so only the speed shows it. On one server a token never gets much quicker
as the load rises. A run that is much slower than another of the same lengths, at the same or a higher load,
therefore contradicts it. One such run is a cold start. They are two sweeps when that holds at most of the
loads that were repeated or, if the loads differ, when the speed zigzags between files.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import log

from breakeven.readers.benchmarks.points import CheckedRun

_SLOWER = 1.2
"""An assumption: repeats on one server differ by less than this factor at most of their loads."""
_SAME_LENGTH = 1.05
"""Lengths that are drawn at random, or that the model chooses, have slightly different means in each run."""
_LEAST_LOADS = 2
_ZIGZAG_SHARE = 1 / 3
_MOST_SWEEPS = 10


@dataclass(frozen=True, eq=False)
class _Timed:
    checked: CheckedRun
    series: tuple[object, ...]
    """What runs must share to be compared: their lengths, their kind of load and their measure."""
    load: float
    time: float

    @property
    def file(self) -> str:
        return self.checked.run.where.partition(",")[0]

    @property
    def cell(self) -> tuple[object, ...]:
        return *self.series, self.load


def sweeps_in(runs: Sequence[CheckedRun]) -> tuple[list[list[CheckedRun]], list[CheckedRun]]:
    """The sweeps, fastest first, and the runs that could belong to any. The files' order plays no part."""
    rest = _timed(runs)
    sweeps: list[list[_Timed]] = []
    unplaced: list[_Timed] = []
    while len(sweeps) < _MOST_SWEEPS - 1 and (seeds := _contradicting(rest)):
        fast, slow = seeds
        known = {*fast, *slow}
        for run in (each for each in rest if each not in known):
            side = _side_of(run, fast, slow)
            (unplaced if side is None else side).append(run)
        sweeps.append(fast)
        rest = sorted(slow, key=lambda run: (run.load, run.time))
    return [[run.checked for run in sweep] for sweep in (*sweeps, rest)], [run.checked for run in unplaced]


def _timed(runs: Sequence[CheckedRun]) -> list[_Timed]:
    """By rising load, and then by rising time."""
    inputs = _classes(each.point.input_tokens for each in runs)
    outputs = _classes(each.point.output_tokens for each in runs)
    timed = []
    for each in runs:
        point = each.point
        load = point.requests_per_s or point.concurrency or 1
        time = point.tpot_ms or point.latency_ms or load / (point.output_tokens_per_s or 1)
        series = (
            *(inputs[point.input_tokens], outputs[point.output_tokens]),
            round(point.cache_read_tokens / point.input_tokens, 1),
            (point.arrival_cv, point.concurrency) if point.requests_per_s else None,
            "tpot" if point.tpot_ms else "latency" if point.latency_ms else "throughput",
        )
        timed.append(_Timed(each, series, load, time))
    return sorted(timed, key=lambda run: (run.load, run.time))


def _classes(lengths: Iterable[float]) -> dict[float, float]:
    """For each length, the least of those that count as the same."""
    classes, least = {}, -1.0
    for length in sorted(set(lengths)):
        classes[length] = least = least if length <= least * _SAME_LENGTH else length
    return classes


def _contradicting(runs: Sequence[_Timed]) -> tuple[list[_Timed], list[_Timed]] | None:
    """Runs that are surely of the fastest sweep, and runs that surely are not. None if there is one sweep."""
    cells: dict[tuple[object, ...], list[_Timed]] = defaultdict(list)
    for run in runs:
        cells[run.cell].append(run)
    repeated = [cell for cell in cells.values() if len(cell) > 1]
    apart = [cell for cell in repeated if cell[-1].time > _SLOWER * cell[0].time]
    if len(repeated) < _LEAST_LOADS:
        return _zigzag(runs, max(_LEAST_LOADS, _ZIGZAG_SHARE * len(cells)))
    if len(apart) < _LEAST_LOADS or 2 * len(apart) <= len(repeated):
        return None
    slow = [run for cell in apart for run in cell if run.time > _SLOWER * cell[0].time]
    return [cell[0] for cell in apart], slow


def _zigzag(runs: Sequence[_Timed], least_loads: float) -> tuple[list[_Timed], list[_Timed]] | None:
    """The runs that a much faster one in another file follows, and those faster ones."""
    fastest_above: dict[tuple[object, ...], _Timed] = {}
    contradicted: dict[_Timed, _Timed] = {}
    for run in sorted(runs, key=lambda run: (-run.load, run.time)):
        fastest = fastest_above.setdefault(run.series, run)
        if run.time < fastest.time:
            fastest_above[run.series] = run
        elif run.time > _SLOWER * fastest.time and run.file != fastest.file:
            contradicted[run] = fastest
    fast, slow = list(dict.fromkeys(contradicted.values())), list(contradicted)
    return (fast, slow) if len(slow) >= least_loads and len(fast) >= _LEAST_LOADS else None


def _side_of(run: _Timed, fast: list[_Timed], slow: list[_Timed]) -> list[_Timed] | None:
    """The sweep that predicts the run's time better, unless only one has runs from its file."""
    in_its_file = [side for side in (fast, slow) if any(each.file == run.file for each in side)]
    if len(in_its_file) == 1:
        return in_its_file[0]
    if_fast, if_slow = _predicted(run, fast), _predicted(run, slow)
    if if_fast is None or if_slow is None:
        return None
    return fast if abs(log(run.time / if_fast)) <= abs(log(run.time / if_slow)) else slow


def _predicted(run: _Timed, sweep: Sequence[_Timed]) -> float | None:
    """On the straight line through the two nearest loads, since a step's time is linear in its batch."""
    times = {each.load: each.time for each in sweep if each.series == run.series}
    nearest = sorted(times, key=lambda load: (abs(log(load / run.load)), load))[:2]
    if not nearest:
        return None
    one, other = nearest[0], nearest[-1]
    slope = max(0, (times[other] - times[one]) / (other - one)) if other != one else 0
    return max(times[one] + slope * (run.load - one), times[one] * min(1, run.load / one))
