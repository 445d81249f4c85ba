"""A fleet that starts for one job, and stops when the job is done."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from breakeven.arrays import Floats
from breakeven.codes import Code
from breakeven.cost.fleets.fixed import FixedFleet
from breakeven.cost.fleets.fleet import AS_GIVEN, Conditions, CostBounds, FleetUsage
from breakeven.cost.fleets.pool import TODAY
from breakeven.values import HOURS_PER_MONTH, Notice


class JobFleet(FixedFleet):
    """A scale is a multiple of the job's size, and a month holds one run of it.

    It needs the replicas of a fixed fleet for the rate that finishes the job in time. Every place on their
    servers then works, apart from the spares, so the job may end before its deadline.
    """

    stops_servers = True

    def __post_init__(self) -> None:
        super().__post_init__()
        [pool] = self.demand.sized
        self._start_hours = float(self.terms.scale_up_minutes) / 60
        self._working_hours = (pool.workload.deadline_hours or 0) - self._start_hours
        if self._working_hours > 0:
            job = replace(pool.workload, deadline_hours=self._working_hours)
            self.demand = self.demand.of([dataclasses.replace(pool, workload=job)])

    def reasons(self) -> Iterator[Notice]:
        if self._working_hours <= 0:
            detail = (
                f"The servers take {self.terms.scale_up_minutes:f} minutes to start, which leaves no time "
                "before the deadline. Shorten the start-up, or move the deadline."
            )
            yield Notice(code=Code.DEADLINE_MISSED, detail=detail, field="scale_up_minutes")

    def groups(self, scale: Floats, at: Conditions = AS_GIVEN) -> Floats:
        return self.groups_for(np.maximum(self.demand.replicas(scale), 1))

    def usage(self, scale: Floats, groups: Floats, at: Conditions = AS_GIVEN) -> FleetUsage:
        hours, servers = self._hours_at_work(scale, groups), groups * self.group.servers
        busy_hours = hours * self.group.server_hours(self.room(groups)) / HOURS_PER_MONTH
        nothing_sent = np.zeros((1, len(scale)))
        if self.servers.are_paid_by_the_hour:
            return FleetUsage(servers * hours, servers, busy_hours, nothing_sent)
        return FleetUsage(servers * HOURS_PER_MONTH, np.zeros_like(servers), busy_hours, nothing_sent)

    def cost_bounds(self) -> CostBounds:
        """No group costs more than one that works up to the deadline, which each does in a vast job."""
        slope = self._slope()
        per_replica = slope * self.scale_per_group / self.group.replicas
        fewer, more = self.demand.curvature()
        floor = -fewer * per_replica if fewer else 0
        return CostBounds(slope, floor, ceiling=(more + self.spares + self.group.replicas) * per_replica)

    def hours_to_finish(self, groups: Floats, scale: Floats = TODAY) -> float:
        hours = self._start_hours + float(self._hours_at_work(scale, groups)[0])
        return float(f"{hours:.9g}")

    def _hours_at_work(self, scale: Floats, groups: Floats) -> Floats:
        """Hours = requests / (3600 × the requests a second that the fleet safely serves)."""
        [pool] = self.demand.pools
        return self._working_hours * pool.sizing_rate * scale / pool.safe_rates.served_by(self.room(groups))
