"""Where an engine stops admitting requests, so that more clients only queue.

Without a queue, TTFT grows at most in proportion to the load. Faster growth that lasts to the heaviest run
shows a plateau, beyond which the engine runs no more requests at once. If the runs have no TTFT or TPOT,
flat throughput shows it.

To predict other lengths, the fit must guess the cause. A setting of the engine holds at any length. Any
other plateau is taken for a full KV cache, and is scaled by 1 / (input tokens + output tokens / 2).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from breakeven.capacity.calibration.runs import LoadRun, Problems
from breakeven.capacity.calibration.sweep import Sweep
from breakeven.codes import Code

_QUEUED_SHARE = 0.05
"""A wait of less than this share of latency cannot be told from noise in TTFT."""

_FLAT = 1.04
"""Throughput that grows by less than this has stopped growing."""

_SAME_COUNT = 1.15
"""A queue tells the number of requests running only to within this ratio."""

_OTHER_LENGTH = 1.5
"""A plateau that recurs at contexts this many times apart cannot be KV memory."""

_LONG_FLAT_STRETCH = 1.4
"""Throughput must stay flat over loads this many times apart, or the last step may be noise."""


@dataclass(frozen=True)
class Limits:
    """What the plateaus say of other lengths: a cap on requests, and one on their tokens."""

    requests: float = math.inf
    context_tokens: float = math.inf

    def plateau(self, input_tokens: float, output_tokens: float) -> float | None:
        most = min(self.requests, self.context_tokens / (input_tokens + output_tokens / 2))
        return max(1, round(most)) if math.isfinite(most) else None


def split_at_plateau(runs: list[LoadRun], max_batch_size: int | None, problems: Problems) -> Sweep:
    """Set apart the runs past the plateau, if there is one that lasts to the heaviest load."""
    timed = all(run.tpot_ms for run in runs)
    full = _full_by_ttft(runs) if timed else _full_by_throughput(runs, max_batch_size)
    if full is None and max_batch_size and _flat_past(runs, max_batch_size):
        full = max_batch_size
    if full is None:
        return Sweep(tuple(runs))
    if max_batch_size and 1 / _SAME_COUNT < full / max_batch_size < _SAME_COUNT:
        full = max_batch_size
    full = max(1, round(full))
    below = [run for run in runs if run.in_flight <= full * _FLAT]
    queued = runs[len(below) :]
    if not queued:
        return Sweep(tuple(runs))
    for run in queued:
        if run.offered_per_s:
            problems.add(Code.OVERLOADED_RUN, run.load)
    if not below or below[-1].in_flight * _FLAT < full:
        best = max(queued, key=lambda run: run.tokens_per_ms)  # A run's ramps only lower its throughput.
        latency_ms = full / best.requests_per_ms
        below.append(replace(best, in_flight=full, latency_ms=latency_ms, ttft_ms=None, inferred=True))
    return Sweep(tuple(below), tuple(queued))


def limits(sweeps: Sequence[Sweep], max_batch_size: int | None) -> Limits:
    """Put each plateau down to the engine's cap or to KV memory.

    The highest is the cap if it is the profile's, or a power of two as engines' defaults are, or if
    it recurs at another length. No limit is below what some sweep ran without a queue.
    """
    full = [sweep for sweep in sweeps if sweep.queued]
    if not full:
        return Limits()
    most = max(sweep.runs[-1].in_flight for sweep in sweeps)
    highest = [sweep for sweep in full if sweep.runs[-1].in_flight * _SAME_COUNT > most]
    contexts = [sweep.context_tokens for sweep in highest]
    capped = bool(highest) and (
        most == max_batch_size
        or abs(math.log2(most) - round(math.log2(most))) < math.log2(_FLAT)
        or max(contexts) > _OTHER_LENGTH * min(contexts)
    )
    held = [
        sweep.runs[-1].in_flight * sweep.context_tokens
        for sweep in full
        if not (capped and sweep.runs[-1].in_flight * _SAME_COUNT > most)
    ]
    unqueued = [sweep.runs[-1].in_flight * sweep.context_tokens for sweep in sweeps if not sweep.queued]
    return Limits(most if capped else math.inf, max([median(held), *unqueued]) if held else math.inf)


def _full_by_ttft(runs: list[LoadRun]) -> float | None:
    """Requests running = throughput × (latency − queue time).

    Prompts sent in a wave make TTFT grow in proportion to the load at most, so any more is a queue.
    """
    calm: LoadRun | None = None
    running: list[float] = []
    for run in runs:
        wait = _first_token_ms(run)
        if calm is None:
            allowed = run.latency_ms - wait if run.overloaded else math.inf
        else:
            allowed = _first_token_ms(calm) * run.in_flight / calm.in_flight
        usual = _first_token_ms(calm) if calm else run.tpot_ms or 0
        decoding = run.requests_per_ms * (run.latency_ms - wait + usual)
        stalled = (
            calm is not None and decoding < _FLAT * calm.in_flight and run.in_flight > _SAME_COUNT * decoding
        )
        if wait - allowed > _QUEUED_SHARE * run.latency_ms or (calm and stalled and _same_tpot(run, calm)):
            running.append(decoding)
        else:
            calm, running = run, []
    if not running:
        return None
    full = median(running[-3:])
    if calm and (
        full < calm.in_flight or (full < _SAME_COUNT * calm.in_flight and _same_tpot(runs[-1], calm))
    ):
        return calm.in_flight
    return full


def _same_tpot(run: LoadRun, calm: LoadRun) -> bool:
    return (run.tpot_ms or 0) < _FLAT * (calm.tpot_ms or 0)


def _flat_past(runs: list[LoadRun], cap: int) -> bool:
    """Whether the runs agree with the profile's cap. If not, they were made with a higher one."""
    at_cap = np.interp(cap, [run.in_flight for run in runs], [run.ms_per_token for run in runs])
    past = [run for run in runs if run.in_flight >= _SAME_COUNT * cap]
    return 0 < len(past) < len(runs) and all(run.tokens_per_ms < _FLAT**2 * cap / at_cap for run in past)


def _first_token_ms(run: LoadRun) -> float:
    decode_ms = (run.tpot_ms or 0) * (run.output_tokens - 1)
    return run.ttft_ms or max(run.latency_ms - decode_ms, run.tpot_ms or 0)


def _full_by_throughput(runs: list[LoadRun], max_batch_size: int | None) -> float | None:
    """The load at which the line through the two runs before the flat stretch reaches its throughput."""
    rates = [run.tokens_per_ms for run in runs]
    start = next(at for at, rate in enumerate(rates) if rate * _FLAT >= max(rates))
    first = runs[start]
    lasts = runs[-1].in_flight >= _LONG_FLAT_STRETCH * first.in_flight or first.overloaded
    if not lasts or min(rates[start:]) * _SAME_COUNT < rates[start]:
        return None
    if start and max_batch_size and runs[start - 1].in_flight < max_batch_size < first.in_flight:
        return max_batch_size
    if start < 2:
        return first.in_flight
    a, b = runs[start - 2 : start]
    slope = max(0, (b.ms_per_token - a.ms_per_token) / (b.in_flight - a.in_flight))
    spare = 1 - slope * rates[start]
    reached = (b.ms_per_token - slope * b.in_flight) * rates[start] / spare if spare > 0 else math.inf
    return min(max(reached, b.in_flight), first.in_flight)
