"""What a hosted model charges for one workload: its tokens by class and tier, and its requests."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from msgspec.structs import replace
from scipy.special import gammainc, gammaincc

from breakeven.arrays import Floats
from breakeven.capacity.lengths import Lengths, lengths_with
from breakeven.capacity.workload import Trace, TracedWorkload, Workload
from breakeven.cost.billing.money import Charge
from breakeven.cost.billing.prices import HostedPrice, Tier
from breakeven.cost.billing.terms import AskedApi
from breakeven.values import SECONDS_PER_MONTH

FIXED_LENGTH_CV = 1e-6
"""Lengths that vary less than this count as fixed, since the gamma's shape, 1 / cv², grows without bound."""

_BATCH_WINDOW_HOURS = 24
"""This is the completion window of the batch APIs at OpenAI, Anthropic and Google."""
_NEGLIGIBLE_SHARE = 1e-12
"""A share of the tokens this small is what subtracting floats leaves behind, and gets no line."""


class BilledTokens(NamedTuple):
    """The tokens of a mean request, as the provider counts them. Each is in one class."""

    fresh: float
    read: float
    written: float
    written_1h: float
    output: float

    @property
    def prompt(self) -> float:
        return self.fresh + self.read + self.written + self.written_1h


class _Rates(NamedTuple):
    """The list price of a million tokens of each class, and of cache reads in a batch if that is its own."""

    fresh: Decimal
    read: Decimal
    written: Decimal
    written_1h: Decimal
    output: Decimal
    batch_read: Decimal | None


def is_batched(price: HostedPrice, workload: Workload) -> bool:
    return price.batch_discount is not None and can_wait_for_batch(workload)


def can_wait_for_batch(workload: Workload) -> bool:
    return workload.volume.is_offline and (workload.deadline_hours or 0) >= _BATCH_WINDOW_HOURS


def sending_rates(workloads: Sequence[Workload], peak_rates: Floats) -> Floats:
    """Requests a second by workload and hour, with a job at the pace that meets its deadline."""
    rates: Floats = peak_rates / np.array([[workload.volume.share_of_month] for workload in workloads])
    return rates


def prefix_tokens(hosted: AskedApi, workload: Workload) -> float:
    """The part of a prompt that the workload asks to have cached: what is read, and what is written."""
    return (workload.cache_read_tokens + workload.cache_write_tokens) * float(hosted.terms.token_multiplier)


def is_prefix_too_short(hosted: AskedApi, workload: Workload) -> bool:
    return 0 < round(prefix_tokens(hosted, workload), 6) < (hosted.price.min_cache_tokens or 0)


def as_billed_today(price: HostedPrice, workload: Workload) -> HostedPrice:
    """The price for traffic that already pays it, whose cached tokens are those that the provider reports.

    Their mean is over hits and misses, so it may be under the minimum if the prompts are not.
    """
    could_be_cached = price.min_cache_tokens and workload.input_tokens >= price.min_cache_tokens
    return replace(price, min_cache_tokens=None) if could_be_cached else price


def billed_tokens(hosted: AskedApi, workload: Workload) -> BilledTokens:
    read, written, hour_long = (
        (0.0, 0.0, 0.0)
        if is_prefix_too_short(hosted, workload)
        else (workload.cache_read_tokens, workload.cache_write_tokens, workload.cache_write_1h_tokens)
    )
    own = workload.input_tokens - read - written, read, written - hour_long, hour_long, workload.output_tokens
    return BilledTokens(*(tokens * float(hosted.terms.token_multiplier) for tokens in own))


def token_charges(
    hosted: AskedApi, workload: Workload, workload_name: str, exchange_rate: Decimal
) -> Iterator[tuple[Charge, float]]:
    """Yield each charge with its quantity for a month of today's traffic."""
    price = hosted.price
    batched = is_batched(price, workload)
    requests = workload.mean_rate * SECONDS_PER_MONTH

    def charge(code: str, name: str, unit: str, rate: Decimal, in_batch: Decimal | None = None) -> Charge:
        paid = rate
        if batched:
            name += " (batch)"
            paid = rate * (1 - (price.batch_discount or 0)) if in_batch is None else in_batch
        return Charge(
            code=code,
            name=name,
            unit=unit,
            unit_price=paid * exchange_rate * (1 - hosted.terms.discount),
            list_price=rate * exchange_rate,
            quote=price,
            workload=workload_name,
        )

    tokens = billed_tokens(hosted, workload)
    tiers = [tier for tier in price.tiers if tier.applies_to_batches or not batched]
    tiers.sort(key=lambda tier: tier.above_input_tokens)
    above = [(1.0, 1.0), *(shares_above(hosted, workload, t.above_input_tokens) for t in tiers), (0.0, 0.0)]
    bands: list[HostedPrice | Tier] = [price, *tiers]
    for band, shares, next_shares in zip(bands, above, above[1:], strict=False):
        inputs, outputs = shares[0] - next_shares[0], shares[1] - next_shares[1]
        where = f", prompts above {band.above_input_tokens:,}" if isinstance(band, Tier) else ""
        rates = _rates(price, band)
        for code, name, count, share, rate, in_batch in (
            ("input_tokens", "Input", tokens.fresh, inputs, rates.fresh, None),
            ("cache_read_tokens", "Cache reads", tokens.read, inputs, rates.read, rates.batch_read),
            ("cache_write_tokens", "Cache writes", tokens.written, inputs, rates.written, None),
            (
                "cache_write_1h_tokens",
                "1-hour cache writes",
                tokens.written_1h,
                inputs,
                rates.written_1h,
                None,
            ),
            ("output_tokens", "Output", tokens.output, outputs, rates.output, None),
        ):
            if share > _NEGLIGIBLE_SHARE and count > _NEGLIGIBLE_SHARE * tokens.prompt:
                millions = requests * count * share / 1e6
                yield charge(code, name + where, "million tokens", rate, in_batch), millions
    if price.per_1k_requests:
        yield charge("requests", "Request fee", "thousand requests", price.per_1k_requests), requests / 1000


