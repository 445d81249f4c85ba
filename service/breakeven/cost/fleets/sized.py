"""The pools of replicas that serve a comparison's workloads, as the capacity model sized them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from breakeven.capacity.estimates import Estimate, Latencies
from breakeven.capacity.safe_rates import PoolCapacity
from breakeven.capacity.workload import Workload
from breakeven.cost.option import WorkloadMix
from breakeven.values import Notice


@dataclass(frozen=True)
class Member:
    """One of the workloads that a pool serves."""

    index: int
    """Its place among the comparison's workloads."""
    workload: Workload
    """As the option's model would serve it."""
    hourly_rates: tuple[float, ...]
    load_share: float = 1


@dataclass(frozen=True)
class SizedPool:
    """Replicas that run with one batch size, for one workload or for several that share them."""

    workload: Workload
    """The traffic that the safe rates count. For a shared pool, it stands for all the members together."""
    capacity: PoolCapacity
    members: tuple[Member, ...]
    at_peak: Callable[[], Estimate]
    """Simulates its latencies in the busiest hour, for the kinds of fleet that need them."""
    latencies: Callable[[int, float, int], Sequence[Latencies | None]]
    """Simulates each member's latencies, given the batch size, one replica's rate and the replicas."""

    def about(self, mix: WorkloadMix, notices: Iterable[Notice]) -> list[Notice]:
        """Say which workload these notices are about, unless they are about several."""
        return mix.about(self.members[0].index, notices) if len(self.members) == 1 else list(notices)


def reasons_of(mix: WorkloadMix, pools: Sequence[SizedPool]) -> list[Notice]:
    return [reason for pool in pools for reason in pool.about(mix, pool.capacity.reasons)]


def warnings_of(mix: WorkloadMix, pools: Sequence[SizedPool]) -> list[Notice]:
    """A warning that every pool has is given once, and the others name their workload."""
    common = set.intersection(*(set(pool.capacity.warnings) for pool in pools))
    warnings = [warning for warning in pools[0].capacity.warnings if warning in common]
    for pool in pools:
        warnings += pool.about(mix, (each for each in pool.capacity.warnings if each not in common))
    return warnings
