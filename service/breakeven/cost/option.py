"""What hosted and self-hosted options have in common while a comparison is computed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.workload import Workload
from breakeven.values import Notice

Factor = float | Floats
MonthlyCosts = Mapping[str, Decimal | None]
"""By the option's name. An option that cannot serve the workloads has None."""


@dataclass(frozen=True)
class WorkloadMix:
    """The workloads that every option must serve, and the day that prices them."""

    workloads: tuple[Workload, ...]
    names: tuple[str, ...]
    as_of: date
    is_part: bool = False
    """Whether the comparison has other workloads too."""

    @property
    def requests_per_s(self) -> float:
        return sum(workload.mean_rate for workload in self.workloads)

    @cached_property
    def peak_rates(self) -> Floats:
        """Requests a second, by workload and hour of the week, with `peak_factor`."""
        return np.array([np.array(w.hourly_rates) * w.peak_factor for w in self.workloads])

    def only(self, indexes: Sequence[int]) -> "WorkloadMix":
        return WorkloadMix(
            tuple(self.workloads[i] for i in indexes), tuple(self.names[i] for i in indexes), self.as_of
        )

    def about(self, index: int, notices: Iterable[Notice]) -> list[Notice]:
        """Say which workload these notices are about, when there are several."""
        prefix = f"For {self.names[index]}: " if self.is_part or len(self.names) > 1 else ""
        return [replace(notice, detail=prefix + notice.detail) for notice in notices]


@dataclass(frozen=True)
class Factors:
    """Multiples of the inputs as given. In `Plan.costs`, any of them may be an array."""

    volume: Factor = 1.0
    hosted_prices: Factor = 1.0
    hardware_prices: Factor = 1.0
    throughput: Factor = 1.0
    extra_costs: Factor = 1.0


class CostSegments(NamedTuple):
    """Straight lines of cost against scale. The cost at a scale is the lowest segment that covers it."""

    start: Floats
    end: Floats
    start_cost: Floats
    end_cost: Floats


def cheapest(costs: MonthlyCosts, incumbent: str | None = None) -> str | None:
    """The name with the lowest cost. A tie goes to the incumbent, or else to the first."""
    priced = {name: cost for name, cost in costs.items() if cost is not None}
    return min(priced, key=lambda name: (priced[name], name != incumbent), default=None)
