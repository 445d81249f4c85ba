"""The distribution of a prompt's or an answer's length, from its mean, its spread and its bound."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc, gammaincc, gammainccinv

from breakeven.arrays import Floats

_STEADY_CV = 1e-6
"""A spread below this is rounding error."""

_LEAST_BOUNDED_SHAPE = 0.05
"""With this shape nearly every length is one token or the bound, which is the most spread that a
bound allows."""

_LARGEST_LOG_SCALE = 700


@dataclass(frozen=True)
class Lengths:
    """One token plus a gamma, cut off at `most`. With no `shape`, every length is the mean."""

    mean: float
    cv: float = 0
    shape: float | None = None
    scale: float = 0
    most: float = math.inf

    def exceeded_by(self, shares: ArrayLike) -> Floats:
        """The lengths that only these shares of requests exceed."""
        if self.shape is None:
            return np.full(np.shape(shares), float(self.mean))
        return np.asarray(np.minimum(self.most, 1 + gammainccinv(self.shape, shares) * self.scale))

    def share_above(self, length: float) -> float:
        return float(self.shares_above(np.asarray(length)))

    def shares_above(self, lengths: Floats) -> Floats:
        if self.shape is None:
            return np.where(self.mean > lengths, 1.0, 0.0)
        return np.where(
            lengths >= self.most, 0, gammaincc(self.shape, np.maximum(0, lengths - 1) / self.scale)
        )


@lru_cache(maxsize=256)
def lengths_with(mean: float, cv: float, most: int | None = None) -> Lengths:
    """Lengths that have this mean and spread after the cut, as a log of capped answers would show them."""
    mean = max(1, mean)
    if cv < _STEADY_CV or mean == 1 or (most is not None and most <= mean * (1 + _STEADY_CV)):
        return Lengths(mean)
    shape = ((mean - 1) / (mean * cv)) ** 2
    unbounded = Lengths(mean, cv, shape, (mean - 1) / shape)
    if most is None or unbounded.share_above(most) < 1e-9:
        return unbounded

    def cut_cv(shape: float) -> float:
        square = _cut_moment(2, shape, _scale_for_mean(shape, mean - 1, most - 1), most - 1)
        return math.sqrt(max(0, square - (mean - 1) ** 2)) / mean

    if shape <= _LEAST_BOUNDED_SHAPE or cut_cv(_LEAST_BOUNDED_SHAPE) <= cv:
        shape = _LEAST_BOUNDED_SHAPE
    elif cut_cv(shape) < cv:
        shape = math.exp(
            _root(lambda log: cut_cv(math.exp(log)) - cv, math.log(_LEAST_BOUNDED_SHAPE), math.log(shape))
        )
    return Lengths(mean, cut_cv(shape), shape, _scale_for_mean(shape, mean - 1, most - 1), most)


def _cut_moment(order: int, shape: float, scale: float, bound: float) -> float:
    """E[min(X, bound)^order] for a gamma X, and an order of 1 or 2."""
    within = float(gammainc(shape + order, bound / scale))
    moment = within and math.exp(
        order * math.log(scale) + math.log(shape * (shape + 1) ** (order - 1) * within)
    )
    return moment + bound**order * float(gammaincc(shape, bound / scale))


def _scale_for_mean(shape: float, mean: float, bound: float) -> float:
    def excess(log_scale: float) -> float:
        return _cut_moment(1, shape, math.exp(log_scale), bound) - mean

    return math.exp(_root(excess, math.log(mean / shape) - 1, _LARGEST_LOG_SCALE))


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    """SciPy's solvers add 17 MB to a worker and only bounded lengths need one, so it is loaded here."""
    from scipy.optimize import brentq

    return float(brentq(function, low, high))
