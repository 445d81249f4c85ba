"""A profile's points, cleaned and fitted once, and what they cover."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.calibration.cleaning import SAME_LENGTH, sweeps_of
from breakeven.capacity.calibration.fit import Fit
from breakeven.capacity.calibration.physics import DELAY_AT_THE_SERVER, Prior
from breakeven.capacity.calibration.plateau import limits, split_at_plateau
from breakeven.capacity.calibration.plausibility import is_prefill_too_fast
from breakeven.capacity.calibration.runs import Problems
from breakeven.capacity.calibration.sweep import StaticSweep, Sweep
from breakeven.capacity.estimates import FitSummary
from breakeven.capacity.latency.request import MeanRequest
from breakeven.capacity.latency.roofline import roofline
from breakeven.capacity.profile import MeasuredCurve, Point, Profile
from breakeven.codes import Code
from breakeven.values import Notice

_CLOSE_LENGTH = 0.3
"""Runs within this much, in logs, count toward the range of loads: a few real prompts vary so."""

_CLOSENESS_POWER = 4.0
"""A sweep weighs 1 / distance⁴, so that the nearest ones decide."""

_ENOUGH_RUNS = 3
_POOR_FIT = 0.1
_MANY_POINTS = 200
"""A fit keeps a square matrix of its runs: 0.3 MB at this many, and 32 MB at 2,000."""

_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class Coverage:
    """How one length pair stands to the measured ones."""

    nearest: Sweep
    same_lengths: bool
    surrounded: bool
    """Whether it is inside the convex hull, in logs, of the pairs that were swept over loads."""
    lightest: float
    heaviest: float
    plateau: float | None


class Calibration:
    def __init__(
        self,
        points: tuple[Point, ...],
        prior: Prior,
        static: bool,
        max_batch_size: int | None,
        hit_the_cache: bool,
    ):
        problems = Problems()
        self._sweeps = [
            StaticSweep(tuple(runs)) if static else split_at_plateau(runs, max_batch_size, problems)
            for runs in sweeps_of(points, problems, keep_slow_starts=hit_the_cache)
        ]
        self._limits = limits(self._sweeps, max_batch_size)
        self.fit = Fit(self._sweeps, prior)
        placed = [(at, run) for at, sweep in enumerate(self._sweeps) for run in sweep.runs + sweep.queued]
        self._sweep_of = np.array([at for at, _ in placed])
        self._lengths = np.log([(run.input_tokens, run.output_tokens) for _, run in placed])
        self._cached_shares = np.array([run.cached_share for _, run in placed])
        self._loads = np.log([run.in_flight for _, run in placed])
        self._speeds = np.log([run.tokens_per_ms for _, run in placed])
        self._ranges = np.array([(s.runs[0].in_flight, s.runs[-1].in_flight) for s in self._sweeps], float)
        spans = np.array([sweep.spans_loads for sweep in self._sweeps])
        self._sets_range = spans if spans.any() else ~spans
        self.has_error_band = len(placed) >= _ENOUGH_RUNS
        self.warnings = problems.notices() + self._fit_warnings()

    def coverage(self, request: MeanRequest) -> Coverage:
        input_tokens, output_tokens = request.input_tokens, request.output_tokens
        offsets = self._lengths - np.log([input_tokens, output_tokens])
        distances = np.abs(offsets).max(axis=1)
        other_cache = np.abs(self._cached_shares - request.cached_tokens / input_tokens)
        nearest = self._sweeps[self._sweep_of[(distances + SAME_LENGTH * other_cache).argmin()]]
        same_lengths = bool(distances.min() <= SAME_LENGTH)
        closeness = np.zeros(len(self._sweeps))
        np.maximum.at(closeness, self._sweep_of, np.maximum(distances, 1e-9) ** -_CLOSENESS_POWER)
        lightest, heaviest = self._range_of_loads(closeness)
        swept = offsets[self._sets_range[self._sweep_of]]
        swept_here = np.abs(swept).max(axis=1).min() <= SAME_LENGTH
        plateau = self._limits.plateau(input_tokens, output_tokens)
        if same_lengths and plateau:
            plateau = nearest.plateau or max(plateau, nearest.runs[-1].in_flight)
        return Coverage(
            nearest=nearest,
            same_lengths=same_lengths,
            surrounded=bool(swept_here or (swept @ _DIRECTIONS).max(axis=0).min() >= -SAME_LENGTH),
            lightest=lightest,
            heaviest=min(heaviest, plateau or math.inf),
            plateau=plateau,
        )

    def edge_before(self, request: MeanRequest) -> MeanRequest | None:
        """The request cut down to the longest prompt and the longest context that were measured.

        It is None if the request is not beyond them.
        """
        inputs, outputs = np.exp(self._lengths).T
        contexts, slack = inputs + outputs / 2, math.exp(SAME_LENGTH / 2)
        if request.input_tokens <= slack * inputs.max() and request.context_tokens <= slack * contexts.max():
            return None
        prompt = min(request.input_tokens, float(inputs.max()))
        answer = max(float(outputs[contexts.argmax()]), 2 * (float(contexts.max()) - prompt))
        share = prompt / request.input_tokens
        return replace(
            request,
            input_tokens=prompt,
            output_tokens=min(request.output_tokens, answer),
            cached_tokens=request.cached_tokens * share,
            cached_variance=request.cached_variance * share**2,
        )

    def _range_of_loads(self, closeness: Floats) -> tuple[float, float]:
        """The range of the close sweeps, or else a mean of all. A spot check can only widen it."""
        close = closeness >= _CLOSE_LENGTH**-_CLOSENESS_POWER
        ranges = self._ranges[close]
        if not (close & self._sets_range).any():
            weights = closeness * self._sets_range
            ranges = np.vstack([ranges, np.exp(weights @ np.log(self._ranges) / weights.sum())])
        return float(ranges.min()), float(ranges.max())

    def summary(self) -> FitSummary:
        return FitSummary(
            leave_one_out_error=self._left_out_error(), exponent=self._exponent(), warnings=self.warnings
        )

    def _left_out_error(self) -> float | None:
        errors = self.fit.left_out_errors
        if len(errors) < _ENOUGH_RUNS:
            return None
        return float(np.median(np.abs(np.expm1(np.clip(-errors, -20, 20)))))

    def _exponent(self) -> float | None:
        """The slope of log throughput on log load, with a level of its own for each length pair."""
        loads, speeds = self._centred(self._loads), self._centred(self._speeds)
        return float(loads @ speeds / (loads @ loads)) if loads @ loads > 1e-9 else None

    def _centred(self, values: Floats) -> Floats:
        means = np.bincount(self._sweep_of, values) / np.bincount(self._sweep_of)
        return np.asarray(values - means[self._sweep_of])

    def _fit_warnings(self) -> tuple[Notice, ...]:
        found = {}
        if not self.has_error_band or np.ptp(self._loads) < 0.1:
            found[Code.TOO_FEW_POINTS] = (
                "How latency grows with load is mostly assumed. Measure at least three loads, and better "
                "every power of two up to saturation."
            )
        elif (error := self._left_out_error()) and error > _POOR_FIT:
            found[Code.POOR_FIT] = (
                f"The other points predict a point left out only to within {error:.0%}. Check that all come "
                "from one setup, and measure more loads."
            )
        if all(sweep.lacks_prefill for sweep in self._sweeps):
            found[Code.PREFILL_ASSUMED] = (
                "No run without a queue gives its time to the first token (TTFT), so the split of latency "
                "into prefill and decode is assumed, and predicted TTFT with it. Add the TTFT to the "
                "lightest point."
            )
        return tuple(Notice(code=code, detail=detail) for code, detail in found.items())


_small_fits = lru_cache(maxsize=64)(Calibration)
_large_fits = lru_cache(maxsize=2)(Calibration)


def calibration_of(profile: Profile, curve: MeasuredCurve) -> Calibration:
    """Fits are cached by content. The roofline, if the profile has one, says what proportions to expect."""
    expected = roofline(profile)
    cache = _small_fits if len(curve.points) <= _MANY_POINTS else _large_fits
    prior = Prior.of(expected) if expected else Prior()
    if curve.timed_by == "server":
        prior = replace(prior, delay=DELAY_AT_THE_SERVER)
    hit_the_cache = any(is_prefill_too_fast(profile, point) for point in curve.points)
    return cache(curve.points, prior, profile.batching == "static", profile.max_batch_size, hit_the_cache)
