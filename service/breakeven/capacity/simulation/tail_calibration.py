"""Calibrates simulated times to a profile's runs at a request rate.

Each such run is simulated as it was made, which gives the ratio of measured to simulated for its means and
its percentiles. Runs at a fixed concurrency are left out, since their tails mostly show the benchmark's own
waves.

These ratios are smoothed over the loads, where a percentile with more requests beyond it has more weight.
They are interpolated on a log scale, and held flat beyond the heaviest run. Simulated times are multiplied
by them before the SLO is checked. If the runs have no percentiles, only their means give a ratio.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from breakeven.arrays import Floats
from breakeven.budget import Budget
from breakeven.capacity.calibration.cleaning import SAME_LENGTH
from breakeven.capacity.calibration.runs import sustained_its_rate
from breakeven.capacity.profile import MeasuredCurve, Point, Profile
from breakeven.capacity.simulation.outcome import Metric, Outcome
from breakeven.capacity.simulation.player import Player
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.sampling import RunLength
from breakeven.capacity.simulation.tail_scaling import MEAN, NO_SCALING, Ratio, TailScaling
from breakeven.capacity.workload import Workload

_METRICS: tuple[Metric, ...] = ("ttft", "tpot", "latency")

_RUN = RunLength(24_576, 2457)
_MOST_RUNS = 16
"""Each run costs a simulation, so a longer sweep is thinned to this many."""

_HIGHEST_UTILIZATION = 0.98
"""Closer to capacity, a benchmark ends long before its queue has settled, and says nothing of the
steady state."""

_IDLE_UTILIZATION = 0.0005

_USUAL_REQUEST_COUNT = 200
"""It is taken for a run that does not state its own."""

_STIFFNESS = 0.5
"""How firmly neighbouring runs are tied together. The log of a ratio that rests on k requests has a variance
of about 1 / k, and the true one's drift has a variance of 1 / stiffness for each e-fold of the load. So a
p99 from a few hundred requests leans on its neighbours, and a median does not."""

_PRIOR_REQUESTS = 0.1
"""The belief that the simulation is right counts as this many requests, which tames a lone short run."""

_ALIKE_CV = 0.15
"""The percentiles of latency mostly show the answers' lengths, so they carry over only to a spread
this close."""


@dataclass(frozen=True)
class _Series:
    """One mean or percentile over the runs. The loads are logs of the typical batch, in rising order."""

    loads: Floats
    log_factors: Floats
    log_simulated_ms: Floats

    def at(self, load: float) -> Ratio:
        """It is interpolated in logs, and held flat beyond the heaviest run."""
        return Ratio(
            *(
                math.exp(np.interp(load, self.loads, logs))
                for logs in (self.log_factors, self.log_simulated_ms)
            )
        )

    def down_to_idle(self, idle_ms: float) -> "_Series":
        """Below the lightest run, a real time stays as many ms above the simulated one as it was there.

        Nothing shows that more replicas would remove that delay, so no fleet is sized as if they would.
        """
        factor, simulated_ms = math.exp(self.log_factors[0]), math.exp(self.log_simulated_ms[0])
        if factor <= 1 or not 0 < idle_ms < simulated_ms:
            return self
        idle = 0, math.log1p((factor - 1) * simulated_ms / idle_ms), math.log(idle_ms)
        return _Series(*map(np.append, idle, (self.loads, self.log_factors, self.log_simulated_ms)))


class TailCalibration:
    def __init__(self, replica: Replica, budget: Budget) -> None:
        self._replica = replica
        self._series: dict[tuple[Metric, int], _Series] = {}
        points = _runs_at_a_rate(replica)
        budget.spend(len(points) * _RUN.total)
        if points:
            traffic = replica.traffic
            found = _compare(replica.profile, points, round(traffic.input_cv, 2), round(traffic.output_cv, 2))
            self._series = {
                key: series for key, series in found.items() if self._carries_over(*key, points[0])
            }
            if not replica.request.decode_steps:
                self._series = _ending_with_the_first_token(found, points[0])

    def at(self, rate: float) -> TailScaling:
        if not self._series:
            return NO_SCALING
        load = _log_batch(self._replica, rate)
        ratios: dict[str, dict[int, Ratio]] = {}
        for (metric, percentile), series in self._series.items():
            ratios.setdefault(metric, {})[percentile] = series.at(load)
        if "latency" in ratios:
            ratios["first_answer"] = ratios["latency"]
        if whole := ratios.get("latency", {}).get(MEAN):
            ratios["task"] = {
                MEAN: whole._replace(up_to_ms=whole.up_to_ms * self._replica.workload.calls_per_task)
            }
        has_percentiles = any(percentile != MEAN for _, percentile in self._series)
        return TailScaling(ratios, "calibrated" if has_percentiles else "simulated")

    def _carries_over(self, metric: Metric, percentile: int, point: Point) -> bool:
        if metric != "latency" or percentile == MEAN:
            return True
        workload, traffic = self._replica.workload, self._replica.traffic
        if workload.trace or workload.max_output_tokens:
            return False  # The simulation then has the true lengths.
        if point.output_tokens_cv is None:
            return _distance(point, self._replica) <= SAME_LENGTH
        return abs(point.output_tokens_cv - traffic.output_cv) <= _ALIKE_CV


def _ending_with_the_first_token(
    found: dict[tuple[Metric, int], _Series], point: Point
) -> dict[tuple[Metric, int], _Series]:
    """Such a request's latency is its TTFT, so both take the ratios of the runs' first tokens."""
    first_token = {
        percentile: series
        for (metric, percentile), series in found.items()
        if metric == "ttft" or (metric == "latency" and not point.request_shape.decode_steps)
    }
    both: tuple[Metric, ...] = ("ttft", "latency")
    return {(metric, percentile): series for metric in both for percentile, series in first_token.items()}


def _runs_at_a_rate(replica: Replica) -> tuple[Point, ...]:
    """The steady runs at the measured lengths that are nearest to the workload's."""
    curve = replica.profile.curve
    points = (
        [point for point in curve.points if sustained_its_rate(point)]
        if isinstance(curve, MeasuredCurve)
        else []
    )
    if not points:
        return ()
    nearest = min(_distance(point, replica) for point in points)
    points = [point for point in points if _distance(point, replica) <= nearest + SAME_LENGTH]
    points.sort(key=lambda point: point.requests_per_s or 0)
    return tuple(
        points[at] for at in np.unique(np.linspace(0, len(points) - 1, _MOST_RUNS).round()).astype(int)
    )


