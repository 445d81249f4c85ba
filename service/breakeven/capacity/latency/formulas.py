"""Timings that come from a formula: a power law, or the terms of one engine step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.latency.request import MeanRequest
from breakeven.capacity.latency.timing import StepCosts, batch_sizes_up_to
from breakeven.capacity.profile import Basis, PowerLawCurve
from breakeven.values import Notice


class _Formula:
    """A formula has no measured range and no plateau."""

    measured_up_to = None
    plateau = None
    measured_output_cv = 0.0

    def basis(self, n: float) -> Basis:
        return "estimated"


@dataclass(frozen=True)
class PowerLawTiming(_Formula):
    """A step takes n^(1 − exponent) / single-request speed, whatever the prompt."""

    curve: PowerLawCurve
    output_tokens: float
    warnings: tuple[Notice, ...] = ()

    def latency_ms(self, n: Floats) -> Floats:
        return self.output_tokens * self._step_ms(n) + self.curve.overhead_ms

    def ttft_ms(self, n: Floats) -> Floats:
        return self._step_ms(n) + self.curve.overhead_ms

    def decode_ms(self, n: Floats) -> Floats:
        return (self.output_tokens - 1) * self._step_ms(n)

    def step_costs(self, batch_size: int) -> StepCosts:
        return StepCosts(self._step_ms(batch_sizes_up_to(batch_size)), overhead_ms=self.curve.overhead_ms)

    def relative_error(self, n: float) -> float | None:
        return None

    def _step_ms(self, n: Floats) -> Floats:
        return 1000 * n ** (1 - self.curve.exponent) / self.curve.single_request_tokens_per_s


@dataclass(frozen=True, kw_only=True)
class StepTiming(_Formula):
    """Latency = steps × base + n × work, in ms.

    While one request runs its steps, n requests' worth of tokens are computed and read, however their
    starts are staggered.
    """

    request: MeanRequest
    base_ms: Callable[[Floats], Floats]
    per_decode_token_ms: float
    per_prompt_token_ms: float
    per_context_token_ms: float
    first_token_delay_ms: float = 0
    pool_prefill_ms: float = 0
    error: float | None = None
    warnings: tuple[Notice, ...] = ()

    def latency_ms(self, n: Floats) -> Floats:
        work_ms = self._prefill_work_ms(n) + self._decode_work_ms
        return self.request.steps(n) * self.base_ms(n) + n * work_ms + self.first_token_delay_ms

    def ttft_ms(self, n: Floats) -> Floats:
        work_ms = self.request.work_before_first_token_ms(n, self._prefill_work_ms(n), self._decode_work_ms)
        return self.request.prefill_steps(n) * self.base_ms(n) + work_ms + self.first_token_delay_ms

    def decode_ms(self, n: Floats) -> Floats:
        return np.maximum(0, self.latency_ms(n) - self.ttft_ms(n))

    def step_costs(self, batch_size: int) -> StepCosts:
        return StepCosts(
            self.base_ms(batch_sizes_up_to(batch_size)),
            per_decode_token_ms=self.per_decode_token_ms,
            per_prompt_token_ms=self.per_prompt_token_ms,
            per_context_token_ms=self.per_context_token_ms,
            first_token_delay_ms=self.first_token_delay_ms,
            pool_prefill_ms=self.pool_prefill_ms,
        )

    def relative_error(self, n: float) -> float | None:
        return self.error

    def _prefill_work_ms(self, n: Floats) -> Floats:
        return (
            self.per_prompt_token_ms * self.request.prompt_tokens
            + self.per_context_token_ms * self.request.prefill_context_tokens(n)
        )

    @property
    def _decode_work_ms(self) -> float:
        return (
            self.per_decode_token_ms * self.request.decode_steps
            + self.per_context_token_ms * self.request.decode_context_tokens
        )
