"""The requests that a workload sends: drawn from its means and spreads, or replayed from its trace."""

import math
import threading
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from cachetools import LRUCache, cached

from breakeven.arrays import Floats, Ints
from breakeven.capacity.lengths import Lengths, lengths_with
from breakeven.capacity.mix import parts_of
from breakeven.capacity.simulation.sampling import Quantity, RunLength, Sampler
from breakeven.capacity.workload import TracedWorkload, Workload

_STEADY_ARRIVALS_CV = 1e-6
"""A spread below this is rounding error."""

_FEWEST_RESCALED = 1000
"""Forcing a shorter sample to its exact mean would visibly narrow its spread."""

_LONGEST_ROUGH_REPLAY = 200_000
_REPLAY_BLOCK = 2000
"""A rough run takes its requests from a much longer trace in blocks of this many, which keep its bursts."""

_RAREST_PART = 8
"""A run is lengthened for a workload with as little as an eighth of a mix's requests, and no further."""

_KEPT_ARRIVALS_BYTES, _KEPT_LENGTHS_BYTES = 24_000_000, 32_000_000
"""Drawing costs about as much as simulating, and a comparison plays the same requests on every profile and
under every SLO. So all questions share the latest draws."""


@dataclass(frozen=True)
class Requests:
    """Requests in order of arrival. Those outside `counted` only keep the engine as busy as usual."""

    at_ms: Floats
    input_tokens: Ints
    output_tokens: Ints
    counted: slice
    parts: Ints | None = None
    """In a mix of workloads, the one that each request is of."""
    places: tuple[Ints, ...] = ()
    """In a mix, the places of each workload's counted requests."""


class Traffic(Protocol):
    input_tokens: float
    output_tokens: float
    input_cv: float
    output_cv: float
    covariance: float
    """Of a request's input and output lengths."""
    lengths_vary: bool
    is_poisson: bool
    """If so, a replica sees the same kind of arrivals however many replicas share them at random."""
    peak_over_run_rate: float
    """A trace holds its own peaks, so it runs at its mean rate. Drawn traffic runs at the peak rate."""
    quiet_share: float
    """The rate of the quietest hour that has traffic and that a run does not show, over the peak rate."""

    def at_replica(
        self, rate: float, replicas: int, length: RunLength, *, rough: bool, in_turn: bool = False
    ) -> Requests:
        """What one of `replicas` receives at `rate` a second, when they are picked at random or in turn."""

    def requests_for(self, precise_count: float, replicas: int) -> float:
        """The requests that give the precision that this many Poisson requests of one length would."""

    def longest_input(self, share: float) -> float:
        """The prompt length that only this share of requests exceeds."""

    def longest_outputs(self, shares: Floats) -> Floats:
        """The output lengths that only these shares of requests exceed."""


class DrawnTraffic:
    """Gamma-distributed gaps and lengths. One sampler gives the same requests at every rate.

    In a mix of workloads, each request is of one of them at random, and has that one's lengths.
    """

    peak_over_run_rate = 1.0

    def __init__(self, workload: Workload, sampler: Sampler) -> None:
        parts = parts_of(workload)
        self._shares = np.array([part.mean_rate for part in parts]) / sum(part.mean_rate for part in parts)
        self._inputs = [lengths_with(p.input_tokens, p.input_tokens_cv, p.max_input_tokens) for p in parts]
        self._outputs = [
            lengths_with(p.output_tokens, p.output_tokens_cv, p.max_output_tokens) for p in parts
        ]
        self.input_tokens, self.input_cv = self._mean_and_cv(self._inputs)
        self.output_tokens, self.output_cv = self._mean_and_cv(self._outputs)
        products = [
            prompt.mean * answer.mean for prompt, answer in zip(self._inputs, self._outputs, strict=True)
        ]
        self.covariance = float(self._shares @ products) - self.input_tokens * self.output_tokens
        self.lengths_vary = bool(self.input_cv or self.output_cv)
        self.is_poisson = workload.arrival_cv == 1
        quietest = min(rate for rate in workload.volume.working_rates if rate > 0)
        self.quiet_share = min(1, quietest / workload.peak_rate)
        self._arrival_cv = workload.arrival_cv if workload.arrival_cv >= _STEADY_ARRIVALS_CV else 0
        self._sampler = sampler
        self._parts = tuple(map(_Part, self._shares.tolist(), self._inputs, self._outputs))

    def at_replica(
        self, rate: float, replicas: int, length: RunLength, *, rough: bool, in_turn: bool = False
    ) -> Requests:
        sharing = 1 if self.is_poisson and not in_turn else replicas
        at = _draw_arrivals(self._sampler, self._arrival_cv, sharing, in_turn, length)
        inputs, outputs, parts, places = _draw_requests(self._sampler, self._parts, length)
        return Requests(at * (1000 / rate), inputs, outputs, length.counted, parts, places)

    def requests_for(self, precise_count: float, replicas: int) -> float:
        """A mix's own spread in lengths is mostly between its parts, and each part needs its own tail."""
        if len(self._shares) == 1:
            return precise_count * _variability(self, self._arrival_cv, replicas)
        return precise_count * min(
            _RAREST_PART, max(1 / self._shares.min(), _variability(self, self._arrival_cv, replicas))
        )

    def longest_input(self, share: float) -> float:
        return float(self._exceeded_by(self._inputs, np.array([share]))[0])

    def longest_outputs(self, shares: Floats) -> Floats:
        return self._exceeded_by(self._outputs, shares)

    def _mean_and_cv(self, lengths: list[Lengths]) -> tuple[float, float]:
        if len(lengths) == 1:
            return lengths[0].mean, lengths[0].cv
        mean = float(self._shares @ [each.mean for each in lengths])
        variance = float(
            self._shares @ [(each.mean * each.cv) ** 2 + (each.mean - mean) ** 2 for each in lengths]
        )
        return mean, math.sqrt(variance) / mean

    def _exceeded_by(self, lengths: list[Lengths], shares: Floats) -> Floats:
        """In a mix, the part with the longest requests nearly always makes the tail alone."""
        if len(lengths) == 1:
            return lengths[0].exceeded_by(shares)
        tails = [
            np.where(shares < own, each.exceeded_by(np.minimum(1, shares / own)), 1)
            for each, own in zip(lengths, self._shares, strict=True)
        ]
        least = np.min([each.exceeded_by(shares) for each in lengths], axis=0)
        return np.asarray(np.max([*tails, least], axis=0))


