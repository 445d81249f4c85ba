"""What a question allows of its answer, apart from the number of replicas."""

from dataclasses import dataclass

from breakeven.values import Routing

DEFAULT_MAX_UTILIZATION = 0.9


@dataclass(frozen=True, kw_only=True)
class Constraints:
    max_utilization: float = DEFAULT_MAX_UTILIZATION
    max_wait_ms: float | None = None
    routing: Routing | None = None
    extrapolate: bool = False
    batch_sizes: tuple[int, ...] | None = None
