"""A finished run at one load, and whether its figures can be believed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, pstdev

import numpy as np
from propcache.api import cached_property

from breakeven.capacity.profile import Percentiles, Point, PointPercentiles
from breakeven.measuring.exchange import Exchange

_MOST_CLIENT_DELAY = 0.05
"""Past this share of latency, a run measures the client as well as the server."""

_TIMER_NOISE_MS = 3
"""An idle event loop wakes up to this late, so a smaller delay is no sign of a busy client."""

_GROWING_QUEUE = 0.1
"""A wait that grows by this many seconds a second means that the server completes a tenth too few."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """It has a `concurrency` or a `rate`. The ramp and the drain are not among its `exchanges`."""

    exchanges: Sequence[Exchange]
    ended: float
    client_delay_ms: float
    """How late the client was, on average, to send a request and to read its answer."""
    concurrency: int | None = None
    rate: float | None = None

    @property
    def load(self) -> str:
        return f"{self.rate:.3g} requests/s" if self.rate else f"concurrency {self.concurrency}"

    @cached_property
    def succeeded(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.succeeded]

    @cached_property
    def failures(self) -> Counter[str]:
        return Counter(exchange.failure for exchange in self.exchanges if exchange.failure)

    @property
    def unfinished(self) -> int:
        return len(self.exchanges) - len(self.succeeded) - self.failures.total()

    @property
    def latency_ms(self) -> float:
        return fmean(exchange.latency_ms for exchange in self.succeeded)

    def failure_report(self) -> str:
        [(commonest, _)] = self.failures.most_common(1)
        return f"{self.failures.total():,} of {len(self.exchanges):,} requests failed ({commonest})"

    def slow_client_report(self) -> str | None:
        if not self.succeeded:
            return None
        if self.client_delay_ms <= max(_TIMER_NOISE_MS, _MOST_CLIENT_DELAY * self.latency_ms):
            return None
        return (
            f"this client is the bottleneck: it ran {self.client_delay_ms:,.0f} ms late, against a latency "
            f"of {self.latency_ms:,.0f} ms. Run it on a faster or a quieter machine"
        )

    @cached_property
    def queue_growth(self) -> float:
        """The seconds that TTFT rises in each second of the run, or 0 if the rise may be chance.

        A server that completes c of the r requests offered a second gives r / c − 1. It is read between the
        medians of the first and last thirds of the answers, and must outlast a whole request to count.
        """
        served = [each for each in self.exchanges if each.succeeded or each.first_text is not None]
        third = len(served) // 3
        if not third or not self.succeeded:
            return 0
        first, last = served[:third], served[-third:]
        rise_ms = median(each.ttft_ms for each in last) - median(each.ttft_ms for each in first)
        between_ms = 1000 * (median(each.due for each in last) - median(each.due for each in first))
        request_ms = min(each.ttft_ms for each in self.succeeded) + median(
            each.latency_ms - each.ttft_ms for each in self.succeeded
        )
        if between_ms <= 0 or rise_ms <= max(request_ms, _GROWING_QUEUE * between_ms):
            return 0
        return rise_ms / between_ms

    @property
    def requests_per_s(self) -> float:
        """The rate at which requests succeed: at a fixed concurrency, clients / latency (Little's law)."""
        served_share = 1 - self.failures.total() / len(self.exchanges)
        if self.rate:
            return served_share * self.rate / (1 + self.queue_growth)
        return served_share * (self.concurrency or 1) * 1000 / self.latency_ms

    def point(self, cached_share: float) -> Point:
        """`cached_share` of each prompt was meant to be cached. The server's own count wins over it."""
        served = self.succeeded
        inputs, outputs = [each.input_tokens for each in served], [each.output_tokens for each in served]
        cached = [
            cached_share * each.input_tokens if each.cached_tokens is None else each.cached_tokens
            for each in served
        ]
        ttfts = [each.ttft_ms for each in served]
        tpots = [tpot for each in served if (tpot := each.tpot_ms)]
        return Point(
            input_tokens=fmean(inputs),
            output_tokens=fmean(outputs),
            input_tokens_cv=_cv(inputs),
            output_tokens_cv=_cv(outputs),
            # A chat template's few cached tokens are in all real traffic too, and are no saving to count.
            cache_read_tokens=min(fmean(cached), fmean(inputs)) if cached_share else 0,
            concurrency=self.concurrency,
            requests_per_s=self.rate,
            latency_ms=self.latency_ms,
            ttft_ms=fmean(ttfts),
            tpot_ms=fmean(tpots) if tpots else None,
            output_tokens_per_s=self.requests_per_s * fmean(outputs) or None,
            request_count=len(served),
            percentiles=PointPercentiles(
                ttft_ms=_percentiles(ttfts),
                tpot_ms=_percentiles(tpots) if tpots else None,
                latency_ms=_percentiles([each.latency_ms for each in served]),
            ),
        )


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank, as the service reads its own: the least value that this share stays within."""
    return float(np.percentile(values, percent - 1e-9, method="inverted_cdf"))


def _percentiles(times_ms: Sequence[float]) -> Percentiles:
    return Percentiles(**{f"p{percent}": percentile(times_ms, percent) for percent in (50, 90, 95, 99)})


def _cv(lengths: Sequence[int]) -> float:
    return pstdev(lengths) / fmean(lengths) if any(lengths) else 0
