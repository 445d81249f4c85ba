"""The one question that sizing asks of simulation: what does this deployment do under this load?"""

import hashlib
import math
import threading
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
from cachetools import LRUCache
from propcache.api import cached_property

from breakeven.budget import Budget
from breakeven.capacity.estimates import Latencies
from breakeven.capacity.mix import MixedWorkload, parts_of
from breakeven.capacity.simulation.outcome import Outcome, SloCheck
from breakeven.capacity.simulation.player import Player
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.sampling import RunLength
from breakeven.capacity.simulation.tail_calibration import TailCalibration
from breakeven.capacity.simulation.tail_scaling import NO_SCALING
from breakeven.capacity.simulation.traffic import Requests
from breakeven.capacity.workload import Trace
from breakeven.values import Record

_USUAL_RUN = 12_288
"""A typical sample of this many requests of one length gives a safe rate at p95 to about 0.4%."""

_SHORTEST_RUN = 8_192
"""This many give it to about 0.5%, which is still less noise than a longer run has if its lengths vary."""

_LONGEST_RUN = 393_216
_ROUGH_RUN_DIVISOR, _SHORTEST_ROUGH_RUN = 6, 2_048

_LEAD_IN_DIVISOR, _SHORT_LEAD_IN_DIVISOR = 10, 40
"""A run warms up for a tenth of its length, or for a fortieth if that is ten latencies and the queue
settles in that time."""

_TOLERABLE_SHORTFALL = 4
"""A run of a quarter of the length that is needed has twice the noise."""

_TURNOVERS = 150
"""A run lasts this many latencies, since near capacity the batch takes about ten to settle."""

_FLEET_TURNOVERS, _FLEET_LEAD_IN_TURNOVERS = 40, 3
"""Replicas that are simulated together average out one another's noise, so their run can be shorter."""

_CALM_HEADROOM = 0.135
"""The usual run is enough up to 86% utilization. Beyond it, a queue's noise grows as 1 / headroom²."""

_WORK_TO_START_A_RUN = 500
"""Setting up a run and reading its results takes as long as simulating this many requests."""

_CAREFUL_WORK = 12_000_000
"""After this much simulation, which is a second or two, a question's further checks are all rough."""

_KEPT_REQUESTS = 400_000
"""One question keeps the outcomes of this many requests, which is the longest run, or about 35 MB."""

_NO_BEARING_ON_A_RUN = frozenset(
    (
        *Record.__struct_fields__,
        "team",
        "current_price",
        "total_requests",
        "requests_per_s",
        "requests_per_month",
        "hourly_shape",
        "peak_factor",
    )
)
"""The fields that the key of the cache leaves out. A run is given its rate, so the volume is among them."""


class Load(NamedTuple):
    """A deployment, and the requests a second that each of its replicas gets at the peak."""

    batch_size: int
    rate: float
    replicas: int = 1


_shared_checks: LRUCache[tuple[bytes, Load, bool], SloCheck] = LRUCache(20_000)
_shared_latencies: LRUCache[tuple[bytes, Load], tuple[Latencies | None, ...]] = LRUCache(5_000)
_shared_lock = threading.Lock()


