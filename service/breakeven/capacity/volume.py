"""How much work a workload is, and when it arrives: as steady traffic, or all at once as a job."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from breakeven.values import HOURS_PER_MONTH, HOURS_PER_WEEK


class Volume:
    """All that differs between steady traffic and a job. Rates are in requests a second."""

    period: Literal["month", "job"]
    """What one bill covers."""
    is_offline: bool
    """Whether nobody is waiting for each answer."""
    working_rates: tuple[float, ...]
    """The mean rate in each of the week's 168 hours, while the work is being sent."""
    peak_rate: float
    """The rate to size a fleet for."""
    share_of_month: float = 1
    """The part of a month in which the work is sent."""
    wait_hours: int = 0
    """The whole hours that an hour's requests may wait for idle replicas."""
    ends_sooner_if_faster: bool = False
    """Whether every gain in throughput saves server-hours, even one too small to save a replica."""

    def hours_to_finish(self, served_rate: Callable[[], float]) -> float | None:
        """None for work that never ends. The rate may take a search, so it is asked for only if needed."""
        return None


class SteadyTraffic(Volume):
    """Requests that keep coming, at hourly rates that repeat: the same in every hour, day or week."""

    period = "month"

    def __init__(
        self, rates: tuple[float, ...], peak_factor: float, deadline_hours: float | None, *, is_offline: bool
    ) -> None:
        """The peak rate is that of the busiest hour, times `peak_factor`.

        Offline work may wait for the whole hours of its deadline. It then needs the lowest steady rate that
        finishes every run of hours in time: the most, over runs, of work / (hours in the run + deadline).
        """
        self.working_rates, self.is_offline = rates * (HOURS_PER_WEEK // len(rates)), is_offline
        self.peak_rate = max(rates) * peak_factor
        if is_offline and (deadline := int(deadline_hours or 0)):
            self.wait_hours = min(deadline, HOURS_PER_WEEK)  # Weeks repeat, so a longer wait gains nothing.
            starts, total = np.arange(len(rates)), np.cumsum((0, *rates, *rates))
            work = (total[starts[:, None] + starts + 1] - total[starts, None]).max(axis=0)
            self.peak_rate = max(float(np.mean(rates)), float((work / (starts + 1 + deadline)).max()))


class Job(Volume):
    """Requests that are all there at the start, and are sent at the even pace that meets the deadline."""

    period = "job"
    is_offline = True
    ends_sooner_if_faster = True

    def __init__(self, requests: float, deadline_hours: float) -> None:
        self._requests = requests
        self.peak_rate = requests / (3600 * deadline_hours)
        self.working_rates = (self.peak_rate,) * HOURS_PER_WEEK
        self.share_of_month = deadline_hours / HOURS_PER_MONTH

    def hours_to_finish(self, served_rate: Callable[[], float]) -> float:
        return self._requests / served_rate() / 3600
