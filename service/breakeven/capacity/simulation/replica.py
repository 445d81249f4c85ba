"""One replica of a profile, set up for one workload's requests."""

from dataclasses import replace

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
        routing: Routing = "random",
        sampler: Sampler | None = None,
    ) -> None:
        self.workload, self.max_wait_ms, self.routing = workload, max_wait_ms, routing
        self.slo = workload.slo if limits_of(workload.slo) else None
        self.traffic = traffic = traffic_of(workload, sampler or TypicalSampler())
        self.balancer = BALANCERS[routing]
        cached_share = workload.cache_read_tokens / workload.input_tokens if profile.prefix_caching else 0
        self.request = mean_request(
            profile, traffic.input_tokens, traffic.output_tokens, cached_share * traffic.input_tokens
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
        self.batching: Batching = kind(self.request, self.timing, traffic, self.most_running, max_wait_ms)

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
