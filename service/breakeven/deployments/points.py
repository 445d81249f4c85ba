"""Production traffic restated as benchmark points, so that the fit of measured profiles can learn from it.

Each point is the mean of many windows with about the same lengths and the same load on a replica.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from breakeven.capacity.profile import MeasuredCurve, Point, Profile
from breakeven.capacity.simulation.routing import BALANCERS
from breakeven.deployments.fleet import RunningFleet
from breakeven.deployments.history import Cell, Sums
from breakeven.values import Routing

_ENOUGH_REQUESTS = 500
"""The mean latency of this many requests is steady to a few percent. Thinner loads join their neighbours."""
_ENOUGH_SECONDS = 600
"""No single five-minute window, in which a scrape may have failed, makes a point by itself."""
_FEWEST_REQUESTS = 50
_MOST_LENGTHS, _MOST_LOADS = 4, 32
_LEAST_SHARE_OF_REQUESTS = 0.1
"""Lengths that fewer of the requests had are a stray mix, and not the traffic to size for."""
_BRIEF_SECONDS = 1800
_WIDEST_GAP = 3
"""In steps of load, which makes 41%."""
_NOISE = 0.92
"""A heavier load may seem this much quicker than a lighter one by chance."""
_SLOWED = 1.1
_INCIDENT = 2
"""Windows this many times slower than is usual at their load show an incident, and not the engine."""


def fitted_profile(fleet: RunningFleet) -> Profile:
    """The stated profile with the windows as its curve, if they tell one.

    A static batch's latency includes its wait to fill, so it tells no point of the curve.
    """
    profile, groups = fleet.history.profile(fleet.stated_profile), load_groups(fleet.history.cells)
    if not groups or profile.batching == "static":
        return profile
    points = (_point_of(each, fleet.workload.arrival_cv, fleet.deployment.routing) for each in groups)
    return replace(profile, curve=MeasuredCurve(points=tuple(points), timed_by="server"))


def has_slowed(cells: Iterable[Cell]) -> bool:
    """Whether the last day was clearly slower than the days before, at the same lengths and loads."""
    alike: dict[tuple[tuple[int, ...], int], tuple[list[Sums], list[Sums]]] = defaultdict(lambda: ([], []))
    for cell in cells:
        alike[cell.lengths, cell.load_step][cell.is_recent].append(cell.sums)
    pairs = [[Sums.of(_without_incidents(each)) for each in both] for both in alike.values() if all(both)]
    requests = sum(recent.requests for _, recent in pairs)
    ratios = sum(recent.requests * _ms_per_token(recent) / _ms_per_token(before) for before, recent in pairs)
    return requests >= _ENOUGH_REQUESTS and ratios > _SLOWED * requests


def load_groups(cells: Sequence[Cell]) -> list[Sums]:
    """The windows to fit, summed by lengths and load, lightest load first.

    Once an engine has slowed, its earlier windows would promise what it no longer does.
    """
    if has_slowed(cells):
        cells = [cell for cell in cells if cell.is_recent]
    by_lengths: dict[tuple[int, ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        by_lengths[cell.lengths].append(cell)
    counts = {lengths: sum(cell.sums.requests for cell in alike) for lengths, alike in by_lengths.items()}
    first, least = sorted(counts, key=lambda key: (-counts[key], key)), _LEAST_SHARE_OF_REQUESTS
    kept = first[:1] + [key for key in first[1:_MOST_LENGTHS] if counts[key] >= least * sum(counts.values())]
    groups = (group for lengths in kept for group in _by_load(by_lengths[lengths]))
    return sorted(groups, key=lambda group: group.load)


def _by_load(cells: Iterable[Cell]) -> Iterator[Sums]:
    """Groups are formed from the heaviest load down, since the heavy ones tell most about the limit."""
    group, count = Sums(), 0
    for step in reversed(_believable_steps(cells)):
        group = Sums.of([group, step])
        if group.requests >= _ENOUGH_REQUESTS and group.seconds >= _ENOUGH_SECONDS and count < _MOST_LOADS:
            yield group
            group, count = Sums(), count + 1
    if not count and group.requests >= _FEWEST_REQUESTS:
        yield group


def _believable_steps(cells: Iterable[Cell]) -> list[Sums]:
    """The sums at each step of load, lightest first.

    A window whose replicas were undercounted shows a heavy load at a light one's latency, and would promise
    too much. So a load that was seen only briefly is left out if it was quicker than a lighter one, or if it
    lies far above all the others.
    """
    by_step: dict[int, list[Sums]] = defaultdict(list)
    for cell in cells:
        by_step[cell.load_step].append(cell.sums)
    kept: list[Sums] = []
    last_step, seconds, slowest = 0, 0.0, 0.0
    for step in sorted(by_step):
        sums = Sums.of(_without_incidents(by_step[step]))
        stands_apart = seconds >= _BRIEF_SECONDS and step - last_step > _WIDEST_GAP
        is_brief = sums.seconds < _BRIEF_SECONDS
        if is_brief and stands_apart:
            continue
        last_step = step
        if is_brief and _ms_per_token(sums) < _NOISE * slowest:
            continue
        kept.append(sums)
        seconds += sums.seconds
        if sums.requests >= _ENOUGH_REQUESTS and sums.seconds >= _ENOUGH_SECONDS:
            slowest = _ms_per_token(sums)
    return kept


def _without_incidents(at_one_load: Sequence[Sums]) -> list[Sums]:
    quickest_first = sorted(at_one_load, key=_ms_per_token)
    usual = _ms_per_token(weighted_quantile(quickest_first, 0.5))
    return [sums for sums in quickest_first if _ms_per_token(sums) <= _INCIDENT * usual]


def _ms_per_token(sums: Sums) -> float:
    return sums.latency_ms / max(sums.output_tokens, sums.requests)


def weighted_quantile(in_order: Sequence[Sums], share: float) -> Sums:
    """The one in which this share of all their requests is reached."""
    left = share * sum(sums.requests for sums in in_order)
    return next((sums for sums in in_order if (left := left - sums.requests) <= 0), in_order[-1])


def _point_of(group: Sums, arrival_cv: float, routing: Routing) -> Point:
    """A run on one replica that kept up with the group's load. An embedding has no first token to time."""
    latency_ms, ttft_ms = group.mean_latency_ms, group.mean_ttft_ms
    tokens_per_s, writes_text = group.load * group.mean_output_tokens, group.mean_output_tokens >= 1
    return Point(
        input_tokens=group.mean_input_tokens,
        output_tokens=group.mean_output_tokens,
        cache_read_tokens=group.mean_cache_read_tokens,
        input_tokens_cv=group.input_tokens_cv,
        output_tokens_cv=group.output_tokens_cv,
        requests_per_s=group.load,
        arrival_cv=_arrival_cv_at_a_replica(arrival_cv, group.replica_seconds / group.seconds, routing),
        output_tokens_per_s=min(max(tokens_per_s, 1e-3), 1e8) if writes_text else None,
        latency_ms=latency_ms,
        ttft_ms=min(ttft_ms, latency_ms) if writes_text and ttft_ms and latency_ms else None,
        tpot_ms=group.mean_tpot_ms,
    )


def _arrival_cv_at_a_replica(arrival_cv: float, replicas: float, routing: Routing) -> float:
    """Among N replicas, cv² becomes cv² / N in turn, and that plus 1 − 1 / N at random."""
    share = 1 / max(1, replicas)
    return math.sqrt(arrival_cv**2 * share + (0 if BALANCERS[routing].evens_the_load else 1 - share))
