"""Keeps a fit within physics at lengths beyond the longest that were measured.

Runs on short requests say almost nothing about attention or KV reads, so a fit can carry them to long ones
too cheaply. From the edge of the measurements on, prefill and KV reads therefore grow by at least as many
milliseconds as the roofline's do.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.latency.formulas import StepTiming
from breakeven.capacity.latency.request import MeanRequest
from breakeven.capacity.latency.timing import StepCosts, Timing
from breakeven.capacity.profile import Basis
from breakeven.values import Notice


class Work(NamedTuple):
    """What one request costs an idle replica, in ms."""

    prefill_ms: float
    ttft_ms: float
    kv_read_ms: float
    """In one step, half way through its answer."""

    @classmethod
    def of(cls, timing: Timing, request: MeanRequest) -> "Work":
        costs = timing.step_costs(1)
        return cls(
            prefill_ms=costs.per_prompt_token_ms * request.prompt_tokens + costs.pool_prefill_ms,
            ttft_ms=float(timing.ttft_ms(np.ones(1))[0]),
            kv_read_ms=costs.per_context_token_ms * request.context_tokens,
        )

    def less(self, other: "Work") -> "Work":
        return Work(*(own - others for own, others in zip(self, other, strict=True)))


def shortfall(request: MeanRequest, edge: MeanRequest, missing: Work) -> StepTiming:
    """The steps that make up for the growth that a fit is `missing`, between the edge and this request."""
    prefill_ms = (
        max(0, missing.prefill_ms, missing.ttft_ms) if request.input_tokens > edge.input_tokens else 0
    )
    return StepTiming(
        request=request,
        base_ms=np.zeros_like,
        per_decode_token_ms=0,
        per_prompt_token_ms=prefill_ms / request.prompt_tokens,
        per_context_token_ms=max(0, missing.kv_read_ms) / request.context_tokens,
    )


@dataclass(frozen=True)
class SlowedTiming:
    """A fitted timing with further work in each step."""

    fitted: Timing
    added: StepTiming

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return self.fitted.warnings

    @property
    def measured_up_to(self) -> int | None:
        return self.fitted.measured_up_to

    @property
    def plateau(self) -> int | None:
        return self.fitted.plateau

    @property
    def measured_output_cv(self) -> float:
        return self.fitted.measured_output_cv

    def latency_ms(self, n: Floats) -> Floats:
        return self.fitted.latency_ms(n) + self.added.latency_ms(n)

    def ttft_ms(self, n: Floats) -> Floats:
        return self.latency_ms(n) - self.decode_ms(n)

    def decode_ms(self, n: Floats) -> Floats:
        """Clients past a plateau wait in the queue, so they add nothing to a step."""
        return self.fitted.decode_ms(n) + self.added.decode_ms(np.minimum(n, self.plateau or np.inf))

    def step_costs(self, batch_size: int) -> StepCosts:
        costs, added = self.fitted.step_costs(batch_size), self.added
        return replace(
            costs,
            per_prompt_token_ms=costs.per_prompt_token_ms + added.per_prompt_token_ms,
            per_context_token_ms=costs.per_context_token_ms + added.per_context_token_ms,
            first_token_delay_ms=costs.first_token_delay_ms + added.first_token_delay_ms,
            pool_prefill_ms=costs.pool_prefill_ms + added.pool_prefill_ms,
        )

    def basis(self, n: float) -> Basis:
        return self.fitted.basis(n)

    def relative_error(self, n: float) -> float | None:
        return self.fitted.relative_error(n)
