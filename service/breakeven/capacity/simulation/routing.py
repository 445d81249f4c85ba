"""The balancers: what part of a fleet a run must hold, and which replica each request goes to.

Under random routing, a replica gets one request in N, and its gaps have a CV² of 1 + (arrival_cv² − 1) / N.
That is nearly Poisson in a large fleet. Round robin and least-loaded routing even out the load, so each
replica can serve more as the fleet grows. Past the largest fleet that is simulated, each replica is taken
to serve the same rate, which is cautious.
"""

from abc import ABC, abstractmethod

import numpy as np

from breakeven.arrays import Ints
from breakeven.capacity.simulation.kernels import LEAST_LOADED
from breakeven.capacity.simulation.sampling import RunLength
from breakeven.capacity.simulation.traffic import Requests, Traffic
from breakeven.values import MAX_REPLICAS, Routing

_MOST_IN_FLIGHT = 2048
_FEWEST_BALANCED = 4
"""A run under a least-loaded balancer holds no more replicas than keep this many requests in flight, down to
four. Batches that large already run close to capacity, and more replicas could only shorten their tails."""


class Balancer(ABC):
    largest_fleet: int
    """A larger fleet is taken to serve at each replica what this one does."""
    evens_the_load: bool
    """If so, a replica's safe rate rises with the size of the fleet, whatever the arrivals."""

    def chance_of_same_replica(self, replicas: int) -> float:
        """That a conversation's request goes where its last one did."""
        return 1 / replicas

    def fleet_to_simulate(self, traffic: Traffic, replicas: int, batch: int) -> int:
        """The fleet that stands for this one, when its replicas typically run this batch."""
        return min(replicas, self.largest_fleet)

    def replicas_in_a_run(self, replicas: int) -> int:
        """When routing ignores their state, the replicas are all alike, and one stands for the fleet."""
        return 1

    def requests(
        self, traffic: Traffic, rate: float, replicas: int, length: RunLength, *, rough: bool
    ) -> Requests:
        """What the replicas in a run receive, at `rate` a second each."""
        return traffic.at_replica(rate, replicas, length, rough=rough, in_turn=self.evens_the_load)

    @abstractmethod
    def assign(self, count: int, replicas: int, seed: int) -> Ints:
        """The replica of each of a whole fleet's requests, or `LEAST_LOADED` if only the run can tell.

        Replicas that get no request are not numbered, so every number is under `count`.
        """


class RandomBalancer(Balancer):
    largest_fleet = MAX_REPLICAS
    evens_the_load = False

    def fleet_to_simulate(self, traffic: Traffic, replicas: int, batch: int) -> int:
        return 1 if traffic.is_poisson else replicas

    def assign(self, count: int, replicas: int, seed: int) -> Ints:
        chosen = np.random.default_rng(seed).integers(replicas, size=count)
        return chosen if replicas <= count else np.unique(chosen, return_inverse=True)[1]


class StickyBalancer(RandomBalancer):
    """Each conversation stays on a replica that was picked at random, so requests queue as they do then."""

    def chance_of_same_replica(self, replicas: int) -> float:
        return 1


class RoundRobinBalancer(Balancer):
    largest_fleet = 256
    evens_the_load = True

    def assign(self, count: int, replicas: int, seed: int) -> Ints:
        return np.arange(count) % replicas


class LeastLoadedBalancer(Balancer):
    """It picks the replica with the fewest requests running or waiting, and then the lowest index."""

    largest_fleet = 64
    evens_the_load = True

    def fleet_to_simulate(self, traffic: Traffic, replicas: int, batch: int) -> int:
        affordable = 1 << max(_FEWEST_BALANCED, _MOST_IN_FLIGHT // batch).bit_length() - 1
        return min(replicas, self.largest_fleet, affordable)

    def replicas_in_a_run(self, replicas: int) -> int:
        return replicas

    def requests(
        self, traffic: Traffic, rate: float, replicas: int, length: RunLength, *, rough: bool
    ) -> Requests:
        return traffic.at_replica(rate * replicas, 1, length, rough=rough)

    def assign(self, count: int, replicas: int, seed: int) -> Ints:
        return np.full(count, LEAST_LOADED)


BALANCERS: dict[Routing, Balancer] = {
    "random": RandomBalancer(),
    "sticky": StickyBalancer(),
    "round_robin": RoundRobinBalancer(),
    "least_loaded": LeastLoadedBalancer(),
}