def _distance(point: Point, replica: Replica) -> float:
    request = replica.request
    return max(
        abs(math.log(point.input_tokens / request.input_tokens)),
        abs(math.log(point.request_shape.timed_output_tokens / request.output_tokens)),
        abs(point.cache_read_tokens / point.input_tokens - request.cached_tokens / request.input_tokens),
    )


def _log_batch(replica: Replica, rate: float) -> float:
    """How loaded a replica is, on a scale that other lengths share: the batch that keeps up with the rate."""
    capacities = replica.batching.best_capacities
    batch = np.interp(rate, np.append(0, capacities), np.arange(len(capacities) + 1))
    return math.log1p(batch)


@lru_cache(maxsize=32)
def _compare(
    profile: Profile, points: tuple[Point, ...], input_cv: float, output_cv: float
) -> dict[tuple[Metric, int], _Series]:
    """The spreads stand in for those of a point that does not state its own."""
    rows: dict[tuple[Metric, int], list[tuple[float, float, float, float]]] = {}
    idle: Outcome | None = None
    for point in points:
        replica = _as_measured(profile, point, input_cv, output_cv)
        rate, size = (
            replica.workload.mean_rate,
            min(replica.most_running, point.concurrency or replica.most_running),
        )
        if rate > _HIGHEST_UTILIZATION * replica.batching.best_capacities[size - 1]:
            continue
        player, alone = Player(replica), _IDLE_UTILIZATION * replica.batching.capacities[0]
        run = player.play(size, replica.traffic.at_replica(rate, 1, _RUN, rough=False))
        idle = idle or player.play(size, replica.traffic.at_replica(alone, 1, _RUN, rough=False))
        load, count = _log_batch(replica, rate), point.request_count or _USUAL_REQUEST_COUNT
        for metric in _METRICS:
            for percentile, measured_ms in _measured_ms(point, metric).items():
                if measured_ms and (simulated_ms := _simulated_ms(run, metric, percentile)):
                    beyond = count * (100 - (percentile or 50)) / 100
                    row = load, math.log(measured_ms / simulated_ms), math.log(simulated_ms), beyond
                    rows.setdefault((metric, percentile), []).append(row)
    return {
        key: _smoothed(*np.array(sorted(found)).T).down_to_idle(_simulated_ms(idle, *key))
        for key, found in rows.items()
        if idle
    }


def _as_measured(profile: Profile, point: Point, input_cv: float, output_cv: float) -> Replica:
    workload = Workload(
        requests_per_s=point.requests_per_s,
        input_tokens=point.input_tokens,
        output_tokens=point.output_tokens,
        input_tokens_cv=input_cv if point.input_tokens_cv is None else point.input_tokens_cv,
        output_tokens_cv=output_cv if point.output_tokens_cv is None else point.output_tokens_cv,
        arrival_cv=point.arrival_cv,
        cache_read_tokens=point.cache_read_tokens,
    )
    # A benchmark does not say how long its static batches waited to fill, so they are taken not to.
    return Replica(replace(profile, prefix_caching=True), workload, max_wait_ms=0)


def _simulated_ms(run: Outcome, metric: Metric, percentile: int) -> float:
    spread = run.spread(metric)
    return float(getattr(spread, f"p{percentile}" if percentile else "mean")) if spread else 0


def _measured_ms(point: Point, metric: Metric) -> dict[int, float | None]:
    percentiles = point.percentiles and getattr(point.percentiles, f"{metric}_ms")
    return {MEAN: getattr(point, f"{metric}_ms"), **(percentiles.known if percentiles else {})}


def _smoothed(loads: Floats, log_factors: Floats, log_simulated_ms: Floats, weights: Floats) -> _Series:
    """The g that minimises Σ weight × (g − log factor)² + stiffness × Σ (Δg)² / Δload."""
    differences = np.diff(np.eye(len(loads)), axis=0)
    roughness = differences.T @ (differences / np.maximum(np.diff(loads), 1e-4)[:, None])
    normal = np.diag(weights + _PRIOR_REQUESTS / len(loads)) + _STIFFNESS * roughness
    return _Series(loads, np.linalg.solve(normal, weights * log_factors).astype(float), log_simulated_ms)