def _rates(price: HostedPrice, band: HostedPrice | Tier) -> _Rates:
    """A missing cache rate is the input rate, and a missing hour-long write rate is the write rate.

    A tier that leaves out the hour-long or the batch rate keeps the base price's ratio to the plain one.
    """
    fresh = band.input_per_million
    read = fresh if band.cache_read_per_million is None else band.cache_read_per_million
    written = fresh if band.cache_write_per_million is None else band.cache_write_per_million
    hour_long, batch_read = band.cache_write_1h_per_million, band.batch_cache_read_per_million
    if isinstance(band, Tier):
        base = _rates(price, price)
        if hour_long is None and base.written:
            hour_long = written * base.written_1h / base.written
        if batch_read is None and base.batch_read is not None and base.read:
            batch_read = read * base.batch_read / base.read
    hour_long = written if hour_long is None else hour_long
    return _Rates(fresh, read, written, hour_long, band.output_per_million, batch_read)


def shares_above(hosted: AskedApi, workload: Workload, threshold: int) -> tuple[float, float]:
    """The shares of input and of output tokens that are in requests with more input than the threshold.

    For gamma lengths of shape k = 1 / cv² and mean m, they are Q(k + 1, kt / m) and Q(k, kt / m), where
    Q is the regularized upper incomplete gamma function. Output is taken as independent of input, so
    the second is also the share of requests. A trace gives both shares by counting. A spread that was only
    assumed moves no request into another tier.
    """
    own_tokens = float(threshold / hosted.terms.token_multiplier)
    if isinstance(workload, TracedWorkload):
        lengths, shares = _trace_shares(workload.requests)
        inputs, outputs = shares[:, np.searchsorted(lengths, own_tokens, side="right")]
        return float(inputs), float(outputs)
    if workload.input_tokens_cv <= FIXED_LENGTH_CV or "input_tokens_cv" in workload.assumptions:
        return (1.0, 1.0) if workload.input_tokens > own_tokens else (0.0, 0.0)
    if most := workload.max_input_tokens:
        return _bounded_shares(
            lengths_with(workload.input_tokens, workload.input_tokens_cv, most), own_tokens
        )
    shape = workload.input_tokens_cv**-2
    point = shape * own_tokens / workload.input_tokens
    return float(gammaincc(shape + 1, point)), float(gammaincc(shape, point))


def _bounded_shares(lengths: Lengths, threshold: float) -> tuple[float, float]:
    """The same shares for lengths of one token plus a gamma of shape k and scale θ, cut off at a bound.

    With x and b the threshold and the bound, less one token and over θ, the requests above the threshold
    hold Q(k, x) + kθ × (Q(k + 1, x) − Q(k + 1, b)) + bθ × Q(k, b) tokens for each request.
    """
    requests = lengths.share_above(threshold)
    if lengths.shape is None or not requests:
        return requests, requests
    shape, scale = lengths.shape, lengths.scale
    low, high = max(threshold - 1, 0) / scale, (lengths.most - 1) / scale
    uncut = shape * scale * (gammainc(shape + 1, high) - gammainc(shape + 1, low))
    cut = (lengths.most - 1) * gammaincc(shape, high) if np.isfinite(high) else 0
    return min(float(requests + uncut + cut) / lengths.mean, 1), requests


@cached(LRUCache(maxsize=10), key=lambda trace: trace.sha256, lock=Lock())
def _trace_shares(trace: Trace) -> tuple[np.ndarray, Floats]:
    """The distinct input lengths, and the shares of input and output tokens at each length or more."""
    lengths, group = np.unique(trace.input_tokens, return_inverse=True)
    sums = np.array([np.bincount(group, tokens) for tokens in (trace.input_tokens, trace.output_tokens)])
    from_here = np.cumsum(sums[:, ::-1], axis=1)[:, ::-1]
    return lengths, np.pad(from_here / np.maximum(from_here[:, :1], 1), ((0, 0), (0, 1)))
