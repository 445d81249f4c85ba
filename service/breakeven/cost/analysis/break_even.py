"""The volumes at which self-hosting costs less than a hosted option.

Each of the two costs stays inside a band around a straight line, so they can cross only in one window of
volume. Inside it, both are cut into straight segments, and each overlap of two is solved exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from breakeven.arrays import Floats
from breakeven.budget import Budget
from breakeven.capacity.safe_rates import ROUNDING_NOISE
from breakeven.cost.billing.hosted import HostedBill
from breakeven.cost.comparison import BreakEven, Interval
from breakeven.cost.fleets.fleet import CostBounds, Fleet
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.option import CostSegments
from breakeven.cost.plans import HostedPlan, Plan
from breakeven.cost.work import CELLS_PER_UNIT, allowance

_Range = tuple[float, float]
_Ranges = tuple[Floats, Floats]
"""Their starts, and their ends."""

_BUDGET_SHARE = 0.1
"""The fleets share this much of the budget. What it does not reach is reported as unresolved."""
_MAX_WINDOW_GROUPS = 512
"""Past this many groups of servers, one more adds under 0.2%, far less than a profile's error."""
_MAX_SEGMENTS = 400_000
"""This keeps one fleet's segments to some tens of megabytes."""
_MAX_HOSTED_SEGMENTS = 20_000
"""Enough for hundreds of steps of provisioned units under a weekly shape."""
_LEAST_REACH = 1 + 1e-6
"""A range of scales is not halved any further, however many hosted segments it seems to hold."""
_MAX_INTERVALS, _MAX_INTERVALS_IN_ALL = 200, 40_000
"""For one pair of options, and for all pairs together. They keep the answer to a few megabytes."""

_SLOPE_ERROR = 4 * ROUNDING_NOISE
"""The slope of a fleet's bounds is right to a few times the rounding noise, so a smaller lead is no lead."""
_SAME_EDGE_WITHIN = 10 * ROUNDING_NOISE
"""Segments are priced a little clear of their neighbours, so ranges this close together do touch."""
_NARROWEST_RANGE = 100 * ROUNDING_NOISE
"""A narrower range would have equal ends in the eight digits that an answer shows."""
_NO_COST = 1e-100
"""Dividing by less than this could overflow."""
_AT_ZERO = 1e-30
"""A segment from zero is priced a hair above it, so a crossing within this share of its end is at zero."""


class _Lines(NamedTuple):
    """Costs of intercept + slope × scale, each from its start to its end. They adjoin, in rising order."""

    start: Floats
    end: Floats
    intercept: Floats
    slope: Floats

    def above(self, intercept: float, slope: float) -> _Ranges:
        """The part of each that lies above this line. Where there is none, its ends are equal."""
        lead, gain = self.intercept - intercept, self.slope - slope
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            crossing = np.where(gain == 0, np.where(lead > 0, -np.inf, np.inf), -lead / gain)
        crossing = np.clip(crossing, self.start, self.end)
        return np.where(gain < 0, self.start, crossing), np.where(gain < 0, crossing, self.end)


@dataclass(frozen=True)
class _Rival:
    """What a fleet's own cost must stay under: a hosted plan's, less all else in the fleet's plan."""

    committed: HostedBill | None
    """The part of the hosted bill that is not a line through zero."""
    intercept: float
    slope: float

    @classmethod
    def of(cls, host: Plan, own: FleetPlan) -> "_Rival":
        intercept, slope = host.extra_cost - own.extra_cost, host.staying_cost - own.staying_cost
        if not isinstance(host, HostedPlan):
            return cls(None, intercept, slope)
        if host.moved.is_proportional:
            return cls(None, intercept, slope + host.moved.cost_per_scale)
        return cls(host.moved, intercept, slope)

    def bounds(self) -> CostBounds:
        slope, floor, ceiling = self.committed.cost_bounds() if self.committed else (0, 0, 0)
        return CostBounds(slope + self.slope, floor + self.intercept, ceiling + self.intercept)

    def lines(self, low: float, high: float) -> _Lines:
        """From low up to high, or as far as can be afforded."""
        if self.committed is None:
            return _Lines(*np.array([[low], [high], [self.intercept], [self.slope]]))
        while self.committed.segment_count(low, high) > _MAX_HOSTED_SEGMENTS and high > low * _LEAST_REACH:
            high = (low + high) / 2
        start, end, start_cost, end_cost = self.committed.segments(low, high)
        slope = np.divide(end_cost - start_cost, end - start, out=np.zeros(len(end)), where=end > start)
        return _Lines(start, end, start_cost - slope * start + self.intercept, slope + self.slope)


class _Window(NamedTuple):
    """The scales at which the fleet may win without being sure to win at all larger ones."""

    low: float
    high: float
    fleet_wins_above: bool


