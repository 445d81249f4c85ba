"""Where the gaps between arrivals and the lengths of requests come from. Every sample has a mean of 1.

A simulation that a user asks for draws them at random. Estimates and recommendations use a typical sample
in place of a random one, which gives the same precision from about a tenth of the requests.

Equal questions get equal answers. Over 16 typical samples, the standard deviation of the safe rate
at p95 was 0.9% with varied lengths. With fixed lengths it was 0.4% to 0.7%, over 24 samples of five SLOs,
where random samples three times as long gave 0.8% to 1.1%.
"""

import math
import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple, Protocol

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from scipy.special import gammaincinv, ndtr, ndtri

from breakeven.arrays import Floats, Ints

Quantity = Literal["gaps", "inputs", "outputs", "parts"]

_NORMAL_SCORES = np.linspace(-5, 5, 401)
"""The points at which quantiles are computed. The others are interpolated, which is far quicker."""

_LONGEST_BALANCED = 65_536
"""A longer run is precise enough without balancing."""

_BALANCING_PASSES = 12
"""Going from 4 passes to 12 cut the noise in a safe rate from 0.5% to 0.35%."""

_BALANCING_WORK = 200_000
"""A longer sample needs fewer passes, and this bound on requests × passes keeps it to about 0.1 s."""

_FEWEST_WINDOWS = 40
"""A sample must hold this many separate windows of a width before their sums say much of a distribution."""

_THINNED_SAMPLE = 32_768
"""Shorter runs all take their gaps from one sample of this size, so that they agree with one another."""

_CACHED_VALUES = 1_500_000
"""Most questions draw the same few samples, above all Poisson gaps. This keeps 12 MB of them."""

_GOLDEN_RATIO, _SILVER_RATIO = (math.sqrt(5) - 1) / 2, math.sqrt(2) - 1
"""The multiples of these irrational numbers cover the unit square most evenly."""


class RunLength(NamedTuple):
    """The requests of a run.
    Those before and after the measured ones only keep the engine as busy as usual."""

    measured: int
    lead_in: int

    @property
    def counted(self) -> slice:
        return slice(self.lead_in, self.lead_in + self.measured)

    @property
    def total(self) -> int:
        return self.lead_in + self.measured + self.lead_in // 2


class Sampler(Protocol):
    """Equal samplers give equal samples, so what they draw can be kept for other questions."""

    @property
    def seed(self) -> int: ...

    def gamma(self, quantity: Quantity, shape: float, length: RunLength, only: Ints | None = None) -> Floats:
        """A value for each request of a run, or for only those at these places in it."""

    def thinned_gaps(self, cv: float, replicas: int, length: RunLength) -> Floats:
        """The gaps at one replica, when gamma arrivals each pick one of the replicas at random."""


@dataclass(frozen=True)
class RandomSampler:
    seed: int

    def gamma(self, quantity: Quantity, shape: float, length: RunLength, only: Ints | None = None) -> Floats:
        stream = {"gaps": 0, "inputs": 1, "outputs": 2, "parts": 4}[quantity]
        drawn = np.random.default_rng((self.seed, stream)).standard_gamma(shape, length.total) / shape
        return drawn if only is None else drawn[only]

    def thinned_gaps(self, cv: float, replicas: int, length: RunLength) -> Floats:
        """Each is the sum of a geometric number of the fleet's gaps, so CV² = 1 + (cv² − 1) / replicas."""
        summed = np.random.default_rng((self.seed, 3)).geometric(1 / replicas, length.total)
        if not cv:
            return summed / replicas
        return np.random.default_rng((self.seed, 0)).standard_gamma(summed / cv**2) * (cv**2 / replicas)


@dataclass(frozen=True)
class TypicalSampler:
    """Evenly spaced quantiles, in an order that bunches them as much as a very long random sample does.

    The requests around the measured ones come from the other end of the sample, as if it were a ring.
    """

    seed: int = 0

    def gamma(self, quantity: Quantity, shape: float, length: RunLength, only: Ints | None = None) -> Floats:
        if only is None:
            return _typical_gamma(self.seed, quantity, shape, length)
        ranks = _ranks(self.seed, length.measured)[quantity].take(only - length.lead_in, mode="wrap")
        return _gamma_at(shape, _slice_scores(length.measured).take(ranks))

    def thinned_gaps(self, cv: float, replicas: int, length: RunLength) -> Floats:
        """These have no formula for their quantiles, so a sorted random sample stands in."""
        table = _thinned_table(self.seed, cv, replicas, max(length.measured, _THINNED_SAMPLE))
        rising = np.interp(_slice_scores(length.measured), _NORMAL_SCORES, table)
        return _arranged(self.seed, rising, "gaps", length)