class Simulator:
    """Runs one replica of a fleet in its steady state. A rough run is about a sixth as long as a full one."""

    def __init__(self, replica: Replica, budget: Budget) -> None:
        self.replica, self.budget = replica, budget
        self._work = 0
        self._checks: dict[tuple[Load, bool], SloCheck] = {}
        self._capacities: dict[int, float] = {}
        self._outcomes: LRUCache[tuple[Load, RunLength], Outcome] = LRUCache(
            _KEPT_REQUESTS, lambda outcome: min(_KEPT_REQUESTS, len(outcome.latency_ms))
        )

    @property
    def is_cut_short(self) -> bool:
        return self._work >= _CAREFUL_WORK

    def capacity(self, batch_size: int) -> float:
        """Requests a second under endless demand."""
        size = self.replica.running_limit(batch_size)
        if size not in self._capacities:
            self._capacities[size] = self._find_capacity(size)
        return self._capacities[size]

    def _find_capacity(self, size: int) -> float:
        """Past the memory ceiling it takes a run to tell."""
        replica = self.replica
        if size <= max(1, replica.ceilings.get("memory", size)):
            return float(replica.batching.capacities[size - 1])
        return min(self._saturate(size), float(replica.batching.best_capacities[size - 1]))

    def is_stable(self, load: Load) -> bool:
        """A trace may overrun capacity in its peaks, so long as its mean rate does not."""
        return self._headroom(load) > 1e-9

    def run(self, load: Load, *, rough: bool = False) -> Outcome:
        load = self._canonical(load)
        length = self._run_length(load, rough=rough)
        self.budget.spend(length.measured + _WORK_TO_START_A_RUN)
        return self._play(load, length, rough=rough)

    def check(self, load: Load, *, rough: bool = False) -> SloCheck:
        """How the load stands against the workload's SLO. Checks are shared between questions by content."""
        assert self.replica.slo is not None
        found = self._checks.get((load, rough))
        if found is None:
            canonical = self._canonical(load)
            found = self._checks.get((canonical, rough)) or self._check(canonical, rough=rough)
            self._checks[load, rough] = found
        return found

    def _check(self, load: Load, *, rough: bool) -> SloCheck:
        key = self._digest, load, rough or self.is_cut_short
        with _shared_lock:
            found = _shared_checks.get(key)
        if found is None:
            found = self._play(load, self._run_length(load, rough=key[2]), rough=key[2]).slo_check
            with _shared_lock:
                _shared_checks[key] = found
        self.budget.spend(found.requests + _WORK_TO_START_A_RUN)
        self._work += found.requests
        self._checks[load, rough] = found
        return found

    def latencies(self, load: Load) -> tuple[Latencies | None, ...]:
        """For each part of the workload, or None for one too rare to be in the run. Shared as checks are."""
        load = self._canonical(load)
        length, key = self._run_length(load, rough=False), (self._digest, load)
        self.budget.spend(length.measured + _WORK_TO_START_A_RUN)
        with _shared_lock:
            found = _shared_latencies.get(key)
        return found or self._share_latencies(load, self._play(load, length, rough=False))

    def keep_latencies(self, load: Load) -> None:
        """If this load has been played, `latencies` need not play it again."""
        load = self._canonical(load)
        if outcome := self._played(load, self._run_length(load, rough=False)):
            self._share_latencies(load, outcome)

    def _share_latencies(self, load: Load, outcome: Outcome) -> tuple[Latencies | None, ...]:
        parts = map(outcome.of_part, range(len(parts_of(self.replica.workload))))
        found = tuple(part.at_percentile() if len(part.latency_ms) else None for part in parts)
        with _shared_lock:
            _shared_latencies[self._digest, load] = found
        return found

    def play(self, load: Load, requests: Requests, replicas: int = 1, seed: int = 0) -> Outcome:
        """Play given requests on this many replicas, with the tails calibrated as they are at this load."""
        outcome = self._player.play(load.batch_size, requests, replicas, seed)
        scaling = self._tails.at(load.rate / self.replica.traffic.peak_over_run_rate)
        return outcome if scaling is NO_SCALING else replace(outcome, scaling=scaling)

    @cached_property
    def _player(self) -> Player:
        return Player(self.replica)

    @cached_property
    def _tails(self) -> TailCalibration:
        return TailCalibration(self.replica, self.budget)

    def requests_needed(self, load: Load) -> float:
        """The requests that a run needs for steady tails."""
        batch, crowding = self._batch_and_crowding(load)
        return self._requests_needed(batch, load.replicas, crowding)

    def is_too_noisy(self, load: Load, count: int = _LONGEST_RUN) -> bool:
        """Whether a run of this many requests is too short to trust."""
        return count * _TOLERABLE_SHORTFALL < self.requests_needed(self._canonical(load))

    def _played(self, load: Load, length: RunLength) -> Outcome | None:
        """If a run's batch size held back no request, it is reused for every size that its peak fits in."""
        outcome = self._outcomes.get((load, length)) or self._outcomes.get((_uncapped(load), length))
        return outcome if outcome and outcome.busiest <= load.batch_size else None

    def _play(self, load: Load, length: RunLength, *, rough: bool) -> Outcome:
        replica = self.replica
        if (outcome := self._played(load, length)) is None:
            traffic = replica.traffic
            rate, balancer = load.rate / traffic.peak_over_run_rate, replica.balancer
            requests = balancer.requests(traffic, rate, load.replicas, length, rough=rough)
            outcome = self.play(load, requests, balancer.replicas_in_a_run(load.replicas))
            larger_would_wait = replica.batching.fewest_to_start(load.batch_size + 1) > 1
            size_mattered = larger_would_wait or outcome.ample_size > load.batch_size
            self._outcomes[load if size_mattered else _uncapped(load), length] = outcome
        return outcome

    def _canonical(self, load: Load) -> Load:
        """The one load that stands for all those that give the same run, so that they share a cache entry."""
        replica, size = self.replica, self.replica.running_limit(load.batch_size)
        if load.replicas == 1:
            return Load(size, load.rate)
        batch = replica.batching.typical_batch(size, load.rate)
        return Load(
            size, load.rate, replica.balancer.fleet_to_simulate(replica.traffic, load.replicas, batch)
        )

    def _headroom(self, load: Load) -> float:
        return 1 - load.rate / self.replica.traffic.peak_over_run_rate / self.capacity(load.batch_size)

    def _batch_and_crowding(self, load: Load) -> tuple[int, float]:
        """The typical batch, and how many times longer a run must be for its closeness to capacity."""
        batch = self.replica.batching.typical_batch(self.replica.running_limit(load.batch_size), load.rate)
        return batch, (_CALM_HEADROOM / max(0.001, self._headroom(load))) ** 2

    def _requests_needed(self, batch: int, replicas: int, crowding: float) -> float:
        replica = self.replica
        rarity = 5 / (100 - replica.slo.percentile) if replica.slo else 1  # Each tail gets as many as p95's.
        turnover = replica.batching.requests_per_turnover(batch)
        together = replica.balancer.replicas_in_a_run(replicas)
        is_plain = rarity <= 1 and replica.traffic.is_poisson and not replica.traffic.lengths_vary
        for_the_tail = _SHORTEST_RUN if is_plain else _USUAL_RUN * max(1, rarity)
        needed = replica.traffic.requests_for(
            max(for_the_tail, _USUAL_RUN * crowding, _TURNOVERS * turnover), replicas // together
        )
        if together == 1:
            return needed
        # A balanced fleet misses an SLO abruptly, so a given noise in the misses moves its safe rate less.
        return max(
            needed / math.sqrt(together),
            _USUAL_RUN * max(1, rarity),
            _FLEET_TURNOVERS * turnover * together,
        )

    def _run_length(self, load: Load, *, rough: bool) -> RunLength:
        batch, crowding = self._batch_and_crowding(load)
        needed = self._requests_needed(batch, load.replicas, crowding)
        count = _standard_count(needed)
        if rough:
            count = max(_SHORTEST_ROUGH_RUN, count // _ROUGH_RUN_DIVISOR)
        in_flight = batch * self.replica.balancer.replicas_in_a_run(load.replicas)
        # A crowded queue is slow to settle, but a fortieth of a long run is time enough.
        spare = max(1, count / self.replica.traffic.requests_for(_USUAL_RUN, 1))
        if crowding < spare / 3 and 10 * in_flight * _SHORT_LEAD_IN_DIVISOR <= count:
            return RunLength(count, count // _SHORT_LEAD_IN_DIVISOR)
        tenths = math.ceil(_FLEET_LEAD_IN_TURNOVERS * in_flight * _LEAD_IN_DIVISOR / count)
        return RunLength(count, count * min(tenths, _LEAD_IN_DIVISOR) // _LEAD_IN_DIVISOR)

    def _saturate(self, size: int) -> float:
        """The rate at which requests start when they all arrive at once."""
        replica, count = self.replica, _standard_count(self._requests_needed(size, 1, 1))
        length = RunLength(count, count // _LEAD_IN_DIVISOR)
        self.budget.spend(length.measured)
        requests = replica.traffic.at_replica(1, 1, length, rough=True)
        run = self._player.play(size, replace(requests, at_ms=np.zeros_like(requests.at_ms)))
        each_ms = float(run.queue_ms[-1] - run.queue_ms[0]) / (len(run.queue_ms) - 1)
        delay_ms = 0 if replica.batching.delay_holds_a_slot else replica.batching.step_costs.delay_ms
        return 1000 / (each_ms + delay_ms / run.busiest)

    @cached_property
    def _digest(self) -> bytes:
        """The memory is there because it depends on an accelerator's name, which is otherwise left out."""
        replica = self.replica
        content = (
            replica.profile,
            replica.kv_budget and replica.kv_budget.capacity_tokens,
            replica.workload,
            replica.max_wait_ms,
            replica.routing,
            replica.hit_chances,
            replica.traffic.peak_over_run_rate,
        )
        return hashlib.blake2b(
            msgspec.msgpack.encode(list(map(_cache_content, content)), enc_hook=float)
        ).digest()


def _uncapped(load: Load) -> Load:
    return Load(0, load.rate, load.replicas)


def _standard_count(needed: float) -> int:
    """The nearest of 8, 12, 16, 24, ... times 1,024, so that close loads are judged on the same requests."""
    doublings, half_step = divmod(round(2 * math.log2(min(needed, _LONGEST_RUN) / _USUAL_RUN)), 2)
    return int(_USUAL_RUN * (4 if half_step else 3) // 3 * 2.0**doublings)


def _cache_content(value: object) -> object:
    """A record as its fields, less those named as having no bearing, so that a new field always counts."""
    if isinstance(value, Trace):
        return value.sha256
    if isinstance(value, MixedWorkload):
        return [(part.requests_per_s, _cache_content(part)) for part in value.parts]
    if not isinstance(value, Record):
        return value
    fields = msgspec.structs.asdict(value)
    return {name: _cache_content(held) for name, held in fields.items() if name not in _NO_BEARING_ON_A_RUN}
