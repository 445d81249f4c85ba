"""What fleets of each size safely serve. It is all that the cost model knows of capacity."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.profile import Basis
from breakeven.values import Notice

ROUNDING_NOISE = 1e-9
"""A need this little above a whole number of replicas is rounding error, and takes no further replica."""


@dataclass(frozen=True)
class SafeRates:
    """The requests a second that a fleet serves within its SLO, as a rising function of its replicas.

    A few sizes of fleet are known. The fleet's rate is a straight line between two of them, and outside
    them each replica serves what it does in the nearest one.
    """

    fleet_sizes: tuple[int, ...]
    per_replica: tuple[float, ...]
    """The safe rate of one replica in each of those fleets."""

    @classmethod
    def constant(cls, requests_per_s: float) -> "SafeRates":
        """Each replica serves this rate, however many there are."""
        return cls((1,), (requests_per_s,))

    def served_by(self, replicas: ArrayLike) -> Floats:
        """The requests a second that this many replicas serve together."""
        sizes, rates = self._corners
        return _extended(np.asarray(replicas, dtype=float), sizes, rates)

    def replicas_used_by(self, requests_per_s: ArrayLike) -> Floats:
        """The inverse of `served_by`: the replicas that this rate fills, as a fraction."""
        sizes, rates = self._corners
        return _extended(np.asarray(requests_per_s, dtype=float), rates, sizes)

    def replicas_for(self, requests_per_s: ArrayLike) -> Floats:
        """The fewest whole replicas that serve this rate. No traffic needs none."""
        return np.ceil(self.replicas_used_by(requests_per_s) * (1 - ROUNDING_NOISE))

    @cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        sizes = np.array((0, *self.fleet_sizes), dtype=float)
        return sizes, sizes * (0, *self.per_replica)


@dataclass(frozen=True, kw_only=True)
class PoolCapacity:
    """What one profile can do for one workload, whatever its hardware costs.

    When nothing works there are `reasons`, and neither safe rates nor a batch size.
    """

    safe_rates: SafeRates | None
    batch_size: int | None
    """The recommended size at today's peak."""
    basis: Basis
    relative_error: float | None
    batch_size_at_safe_rate: int | None = None
    """The size that a replica needs at its whole safe rate, which may be more than today's peak gives it."""
    safe_rates_at_batch_size: SafeRates | None = None
    """What fleets near today's serve if the batch size stays as it is, which is their headroom."""
    cache_hit_shares: tuple[float | None, ...] = ()
    """For each part of the workload, at today's peak."""
    cache_hit_shares_at_safe_rate: tuple[float | None, ...] = ()
    holds_at_any_volume: bool = True
    """False when another volume of traffic may need other replicas than `safe_rates` gives."""
    reasons: tuple[Notice, ...] = ()
    warnings: tuple[Notice, ...] = ()


def replicas_for(requests_per_s: float, safe_rate: float) -> int:
    """The replicas for some traffic, when each serves one safe rate: ⌈rate / safe rate⌉."""
    return max(1, math.ceil(requests_per_s / safe_rate * (1 - ROUNDING_NOISE)))


def _extended(x: Floats, corners_x: Floats, corners_y: Floats) -> Floats:
    """Interpolate between the corners, and stay in proportion to the last one beyond it."""
    in_proportion: Floats = x * (corners_y[-1] / corners_x[-1])
    if len(corners_x) == 2:
        return in_proportion
    return np.where(x < corners_x[-1], np.interp(x, corners_x, corners_y), in_proportion)
