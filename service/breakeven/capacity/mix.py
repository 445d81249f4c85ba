"""Several workloads that run mixed on the same replicas, each with its own lengths and SLO."""

import math
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from breakeven.capacity.workload import LIMIT_NAMES, VOLUME_FIELDS, Slo, Workload
from breakeven.values import Record

_NOT_OF_A_REQUEST = {
    *(*Record.__struct_fields__, "team", "trace", "assumed", "cache_write_tokens", "cache_write_1h_tokens"),
    *(*VOLUME_FIELDS, "hourly_shape", "peak_factor", "deadline_hours"),
}
"""A workload's fields that do not change what one of its requests asks of a replica."""


class MixedWorkload(Workload, frozen=True, kw_only=True):
    """Its own fields are those of the traffic as a whole, and its SLO has the tightest of each limit."""

    parts: tuple[Workload, ...]
    """Each has its share of the requests as its `requests_per_s`."""


def mix_of(workloads: Sequence[Workload], requests_per_s: Sequence[float]) -> Workload:
    """The workloads at these steady rates. A trace counts by its means and spreads, and is not replayed."""
    rates: dict[Workload, float] = {}
    for workload, rate in zip(workloads, requests_per_s, strict=True):
        if rate > 0:
            rates[_requests_of(workload)] = rates.get(_requests_of(workload), 0) + rate
    total = math.fsum(rates.values())
    if len(rates) == 1:
        return replace(next(iter(rates)), requests_per_s=total)
    parts = tuple(replace(part, requests_per_s=float(f"{rate / total:.9g}")) for part, rate in rates.items())

    def mean(value: Callable[[Workload], float]) -> float:
        return float(f"{math.fsum(part.mean_rate * value(part) for part in parts):.8g}")

    def cv(length: Callable[[Workload], float], own_cv: Callable[[Workload], float]) -> float:
        square = mean(lambda part: length(part) ** 2 * (1 + own_cv(part) ** 2))
        return math.sqrt(max(0, square / mean(length) ** 2 - 1)) if mean(length) else 0

    input_tokens, output_tokens = mean(lambda part: part.input_tokens), mean(lambda part: part.output_tokens)
    return MixedWorkload(
        requests_per_s=total,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        input_tokens_cv=cv(lambda part: part.input_tokens, lambda part: part.input_tokens_cv),
        output_tokens_cv=cv(lambda part: part.output_tokens, lambda part: part.output_tokens_cv),
        # Over long windows, the variances of independent streams' counts add up.
        arrival_cv=round(math.sqrt(mean(lambda part: part.arrival_cv**2)), 6),
        cache_read_tokens=mean(lambda part: part.cache_read_tokens),
        shared_prefix_tokens=mean(lambda part: part.shared_prefix_tokens),
        reasoning_tokens=mean(lambda part: part.reasoning_tokens),
        kind="offline" if all(part.volume.is_offline for part in parts) else "interactive",
        slo=_tightest([part.slo for part in parts if part.slo]),
        parts=parts,
    )


def parts_of(workload: Workload) -> tuple[Workload, ...]:
    return workload.parts if isinstance(workload, MixedWorkload) else (workload,)


def place_in(mix: Workload, workload: Workload) -> int | None:
    """Which of the mix's parts holds this workload's requests. None if it sends none."""
    parts = [_requests_of(part) for part in parts_of(mix)]
    return parts.index(own) if (own := _requests_of(workload)) in parts else None


def _requests_of(workload: Workload) -> Workload:
    """The workload less its name and its volume, so that two which send alike requests are equal."""
    kept = {
        name: getattr(workload, name) for name in Workload.__struct_fields__ if name not in _NOT_OF_A_REQUEST
    }
    return Workload(requests_per_s=1, **kept)


def _tightest(slos: list[Slo]) -> Slo | None:
    if not slos:
        return None
    limits = {
        name: min((ms for slo in slos if (ms := getattr(slo, name)) is not None), default=None)
        for name in LIMIT_NAMES
    }
    return Slo(percentile=max(slo.percentile for slo in slos), **limits)
