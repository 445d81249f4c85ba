"""The runs at one pair of lengths, and what their times to the first token say about prefill."""

import math
from dataclasses import dataclass
from statistics import median

import numpy as np

from breakeven.arrays import Floats
from breakeven.capacity.calibration.runs import LoadRun

_WAVE_SHARE = 0.15
"""A benchmark's request waits behind this share of the other clients' prompts. It would be a half if all
were sent at once, and a twentieth if only the first of ten waves were."""

# How far, in logs, a TTFT may stand from the terms that explain it. A wave adds more for each e-fold of
# prompts.
_TTFT_SPREAD, _WAVE_SPREAD, _STATIC_TTFT_SPREAD = 0.1, 0.4, 0.04

BUSIEST_POOL = 0.9
"""A prefill pool that kept up with a run is taken to have been busy for at most this share of it."""

_FEWEST_RUNS = 3
_LEAST_SPAN = 4
"""A sweep that spans less than this ratio of loads was a spot check, and not a search for the limit."""


@dataclass(frozen=True)
class Sweep:
    """A sweep of an engine that batches continuously."""

    runs: tuple[LoadRun, ...]
    """The runs with no queue, lightest first. With a plateau, the last is the engine just full."""
    queued: tuple[LoadRun, ...] = ()

    @property
    def plateau(self) -> float | None:
        return self.runs[-1].in_flight if self.queued else None

    @property
    def spans_loads(self) -> bool:
        return bool(self.queued) or self.runs[-1].in_flight >= _LEAST_SPAN * self.runs[0].in_flight

    @property
    def context_tokens(self) -> float:
        """What a running request holds in the KV cache, on average."""
        return self.runs[-1].input_tokens + self.runs[-1].output_tokens / 2

    @property
    def quickest_start(self) -> LoadRun | None:
        """The run with the lowest TTFT."""
        started = [run for run in self.runs if run.ttft_ms and not run.overloaded]
        return min(started, key=lambda run: run.ttft_ms or 0, default=None)

    @property
    def prefill_runs(self) -> list[LoadRun]:
        """The runs whose TTFT tells the time of prefill. At heavier loads it mostly tells of waves."""
        return [run] if (run := self.quickest_start) else []

    @property
    def lacks_prefill(self) -> bool:
        return not self.prefill_runs

    @property
    def least_prefill_ms(self) -> float:
        """What a prompt must take at least, or 0.

        If n clients all send at once, the mean one waits for n / 2 prompts. So a prompt takes at least twice
        what each further client adds to TTFT.
        """
        closed = [(run.in_flight, run.ttft_ms) for run in self.runs if run.ttft_ms and not run.offered_per_s]
        if len(closed) < _FEWEST_RUNS:
            return 0
        (lightest, first), *heavier = closed
        added = median((ttft_ms - first) / max(1, n - lightest) for n, ttft_ms in heavier)
        return max(0, min(2 * added, first))

    @property
    def pool_prefill_ms(self) -> float:
        """The time that a separate prefill pool spends on a prompt, from how TTFT grows with the load.

        At a rate λ, an M/D/1 queue with service s waits w = λ s² / (2 (1 − λ s)), so s = √(w² + 2 w / λ) − w.
        The pool was never slower than the highest throughput of the sweep allows.
        """
        first = self.quickest_start
        waits = [
            (run.ttft_ms - (first.ttft_ms or 0), run.requests_per_ms)
            for run in self.runs
            if first
            and run.ttft_ms
            and run.offered_per_s
            and run.in_flight > first.in_flight
            and not run.overloaded
        ]
        at_a_rate = (
            median(math.sqrt(wait**2 + 2 * wait / rate) - wait for wait, rate in waits) if waits else 0
        )
        fastest = max(run.requests_per_ms for run in self.runs + self.queued)
        return (
            min(max(at_a_rate, self.least_prefill_ms), BUSIEST_POOL / fastest, first.ttft_ms or 0)
            if first
            else 0
        )

    def prompts_per_first_token(self, n: Floats) -> Floats:
        """How many prompts a benchmark of n clients computes before a request's first token."""
        return 1 + _WAVE_SHARE * (n - 1)

    def ttft_spreads(self, prompts: Floats) -> Floats:
        return np.asarray(_TTFT_SPREAD + _WAVE_SPREAD * np.log(prompts))


class StaticSweep(Sweep):
    """A sweep of static batches. Each computes all its prompts first, so every TTFT tells its prefill."""

    lacks_prefill = False
    """A static request is answered when its batch ends, so the split of its time matters little."""

    @property
    def prefill_runs(self) -> list[LoadRun]:
        return [run for run in self.runs if run.ttft_ms]

    def prompts_per_first_token(self, n: Floats) -> Floats:
        return n

    def ttft_spreads(self, prompts: Floats) -> Floats:
        return np.full(len(prompts), _STATIC_TTFT_SPREAD)

    @property
    def least_prefill_ms(self) -> float:
        return 0