class _WinningRanges(NamedTuple):
    """The ranges of scale in which the fleet is cheaper, and the range in which that is not known."""

    cheaper: list[_Range]
    unresolved: _Range | None = None
    is_coarse: bool = False

    def from_scale(self, least: float) -> "_WinningRanges":
        """Leave out the scales below this one."""
        ranges = self.cheaper, [self.unresolved] if self.unresolved else []
        cheaper, unresolved = ([(max(low, least), high) for low, high in rs if high > least] for rs in ranges)
        return self._replace(cheaper=cheaper, unresolved=next(iter(unresolved), None))

    def cut_to(self, count: int) -> "_WinningRanges":
        """Keep the first ranges and the last, and call those between them unresolved."""
        if len(self.cheaper) <= count:
            return self
        last = self.cheaper[-1]
        start, end = self.cheaper[count - 1][0], self.unresolved[1] if self.unresolved else last[0]
        kept = self.cheaper[: count - 1] + ([last] if last[1] > end else [])
        return self._replace(cheaper=kept, unresolved=(start, end))


class _KnownCosts(NamedTuple):
    """A fleet's cost over the first `width` of each range that is in doubt."""

    width: float
    segments: CostSegments
    coarse_spans: Sequence[_Range] = ()


class _Contest:
    """A fleet against one rival. The fleet's bounds decide all but the `doubt`, which needs its segments."""

    def __init__(self, bounds: CostBounds, rival: _Rival, window: _Window) -> None:
        self._window, error = window, _SLOPE_ERROR * bounds.slope
        self._lines = lines = rival.lines(window.low, window.high)
        self._sure = lines.above(bounds.ceiling, bounds.slope + error)
        self._reach = float(lines.end[-1]) if len(lines.end) else window.low
        (may_from, may_to), (sure_from, sure_to) = lines.above(bounds.floor, bounds.slope - error), self._sure
        is_sure = sure_from < sure_to
        starts = np.where(is_sure & (sure_from <= may_from), sure_to, may_from)
        ends = np.where(is_sure & (sure_to >= may_to), sure_from, may_to)
        in_doubt = starts < ends
        self.doubt: _Range = (
            (float(starts[in_doubt][0]), float(ends[in_doubt][-1])) if in_doubt.any() else (self._reach,) * 2
        )

    def ranges(self, known: _KnownCosts, budget: Budget) -> _WinningRanges:
        (low, high), window = self.doubt, self._window
        solved_to = min(high, low + known.width)
        unsolved_to = window.high if self._reach * (1 + _SAME_EDGE_WITHIN) < window.high else high
        sure_from, sure_to = self._sure
        found = [
            (sure_from, np.minimum(sure_to, low)),
            _below(known.segments, self._lines, low, solved_to, budget),
            (np.maximum(sure_from, unsolved_to), sure_to),
        ]
        if window.fleet_wins_above:
            found.append((np.array([window.high]), np.array([np.inf])))
        starts, ends = np.concatenate(found, axis=1)
        is_resolved = unsolved_to <= solved_to * (1 + _SAME_EDGE_WITHIN)
        return _WinningRanges(
            _merged(starts[starts < ends], ends[starts < ends]),
            None if is_resolved else (solved_to, unsolved_to),
            any(start < solved_to and low < end for start, end in known.coarse_spans),
        )


