"""What sleeping does to a pool's first replica: the time that is paid for, and the requests that wait.

Every formula takes requests to arrive at random, at the hour's mean rate r.

`tests/cost/test_serverless.py` holds them against a simulation of idle timeouts. At the defaults, the share
of the hour that is paid for is up to 14% high when the server is on about two thirds of the time, and
within 2% for rare or busy traffic. The share of requests that wait is within 0.01. Requests that come in
bursts have fewer cold starts than the formula gives.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.estimates import Estimate, Spread
from breakeven.capacity.workload import Slo, Workload
from breakeven.codes import Code
from breakeven.cost.fleets.sized import SizedPool
from breakeven.cost.fleets.terms import MAX_IDLE_TIMEOUT_S, FleetTerms
from breakeven.cost.option import WorkloadMix
from breakeven.values import Notice

_LIMITS_THAT_WAITING_DELAYS = "latency_ms", "ttft_ms", "queue_ms", "first_answer_ms"
_VOLUME_REACH, _BISECTIONS = 1e15, 40
"""The least volume is sought within this factor of today's, and found to ten digits."""


class _Tolerance(NamedTuple):
    """What one workload's SLO allows."""

    place: int
    """Among the comparison's workloads."""
    rates: Floats
    """The workload's own, by hour."""
    slack: float
    """The longest that a request can wait for a server and still meet the SLO."""
    late_share: float


class ColdStarts:
    """Times are in seconds. Workloads that share a pool keep it awake together, and each has its own SLO."""

    def __init__(self, pool: SizedPool, terms: FleetTerms, period: int) -> None:
        self.rates: Floats = np.sum([member.hourly_rates[:period] for member in pool.members], axis=0)
        self._cold_start, self._idle_timeout = terms.cold_start_s, terms.idle_timeout_s
        warm = pool.at_peak()
        self._latency = warm.latency_ms.mean / 1000 if warm.latency_ms else 0
        self._tolerances = [
            _Tolerance(member.index, np.array(member.hourly_rates[:period]), slack, 1 - slo.percentile / 100)
            for member in pool.members
            if (slo := member.workload.slo)
            and (slack := _slack(slo, member.workload, pool.workload, warm)) < self._cold_start
        ]

    def paid_share(self, volume: Floats) -> Floats:
        """By hour and multiple of the volume: 1 − exp(−r × (cold start + latency + idle timeout)).

        It is cautious: every request is taken to hold the replica for a cold start, even a warm one.
        """
        held = self._cold_start + self._latency + self._idle_timeout
        share: Floats = -np.expm1(-np.outer(self.rates, volume) * held)
        return share

    def share(self) -> float:
        """Of the requests, those that find the replica asleep or starting."""
        return float(np.average(self._shares_waiting_over(0, self._idle_timeout), weights=self.rates))

    def least_volume(self) -> float:
        """The multiple of today's traffic below which cold starts break an SLO. It is 0 if they cannot."""
        if not self._tolerances:
            return 0
        low, high = 1 / _VOLUME_REACH, _VOLUME_REACH
        for _ in range(_BISECTIONS):
            middle = (low * high) ** 0.5
            low, high = (low, middle) if self._meets_slos(self._idle_timeout, middle) else (middle, high)
        return high if high < _VOLUME_REACH else np.inf

    def reasons(self, mix: WorkloadMix) -> Iterator[Notice]:
        if self._meets_slos(self._idle_timeout):
            return
        worst = max(self._tolerances, key=lambda each: self._late(each, self._idle_timeout) / each.late_share)
        late, allowed = self._late(worst, self._idle_timeout), worst.late_share
        problem = f"Cold starts make {late:.1%} of requests miss the SLO, which allows {allowed:.1%}."
        enough = bisect_left(range(MAX_IDLE_TIMEOUT_S + 1), True, key=self._meets_slos)
        if enough > MAX_IDLE_TIMEOUT_S:
            cure = "No idle timeout of up to a day would do: keep a server on with a fixed fleet."
            reason = Notice(code=Code.SLO_UNREACHABLE, detail=f"{problem} {cure}", field="scaling")
        else:
            detail = f"{problem} An idle timeout of {enough} seconds would do."
            reason = Notice(code=Code.SLO_UNREACHABLE, detail=detail, field="idle_timeout_s", minimum=enough)
        yield from mix.about(worst.place, [reason])

    def _meets_slos(self, idle_timeout: float, volume: float = 1) -> bool:
        return all(self._late(each, idle_timeout, volume) <= each.late_share for each in self._tolerances)

    def _late(self, tolerance: _Tolerance, idle_timeout: float, volume: float = 1) -> float:
        """Of one workload's requests, those that a cold start makes late."""
        shares = self._shares_waiting_over(tolerance.slack, idle_timeout, volume)
        return float(np.average(shares, weights=tolerance.rates))

    def _shares_waiting_over(self, wait: float, idle_timeout: float, volume: float = 1) -> Floats:
        """By hour: (1 + r × (cold start − wait)) / (r × cold start + exp(r × (latency + idle timeout))).

        From one sleep to the next, that is the request that wakes the replica and those that come soon
        after it, over all the requests that come before a gap is long enough for it to sleep again.
        """
        rates = self.rates * volume
        long_gap = np.exp(-rates * (self._latency + idle_timeout))
        waiting = (1 + rates * (self._cold_start - wait)) * long_gap
        shares: Floats = waiting / (rates * self._cold_start * long_gap + 1)
        return shares


def _slack(slo: Slo, own: Workload, pooled: Workload, warm: Estimate) -> float:
    """The seconds that the SLO leaves over the latencies of a warm pool.

    Those are of all the pool's traffic, so a workload with longer requests is taken as that much slower.
    """
    longer = max(own.input_tokens / pooled.input_tokens, own.output_tokens / (pooled.output_tokens or 1), 1)
    slack = np.inf
    for field in _LIMITS_THAT_WAITING_DELAYS:
        if (limit := getattr(slo, field)) is not None:
            spread, calls = getattr(warm, field), own.calls_per_task if field == "latency_ms" else 1
            if calls > 1 and warm.task_latency_ms:
                spread, calls = warm.task_latency_ms, 1
            usual = _covering(spread, slo.percentile) * longer * calls if spread else limit
            slack = min(slack, max(limit - usual, 0) / 1000)
    return slack


def _covering(spread: Spread, percentile: float) -> float:
    """A time that this percentile of the requests stays within.

    Past p99 the tail is taken as exponential, so each further nine adds as much as from p90 to p99.
    """
    further_nines = max(-math.log10(100 - percentile), 0)
    return spread.p95 if percentile <= 95 else spread.p99 + further_nines * (spread.p99 - spread.p90)
