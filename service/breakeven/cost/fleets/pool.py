"""What the traffic asks of one pool of replicas, at any multiple of today's volume, called a scale."""

from collections.abc import Sequence

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.safe_rates import SafeRates
from breakeven.capacity.workload import Workload
from breakeven.cost.fleets.sized import Member
from breakeven.values import HOURS_PER_WEEK

TODAY = np.ones(1)
"""The scale of the volume as given."""


class PoolDemand:
    """Every need is read from the pool's `SafeRates`. Hourly arrays have a column for each scale."""

    def __init__(
        self,
        workload: Workload,
        safe_rates: SafeRates,
        period: int = HOURS_PER_WEEK,
        members: Sequence[Member] = (),
    ) -> None:
        self.safe_rates, self.peak_factor = safe_rates, workload.peak_factor
        self.members = [member.index for member in members]
        self._member_rates = np.array([member.hourly_rates[:period] for member in members])
        self.sizing_rate = workload.peak_rate
        self.rates: Floats = np.resize(workload.volume.working_rates, period)
        """The mean requests a second in each hour that the work runs, at today's volume."""
        self.peak_rates = self.rates * workload.peak_factor
        self.mean_rate = workload.mean_rate
        self.wait_hours = workload.volume.wait_hours
        self.is_curved = len(safe_rates.fleet_sizes) > 1
        """Whether a replica's safe rate depends on the size of the pool."""
        self.large_fleet_rate = safe_rates.per_replica[-1]

    def hourly_replicas(self, scale: Floats) -> Floats:
        """The fewest replicas that safely serve rate × peak_factor in each hour."""
        return self.safe_rates.replicas_for(np.outer(self.peak_rates, scale))

    def replicas_used(self, scale: Floats) -> Floats:
        """The replicas that it fills by itself when it is busiest, as a fraction."""
        return self.safe_rates.replicas_used_by(self.sizing_rate * scale)

    def busy_replicas(self, scale: Floats) -> Floats:
        """The mean load, counted in replicas at their safe load.

        An hour's load is the replicas that its peak fills, over `peak_factor`. Deferred work runs at the
        rate per replica of the pool that it would need by itself.
        """
        if self.wait_hours or not self.is_curved:
            return self.replicas_used(scale) * (self.mean_rate / self.sizing_rate)
        at_peak: Floats = self.safe_rates.replicas_used_by(np.outer(self.peak_rates, scale)).mean(axis=0)
        return at_peak / self.peak_factor

    def scales_sent(self, excess: Floats) -> Floats:
        """By member: the scale of its traffic that goes away, when these hourly peak rates do."""
        return self._scale_per_rate @ excess

    def sending_prices(self, hosted_costs: Floats) -> Floats:
        """By hour: what it adds to the month's bill to send away one request a second of the peak rate."""
        return hosted_costs[self.members] @ self._scale_per_rate

    @cached_property
    def _scale_per_rate(self) -> Floats:
        """By member and hour. Every member loses the same share of its traffic in that hour."""
        shares = self._member_rates / self._member_rates.sum(axis=1, keepdims=True)
        per_rate: Floats = np.divide(
            shares, self.peak_rates, out=np.zeros_like(shares), where=self.peak_rates > 0
        )
        return per_rate

    @cached_property
    def distinct_rates(self) -> Floats:
        """The rates that it is sized for at today's volume, each once and in rising order."""
        rates = np.array([self.sizing_rate]) if self.wait_hours else np.unique(self.peak_rates)
        return rates[rates > 0]

    @cached_property
    def bends(self) -> Floats:
        """The scales at which its need, before rounding up, changes slope."""
        corners = self.safe_rates.served_by(self.safe_rates.fleet_sizes if self.is_curved else ())
        with np.errstate(over="ignore"):
            return np.divide.outer(corners, self.distinct_rates).ravel()

    def steps(self, low: float, high: float, first: int, every: int) -> Floats:
        """The scales from low to high at which some hour fills exactly first + k × every replicas."""
        rates, used_by = self.distinct_rates, self.safe_rates.replicas_used_by
        lowest_k = np.ceil((used_by(low * rates) - first) / every)
        highest_k = np.floor((used_by(high * rates) - first) / every)
        counts = np.maximum(highest_k - lowest_k + 1, 0).astype(np.int64)
        k = np.arange(counts.sum()) + np.repeat(lowest_k - (np.cumsum(counts) - counts), counts)
        return self.safe_rates.served_by(first + k * every) / np.repeat(rates, counts)

    def curvature(self) -> tuple[float, float]:
        """The most replicas by which its need lies below, and above, rate / `large_fleet_rate`."""
        sizes = np.array(self.safe_rates.fleet_sizes)
        excess = sizes * (1 - np.array(self.safe_rates.per_replica) / self.large_fleet_rate)
        return float(-excess.min()), float(excess.max())
