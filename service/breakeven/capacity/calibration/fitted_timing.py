"""The timing that a profile's measurements give at one pair of lengths."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.calibration import physics
from breakeven.capacity.calibration.calibration import Calibration
from breakeven.capacity.calibration.cleaning import SAME_LENGTH, SAME_LOAD
from breakeven.capacity.calibration.physics import ATTENTION, CONTEXT, DECODE, DELAY, PROMPT, STEP, Loads
from breakeven.capacity.calibration.sweep import BUSIEST_POOL
from breakeven.capacity.latency.formulas import StepTiming
from breakeven.capacity.latency.request import MeanRequest
from breakeven.capacity.latency.timing import StepCosts, batch_sizes_up_to
from breakeven.capacity.profile import Basis
from breakeven.capacity.topology import Topology
from breakeven.codes import Code
from breakeven.values import MAX_BATCH_SIZE, Notice

_GRID = np.unique(np.concatenate([np.round(2 ** np.arange(0, 12.1, 0.25)), 2.0 ** np.arange(13, 22)]))
"""The loads at which the fit is evaluated, with the measured ones. Latency is straight between them."""

_BAND_DEVIATIONS = 1.9
"""The deviations in a 90% band. A normal's is 1.645, but the errors on runs left out have heavier tails."""

_REPEAT_ERROR = 0.02
"""How far a repeat of a measured run may fall from it."""

QUEUE_ERROR = 0.06
"""Throughput past a plateau is only nearly flat."""

_CARRIED_PLATEAU_ERROR = 0.15
"""A plateau found at other lengths places this one only roughly."""

_UNSEEN_LIMIT_ERROR = 0.08
"""This is added for each doubling past the heaviest run, where a limit may lie that no run reached."""

_KEPT_STEP = 0.8
"""Prefill and KV reads may take no more of the curve than leaves a step this share of its unloaded time."""