class _Part(NamedTuple):
    """One workload of a mix, and its share of the requests."""

    share: float
    inputs: Lengths
    outputs: Lengths


_DrawnRequests = tuple[Ints, Ints, Ints | None, tuple[Ints, ...]]


def _bytes_of(drawn: _DrawnRequests) -> int:
    *arrays, places = drawn
    return sum(each.nbytes for each in (*arrays, *places) if each is not None)


@cached(LRUCache(_KEPT_ARRIVALS_BYTES, lambda at: at.nbytes), lock=threading.Lock())
def _draw_arrivals(sampler: Sampler, cv: float, replicas: int, in_turn: bool, length: RunLength) -> Floats:
    """The times at which one of the replicas gets its requests, with a mean gap of 1."""
    if (replicas == 1 or in_turn) and cv:
        # A replica that takes every nth request sees the sum of n gaps, which is again a gamma.
        gaps = sampler.gamma("gaps", replicas / cv**2, length)
    else:
        gaps = sampler.thinned_gaps(cv, 1 if in_turn else replicas, length)
    return np.cumsum(_rescaled(gaps, length.counted))


@cached(LRUCache(_KEPT_LENGTHS_BYTES, _bytes_of), lock=threading.Lock())
def _draw_requests(sampler: Sampler, parts: tuple[_Part, ...], length: RunLength) -> _DrawnRequests:
    """The fields of `Requests` that do not depend on the rate. In a mix, a part draws only its own."""
    if len(parts) == 1:
        inputs = _draw_lengths(sampler, "inputs", parts[0].inputs, length)
        return inputs, _draw_lengths(sampler, "outputs", parts[0].outputs, length), None, ()
    uniform = -np.expm1(-sampler.gamma("parts", 1, length))
    chosen = np.zeros(length.total, dtype=np.min_scalar_type(len(parts)))
    for boundary in np.cumsum([part.share for part in parts[:-1]]):
        chosen += uniform > boundary
    inputs, outputs = np.empty((2, length.total), dtype=np.int64)
    places = []
    for index, part in enumerate(parts):
        own = np.flatnonzero(chosen == index)
        inputs[own] = _draw_lengths(sampler, "inputs", part.inputs, length, own)
        outputs[own] = _draw_lengths(sampler, "outputs", part.outputs, length, own)
        places.append(own[_counted_among(own, length)])
    return inputs, outputs, chosen, tuple(places)


def _counted_among(places: Ints, length: RunLength) -> slice:
    return slice(*places.searchsorted([length.counted.start, length.counted.stop]))


def _draw_lengths(
    sampler: Sampler, quantity: Quantity, lengths: Lengths, length: RunLength, only: Ints | None = None
) -> Ints:
    """Whole lengths that keep the mean and the spread, for a run or for only the requests at these places."""
    count, counted = length.total, length.counted
    if only is not None:
        count, counted = len(only), _counted_among(only, length)
    if lengths.shape:
        drawn = _rescaled(sampler.gamma(quantity, lengths.shape, length, only), counted)
        extra = np.minimum(drawn * (lengths.shape * lengths.scale), lengths.most - 1)
    elif lengths.mean == int(lengths.mean):
        return np.full(count, int(lengths.mean))
    else:
        extra = np.full(count, lengths.mean - 1.0)
    whole = np.diff(np.floor(np.cumsum(extra)), prepend=0)  # This carries each fraction forward.
    return np.asarray(np.minimum(whole + 1, lengths.most), dtype=np.int64)


