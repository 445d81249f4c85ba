"""A fleet that pays for each hour's servers, and for the time that each takes to start."""

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.cost.fleets.demand import left_over
from breakeven.cost.fleets.fleet import AS_GIVEN, Conditions, Fleet, FleetUsage, cut, just_above
from breakeven.cost.option import CostSegments
from breakeven.values import HOURS_PER_MONTH, HOURS_PER_WEEK


class AutoscaledFleet(Fleet):
    """Deferred work takes the free places on the servers that the immediate pools need.

    The rest of it runs on servers that are started for it, filled with replicas, and stopped when it is done.
    """

    stops_servers = True

    def groups(self, scale: Floats, at: Conditions = AS_GIVEN) -> Floats:
        def busiest(scale: Floats) -> Floats:
            hourly, done = self._hourly_groups(scale)
            return self.most_groups(hourly, scale, done)

        return self.demand.in_chunks(busiest, scale)

    def costs(self, scale: Floats, at: Conditions = AS_GIVEN) -> Floats:
        """Each hour has its own groups, so those of the busiest hour need not be found."""
        return self.cost_of(self.usage(scale, np.empty(0), at), at)

    def usage(self, scale: Floats, groups: Floats, at: Conditions = AS_GIVEN) -> FleetUsage:
        return self._usage(scale, *self._immediate_usage(scale))

    def most_groups(self, hourly: Floats, scale: Floats, done: Floats) -> Floats:
        """The groups in the busiest hour: these hourly ones, and those for the deferred work not done."""
        if self.demand.deferred:
            added = np.outer(self._deferred_shape, self._added_groups(scale, done))
            hourly = hourly + np.ceil(added * (1 - ROUNDING_NOISE))
        most: Floats = hourly.max(axis=0)
        return most

    def hours_and_starts(
        self, scale: Floats, mean_groups: Floats, starts: Floats, done: Floats
    ) -> tuple[Floats, Floats]:
        """A month's server-hours and starts: for these groups, and for the deferred work not done."""
        added, server_hours = self._added_groups(scale, done), HOURS_PER_MONTH * self.group.servers
        added_starts = added * mean_rise(self._deferred_shape) + (added > 0) * self._deferred_runs_per_hour
        return (mean_groups + added) * server_hours, (starts + added_starts) * server_hours

    def segments(self, low: float, high: float) -> CostSegments:
        steps = self.demand.steps(low, high, -self.spares, self.replicas_between_steps)
        start, end = cut(low, high, steps, self._bends(low, high))
        immediate = self._immediate_usage((start + end) / 2)
        if self.demand.deferred:
            # The cost also bends where the deferred work outgrows the free places.
            bend = np.clip(immediate[2], start, end)
            start, end, immediate = np.append(start, bend), np.append(bend, end), np.tile(immediate, 2)
        start_cost = self.cost_of(self._usage(just_above(start, end), *immediate))
        return CostSegments(start, end, start_cost, self.cost_of(self._usage(end, *immediate)))

    def segments_work(self, low: float, high: float) -> tuple[float, float]:
        count = self.demand.step_count(low, high, self.replicas_between_steps) + len(self._bends(low, high))
        # With curved safe rates, the load at both ends of a segment is also found hour by hour.
        return count + 1, self.demand.cells * (3 if self.demand.is_curved else 1)

    @property
    def replicas_between_steps(self) -> int:
        """With one pool, only the replica that opens a group changes the cost."""
        return self.group.replicas if len(self.demand.pools) == 1 else 1

    def _hourly_groups(self, scale: Floats) -> tuple[Floats, Floats]:
        """The groups that the immediate pools take, and the scale of deferred work that fits beside them."""
        replicas = self.demand.immediate_replicas(scale)
        hourly = self.groups_for(replicas)
        if not self.demand.deferred:
            return hourly, scale
        return hourly, self.demand.deferred_scale(self.room(hourly) - replicas)

    def _immediate_usage(self, scale: Floats) -> Floats:
        """Three rows: the mean groups, the groups started in an hour, and the deferred scale that is done."""

        def rows(scale: Floats) -> Floats:
            hourly, done = self._hourly_groups(scale)
            return np.array([hourly.mean(axis=0), mean_rise(hourly), done])

        return self.demand.in_chunks(rows, scale)

    def _usage(self, scale: Floats, mean_groups: Floats, starts: Floats, done: Floats) -> FleetUsage:
        return self._serving_all(scale, *self.hours_and_starts(scale, mean_groups, starts, done))

    def _added_groups(self, scale: Floats, done: Floats) -> Floats:
        """The mean groups that run only for the deferred work that found no free place."""
        if (work := self.demand.deferred_work) is None:
            return np.zeros_like(scale)
        replicas = work.busy_replicas(scale) - work.busy_replicas(done)
        return np.where(left_over(scale, done) > 0, replicas / self.group.replicas, 0)

    @cached_property
    def _deferred_shape(self) -> Floats:
        """Deferred work by hour, over its mean, when each hour's arrivals are spread up to their deadline."""
        period = self.demand.period
        shape = np.zeros(period)
        for pool in (self.demand.pools[index] for index in self.demand.deferred):
            hours = min(pool.wait_hours + 1, period)
            spread = np.convolve(np.tile(pool.rates / pool.large_fleet_rate, 2), np.ones(hours) / hours)
            shape += spread[period : 2 * period]
        return shape / shape.mean() if self.demand.deferred else shape

    @cached_property
    def _deferred_runs_per_hour(self) -> float:
        """How often a server must start for deferred work, however little of it there is."""
        if (work := self.demand.deferred_work) is None:
            return 0
        wait_hours = min(pool.wait_hours for pool in work.pools)
        arrivals = np.resize(np.sum([pool.rates for pool in work.pools], axis=0), HOURS_PER_WEEK)
        runs, covered_to = 0, 0
        for hour in np.flatnonzero(arrivals).tolist():
            if hour >= covered_to:
                runs, covered_to = runs + 1, hour + wait_hours
        return runs / HOURS_PER_WEEK


def mean_rise(hourly: Floats) -> Floats:
    """The mean increase from one hour to the next. Around the period, that is half of the mean change."""
    rise: Floats = (np.abs(np.diff(hourly, axis=0)).sum(axis=0) + np.abs(hourly[0] - hourly[-1])) / 2
    return rise / len(hourly)
