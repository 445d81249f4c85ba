"""The two kinds of batching: the loop that plays each, and the formulas for a batch that is always full."""

import math
from abc import ABC, abstractmethod

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.estimates import RuleOfThumb
from breakeven.capacity.latency.request import MeanRequest
from breakeven.capacity.latency.timing import StepCosts, Timing, batch_sizes_up_to
from breakeven.capacity.simulation.kernels import CONTINUOUS, STATIC
from breakeven.capacity.simulation.traffic import Traffic

_RARE_PROMPT_SHARE = 0.01
"""If fewer prompts than this are split into chunks, the chunks' cost is left out."""


class Batching(ABC):
    """The arrays have one entry for each batch size from 1 to `most_running`."""

    scheduler: int
    delay_holds_a_slot: bool

    def __init__(
        self,
        request: MeanRequest,
        timing: Timing,
        traffic: Traffic,
        most_running: int,
        max_wait_ms: float | None,
    ) -> None:
        self._request, self._timing, self._traffic = request, timing, traffic
        self._n: Floats = np.arange(1.0, most_running + 1)
        self.max_wait_ms = math.inf if max_wait_ms is None else float(max_wait_ms)

    @cached_property
    def step_costs(self) -> StepCosts:
        return self._timing.step_costs(len(self._n))

    @cached_property
    def base_step_ms(self) -> Floats:
        """What the simulator takes for `StepCosts.base_ms`."""
        return self.step_costs.base_ms

    @cached_property
    def full_latency_ms(self) -> Floats:
        """The mean latency in a full batch: that at the mean lengths, plus what their spread adds."""
        traffic, chunk_tokens = self._traffic, self._request.max_batched_tokens
        latency_ms = self._timing.latency_ms(self._n) + self._uneven_answers_ms()
        if chunk_tokens and traffic.longest_input(_RARE_PROMPT_SHARE) > chunk_tokens:
            # Each chunk reads those before it, which makes I² / (2 × chunk) tokens.
            latency_ms += self._reading_ms((traffic.input_cv * traffic.input_tokens) ** 2 / 2 / chunk_tokens)
        return latency_ms

    @cached_property
    def capacities(self) -> Floats:
        """Requests a second, by Little's law, and no more than a prefill pool computes."""
        return 1000 / np.maximum(self.full_latency_ms / self._n, self.step_costs.pool_prefill_ms)

    @cached_property
    def full_tpot_ms(self) -> Floats | None:
        """The mean TPOT, with other requests' prefills included. Answers of one token have none."""
        return self._full_tpot_ms() if self._request.decode_steps > 0 else None

    @cached_property
    def best_capacities(self) -> Floats:
        """The highest capacity of any size up to each."""
        return np.maximum.accumulate(self.capacities)

    def typical_batch(self, batch_size: int, rate: float) -> int:
        """About how many requests run at once: the fewest that keep up with the rate."""
        return min(batch_size, int(self.best_capacities.searchsorted(rate)) + 1)

    def rule_of_thumb(self, batch_size: int, rate: float) -> RuleOfThumb | None:
        """The usual hand formulas, if this kind of batching has any."""
        return None

    @abstractmethod
    def fewest_to_start(self, batch_size: int) -> int:
        """The requests that an idle engine waits for before it starts, unless `max_wait_ms` passes first."""

    @abstractmethod
    def stall_ms(self, input_tokens: float) -> float:
        """How long a prompt of this length, computed in one step, holds up the answers that are running."""

    @abstractmethod
    def requests_per_turnover(self, batch: int) -> int:
        """The requests that make one independent sample of how a batch of this size behaves."""

    @abstractmethod
    def _uneven_answers_ms(self) -> Floats: ...

    @abstractmethod
    def _full_tpot_ms(self) -> Floats: ...

    def _reading_ms(self, context_tokens: Floats | float) -> Floats:
        """The time that a batch takes to read this many more cached tokens for each of its requests."""
        return self._n * self.step_costs.per_context_token_ms * context_tokens


