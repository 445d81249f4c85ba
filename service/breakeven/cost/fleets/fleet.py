"""What every kind of fleet must say: what it uses and costs at any multiple of today's volume.

Bills, charts, projections and break-even all ask the same fleet, so they cannot disagree. Fleets
work in floats over many scales at once. Only their usage goes into a bill, which is in Decimal.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.cost.comparison import Option
from breakeven.cost.fleets.demand import Demand
from breakeven.cost.fleets.pool import TODAY
from breakeven.cost.fleets.servers import Servers
from breakeven.cost.fleets.terms import FleetTerms
from breakeven.cost.option import CostSegments, Factor
from breakeven.values import HOURS_PER_WEEK, Notice

_VAST_GROUPS = 1e11
"""In a fleet of this many groups, rounding up to whole ones is lost in the noise."""
_ALMOST_ZERO = 1e-40
"""A segment that starts at no traffic is priced at this share of its end, where a first server runs."""


class Conditions(NamedTuple):
    """Multiples of today's prices, and of the safe rates. A scale is the volume over `throughput`."""

    hardware: Factor = 1.0
    hosted: Factor = 1.0
    throughput: Factor = 1.0


AS_GIVEN = Conditions()


class RentedPeak(NamedTuple):
    """What a month takes of `peak_hardware`, for each scale."""

    server_hours: Floats
    starts: Floats
    busy_hours: Floats
    servers: Floats
    """In the hour that rents most."""


class FleetUsage(NamedTuple):
    """What a month takes, for each scale."""

    server_hours: Floats
    starts: Floats
    busy_hours: Floats
    """The load, counted in server-hours at the safe load."""
    sent: Floats
    """By workload: the scale of its traffic that goes to the hosted option."""
    rented: RentedPeak | None = None


class CostBounds(NamedTuple):
    """At every scale, cost − slope × scale lies between floor and ceiling."""

    slope: float
    floor: float
    ceiling: float
    straight_from: float = np.inf
    """From this scale on, cost − slope × scale is constant."""


