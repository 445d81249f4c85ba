"""One run of the simulator, and what is read from it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import asdict
from propcache.api import cached_property

from breakeven.arrays import Floats, Ints
from breakeven.capacity.estimates import Latencies, Spread
from breakeven.capacity.mix import parts_of
from breakeven.capacity.simulation import kernels
from breakeven.capacity.simulation.kernels import TIE_MS, Results
from breakeven.capacity.simulation.sampling import ranks_from
from breakeven.capacity.simulation.tail_scaling import NO_SCALING, TailScaling
from breakeven.capacity.simulation.traffic import Requests
from breakeven.capacity.workload import Slo, Workload

Metric = Literal["latency", "ttft", "tpot", "queue", "first_answer", "stall"]

_normal_score = lru_cache(maxsize=4096)(NormalDist().inv_cdf)

_NEVER_BELOW: dict[Metric, Metric] = {"latency": "ttft", "first_answer": "ttft", "stall": "tpot"}
"""Each holds for every request, and so at every percentile. Calibration scales the times one by one, so
it could otherwise put a request's end before its first token."""

_FEWEST_TASKS = 20
"""An agent's calls are spaced closer than a latency if the run would otherwise hold fewer whole tasks."""


@lru_cache(maxsize=256)
def limits_of(slo: Slo | None) -> Mapping[Metric, float]:
    """The limit in ms on each metric that has one."""
    if slo is None:
        return {}
    limits: dict[Metric, float | None] = {
        "latency": slo.latency_ms,
        "ttft": slo.ttft_ms,
        "tpot": slo.tpot_ms,
        "queue": slo.queue_ms,
        "first_answer": slo.first_answer_ms,
        "stall": slo.stall_ms,
    }
    return {metric: limit for metric, limit in limits.items() if limit is not None}


class SloCheck(NamedTuple):
    """How a run stands against an SLO."""

    excesses: dict[Metric, float]
    """For each limit, the share of requests that miss it less the share that may, both as normal scores.

    It is above 0 when the limit is missed, and close to a straight line in the logarithm of the rate.
    """
    excess: float
    """The largest of those."""
    usual_peak: int
    """A batch of this size would have kept too few requests waiting to matter to the SLO."""
    ample_size: int
    """If the run's batch size is at least this, it held back no request at all."""
    requests: int

    @property
    def met(self) -> bool:
        return self.excess <= 0

    @property
    def tightest(self) -> Metric:
        return max(self.excesses, key=self.excesses.__getitem__, default="latency")


