"""Offering a workload's peak, and judging whether its SLO held."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from statistics import fmean
from typing import NamedTuple

import numpy as np

from breakeven.capacity.workload import Slo, Workload
from breakeven.errors import InvalidError
from breakeven.measuring.exchange import Exchange
from breakeven.measuring.generator import LoadGenerator
from breakeven.measuring.run import Run
from breakeven.measuring.schedule import run_length, schedule

FEWEST_REQUESTS = 30
MOST_REQUESTS = 200_000
_MOST_FAILED_SHARE = 0.01
"""Up to this share, failures only use up the misses that the percentile allows."""

_MOST_UNFINISHED_SHARE = 0.1
_LIGHTER = 0.9
"""Requests under this share of the workload's lengths are an easier load, which proves nothing of it."""

_LOADED_LATENCY = 2
"""Under load, a request is taken to last at least this many times as long as it does alone."""

METRICS = {
    "ttft_ms": "TTFT",
    "first_answer_ms": "first answer",
    "tpot_ms": "TPOT",
    "stall_ms": "longest stall",
    "latency_ms": "latency",
    "queue_ms": "queueing",
}
"""Each limit of an SLO, and its name in a sentence."""


class SloOutcome(IntEnum):
    """Its value is the command's exit code."""

    HELD = 0
    UNKNOWN = 1
    MISSED = 3


@dataclass(frozen=True)
class Judgement:
    outcome: SloOutcome
    reason: str


class Bounds(NamedTuple):
    """What is known of one request's time, in ms. The two are equal once it has been seen."""

    least: float
    most: float


async def offer_peak(
    generator: LoadGenerator,
    announce: Callable[[str], None],
    share_of: int,
    predicted_latency_ms: float,
    cache_hit_share: float | None = None,
) -> Run:
    """Offer the peak rate, or what one of `share_of` replicas would get of it, for the time that is left.

    A common prefix would always hit the cache, so prompts miss it as often as real ones are predicted to.
    """
    workload, prompts = generator.workload, generator.prompts
    if workload.conversation_tokens and cache_hit_share is not None:
        prompts.miss_chance = (
            (1 - cache_hit_share) * workload.cache_read_tokens / workload.conversation_tokens
        )
        prompts.shared_share = workload.shared_prefix_tokens / workload.input_tokens
    rate = workload.peak_rate / share_of
    announce("Warming up")
    lone = await generator.warm_up()
    latency_s = max(predicted_latency_ms, _LOADED_LATENCY * lone.latency_ms) / 1000
    length = run_length(rate, generator.seconds_left, latency_s, MOST_REQUESTS)
    if length.measured < FEWEST_REQUESTS:
        raise _too_little_time(rate, 5 * latency_s)
    announce(f"{rate:.3g} requests/s")
    return await generator.at_rate(schedule(generator.workload, rate, length, share_of))


def check_enough_time(rate: float, seconds: float) -> None:
    if rate * seconds < FEWEST_REQUESTS:
        raise _too_little_time(rate, 10)


def _too_little_time(rate: float, overhead_s: float) -> InvalidError:
    needed_s = math.ceil(1.2 * FEWEST_REQUESTS / rate + overhead_s)
    detail = (
        f"cannot tell from under {FEWEST_REQUESTS} requests: at {rate:.3g} a second, allow about {needed_s:,}"
    )
    return InvalidError(detail, field="--max-seconds")


def judge(run: Run, workload: Workload) -> Judgement:
    """A miss needs only enough requests that are known to be late. To hold, the whole run must be sound."""
    if run.failures.total() > _MOST_FAILED_SHARE * len(run.exchanges):
        return Judgement(SloOutcome.UNKNOWN, run.failure_report())
    if slow_client := run.slow_client_report():
        return Judgement(SloOutcome.UNKNOWN, slow_client)
    if len(run.exchanges) < FEWEST_REQUESTS:
        return Judgement(
            SloOutcome.UNKNOWN, f"under {FEWEST_REQUESTS} requests were sent; raise --max-seconds"
        )

    slo = workload.slo or Slo()
    missed, open_to_doubt = [], []
    for metric, name in METRICS.items():
        if (limit := getattr(slo, metric)) is None:
            continue
        times = _bounds_of(run, workload, metric)
        allowed = len(times) - math.ceil(len(times) * slo.percentile / 100 - 1e-9)
        if (late := sum(time.least > limit for time in times)) > allowed:
            missed.append(f"{late / len(times):.1%} of requests were over {limit:,g} ms in {name}")
        elif sum(time.most > limit for time in times) > allowed:
            open_to_doubt.append(metric)
    if missed:
        return Judgement(
            SloOutcome.MISSED, f"{', and '.join(missed)}, where {100 - slo.percentile:g}% may be"
        )
    if run.queue_growth:
        served = f"{run.requests_per_s:.3g} of {run.load}"
        return Judgement(SloOutcome.MISSED, f"the server completed about {served}, so its queue kept growing")
    if doubt := _doubt_about(run, workload, open_to_doubt):
        return Judgement(SloOutcome.UNKNOWN, doubt)
    return Judgement(SloOutcome.HELD, f"{len(run.succeeded):,} requests were served at {run.load}")