class TracedTraffic:
    """A trace, played round and round, and stretched in time to the rate asked for."""

    lengths_vary = True
    is_poisson = False
    quiet_share = 1.0

    def __init__(self, workload: TracedWorkload, seed: int) -> None:
        trace = workload.requests
        self._workload, self._at_ms, self._seed = workload, trace.at_ms, seed
        self._inputs, self._outputs = (
            np.clip(trace.input_tokens, 1, workload.max_input_tokens),
            np.clip(trace.output_tokens, 1, workload.max_output_tokens),
        )
        self.input_tokens, self.output_tokens = float(self._inputs.mean()), float(self._outputs.mean())
        self.input_cv = float(self._inputs.std()) / self.input_tokens
        self.output_cv = float(self._outputs.std()) / self.output_tokens
        self.covariance = float(np.mean((self._inputs - self.input_tokens) * self._outputs))
        self.peak_over_run_rate = workload.peak_rate / workload.mean_rate

    def replay(self, count: int | None) -> Requests:
        """The whole fleet's first `count` requests, or the whole trace."""
        return self._take(np.arange(count or len(self._at_ms)), self._workload.mean_rate, slice(None))

    def at_replica(
        self, rate: float, replicas: int, length: RunLength, *, rough: bool, in_turn: bool = False
    ) -> Requests:
        """The run is lengthened to whole passes over the trace, so that each of its peaks counts alike."""
        size = len(self._at_ms)
        passes = math.ceil(length.measured * replicas / size)
        length = RunLength(max(1, round(passes * size / replicas)), length.lead_in)
        index = np.arange(length.total)
        if in_turn:
            index *= replicas
            if replicas > 1:  # Each pass starts one further on, so that all requests are seen.
                index += index // size
        elif replicas > 1:
            index = np.cumsum(np.random.default_rng(self._seed).geometric(1 / replicas, length.total))
        index -= index[length.lead_in]
        if rough and length.measured > 2 * _LONGEST_ROUGH_REPLAY:
            return self._excerpts(index[length.counted], rate * replicas)
        return self._take(index, rate * replicas, length.counted)

    def requests_for(self, precise_count: float, replicas: int) -> float:
        """A trace cannot be made typical, so it needs twice the requests, but never more than it has."""
        least = 2 * precise_count
        wanted = least * _variability(self, self._workload.arrival_cv, replicas)
        return min(wanted, max(least, len(self._at_ms)))

    def longest_input(self, share: float) -> float:
        return float(np.quantile(self._inputs, 1 - share))

    def longest_outputs(self, shares: Floats) -> Floats:
        ordered = np.sort(self._outputs)
        return np.take(ordered, ((1 - shares) * len(ordered)).astype(int), mode="clip").astype(float)

    def _excerpts(self, index: Ints, fleet_rate: float) -> Requests:
        """Evenly spaced blocks of a long run, joined end to end."""
        starts = np.linspace(0, len(index) - _REPLAY_BLOCK, _LONGEST_ROUGH_REPLAY // _REPLAY_BLOCK).astype(
            int
        )
        blocks = self._take(
            index[starts[:, None] + np.arange(_REPLAY_BLOCK)].ravel(), fleet_rate, slice(None)
        )
        gaps_ms = np.diff(blocks.at_ms, prepend=0)
        gaps_ms[::_REPLAY_BLOCK] = gaps_ms[1::_REPLAY_BLOCK]
        return replace(blocks, at_ms=np.cumsum(gaps_ms))

    def _take(self, index: Ints, fleet_rate: float, counted: slice) -> Requests:
        size, duration_ms = len(self._at_ms), float(self._at_ms[-1])
        period_ms = 1000 * size / fleet_rate
        stretch = period_ms * (size - 1) / size / duration_ms if duration_ms > 1e-6 else 1.0
        if (size - 1.01) / size <= stretch <= 1 + 1e-9:
            # This is the trace's own rate, counted with or without a gap after its last request.
            stretch = 1.0
        passes = index // size
        within = index - passes * size  # This is several times as fast as a remainder.
        return Requests(
            passes * max(period_ms, duration_ms * stretch) + self._at_ms[within] * stretch,
            self._inputs[within].astype(np.int64),
            self._outputs[within].astype(np.int64),
            counted,
        )


def traffic_of(workload: Workload, sampler: Sampler) -> Traffic:
    if isinstance(workload, TracedWorkload):
        return TracedTraffic(workload, sampler.seed)
    return DrawnTraffic(workload, sampler)


def _variability(traffic: Traffic, arrival_cv: float, replicas: int) -> float:
    """How many times noisier a run is for its bursts and lengths. An answer's length counts for most."""
    burstiness = max(1, 1 + (arrival_cv**2 - 1) / replicas)
    return burstiness + 2 * traffic.output_cv**2 + traffic.input_cv**2


def _rescaled(values: Floats, counted: slice) -> Floats:
    """Rescale a long sample to its exact mean of 1, to reduce variance."""
    if len(values[counted]) < _FEWEST_RESCALED:
        return values
    drawn = float(values[counted].mean())
    return values / drawn if 0.5 < drawn < 2 else values