def break_even(
    fleets: Sequence[FleetPlan], hosts: Sequence[Plan], requests_per_s: float, budget: Budget
) -> tuple[BreakEven, ...]:
    if not fleets or not hosts:
        return ()
    max_intervals = min(_MAX_INTERVALS_IN_ALL // (len(fleets) * len(hosts)) + 2, _MAX_INTERVALS)
    max_cells = allowance(budget, _BUDGET_SHARE) * CELLS_PER_UNIT / len(fleets)

    def interval(start: float, end: float) -> Interval:
        low, high = (float(f"{scale * requests_per_s:.8g}") for scale in (start, end))
        return Interval(from_requests_per_s=low, to_requests_per_s=None if end == np.inf else high)

    entries = []
    for option in fleets:
        for host, ranges in zip(hosts, _against_each(option, hosts, max_cells, budget), strict=True):
            cheaper, unresolved, is_coarse = ranges.cut_to(max_intervals)
            entries.append(
                BreakEven(
                    self_hosted=option.name,
                    hosted=host.name,
                    cheaper_at=tuple(interval(*scales) for scales in cheaper),
                    unresolved=interval(*unresolved) if unresolved else None,
                    approximate=option.depends_on_volume or is_coarse,
                )
            )
    return tuple(entries)


def _against_each(
    own: FleetPlan, hosts: Sequence[Plan], max_cells: float, budget: Budget
) -> list[_WinningRanges]:
    """A fleet that cannot serve never wins, and a host that cannot serve always loses to one that can."""
    if own.fleet is None or own.gone:
        return [_WinningRanges([])] * len(hosts)
    fleet, bounds = own.fleet, own.fleet.cost_bounds()
    rivals = [None if host.reasons else _Rival.of(host, own) for host in hosts]
    contests = {
        rival: _Contest(bounds, rival, window)
        for rival in dict.fromkeys(rivals)
        if rival and (window := _window(fleet, bounds, rival))
    }
    known = _affordable_segments(fleet, [each.doubt for each in contests.values()], max_cells)

    def against(rival: _Rival | None) -> _WinningRanges:
        if rival is None:
            return _WinningRanges([(0, np.inf)])
        return contests[rival].ranges(known, budget) if rival in contests else _WinningRanges([])

    return [against(rival).from_scale(fleet.least_scale) for rival in rivals]


def _window(fleet: Fleet, bounds: CostBounds, rival: _Rival) -> _Window | None:
    """None if the fleet never wins.

    One that loses at large volumes can still win at small ones: under a minimum spend, where rounding saves
    starts, or where a replica's safe rate is higher.
    """
    other = rival.bounds()
    lead, error = other.slope - bounds.slope, _SLOPE_ERROR * bounds.slope
    floor, ceiling = bounds.floor - other.ceiling, bounds.ceiling - other.floor
    if lead > max(2 * error, _NO_COST):
        low, high = max(floor, 0) / (lead + error), max(ceiling, 0) / (lead - error)
        return _Window(low, high, fleet_wins_above=True)
    if lead >= -2 * error and (straight_from := bounds.straight_from) < np.inf and not rival.committed:
        # From there on the two run parallel, so whichever leads keeps its lead.
        cost = float(fleet.costs(np.array([straight_from]))[0])
        return _Window(0, straight_from, cost < rival.intercept + rival.slope * straight_from)
    if floor >= 0 or (other.slope <= _NO_COST and other.ceiling <= 0):
        return None
    high = floor / min(lead + error, -error, -_NO_COST)
    return _Window(0, high, fleet_wins_above=not error and lead >= 0 and bounds.ceiling < other.ceiling)


def _affordable_segments(fleet: Fleet, windows: list[_Range], max_cells: float) -> _KnownCosts:
    lows, highs = np.array(windows).reshape(-1, 2).T
    for halvings in range(_MAX_WINDOW_GROUPS.bit_length()):
        width = (_MAX_WINDOW_GROUPS >> halvings) * fleet.scale_per_group
        spans = _merged(lows, np.minimum(highs, lows + width))
        work = [fleet.segments_work(*span) for span in spans]
        all_cells = sum(count * (cells + len(windows)) for count, cells in work)
        if all_cells <= max_cells and sum(count for count, _ in work) <= _MAX_SEGMENTS:
            parts = [np.empty((4, 0)), *(np.array(fleet.segments(*span)) for span in spans)]
            coarse = [span for span in spans if fleet.segments_are_coarse(*span)]
            return _KnownCosts(width, CostSegments(*np.concatenate(parts, axis=1)), coarse)
    return _KnownCosts(0, CostSegments(*np.empty((4, 0))))


def _below(segments: CostSegments, lines: _Lines, low: float, high: float, budget: Budget) -> _Ranges:
    """The ranges, between low and high, in which a segment is under the lines."""
    near = np.flatnonzero((segments.end > low) & (segments.start < high) & (segments.end > segments.start))
    first = np.searchsorted(lines.end, segments.start[near], side="right")
    counts = np.maximum(np.searchsorted(lines.start, segments.end[near]) - first, 0)
    budget.spend((len(segments.start) + counts.sum()) / CELLS_PER_UNIT)
    # Each segment is paired with every line that it overlaps.
    line = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    own_start, own_end, start_cost, end_cost = (np.repeat(column[near], counts) for column in segments)
    start, end = np.maximum(own_start, lines.start[line]), np.minimum(own_end, lines.end[line])

    def gap(scale: Floats) -> Floats:
        cost = start_cost + (end_cost - start_cost) * ((scale - own_start) / (own_end - own_start))
        excess: Floats = cost - lines.intercept[line] - lines.slope[line] * scale
        return excess

    start_gap, end_gap = gap(start), gap(end)
    wins = (start_gap < 0) | (end_gap < 0)
    start, end, start_gap, end_gap = start[wins], end[wins], start_gap[wins], end_gap[wins]
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = start + (end - start) * start_gap / (start_gap - end_gap)
    crossing[crossing < _AT_ZERO * end] = 0
    return (
        np.maximum(np.where(start_gap < 0, start, crossing), low),
        np.minimum(np.where(end_gap < 0, end, crossing), high),
    )


def _merged(starts: Floats, ends: Floats) -> list[_Range]:
    """Join the ranges that overlap or touch, and drop those no wider than noise."""
    if not len(starts):
        return []
    order = np.argsort(starts)
    starts, reach = starts[order], np.maximum.accumulate(ends[order])
    apart = starts[1:] > reach[:-1] * (1 + _SAME_EDGE_WITHIN)
    joined = zip(starts[np.append(True, apart)].tolist(), reach[np.append(apart, True)].tolist(), strict=True)
    return [(start, end) for start, end in joined if end > start * (1 + _NARROWEST_RANGE)]
