"""A timing from measured points."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from breakeven.capacity.formulas import Request, batch_sizes_up_to
from breakeven.capacity.profile import Basis, MeasuredCurve
from breakeven.capacity.timing import Floats, StepCosts
from breakeven.values import Notice


def _terms(n: Floats, i: Floats | float, o: Floats | float) -> Floats:
    return np.stack([o + 0 * n, o * np.sqrt(n), n * o, n * i, n * o * (i + o / 2)], axis=-1)


@dataclass
class MeasuredTiming:
    curve: MeasuredCurve
    request: Request
    warnings: tuple[Notice, ...] = ()
    plateau: int | None = None

    def __post_init__(self) -> None:
        rows = []
        for p in self.curve.points:
            speed = p.output_tokens_per_s or 1
            latency = p.latency_ms or (
                (p.ttft_ms or p.tpot_ms) + p.tpot_ms * (p.output_tokens - 1)
                if p.tpot_ms
                else 1000 * (p.concurrency or 1) * p.output_tokens / speed
            )
            n = p.concurrency or 1 + (p.requests_per_s or 0) * latency / 1000
            rows.append((n, p.input_tokens, p.output_tokens, latency))
        self._n, i, o, latencies = np.array(sorted(rows), dtype=float).T
        terms = _terms(self._n, i, o) / latencies[:, None]
        scale = terms.max(axis=0)
        ridged = np.vstack([terms / scale, 0.03 * np.eye(len(scale))])
        self._weights = nnls(ridged, np.r_[np.ones(len(rows)), np.zeros(len(scale))])[0] / scale
        self._residuals = -np.log(terms @ self._weights)
        self.measured_up_to = round(self._n[-1])

    def latency_ms(self, n: Floats) -> Floats:
        physics = _terms(n, self.request.input_tokens, self.request.output_tokens) @ self._weights
        return np.asarray(physics * np.exp(np.interp(np.log(n), np.log(self._n), self._residuals)))

    def ttft_ms(self, n: Floats) -> Floats:
        return self.latency_ms(n) / self.request.output_tokens

    def step_costs(self, batch_size: int) -> StepCosts:
        return StepCosts(self.ttft_ms(batch_sizes_up_to(batch_size)))

    def basis(self, n: float) -> Basis:
        return "interpolated" if self._n[0] <= n <= self._n[-1] else "extrapolated"

    def relative_error(self, n: float) -> float | None:
        return None