class FittedTiming:
    """Past the plateau, `n` counts clients: latency includes their queue, and throughput stays flat."""

    def __init__(
        self,
        calibration: Calibration,
        request: MeanRequest,
        topology: Topology,
        warnings: tuple[Notice, ...],
        drift: float,
    ) -> None:
        self._drift = drift
        self._fit, self._request, self._topology = calibration.fit, request, topology
        self._has_error_band = calibration.has_error_band
        self._coverage = coverage = calibration.coverage(request)
        self._queue_starts = coverage.plateau or math.inf
        self._queued = coverage.nearest.queued if coverage.same_lengths else ()
        self._as_measured = (
            abs(request.cached_tokens / request.input_tokens - coverage.nearest.runs[0].cached_share)
            <= SAME_LENGTH
        )
        self.measured_output_cv = coverage.nearest.runs[-1].output_cv
        self.plateau = round(coverage.plateau) if coverage.plateau else None
        self.measured_up_to = round(coverage.heaviest)
        self.warnings = calibration.warnings + self._coverage_warnings() + warnings

        knots = np.array([run.in_flight for run in coverage.nearest.runs])
        self._grid = np.unique(np.concatenate([_GRID, knots]))
        latencies, self._deviations = self._fit.predict(self._loads(self._grid))
        self._latencies = _shaped(self._grid, latencies, np.searchsorted(self._grid, knots))

    def latency_ms(self, n: Floats) -> Floats:
        running = np.minimum(n, self._queue_starts)
        latency = self._unqueued_ms(running) * np.maximum(1, n / running)
        return latency * np.interp(n, *self._slowdowns) if self._queued else latency

    def ttft_ms(self, n: Floats) -> Floats:
        return np.maximum(0, self.latency_ms(n) - self.decode_ms(n))

    def decode_ms(self, n: Floats) -> Floats:
        """TPOT × (output tokens − 1), as the benchmark would read it.

        The odds of TTFT against decode time follow the physical terms, scaled to pass through the runs.
        """
        if not self._request.decode_steps:
            return np.zeros_like(n)
        running = np.minimum(n, self._queue_starts)
        odds = self._physical_odds(self._loads(running))
        sweep = self._coverage.nearest
        if runs := [run for run in sweep.runs + self._queued if run.tpot_ms]:
            at = Loads.of(runs)
            served = replace(at, n=np.minimum(at.n, sweep.plateau or math.inf))
            decode_ms = np.array([run.tpot_ms for run in runs]) * (at.output_tokens - 1)
            scale = (self._fit.predict(served)[0] / decode_ms - 1) / self._physical_odds(served)
            if not self._coverage.same_lengths:
                scale = np.maximum(scale, 0.1)
            odds = odds * np.interp(n if self._queued else running, at.n, scale)
        return np.asarray(self._unqueued_ms(running) / (1 + np.maximum(odds, -0.5)))

    def step_costs(self, batch_size: int) -> StepCosts:
        """The base of a step is whatever latency the per-token terms and the delay leave unexplained."""
        n, work = batch_sizes_up_to(batch_size), self._work
        steps_ms = self.latency_ms(n) - work.latency_ms(n)
        pool_ms = self._topology.prefill_in_pool(self._pool_prefill_ms)
        if pool_ms:  # The simulator adds the wait for the prefill pool, which the measurements already hold.
            busy = np.minimum(BUSIEST_POOL, pool_ms * n / self.latency_ms(n))
            seen_ms = np.clip(self.ttft_ms(n) - self.ttft_ms(n[:1]), 0, steps_ms / 2)
            steps_ms = steps_ms - np.minimum(seen_ms, pool_ms * busy / (2 * (1 - busy)))
        return replace(
            work.step_costs(batch_size),
            base_ms=steps_ms / self._request.steps(n),
            first_token_delay_ms=max(work.first_token_delay_ms, pool_ms),
            pool_prefill_ms=pool_ms,
        )

    def _pool_prefill_ms(self) -> float:
        sweep = self._coverage.nearest
        return sweep.pool_prefill_ms * self._request.prompt_tokens / sweep.runs[0].prompt_tokens

    def basis(self, n: float) -> Basis:
        coverage = self._coverage
        heaviest = self._queued[-1].in_flight if self._queued else coverage.heaviest
        if self._as_measured and self._was_run(n):
            return "measured"
        if not (coverage.surrounded and self._as_measured and coverage.lightest - 1 < n < heaviest + 1):
            return "extrapolated"
        return "interpolated"

    def relative_error(self, n: float) -> float | None:
        if not self._has_error_band:
            return None
        running = min(n, self._queue_starts)
        deviation = float(np.interp(running, self._grid, self._deviations))
        unseen = _UNSEEN_LIMIT_ERROR * max(0, math.log2(running / self._coverage.heaviest))
        floor = _REPEAT_ERROR
        if n > self._queue_starts and not self._was_run(n):
            floor = QUEUE_ERROR if self._queued else _CARRIED_PLATEAU_ERROR
        return math.expm1(min(3, math.hypot(_BAND_DEVIATIONS * deviation, unseen, floor))) + self._drift

    def _was_run(self, n: float) -> bool:
        request, sweep = self._request, self._coverage.nearest
        return any(
            not run.inferred
            and math.isclose(run.in_flight, n, rel_tol=SAME_LOAD)
            and math.isclose(run.input_tokens, request.input_tokens, rel_tol=SAME_LENGTH / 2)
            and math.isclose(run.output_tokens, request.output_tokens, rel_tol=SAME_LENGTH / 2)
            for run in sweep.runs + sweep.queued
        )

    def _loads(self, n: Floats) -> Loads:
        request = self._request
        lengths = request.input_tokens, request.output_tokens, request.prompt_tokens
        return Loads(n, *(np.full(len(n), float(tokens)) for tokens in lengths))

    def _unqueued_ms(self, n: Floats) -> Floats:
        return np.asarray(np.interp(n, self._grid, self._latencies))

    @cached_property
    def _slowdowns(self) -> tuple[Floats, Floats]:
        """Loads from the plateau on, and their latency over what a plain queue would give."""
        at = Loads.of(self._queued)
        plain = (
            self._fit.predict(replace(at, n=np.full(len(at.n), self._queue_starts)))[0]
            * at.n
            / self._queue_starts
        )
        return np.append(self._queue_starts, at.n), np.append(
            1, [run.latency_ms for run in self._queued] / plain
        )

    def _physical_odds(self, at: Loads) -> Floats:
        prompts = self._coverage.nearest.prompts_per_first_token(at.n)
        first_token = physics.first_token_terms(at, prompts)
        weights = self._fit.weights
        return np.asarray(first_token @ weights / ((physics.latency_terms(at) - first_token) @ weights))

    def _unloaded_ttft_ms(self) -> float:
        """The nearest sweep's lowest TTFT, carried to one request of these lengths by the physical terms."""
        weights = self._fit.weights
        ttft_ms = float(physics.first_token_terms(self._loads(np.ones(1)), np.ones(1))[0] @ weights)
        run = self._coverage.nearest.quickest_start
        if run is None or run.ttft_ms is None:
            return ttft_ms
        prompts = self._coverage.nearest.prompts_per_first_token(np.array([run.sent_together]))
        return ttft_ms * run.ttft_ms / float(physics.first_token_terms(Loads.of([run]), prompts)[0] @ weights)

    @cached_property
    def _work(self) -> StepTiming:
        """The per-token costs of a step: the fitted ones, scaled down if they exceed TTFT or the curve.

        The prefill cost that the runs prove is kept, and only the part above it is scaled down. Whatever
        remains of the unloaded TTFT after prefill becomes a fixed delay.
        """
        request, weights, n = self._request, self._fit.weights, self._grid[self._grid <= MAX_BATCH_SIZE]
        latency, prefill_steps, prompt = self.latency_ms(n), request.prefill_steps(n), request.prompt_tokens
        physical_ms = float(physics.latency_terms(self._loads(n[:1]))[0] @ weights)
        step_ms = float(weights[STEP] * latency[0] / physical_ms)
        steps_ms = np.clip(step_ms * (prefill_steps + request.decode_steps), latency / 1000, latency)
        room = latency - _KEPT_STEP * steps_ms
        spare = room - min(weights[DELAY], room.min() / 2)

        first_token_ms = max(0, self._unloaded_ttft_ms() - step_ms * prefill_steps[0])
        most = self._topology.prefill_in_steps(first_token_ms / prompt)
        sweep = self._coverage.nearest
        proven = min(most, sweep.least_prefill_ms / sweep.runs[0].prompt_tokens, (spare / n).min() / prompt)
        fitted = min(most, weights[PROMPT] + weights[ATTENTION] * (2 * request.input_tokens - prompt))

        def terms(share: float) -> StepTiming:
            return StepTiming(
                request=request,
                base_ms=np.zeros_like,
                per_decode_token_ms=float(share * weights[DECODE]),
                per_prompt_token_ms=float(proven + share * max(0, fitted - proven)),
                per_context_token_ms=float(share * weights[CONTEXT]),
            )

        least_ms = n * proven * prompt
        further_ms = np.maximum(terms(1).latency_ms(n) - least_ms, 1e-30)
        work = terms(float(np.clip(((spare - least_ms) / further_ms).min(), 0, 1)))
        delay_ms = min(first_token_ms - work.per_prompt_token_ms * prompt, (room - work.latency_ms(n)).min())
        return replace(work, first_token_delay_ms=max(0.0, float(delay_ms)))

    def _coverage_warnings(self) -> tuple[Notice, ...]:
        coverage, request, found = self._coverage, self._request, {}
        run = coverage.nearest.runs[0]
        if not coverage.surrounded:
            nearest = (
                f"The nearest runs had {run.input_tokens:,.0f} tokens in and {run.output_tokens:,.0f} out."
            )
            if coverage.same_lengths:
                nearest = "These lengths were measured over only a narrow range of loads."
            found[Code.LENGTHS_NOT_MEASURED] = (
                f"{nearest} Longer requests may also fill the KV cache sooner. Measure a sweep at "
                f"{request.input_tokens:,.0f} in and {request.output_tokens:,.0f} out before you buy."
            )
        if self.plateau and self.plateau <= self.measured_up_to:
            found[Code.PLATEAU_FOUND] = (
                f"The measurements show that the engine runs about {self.plateau} of these requests at once, "
                "and queues the rest. Its cap or its KV memory is the limit."
            )
        return tuple(Notice(code=code, detail=detail) for code, detail in found.items())


