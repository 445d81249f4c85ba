"""The chance that a request finds its conversation's tokens in the cache, which depends on the load.

It needs to reach the replica that served the conversation last, and the conversation must not have been
evicted there. For an LRU cache and equally likely callers, the chance of the second is the conversations that
fit over those that are alive, and alive = rate × (latency + think time).
"""

import math

import numpy as np

from breakeven.arrays import Floats
from breakeven.budget import Budget
from breakeven.capacity.conversations import USUAL_THINK_TIME_S, counts_on_conversations
from breakeven.capacity.mix import parts_of
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.simulator import Simulator

_DIGITS = 3
"""Chances are rounded to this many, so that loads with nearly the same hits share their runs."""

_MOST_ROUNDS = 6
"""Misses lengthen the latency, which keeps more conversations alive. This settles in two or three rounds."""


class Simulators:
    """One question's simulators: one for each chance of a hit that its loads lead to."""

    def __init__(self, replica: Replica, budget: Budget) -> None:
        self.with_all_hits = Simulator(replica, budget)
        self.can_miss = counts_on_conversations(replica.profile, [replica.workload])
        self._by_chances = {replica.hit_chances: self.with_all_hits}

    def at(self, rate: float, replicas: int) -> Simulator:
        """The simulator of a fleet whose replicas each get this many requests a second."""
        simulator = self.with_all_hits
        same_replica = simulator.replica.balancer.chance_of_same_replica(replicas)
        for _ in range(_MOST_ROUNDS if self.can_miss else 0):
            replica = simulator.replica
            kept = np.minimum(1, fitting_over_alive(replica, rate))
            can_miss = [bool(part.conversation_tokens) for part in parts_of(replica.workload)]
            chances = tuple(np.where(can_miss, (same_replica * kept).round(_DIGITS), 1).tolist())
            if chances == replica.hit_chances:
                break
            if chances not in self._by_chances:
                self._by_chances[chances] = Simulator(replica.with_hits(chances), simulator.budget)
            simulator = self._by_chances[chances]
        return simulator


def fitting_over_alive(replica: Replica, rate: float) -> Floats:
    """For each part of the workload: a replica's KV cache, over the tokens that enter it between two calls of
    a conversation. With one part, that is the conversations that fit over those that are alive.

    A conversation counts once, however often it calls in that time. A request that is of none counts each
    time. The ratio is infinite for a part that has no conversations, or if the cache's size is not known.
    """
    workload, memory, parts = replica.workload, replica.kv_budget, parts_of(replica.workload)
    if memory is None or not rate:
        return np.full(len(parts), math.inf)
    batch = replica.batching.typical_batch(replica.most_running, rate)
    latency_s = float(replica.batching.full_latency_ms[batch - 1]) / 1000
    converses = np.array([part.conversation_tokens > 0 for part in parts])
    periods_s = np.array([latency_s + (part.think_time_s or USUAL_THINK_TIME_S) for part in parts])
    # The budget takes the mean shared prefix off every request, so each part's own is put in its place.
    footprints = [
        memory.footprint(part.input_tokens + part.output_tokens)
        + memory.full * (workload.shared_prefix_tokens - part.shared_prefix_tokens)
        for part in parts
    ]
    counted_s = np.minimum.outer(periods_s, np.where(converses, periods_s, math.inf))
    entering = counted_s @ (rate * replica.part_shares * footprints)
    ratios = np.full(len(parts), math.inf)
    np.divide(memory.capacity_tokens, entering, out=ratios, where=converses & (entering > 0))
    return ratios