@dataclass
class Outcome:
    """The counted requests' times, in ms since each arrived. A figure is worked out when first read."""

    workload: Workload
    requests: Requests
    counted: slice | Ints
    """The places of the requests that the figures are of."""
    results: Results
    chosen: Ints | None
    """Each request's replica, if there are several."""
    tokens_per_step: float
    has_reasoning: bool
    """If not, each answer starts with its first token."""
    scaling: TailScaling = NO_SCALING
    _spreads: dict[Metric, Spread | None] = field(default_factory=dict, init=False)
    _sorted: dict[int, Floats] = field(default_factory=dict, init=False)

    @cached_property
    def queue_ms(self) -> Floats:
        return self._row(kernels.QUEUE)

    @cached_property
    def ttft_ms(self) -> Floats:
        return self._row(kernels.TTFT)

    @cached_property
    def latency_ms(self) -> Floats:
        return self._row(kernels.LATENCY)

    @cached_property
    def first_answer_ms(self) -> Floats:
        return self._row(kernels.FIRST_ANSWER) if self.has_reasoning else self.ttft_ms

    @cached_property
    def output_tokens(self) -> Ints:
        return self.requests.output_tokens[self.counted]

    @cached_property
    def calls_per_task(self) -> int:
        return self.workload.calls_per_task

    @cached_property
    def busiest(self) -> int:
        """The most requests that ran at once."""
        return self.batch_exceeded_by(0)

    def batch_exceeded_by(self, share: float) -> int:
        """The smallest batch size that at most this share of the requests would have found full."""
        return _exceeded_by(self._started_within, share)

    @cached_property
    def _started_within(self) -> Ints:
        """Entry n counts the requests that started as one of at most n running."""
        return self.results.starts_by_batch.cumsum()

    @cached_property
    def ample_size(self) -> int:
        """If the run's batch size is at least this, it held back no request, and a larger one plays the same.

        A request that took the last slot may have waited for it, so one more slot is needed to be sure,
        unless the replica held no other request that it could have started.
        """
        size, arrivals = self.busiest + 1, self.results.arrivals_by_load
        return min(size, _exceeded_by(arrivals.cumsum(), 0)) if len(arrivals) else size

    @cached_property
    def tpot_ms(self) -> Floats:
        """The TPOT of each request that has more than one token."""
        tpot_ms = np.empty(len(self.output_tokens))
        all_decode = kernels.times_per_output_token(
            self.ttft_ms, self.latency_ms, self.output_tokens, tpot_ms
        )
        return tpot_ms if all_decode else tpot_ms[self.output_tokens > 1]

    @cached_property
    def task_latency_ms(self) -> Floats:
        """Sums of an agent's calls that arrived about one latency apart, and so met much the same load."""
        latency, count, calls = self.latency_ms, len(self.latency_ms), self.calls_per_task
        if calls == 1 or not count:
            return latency
        at_ms = self.requests.at_ms[self.requests.counted]
        in_flight = latency.sum() / max(at_ms[-1] - at_ms[0], TIE_MS)
        stride = max(1, int(min(in_flight + 1, count / calls / _FEWEST_TASKS)))
        rows = count // stride
        sums = np.cumsum(np.resize(latency[: rows * stride], (rows + calls, stride)), axis=0)
        return (sums[calls:] - sums[:-calls]).ravel()

    @cached_property
    def stall_ms(self) -> Floats:
        """The longest gap between two tokens of each request that has two."""
        return _longest_steps(self.results.times, self.chosen)[self.counted][self.output_tokens > 1]

    @property
    def latency(self) -> Spread:
        return self._spread_of_all("latency")

    @property
    def ttft(self) -> Spread:
        return self._spread_of_all("ttft")

    @property
    def queue(self) -> Spread:
        return self._spread_of_all("queue")

    def spread(self, metric: Metric) -> Spread | None:
        """It is None if no request has this metric. Latency is that of one call."""
        metric = self._measured_as(metric)
        if metric not in self._spreads:
            times_ms = self.latency_ms if metric == "latency" else self._times_ms(metric)
            found = self.scaling.spread(metric, _spread(self._in_order(times_ms))) if len(times_ms) else None
            for floor in self._with_floor(metric)[1:]:
                if found and (least := self.spread(floor)):
                    found = Spread(
                        **{name: max(ms, getattr(least, name)) for name, ms in asdict(found).items()}
                    )
            self._spreads[metric] = found
        return self._spreads[metric]

    @property
    def task_latency(self) -> Spread:
        return self.scaling.spread("task", _spread(self._in_order(self.task_latency_ms)))

    def percentile_ms(self, metric: Metric, percentile: float) -> float:
        """The time that an SLO's limit is compared with, or 0 if no request has this metric."""
        return max(self._own_percentile_ms(each, percentile) for each in self._with_floor(metric))

    def at_percentile(self) -> Latencies:
        percentile = (self.workload.slo or Slo()).percentile
        return Latencies(
            percentile=percentile,
            ttft_ms=self.percentile_ms("ttft", percentile),
            tpot_ms=self.percentile_ms("tpot", percentile) if len(self.tpot_ms) else None,
            latency_ms=self.percentile_ms("latency", percentile),
        )

    def of_part(self, index: int) -> "Outcome":
        """The requests of one of the workloads in a mix. Any other workload is its own only part."""
        if not self.requests.places:
            return self
        return replace(self, workload=parts_of(self.workload)[index], counted=self.requests.places[index])

    def by_slo(self) -> Iterator[tuple[Slo, "Outcome"]]:
        """Each SLO of the workload, or of the workloads in a mix, with the requests that it covers."""
        for index, part in enumerate(parts_of(self.workload)):
            if part.slo:
                yield part.slo, self.of_part(index)

    @cached_property
    def slo_check(self) -> SloCheck:
        excesses: dict[Metric, float] = {}
        for slo, run in self.by_slo():
            for metric, limit_ms in limits_of(slo).items():
                for each in self._with_floor(metric):
                    if len(times_ms := run._times_ms(each)):
                        simulated_ms = self.scaling.unscaled(run._scaled_as(each), slo.percentile, limit_ms)
                        excess = _excess(times_ms, simulated_ms, slo.percentile)
                        excesses[metric] = max(excess, excesses.get(metric, excess))
        tightest = self.workload.slo
        a_tenth_of_the_tail = (100 - tightest.percentile) / 1000 if tightest else 0.0
        usual_peak = self.batch_exceeded_by(a_tenth_of_the_tail)
        excess = max(excesses.values(), default=-math.inf)
        return SloCheck(excesses, excess, usual_peak, self.ample_size, len(self.latency_ms))

    def _with_floor(self, metric: Metric) -> tuple[Metric, ...]:
        """The metric, and then the one that calibration may have put above it."""
        return (metric, _NEVER_BELOW[metric]) if self.scaling.ratios and metric in _NEVER_BELOW else (metric,)

    def _own_percentile_ms(self, metric: Metric, percentile: float) -> float:
        times_ms = self._times_ms(metric)
        if not len(times_ms):
            return 0
        simulated_ms = self._in_order(times_ms).item(_rank(percentile, len(times_ms)))
        return self.scaling.scaled(self._scaled_as(metric), percentile, simulated_ms)

    def _in_order(self, times_ms: Floats) -> Floats:
        """One of this run's own arrays, sorted once for all its percentiles."""
        if id(times_ms) not in self._sorted:
            self._sorted[id(times_ms)] = np.sort(times_ms)
        return self._sorted[id(times_ms)]

    def _row(self, row: int) -> Floats:
        times_ms: Floats = self.results.times[row][self.counted]
        return times_ms

    def _spread_of_all(self, metric: Metric) -> Spread:
        found = self.spread(metric)
        assert found is not None, "every request has this metric"
        return found

    def _measured_as(self, metric: Metric) -> Metric:
        return "ttft" if metric == "first_answer" and not self.has_reasoning else metric

    def _scaled_as(self, metric: Metric) -> str:
        return "task" if metric == "latency" and self.calls_per_task > 1 else self._measured_as(metric)

    def _times_ms(self, metric: Metric) -> Floats:
        times_ms: Floats = getattr(self, "task_latency_ms" if metric == "latency" else f"{metric}_ms")
        return times_ms


