"""What a histogram's buckets tell. They are too coarse for percentiles, so means come from sums instead."""

import math
from collections.abc import Mapping
from itertools import accumulate, pairwise

Buckets = Mapping[float, float]
"""The requests at or under each edge. The last edge is infinity."""

_OPEN_BUCKET_RATIO = 2.2
"""The first and the last bucket have one edge. They are taken to be as wide as those of a 1-2-5 series."""


def spread(buckets: Buckets) -> float | None:
    """The standard deviation over the mean, with each request at the geometric middle of its bucket.

    Grouping adds h² / 12 to the variance of the logarithm, for buckets that are h wide in logarithms. That is
    taken out again, by Sheppard's correction.
    """
    edges, below = _cumulative(buckets)
    if len(edges) < 2 or not below[-1]:
        return None
    bounds = [edges[0] / _OPEN_BUCKET_RATIO, *edges[:-1], edges[-2] * _OPEN_BUCKET_RATIO]
    mean = square = grouping = 0.0
    for (low, high), (before, count) in zip(pairwise(bounds), pairwise([0, *below]), strict=True):
        share = (count - before) / below[-1]
        mean += share * math.sqrt(low * high)
        square += share * low * high
        grouping += share * math.log(high / low) ** 2 / 12
    return math.sqrt(max(0, square / mean**2 / math.exp(grouping) - 1))


def share_above(buckets: Buckets, limit: float) -> tuple[float, float] | None:
    """The least and the most of the requests that can have been over the limit."""
    edges, below = _cumulative(buckets)
    if not edges or not below[-1]:
        return None
    pairs = list(zip(edges, below, strict=True))
    surely_within = max((count for edge, count in pairs if edge <= limit), default=0)
    perhaps_within = min(count for edge, count in pairs if edge >= limit)
    return 1 - perhaps_within / below[-1], 1 - surely_within / below[-1]


def _cumulative(buckets: Buckets) -> tuple[list[float], list[float]]:
    """Replicas of two releases may have different edges, so the summed counts are made to rise."""
    edges = sorted(edge for edge in buckets if edge > 0) if math.inf in buckets else []
    return edges, list(accumulate((buckets[edge] for edge in edges), max))
