"""Latency at any load and lengths: physical terms, times a correction that passes through the runs.

log latency = log(terms × weights) + a Gaussian process. The weights are the most probable ones under
a prior, so they stay positive, and those that the runs cannot tell apart keep sensible proportions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from breakeven.arrays import Floats
from breakeven.capacity.calibration import physics
from breakeven.capacity.calibration.physics import DECODE, TERMS, Loads, Prior
from breakeven.capacity.calibration.sweep import Sweep

# The correction's parts: a standard deviation in log latency, and how far it carries in log load or log
# length. They are round values that suit eleven public sources at once.
_STEP_SPREAD, _STEP_REACH = 0.04, 1.5
"""Bends in the time of a step, which every length shares."""
_KINK_SPREAD, _KINK_REACH = 0.014, 0.15
"""Jumps in it, as where the engine changes kernel."""
_SMOOTH_SPREAD, _LOAD_REACH, _LENGTH_REACH = 0.06, 2.5, 2.5
_SWEEP_SPREAD = 0.02
_RUN_SPREAD = 0.01

_LEAST_PREFILL_SPREAD = 0.3
"""How far, in logs, the least time of a prefill may stand above the terms that explain it."""
_PRIOR_VARIANCE_SHARE = 0.6
"""The prior is wider than predictions at other lengths prove to need: this share of its variance fits."""
_USUAL_RUNS = 3
"""The usual roughness counts for this many runs, against the roughness that the runs show."""

_MOST_PRIOR_DISTANCE = 12.6
"""In squared standard deviations: the 95th percentile of chi-squared for the weights' six proportions."""

_BLOCK = 128
_MOST_ITERATIONS = 12
_SETTLED_STEP = 0.05
"""The search stops once no weight moves by more than this, in logs."""


class Fit:
    """A fit to the runs below each plateau."""

    def __init__(self, sweeps: Sequence[Sweep], prior: Prior) -> None:
        runs = [run for sweep in sweeps for run in sweep.runs]
        self._known = Loads.of(runs)
        terms = physics.latency_terms(self._known)
        observed = np.log([run.latency_ms for run in runs])
        hints = [hint for hint in (_first_tokens(sweeps), _least_prefills(sweeps)) if len(hint.times_ms)]

        curvature, distance = self._fit_weights(prior, terms, observed, hints)
        if distance > _MOST_PRIOR_DISTANCE and prior != (usual := Prior(delay=prior.delay)):
            # The named model and GPU disagree with the runs, so the runs are fitted as if none were named.
            curvature, _ = self._fit_weights(usual, terms, observed, hints)
        self._weight_covariance = np.linalg.inv(curvature)
        whitened = self._whiten @ _linearized(terms, observed, self.weights)
        self._slopes, self._residuals = whitened[:, :TERMS], whitened[:, TERMS]

        pull = self._whiten.T @ self._slopes
        certainty = (self._whiten**2).sum(axis=0) - ((pull @ self._weight_covariance) * pull).sum(axis=1)
        certainty = np.maximum(certainty, 1e-3)
        self.left_out_errors: Floats = self._whiten.T @ self._residuals / certainty
        """Each run's log error when it is left out, in the closed form that a linear model has."""
        surprise = np.abs(self.left_out_errors) @ np.sqrt(certainty) / math.sqrt(2 / math.pi)
        self._roughness = (_USUAL_RUNS + surprise) / (_USUAL_RUNS + len(runs))

    def predict(self, at: Loads) -> tuple[Floats, Floats]:
        """Latency in ms, and the standard deviation of its log."""
        terms = physics.latency_terms(at)
        physical = terms @ self.weights
        share = self._step_share(terms)
        near = self._covariance(at, share) @ self._whiten.T
        unconditioned = (_STEP_SPREAD**2 + _KINK_SPREAD**2) * share**2
        unconditioned += _SMOOTH_SPREAD**2 + _SWEEP_SPREAD**2 + _RUN_SPREAD**2
        of_correction = np.maximum(0, unconditioned - (near**2).sum(axis=1))
        slopes = terms * self.weights / physical[:, None] - near @ self._slopes
        of_weights = ((slopes @ self._weight_covariance) * slopes).sum(axis=1)
        variance = of_correction * self._roughness**2 + of_weights * _PRIOR_VARIANCE_SHARE * max(
            1, self._roughness
        )
        return physical * np.exp(np.clip(near @ self._residuals, -40, 40)), np.sqrt(np.abs(variance))

    def _fit_weights(
        self, prior: Prior, terms: Floats, observed: Floats, hints: Sequence["_Hints"]
    ) -> tuple[Floats, float]:
        """Set the weights. Returns the curvature there, and their squared distance from the prior."""
        expected: Floats = prior.mean + np.mean(observed - np.log(terms @ np.exp(prior.mean)))
        precision = np.linalg.inv(prior.covariance).astype(float)
        self.weights: Floats = np.exp(expected)
        for _ in range(2):  # The correction's size depends on the weights, so they are fitted twice.
            self._kernel_weights: Floats = self.weights
            self._known_share: Floats = self._step_share(terms)
            self._whiten: Floats = _whitener(self._covariance(self._known, self._known_share))
            self.weights, curvature = _most_probable(
                self.weights, expected, precision, (terms, observed, self._whiten), hints
            )
        offset = np.log(self.weights) - expected
        return curvature, float(offset @ precision @ offset)

    def _step_share(self, terms: Floats) -> Floats:
        """The part of latency that is neither prefill, KV reads nor delay."""
        weights = self._kernel_weights
        return np.asarray(terms[:, : DECODE + 1] @ weights[: DECODE + 1] / (terms @ weights))

    def _covariance(self, at: Loads, share: Floats) -> Floats:
        """The covariance of the correction here with that at the runs, in blocks that bound memory."""
        blocks = [slice(start, start + _BLOCK) for start in range(0, len(share), _BLOCK)]
        return np.concatenate([self._covariance_block(at.logs[:, rows], share[rows]) for rows in blocks])

    def _covariance_block(self, logs: Floats, share: Floats) -> Floats:
        loads, inputs, outputs = logs[:, :, None] - self._known.logs[:, None, :]
        load, length = np.abs(loads), np.sqrt(inputs**2 + outputs**2)
        kink = np.exp(-load / _KINK_REACH)
        covariance: Floats = _STEP_SPREAD**2 * _matern(load / _STEP_REACH) + _KINK_SPREAD**2 * kink
        covariance *= np.outer(share, self._known_share)
        covariance += _SMOOTH_SPREAD**2 * _matern(load / _LOAD_REACH) * _matern(length / _LENGTH_REACH)
        covariance += _SWEEP_SPREAD**2 * np.exp(-length / _LENGTH_REACH)
        covariance += _RUN_SPREAD**2 * kink * np.exp(-length / _KINK_REACH)
        return covariance