def _longest_steps(times: Floats, chosen: Ints | None) -> Floats:
    if chosen is None:
        return kernels.longest_steps(times)
    by_replica = np.argsort(chosen.astype(np.min_scalar_type(chosen.max())), kind="stable")  # A radix sort.
    return kernels.longest_steps(times.take(by_replica, axis=1))[ranks_from(by_replica)]


def _exceeded_by(counts_within: Ints, share: float) -> int:
    """The first entry of these running totals that leaves out at most this share of the requests."""
    # A whole number spares NumPy the conversion of the whole array to floats.
    return int(counts_within.searchsorted(math.ceil((1 - share) * counts_within.item(-1))))


def _spread(ordered: Floats) -> Spread:
    """Percentiles by nearest rank: the least time that this share of requests stays within."""
    p50, p90, p95, p99 = (ordered.item(_rank(percentile, len(ordered))) for percentile in (50, 90, 95, 99))
    return Spread(mean=float(ordered.sum()) / len(ordered), p50=p50, p90=p90, p95=p95, p99=p99)


def _excess(times_ms: Floats, limit_ms: float, percentile: float) -> float:
    count, limit_ms = len(times_ms), limit_ms * (1 + 1e-9) + TIE_MS
    missed, allowed = int(np.count_nonzero(times_ms > limit_ms)), count - 1 - _rank(percentile, count)
    excess = _normal_score((missed + 0.5) / (count + 1)) - _normal_score((allowed + 1) / (count + 1))
    # When every request misses, the share no longer tells by how much, so the quickest request does.
    return excess + math.log(times_ms.min() / limit_ms) if missed == count else excess


@lru_cache(maxsize=256)
def _rank(percentile: float, count: int) -> int:
    return max(0, math.ceil(percentile * count / 100 - 1e-9) - 1)
