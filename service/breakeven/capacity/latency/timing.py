"""What every kind of curve tells the formulas for capacity and the simulator."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.profile import Basis
from breakeven.values import Notice


@dataclass(frozen=True)
class StepCosts:
    """The time of one engine step, in ms:

        base_ms[running requests] + per_decode_token_ms × requests decoding
        + per_prompt_token_ms × prompt tokens computed + per_context_token_ms × tokens already cached

    The two delays hold up their own request only: `first_token_delay_ms` shifts its first token and
    its finish, and so does `overhead_ms`, which is reported apart from prefill.
    """

    base_ms: Floats
    per_decode_token_ms: float = 0
    per_prompt_token_ms: float = 0
    per_context_token_ms: float = 0
    first_token_delay_ms: float = 0
    overhead_ms: float = 0
    pool_prefill_ms: float = 0
    """The part of the first token's delay that a separate prefill pool spends on a prompt, one at a time."""

    @property
    def delay_ms(self) -> float:
        return self.first_token_delay_ms + self.overhead_ms


def batch_sizes_up_to(batch_size: int) -> Floats:
    """The index of `StepCosts.base_ms`. An empty engine takes no step, so entry 0 repeats entry 1."""
    return np.maximum(1.0, np.arange(batch_size + 1))


class Timing(Protocol):
    """A profile's speed at one pair of mean lengths. `n` counts running requests, so no queue is included."""

    @property
    def warnings(self) -> tuple[Notice, ...]: ...

    @property
    def measured_up_to(self) -> int | None:
        """The most running requests that the measurements cover; None for a formula."""

    @property
    def plateau(self) -> int | None:
        """Where the measurements show that the engine runs no more requests at once, if they do."""

    @property
    def measured_output_cv(self) -> float:
        """The spread in the answers' lengths that the times already include."""

    def latency_ms(self, n: Floats) -> Floats:
        """Mean latency with n requests always running; for static batching, the time of a batch of n."""

    def ttft_ms(self, n: Floats) -> Floats:
        """The part of `latency_ms` that a fixed-concurrency benchmark would read before the first token."""

    def decode_ms(self, n: Floats) -> Floats:
        """The rest of it: TPOT × (output tokens − 1)."""

    def step_costs(self, batch_size: int) -> StepCosts:
        """Steps that reproduce `latency_ms` up to `batch_size`; `base_ms` has batch_size + 1 entries."""

    def basis(self, n: float) -> Basis: ...

    def relative_error(self, n: float) -> float | None:
        """The half-width of a 90% band on latency; None where it cannot be told."""