def _doubt_about(run: Run, workload: Workload, open_metrics: Sequence[str]) -> str | None:
    if open_metrics == ["queue_ms"]:
        return "a client cannot see queueing apart from TTFT, which was over the limit on queueing"
    if open_metrics and run.failures:
        return run.failure_report()
    too_few = len(run.succeeded) < max(FEWEST_REQUESTS, (1 - _MOST_UNFINISHED_SHARE) * len(run.exchanges))
    if open_metrics or too_few:
        return f"only {len(run.succeeded):,} of {len(run.exchanges):,} requests ended; raise --max-seconds"
    for name, wanted, seen in (
        ("answers", workload.output_tokens, [each.output_tokens for each in run.succeeded]),
        ("prompts", workload.input_tokens, [each.input_tokens for each in run.succeeded]),
    ):
        if fmean(seen) < _LIGHTER * wanted - 1:
            return f"the {name} had {fmean(seen):,.0f} of the workload's {wanted:,.0f} tokens, an easier load"
    return None


def measured_ms(run: Run, workload: Workload, metric: str) -> list[float]:
    """The times to show. One that was cut short counts at what it had reached, and a failure not at all."""
    return [time.least for time in _bounds_of(run, workload, metric) if time.least]


def _bounds_of(run: Run, workload: Workload, metric: str) -> list[Bounds]:
    """One for each request that has this metric, or for an agent's latency one for each task."""
    times = [time for each in run.exchanges if (time := _bounds(run, each, workload).get(metric))]
    if metric == "latency_ms" and workload.calls_per_task > 1 and run.succeeded:
        # A task's calls come about one latency apart, and so meet much the same load.
        stride = 1 + int(run.requests_per_s * run.latency_ms / 1000)
        calls = [np.roll(times, -stride * step, axis=0) for step in range(workload.calls_per_task)]
        return [Bounds(*task) for task in np.sum(calls, axis=0).tolist()]
    return times


def _bounds(run: Run, exchange: Exchange, workload: Workload) -> dict[str, Bounds]:
    if exchange.failure:
        return dict.fromkeys(METRICS, Bounds(0, math.inf))
    age_ms, stall_ms = 1000 * max(0, run.ended - exchange.due), 1000 * exchange.longest_gap_s
    waited_ms = exchange.ttft_ms if exchange.succeeded or exchange.first_text is not None else age_ms
    if not exchange.succeeded:
        ttft = Bounds(waited_ms, math.inf if exchange.first_text is None else waited_ms)
        return {
            "ttft_ms": ttft,
            "first_answer_ms": Bounds(waited_ms, math.inf) if workload.reasoning_tokens else ttft,
            "tpot_ms": Bounds(0, math.inf),
            "stall_ms": Bounds(stall_ms, math.inf),
            "latency_ms": Bounds(age_ms, math.inf),
            "queue_ms": Bounds(0, ttft.most),
        }
    # The model reasons as it likes about a random prompt, so the workload's share of each answer stands in.
    reasoning_tokens = exchange.output_tokens * workload.reasoning_tokens / (workload.output_tokens or 1)
    seen = {
        "ttft_ms": waited_ms,
        "first_answer_ms": min(exchange.latency_ms, waited_ms + reasoning_tokens * (exchange.tpot_ms or 0)),
        "tpot_ms": exchange.tpot_ms,
        "stall_ms": None if exchange.tpot_ms is None else stall_ms,
        "latency_ms": exchange.latency_ms,
    }
    exact = {metric: Bounds(ms, ms) for metric, ms in seen.items() if ms is not None}
    return exact | {"queue_ms": Bounds(0, waited_ms)}
