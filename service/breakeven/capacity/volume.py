"""How much work a workload is, and when it arrives: as steady traffic, or all at once as a job."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from breakeven.values import HOURS_PER_MONTH, HOURS_PER_WEEK

Period = Literal["month", "job"]


class Volume(Protocol):
    """All that differs between steady traffic and a job. Rates are in requests a second."""

    @property
    def period(self) -> Period:
        """What one bill covers."""

    @property
    def is_offline(self) -> bool:
        """Whether nobody is waiting for each answer."""

    @property
    def share_of_month(self) -> float:
        """The part of a month in which the work is sent."""

    @property
    def working_rates(self) -> tuple[float, ...]:
        """The mean rate in each of the week's 168 hours, while the work is being sent."""

    @property
    def peak_rate(self) -> float:
        """The rate to size a fleet for."""

    @property
    def wait_hours(self) -> int:
        """The whole hours that an hour's requests may wait for idle replicas."""

    @property
    def ends_sooner_if_faster(self) -> bool:
        """Whether every gain in throughput saves server-hours, even one too small to save a replica."""

    def hours_to_finish(self, served_rate: Callable[[], float]) -> float | None:
        """None for work that never ends. The rate may take a search, so it is asked for only if needed."""


@dataclass(frozen=True)
class SteadyTraffic:
    """Requests that keep coming, in a pattern that repeats every week."""

    working_rates: tuple[float, ...]
    mean_rate: float
    pattern_hours: int
    """The length of the pattern as it was given: an hour, a day or a week."""
    peak_factor: float
    is_offline: bool
    deadline_hours: float | None

    period: Period = "month"
    share_of_month: float = 1
    ends_sooner_if_faster: bool = False

    @property
    def wait_hours(self) -> int:
        """Waiting for more than a week gains nothing, since weeks repeat."""
        return min(int(self.deadline_hours or 0), HOURS_PER_WEEK) if self.is_offline else 0

    @cached_property
    def peak_rate(self) -> float:
        """The rate of the busiest hour, times `peak_factor`.

        Offline work may wait for the whole hours of its deadline. It then needs the lowest steady rate that
        finishes every run of hours in time: the most, over runs, of work / (hours in the run + deadline).
        """
        rates, deadline = self.working_rates, int(self.deadline_hours or 0)
        if not self.wait_hours:
            return max(rates) * self.peak_factor
        starts = np.arange(self.pattern_hours)
        total = np.cumsum((0, *rates, *rates))
        work = (total[starts[:, None] + starts + 1] - total[starts, None]).max(axis=0)
        return max(self.mean_rate, float((work / (starts + 1 + deadline)).max()))

    def hours_to_finish(self, served_rate: Callable[[], float]) -> None:
        return None


@dataclass(frozen=True)
class Job:
    """Requests that are all there at the start, and are sent at the even pace that meets the deadline."""

    requests: float
    deadline_hours: float

    period: Period = "job"
    is_offline: bool = True
    wait_hours: int = 0
    ends_sooner_if_faster: bool = True

    @property
    def share_of_month(self) -> float:
        return self.deadline_hours / HOURS_PER_MONTH

    @property
    def working_rates(self) -> tuple[float, ...]:
        return (self.peak_rate,) * HOURS_PER_WEEK

    @property
    def peak_rate(self) -> float:
        return self.requests / (3600 * self.deadline_hours)

    def hours_to_finish(self, served_rate: Callable[[], float]) -> float:
        return self.requests / served_rate() / 3600