@dataclass
class Fleet(ABC):
    """One way to run the servers that the pools need."""

    stops_servers: ClassVar[bool] = False
    """It gives servers back when it has no work for them, and pays for the time that each takes to start."""

    sleeps: ClassVar[bool] = False
    """It pays for idle time after each request, so its cost depends on the volume as well as the load."""

    demand: Demand
    terms: FleetTerms
    servers: Servers
    peak_servers: Servers | None
    hosted_costs: Floats
    """By workload: the monthly cost of sending all of today's traffic away. Empty without `overflow_to`."""

    def __post_init__(self) -> None:
        self.group = self.servers.group
        kinds = filter(None, (self.servers, self.peak_servers))
        on_spare_servers = max(kind.group.replicas_on(self.terms.spare_servers) for kind in kinds)
        self.spares = self.terms.spare_replicas + on_spare_servers
        """The replicas that do no work. A blend can lose its spare servers of either kind."""
        self.sends_away = len(self.hosted_costs) > 0

    @abstractmethod
    def usage(self, scale: Floats, groups: Floats, at: Conditions = AS_GIVEN) -> FleetUsage:
        """What a month takes, with this many groups of `servers` in the busiest hour."""

    @abstractmethod
    def segments(self, low: float, high: float) -> CostSegments:
        """The cost between two scales."""

    @abstractmethod
    def segments_work(self, low: float, high: float) -> tuple[float, float]:
        """About how many segments lie between two scales, and the array cells that each takes."""

    def segments_are_coarse(self, low: float, high: float) -> bool:
        """Whether they smooth over steps in the cost that are too many to list."""
        return False

    @property
    def replicas_between_steps(self) -> int:
        """The cost can jump only once in this many replicas."""
        return 1

    @property
    def cells_per_scale(self) -> float:
        """The array cells that the cost at one scale takes."""
        return self.demand.cells

    @cached_property
    def least_scale(self) -> float:
        """Below this scale, servers that are run in this way cannot serve. It may be infinite."""
        return np.inf if any(self.reasons()) else 0

    def reasons(self) -> Iterator[Notice]:
        """Why servers that are run in this way cannot serve the workloads."""
        return iter(())

    def described(self, option: Option) -> Option:
        """Add what only this kind of fleet has to say."""
        return option

    def hours_to_finish(self, groups: Floats, scale: Floats = TODAY) -> float | None:
        """How long these groups take, from their start, over work that has an end."""
        return None

    def groups(self, scale: Floats, at: Conditions = AS_GIVEN) -> Floats:
        """The groups of `servers` to run in the busiest hour."""
        return self.groups_for(self.demand.replicas(scale))

    def costs(self, scale: Floats, at: Conditions = AS_GIVEN) -> Floats:
        scale, groups = np.broadcast_arrays(scale, self.groups(scale, at))
        return self.cost_of(self.usage(scale, groups, at), at)

    def cost_of(self, usage: FleetUsage, at: Conditions = AS_GIVEN, paid: Factor | None = None) -> Floats:
        """`paid` is the factor on the price of `servers`, if they were not taken on at the market's."""
        factor = at.hardware if paid is None else paid
        cost = self.servers.cost(usage.server_hours, usage.starts, usage.busy_hours, factor)
        return cost + self.hosted_costs @ usage.sent * at.hosted if self.sends_away else cost

    def utilization(self, usage: FleetUsage) -> float:
        """The mean load over the safe load of the servers that are paid for."""
        return float(usage.busy_hours[0] / usage.server_hours[0]) if usage.server_hours[0] else 0

    def working_places(self, groups: Floats, usage: FleetUsage) -> int:
        """The replicas that it can run in the busiest hour, beside the spares."""
        return int(self.room(groups)[0])

    def most_sent_by_hour(self, groups: Floats) -> Floats:
        """By workload and hour of the week, the largest share of today's peak that may be sent away.

        To be cautious, a pool counts on only those of these groups' replicas that no other pool wants.
        """
        demand = self.demand
        peaks = [np.resize(pool.peak_rates, HOURS_PER_WEEK) for pool in demand.pools]
        wanted = np.zeros((len(peaks), HOURS_PER_WEEK))
        for index in demand.immediate:
            wanted[index] = demand.pools[index].safe_rates.replicas_for(peaks[index])
        assured = np.maximum(self.room(groups) - wanted.sum(axis=0) + wanted, 0)
        shares = np.zeros((len(demand.mix.workloads), HOURS_PER_WEEK))
        for pool, peak, replicas in zip(demand.pools, peaks, assured, strict=True):
            excess = np.maximum(peak - pool.safe_rates.served_by(replicas), 0)
            shares[pool.members] = np.divide(excess, peak, out=excess, where=peak > 0)
        return shares

    def steps_near_today(self, count: int) -> Floats:
        """Up to `count` scales on each side of today's at which the cost jumps by a whole server."""
        return np.empty(0)

    def groups_for(self, replicas: Floats) -> Floats:
        return np.ceil((replicas + self.spares) / self.group.replicas)

    def room(self, groups: Floats) -> Floats:
        """The replicas that these groups hold, beside the spares."""
        return groups * self.group.replicas - self.spares

    @cached_property
    def scale_per_group(self) -> float:
        """The volume that fills one more group at the peak, in a large fleet."""
        busiest = max(float(pool.rates.max()) / pool.large_fleet_rate for pool in self.demand.pools)
        vast = _VAST_GROUPS * self.group.replicas / busiest
        return vast * self.group.replicas / float(self.demand.replicas(np.array([vast]))[0])

    def cost_bounds(self) -> CostBounds:
        """Bound the cost by that of fractional replicas at a large fleet's safe rates, plus what differs.

        Each pool rounds up by less than a replica, and their sum by less than a group. Rounding can
        also add or save starts, at most in every other hour. Unless deferred work fills it, the hour
        that saves a start is paid for. A small pool may also need more or fewer replicas than a large
        fleet's safe rate implies, and each of those can move an hour, a busy hour and a start.
        """
        hour, start, busy = self.servers.monthly_prices
        rounding = (len(self.demand.pools) + self.group.replicas - 1) / self.group.replicas
        added_starts = start * (rounding / 2 + bool(self.demand.deferred))
        saved_starts = added_starts if self.demand.deferred else max(start - hour, 0) * rounding / 2
        spares = hour * self.spares / self.group.replicas
        fewer, more = (replicas / self.group.replicas for replicas in self.demand.curvature())
        moved_starts = start * (fewer + more)
        return CostBounds(
            self._slope(),
            floor=spares - saved_starts - moved_starts - fewer * (hour + busy),
            ceiling=spares + added_starts + moved_starts + (rounding + more) * (hour + busy),
        )

    @property
    def _vast_scale(self) -> float:
        return _VAST_GROUPS * self.scale_per_group * (1 + self.spares)

    def _slope(self) -> float:
        """The cost of today's volume, at the cost per request of a vast fleet."""
        return float(self.costs(np.array([self._vast_scale]))[0]) / self._vast_scale

    def _bends(self, low: float, high: float) -> Floats:
        """The scales at which curved safe rates bend the cost, through energy or through deferred work."""
        bills_energy = self.servers.monthly_prices[2] > 0
        bends = np.concatenate([[], *(p.bends for p in self.demand.pools if bills_energy or p.wait_hours)])
        return bends[(bends > low) & (bends < high)]

    def _serving_all(self, scale: Floats, server_hours: Floats, starts: Floats) -> FleetUsage:
        """The usage of a fleet that sends nothing away."""
        busy_hours = self.group.server_hours(self.demand.busy_replicas(scale))
        return FleetUsage(
            server_hours, starts, busy_hours, np.zeros((len(self.demand.mix.workloads), len(scale)))
        )


def just_above(start: Floats, end: Floats) -> Floats:
    """The first scale of each segment that is clear of the segment before it."""
    return np.minimum(np.where(start > 0, start * (1 + 2 * ROUNDING_NOISE), end * _ALMOST_ZERO), end)


def cut(low: float, high: float, *edges: Floats) -> tuple[Floats, Floats]:
    """Cut a range into starts and ends. Edges within a few times the rounding noise count as one."""
    inner = np.concatenate(edges)
    cuts = np.sort(np.concatenate([[low, high], inner[(inner > low) & (inner < high)]]))
    cuts = cuts[np.append(True, cuts[1:] > cuts[:-1] * (1 + 4 * ROUNDING_NOISE))]
    return cuts[:-1], cuts[1:]