@cached(LRUCache(_CACHED_VALUES, np.size), lock=threading.Lock())
def _typical_gamma(seed: int, quantity: Quantity, shape: float, length: RunLength) -> Floats:
    sample = _arranged(seed, _gamma_quantiles(shape, length.measured), quantity, length)
    sample.flags.writeable = False
    return sample


def _arranged(seed: int, rising: Floats, quantity: Quantity, length: RunLength) -> Floats:
    ring = rising.take(_ranks(seed, length.measured)[quantity])
    return np.concatenate([ring[len(ring) - length.lead_in :], ring, ring[: length.lead_in // 2]])


def _gamma_quantiles(shape: float, count: int) -> Floats:
    """The middle of each of `count` equally likely slices of a gamma distribution, in rising order."""
    return np.interp(_slice_scores(count), _NORMAL_SCORES, _gamma_table(shape))


def _gamma_at(shape: float, scores: Floats) -> Floats:
    """The quantiles at normal scores in any order, for which `np.interp` would search the table each time."""
    table, (lowest, second) = _gamma_table(shape), _NORMAL_SCORES[:2]
    places = np.clip((scores - lowest) / (second - lowest), 0, len(table) - 1)
    below = places.astype(np.int64)
    return np.asarray(table[below] + (places - below) * np.diff(table, append=table[-1])[below])


@lru_cache(maxsize=1024)
def _thinned_table(seed: int, cv: float, replicas: int, count: int) -> Floats:
    rising = np.sort(RandomSampler(seed).thinned_gaps(cv, replicas, RunLength(count, 0)))
    return np.asarray(np.interp(_NORMAL_SCORES, _slice_scores(count), rising))


@lru_cache(maxsize=256)
def _gamma_table(shape: float) -> Floats:
    return np.asarray(gammaincinv(shape, ndtr(_NORMAL_SCORES)) / shape)


@lru_cache(maxsize=32)
def _slice_scores(count: int) -> Floats:
    return np.asarray(ndtri((np.arange(count) + 0.5) / count))


@lru_cache(maxsize=32)
def _ranks(seed: int, count: int) -> dict[Quantity, NDArray[np.int32]]:
    """Each request's rank in each quantity.
    Its two lengths lie on a lattice, which covers all pairs evenly."""
    generator = np.random.default_rng(seed)
    gaps, outputs = generator.permutation(count), generator.permutation(count)
    parts = _ranks_of(outputs.astype(float) * _SILVER_RATIO % 1)
    if count <= _LONGEST_BALANCED:
        gaps = _ranks_of(_balanced(_gamma_quantiles(1, count)[gaps]))
    ranks: dict[Quantity, Ints] = {
        "gaps": gaps,
        "inputs": _ranks_of(outputs.astype(float) * _GOLDEN_RATIO % 1),
        "outputs": outputs,
        "parts": parts,
    }
    return {quantity: each.astype(np.int32) for quantity, each in ranks.items()}  # They are kept for long.


def _balanced(gaps: Floats) -> Floats:
    """Stretch exponential gaps until their sums over windows of each width have the exact distribution.

    How many requests run at once depends on how many arrived within the last latency. Most of the noise
    in a run is luck in those counts, and this removes it at every time scale.
    """
    count = len(gaps)
    widths = [
        *(2**power for power in reversed(range(3, (count // _FEWEST_WINDOWS).bit_length()))),
        6,
        4,
        3,
        2,
        1,
    ]
    exact_sums = {width: width * _gamma_quantiles(width, count) for width in widths}
    for width in widths * min(_BALANCING_PASSES, _BALANCING_WORK // count):
        sums = _window_sums(gaps, width)
        stretches = exact_sums[width][_ranks_of(sums)] / sums
        gaps = gaps * np.roll(_window_sums(stretches, width), width - 1) / width
    return gaps


def _window_sums(values: Floats, width: int) -> Floats:
    """The sum of the `width` values that start at each place of a ring."""
    totals: Floats = np.cumsum(np.concatenate([[0], values, values[: width - 1]]))
    return totals[width:] - totals[:-width]


def _ranks_of(values: Floats) -> Ints:
    return ranks_from(np.argsort(values))


def ranks_from(order: Ints) -> Ints:
    """The place of each item, given the items in their order."""
    ranks = np.empty(len(order), dtype=np.int64)
    ranks[order] = np.arange(len(order))
    return ranks
