"""Plays requests through a replica's engine: it makes the kernels' arguments, and reads their results."""

from functools import lru_cache

import numpy as np

from breakeven.arrays import Floats, Ints
from breakeven.capacity.latency.memory import KvBudget
from breakeven.capacity.mix import parts_of
from breakeven.capacity.simulation import kernels
from breakeven.capacity.simulation.kernels import MAX_STEPS, ReplicaSettings, RequestArrays, Results
from breakeven.capacity.simulation.outcome import Outcome
from breakeven.capacity.simulation.replica import Replica
from breakeven.capacity.simulation.traffic import Requests
from breakeven.errors import InvalidError

_NO_KV_LIMIT = KvBudget(capacity_tokens=1, full=0)
_NO_TOKEN_LIMIT = 2**52
_NONE = np.empty(0, dtype=np.int64)
_ZEROS = np.zeros(kernels.INDEX_MASK, dtype=np.int64)
"""Enough for the longest run. Nothing writes to it, so it takes no memory."""


class Player:
    def __init__(self, replica: Replica) -> None:
        self._replica, parts = replica, parts_of(replica.workload)
        caches = replica.profile.prefix_caching
        self._cached_shares = np.array(
            [caches * part.cache_read_tokens / part.input_tokens for part in parts]
        )
        self._conversation_shares = np.array(
            [caches * part.conversation_tokens / part.input_tokens for part in parts]
        )
        self._hit_chances = np.array(replica.hit_chances)
        self._reasoning_shares = np.array(
            [part.reasoning_tokens / part.request_shape.timed_output_tokens for part in parts]
        )
        self._has_cache = bool(self._cached_shares.any())
        self._has_reasoning = bool(self._reasoning_shares.any())
        self._engine = _engine_of(replica)

    def play(self, batch_size: int, requests: Requests, replicas: int = 1, seed: int = 0) -> Outcome:
        """Play the requests on a fleet that starts empty. The times come back in the order of arrival."""
        count, tokens = len(requests.at_ms), int(requests.output_tokens.sum())
        if tokens >= MAX_STEPS:
            raise InvalidError(f"a run holds at most {MAX_STEPS:.1e} output tokens: simulate fewer requests")
        chosen = self._replica.balancer.assign(count, replicas, seed) if replicas > 1 else _ZEROS[:count]
        results = Results(
            np.empty((kernels.ROWS, count)),
            np.zeros(self._replica.running_limit(batch_size) + 1, int),
            np.zeros(count // replicas + 2, int) if chosen[0] == kernels.LEAST_LOADED else _NONE,
        )
        steps = kernels.play_fleet(
            self._engine, self._arrays(requests, seed), chosen, min(replicas, count), results
        )
        return Outcome(
            workload=self._replica.workload,
            requests=requests,
            counted=requests.counted,
            results=results,
            chosen=chosen if replicas > 1 else None,
            tokens_per_step=tokens / steps,
            has_reasoning=self._has_reasoning,
        )

    def _arrays(self, requests: Requests, seed: int) -> RequestArrays:
        inputs, outputs = requests.input_tokens, requests.output_tokens
        part = 0 if requests.parts is None else requests.parts
        cached, reasoning = _ZEROS[: len(inputs)], _NONE
        if self._has_cache:
            shares = self._cached_shares.take(part)
            if min(self._replica.hit_chances) < 1:
                misses = _evenly_spaced_draws(len(inputs), seed) >= self._hit_chances.take(part)
                shares = shares - misses * self._conversation_shares.take(part)
            cached = _share_of(inputs, shares)
        if self._has_reasoning:
            reasoning = _share_of(outputs, self._reasoning_shares.take(part))
        return RequestArrays(requests.at_ms, inputs, outputs, cached, reasoning)


@lru_cache(maxsize=4)
def _evenly_spaced_draws(count: int, seed: int) -> Floats:
    """Numbers from 0 to 1 in a random order, so that misses are as many as they should be, and bunch too."""
    return (np.random.default_rng((seed, 5)).permutation(count) + 0.5) / count


def _share_of(tokens: Ints, share: Floats) -> Ints:
    """It leaves a token: a wholly cached prompt still computes its last, and reasoning ends in an answer."""
    return np.minimum((tokens * share + 0.5).astype(np.int64), tokens - 1)


def _engine_of(replica: Replica) -> ReplicaSettings:
    """Every field gets one fixed type, because Numba would compile the kernels afresh for another."""
    costs, memory = replica.batching.step_costs, replica.kv_budget or _NO_KV_LIMIT
    return ReplicaSettings(
        scheduler=replica.batching.scheduler,
        base_ms=np.array(replica.batching.base_step_ms, dtype=float),
        per_decode_token_ms=float(costs.per_decode_token_ms),
        per_prompt_token_ms=float(costs.per_prompt_token_ms),
        per_context_token_ms=float(costs.per_context_token_ms),
        pool_prompt_token_ms=float(costs.pool_prefill_ms / replica.request.prompt_tokens),
        delay_ms=max(0.0, float(costs.delay_ms - costs.pool_prefill_ms)),
        max_batched_tokens=replica.profile.max_batched_tokens or _NO_TOKEN_LIMIT,
        max_wait_ms=replica.batching.max_wait_ms,
        kv_capacity=memory.capacity_tokens * (1 + 1e-9),
        kv_full=float(memory.full),
        kv_sliding=float(memory.sliding),
        kv_window=int(memory.window),
        kv_fixed=float(memory.fixed),
    )
