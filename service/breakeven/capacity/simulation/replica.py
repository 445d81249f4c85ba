"""One replica of a profile, set up for one workload's requests."""

from copy import copy
from dataclasses import replace

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.conversations import routing_for
from breakeven.capacity.curves import timing_of
from breakeven.capacity.latency.memory import KvBudget, kv_budget
from breakeven.capacity.latency.request import mean_request
from breakeven.capacity.mix import parts_of
from breakeven.capacity.prefill_split import with_prefill_split
from breakeven.capacity.profile import Basis, Profile, weakest
from breakeven.capacity.simulation.batching import Batching, ContinuousBatching, StaticBatching
from breakeven.capacity.simulation.outcome import limits_of
from breakeven.capacity.simulation.routing import BALANCERS
from breakeven.capacity.simulation.sampling import Sampler, TypicalSampler
from breakeven.capacity.simulation.traffic import traffic_of
from breakeven.capacity.workload import Workload
from breakeven.values import MAX_BATCH_SIZE, Routing


class Replica:
    """A profile's timing and memory, with a workload's traffic, a kind of batching and a balancer."""

    def __init__(
        self,
        profile: Profile,
        workload: Workload,
        max_wait_ms: float | None = None,
        routing: Routing | None = None,
        sampler: Sampler | None = None,
    ) -> None:
        self.workload, self.max_wait_ms = workload, max_wait_ms
        self.slo = workload.slo if limits_of(workload.slo) else None
        self.traffic = traffic_of(workload, sampler or TypicalSampler())
        self.routing = routing_for(routing, [workload])
        self.balancer = BALANCERS[self.routing]
        rates = np.array([part.mean_rate for part in parts_of(workload)])
        self.part_shares: Floats = rates / rates.sum()
        """Each part's share of the requests."""
        self._set_up(profile, (1.0,) * len(rates))

    def with_hits(self, hit_chances: tuple[float, ...]) -> "Replica":
        changed = copy(self)
        changed._set_up(self.profile, hit_chances)
        return changed

    def with_profile(self, profile: Profile) -> "Replica":
        changed = copy(self)
        changed._set_up(profile, self.hit_chances)
        return changed

    def _set_up(self, profile: Profile, hit_chances: tuple[float, ...]) -> None:
        workload, traffic = self.workload, self.traffic
        self.hit_chances = hit_chances
        """For each part of the workload, the chance that a request finds its conversation's tokens cached."""
        chances, at_stake = (
            np.array(hit_chances),
            np.array([part.conversation_tokens for part in parts_of(workload)]),
        )
        missed_tokens = float(self.part_shares @ ((1 - chances) * at_stake))
        variance = float(self.part_shares @ (chances * (1 - chances) * at_stake**2))
        scale = profile.prefix_caching * traffic.input_tokens / workload.input_tokens
        cached_tokens = scale * max(0, workload.cache_read_tokens - missed_tokens)
        self.request = mean_request(
            profile, traffic.input_tokens, traffic.output_tokens, cached_tokens, scale**2 * variance
        )
        self.profile = profile = with_prefill_split(profile, self.request, self.slo)
        self.timing = timing_of(profile, self.request)
        self.whole_kv_budget = (
            None if workload.request_shape.is_embedding else kv_budget(profile, self.request)
        )
        memory = self.whole_kv_budget
        if memory and profile.prefix_caching and workload.shared_prefix_tokens:
            memory = _shared_prefix_stored_once(memory, workload)
        self.kv_budget = memory
        """What the KV cache has for running requests."""

        kind = StaticBatching if profile.batching == "static" else ContinuousBatching
        ceilings = {
            "memory": memory.max_sequences(self.request, traffic.input_cv, traffic.output_cv)
            if memory
            else None,
            "max_batch_size": profile.max_batch_size,
            "plateau": self.timing.plateau,
            # Under continuous batching, each running request takes a token of every step.
            "max_batched_tokens": profile.max_batched_tokens if kind is ContinuousBatching else None,
            "service_limit": MAX_BATCH_SIZE,
        }
        self.ceilings = {name: limit for name, limit in ceilings.items() if limit is not None}
        """The limits on running requests that no setting of the batch size lifts."""
        fixed = (
            limit for name, limit in self.ceilings.items() if name != "memory" or not traffic.lengths_vary
        )
        self.most_running = max(1, min(fixed))
        """When lengths vary, memory admits requests one by one, so more than its ceiling may run."""
        self.batching: Batching = kind(
            self.request, self.timing, traffic, self.most_running, self.max_wait_ms
        )

    @property
    def cache_hit_share(self) -> float | None:
        """The part of the workload's cache reads that the fleet gets. None if there are none."""
        wanted = self.workload.cache_read_tokens * self.request.input_tokens / self.workload.input_tokens
        return round(self.request.cached_tokens / wanted, 6) if wanted else None

    @property
    def cache_hit_shares(self) -> tuple[float | None, ...]:
        """The same for each part of the workload."""
        return tuple(
            round(self.profile.prefix_caching * (1 - (1 - chance) * part.conversation_tokens / reads), 6)
            if (reads := part.cache_read_tokens)
            else None
            for part, chance in zip(parts_of(self.workload), self.hit_chances, strict=True)
        )

    def running_limit(self, batch_size: int) -> int:
        return min(batch_size, self.most_running)

    def reliability(self, batch_size: int, rate: float) -> tuple[Basis, float | None]:
        """The weaker basis and the wider error of two loads: the typical batch at this rate, and a
        full one."""
        size = self.running_limit(batch_size)
        loads = {self.batching.typical_batch(size, rate), size}
        errors = [error for n in loads if (error := self.timing.relative_error(n)) is not None]
        return weakest(map(self.timing.basis, loads)), max(errors, default=None)


def _shared_prefix_stored_once(memory: KvBudget, workload: Workload) -> KvBudget:
    """Each workload's prefix takes its room once on each rank, and a request needs only its other tokens."""
    stored = memory.ranks * sum(part.shared_prefix_tokens for part in parts_of(workload))
    capacity = max(0, int(memory.capacity_tokens - memory.full * stored))
    return replace(
        memory, capacity_tokens=capacity, fixed=memory.fixed - memory.full * workload.shared_prefix_tokens
    )
