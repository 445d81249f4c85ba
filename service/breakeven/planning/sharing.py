"""Sizes one pool of replicas for several workloads, whose proportions may change from hour to hour.

A few hours are sized by simulating their mix. Every other hour takes the safe rates of the nearest of
those mixes, at the same load. Load is counted in replicas at full batches, which takes no simulation.

The hour that needs most replicas is simulated first, and then up to three more, the busiest first. An hour
needs no simulation of its own if moving a tenth of its load between workloads would turn it into one that
has had one. If such an hour would by itself add a replica, it is simulated after all.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from breakeven.arrays import Floats
from breakeven.capacity.mix import mix_of
from breakeven.capacity.safe_rates import PoolCapacity, SafeRates
from breakeven.capacity.workload import Workload
from breakeven.codes import Code
from breakeven.cost.fleets.sized import Member, SizedPool
from breakeven.values import HOURS_PER_WEEK, Notice

_MOST_HOURS_SIZED = 4
"""Each takes as long as a recommendation. A peak, a night and two shoulders describe most weeks."""
_MOST_HOURS_TO_DECIDE = 6
"""A further hour is sized only if it alone would add a replica to the fleet."""
_SAME_MIX_WITHIN, _NEAR_MIX_WITHIN = 1e-6, 0.1
"""Two mixes differ by the share of the load that must change workload to turn one into the other."""
_CLEARLY_UNDER = 1.03
"""A mix is tried at this multiple of its load, which covers a safe rate's margin of 2% and a run's noise."""

SizePool = Callable[[Workload, tuple[Member, ...]], SizedPool]
Serves = Callable[[Workload, int, int], bool]
"""Whether a few runs show a workload to be safely served, near this batch size, on this many replicas."""

Exactness = Literal["every hour", "the peak's load", "the peak's replicas"]
"""What must be exact in a pool. A fixed fleet's bill rests only on the last, until its traffic grows."""


class _SizedMix(NamedTuple):
    pool: SizedPool
    loads: Floats
    """By workload."""


class SharedPoolSizing:
    def __init__(
        self, workloads: Mapping[int, Workload], most_requests_per_s: Mapping[int, float], size: SizePool
    ) -> None:
        """Both mappings are by a workload's place in the comparison. The rates are those of one replica."""
        self._workloads, self._size = list(workloads.values()), size
        self._most_rates = np.array([most_requests_per_s[index] for index in workloads])
        mean_rates, peak_rates = zip(*map(_mean_and_peak_rates, self._workloads), strict=True)
        mean_loads = np.mean(mean_rates, axis=1) / self._most_rates
        self._loads: Floats = np.array(peak_rates) / self._most_rates[:, None]
        """By workload and hour of the week. The workloads' peaks within an hour are taken to coincide."""
        self._totals = self._loads.sum(axis=0)
        self._peak_factor = max(float(f"{self._totals.mean() / mean_loads.sum():.12g}"), 1)
        self._members = tuple(
            Member(index, workloads[index], tuple(rates), float(load / mean_loads.sum()))
            for index, rates, load in zip(workloads, mean_rates, mean_loads, strict=True)
        )

    def pool(self, exactness: Exactness, serves: Serves) -> SizedPool:
        """A pool whose hourly traffic is that of the busiest mix that would need as many replicas.

        Unless every hour must be exact, a mix is not sized if the peak's replicas are enough for it.
        """
        mixes = [self._sized(self._loads[:, self._totals.argmax()])]
        while mixes[-1].pool.capacity.safe_rates and (loads := self._next_mix(mixes)) is not None:
            mixes.append(self._within_the_peak(loads, mixes, exactness, serves) or self._sized(loads))
        if mixes[-1].pool.capacity.reasons:
            return mixes[-1].pool
        needs = self._needs(mixes)
        busiest = mixes[self._distances(mixes)[:, needs.argmax()].argmin()].pool
        assert busiest.capacity.safe_rates is not None
        return dataclasses.replace(
            busiest,
            workload=self._with_peak_rates(busiest.workload, busiest.capacity.safe_rates.served_by(needs)),
            capacity=_with_warnings_of_all(busiest.capacity, [mix.pool.capacity for mix in mixes]),
        )

    def _next_mix(self, mixes: list[_SizedMix]) -> Floats | None:
        """The hour that needs most replicas, or else the busiest that is far from every mix sized so far."""
        distances = self._distances(mixes).min(axis=0)
        if len(mixes) >= _MOST_HOURS_SIZED:
            if not (left_out := np.isinf(distances)).any():
                return self._deciding_mix(mixes, distances)
            # No mix has all the workloads of these hours, so they are sized together, by their mean mix.
            together: Floats = self._loads[:, left_out].sum(axis=1)
            return together * float(self._totals[left_out].max() / together.sum())
        if distances[peak := int(self._needs(mixes).argmax())] > _SAME_MIX_WITHIN:
            return self._loads[:, peak]
        far = self._totals * (distances > _NEAR_MIX_WITHIN)
        return self._loads[:, far.argmax()] if far.any() else None

    def _deciding_mix(self, mixes: list[_SizedMix], distances: Floats) -> Floats | None:
        """The hour that needs most replicas, if that is a replica more than any hour that was sized."""
        needs, was_sized = self._needs(mixes), distances <= _SAME_MIX_WITHIN
        if len(mixes) >= _MOST_HOURS_TO_DECIDE or needs.max() <= math.ceil(needs[was_sized].max()):
            return None
        return self._loads[:, needs.argmax()]

    def _within_the_peak(
        self, loads: Floats, mixes: list[_SizedMix], exactness: Exactness, serves: Serves
    ) -> _SizedMix | None:
        """A stand-in for this mix, if the heaviest hour that it is nearest to needs less than the peak.

        The peak's hour must have been sized, or the fleet could end up with fewer replicas than were tried.
        """
        if exactness == "every hour":
            return None
        needs, nearest = self._needs(mixes), self._distances([*mixes, _SizedMix(mixes[0].pool, loads)])
        hours, peak = nearest.argmin(axis=0) == len(mixes), int(needs.argmax())
        if nearest[:-1, peak].min() > _SAME_MIX_WITHIN or hours[peak] or not hours.any():
            return None
        pool = mixes[nearest[:, peak].argmin()].pool
        rates = loads * self._most_rates * self._totals[hours].max() / loads.sum()
        per_replica, replicas = float(rates.sum() / needs[peak]) * _CLEARLY_UNDER, math.ceil(needs[peak])
        filled = replicas / needs[peak] if exactness == "the peak's load" else 1
        trial = mix_of(self._workloads, (rates * _CLEARLY_UNDER * filled).tolist())
        if not serves(trial, pool.capacity.batch_size_at_safe_rate or 1, replicas):
            return None
        capacity = dataclasses.replace(pool.capacity, safe_rates=SafeRates.constant(per_replica))
        return _SizedMix(dataclasses.replace(pool, capacity=capacity), loads)

    def _distances(self, mixes: list[_SizedMix]) -> Floats:
        """By mix and hour. A mix that lacks one of an hour's workloads says nothing about its SLO."""
        shares = self._loads / np.where(self._totals > 0, self._totals, 1)
        rows = []
        for _, loads in mixes:
            moved = np.abs(shares - (loads / loads.sum())[:, None]).sum(axis=0) / 2
            rows.append(np.where(self._loads[loads == 0].any(axis=0), np.inf, moved))
        return np.array(rows)

    def _needs(self, mixes: list[_SizedMix]) -> Floats:
        """The replicas that each hour fills, as a fraction."""
        needs = []
        for pool, loads in mixes:
            assert pool.capacity.safe_rates is not None
            rates = self._totals * (loads @ self._most_rates / loads.sum())
            needs.append(pool.capacity.safe_rates.replicas_used_by(rates))
        nearest: Floats = np.array(needs)[self._distances(mixes).argmin(axis=0), np.arange(HOURS_PER_WEEK)]
        return nearest

    def _sized(self, loads: Floats) -> _SizedMix:
        """The mix is given the week's quieter hours too, since static batches must fill in them."""
        rates = loads * self._most_rates
        hourly = np.minimum(self._totals / loads.sum(), 1) * rates.sum()
        mix = self._with_peak_rates(mix_of(self._workloads, rates.tolist()), hourly)
        return _SizedMix(self._size(mix, self._members), loads)

    def _with_peak_rates(self, mix: Workload, peak_rates: Floats) -> Workload:
        return replace(
            mix,
            requests_per_s=float(f"{peak_rates.mean() / self._peak_factor:.12g}"),
            hourly_shape=tuple((peak_rates / peak_rates.max()).tolist()) if np.ptp(peak_rates) else None,
            peak_factor=self._peak_factor,
        )


