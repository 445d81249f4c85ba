"""The loads that a profile's runs are known to have held in memory at once."""

from dataclasses import dataclass

from breakeven.capacity.profile import MeasuredCurve, Point, Profile


@dataclass(frozen=True)
class ReachedLoad:
    decoding: float
    """The mean number of requests that were past their first token, and so not in a queue."""
    input_tokens: float
    """Without the cached part, which requests may have shared."""
    output_tokens: float


def reached_loads(profile: Profile) -> list[ReachedLoad]:
    """One for each run that tells its queue from its batch."""
    points = profile.curve.points if isinstance(profile.curve, MeasuredCurve) else ()
    return [
        ReachedLoad(decoding, point.input_tokens - point.cache_read_tokens, point.output_tokens)
        for point in points
        if (decoding := _decoding(point)) >= 1
    ]


def _decoding(point: Point) -> float:
    """Little's law: the requests that finish in a ms × the ms that each spends decoding. 0 if unknown.

    An offered rate does not count, since the server may not have kept up with it.
    """
    steps = point.request_shape.decode_steps
    if not steps:
        return 0
    if point.tpot_ms is not None:
        decode_ms = point.tpot_ms * steps
    elif point.latency_ms is not None and point.ttft_ms is not None:
        decode_ms = point.latency_ms - point.ttft_ms
    else:
        return 0
    latency_ms = point.latency_ms or (None if point.ttft_ms is None else point.ttft_ms + decode_ms)
    counts = []
    if point.concurrency and latency_ms and point.requests_per_s is None:
        counts.append(point.concurrency * min(1, decode_ms / latency_ms))
    if point.output_tokens_per_s:
        counts.append(point.output_tokens_per_s / 1000 / point.output_tokens * decode_ms)
    return min(*counts, point.concurrency or counts[0]) if counts else 0
