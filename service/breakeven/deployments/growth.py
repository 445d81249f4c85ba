"""The day on which a growing peak reaches the headroom."""

import math
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.deployments.history import ObservedDay

_FEWEST_DAYS, _MOST_DAYS = 5, 90
_WHOLE_DAY = 0.75
"""A day that was seen for less than this share of the usual hours may have missed its peak."""
_USUAL_PEAK = 0.15
"""A peak further than this from the trend, in logs, is a weekend's or a spike."""
_LEAST_T = 4
"""A slope counts as a trend at this many standard errors. Days are not independent, so 2 would be too few."""
_LEAST_GROWTH = 0.02
_FURTHEST_DAYS = 3 * 365


def runs_out_on(days: Sequence[ObservedDay], headroom: float) -> date | None:
    """By a straight line through the daily peaks, or through their logarithms if that fits them better.

    It is None with no rising trend, or more than three years ahead. A trend that is already past the
    headroom gives the last observed day.
    """
    days = [each for each in days[-_MOST_DAYS:] if each.peak_rate]
    if len(days) < _FEWEST_DAYS or not headroom:
        return None
    last, usual_seconds = days[-1].day, np.median([each.sums.seconds for each in days])
    whole = [each for each in days if each.sums.seconds >= _WHOLE_DAY * usual_seconds]
    x, peaks = np.array([((each.day - last).days, each.peak_rate) for each in whole], dtype=float).T
    usual = _are_usual(x, np.log(peaks))
    x, peaks = x[usual], peaks[usual]
    if len(x) < _FEWEST_DAYS:
        return None
    slope, level = np.polyfit(x, peaks, 1)
    misses = peaks - (level + slope * x)
    slope_error = math.sqrt(misses @ misses / (len(x) - 2) / (len(x) * x.var()))
    if slope < _LEAST_T * slope_error or slope * np.ptp(x) < _LEAST_GROWTH * peaks.mean():
        return None
    ahead = (headroom - level) / slope
    log_slope, log_level = np.polyfit(x, np.log(peaks), 1)
    log_misses = peaks - np.exp(log_level + log_slope * x)
    if log_slope > 0 and log_misses @ log_misses < misses @ misses:
        ahead = (math.log(headroom) - log_level) / log_slope
    return last + timedelta(max(0, math.ceil(round(ahead, 6)))) if ahead <= _FURTHEST_DAYS else None


def _are_usual(x: Floats, log_peaks: Floats) -> NDArray[np.bool_]:
    """Which peaks lie near a line that weekends and spikes do not tilt: Siegel's, of repeated medians."""
    others = ~np.eye(len(x), dtype=bool)
    slopes = (log_peaks[:, None] - log_peaks)[others] / (x[:, None] - x)[others]
    levels = log_peaks - x * np.median(np.median(slopes.reshape(len(x), -1), axis=1))
    return np.asarray(np.abs(levels - np.median(levels)) <= _USUAL_PEAK)
