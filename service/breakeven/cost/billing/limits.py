"""Whether a hosted model can serve a workload: its latency, its context and its rate limits."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import gammaincinv

from breakeven.arrays import Floats
from breakeven.capacity.lengths import lengths_with
from breakeven.capacity.long_requests import MOST_REFUSED, share_too_long
from breakeven.capacity.workload import LIMIT_NAMES, Slo, Workload
from breakeven.codes import Code
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.billing.tokens import (
    FIXED_LENGTH_CV,
    billed_tokens,
    can_wait_for_batch,
    is_batched,
    is_prefix_too_short,
    prefix_tokens,
    sending_rates,
)
from breakeven.values import Notice


def slo_limits(hosted: AskedApi, workload: Workload) -> list[tuple[str, float, float | None]]:
    """Each limit of the SLO, with the provider's latency for it if the price gives one."""
    price, slo = hosted.price, workload.slo
    if slo is None:
        return []
    # A provider's queue cannot be seen, but it is no longer than the time to the first token.
    queue = price.ttft_ms if price.ttft_ms is not None and price.ttft_ms <= (slo.queue_ms or 0) else None
    is_embedding = workload.request_shape.is_embedding
    tpot_ms = 0 if is_embedding else price.tpot_ms
    # Nor can its stalls be seen, but the longest gap between tokens is no shorter than the mean one.
    stall = tpot_ms if is_embedding or (tpot_ms or 0) > (slo.stall_ms or 0) else None
    limits = [
        ("ttft_ms", slo.ttft_ms, price.ttft_ms),
        ("tpot_ms", slo.tpot_ms, tpot_ms),
        ("latency_ms", slo.latency_ms, _latency_ms(hosted, workload, slo)),
        ("queue_ms", slo.queue_ms, queue),
        ("first_answer_ms", slo.first_answer_ms, _first_answer_ms(hosted, workload, slo)),
        ("stall_ms", slo.stall_ms, stall),
    ]
    return [(field, limit, latency) for field, limit, latency in limits if limit is not None]


def _latency_ms(hosted: AskedApi, workload: Workload, slo: Slo) -> float | None:
    """calls × (TTFT + TPOT × (output tokens − 1))."""
    if slo.latency_ms is None:
        return None
    calls, tokens = workload.calls_per_task, workload.output_tokens * float(hosted.terms.token_multiplier)
    lengths = tokens, tokens * _stretch(workload, slo, calls)
    return _time_ms(hosted, [max(length - 1, 0) for length in lengths], calls, slo.latency_ms)


def _first_answer_ms(hosted: AskedApi, workload: Workload, slo: Slo) -> float | None:
    """TTFT + TPOT × reasoning tokens, for one call. Reasoning is taken as a fixed share of each answer."""
    if slo.first_answer_ms is None:
        return None
    tokens = workload.reasoning_tokens * float(hosted.terms.token_multiplier)
    return _time_ms(hosted, [tokens, tokens * _stretch(workload, slo, 1)], 1, slo.first_answer_ms)


def _time_ms(hosted: AskedApi, gaps: list[float], calls: int, limit_ms: float) -> float | None:
    """The time of a mean answer, given the gaps between tokens in a mean one and in a long one.

    None if the long one falls on the other side of the limit, since a long answer need not also be slow.
    """
    ttft_ms, tpot_ms = hosted.price.ttft_ms, hosted.price.tpot_ms if any(gaps) else 0
    if ttft_ms is None or tpot_ms is None:
        return None
    mean, long = (calls * (ttft_ms + tpot_ms * count) for count in gaps)
    return mean if (mean <= limit_ms) == (long <= limit_ms) else None


def _stretch(workload: Workload, slo: Slo, calls: int) -> float:
    """The output at the SLO's percentile over the mean. Calls are independent, so their sum is gamma too."""
    if workload.output_tokens_cv <= FIXED_LENGTH_CV or workload.request_shape.is_embedding:
        return 1
    if calls == 1 and workload.max_output_tokens:
        lengths = lengths_with(workload.output_tokens, workload.output_tokens_cv, workload.max_output_tokens)
        return float(lengths.exceeded_by(1 - slo.percentile / 100)) / lengths.mean
    shape = calls / workload.output_tokens_cv**2
    stretch = float(gammaincinv(shape, slo.percentile / 100)) / shape
    return min(stretch, (workload.max_output_tokens or np.inf) / workload.output_tokens)


def refusals(hosted: AskedApi, workload: Workload) -> Iterator[Notice]:
    price, tokens = hosted.price, billed_tokens(hosted, workload)
    if price.max_output_tokens == 0 and tokens.output:
        detail = "The model writes no text. Choose another price, or set the output tokens to 0."
        yield Notice(code=Code.REQUEST_DOES_NOT_FIT, detail=detail, field="output_tokens")
    yield from _length_refusals(hosted, workload)
    for field, limit, latency in slo_limits(hosted, workload):
        if latency is not None and latency > limit:
            figure = f"{'at least ' if field == 'stall_ms' else ''}{latency:,.6g}"
            detail = (
                f"The provider's {LIMIT_NAMES[field]} is {figure} ms, and the SLO allows {limit:,.6g} ms. "
                "Relax the SLO."
            )
            yield Notice(code=Code.SLO_UNREACHABLE, detail=detail, field=f"slo.{field}")


