"""A run's percentiles and the spreads of its lengths.
They refine a point, so a bad one never costs the run."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from breakeven.capacity.profile import Percentiles, PointPercentiles
from breakeven.errors import InvalidError
from breakeven.readers.files.fields import Fields
from breakeven.values import MAX_CV

Tail = Mapping[int, float]
"""The milliseconds at each percentile that a file gives for one time."""

PERCENTILES = (50, 90, 95, 99)
_NAMES = {50: ("p50", "median"), 90: ("p90",), 95: ("p95",), 99: ("p99",)}
_MAX_MS = 1e9
_ROUNDING = 1.05
# A mean this many times the highest percentile means two units, not a long tail: seconds are 1,000 ms.
_MAX_MEAN_OVER_PERCENTILE = 200


def tail(statistic: Callable[[str], float | None], milliseconds: float = 1) -> Tail:
    """`statistic` takes a name such as `p99` or `median`, and gives a figure in units of `milliseconds`."""
    found: dict[int, float] = {}
    for percentile, names in _NAMES.items():
        for name in names:
            if figure := optional(statistic, name):  # Tools write 0 for what they did not measure.
                found.setdefault(percentile, figure * milliseconds)
    return found


def tail_at(report: Fields, *paths: str, milliseconds: float = 1) -> Tail:
    """The percentiles of a JSON report. In each path, `{}` stands for the name of a statistic."""
    return tail(lambda statistic: report.number(*(path.format(statistic) for path in paths)), milliseconds)


def optional(read: Callable[[str], float | None], name: str) -> float | None:
    """A figure that the run can do without, or None if it is unreadable."""
    with suppress(InvalidError):
        return read(name)
    return None


def spread(deviation: float | None, mean: float | None) -> float | None:
    """The standard deviation over the mean."""
    return min(deviation / mean, MAX_CV) if deviation is not None and deviation >= 0 and mean else None


def spread_of(lengths: object) -> float | None:
    """The spread of a list of each request's length. A request that failed is listed as 0."""
    if not isinstance(lengths, list):
        return None
    served = [each for each in lengths if type(each) is int and 0 < each < 10**9]
    return spread(statistics.pstdev(served), statistics.fmean(served)) if served else None


def credible_percentiles(
    tails: Mapping[str, Tail], means: Mapping[str, float | None]
) -> tuple[PointPercentiles | None, Sequence[str]]:
    """The percentiles that can be true, and the names of the times whose percentiles cannot."""
    kept = {name: times for name, times in tails.items() if times and _is_credible(times, means[name])}
    percentiles = {
        name: Percentiles(**{f"p{percentile}": ms for percentile, ms in times.items()})
        for name, times in kept.items()
    }
    dropped = [name for name, times in tails.items() if times and name not in kept]
    return (PointPercentiles(**percentiles) if kept else None), dropped


def _is_credible(times: Tail, mean: float | None) -> bool:
    """They must rise, and by Markov's inequality the p-th percentile is at most mean / (1 − p / 100)."""
    rising = [times[percentile] for percentile in sorted(times)]
    if rising != sorted(rising) or not 0 < rising[0] <= rising[-1] <= _MAX_MS:
        return False
    if mean is None:
        return True
    fits_mean = all(ms * (1 - percentile / 100) <= _ROUNDING * mean for percentile, ms in times.items())
    return fits_mean and mean <= _MAX_MEAN_OVER_PERCENTILE * rising[-1]