def busiest_hour(workloads: Sequence[Workload], most_requests_per_s: Sequence[float]) -> Workload | None:
    """The mix of the hour in which the work that cannot wait is heaviest, with no traffic in any other."""
    peaks = np.array([_mean_and_peak_rates(each)[1] * (not each.volume.wait_hours) for each in workloads])
    rates = peaks[:, (peaks.T / most_requests_per_s).sum(axis=1).argmax()]
    if np.count_nonzero(rates) < 2:
        return None
    one_hour = (1.0, *[0.0] * (HOURS_PER_WEEK - 1))
    mix = mix_of(workloads, rates.tolist())
    return replace(mix, requests_per_s=mix.mean_rate / HOURS_PER_WEEK, hourly_shape=one_hour)


def _mean_and_peak_rates(workload: Workload) -> tuple[Floats, Floats]:
    """Work that may wait joins the mix at the lowest steady rate that meets its deadline."""
    if workload.volume.wait_hours:
        return np.full(HOURS_PER_WEEK, workload.mean_rate), np.full(HOURS_PER_WEEK, workload.peak_rate)
    rates = np.array(workload.hourly_rates)
    return rates, rates * workload.peak_factor


def _with_warnings_of_all(busiest: PoolCapacity, capacities: list[PoolCapacity]) -> PoolCapacity:
    """The other mixes add one wording of each code that the busiest lacks."""
    warnings, codes = list(busiest.warnings), {warning.code for warning in busiest.warnings}
    others = {w.code: w for each in capacities for w in each.warnings if w.code not in codes}
    warnings += others.values()
    if sizes := sorted({each.batch_size or 1 for each in capacities} - {busiest.batch_size}):
        detail = (
            f"A batch size of {busiest.batch_size} suits the busiest hour. Hours with another mix of "
            f"workloads were sized at {' or '.join(map(str, sizes))}. Change the size along with the mix."
        )
        warnings.append(Notice(code=Code.BATCH_SIZE_VARIES, detail=detail))
    return dataclasses.replace(
        busiest,
        warnings=tuple(warnings),
        holds_at_any_volume=all(each.holds_at_any_volume for each in capacities),
    )