def _length_refusals(hosted: AskedApi, workload: Workload) -> Iterator[Notice]:
    """The three limits count together. The reason names the one that refuses most."""
    price, multiplier = hosted.price, float(hosted.terms.token_multiplier)
    stated = {
        "context": price.max_context_tokens,
        "prompt": price.max_input_tokens,
        "answer": price.max_output_tokens,
    }
    limits = {name: tokens / multiplier for name, tokens in stated.items() if tokens}
    if limits and (share := share_too_long(workload, **limits)) > MOST_REFUSED:
        worst = max(limits, key=lambda name: share_too_long(workload, **{name: limits[name]}))
        detail = (
            f"The provider would refuse {share:.1%} of the requests: its longest {worst} is "
            f"{stated[worst]:,} tokens. Choose another price, or shorten the requests."
        )
        yield Notice(code=Code.REQUEST_DOES_NOT_FIT, detail=detail)


def workload_warnings(hosted: AskedApi, workload: Workload) -> Iterator[Notice]:
    if can_wait_for_batch(workload) and hosted.price.batch_discount is None:
        detail = "The work could wait for a batch API, but the price has no batch discount."
        yield Notice(code=Code.NO_BATCH_PRICE, detail=detail, field="price.batch_discount")
    yield from _cache_warnings(hosted, workload)
    slo = workload.slo
    if workload.reasoning_tokens and slo and slo.ttft_ms is not None and slo.first_answer_ms is None:
        detail = (
            "The limit on the first token applies to the reasoning, and the answer starts "
            f"{workload.reasoning_tokens:,.0f} tokens later. Set a limit on the first answer to bound that "
            "wait."
        )
        yield Notice(code=Code.REASONING_DELAYS_ANSWER, detail=detail, field="slo.first_answer_ms")


def _cache_warnings(hosted: AskedApi, workload: Workload) -> Iterator[Notice]:
    price = hosted.price
    if is_prefix_too_short(hosted, workload):
        detail = (
            f"The cached prefix averages {prefix_tokens(hosted, workload):,.0f} tokens, and the provider "
            f"caches none under {price.min_cache_tokens:,}, so it costs the input rate. If that is a mean "
            "over hits and misses, give them as two workloads."
        )
        yield Notice(code=Code.PREFIX_TOO_SHORT, detail=detail)
        return
    if workload.cache_read_tokens and price.cache_read_per_million is None:
        detail = "The price has no rate for cache reads, so cached tokens cost the input rate."
        yield Notice(code=Code.NO_CACHE_PRICE, detail=detail, field="price.cache_read_per_million")
    only_reads = workload.cache_read_tokens and not workload.cache_write_tokens
    if (
        workload.kind == "agent"
        and only_reads
        and (price.cache_write_per_million or 0) > price.input_per_million
    ):
        detail = (
            "An agent writes each call's new tokens to the cache before it can read them, and this price "
            "charges extra for that. Give the cache write tokens, or the bill is too low."
        )
        yield Notice(code=Code.CACHE_WRITES_LEFT_OUT, detail=detail, field="cache_write_tokens")


def rate_limit_warnings(hosted: AskedApi, workloads: Sequence[Workload], peak_rates: Floats) -> list[Notice]:
    """Check the busiest minute. Work that goes to a batch API does not count towards the limits."""
    price = hosted.price
    if price.max_requests_per_minute is None and price.max_tokens_per_minute is None:
        return []
    rates = sending_rates(workloads, peak_rates)
    counted = np.array([not is_batched(price, workload) for workload in workloads], dtype=float)
    tokens = np.array([_limited_tokens(hosted, workload) for workload in workloads])
    warnings = []
    for unit, limit, each in (
        ("requests", price.max_requests_per_minute, counted),
        ("tokens", price.max_tokens_per_minute, counted * tokens),
    ):
        if limit is not None and (peak := float(f"{(each @ rates).max() * 60:.9g}")) > limit:
            detail = (
                f"The peak is {peak:,.0f} {unit} a minute, and the provider allows {limit:,.0f}. "
                "The cost holds only if the limit is raised."
            )
            warnings.append(Notice(code=Code.RATE_LIMIT_EXCEEDED, detail=detail))
    return warnings


def _limited_tokens(hosted: AskedApi, workload: Workload) -> float:
    tokens = billed_tokens(hosted, workload)
    exempt = 0 if hosted.price.cache_reads_count_towards_limits else tokens.read
    return tokens.prompt + tokens.output - exempt