def _shaped(n: Floats, latency: Floats, knots: NDArray[np.intp]) -> Floats:
    """Clip the fit so that it has no dip or bump that the runs lack. `knots` index the measured loads.

    Between two of them, latency and throughput each stay between their two values. Outside them, latency
    never falls with load; nor does throughput, which stays flat after a last step that lost some.
    """
    shaped = latency.copy()
    first, last = knots[0], knots[-1]
    inner = np.arange(first, last)
    segment = np.searchsorted(knots, inner, side="right")
    ends = np.array([knots[segment - 1], knots[segment]])
    pace = latency[ends] / n[ends]
    low = np.maximum(latency[ends].min(axis=0), pace.min(axis=0) * n[inner])
    high = np.minimum(latency[ends].max(axis=0), pace.max(axis=0) * n[inner])
    shaped[inner] = np.clip(latency[inner], low, high)

    lighter = np.minimum.accumulate(latency[first::-1])
    shaped[first::-1] = np.maximum(lighter, latency[first] * n[first::-1] / n[first])
    heavier = np.maximum.accumulate(latency[last:]) / n[last:]
    lost = len(knots) > 1 and heavier[0] >= latency[knots[-2]] / n[knots[-2]]
    shaped[last:] = n[last:] * (np.maximum if lost else np.minimum).accumulate(heavier)
    return shaped