class ContinuousBatching(Batching):
    scheduler = CONTINUOUS
    delay_holds_a_slot = False

    @cached_property
    def base_step_ms(self) -> Floats:
        """A benchmark's concurrency counts requests that are only delayed, so its steps had fewer running.

        With n in flight, a request runs beside (n − 1) × (1 − delay / latency) others. This solves for n.
        """
        base_ms, delay_ms = self.step_costs.base_ms, self.step_costs.first_token_delay_ms
        if self._timing.measured_up_to is None:
            return base_ms
        running = batch_sizes_up_to(len(self._n))
        if measured_reads := self._measured_spread_tokens():
            reading_ms = running * self.step_costs.per_context_token_ms * measured_reads
            base_ms = np.maximum(base_ms / 2, base_ms - reading_ms / self._request.steps(running))
        loaded_ms = latency_ms = self._timing.latency_ms(running)
        for _ in range(3):
            in_flight = 1 + (running - 1) / (1 - delay_ms / loaded_ms)
            loaded_ms = np.maximum(latency_ms, self._timing.latency_ms(in_flight))
        return base_ms + (loaded_ms - latency_ms) / self._request.steps(running)

    def fewest_to_start(self, batch_size: int) -> int:
        return 1

    def stall_ms(self, input_tokens: float) -> float:
        request = self._request
        computed_tokens = input_tokens * request.prompt_tokens / request.input_tokens
        return self.step_costs.per_prompt_token_ms * computed_tokens if request.decode_steps else 0

    def requests_per_turnover(self, batch: int) -> int:
        return batch

    def _uneven_answers_ms(self) -> Floats:
        """KV reads grow with I × O + O² / 2, so spread adds Cov(I, O) + Var(O) / 2 tokens a request."""
        traffic = self._traffic
        extra_tokens = traffic.covariance + (traffic.output_cv * traffic.output_tokens) ** 2 / 2
        return self._reading_ms(extra_tokens - self._measured_spread_tokens())

    def _measured_spread_tokens(self) -> float:
        """The extra KV reads that the benchmark's own uneven answers caused, and its times already hold."""
        return (
            min(self._timing.measured_output_cv, self._traffic.output_cv) * self._traffic.output_tokens
        ) ** 2 / 2

    def _full_tpot_ms(self) -> Floats:
        request, costs = self._request, self.step_costs
        own_prefill_ms = costs.per_prompt_token_ms * request.prompt_tokens
        own_decode_ms = (
            costs.per_decode_token_ms * request.decode_steps
            + costs.per_context_token_ms * request.decode_context_tokens
        )
        shared_ms = self.full_latency_ms - costs.delay_ms - own_prefill_ms - own_decode_ms
        step_ms = np.maximum(shared_ms / request.steps(self._n), self.base_step_ms[1:].min())
        return np.asarray(step_ms + own_decode_ms / request.decode_steps)


class StaticBatching(Batching):
    scheduler = STATIC
    delay_holds_a_slot = True

    def typical_batch(self, batch_size: int, rate: float) -> int:
        """A batch also holds all that arrive within its window."""
        collected = 1 + rate * self.max_wait_ms / 1000
        return int(min(batch_size, max(collected, super().typical_batch(batch_size, rate))))

    def rule_of_thumb(self, batch_size: int, rate: float) -> RuleOfThumb:
        """Fill wait = B / (2λ), or the window if that is shorter; latency = fill wait + batch time."""
        fill_wait_ms = min(1000 * batch_size / (2 * rate), self.max_wait_ms)
        batch_time_ms = float(self.full_latency_ms[batch_size - 1])
        return RuleOfThumb(
            fill_wait_ms=fill_wait_ms, batch_time_ms=batch_time_ms, latency_ms=fill_wait_ms + batch_time_ms
        )

    def fewest_to_start(self, batch_size: int) -> int:
        return batch_size

    def stall_ms(self, input_tokens: float) -> float:
        return 0

    def requests_per_turnover(self, batch: int) -> int:
        """When lengths vary, one answer sets a whole batch's time, so it takes several batches."""
        return batch * (4 if self._traffic.output_cv else 1)

    def _uneven_answers_ms(self) -> Floats:
        """Every request is padded to the longest answer of its batch."""
        traffic = self._traffic
        if not traffic.output_cv:
            return np.zeros_like(self._n)
        longest, longest_squared = self._longest_answer()
        padding = longest - traffic.output_tokens
        # Decode reads (O − 1) × (I + O / 2 − 1) tokens, which is O × (I − 1.5) + O² / 2 and a constant.
        context = padding * (traffic.input_tokens - 1.5) + (longest_squared - traffic.output_tokens**2) / 2
        step_ms = self.base_step_ms[1:] + self._n * self.step_costs.per_decode_token_ms
        return padding * step_ms + self._reading_ms(context)

    def _full_tpot_ms(self) -> Floats:
        return self._timing.decode_ms(self._n) / self._request.decode_steps

    def _longest_answer(self) -> tuple[Floats, Floats]:
        """E[M] and E[M²] for the longest M of n answers, from P(M ≤ x) = F(x)ⁿ on a grid of x and n."""
        n, mean = self._n, self._traffic.output_tokens
        longer_shares = 1 / (1 + np.exp(-np.linspace(12, -24, 721)))
        lengths = self._traffic.longest_outputs(np.sqrt(longer_shares[:-1] * longer_shares[1:]))
        grid = np.unique(np.geomspace(1, n[-1], 64).round())
        weights = np.diff(np.exp(np.outer(grid, np.log1p(-longer_shares))), axis=1)
        weights /= weights.sum(axis=1, keepdims=True)
        means = np.maximum(mean, weights @ lengths)
        means[0] = mean
        squares = np.maximum(means**2, weights @ lengths**2)
        return np.interp(np.log(n), np.log(grid), means), np.interp(np.log(n), np.log(grid), squares)