@dataclass(frozen=True)
class _Hints:
    """Times that the weights should explain, loosely and with no correction."""

    terms: Floats
    times_ms: Floats
    spreads: Floats
    lower_bounds: bool = False

    def rows(self, weights: Floats) -> Floats:
        """All hints err alike, so together they count for no more than one."""
        rows = _linearized(self.terms, np.log(self.times_ms), weights)
        rows /= self.spreads[:, None] * math.sqrt(len(rows))
        return rows[rows[:, TERMS] > 0] if self.lower_bounds else rows


def _first_tokens(sweeps: Sequence[Sweep]) -> _Hints:
    runs = [run for sweep in sweeps for run in sweep.prefill_runs]
    prompts = sweeps[0].prompts_per_first_token(np.array([run.sent_together for run in runs]))
    terms = physics.first_token_terms(Loads.of(runs), prompts)
    return _Hints(terms, np.array([run.ttft_ms for run in runs]), sweeps[0].ttft_spreads(prompts))


def _least_prefills(sweeps: Sequence[Sweep]) -> _Hints:
    known = [(sweep.runs[0], ms) for sweep in sweeps if (ms := sweep.least_prefill_ms)]
    ones = np.ones(len(known))
    terms = physics.prefill_terms(Loads.of([run for run, _ in known]), ones)
    return _Hints(terms, np.array([ms for _, ms in known]), ones * _LEAST_PREFILL_SPREAD, lower_bounds=True)


def _most_probable(
    weights: Floats,
    expected: Floats,
    precision: Floats,
    latencies: tuple[Floats, Floats, Floats],
    hints: Sequence[_Hints],
) -> tuple[Floats, Floats]:
    """Gauss–Newton on the log weights. Also returns the curvature there.

    The curvature is taken after the last step. One from before it does not match the final slopes, and can
    make a run's variance when left out come out negative.
    """
    terms, observed, whiten = latencies

    def normal_matrix(at: Floats) -> Floats:
        rows = np.concatenate([whiten @ _linearized(terms, observed, at), *(hint.rows(at) for hint in hints)])
        return rows.T @ rows

    normal = normal_matrix(weights)
    for _ in range(_MOST_ITERATIONS):
        gradient = normal[:TERMS, TERMS] - precision @ (np.log(weights) - expected)
        step = np.linalg.solve(normal[:TERMS, :TERMS] + precision, gradient)
        size = np.abs(step).max()
        weights = weights * np.exp(step / max(1, size))
        normal = normal_matrix(weights)
        if size < _SETTLED_STEP:
            break
    return weights, normal[:TERMS, :TERMS] + precision


def _linearized(terms: Floats, observed: Floats, weights: Floats) -> Floats:
    """Each row: the slopes of its log prediction in the log weights, then its residual."""
    total = terms @ weights
    rows = np.empty((len(total), TERMS + 1))
    rows[:, :TERMS], rows[:, TERMS] = terms * weights / total[:, None], observed - np.log(total)
    return rows


def _matern(distance: Floats) -> Floats:
    """The Matérn 3/2 correlation: smooth, yet able to turn a corner."""
    scaled = math.sqrt(3) * distance
    return np.asarray((1 + scaled) * np.exp(-scaled))


def _whitener(covariance: Floats) -> Floats:
    """The inverse of the Cholesky factor. It overwrites its argument."""
    covariance[np.diag_indices_from(covariance)] += 1e-10
    lower, _ = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    return np.asarray(lapack.dtrtri(lower, lower=True, overwrite_c=True)[0])
